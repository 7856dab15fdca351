//! Files that anndata wrote, from `fixtures/make.py`.

use std::path::PathBuf;

use mcp_core::Cells;
use mcp_io::CellFile;

const FILES: [&str; 3] = ["csr_gzip", "csc_lzf", "dense"];

fn path(name: &str) -> PathBuf {
    format!("{}/tests/fixtures/{name}.h5ad", env!("CARGO_MANIFEST_DIR")).into()
}

fn assert_values(cells: &Cells<'_>, first_gene: usize, factor: usize) {
    let mut found = vec![vec![0.0; cells.genes().len()]; 5];
    cells
        .expression()
        .block(0..5)
        .unwrap()
        .for_each(Some, |cell, gene, value| found[cell][gene] = value);
    let expected: Vec<Vec<f32>> = (0..5)
        .map(|i| (first_gene..3).map(|j| (factor * ((3 * i + j) % 4)) as f32).collect())
        .collect();
    assert_eq!(found, expected);
    assert_eq!(cells.genes(), &["g0", "g1", "g2"][first_gene..]);
}

#[test]
fn matrices_layers_raw_and_embeddings() {
    for file in FILES.map(|name| CellFile::new(path(name))) {
        assert_values(&file.read().unwrap(), 0, 1);
        assert_values(&file.clone().layer("doubled").read().unwrap(), 0, 2);
        assert_values(&file.clone().layer("raw").read().unwrap(), 1, 1);
        let cells = file.embedding("X_pca").embedding("frame").read().unwrap();
        assert_eq!(
            cells.embedding("X_pca").unwrap(),
            &nalgebra::DMatrix::from_fn(5, 2, |i, j| (2 * i + j) as f64)
        );
        assert_eq!(cells.embedding("X_pca").unwrap(), cells.embedding("frame").unwrap());
    }
}

#[test]
fn columns_of_every_kind() {
    for name in FILES {
        let cells = CellFile::new(path(name)).read().unwrap();
        assert_eq!(cells.names()[4], "cell4");
        let labels = |name| {
            let factor = cells.annotations().factor(name).unwrap();
            (0..5).map(|row| factor.label(row).unwrap_or("-")).collect::<Vec<_>>().join(",")
        };
        assert_eq!(labels("cell_type"), "T,B é,-,T,B é");
        assert_eq!(labels("cluster"), "10,2,2,10,2");
        assert_eq!(labels("age"), "30,-,41,52,63");
        assert_eq!(labels("treated"), "True,False,-,True,True");
        assert_eq!(labels("doublet"), "False,False,True,False,False");
        assert_eq!(labels("barcode"), "a,b,c,-,e");
        assert_eq!(*cells.annotations().numbers("Quality").unwrap(), [0.0, 0.5, 1.0, 1.5, 2.0]);
    }
}

