//! The recipes of docs/recipes.md, on simulated cells that are written as each source writes them.
#![cfg(feature = "io")]

use std::{fmt::Write, path::Path};

use mcp_suite::{
    Cells,
    dialogue::{self, Pipeline, Settings},
    expr::{pseudobulk, simulate::Simulation},
    io::{CellFile, write_h5ad},
};

fn rows(cells: &Cells<'_>) -> Vec<Vec<f32>> {
    let mut all = vec![vec![0.0; cells.genes().len()]; cells.len()];
    cells
        .expression()
        .block(0..cells.len())
        .unwrap()
        .for_each(Some, |cell, gene, value| all[cell][gene] = value);
    all
}

/// A genes x cells matrix with its two lists, whose names follow a prefix.
fn triplet(cells: &Cells<'_>, prefix: &Path, [genes, barcodes]: [&str; 2]) {
    std::fs::create_dir_all(prefix.parent().unwrap()).unwrap();
    let (mut entries, mut count) = (String::new(), 0);
    cells.expression().block(0..cells.len()).unwrap().for_each(Some, |cell, gene, value| {
        writeln!(entries, "{} {} {value}", gene + 1, cell + 1).unwrap();
        count += 1;
    });
    let write = |name: &str, text: String| {
        std::fs::write(format!("{}{name}", prefix.display()), text).unwrap()
    };
    write(
        "matrix.mtx",
        format!(
            "%%MatrixMarket matrix coordinate integer general\n{} {} {count}\n{entries}",
            cells.genes().len(),
            cells.len()
        ),
    );
    write(genes, cells.genes().join("\n"));
    write(barcodes, cells.names().join("\n"));
}

/// The cells' names, types and samples, and their coordinates if the header has room for them.
fn labels(cells: &Cells<'_>, path: &Path, header: &str) {
    let [types, samples] =
        ["cell_type", "sample"].map(|name| cells.annotations().factor(name).unwrap());
    let places = dialogue::NicheSettings::default().positions(cells).ok();
    let mut text = header.to_owned();
    for (cell, name) in cells.names().iter().enumerate() {
        write!(text, "\n{name},{},{}", types.label(cell).unwrap(), samples.label(cell).unwrap())
            .unwrap();
        places.iter().for_each(|places| {
            write!(text, ",{},{}", places[(cell, 0)], places[(cell, 1)]).unwrap()
        });
    }
    std::fs::write(path, text).unwrap();
}

/// A text matrix with a row for each cell, and further columns that are no genes.
fn dense(cells: &Cells<'_>, path: &Path, others: &[&str]) {
    let mut text = format!(
        "cell{},{}",
        String::from_iter(others.iter().map(|name| format!(",{name}"))),
        cells.genes().join(",")
    );
    for (name, row) in cells.names().iter().zip(rows(cells)) {
        write!(text, "\n{name}{}", ",1".repeat(others.len())).unwrap();
        row.iter().for_each(|value| write!(text, ",{value}").unwrap());
    }
    std::fs::write(path, text).unwrap();
}

