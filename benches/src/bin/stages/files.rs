//! The readers of matrices and gene lists, on files that are written here first.

use std::{fmt::Write, fs, path::Path};

use mcp_benches::Outcome;
use mcp_suite::{
    Cells, Matrix,
    core::{GeneSet, LigandReceptor},
    io::{self, CellFile, PairFile},
};

use crate::stage;

/// A gene set of 100 genes for every tenth gene, and a pair for every fifth.
pub fn gene_lists(genes: &[String], folder: &Path) -> Outcome<(Vec<GeneSet>, Vec<LigandReceptor>)> {
    let gene = |list: usize, member: usize| {
        genes[(list * 7 + member * (list % 13 + 1)) % genes.len()].as_str()
    };
    let set = |list| {
        format!(
            "set{list}\tna\t{}\n",
            Vec::from_iter((0..100).map(|member| gene(list, member))).join("\t")
        )
    };
    let pair = |list| format!("{},{}\n", gene(list, 0), gene(list, 1));
    fs::write(folder.join("sets.gmt"), String::from_iter((0..genes.len() / 10).map(set)))?;
    fs::write(
        folder.join("pairs.csv"),
        format!("ligand,receptor\n{}", String::from_iter((0..genes.len() / 5).map(pair))),
    )?;
    Ok((
        stage("Read gene sets", || io::read_gmt(folder.join("sets.gmt")))?,
        stage("Read ligand-receptor pairs", || PairFile::new(folder.join("pairs.csv")).read())?,
    ))
}

/// Formats other than `.h5ad` hold a tenth of the cells, as one run of a sequencer would.
pub fn matrices(cells: &Cells<'_>, folder: &Path) -> Outcome {
    stage("Write .h5ad", || io::write_h5ad(folder.join("copy.h5ad"), cells, &[]))?;
    let (count, genes) = (cells.len() / 10, cells.genes());
    let (offsets, indices, values) =
        Matrix::rows_of(&cells.expression().block(0..count)?, |_| true, |gene| Some(gene as u32));
    let barcodes = &cells.names()[..count];

    let mut market = format!(
        "%%MatrixMarket matrix coordinate integer general\n{} {count} {}\n",
        genes.len(),
        values.len()
    );
    let (mut dense, mut table) =
        (format!("cell,{}\n", genes.join(",")), "barcode,sample\n".to_owned());
    for (cell, barcode) in barcodes.iter().enumerate() {
        let mut row = vec![0; genes.len()];
        for at in offsets[cell]..offsets[cell + 1] {
            row[indices[at] as usize] = values[at] as u32;
            writeln!(market, "{} {} {}", indices[at] + 1, cell + 1, values[at] as u32)?;
        }
        dense.push_str(barcode);
        row.iter().try_for_each(|count| write!(dense, ",{count}"))?;
        dense.push('\n');
        writeln!(table, "{barcode},one")?;
    }
    let texts = [
        ("matrix.mtx", market),
        ("dense.csv", dense),
        ("cells.csv", table),
        ("barcodes.tsv", barcodes.join("\n")),
        ("genes.tsv", genes.join("\n")),
    ];
    texts.into_iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;

    let file = rust_hdf5::H5File::create(folder.join("tenx.h5"))?;
    let group = file.root_group().create_group("genome")?;
    for (name, texts) in [("barcodes", barcodes), ("gene_names", genes)] {
        group.write_vlen_strings(name, &Vec::from_iter(texts.iter().map(String::as_str)))?;
    }
    let arrays = [
        ("indptr", Vec::from_iter(offsets.iter().map(|&offset| offset as i32))),
        ("indices", Vec::from_iter(indices.iter().map(|&index| index as i32))),
        ("data", Vec::from_iter(values.iter().map(|&value| value as i32))),
    ];
    for (name, array) in arrays {
        group.new_dataset::<i32>().shape([array.len() as u64]).create(name)?.write_raw(&array)?;
    }
    file.close()?;

    for (name, file) in
        [("10x .h5", "tenx.h5"), ("Matrix Market", "matrix.mtx"), ("dense CSV", "dense.csv")]
    {
        let file = CellFile::new(folder.join(file)).cell_table(folder.join("cells.csv"));
        stage(&format!("Read {name}, a tenth of the cells"), || file.read())?;
    }
    Ok(())
}
