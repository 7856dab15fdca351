use std::path::{Path, PathBuf};

use mcp_core::{Annotations, Cells, ColumnChoice, Source};

use crate::{Error, Problem, TextTable, error::at, h5ad, several, store::Store, tenx, triplet};

/// Reads cells from files, which are never changed. The ending of a name gives the format.
///
/// | Path | Format |
/// | --- | --- |
/// | `.h5ad`, or a zarr store | anndata 0.5 and later: one matrix, the columns of `obs`, and the embeddings asked for |
/// | `.h5mu`, or SpatialData's store | One modality or table |
/// | `.h5` | Cell Ranger 2 and later |
/// | `.mtx` | Matrix Market, with the lists of cells and genes beside it; plain or gzipped |
/// | A folder | The one matrix in it, or [several](Self::several) |
/// | Any other | Delimited text, cells x genes or genes x cells, plain or gzipped |
///
/// Only the first two hold labels, so the others need a [`cell_table`](Self::cell_table). The
/// [crate's example](crate) uses it.
#[derive(Clone, Debug)]
pub struct CellFile {
    paths: Vec<PathBuf>,
    cell_table: Option<PathBuf>,
    sample_table: Option<PathBuf>,
    sample_column: Option<String>,
    pub(crate) layer: Option<String>,
    pub(crate) gene_names: ColumnChoice,
    /// Each with whether the file must have it.
    pub(crate) embeddings: Vec<(String, bool)>,
    pub(crate) streamed: Option<bool>,
}

enum Format {
    Store,
    Market,
    Text,
}

impl Format {
    fn of(path: &Path) -> Self {
        let name = path.to_string_lossy().to_lowercase();
        match name.trim_end_matches(".gz").rsplit('.').next() {
            _ if path.is_dir() => Self::Store,
            Some("mtx") => Self::Market,
            Some("h5ad" | "h5" | "hdf5" | "loom" | "h5seurat" | "h5mu" | "zarr") => Self::Store,
            _ => Self::Text,
        }
    }
}

/// How many folders deep matrices are looked for, as in `sample/outs/filtered_feature_bc_matrix`.
const DEPTH: usize = 3;