fn named(cells: Cells<'static>) -> Cells<'static> {
    let names: Vec<String> = (0..cells.len()).map(|cell| format!("c{cell}")).collect();
    cells.with_names(names).unwrap()
}

fn settings(text: &str) -> Settings {
    toml::from_str(&format!("programs = 1\nresamples = 0\n{text}")).unwrap()
}

/// The first program's genes in the first type.
fn genes(cells: &Cells<'_>, text: &str) -> Vec<String> {
    let fit = dialogue::fit(cells, &settings(text)).unwrap();
    let mut genes =
        Vec::from_iter(fit.programs()[0].parts[0].signature().map(|gene| gene.name.clone()));
    genes.sort();
    assert!(!genes.is_empty());
    genes
}

fn genes_from(file: CellFile, text: &str) -> Vec<String> {
    genes(&settings(text).select(file).read().unwrap(), text)
}

#[test]
fn cohorts_give_the_same_program_from_every_source() {
    let (cells, folder) =
        (named(Simulation::small().run().unwrap().cells), tempfile::tempdir().unwrap());
    let (expected, path) = (genes(&cells, ""), |name: &str| folder.path().join(name));
    let samples = cells.annotations().factor("sample").unwrap().into_owned();

    let mut columns = cells.annotations().clone();
    columns.remove("sample");
    columns.remove("donor");
    columns.insert("donor_id", samples.clone()).unwrap();
    let download = Cells::new(
        mcp_suite::Matrix::dense(cells.len(), cells.genes().len(), rows(&cells).concat()).unwrap(),
        cells.genes(),
    )
    .unwrap();
    write_h5ad(path("download.h5ad"), &download.with_annotations(columns).unwrap(), &[]).unwrap();
    assert_eq!(genes_from(CellFile::new(path("download.h5ad")), "sample = 'donor_id'"), expected);

    triplet(&cells, &path("export/seurat_"), ["genes.txt", "barcodes.txt"]);
    labels(&cells, &path("export/cell_metadata.csv"), "\"\",\"celltype\",\"orig.ident\"");
    assert_eq!(
        genes_from(
            CellFile::new(path("export")).cell_table(path("export/cell_metadata.csv")),
            "cell_type = 'celltype'"
        ),
        expected
    );

    for (number, sample) in samples.levels().iter().enumerate() {
        triplet(
            &cells.select_cells("sample", [sample]).unwrap(),
            &path(&format!("GSE_RAW/GSM{number:03}_{sample}_")),
            ["features.tsv", "barcodes.tsv"],
        );
    }
    labels(&cells, &path("labels.csv"), "barcode,cell_type,sample");
    std::fs::write(
        path("samples.csv"),
        format!("name,site\n{},north", samples.levels().join(",south\n")),
    )
    .unwrap();
    assert_eq!(
        genes_from(
            CellFile::new(path("GSE_RAW"))
                .cell_table(path("labels.csv"))
                .sample_table(path("samples.csv")),
            ""
        ),
        expected
    );

    let sums =
        named(pseudobulk(&Pipeline::new(&settings("")).unwrap().cohort(&cells).unwrap()).unwrap());
    dense(&sums, &path("sums.csv"), &[]);
    labels(&sums, &path("rows.csv"), "row,cell_type,sample");
    let from_sums = genes_from(CellFile::new(path("sums.csv")).cell_table(path("rows.csv")), "");
    assert!(
        10 * expected.iter().filter(|gene| from_sums.contains(gene)).count() >= 9 * expected.len()
    );
}

#[test]
fn tissues_give_the_same_program_from_both_instruments() {
    let mut design = Simulation::tissue();
    (design.samples, design.cells, design.genes, design.factor_genes, design.depth) =
        (1, 6000, 240, 20, 600.0);
    let (cells, folder) = (named(design.run().unwrap().cells), tempfile::tempdir().unwrap());
    let (expected, path) =
        (genes(&cells, "niches.diameter = 75"), |name: &str| folder.path().join(name));

    triplet(&cells, &path("cell_feature_matrix/xenium_"), ["features.tsv", "barcodes.tsv"]);
    labels(&cells, &path("cells.csv"), "cell_id,cell_type,sample,x_centroid,y_centroid");
    let niches = "niches = { diameter = 75, coordinates = ['x_centroid', 'y_centroid'] }";
    assert_eq!(
        genes_from(
            CellFile::new(path("cell_feature_matrix")).cell_table(path("cells.csv")),
            niches
        ),
        expected
    );

    dense(&cells, &path("expression.csv"), &["fov", "cell_ID", "NegPrb1"]);
    labels(
        &cells,
        &path("metadata.csv"),
        "cell,cell_type,sample,CenterX_global_px,CenterY_global_px",
    );
    let niches =
        "niches = { diameter = 75, coordinates = ['CenterX_global_px', 'CenterY_global_px'] }";
    assert_eq!(
        genes_from(CellFile::new(path("expression.csv")).cell_table(path("metadata.csv")), niches),
        expected
    );
}
