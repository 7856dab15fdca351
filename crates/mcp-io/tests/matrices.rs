//! 10x folders and text matrices, joined to a table of cells.

use std::io::Write;

use mcp_core::Cells;
use mcp_io::CellFile;

const TABLE: &str = "Cell Type,Barcode\nB,CC-1\nT,AA-1\nT,BB-1\n";

/// Writes the files, and reads the first of them, or their folder, with `TABLE` or a later `cells.csv`.
fn read(files: &[(&str, &[u8])], as_folder: bool) -> Result<Cells<'static>, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in [("cells.csv", TABLE.as_bytes())].iter().chain(files) {
        let mut file = std::fs::File::create(folder.path().join(name)).unwrap();
        match name.ends_with(".gz") {
            true => {
                flate2::write::GzEncoder::new(file, Default::default()).write_all(bytes).unwrap()
            }
            false => file.write_all(bytes).unwrap(),
        }
    }
    let path = folder.path().join(if as_folder { "" } else { files[0].0 });
    CellFile::new(path)
        .cell_table(folder.path().join("cells.csv"))
        .read()
        .map_err(|error| error.to_string())
}

fn assert_usual(cells: Result<Cells<'_>, String>) {
    let (cells, mut values) = (cells.unwrap(), [[0.0; 2]; 3]);
    cells
        .expression()
        .block(0..3)
        .unwrap()
        .for_each(Some, |cell, gene, value| values[cell][gene] = value);
    assert_eq!(
        (values, cells.genes()),
        ([[1.5, 0.0], [0.0, 1200.0], [3.0, 4.0]], &["MX1", "CD3E"].map(String::from)[..])
    );
    assert_eq!(cells.annotations().factor("cell_type").unwrap().label(2), Some("B"));
}

#[test]
fn text_matrices_read_alike_either_way_round() {
    for text in [
        "gene,AA-1,BB-1,CC-1\nMX1,1.5,0,3\nCD3E,0,1200,4\n",
        ",MX1,CD3E\r\nAA-1,1.5,0\r\n\r\nBB-1,0,1.2e3\r\nCC-1,3,4\r\n",
        "\"AA.1\" \"BB.1\" \"CC.1\"\n\"MX1\" 1.5 0 3\n\"CD3E\" 0 1200 4\n",
        "Counts\n\nid\tsymbol\tAA\tBB\tCC\nENSG1\tMX1\t1.5\t0\t3\nENSG2\tCD3E\t0\t1200\t4",
        "\u{feff}cell;MX1;CD3E;\rAA-1;1,5;0;\rBB-1;0;1.200;\rCC-1;3;4;\r",
        "\"\",\"cell\",\"MX1\",\"CD3E\"\n\"1\",\"AA-1\",1.5,0\n\"2\",\"BB-1\",0,1200\n\"3\",\"CC-1\",3,4\n",
        "MX1,CD3E,cell\n1.5,0,AA-1\n0,1200,BB-1\n3,4,CC-1\n",
        "gene,AA-1,unlisted,BB-1,CC-1\nMX1,1.5,9,0,3\nCD3E,0,9,1200,4\n",
    ] {
        let utf16: Vec<u8> = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for file in [
            ("matrix.csv", text.as_bytes()),
            ("matrix.tsv.gz", text.as_bytes()),
            ("matrix.txt", &utf16),
        ] {
            assert_usual(read(&[file], false).map_err(|error| format!("{text:?}: {error}")));
        }
    }
}

