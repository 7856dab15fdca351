//! anndata's on-disk format.

mod frame;
mod genes;
mod nested;
mod write;

use mcp_core::{Annotations, Cells, Error};
use nalgebra::DMatrix;
pub(crate) use nested::Nested;
pub use write::write_h5ad;

use crate::{
    CellFile, Problem,
    hdf5::Member,
    store::{Kind, Store},
    stored::{Layout, Stored},
};

pub(crate) fn is_anndata(store: &Store) -> bool {
    store.children("").iter().any(|name| name == "obs")
}

/// The cells' names and columns.
pub(crate) fn obs(store: &Store) -> Result<(Vec<String>, Annotations), Problem> {
    let names = frame::index(store, "obs")?;
    let columns = frame::columns(store, "obs", names.len())?;
    Ok((names, columns))
}

pub(crate) fn read(store: &Store, file: &CellFile) -> Result<Cells<'static>, Problem> {
    let (names, columns) = obs(store)?;
    let present = if store.is_dataset("obsm") {
        store.with_records("obsm")?.member_names("obsm")
    } else {
        store.children("obsm")
    };
    let wanted =
        file.embeddings.iter().filter(|(name, is_needed)| *is_needed || present.contains(name));
    let embeddings = wanted
        .map(|(name, _)| Ok((name, embedding(store, name, &present)?)))
        .collect::<Result<Vec<_>, Problem>>()?;
    let (matrix, genes) = locate(store, file.layer.as_deref().unwrap_or("X"))?;
    let genes::Genes { names: genes, ids, remark } = genes::read(store, genes, &file.gene_names)?;
    let stored = Stored::new(
        store,
        &matrix,
        layout(store, &matrix, [names.len(), genes.len()])?,
        [names.len(), genes.len()],
    )?;
    let mut cells = stored
        .into_cells(store, genes, file.streamed)?
        .with_names(names)?
        .with_annotations(columns)?;
    if let Some(ids) = ids {
        cells = cells.with_gene_ids(ids)?;
    }
    cells = remark.into_iter().fold(cells, Cells::with_remark);
    for (name, values) in embeddings {
        cells = cells.with_embedding(name, values)?;
    }
    // Values that are not asked for may be damaged, which stops nobody.
    if has_negatives(&cells)?
        && let Some(detected) =
            ["raw", "counts"].iter().find_map(|layer| detected(store, layer, cells.len()).ok())
    {
        cells = cells.with_raw_detected(detected)?;
    }
    Ok(cells)
}

/// Whether the first cells have negative values, as z-scores do.
fn has_negatives(cells: &Cells<'_>) -> Result<bool, Error> {
    let mut found = false;
    let first = cells.expression().block(0..cells.len().min(16))?;
    first.for_each(Some, |_, _, value| found |= value < 0.0);
    Ok(found)
}

/// How many genes each cell has in another of the file's matrices.
fn detected(store: &Store, layer: &str, cells: usize) -> Result<Vec<f64>, Problem> {
    let (matrix, genes) = locate(store, layer)?;
    let shape = [cells, frame::index(store, genes)?.len()];
    Stored::new(store, &matrix, layout(store, &matrix, shape)?, shape)?.detected(store)
}

/// The paths of a matrix and of its genes.
fn locate(store: &Store, layer: &str) -> Result<(String, &'static str), Problem> {
    let has = |group: &str, wanted: &str| store.children(group).iter().any(|name| name == wanted);
    let mut known: Vec<_> = store
        .children("layers")
        .into_iter()
        .map(|name| (format!("layers/{name}"), "var", name))
        .collect();
    known.extend(has("", "X").then(|| ("X".into(), "var", "X".into())));
    known.extend(has("raw", "X").then(|| ("raw/X".into(), "raw/var", "raw".into())));
    known.extend(has("", "raw.X").then(|| ("raw.X".into(), "raw.var", "raw".into())));
    match known.iter().find(|(_, _, name)| name == layer) {
        Some((matrix, genes, _)) => Ok((matrix.clone(), genes)),
        None if known.is_empty() => Err(Problem::NoMatrix),
        None => {
            Err(Error::unknown("layer", layer, known.into_iter().map(|(_, _, name)| name)).into())
        }
    }
}

/// A matrix's layout, once its claimed shape is seen to be that of the cells and genes.
fn layout(store: &Store, path: &str, expected: [usize; 2]) -> Result<Layout, Problem> {
    let wrong = || Problem::Layout { element: path.into(), expected: "a dense, CSR or CSC matrix" };
    let either = |names: [&str; 2]| names.into_iter().find_map(|name| store.text_of(path, name));
    let claimed = || {
        ["shape", "h5sparse_shape"]
            .into_iter()
            .find_map(|name| store.sizes_of(path, name))
            .ok_or_else(wrong)
    };
    let (layout, shape) = match either(["encoding-type", "h5sparse_format"]).as_deref() {
        Some("csr_matrix" | "csr") => (Layout::Rows, claimed()?),
        Some("csc_matrix" | "csc") => (Layout::Columns, claimed()?),
        _ if store.is_dataset(path) => (Layout::Dense, store.shape(path)?),
        _ => return Err(wrong()),
    };
    let [cells, genes] = shape[..] else { return Err(wrong()) };
    Error::check_length(&format!("each column of {path:?}"), cells, expected[0])?;
    Error::check_length(&format!("each row of {path:?}"), genes, expected[1])?;
    Ok(layout)
}

/// An array, or a data frame of numbers.
fn embedding(store: &Store, name: &str, present: &[String]) -> Result<DMatrix<f64>, Problem> {
    let position = present
        .iter()
        .position(|known| known == name)
        .ok_or_else(|| Error::unknown("embedding", name, present))?;
    let path = format!("obsm/{name}");
    let wrong = || Problem::Layout {
        element: path.clone(),
        expected: "a dense matrix or a data frame of numbers",
    };
    let from_rows = |values: Vec<f64>, columns: usize| match columns > 0
        && values.len().is_multiple_of(columns)
    {
        true => Ok(DMatrix::from_row_slice(values.len() / columns, columns, &values)),
        false => Err(wrong()),
    };
    if store.is_dataset("obsm") {
        let Member::Numbers(values, columns) =
            store.with_records("obsm")?.records("obsm")?(position)?
        else {
            return Err(wrong());
        };
        return from_rows(values, columns);
    }
    if store.is_dataset(&path) {
        let [_, columns] = store.shape(&path)?[..] else { return Err(wrong()) };
        if store.kind(&path)? == Kind::Text {
            let mut table = Annotations::new(store.shape(&path)?[0] * columns);
            table.insert(&path, mcp_core::Factor::from_labels(store.texts(&path)?))?;
            return from_rows(table.numbers(&path)?.into_owned(), columns);
        }
        return from_rows(store.doubles(&path)?, columns);
    }
    let rows = frame::index(store, &path).map_err(|_| wrong())?.len();
    let (table, mut values) = (frame::columns(store, &path, rows)?, Vec::new());
    for name in table.names() {
        values.extend(table.numbers(name)?.iter());
    }
    Ok(DMatrix::from_vec(rows, table.names().count(), values))
}
