use std::{fmt::Debug, ops::Range};

use crate::{Error, Matrix, matrix::Storage};

/// A cells x genes matrix that can be read in blocks of cells, any number of times and from
/// several threads.
///
/// [`Matrix`] implements it for data in memory. A source that decodes on demand returns each
/// block with [`Block::new`]. The libraries choose the blocks, so results do not depend on how
/// the source stores its values. [`panel`](crate::panel) turns blocks into whole genes.
pub trait Expression: Debug + Send + Sync {
    /// The number of cells.
    fn cells(&self) -> usize;

    /// The number of genes.
    fn genes(&self) -> usize;

    /// Whether reading again is cheap; true by default. If not, more memory is spent to save passes.
    fn is_in_memory(&self) -> bool {
        true
    }

    /// The values of a range of cells.
    fn block(&self, cells: Range<usize>) -> Result<Block<'_>, Error>;
}

/// The values of consecutive cells.
#[derive(Debug)]
pub struct Block<'a> {
    pub(crate) matrix: Matrix<'a>,
    pub(crate) rows: Range<usize>,
    pub(crate) first_cell: usize,
}

impl<'a> Block<'a> {
    /// A block whose first row is cell `first_cell` of the whole matrix.
    pub fn new(first_cell: usize, matrix: Matrix<'a>) -> Self {
        Self { rows: 0..matrix.cells(), matrix, first_cell }
    }

    /// The cells in the block.
    pub fn cells(&self) -> Range<usize> {
        self.first_cell..self.first_cell + self.rows.len()
    }

    /// Calls `visit(context, gene, value)` for each non-zero value of the cells for which `select`
    /// gives a context. Whatever the layout, a gene's cells and a cell's genes come in rising order.
    #[inline(always)]
    pub fn for_each<C: Copy>(
        &self,
        mut select: impl FnMut(usize) -> Option<C>,
        mut visit: impl FnMut(C, usize, f32),
    ) {
        let genes = self.matrix.genes();
        let contexts = self.cells().map(&mut select);
        let mut visit = |context, gene, value: f32| {
            if value != 0.0 {
                visit(context, gene, value);
            }
        };
        match &self.matrix.storage {
            Storage::Rows(rows) => {
                for (row, context) in self.rows.clone().zip(contexts) {
                    let Some(context) = context else { continue };
                    let (indices, values) = rows.line(row);
                    for (&gene, &value) in indices.iter().zip(values) {
                        visit(context, gene as usize, value);
                    }
                }
            }
            Storage::Dense(values) => {
                for (row, context) in self.rows.clone().zip(contexts) {
                    let Some(context) = context else { continue };
                    for (gene, &value) in values[row * genes..][..genes].iter().enumerate() {
                        visit(context, gene, value);
                    }
                }
            }
            Storage::Columns(columns) => {
                let contexts: Vec<_> = contexts.collect();
                let parts: Vec<_> =
                    (0..genes).map(|gene| columns.part_of_line(gene, &self.rows)).collect();
                for (gene, (indices, values)) in parts.into_iter().enumerate() {
                    for (&row, &value) in indices.iter().zip(values) {
                        if let Some(context) = contexts[row as usize - self.rows.start] {
                            visit(context, gene, value);
                        }
                    }
                }
            }
        }
    }
}

/// Maps every block of a matrix in parallel and merges the results, earlier cells first.
///
/// The blocks and the order of merging depend on the number of cells alone, so floating-point
/// sums are the same with any number of threads.
pub fn fold_blocks<T: Send>(
    expression: &dyn Expression,
    map: impl Fn(&Block<'_>) -> Result<T, Error> + Sync,
    merge: impl Fn(T, T) -> T + Sync,
) -> Result<T, Error> {
    // Small enough to keep threads busy, large enough to amortise per-gene set-up.
    let block_cells = (expression.cells() / 4 + 1).clamp(256, 8192);
    fold_range(expression, 0..expression.cells(), block_cells, &map, &merge)
}

fn fold_range<T: Send>(
    expression: &dyn Expression,
    cells: Range<usize>,
    block_cells: usize,
    map: &(impl Fn(&Block<'_>) -> Result<T, Error> + Sync),
    merge: &(impl Fn(T, T) -> T + Sync),
) -> Result<T, Error> {
    if cells.len() <= block_cells {
        let block = expression.block(cells.clone())?;
        Error::check_length("each row of a block", block.matrix.genes(), expression.genes())?;
        Error::check_length("a block of cells", block.rows.len(), cells.len())?;
        Error::check_length("the range of cells before a block", block.first_cell, cells.start)?;
        return map(&block);
    }
    let middle = cells.start + cells.len() / 2;
    let (first, second) = rayon::join(
        || fold_range(expression, cells.start..middle, block_cells, map, merge),
        || fold_range(expression, middle..cells.end, block_cells, map, merge),
    );
    Ok(merge(first?, second?))
}
