//! Some cells and genes of a matrix, cut out when they are read.

use std::{ops::Range, sync::Arc};

use rayon::prelude::*;

use crate::{Block, Error, Expression, Matrix};

/// The most rows of the whole matrix that are read at once.
const STRETCH: usize = 8192;

#[derive(Debug)]
pub(crate) struct Subset<'a> {
    whole: Arc<dyn Expression + 'a>,
    cells: Vec<usize>,
    /// Each of the whole matrix's genes' position here.
    slots: Vec<Option<u32>>,
    genes: usize,
}

impl<'a> Subset<'a> {
    pub fn new(
        whole: Arc<dyn Expression + 'a>,
        cells: &[usize],
        genes: &[usize],
    ) -> Result<Self, Error> {
        check_rising("cells", cells, whole.cells())?;
        check_rising("genes", genes, whole.genes())?;
        let mut slots = vec![None; whole.genes()];
        genes.iter().zip(0..).for_each(|(&gene, slot)| slots[gene] = Some(slot));
        Ok(Self { whole, cells: cells.into(), slots, genes: genes.len() })
    }

    pub fn copy(&self, cells: Range<usize>) -> Result<Matrix<'static>, Error> {
        Error::check_range(&cells, self.cells.len())?;
        let read = |rows: &[usize]| {
            let block = self.whole.block(rows[0]..rows[rows.len() - 1] + 1)?;
            Ok(Matrix::rows_of(
                &block,
                |row| rows.binary_search(&row).is_ok(),
                |gene| *self.slots.get(gene)?,
            ))
        };
        let stretches = self.cells[cells.clone()].par_chunk_by(|a, b| a / STRETCH == b / STRETCH);
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for rows in stretches.map(read).collect::<Result<Vec<_>, Error>>()? {
            offsets.extend(rows.0[1..].iter().map(|end| indices.len() + end));
            indices.extend(rows.1);
            values.extend(rows.2);
        }
        Matrix::csr(cells.len(), self.genes, offsets, indices, values)
    }
}

impl Expression for Subset<'_> {
    fn cells(&self) -> usize {
        self.cells.len()
    }

    fn genes(&self) -> usize {
        self.genes
    }

    fn is_in_memory(&self) -> bool {
        false
    }

    fn cells_per_block(&self) -> usize {
        self.whole.cells_per_block()
    }

    fn block(&self, cells: Range<usize>) -> Result<Block<'_>, Error> {
        Ok(Block::new(cells.start, self.copy(cells)?))
    }
}

pub(crate) fn check_rising(
    what: &'static str,
    positions: &[usize],
    len: usize,
) -> Result<(), Error> {
    let is_valid =
        positions.is_sorted_by(|a, b| a < b) && positions.last().is_none_or(|&last| last < len);
    Error::check_argument(
        what,
        format_args!("unsorted or out of range"),
        is_valid,
        "rising positions in the matrix",
    )
}
