//! Tables as people save them.

use mcp_core::Prior;
use mcp_io::{PairFile, TextTable};

fn table(text: impl AsRef<[u8]>) -> Result<TextTable, mcp_io::Error> {
    TextTable::from_reader("t.csv", text.as_ref())
}

#[test]
fn variants_give_the_same_numbers() {
    let clean = "time,T cells,B\n0.5,1200,3\n-2,7,\n";
    let utf16: Vec<u8> = "\u{feff}time\tT cells\tB\r\n0.5\t1200\t3\r\n-2\t7\tNA\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let variants = [
        "\u{feff}time,T cells,B\r0.5,1200,3\r-2,7,\r",
        "Experiment 1;;\n;;\ntime;T cells;B\n0,5;1.200;3\n\n-2;7;#N/A\n",
        "sep=;\ntime;T cells;B;;\n0,5;1 200;3;;\n\u{2212}2;7;;;\n",
        "# made by hand\n time , T cells , B\n50%,\"1,200\",3.0\n-2e0,7,nan\n",
        "\"time\" \"T cells\" \"B\"\n\"1\" 0.5 1200 3\n\"2\" -2 7 NA\n",
        ",time,T cells,B\n0,0.5,1200,3\n1,-2,7,\n",
    ];
    let numbers = |bytes: &[u8]| {
        let columns = table(bytes).unwrap().columns().unwrap();
        format!("{:?}", ["time", "T cells", "B"].map(|name| columns.numbers(name).unwrap()))
    };
    assert_eq!(numbers(clean.as_bytes()), "[[0.5, -2.0], [1200.0, 7.0], [3.0, NaN]]");
    for variant in variants.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        assert_eq!(
            numbers(variant),
            numbers(clean.as_bytes()),
            "{}",
            String::from_utf8_lossy(variant)
        );
    }
}

#[test]
fn what_cannot_be_read_safely_is_named() {
    let message = |text: &[u8]| match table(text).and_then(|table| table.columns()) {
        Ok(columns) => columns.column("T").unwrap_err().to_string(),
        Err(error) => error.to_string(),
    };
    assert!(message(b"time;T\n1;1,200\n2;7\n").contains("line 2: \"1,200\" could be"));
    assert!(
        message(b"time,T,B\n1,2,3\n2,7\n3,4,5\n")
            .ends_with("line 3 has 2 fields, but the header has 3")
    );
    assert!(message(b"time,T,T\n1,2,3\n").contains("\"T\" is given twice"));
    assert!(message(b"time,na\xefve\n1,2\n").contains("line 1 is not UTF-8"));
    assert!(message(b"").contains("no table") && message(b"time,T\n").contains("no table"));
}

#[test]
fn priors_are_read_by_label() {
    let edges = |text: &str| {
        table(text)
            .unwrap()
            .prior()
            .unwrap()
            .edges()
            .map(|(source, target)| format!("{source}>{target}"))
            .collect::<Vec<_>>()
    };
    for text in [
        "target,01,=b\n01,0,1\n=b,0,0\n",
        ",'=b,01\n01,TRUE,\n'=b,,false\n",
        "Source;01;=b\n=b;0,5;0\n01;0;0\n",
        "=B,remarks,target,01\n1,none,01,0\n0,new,=b,0\n",
        "Target,Source\n01,=b\n",
        "source,target,pairs,allowed\n=b,01,9,true\n01,=b,1,false\n",
    ] {
        assert_eq!(edges(text), ["=b>01"], "{text}");
    }
    assert!(
        table("t,a,b\na,0,NA\nb,1,0\n")
            .unwrap()
            .prior()
            .unwrap_err()
            .to_string()
            .contains("line 2, column \"b\"")
    );
    assert!(
        table("t,a,b\na,0,1\nc,1,0\n").unwrap().prior().unwrap_err().to_string().contains("\"c\"")
    );
    assert_ne!(
        table("t,a,b\na,0,1\nb,0,0\n").unwrap().prior().unwrap(),
        Prior::from_edges([("b", "a")])
    );
}

#[test]
fn pairs_have_complexes_and_no_repeats_in_every_known_layout() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        PairFile::new(folder.path().join(name))
    };
    write("gene_input.csv", "gene_name,uniprot\nHLA-E,P1\nKLRC1,P2\nKLRD1,P3\n");
    write("complex_input.csv", "complex_name,uniprot_1,uniprot_2,uniprot_3\nCD94:NKG2A,P3,P2,\n");
    write(
        "interaction_input.csv",
        "id,partner_a,partner_b,directionality\n,P1,CD94:NKG2A,Ligand-Receptor\n",
    );
    for file in [
        write(
            "omnipath.csv",
            "source,target,source_genesymbol,target_genesymbol\nP1,P2,HLA-E,KLRD1_KLRC1\nP1,P2,HLA-E,KLRC1_KLRD1\n",
        ),
        write("liana.csv", "ligand,receptor,resource\nHLA-E,KLRD1_KLRC1,consensus\nA,B,other\n")
            .resource("Consensus"),
        write(
            "cellchat.csv",
            "ligand,receptor,interaction_name_2\nHLA-E,CD94:NKG2A,HLA-E  - (KLRD1+KLRC1)\n",
        ),
        write("named.tsv", "From Gene\tTo Gene\nHLA-E\tKLRC1&KLRD1\n")
            .columns("from gene", "To_gene"),
        PairFile::new(folder.path()),
    ] {
        let pairs = file.read().unwrap();
        assert_eq!(
            (pairs.len(), Vec::from_iter(pairs[0].genes().cloned()).join(" ")),
            (1, "HLA-E KLRC1 KLRD1".into()),
            "{file:?}"
        );
    }
    assert!(
        write("other.csv", "a,b\nx,y\n")
            .read()
            .unwrap_err()
            .to_string()
            .contains(r#"no column named "ligand"; present: "a", "b""#)
    );
}

