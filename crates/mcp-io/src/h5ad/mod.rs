//! anndata's on-disk format.

mod frame;
mod store;

use std::path::PathBuf;

use mcp_core::{Cells, Column, Expression, Matrix};
use nalgebra::DMatrix;

use crate::{Error, Problem, error::at};
use store::Store;

/// Reads an `.h5ad` file, as anndata 0.8 and later write it.
///
/// It loads one matrix (CSR, CSC or dense; uncompressed, gzip or lzf), the names of cells and
/// genes, every column of `obs`, and the embeddings asked for. The [crate's example](crate) uses it.
#[derive(Clone, Debug)]
pub struct H5ad {
    path: PathBuf,
    layer: Option<String>,
    embeddings: Vec<String>,
}

impl H5ad {
    /// Prepares to read `X` and `obs`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), layer: None, embeddings: Vec::new() }
    }

    /// Reads this entry of `layers` instead of `X`. If there is no such entry, `"raw"` means `raw.X`
    /// with its own genes, and `"X"` means `X`.
    pub fn layer(mut self, name: impl Into<String>) -> Self {
        self.layer = Some(name.into());
        self
    }

    /// Also reads this entry of `obsm`.
    pub fn embedding(mut self, name: impl Into<String>) -> Self {
        self.embeddings.push(name.into());
        self
    }

    /// Also reads this entry of `obsm`, if the file has it.
    pub fn embedding_if_present(self, name: impl Into<String>) -> Self {
        let name = name.into();
        let is_present =
            Store::open(&self.path).is_ok_and(|store| store.children("obsm").contains(&name));
        if is_present { self.embedding(name) } else { self }
    }

    /// Reads the file. It is never changed.
    pub fn read(&self) -> Result<Cells<'static>, Error> {
        self.read_cells().map_err(at(&self.path))
    }

    fn read_cells(&self) -> Result<Cells<'static>, Problem> {
        let store = &Store::open(&self.path)?;
        let (names, columns) = (frame::index(store, "obs")?, frame::columns(store, "obs")?);
        let embeddings = self
            .embeddings
            .iter()
            .map(|name| embedding(store, name))
            .collect::<Result<Vec<_>, _>>()?;
        let (matrix_path, genes_path) = self.locate(store)?;
        let genes = frame::index(store, genes_path)?;
        let matrix = matrix(store, &matrix_path)?;
        mcp_core::Error::check_length("obs", names.len(), matrix.cells())?;

        let mut cells = Cells::new(matrix, genes)?.with_names(names)?;
        for (name, column) in columns {
            cells = cells.with_column(name, column)?;
        }
        for (name, values) in self.embeddings.iter().zip(embeddings) {
            cells = cells.with_embedding(name, values)?;
        }
        Ok(self.layer.iter().fold(cells, Cells::with_layer_name))
    }

    /// The paths of the matrix and of its genes.
    fn locate(&self, store: &Store) -> Result<(String, &'static str), Problem> {
        let has_matrix = |group: &str| store.children(group).iter().any(|name| name == "X");
        let mut known: Vec<_> = store
            .children("layers")
            .into_iter()
            .map(|name| (format!("layers/{name}"), "var", name))
            .collect();
        known.extend(has_matrix("").then(|| ("X".into(), "var", "X".into())));
        known.extend(has_matrix("raw").then(|| ("raw/X".into(), "raw/var", "raw".into())));
        let wanted = self.layer.as_deref().unwrap_or("X");
        match known.iter().find(|(_, _, name)| name == wanted) {
            Some((matrix, genes, _)) => Ok((matrix.clone(), genes)),
            None => Err(mcp_core::Error::unknown(
                "layer",
                wanted,
                known.into_iter().map(|(_, _, name)| name),
            )
            .into()),
        }
    }
}

fn matrix(store: &Store, path: &str) -> Result<Matrix<'static>, Problem> {
    let wrong = || Problem::Layout { element: path.into(), expected: "a dense, CSR or CSC matrix" };
    let single = |value: f64| value as f32;
    if store.is_dataset(path) {
        let [cells, genes] = store.shape(path)?[..] else { return Err(wrong()) };
        return Ok(Matrix::dense(cells, genes, store.reals(path, single)?)?);
    }
    let build = match store.text_of(path, "encoding-type").as_deref() {
        Some("csr_matrix") => Matrix::csr,
        Some("csc_matrix") => Matrix::csc,
        _ => return Err(wrong()),
    };
    let [cells, genes] = store.sizes_of(path, "shape").ok_or_else(wrong)?[..] else {
        return Err(wrong());
    };
    let offsets: Vec<usize> = store
        .integers::<u64>(&format!("{path}/indptr"))?
        .into_iter()
        .map(|offset| offset.try_into().unwrap_or(usize::MAX))
        .collect();
    Ok(build(
        cells,
        genes,
        offsets,
        store.integers::<u32>(&format!("{path}/indices"))?,
        store.reals(&format!("{path}/data"), single)?,
    )?)
}

/// An array, or a data frame of numbers.
fn embedding(store: &Store, name: &str) -> Result<DMatrix<f64>, Problem> {
    let present = store.children("obsm");
    if !present.iter().any(|known| known == name) {
        return Err(mcp_core::Error::unknown("embedding", name, present).into());
    }
    let path = format!("obsm/{name}");
    let wrong = || Problem::Layout {
        element: path.clone(),
        expected: "a dense matrix or a data frame of numbers",
    };
    if store.is_dataset(&path) {
        let [rows, columns] = store.shape(&path)?[..] else { return Err(wrong()) };
        let values = store.reals(&path, |value| value)?;
        mcp_core::Error::check_length(&path, values.len(), rows * columns)?;
        return Ok(DMatrix::from_row_slice(rows, columns, &values));
    }
    let rows = frame::index(store, &path).map_err(|_| wrong())?.len();
    let (columns, mut values) = (frame::columns(store, &path)?, Vec::new());
    for (_, column) in &columns {
        match column {
            Column::Numeric(numbers) if numbers.len() == rows => values.extend(numbers),
            _ => return Err(wrong()),
        }
    }
    Ok(DMatrix::from_vec(rows, columns.len(), values))
}
