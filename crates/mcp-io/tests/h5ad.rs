//! Files that anndata wrote, from `fixtures/make.py`.

use std::path::PathBuf;

use mcp_core::Cells;
use mcp_io::H5ad;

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
    for file in FILES.map(|name| H5ad::new(path(name))) {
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
        let cells = H5ad::new(path(name)).read().unwrap();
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
    let message = |file: H5ad| file.read().unwrap_err().to_string();
    assert!(
        message(H5ad::new(path("dense")).layer("counts"))
            .ends_with(r#"no layer named "counts"; present: "doubled", "X", "raw""#)
    );
    assert!(message(H5ad::new(path("dense")).embedding("umap")).contains(r#""X_pca""#));
    assert!(message(H5ad::new(path("absent"))).contains("absent.h5ad"));
}

#[test]
fn a_truncated_file_is_an_error_that_says_so() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for name in FILES {
        let whole = std::fs::read(path(name)).unwrap();
        for length in (0..whole.len()).step_by(1999).chain([whole.len() - 1]) {
            std::fs::write(&file, &whole[..length]).unwrap();
            let message = H5ad::new(file.path()).read().unwrap_err().to_string();
            assert!(message.contains("truncated"), "{name} cut at {length}: {message}");
        }
    }
}