#[test]
fn escaped_labels_come_back_as_they_were() {
    let (labels, mut text) = (["=1+1", "'=1", "-cmd", "<script>"], Vec::new());
    mcp_io::write_csv(
        &mut text,
        &mcp_core::Table::from_rows(
            "t",
            ["@label", "n"],
            labels.map(|label| [label.into(), 1.0.into()]),
        ),
    )
    .unwrap();
    assert_eq!(
        *table(text).unwrap().columns().unwrap().factor("@label").unwrap(),
        mcp_core::Factor::from_labels(labels)
    );
}

#[test]
fn labels_and_numbers_do_not_disturb_each_other() {
    let columns = |text: &str| table(text).unwrap().columns().unwrap();
    // Two spellings of five make labels of the column, and 1.234 must still be over a thousand.
    assert_eq!(
        *columns("time;T\n0,5;5\n1,5;5,0\n2,5;1.234\n").numbers("T").unwrap(),
        [5.0, 5.0, 1234.0]
    );
    let remarked = columns("time,T,lanes\n0,12.345,\"1,2\"\n1,7.125,all\n2,9.500,all\n");
    assert_eq!(*remarked.numbers("T").unwrap(), [12.345, 7.125, 9.5]);
    assert_eq!(
        columns("time,dose\n0,5%\n1,10%\n2,control\n").factor("dose").unwrap().label(0),
        Some("5%")
    );
}

#[test]
fn gaps_are_missing_and_long_ids_stay_exact() {
    let text = "id,score,sex\nh,points,\n9007199254740993,1.5,f\n9007199254740995,unknown,unknown\n7,-,m\n8,#DIV/0!,m\n";
    let columns = table(text).unwrap().columns().unwrap();
    assert_eq!(columns.factor("id").unwrap().label(0), Some("9007199254740993"));
    assert_eq!(format!("{:?}", columns.column("score").unwrap()), "Numeric([1.5, NaN, NaN, NaN])");
    assert_eq!(columns.factor("sex").unwrap().levels(), ["f", "m", "unknown"]);
}

#[test]
fn a_corner_gives_a_priors_direction() {
    let edges = |corner: &str| {
        let prior = table(format!("{corner},A,B,Total\nA,0,1,1\nB,0,0,0\nTotal,0,1,1\n"))
            .unwrap()
            .prior()
            .unwrap();
        prior.edges().map(|(source, target)| format!("{source}{target}")).collect::<String>()
    };
    assert_eq!(["from", "Sender", "source\\target", "From / To"].map(edges), ["AB"; 4]);
    assert_eq!(["", "to", "target\\source", "cell_type"].map(edges), ["BA"; 4]);
}

#[test]
fn receptors_are_told_from_ligands_in_every_version() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    let read = |name: &str| {
        let pairs =
            PairFile::new(folder.path().join(name)).read().map_err(|error| error.to_string())?;
        Ok::<_, String>(
            pairs
                .iter()
                .map(|pair| format!("{}>{}", pair.ligand.join("+"), pair.receptor.join("+")))
                .collect::<Vec<_>>(),
        )
    };
    write("gene_input.csv", "gene_name,uniprot\nL1,P1\nL2,P2\nR1,P3\nR2,P4\n");
    write("complex_input.csv", "complex_name,uniprot_1,uniprot_2,receptor\ndimer,P3,P4,TRUE\n");
    write("interaction_input.csv", "partner_a,partner_b\nP1,P3\ndimer,P2\n");
    assert!(read("").unwrap_err().contains("protein_input.csv"));
    write(
        "protein_input.csv",
        "uniprot,secreted,receptor\nP1,True,False\nP2,False,False\nP3,False,True\n",
    );
    assert_eq!(read("").unwrap(), ["L1>R1", "L2>R1+R2"]);
    write(
        "chat.csv",
        "interaction_name_2,ligand.symbol,receptor.symbol\nAlias - (Other+Name),\"L1, L2\",R1\n",
    );
    assert_eq!(read("chat.csv").unwrap(), ["L1+L2>R1"]);
    write("sets.gmt", "EMPTY\tna\nFULL\tna\tL1\n");
    assert_eq!(mcp_io::read_gmt(folder.path().join("sets.gmt")).unwrap().len(), 1);
}

#[test]
fn a_matrix_is_refused_as_a_table() {
    let header: String = (0..2000).map(|cell| format!(",c{cell}")).collect();
    let text = format!("gene{header}\n{}", format!("g{}\n", ",0".repeat(2000)).repeat(3000));
    assert!(table(text).unwrap_err().to_string().contains("an expression matrix, not a table"));
}
