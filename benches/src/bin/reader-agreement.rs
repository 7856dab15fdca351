//! Reads every public file of a format, and has Python's readers compare the values.

use mcp_benches::{Outcome, data, python, write_tables};
use mcp_suite::{
    Table,
    dialogue::{Pipeline, Settings},
    expr::simulate::Simulation,
    io::{CellFile, Output, PairFile, write_h5ad},
};

fn main() -> Outcome {
    let (root, scratch) = (data("data").ok_or("MCP_DATA is not set")?, tempfile::tempdir()?);
    let list = |folder: &str| -> Outcome<Vec<String>> {
        let mut names: Vec<_> = root
            .join(folder)
            .read_dir()?
            .flatten()
            .map(|entry| format!("{folder}/{}", entry.file_name().display()))
            .collect();
        names.sort();
        Ok(names)
    };
    let mut index = Vec::new();
    let folders = ["formats/10x_mtx_v2", "formats/10x_mtx_v3"].map(String::from).into();
    for source in [list("formats/h5ad")?, list("formats/10x_h5")?, folders].concat() {
        for layer in ["X", "raw", "array", "sparse", "hg19_chr21", "another_genome"] {
            let file = ["X_pca", "X_umap", "spatial", "array"]
                .into_iter()
                .fold(CellFile::new(root.join(&source)), CellFile::embedding_if_present);
            match if layer == "X" { file } else { file.layer(layer) }.read() {
                Ok(cells) => {
                    let copy = format!("{}.h5ad", index.len());
                    write_h5ad(scratch.path().join(&copy), &cells, &[])?;
                    index.push([source.clone().into(), layer.into(), copy.into()]);
                }
                Err(error) if layer == "X" => println!("refused: {source}: {}", error.problem),
                Err(_) => {}
            }
        }
    }
    let mut tables = Vec::new();
    for source in list("ligand_receptor")? {
        let (pairs, name) = (PairFile::new(root.join(&source)).read()?, index.len().to_string());
        tables.push(Table::from_rows(
            &name,
            ["ligand", "receptor"],
            pairs.iter().map(|pair| [pair.ligand.join("_").into(), pair.receptor.join("_").into()]),
        ));
        index.push([source.into(), "".into(), format!("{name}.csv").into()]);
    }
    tables.push(Table::from_rows("index", ["source", "layer", "copy"], index));
    write_tables(&scratch, &tables)?;

    let (cells, pipeline) =
        (Simulation::default().run()?.cells, Pipeline::new(&Settings::default())?);
    pipeline
        .results(&pipeline.fit(&cells)?, &cells)?
        .write(Output::new(scratch.path().join("run"))?)?;
    python("readers.py")
        .arg(root)
        .arg(scratch.path())
        .status()?
        .success()
        .then_some(())
        .ok_or("the readers differ".into())
}