#[test]
fn a_missing_part_lists_those_present() {
    let message = |file: CellFile| file.read().unwrap_err().to_string();
    assert!(
        message(CellFile::new(path("dense")).layer("counts"))
            .ends_with(r#"no layer named "counts"; present: "doubled", "X", "raw""#)
    );
    assert!(message(CellFile::new(path("dense")).embedding("umap")).contains(r#""X_pca""#));
    assert!(message(CellFile::new(path("absent"))).contains("absent.h5ad"));
}

#[test]
fn a_truncated_file_is_an_error_that_says_so() {
    let file = tempfile::Builder::new().suffix(".h5ad").tempfile().unwrap();
    for name in FILES {
        let whole = std::fs::read(path(name)).unwrap();
        for length in (0..whole.len()).step_by(1999).chain([whole.len() - 1]) {
            std::fs::write(&file, &whole[..length]).unwrap();
            let message = CellFile::new(file.path()).read().unwrap_err().to_string();
            assert!(message.contains("truncated"), "{name} cut at {length}: {message}");
        }
    }
}

#[test]
fn old_layouts_read_alike_and_an_unreadable_column_fails_only_when_used() {
    for name in ["records", "old_categories"] {
        let cells = CellFile::new(path(name)).read().unwrap();
        assert_values(&cells, 0, 1);
        let types = cells.annotations().factor("cell_type").unwrap();
        assert_eq!([0, 1, 2].map(|row| types.label(row)), [Some("T"), Some("B é"), None]);
        assert!(
            cells
                .annotations()
                .column("odd")
                .unwrap_err()
                .to_string()
                .contains("could not be read")
        );
    }
    let cells = CellFile::new(path("records")).layer("raw").embedding("X_pca").read().unwrap();
    assert_values(&cells, 1, 1);
    assert_eq!(
        (cells.names()[4].as_str(), cells.embedding("X_pca").unwrap()[(3, 1)]),
        ("cell4", 7.0)
    );
    assert_eq!(cells.annotations().numbers("quality").unwrap()[3], 1.5);
    assert_eq!(cells.annotations().factor("doublet").unwrap().label(2), Some("True"));
}

#[test]
fn cell_ranger_files_keep_their_genes_only() {
    let cells = CellFile::new(path("cell_ranger").with_extension("h5")).read().unwrap();
    assert_values(&cells, 0, 1);
    assert!(cells.remarks()[0].starts_with("1 features"));
}

#[test]
fn a_matrix_on_disk_gives_the_same_blocks_until_its_file_changes() {
    for name in ["csr_gzip", "dense", "records"] {
        let copy = tempfile::Builder::new().suffix(".h5ad").tempfile().unwrap();
        std::fs::copy(path(name), &copy).unwrap();
        let cells = CellFile::new(copy.path()).streamed(true).read().unwrap();
        assert!(!cells.expression().is_in_memory());
        assert_values(&cells, 0, 1);
        let mut visited = Vec::new();
        cells
            .expression()
            .block(3..4)
            .unwrap()
            .for_each(Some, |cell, gene, value| visited.push((cell, gene, value)));
        assert_eq!(visited, [(3, 0, 1.0), (3, 1, 2.0), (3, 2, 3.0)]);
        copy.as_file().set_len(1 << 20).unwrap();
        assert!(cells.expression().block(0..5).unwrap_err().to_string().contains("changed"));
    }
    let by_gene = CellFile::new(path("csc_lzf")).streamed(true).read().unwrap();
    assert!(!by_gene.expression().is_in_memory());
    assert_values(&by_gene, 0, 1);
}

#[test]
fn broken_offsets_indices_and_sizes_are_refused() {
    let whole = std::fs::read(path("old_categories")).unwrap();
    let bytes = |numbers: &[i64], size: usize| {
        Vec::from_iter(numbers.iter().flat_map(|number| number.to_le_bytes()[..size].to_vec()))
    };
    for (old, new, cause) in [
        (bytes(&[0, 2, 4, 6, 9, 11], 8), bytes(&[0, 4, 2], 8), "indptr"),
        (bytes(&[2, 1, 2, 0, 1, 0], 4), bytes(&[7], 4), "gene index 7 is out of range"),
        (bytes(&[2, 1, 2, 0, 1, 0], 4), bytes(&[-1], 4), "out of range"),
        (bytes(&[5, 3], 8), bytes(&[5 << 40], 8), "5 are needed"),
        (bytes(&[11, 11], 8), bytes(&[1 << 50, 1 << 50], 8), "X/"),
    ] {
        let (mut broken, file) =
            (whole.clone(), tempfile::Builder::new().suffix(".h5ad").tempfile().unwrap());
        let at = whole.windows(old.len()).position(|window| window == old).unwrap();
        broken[at..][..new.len()].copy_from_slice(&new);
        std::fs::write(&file, broken).unwrap();
        let message = CellFile::new(file.path()).read().unwrap_err().to_string();
        assert!(message.contains(cause), "{cause}: {message}");
    }
}

#[test]
fn missing_values_of_r_long_ids_orders_and_raw_depth_survive() {
    let (cells, folder) =
        (CellFile::new(path("from_r")).read().unwrap(), tempfile::tempdir().unwrap());
    assert_eq!(cells.raw_detected().unwrap(), [1.0, 2.0, 3.0]);
    mcp_io::write_h5ad(folder.path().join("again.h5ad"), &cells, &[]).unwrap();
    for cells in [cells, CellFile::new(folder.path().join("again.h5ad")).read().unwrap()] {
        let labels = |name: &str| cells.annotations().factor(name).unwrap();
        assert_eq!(
            format!("{:?}", cells.annotations().numbers("age").unwrap()),
            "[30.0, NaN, 52.0]"
        );
        assert_eq!([0, 1, 2].map(|cell| labels("treated").code(cell)), [Some(1), Some(0), None]);
        assert_eq!(labels("id").label(1), Some("9007199254740995"));
        let stages = labels("stage");
        assert_eq!(
            stages.classes().into_iter().map(|level| &stages.levels()[level]).collect::<Vec<_>>(),
            ["early", "mid", "late"]
        );
    }
}