#[test]
fn faults_in_text_matrices_are_named() {
    let message = |text: &str| read(&[("matrix.csv", text.as_bytes())], false).unwrap_err();
    assert!(
        message("gene,AA-1,BB-1\nMX1,1,NA\nCD3E,0,2\n")
            .contains(r#"line 2, column "BB-1": "NA" is not a number"#)
    );
    assert!(message("gene,AA-1,BB-1\nMX1,1,2\nCD3E,0\nCD4,0,1\n").contains("line 3"));
    assert!(message("gene,AA-1,BB-1\nMX1,NA,1\nCD3E,NA,2\n").contains(r#"line 2, column "AA-1""#));
    assert!(message("gene,XX,YY\nMX1,1,2\n").contains("barcodes"));
    assert!(message("gene,AA-1,AA-1\nMX1,1,2\n").contains("twice"));
    let cells = read(&[("matrix.csv", b"gene,AA-1,ZZ\nMX1,1,2\n")], false).unwrap();
    assert!(cells.remarks()[0].contains("1 are only in the matrix and 2 only in the table"));
}

#[test]
fn market_folders_of_both_generations() {
    const MATRIX: &str = "%%MatrixMarket matrix coordinate real general\n%\n3 3 5\n2 3 4\n1 1 1.5\n2 2 1200\n1 3 3\n3 1 9\n";
    let folder = |matrix: &str, as_folder| {
        let features =
            b"E1\tMX1\tGene Expression\nE2\tCD3E\tGene Expression\nA\tCD3\tAntibody Capture\n";
        read(
            &[
                ("GSM1_matrix.mtx.gz", matrix.as_bytes()),
                ("GSM1_barcodes.tsv.gz", b"AA-1\nBB-1\nCC-1\n"),
                ("GSM1_features.tsv.gz", features),
            ],
            as_folder,
        )
    };
    assert_usual(folder(MATRIX, true));
    assert_usual(folder(MATRIX, false));
    let transposed = b"%%MatrixMarket matrix coordinate real general\r\n3 2 4\r\n1 1 1.5\r\n2 2 1200\r\n3 1 3\r\n3 2 4\r\n";
    assert_usual(read(
        &[
            ("matrix.mtx", transposed),
            ("barcodes.tsv", b"AA-1\r\nBB-1\r\nCC-1"),
            ("genes.tsv", b"MX1\nCD3E\n"),
        ],
        true,
    ));
    // The matrix that is named is the one that is read.
    let other: &[u8] = b"%%MatrixMarket matrix coordinate real general\n3 2 1\n1 1 7\n";
    assert_usual(read(
        &[
            ("filtered.mtx", transposed),
            ("matrix.mtx", other),
            ("barcodes.tsv", b"AA-1\nBB-1\nCC-1"),
            ("genes.tsv", b"MX1\nCD3E\n"),
        ],
        false,
    ));
    for (old, new, cause) in [
        ("3 1 9\n", "", "truncated"),
        ("3 1 9", "4 1 9", "line 8"),
        ("3 3 5", "3 99999999999 5", "3 barcodes"),
        ("3 3 5", "99999999999999999999999 3 5", "3 barcodes"),
        ("general", "symmetric", "line 1"),
    ] {
        assert!(folder(&MATRIX.replace(old, new), true).unwrap_err().contains(cause), "{cause}");
    }
    // The table of cells could be their list, but nothing lists the genes.
    assert!(read(&[("matrix.mtx", transposed)], true).unwrap_err().contains("features.tsv"));
}

const MATRIX: &[u8] = b",AA-1,BB-1,CC-1,DD-1\nCD3E,1,2,3,4\nMS4A1,5,6,7,8\n";

fn with_table(matrix: &[u8], table: &str) -> Result<Cells<'static>, String> {
    read(&[("m.csv", matrix), ("cells.csv", table.as_bytes())], false)
}

fn labels(cells: &Cells<'_>, column: &str) -> Vec<String> {
    let labels = cells.annotations().factor(column).unwrap();
    (0..cells.len()).map(|cell| labels.label(cell).unwrap_or("-").to_owned()).collect()
}

#[test]
fn tables_of_cells_as_tools_write_them() {
    for table in [
        ",cell_type\nAA-1,T\nBB-1,T\nCC-1,B\nDD-1,B\n",
        "\"cell_type\"\n\"AA-1\" \"T\"\n\"BB-1\" \"T\"\n\"CC-1\" \"B\"\n\"DD-1\" \"B\"\n",
        ",cell_type,sample,clone\nAA-1,T,s|1,c\nBB-1,T,s|1,\nCC-1,B,s|2,\nDD-1,B,s|2,c\n",
        "\"cell_type\" \"site\"\n\"AA-1\" \"T\" \"a,b\"\n\"BB-1\" \"T\" \"a,b\"\n\"CC-1\" \"B\" \"a,b\"\n\"DD-1\" \"B\" \"a,b\"\n",
        "cell_type\tclone\nAA-1\tT\tc\nBB-1\tT\t\nCC-1\tB\t\nDD-1\tB\t\n",
        "NAME\tcell_type\tage\nTYPE\tgroup\tnumeric\nAA-1\tT\t1\nBB-1\tT\t2\nCC-1\tB\t3\nDD-1\tB\t-\n",
    ] {
        let cells = with_table(MATRIX, table).unwrap();
        assert_eq!(labels(&cells, "cell_type"), ["T", "T", "B", "B"], "{table}");
        assert!(
            cells
                .annotations()
                .column("age")
                .ok()
                .is_none_or(|age| matches!(age, mcp_core::Column::Numeric(_)))
        );
    }
    let shifted = with_table(MATRIX, "cell_type,clone\nAA-1,T,\nBB-1,T,\nCC-1,B,\nDD-1,B,\n");
    assert!(shifted.unwrap_err().contains("name every column"));
}

#[test]
fn cells_are_never_joined_on_row_numbers() {
    let numbered = b"gene,1,2,3\nCD3E,1,2,3\nMS4A1,4,5,6\n";
    let cells = with_table(numbered, ",cell_id,cell_type\n1,3,B\n2,1,T\n3,2,NK\n").unwrap();
    assert_eq!(labels(&cells, "cell_type"), ["T", "NK", "B"]);
    assert!(
        with_table(numbered, ",cell_type\n1,B\n2,T\n3,NK\n").unwrap_err().contains("row numbers")
    );
    assert!(
        with_table(numbered, "rank,cell_id,cell_type\n1,3,B\n2,1,T\n3,2,NK\n")
            .unwrap_err()
            .contains("both hold")
    );
}

#[test]
fn only_genes_are_genes() {
    let genes = |cells: Result<Cells<'_>, String>| cells.unwrap().genes().to_vec();
    let imaged = b"fov,z,cell,CD3E,MS4A1,NegPrb1,total_counts\n1,1,AA-1,1,2,0,3\n1,2,BB-1,3,4,0,7\n2,1,CC-1,5,6,1,12\n";
    assert_eq!(genes(read(&[("m.csv", imaged)], false)), ["CD3E", "MS4A1"]);
    let counted = b"Geneid\tChr\tStart\tStrand\tLength\tAA-1\tBB-1\tCC-1\nCD3E\tchr1;chr1\t1;9\t+;+\t42\t1\t2\t3\nMS4A1\tchr2;chr2\t5;7\t-;-\t42\t4\t5\t6\n";
    assert_eq!(genes(read(&[("m.txt", counted)], false)), ["CD3E", "MS4A1"]);
    let folder: [(&str, &[u8]); 3] = [
        ("matrix.mtx", b"%%MatrixMarket matrix coordinate integer general\n3 3 1\n1 1 1\n"),
        ("barcodes.tsv", b"AA-1\nBB-1\nCC-1\n"),
        ("features.tsv", b"CD3E\tGene Expression\nMS4A1\tGene Expression\nCD4\tAntibody Capture\n"),
    ];
    assert_eq!(genes(read(&folder, true)), ["CD3E", "MS4A1"]);
}
