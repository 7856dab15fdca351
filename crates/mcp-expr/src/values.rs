//! One pass that learns the scale of the values, each cell's total and each gene's sparsity.

use std::collections::BTreeMap;

use mcp_core::{Block, Cells, Progress, fold_blocks};
use serde::{Deserialize, Serialize};

use crate::{Encoding, Error, encoding::Sample};

/// What the values of a matrix are, and so how they are normalised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Scale {
    /// Non-negative integers, or small values that grow with depth as counts do. Each cell is scaled to a total of 10,000, then ln(1 + x) is taken.
    Counts,
    /// Other non-negative values with a maximum above 50, such as TPM. Normalised like counts.
    Linear,
    /// Anything else, such as logarithms or z-scores. Used unchanged.
    AsGiven,
}

impl std::fmt::Display for Scale {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Counts => "counts, scaled to 10,000 per cell and log-transformed",
            Self::Linear => "linear, scaled to 10,000 per cell and log-transformed",
            Self::AsGiven => "already transformed, and used as given",
        })
    }
}

/// What one cell type's RNA is made of.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// The type's cells.
    pub cells: usize,
    /// Each gene's share, roughly if the values are logarithms.
    pub shares: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Survey {
    /// For each cell: the sum of its values, and how many are not zero.
    pub cells: Vec<(f64, u32)>,
    /// The same for each type and gene.
    pub genes: Vec<(f64, u32)>,
    /// The smallest and the largest value that is not zero.
    pub smallest: f32,
    largest: f32,
    integers: bool,
    not_finite: Option<(usize, usize, f32)>,
}

impl Survey {
    /// Surveys the cells that have a type.
    pub fn new(cells: &Cells<'_>, type_of: &[Option<u32>], types: usize) -> Result<Self, Error> {
        let genes = cells.genes().len();
        let survey = fold_blocks(
            cells.expression(),
            &Progress::new(cells.monitor(), "checking values", cells.len()),
            |block| Ok(Self::of_block(block, type_of, types, genes)),
            Self::merge,
        )?;
        match survey.not_finite {
            None => Ok(survey),
            Some((cell, gene, value)) => Err(Error::NotFinite {
                cell: cells.names()[cell].clone(),
                feature: cells.genes()[gene].clone(),
                value: value.into(),
            }),
        }
    }

    fn of_block(block: &Block<'_>, type_of: &[Option<u32>], types: usize, genes: usize) -> Self {
        /// Adding and subtracting this rounds to an integer, without a call to `round`.
        const ROUNDER: f32 = 8_388_608.0;
        let first = block.cells().start;
        let (mut cells, mut sums) =
            (vec![(0.0, 0); block.cells().len()], crate::scatter::table((0.0, 0), types * genes));
        let (mut smallest, mut largest, mut integers) = (f32::MAX, 0.0, true);
        let (by_cell, by_gene) = (&mut cells[..], &mut sums[..]);
        // A cell's sums stay in registers for as long as its values follow each other.
        let (mut current, mut running) = (0, (0.0, 0));
        block.for_each_staged(
            |row| {
                type_of[row].map(|cell_type| (cell_type, (row - first, cell_type as usize * genes)))
            },
            |(cell, offset), gene, value| (cell, offset + gene, value),
            |(cell, at, value)| {
                if cell != current {
                    by_cell[current] = running;
                    (current, running) = (cell, by_cell[cell]);
                }
                for (total, detected) in [&mut running, &mut by_gene[at]] {
                    (*total, *detected) = (*total + f64::from(value), *detected + 1);
                }
                smallest = if value < smallest { value } else { smallest };
                largest = if value > largest { value } else { largest };
                integers &= ((value + ROUNDER) - ROUNDER == value) | (value >= ROUNDER);
            },
        );
        by_cell.iter_mut().skip(current).take(1).for_each(|sums| *sums = running);
        let mut not_finite = None;
        if let Some(cell) = cells.iter().position(|(total, _)| !total.is_finite()) {
            block.for_each(
                |row| (row == first + cell).then_some(row),
                |row, gene, value| {
                    not_finite = not_finite.or((!value.is_finite()).then_some((row, gene, value)))
                },
            );
        }
        Self { cells, genes: sums, smallest, largest, integers, not_finite }
    }

    fn merge(mut self, later: Self) -> Self {
        self.cells.extend(later.cells);
        self.genes
            .iter_mut()
            .zip(later.genes)
            .for_each(|(sums, more)| *sums = (sums.0 + more.0, sums.1 + more.1));
        Self {
            smallest: self.smallest.min(later.smallest),
            largest: self.largest.max(later.largest),
            integers: self.integers && later.integers,
            not_finite: self.not_finite.or(later.not_finite),
            ..self
        }
    }

    /// Bounds on the values that are not zero, once each cell is scaled.
    pub fn scaled_range(&self, scale: Scale) -> [f32; 2] {
        let totals = || self.cells.iter().map(|cell| cell.0).filter(|&total| total > 0.0);
        if scale == Scale::AsGiven {
            return [self.smallest, self.largest];
        }
        let lowest = f64::from(self.smallest) / totals().fold(0.0, f64::max);
        let highest = f64::from(self.largest) / totals().fold(f64::MAX, f64::min);
        [lowest, highest].map(|share| (1e4 * share.min(1.0)) as f32)
    }

    /// The profiles of the surveyed types.
    pub fn profiles(
        &self,
        names: &[String],
        type_of: &[Option<u32>],
        scale: Scale,
    ) -> BTreeMap<String, Profile> {
        let mut sizes = vec![0; names.len()];
        type_of.iter().flatten().for_each(|&index| sizes[index as usize] += 1);
        let of_type = |((name, cells), genes): ((&String, usize), &[(f64, u32)])| {
            let linear = |&(sum, _): &(f64, u32)| {
                if scale == Scale::AsGiven { (sum / cells as f64).exp_m1() } else { sum }
            };
            let total: f64 = genes.iter().map(linear).sum();
            let shares = genes.iter().map(|gene| linear(gene) / total).collect();
            (self.smallest >= 0.0 && total > 0.0 && total.is_finite())
                .then(|| (name.clone(), Profile { cells, shares }))
        };
        names
            .iter()
            .zip(sizes)
            .zip(self.genes.chunks((self.genes.len() / names.len().max(1)).max(1)))
            .filter_map(of_type)
            .collect()
    }

    /// What the values are. `requested` overrides the scale that they suggest, if they allow it.
    pub fn recognise(
        &self,
        cells: &Cells<'_>,
        type_of: &[Option<u32>],
        requested: Option<Scale>,
    ) -> Result<Recognised, Error> {
        /// No logarithm of expression is larger.
        const LARGEST_LOG: f32 = 50.0;
        let is_signed = self.smallest < 0.0;
        let sample = || Sample::read(cells, type_of);
        let suggested = if is_signed {
            Scale::AsGiven
        } else if self.integers {
            Scale::Counts
        } else if self.largest > LARGEST_LOG {
            Scale::Linear
        } else if sample()?.are_counts(self.smallest.into()) {
            Scale::Counts
        } else {
            Scale::AsGiven
        };
        let scale = requested.unwrap_or(suggested);
        let encoding = match scale {
            Scale::AsGiven => sample()?.encoding(is_signed),
            _ if is_signed => return Err(Error::Negative { smallest: self.smallest }),
            _ => Encoding::normalised(),
        };
        Ok(Recognised { suggested, scale, encoding })
    }
}

pub(crate) struct Recognised {
    pub suggested: Scale,
    pub scale: Scale,
    pub encoding: Encoding,
}
