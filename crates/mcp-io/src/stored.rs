//! A matrix in a store, loaded whole or read block by block.

use std::{fmt, ops::Range, path::PathBuf, sync::Mutex, time::SystemTime};

use mcp_core::{Block, Cells, Error, Expression, Matrix, Packed};
use rayon::prelude::*;

use crate::{Problem, error::at, spilled::Spilled, store::Store};

/// A matrix that would take more memory than this stays on disk by default.
pub(crate) const MOST_LOADED_BYTES: usize = 2 << 30;

/// The values that are read at once: few enough to stay in cache, but several chunks, since a chunk
/// that two reads share is decoded by both.
const VALUES_PER_READ: usize = 1 << 18;
const CHUNKS_PER_READ: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    Rows,
    Columns,
    Dense,
}

/// Where a matrix is, and how it is laid out.
pub(crate) struct Stored {
    element: String,
    layout: Layout,
    shape: [usize; 2],
    /// The checked `indptr` of a sparse matrix.
    offsets: Vec<usize>,
}

impl Stored {
    /// `shape` is cells and genes.
    pub fn new(
        store: &Store,
        element: &str,
        layout: Layout,
        shape: [usize; 2],
    ) -> Result<Self, Problem> {
        let mut stored = Self { element: element.into(), layout, shape, offsets: Vec::new() };
        if layout != Layout::Dense {
            let length = |name: &str| match store.shape(&stored.part(name))?[..] {
                [length] => Ok(length),
                _ => Err(Problem::Layout {
                    element: stored.part(name),
                    expected: "a list of numbers",
                }),
            };
            let (entries, lines) = (length("data")?, shape[usize::from(layout == Layout::Columns)]);
            Error::check_length(
                &format!("{:?}", stored.part("indices")),
                length("indices")?,
                entries,
            )?;
            Error::check_length(
                &format!("{:?}", stored.part("indptr")),
                length("indptr")?,
                lines + 1,
            )?;
            let offsets = store.integers(&stored.part("indptr"))?;
            stored.offsets =
                offsets.into_iter().map(|offset| offset.try_into().unwrap_or(usize::MAX)).collect();
            Matrix::check_offsets(&stored.offsets, lines, entries)?;
        }
        Ok(stored)
    }

    fn part(&self, name: &str) -> String {
        format!("{}/{name}", self.element)
    }

    /// A run of rows, or of columns if those are what is compressed.
    fn read(&self, store: &Store, lines: Range<usize>) -> Result<Matrix<'static>, Problem> {
        if self.layout == Layout::Dense {
            return Ok(Matrix::dense(
                lines.len(),
                self.shape[1],
                store.singles(&self.element, Some(lines))?,
            )?);
        }
        let entries = self.offsets[lines.start]..self.offsets[lines.end];
        let offsets = Vec::from_iter(
            self.offsets[lines.start..=lines.end].iter().map(|offset| offset - entries.start),
        );
        let (indices, values) = (
            store.indices(&self.part("indices"), entries.clone())?,
            store.singles(&self.part("data"), Some(entries))?,
        );
        Ok(match self.layout {
            Layout::Columns => Matrix::csc(self.shape[0], lines.len(), offsets, indices, values),
            _ => Matrix::csr(lines.len(), self.shape[1], offsets, indices, values),
        }?)
    }

    pub fn load(&self, store: &Store) -> Result<Matrix<'static>, Problem> {
        self.read(store, 0..self.shape[usize::from(self.layout == Layout::Columns)])
    }

    /// Each cell's number of values that are not zero, from a few lines at a time.
    pub fn detected(&self, store: &Store) -> Result<Vec<f64>, Problem> {
        const LINES: usize = 1024;
        let is_by_gene = self.layout == Layout::Columns;
        let lines = self.shape[usize::from(is_by_gene)];
        let mut counts = vec![0.0; self.shape[0]];
        for start in (0..lines).step_by(LINES) {
            let part = self.read(store, start..lines.min(start + LINES))?;
            let first_cell = if is_by_gene { 0 } else { start };
            part.block(0..part.cells())?
                .for_each(Some, |cell, _, _| counts[first_cell + cell] += 1.0);
        }
        Ok(counts)
    }

    /// Leaves the matrix on disk if `streamed` says so or, by default, if it is large. Compressed
    /// columns cannot be read by cell, so they are first sorted into a temporary file.
    pub fn into_cells(
        self,
        store: &Store,
        genes: Vec<String>,
        streamed: Option<bool>,
    ) -> Result<Cells<'static>, Problem> {
        let bytes = self
            .offsets
            .last()
            .map_or(self.shape[0].saturating_mul(4 * self.shape[1]), |entries| {
                entries.saturating_mul(8)
            });
        let is_streamed = streamed.unwrap_or(bytes > MOST_LOADED_BYTES);
        if !is_streamed && (self.layout != Layout::Rows || bytes == 0) {
            return Ok(Cells::new(self.load(store)?, genes)?);
        }
        if self.layout == Layout::Columns {
            return Ok(Cells::new(
                Spilled::new(self.shape, &self.offsets, |genes| self.read(store, genes))?,
                genes,
            )?);
        }
        let path = std::path::absolute(&store.path)?;
        let on_disk = OnDisk {
            cells_per_read: self.cells_per_read(store)?,
            stored: self,
            stamp: stamp(&path)?,
            path,
            root: store.root.clone(),
            idle: Mutex::default(),
        };
        Ok(if is_streamed {
            Cells::new(on_disk, genes)
        } else {
            Cells::new(on_disk.packed()?, genes)
        }?)
    }

    fn cells_per_read(&self, store: &Store) -> Result<usize, Problem> {
        let chunks =
            |path: &str| Ok::<_, Problem>(store.chunk_rows(path)?.saturating_mul(CHUNKS_PER_READ));
        let Some(entries) = self.offsets.last() else {
            return Ok(chunks(&self.element)?.max(VALUES_PER_READ / self.shape[1].max(1)).max(1));
        };
        let values =
            chunks(&self.part("data"))?.max(chunks(&self.part("indices"))?).max(VALUES_PER_READ);
        Ok(values.div_ceil(entries / self.shape[0].max(1) + 1))
    }
}

