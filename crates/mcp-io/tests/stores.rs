//! Zarr, MuData, further compression, workbooks, Matrix Market's variants, and several inputs.
#![cfg(all(feature = "zarr", feature = "workbooks"))]

use std::path::{Path, PathBuf};

use mcp_core::{Cells, times::Times};
use mcp_io::{CellFile, TextTable};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// What `make_stores.py` wrote.
fn expected() -> Vec<f32> {
    (0..45)
        .map(|at| (3 * (at / 5) + 5 * (at % 5)) % 7)
        .map(|count| if count < 4 { count as f32 } else { 0.0 })
        .collect()
}

/// Every value, read in blocks that do not line up with any chunk.
fn values(cells: &Cells<'_>) -> Vec<f32> {
    let genes = cells.genes().len();
    let mut all = vec![0.0; cells.len() * genes];
    for start in (0..cells.len()).step_by(5) {
        let block = cells.expression().block(start..cells.len().min(start + 5)).unwrap();
        block.for_each(Some, |cell, gene, value| all[cell * genes + gene] = value);
    }
    all
}

fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

#[test]
fn every_store_gives_what_python_wrote() {
    let layers = [
        ("second.zarr", &["X", "dense"][..]),
        ("spatial_data.zarr", &["X", "table", "dense", "table/dense"]),
        ("filters.h5ad", &["X", "zstd", "blosc", "lz4"]),
        ("two.h5mu", &["X", "rna"]),
    ];
    for (name, layers) in layers {
        for (layer, streamed) in layers.iter().flat_map(|layer| [(layer, false), (layer, true)]) {
            let cells =
                CellFile::new(fixture(name)).layer(*layer).streamed(streamed).read().unwrap();
            assert_eq!(values(&cells), expected(), "{name} {layer}");
            assert_eq!(
                (&*cells.genes()[1], &*cells.gene_ids().unwrap()[1], &*cells.names()[8]),
                ("G1", "ENSG00000000001", "c8")
            );
            assert_eq!(cells.annotations().factor("cell_type").unwrap().label(2), Some("Tγδ"));
            assert_eq!(cells.annotations().numbers("age").unwrap()[8], 80.0);
        }
    }
    let truths =
        CellFile::new(fixture("filters.h5ad")).layer("boolean").gene_names("").read().unwrap();
    assert_eq!(values(&truths), Vec::from_iter(expected().iter().map(|count| count.min(1.0))));
    assert_eq!(truths.genes()[0], "ENSG00000000000");
    let protein = CellFile::new(fixture("two.h5mu")).layer("prot").read().unwrap();
    assert_eq!(
        (protein.len(), protein.annotations().factor("sample").unwrap().label(3)),
        (4, Some("s3"))
    );
}

#[test]
fn a_valid_file_that_is_not_read_is_not_called_damaged() {
    for (name, layer, uses) in
        [("filters.h5ad", "zfp", "filter 32013"), ("spatial_data.zarr", "big_endian", "byte order")]
    {
        let message = CellFile::new(fixture(name)).layer(layer).read().unwrap_err().to_string();
        assert!(message.contains(uses) && !message.contains("damaged"), "{message}");
    }
}

#[test]
fn a_workbook_is_a_table() {
    let sheet = |name: &str| TextTable::open(fixture(&format!("book.xlsx{name}")));
    assert!(sheet("").unwrap_err().to_string().contains("\"Counts\", \"Prior\""));
    let table = sheet("#Counts").unwrap().columns().unwrap();
    assert_eq!(
        (Times::read(&table, "Date").unwrap().values, table.numbers("T").unwrap().to_vec()),
        (vec![0.0, 2.0], vec![1.234, 7.0])
    );
    assert_eq!(Vec::from_iter(sheet("#Prior").unwrap().prior().unwrap().edges()), [("T", "B")]);
}

#[test]
fn matrix_market_is_read_as_each_tool_writes_it() {
    let by_cell = "%%MatrixMarket matrix coordinate unsigned-integer general\r\n%\r\n2 3 3\r\n1 1 4\r\n1 3 1e0\r\n2  2 7";
    let array = "%%MatrixMarket matrix array real general\n3 2\n4\n0\n1\n0\n7\n0\n";
    let forms: [&[(&str, &str)]; _] = [
        &[("matrix.mtx", array), ("barcodes.tsv", "x\ny\n"), ("features.tsv", "A\nB\nC\n")],
        &[
            ("DGE.mtx", by_cell),
            ("cell_metadata.csv", "bc_wells,sample\nx,1\ny,1\n"),
            ("all_genes.csv", "gene_id,gene_name,genome\ni1,A,h\ni2,B,h\ni3,C,h\n"),
        ],
        &[
            ("cells_x_genes.mtx", by_cell),
            ("cells_x_genes.barcodes.txt", "x\ny"),
            ("cells_x_genes.genes.txt", "i1\ni2\ni3"),
            ("cells_x_genes.genes.names.txt", "A\nB\nC"),
        ],
    ];
    for files in forms {
        let cells = CellFile::new(folder(files).path()).read().unwrap();
        assert_eq!(
            (values(&cells), cells.genes().concat(), cells.names().concat()),
            (vec![4.0, 0.0, 1.0, 0.0, 7.0, 0.0], "ABC".into(), "xy".into())
        );
    }
}

#[test]
fn a_series_of_triplets_is_one_cohort() {
    let matrix = |count: u8| {
        format!("%%MatrixMarket matrix coordinate integer general\n2 1 1\n1 1 {count}\n")
    };
    let [first, second] = [matrix(3), matrix(5)];
    let series = folder(&[
        ("m/GSM1_P1_matrix.mtx", &first),
        ("m/GSM1_P1_barcodes.tsv", "AAA-1"),
        ("m/GSM1_P1_features.tsv", "A\nB"),
        ("m/GSM2_P10_matrix.mtx", &second),
        ("m/GSM2_P10_barcodes.tsv", "AAA-1"),
        ("m/GSM2_P10_genes.tsv", "B\nA"),
        ("by_column.csv", "barcode,patient,cell_type\nAAA-1,P10,NK\nAAA-1,P1,T\n"),
        ("by_prefix.csv", "cell,cell_type\nGSM2_P10_AAA-1,NK\nGSM1_P1_AAA-1,T\n"),
        ("samples.csv", "age,name\n70,P10\n30,P1\n"),
        ("too_few.csv", "age,name\n30,P1\n"),
    ]);
    let path = |name: &str| series.path().join(name);
    for table in ["by_column.csv", "by_prefix.csv"] {
        let cells = CellFile::new(path("m"))
            .cell_table(path(table))
            .sample_table(path("samples.csv"))
            .read()
            .unwrap();
        assert_eq!(
            (values(&cells), cells.names().join(" ")),
            (vec![3.0, 0.0, 0.0, 5.0], "GSM1_P1_AAA-1 GSM2_P10_AAA-1".into())
        );
        assert_eq!(cells.annotations().factor("cell_type").unwrap().label(1), Some("NK"));
        assert_eq!(*cells.annotations().numbers("age").unwrap(), [30.0, 70.0]);
    }
    assert!(
        CellFile::new(path("m"))
            .sample_table(path("too_few.csv"))
            .read()
            .unwrap_err()
            .to_string()
            .contains("GSM2_P10")
    );

    let stores = CellFile::several(["second.zarr", "filters.h5ad"].map(fixture))
        .streamed(true)
        .read()
        .unwrap();
    assert_eq!(values(&stores), expected().repeat(2));
    assert_eq!(stores.annotations().factor("sample").unwrap().levels(), ["filters", "second"]);
}
