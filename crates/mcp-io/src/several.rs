//! Several files, or a folder of them, as one cohort.

use std::path::{Path, PathBuf};

use mcp_core::{Cells, Factor, Role};
use rayon::prelude::*;

use crate::{
    CellFile, Error, TextTable,
    error::at,
    store::is_zarr,
    stored::MOST_LOADED_BYTES,
    triplet::{is_matrix, names_in},
};

/// What tools put in a matrix's name, or in its folder's, after the sample's.
const USUAL: [&str; 12] = [
    "filtered_feature_bc_matrix",
    "raw_feature_bc_matrix",
    "filtered_gene_bc_matrices",
    "cell_feature_matrix",
    "counts_unfiltered",
    "counts_filtered",
    "cells_x_genes",
    "count_matrix",
    "matrix",
    "counts",
    "outs",
    "DGE",
];
const ENDINGS: [&str; 4] = [".h5ad", ".h5mu", ".h5", ".zarr"];

/// The matrices that a path stands for: itself, those in it or, if it has none, those in its folders.
/// One sample in two forms, such as an `.h5` file beside its folder, counts once.
pub(crate) fn expand(path: &Path, depth: usize) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() || is_zarr(path) {
        return Ok(vec![path.into()]);
    }
    let mut names = names_in(path)?;
    // Cell Ranger's folder also has the unfiltered matrix, and molecules.
    if names.iter().any(|name| name.starts_with("filtered_")) {
        names.retain(|name| name.starts_with("filtered_"));
    }
    // What lies beside Cell Ranger's matrices was made from them.
    let is_usual = |name: &String| name.trim_end_matches(".gz").ends_with("matrix.mtx");
    if names.iter().any(is_usual) {
        names.retain(is_usual);
    }
    let is_input = |name: &&String| {
        is_matrix(name) || ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(ending))
    };
    let is_packed_copy = |name: &String| {
        name.strip_suffix(".gz").is_some_and(|plain| names.iter().any(|other| other == plain))
    };
    let mut found: Vec<PathBuf> = names
        .iter()
        .filter(is_input)
        .filter(|name| !is_packed_copy(name))
        .map(|name| path.join(name))
        .collect();
    if found.is_empty() && depth > 0 {
        for folder in names.iter().map(|name| path.join(name)).filter(|folder| folder.is_dir()) {
            found.extend(expand(&folder, depth - 1)?);
        }
    }
    Ok(found)
}

/// The file's name without its usual parts or, if nothing is left, that of the nearest folder.
fn sample_of(path: &Path) -> String {
    for part in path.iter().rev() {
        let part = part.to_string_lossy();
        let mut name = part.trim_end_matches(".gz");
        for ending in ENDINGS.iter().chain(&[".mtx"]).chain(&USUAL) {
            name = name.strip_suffix(ending).unwrap_or(name).trim_end_matches(['_', '-', '.']);
        }
        if !name.is_empty() {
            return name.into();
        }
    }
    path.display().to_string()
}

/// Each file's name is its cells' sample, unless they are of several samples, and comes before their barcodes.
pub(crate) fn read(
    file: &CellFile,
    paths: &[PathBuf],
    table: Option<&TextTable>,
) -> Result<Cells<'static>, Error> {
    let samples: Vec<String> = paths.iter().map(|path| sample_of(path)).collect();
    let here = at::<mcp_core::Error>(&paths[0]);
    mcp_core::Error::check_unique("name of an input", &samples).map_err(&here)?;
    // Joining copies the matrices, and compression hides about two thirds of their size.
    let bytes: u64 = paths.iter().filter_map(|path| Some(path.metadata().ok()?.len())).sum();
    let mut file = file.clone();
    file.streamed = file.streamed.or((bytes > MOST_LOADED_BYTES as u64 / 2).then_some(true));
    let read = |(path, sample): (&PathBuf, &String)| {
        let mut cells = file.read_one(path, table)?;
        if let Some(table) = table {
            cells = table.join_part(cells, sample, &samples)?;
        }
        let here = at::<mcp_core::Error>(path);
        // A column with one label, as Seurat's `orig.ident` has by default, may be the same in every file.
        let own = Role::Sample.find(cells.annotations()).map_err(&here)?;
        let own = own
            .and_then(|name| cells.annotations().factor(name).ok())
            .filter(|labels| labels.levels().len() > 1);
        let labels = own.map_or_else(
            || Factor::from_labels((0..cells.len()).map(|_| sample)),
            |own| own.into_owned(),
        );
        cells = cells.with_column("sample", labels).map_err(&here)?;
        let names: Vec<String> =
            cells.names().iter().map(|name| format!("{sample}_{name}")).collect();
        cells.with_names(names).map_err(here)
    };
    let parts = paths.par_iter().zip(&samples).map(read).collect::<Result<Vec<_>, Error>>()?;
    Ok(Cells::joined(&parts)
        .map_err(here)?
        .with_remark(format!("{} files were joined.", paths.len())))
}