fn stamp(path: &std::path::Path) -> std::io::Result<(u64, Option<SystemTime>)> {
    path.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()))
}

struct OnDisk {
    stored: Stored,
    path: PathBuf,
    root: String,
    stamp: (u64, Option<SystemTime>),
    cells_per_read: usize,
    /// The library serialises the reads of one handle, so each thread takes its own.
    idle: Mutex<Vec<Store>>,
}

impl OnDisk {
    /// All the cells, of which there must be some.
    fn packed(&self) -> Result<Packed, Problem> {
        let (cells, step) = (self.cells(), self.cells_per_read);
        let pack = |first: usize| {
            Ok(Packed::new(&self.read(first..cells.min(first.saturating_add(step)))?)?)
        };
        let mut runs: Vec<Packed> =
            (0..cells).into_par_iter().step_by(step).map(pack).collect::<Result<_, Problem>>()?;
        let first = runs.remove(0);
        Ok(runs.into_iter().try_fold(first, Packed::followed_by)?)
    }

    fn read(&self, cells: Range<usize>) -> Result<Matrix<'static>, Problem> {
        let idle = self.idle.lock().ok().and_then(|mut idle| idle.pop());
        let store = idle.map_or_else(
            || Store::open(&self.path).map(|store| store.sequential().within(&self.root)),
            Ok,
        )?;
        let matrix = self.stored.read(&store, cells);
        if let Ok(mut idle) = self.idle.lock() {
            idle.push(store);
        }
        // Passes over two versions of a file would give a wrong result without any other sign.
        if stamp(&self.path)? == self.stamp { matrix } else { Err(Problem::Changed) }
    }
}

impl Expression for OnDisk {
    fn cells(&self) -> usize {
        self.stored.shape[0]
    }

    fn genes(&self) -> usize {
        self.stored.shape[1]
    }

    fn is_in_memory(&self) -> bool {
        false
    }

    fn cells_per_block(&self) -> usize {
        self.cells_per_read
    }

    fn block(&self, cells: Range<usize>) -> Result<Block<'_>, Error> {
        Error::check_range(&cells, self.cells())?;
        let matrix = self
            .read(cells.clone())
            .map_err(|problem| Error::Undelivered(at(&self.path)(problem).into()))?;
        Ok(Block::new(cells.start, matrix))
    }
}

impl fmt::Debug for OnDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {:?}, {:?}", self.stored.element, self.path, self.stored.shape)
    }
}