impl CellFile {
    /// Prepares to read the main matrix.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self::several([path])
    }

    /// Prepares to read several files or folders as one cohort, [joined](Cells::joined) by gene. Each file's name
    /// is its cells' `sample`, unless they are of several, and comes before their barcodes.
    pub fn several(paths: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        Self {
            paths: paths.into_iter().map(Into::into).collect(),
            cell_table: None,
            sample_table: None,
            sample_column: None,
            layer: None,
            gene_names: ColumnChoice::ByName,
            embeddings: Vec::new(),
            streamed: None,
        }
    }

    /// Adds the columns of a [`TextTable`] with a row for each sample. A sample's name may hold its label
    /// in the table among other words, as `GSM123_P1` holds `P1`.
    pub fn sample_table(self, path: impl Into<PathBuf>) -> Self {
        Self { sample_table: Some(path.into()), ..self }
    }

    /// Names the cells' column that a table of samples is joined on; by default one with a usual name.
    pub fn sample_column(self, name: impl Into<String>) -> Self {
        Self { sample_column: Some(name.into()), ..self }
    }

    /// Names the genes by this column of `var`, or by its index if the name is empty. By default a column
    /// such as `feature_name` is used if the index holds ids.
    pub fn gene_names(self, column: impl Into<String>) -> Self {
        Self { gene_names: Some(column.into()).into(), ..self }
    }

    /// Adds the columns of a [`TextTable`] with a row per cell, joined by barcode. Cells that it does
    /// not list are left out, and [remarked](Cells::remarks) on.
    pub fn cell_table(self, path: impl Into<PathBuf>) -> Self {
        Self { cell_table: Some(path.into()), ..self }
    }

    /// Reads this entry of `layers` instead of `X`. If there is no such entry, `"raw"` means `raw.X`
    /// with its own genes, and `"X"` means `X`. In a Cell Ranger 2 `.h5` file it names the genome.
    /// In MuData and SpatialData it names the modality or table, or a layer in one: `"rna/counts"`.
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

    /// Whether the matrix of an HDF5 file or zarr store stays on disk, to be read block by block in each pass. By
    /// default it does if it would take over 2 GB. Results are the same either way.
    pub fn streamed(self, streamed: bool) -> Self {
        Self { streamed: Some(streamed), ..self }
    }

    /// Whether it holds cells, and not a table of something else such as a time course.
    pub fn holds_cells(&self) -> bool {
        self.cell_table.is_some()
            || self.paths.iter().any(|path| !matches!(Format::of(path), Format::Text))
    }

    /// The first path, and every matrix that the paths stand for.
    fn matrices(&self) -> Result<(&Path, Vec<PathBuf>), Error> {
        let first = self.paths.first().map_or(Path::new(""), PathBuf::as_path);
        mcp_core::Error::check_argument(
            "the list of files",
            0,
            !self.paths.is_empty(),
            "at least one",
        )
        .map_err(at(first))?;
        let mut all = Vec::new();
        for path in &self.paths {
            let found = several::expand(path, DEPTH)?;
            if found.is_empty() {
                return Err(at(path)(mcp_core::Error::unknown(
                    "file",
                    "matrix.mtx",
                    triplet::names_in(path)?,
                )));
            }
            all.extend(found);
        }
        Ok((first, all))
    }

    /// Reads the cells.
    pub fn read(&self) -> Result<Cells<'static>, Error> {
        let table = self.cell_table.as_deref().map(TextTable::open_cells).transpose()?;
        let samples = self.sample_table.as_deref().map(TextTable::open).transpose()?;
        let (first, matrices) = self.matrices()?;
        let mut cells = match (&matrices[..], &table) {
            ([only], Some(table)) => table.join(self.read_one(only, Some(table))?)?,
            ([only], None) => self.read_one(only, None)?,
            (all, table) => several::read(self, all, table.as_ref())?,
        };
        if let Some(samples) = samples {
            cells = samples.join_samples(cells, self.sample_column.as_deref())?;
        }
        if let Some(layer) = &self.layer {
            cells = cells.with_layer_name(layer);
        }
        Ok(cells.with_source(Source::of_path(first)))
    }

    /// One matrix. A text matrix needs the table to tell its cells from its genes.
    pub(crate) fn read_one(
        &self,
        path: &Path,
        table: Option<&TextTable>,
    ) -> Result<Cells<'static>, Error> {
        let here = at::<Problem>(path);
        let format = Format::of(path);
        if let (Format::Market | Format::Text, Some(layer)) =
            (&format, self.layer.as_deref().filter(|&layer| layer != "X"))
        {
            return Err(here(mcp_core::Error::unknown("layer", layer, ["X"]).into()));
        }
        match (format, table) {
            (Format::Store, _) => self.read_store(path).map_err(here),
            (Format::Market, _) => triplet::read(path),
            (Format::Text, Some(table)) => table.read_matrix(path),
            (Format::Text, None) => {
                Err(here(path.metadata().map_or_else(Into::into, |_| Problem::NoCellTable)))
            }
        }
    }

    fn read_store(&self, path: &Path) -> Result<Cells<'static>, Problem> {
        let nested = h5ad::Nested::open(Store::open(path)?, self.layer.as_deref())?;
        if !h5ad::is_anndata(&nested.store) {
            return tenx::read_h5(&nested.store, self);
        }
        let cells =
            h5ad::read(&nested.store, &Self { layer: nested.layer.clone(), ..self.clone() })?;
        let outer = nested.outer_columns(cells.names());
        Ok(cells.with_annotations(outer)?)
    }

    /// Reads only the cells' columns. A lone `.h5ad` file or zarr store then needs no matrix.
    pub fn annotations(&self) -> Result<Annotations, Error> {
        if let (first, matrices) = self.matrices()?
            && let ([path], None, None) = (&matrices[..], &self.cell_table, &self.sample_table)
            && matches!(Format::of(path), Format::Store)
        {
            let read = || -> Result<_, Problem> {
                let nested = h5ad::Nested::open(Store::open(path)?, self.layer.as_deref())?;
                if !h5ad::is_anndata(&nested.store) {
                    return Ok(None);
                }
                let (names, mut columns) = h5ad::obs(&nested.store)?;
                columns.extend(nested.outer_columns(&names))?;
                Ok(Some(columns))
            };
            if let Some(columns) = read().map_err(at(path))? {
                return Ok(columns.with_source(Source::of_path(first)));
            }
        }
        Ok(self.read()?.annotations().clone())
    }
}
