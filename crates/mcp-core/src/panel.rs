//! Whole genes for chosen groups of cells.
//!
//! Ranks and variances need all of a gene's values, while sources deliver blocks of cells.
//! [`gather`] transposes each block on its own, in cache and in parallel, and keeps the pieces as
//! the [`Tile`]s of a [`Panel`]. It costs one read of the matrix and 8 bytes per value kept.
//! [`batches`] splits a job so that each read stays under a memory budget.
//!
//! ```
//! use mcp_core::{Matrix, panel::{Request, gather}};
//!
//! let matrix = Matrix::dense(3, 2, vec![1.0, 2.0, 3.0, 4.0, 5.0, 0.0])?;
//! let panels = gather(&matrix, &[Request { cells: &[1, 2], genes: &[1] }], |_cell, value| value, &mcp_core::Silent)?;
//! let values: Vec<_> = panels[0].gene(0).map(|entry| (entry.cell, entry.value)).collect();
//! assert_eq!(values, [(0, 4.0)]);
//! # Ok::<(), mcp_core::Error>(())
//! ```

use std::ops::Range;

use rayon::prelude::*;

pub use crate::tile::{Entry, Request, Tile};
use crate::{
    Error, Expression, Monitor, fold_blocks,
    transpose::{self, UNWANTED},
};

/// Chosen genes of chosen cells, stored sparsely, gene by gene.
#[derive(Clone, Debug)]
pub struct Panel {
    cells: usize,
    genes: usize,
    tiles: Vec<Tile>,
}

impl Panel {
    /// The number of cells.
    pub fn cells(&self) -> usize {
        self.cells
    }

    /// The number of genes.
    pub fn genes(&self) -> usize {
        self.genes
    }

    /// The tiles, which cover the cells in order.
    pub fn tiles(&self) -> &[Tile] {
        &self.tiles
    }

    /// The non-zero values of the `gene`-th gene, by rising cell.
    #[inline]
    pub fn gene(&self, gene: usize) -> impl Iterator<Item = Entry> + Clone + '_ {
        self.tiles.iter().flat_map(move |tile| tile.gene(gene).iter().copied())
    }
}

/// Reads the matrix once and returns a panel for each request. Each non-zero value passes through
/// `transform(row, value)`.
pub fn gather(
    expression: &dyn Expression,
    requests: &[Request<'_>],
    transform: impl Fn(usize, f32) -> f32 + Sync,
    monitor: &dyn Monitor,
) -> Result<Vec<Panel>, Error> {
    let wanted = requests
        .iter()
        .map(|request| Ok((request, gene_slots(expression, request)?)))
        .collect::<Result<Vec<_>, Error>>()?;
    let finish = |(mut tile, request): (Tile, &Request<'_>)| {
        tile.entries.iter_mut().for_each(|entry| {
            entry.value = transform(request.cells[entry.cell as usize], entry.value)
        });
        if tile.cells.is_empty() { Vec::new() } else { vec![tile] }
    };
    let tiles = fold_blocks(
        expression,
        &crate::Progress::new(monitor, "reading genes", expression.cells()),
        |block| {
            Ok(transpose::tiles(block, &wanted)
                .into_par_iter()
                .zip(requests)
                .map(finish)
                .collect::<Vec<_>>())
        },
        |mut first, second| {
            first.iter_mut().zip(second).for_each(|(tiles, later)| tiles.extend(later));
            first
        },
    )?;
    Ok(requests
        .iter()
        .zip(tiles)
        .map(|(request, tiles)| Panel {
            cells: request.cells.len(),
            genes: request.genes.len(),
            tiles,
        })
        .collect())
}

/// For each gene of the matrix, its position in the request.
fn gene_slots(expression: &dyn Expression, request: &Request<'_>) -> Result<Vec<u32>, Error> {
    crate::subset::check_rising("cells", request.cells, expression.cells())?;
    let mut slots = vec![UNWANTED; expression.genes()];
    for (slot, &index) in request.genes.iter().enumerate() {
        let place = slots.get_mut(index).ok_or(Error::OutOfRange {
            what: "gene",
            index,
            len: expression.genes(),
        })?;
        if std::mem::replace(place, slot as u32) != UNWANTED {
            return Err(Error::Duplicate { kind: "gene index", name: index.to_string() });
        }
    }
    Ok(slots)
}

/// Splits items with these numbers of non-zero values into runs whose panels take at most `budget`
/// bytes together. An item that is larger than the budget gets a run of its own.
pub fn batches(nonzeros: impl IntoIterator<Item = usize>, budget: usize) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    let mut used = 0usize;
    for (item, count) in nonzeros.into_iter().enumerate() {
        let bytes = count.saturating_mul(size_of::<Entry>());
        used = used.saturating_add(bytes);
        match runs.last_mut() {
            Some(run) if used <= budget => run.end = item + 1,
            _ => {
                runs.push(item..item + 1);
                used = bytes;
            }
        }
    }
    runs
}
