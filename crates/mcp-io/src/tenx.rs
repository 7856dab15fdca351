//! Cell Ranger's output: a folder with a Matrix Market file, or an `.h5` file.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use mcp_core::{Cells, Error};

use crate::{
    CellFile, Problem,
    error::at,
    hdf5::Store,
    stored::{Layout, Stored},
    text::{self, gene_names::naming_column, market},
};

/// The other kinds of feature, such as antibodies and guides, are left out, as scanpy does.
const GENES: &str = "Gene Expression";

/// Keeps the genes, if the features are of several kinds.
fn only_genes(cells: Cells<'static>, kinds: &[impl AsRef<str>]) -> Result<Cells<'static>, Error> {
    Error::check_length("the list of feature types", kinds.len(), cells.genes().len())?;
    let genes: Vec<usize> =
        (0..kinds.len()).filter(|&feature| kinds[feature].as_ref() == GENES).collect();
    if genes.is_empty() || genes.len() == kinds.len() {
        return Ok(cells);
    }
    let remark =
        format!("{} features that are not {GENES:?} were left out.", kinds.len() - genes.len());
    Ok(cells.select(&Vec::from_iter(0..cells.len()), &genes)?.with_remark(remark))
}

pub(crate) fn read_h5(store: &Store, file: &CellFile) -> Result<Cells<'static>, Problem> {
    let mut matrices = store.children("");
    matrices.retain(|group| store.is_dataset(&format!("{group}/barcodes")));
    let group = match (file.layer.as_deref(), &matrices[..]) {
        (_, []) => return Err(Problem::UnknownHdf5),
        (None | Some("X"), [only]) => only,
        (None, _) => return Err(Problem::SeveralGenomes { genomes: matrices }),
        (Some(name), _) => matrices
            .iter()
            .find(|known| *known == name)
            .ok_or_else(|| Error::unknown("genome", name, &matrices))?,
    };
    let part = |name: &str| format!("{group}/{name}");
    let is_old = store.is_dataset(&part("gene_names"));
    let (barcodes, genes) = (
        store.texts(&part("barcodes"))?,
        store.texts(&part(if is_old { "gene_names" } else { "features/name" }))?,
    );
    // Genes x cells in compressed columns are cells x genes in compressed rows.
    let stored = Stored::new(store, group, Layout::Rows, [barcodes.len(), genes.len()])?;
    let cells = stored.into_cells(store, genes, file.streamed)?.with_names(barcodes)?;
    Ok(if is_old {
        cells
    } else {
        only_genes(cells, &store.texts(&part("features/feature_type"))?)?
    })
}

/// `path` is the folder, or its matrix. The three files may share a prefix, as they do on GEO.
pub(crate) fn read_folder(path: &Path) -> Result<Cells<'static>, crate::Error> {
    let is_folder = path.metadata().map_err(at(path))?.is_dir();
    let folder = if is_folder {
        path
    } else {
        path.parent().filter(|parent| parent.is_dir()).unwrap_or(Path::new("."))
    };
    let names = std::fs::read_dir(folder).map_err(at(folder))?.flatten();
    let mut names: Vec<String> =
        names.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    let prefix_of =
        |name: &str| Some(name.trim_end_matches(".gz").strip_suffix("matrix.mtx")?.to_owned());
    let given = names.iter().filter(|name| is_folder || path.ends_with(name));
    let prefixes = Vec::from_iter(std::collections::BTreeSet::from_iter(
        given.filter_map(|name| prefix_of(name)),
    ));
    let prefix = match &prefixes[..] {
        [] => "",
        [only] => only,
        _ => return Err(at(folder)(Problem::SeveralMatrices { prefixes })),
    };
    let find = |stems: &[&str]| -> Result<PathBuf, crate::Error> {
        let mut wanted = stems
            .iter()
            .flat_map(|stem| ["", ".gz"].map(|ending| format!("{prefix}{stem}{ending}")));
        let lacking =
            || at(folder)(Error::unknown("file", &format!("{prefix}{}", stems[0]), &names));
        Ok(folder.join(wanted.find(|name| names.contains(name)).ok_or_else(lacking)?))
    };
    let matrix = if is_folder { find(&["matrix.mtx"])? } else { path.into() };
    let [barcodes, features] = [find(&["barcodes.tsv"])?, find(&["features.tsv", "genes.tsv"])?];
    let list = |path: &Path| text::open(path).and_then(lines).map_err(at(path));
    let (barcodes, features) = (list(&barcodes)?, list(&features)?);
    let read = || -> Result<_, Problem> {
        let width = features.iter().map(Vec::len).max().unwrap_or(1);
        let column = |at: usize| {
            features.iter().map(|fields| fields[at.min(fields.len() - 1)].as_str()).collect()
        };
        let columns: Vec<Vec<&str>> = (0..width.min(3)).map(column).collect();
        let kinds = columns.iter().position(|fields| fields.contains(&GENES));
        let names = naming_column(&columns[..kinds.unwrap_or(columns.len())]).unwrap_or(0);
        let values = market::read(text::open(&matrix)?, [barcodes.len(), features.len()])?;
        let cells = Cells::new(values, columns[names].iter().copied())?
            .with_names(barcodes.iter().map(|fields| &fields[0]))?;
        match kinds {
            Some(kinds) => Ok(only_genes(cells, &columns[kinds])?),
            None => Ok(cells),
        }
    };
    read().map_err(at(&matrix))
}

/// The tab-separated fields of each line that is not empty.
fn lines(reader: impl Read) -> Result<Vec<Vec<String>>, Problem> {
    let text = text::decode(reader)?;
    let lines = text.split(['\n', '\r']).zip(1..).filter(|(line, _)| !line.trim().is_empty());
    lines
        .map(|(line, number)| {
            text::check_decoded(line, number).map(|()| line.split('\t').map(text::clean).collect())
        })
        .collect()
}
