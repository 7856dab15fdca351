//! A simulated matrix that is drawn when it is read.

use std::{fmt, ops::Range, sync::Arc};

use mcp_core::{Block, Error, Expression, Matrix};
use rayon::prelude::*;

use super::{Simulation, counts, latent::Latent};

#[derive(Clone)]
pub(super) struct Counts {
    design: Simulation,
    pub latent: Arc<Latent>,
    /// The row at which each sample starts, then the number of rows.
    starts: Vec<usize>,
}

impl Counts {
    pub fn new(design: &Simulation) -> Self {
        let (latent, mut starts) = (Latent::new(design), vec![0]);
        for sample in 0..design.samples {
            starts.push(
                starts[sample]
                    + latent.types.iter().map(|own| own.cells_per_sample[sample]).sum::<usize>(),
            );
        }
        Self { design: design.clone(), latent: latent.into(), starts }
    }

    pub fn len(&self) -> usize {
        self.starts[self.design.samples]
    }

    pub fn draw(&self, rows: Range<usize>) -> Result<Matrix<'static>, Error> {
        let overlaps = |&sample: &usize| {
            self.starts[sample] < rows.end && self.starts[sample + 1] > rows.start
        };
        let samples: Vec<usize> = (0..self.design.samples).filter(overlaps).collect();
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        // A few samples at a time, so that the matrix is not held twice.
        for batch in samples.chunks(8) {
            let draw = |&sample: &usize| {
                let first = self.starts[sample];
                counts::draw(
                    &self.design,
                    &self.latent,
                    sample,
                    rows.start.saturating_sub(first)..rows.end - first,
                )
            };
            for cells in batch.par_iter().map(draw).collect::<Vec<_>>() {
                offsets.extend(cells.ends.iter().map(|end| indices.len() + end));
                indices.extend(cells.genes);
                values.extend(cells.counts);
            }
        }
        Matrix::csr(rows.len(), self.design.genes, offsets, indices, values)
    }
}

impl Expression for Counts {
    fn cells(&self) -> usize {
        self.len()
    }

    fn genes(&self) -> usize {
        self.design.genes
    }

    fn block(&self, cells: Range<usize>) -> Result<Block<'_>, Error> {
        Error::check_range(&cells, self.len())?;
        Ok(Block::new(cells.start, self.draw(cells)?))
    }
}

impl fmt::Debug for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.design.fmt(f)
    }
}
