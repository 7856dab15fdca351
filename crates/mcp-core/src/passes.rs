//! Parallel passes over a matrix.
//!
//! The cells are cut into runs, whose results are merged. The runs and the order of merging depend on the
//! number of cells alone, so floating-point sums are the same with any number of threads and any source.

use std::ops::Range;

use crate::{Block, Error, Expression, Progress};

/// Maps the block of each run of cells in parallel, and merges the results, earlier cells first. Those are
/// the same with any number of threads. `progress` advances by one for each cell.
pub fn fold_blocks<T: Send>(
    expression: &dyn Expression,
    progress: &Progress<'_>,
    map: impl Fn(&Block<'_>) -> Result<T, Error> + Sync,
    merge: impl Fn(T, T) -> T + Sync,
) -> Result<T, Error> {
    let of_run = |cells| map(&checked_block(expression, cells, progress)?);
    fold_runs(0..expression.cells(), run_length(expression), &of_run, &merge)
}

/// [`fold_blocks`] for work that can take a run in several blocks, of the
/// [size that the source prefers](Expression::cells_per_block). `start` makes a run's empty result.
pub fn accumulate_blocks<T: Send>(
    expression: &dyn Expression,
    progress: &Progress<'_>,
    start: impl Fn() -> T + Sync,
    add: impl Fn(&mut T, &Block<'_>) + Sync,
    merge: impl Fn(T, T) -> T + Sync,
) -> Result<T, Error> {
    let step = expression.cells_per_block().max(1);
    let of_run = |cells: Range<usize>| {
        let mut result = start();
        for first in cells.clone().step_by(step) {
            let part = first..cells.end.min(first.saturating_add(step));
            add(&mut result, &checked_block(expression, part, progress)?);
        }
        Ok(result)
    };
    fold_runs(0..expression.cells(), run_length(expression), &of_run, &merge)
}

/// Small enough to keep threads busy, and large enough to amortise per-gene set-up.
fn run_length(expression: &dyn Expression) -> usize {
    (expression.cells() / 4 + 1).clamp(256, 8192)
}

fn checked_block<'a>(
    expression: &'a dyn Expression,
    cells: Range<usize>,
    progress: &Progress<'_>,
) -> Result<Block<'a>, Error> {
    let block = expression.block(cells.clone())?;
    Error::check_length("each row of a block", block.matrix.genes(), expression.genes())?;
    Error::check_length("a block of cells", block.rows.len(), cells.len())?;
    Error::check_length("the range of cells before a block", block.first_cell, cells.start)?;
    progress.advance(cells.len())?;
    Ok(block)
}

fn fold_runs<T: Send>(
    cells: Range<usize>,
    length: usize,
    map: &(impl Fn(Range<usize>) -> Result<T, Error> + Sync),
    merge: &(impl Fn(T, T) -> T + Sync),
) -> Result<T, Error> {
    if cells.len() <= length {
        return map(cells);
    }
    let middle = cells.start + cells.len() / 2;
    let (first, second) = rayon::join(
        || fold_runs(cells.start..middle, length, map, merge),
        || fold_runs(middle..cells.end, length, map, merge),
    );
    Ok(merge(first?, second?))
}
