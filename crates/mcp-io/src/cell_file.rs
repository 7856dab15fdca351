use std::path::PathBuf;

use mcp_core::{Annotations, Cells, Source};

use crate::{Error, Problem, TextTable, error::at, h5ad, hdf5::Store, tenx};

/// Reads cells from a file, which is never changed. The ending of its name gives the format.
///
/// | Path | Format |
/// | --- | --- |
/// | `.h5ad` | anndata 0.5 and later: one matrix, the columns of `obs`, and the embeddings asked for |
/// | `.h5` | Cell Ranger 2 and later |
/// | A folder, or its `matrix.mtx` | Cell Ranger's matrix, barcodes and genes, plain or gzipped |
/// | Any other | Delimited text, cells x genes or genes x cells, plain or gzipped |
///
/// Only `.h5ad` holds labels, so the others need a [`cell_table`](Self::cell_table). The
/// [crate's example](crate) uses it.
#[derive(Clone, Debug)]
pub struct CellFile {
    path: PathBuf,
    cell_table: Option<PathBuf>,
    pub(crate) layer: Option<String>,
    /// Each with whether the file must have it.
    pub(crate) embeddings: Vec<(String, bool)>,
    pub(crate) streamed: Option<bool>,
}

enum Format {
    Hdf5,
    Market,
    Text,
}

impl CellFile {
    /// Prepares to read the main matrix.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            cell_table: None,
            layer: None,
            embeddings: Vec::new(),
            streamed: None,
        }
    }

    /// Adds the columns of a [`TextTable`] with a row per cell, joined by barcode. Cells that it does
    /// not list are left out, and [remarked](Cells::remarks) on.
    pub fn cell_table(self, path: impl Into<PathBuf>) -> Self {
        Self { cell_table: Some(path.into()), ..self }
    }

    /// Reads this entry of `layers` instead of `X`. If there is no such entry, `"raw"` means `raw.X`
    /// with its own genes, and `"X"` means `X`. In a Cell Ranger 2 `.h5` file it names the genome.
    pub fn layer(self, name: impl Into<String>) -> Self {
        Self { layer: Some(name.into()), ..self }
    }

    /// Also reads this entry of `obsm`.
    pub fn embedding(mut self, name: impl Into<String>) -> Self {
        self.embeddings.push((name.into(), true));
        self
    }

    /// Also reads this entry of `obsm`, if the file has it.
    pub fn embedding_if_present(mut self, name: impl Into<String>) -> Self {
        self.embeddings.push((name.into(), false));
        self
    }

    /// Whether the matrix of an HDF5 file stays on disk, to be read block by block in each pass. By
    /// default it does if it would take over 2 GB, and is CSR or dense. Results are the same either way.
    pub fn streamed(self, streamed: bool) -> Self {
        Self { streamed: Some(streamed), ..self }
    }

    fn format(&self) -> Format {
        let name = self.path.to_string_lossy().to_lowercase();
        match name.trim_end_matches(".gz").rsplit('.').next() {
            _ if self.path.is_dir() => Format::Market,
            Some("mtx") => Format::Market,
            Some("h5ad" | "h5" | "hdf5" | "loom" | "h5seurat" | "h5mu") => Format::Hdf5,
            _ => Format::Text,
        }
    }

    /// Whether it holds cells, and not a table of something else such as a time course.
    pub fn holds_cells(&self) -> bool {
        self.cell_table.is_some() || !matches!(self.format(), Format::Text)
    }

    /// Reads the cells.
    pub fn read(&self) -> Result<Cells<'static>, Error> {
        let (table, here) = (
            self.cell_table.as_deref().map(TextTable::open_cells).transpose()?,
            at::<Problem>(&self.path),
        );
        let has_one_matrix = || match self.layer.as_deref().filter(|&layer| layer != "X") {
            Some(layer) => Err(here(mcp_core::Error::unknown("layer", layer, ["X"]).into())),
            None => Ok(()),
        };
        let cells = match (self.format(), &table) {
            (Format::Hdf5, _) => {
                let store = Store::open(&self.path).map_err(&here)?;
                if h5ad::is_anndata(&store) {
                    h5ad::read(&store, self)
                } else {
                    tenx::read_h5(&store, self)
                }
                .map_err(&here)?
            }
            (Format::Market, _) => has_one_matrix().and_then(|()| tenx::read_folder(&self.path))?,
            (Format::Text, Some(table)) => {
                has_one_matrix().and_then(|()| table.read_matrix(&self.path))?
            }
            (Format::Text, None) => {
                return Err(here(
                    self.path.metadata().map_or_else(Into::into, |_| Problem::NoCellTable),
                ));
            }
        };
        let mut cells = cells.with_source(Source::of_path(&self.path));
        if let Some(table) = &table {
            cells = table.join(cells)?;
        }
        if let Some(layer) = &self.layer {
            cells = cells.with_layer_name(layer);
        }
        Ok(cells)
    }

    /// Reads only the cells' columns. An `.h5ad` file then needs no matrix.
    pub fn annotations(&self) -> Result<Annotations, Error> {
        if let (Format::Hdf5, None) = (self.format(), &self.cell_table) {
            let store = Store::open(&self.path).map_err(at(&self.path))?;
            if h5ad::is_anndata(&store) {
                let (_, columns) = h5ad::obs(&store).map_err(at(&self.path))?;
                return Ok(columns.with_source(Source::of_path(&self.path)));
            }
        }
        Ok(self.read()?.annotations().clone())
    }
}
