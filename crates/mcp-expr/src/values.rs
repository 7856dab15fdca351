//! One pass that learns the scale of the values, each cell's total and each gene's sparsity.

use std::collections::BTreeMap;

use mcp_core::{Block, Cells, Progress, accumulate_blocks, linalg::vectorised, scatter};
use serde::{Deserialize, Serialize};

use crate::{Encoding, Error, encoding::Sample, labels::Labels};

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
    pub genes: Vec<[f64; 2]>,
    /// The smallest and the largest value that is not zero.
    pub smallest: f32,
    largest: f32,
    integers: bool,
    not_finite: Option<(usize, usize, f32)>,
}

impl Survey {
    /// Surveys the cells of the chosen types, and those of the others, in one pass. Cells that are not analysed
    /// may hold anything, and then only have no survey.
    pub fn of_both(cells: &Cells<'_>, labels: &Labels) -> Result<(Self, Option<Self>), Error> {
        let genes = cells.genes().len();
        let sets = [&labels.chosen, &labels.others];
        let [chosen, others] = accumulate_blocks(
            cells.expression(),
            &Progress::new(cells.monitor(), "checking values", cells.len()),
            || sets.map(|set| Self::empty(set.names.len() * genes)),
            |surveys, block| {
                for (survey, set) in
                    surveys.iter_mut().zip(sets).filter(|(_, set)| !set.names.is_empty())
                {
                    survey.add(block, &set.of_cells, genes);
                }
            },
            |[chosen, others], [later, later_others]| {
                [chosen.merge(later), others.merge(later_others)]
            },
        )?;
        match chosen.not_finite {
            None => Ok((chosen, others.not_finite.is_none().then_some(others))),
            Some((cell, gene, value)) => Err(Error::NotFinite {
                cell: cells.names()[cell].clone(),
                feature: cells.genes()[gene].clone(),
                value: value.into(),
            }),
        }
    }

    fn empty(entries: usize) -> Self {
        Self {
            cells: Vec::new(),
            genes: crate::scatter::table([0.0; 2], entries),
            smallest: f32::MAX,
            largest: 0.0,
            integers: true,
            not_finite: None,
        }
    }

    fn add(&mut self, block: &Block<'_>, type_of: &[Option<u32>], genes: usize) {
        let (first, before) = (block.cells().start, self.cells.len());
        self.cells.resize(before + block.cells().len(), (0.0, 0));
        let select =
            |row: usize| type_of[row].map(|cell_type| (cell_type, (row, cell_type as usize)));
        block.for_each_cell(select, |(row, cell_type), indices, values| {
            let total = self.measure(values);
            self.cells[before + row - first] = (total, values.len() as u32);
            scatter::update(
                &mut self.genes[cell_type * genes..][..genes],
                indices,
                |gene| gene as usize,
                |[sum, count], at| [sum + f64::from(values[at]), count + 1.0],
            );
            if !total.is_finite() && self.not_finite.is_none_or(|(earlier, ..)| row < earlier) {
                let at = values.iter().position(|value| !value.is_finite());
                self.not_finite = at.map(|at| (row, indices[at] as usize, values[at]));
            }
        });
    }

    /// Notes the range of a cell's values and whether they are whole, and returns their sum.
    fn measure(&mut self, values: &[f32]) -> f64 {
        /// Adding and subtracting this rounds to an integer, without a call to `round`.
        const ROUNDER: f32 = 8_388_608.0;
        vectorised(
            #[inline(always)]
            || {
                // The bits of positive numbers rise with them. Those of negative ones are above all of these, and fall.
                let (mut lowest_bits, mut highest_bits, mut highest_signed) = (u32::MAX, 0, 0);
                let mut fractions = 0u32;
                for &value in values {
                    lowest_bits = lowest_bits.min(value.to_bits());
                    highest_bits = highest_bits.max(value.to_bits());
                    highest_signed = highest_signed.max(value.to_bits().cast_signed());
                    fractions |=
                        u32::from(((value + ROUNDER) - ROUNDER != value) & (value < ROUNDER));
                }
                let smallest = if highest_bits >> 31 == 1 { highest_bits } else { lowest_bits };
                self.smallest = self.smallest.min(f32::from_bits(smallest));
                self.largest = self.largest.max(f32::from_bits(highest_signed.cast_unsigned()));
                self.integers &= fractions == 0;

                let (runs, rest) = values.as_chunks::<16>();
                let mut lanes = [0.0; 16];
                for run in runs {
                    for lane in 0..16 {
                        lanes[lane] += f64::from(run[lane]);
                    }
                }
                rest.iter().map(|&value| f64::from(value)).chain(lanes).sum()
            },
        )
    }

    fn merge(mut self, later: Self) -> Self {
        self.cells.extend(later.cells);
        mcp_core::linalg::add_scaled(
            self.genes.as_flattened_mut(),
            1.0,
            later.genes.as_flattened(),
        );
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
        let of_type = |((name, cells), genes): ((&String, usize), &[[f64; 2]])| {
            let linear = |&[sum, _]: &[f64; 2]| {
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
