use std::sync::Arc;

use mcp_core::{
    linalg::{Basis, columns},
    panel::Panel,
};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{confounders::Confounders, labels::Labels, values::Survey};

/// The cells of one type; clones share them. Every per-cell list is in the order of [`rows`](Self::rows).
#[derive(Clone, Debug)]
pub struct CellType {
    pub(crate) name: String,
    pub(crate) rows: Arc<[usize]>,
    pub(crate) units: Arc<[usize]>,
    pub(crate) counts: Arc<[usize]>,
    pub(crate) genes: Arc<[usize]>,
    pub(crate) nonzeros: Arc<[u32]>,

    /// Quality, then the covariates, of which the batches' come last.
    pub(crate) confounders: Arc<DMatrix<f64>>,
    batch_regressors: usize,
}

impl CellType {
    /// The chosen types. `quality` has a value for each analysed cell.
    pub(crate) fn all(
        labels: &Labels,
        survey: &Survey,
        excluded: &[bool],
        quality: &[f64],
        confounders: &Confounders,
    ) -> Vec<Self> {
        let Labels { chosen, used, samples, .. } = labels;
        let mut members = vec![Vec::new(); chosen.names.len()];
        for (at, cell_type) in used.iter().filter_map(|&row| chosen.of_cells[row]).enumerate() {
            members[cell_type as usize].push(at);
        }
        let regressors: Vec<&[f64]> = std::iter::once(quality)
            .chain(confounders.regressors.iter().map(Vec::as_slice))
            .collect();
        let genes = excluded.len();
        let of_type = |(index, members): (usize, Vec<usize>)| {
            let units: Vec<usize> = members.iter().filter_map(|&at| samples.code(at)).collect();
            let mut counts = vec![0; samples.levels().len()];
            for &unit in &units {
                counts[unit] += 1;
            }
            let nonzeros: Vec<u32> =
                survey.genes[index * genes..][..genes].iter().map(|gene| gene[1] as u32).collect();
            Self {
                name: chosen.names[index].clone(),
                rows: members.iter().map(|&at| used[at]).collect(),
                units: units.into(),
                counts: counts.into(),
                genes: (0..genes).filter(|&gene| nonzeros[gene] > 0 && !excluded[gene]).collect(),
                nonzeros: nonzeros.into(),
                confounders: DMatrix::from_fn(members.len(), regressors.len(), |cell, column| {
                    regressors[column][members[cell]]
                })
                .into(),
                batch_regressors: confounders.batch_regressors,
            }
        };
        members.into_iter().enumerate().map(of_type).collect()
    }

    /// The last of the covariates' columns, which stand for the batches.
    pub fn batches(&self) -> impl Iterator<Item = &[f64]> + Clone {
        self.confounders().skip(self.confounders.ncols() - self.batch_regressors)
    }

    /// The label.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The cells' rows in the matrix, rising.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// Each cell's unit.
    pub fn units(&self) -> &[usize] {
        &self.units
    }

    /// The number of cells in each unit of the cohort.
    pub fn counts(&self) -> &[usize] {
        &self.counts
    }

    /// The genes that are detected in this type and not excluded, rising.
    pub fn genes(&self) -> &[usize] {
        &self.genes
    }

    /// Each cell's quality.
    pub fn quality(&self) -> &[f64] {
        mcp_core::linalg::column(&self.confounders, 0)
    }

    /// The covariates' columns.
    pub fn covariates(&self) -> impl Iterator<Item = &[f64]> + Clone {
        self.confounders().skip(1)
    }

    /// Quality, then the covariates.
    pub fn confounders(&self) -> impl Iterator<Item = &[f64]> + Clone {
        columns(&self.confounders)
    }

    /// An intercept and the confounders; those that are constant in this type drop out.
    pub fn confounder_basis(&self) -> Basis {
        Basis::spanning(&vec![1.0; self.rows.len()], self.confounders())
    }

    /// The mean of a per-cell value in each unit; NaN in a unit without this type.
    pub fn unit_means(&self, values: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut sums = vec![0.0; self.counts.len()];
        for (cell, value) in values {
            if let Some(&unit) = self.units.get(cell) {
                sums[unit] += value;
            }
        }
        sums.iter().zip(self.counts()).map(|(sum, &count)| sum / count as f64).collect()
    }

    /// The [`unit_means`](Self::unit_means) of some genes, by their positions in a panel of this type's cells.
    pub fn gene_means(&self, panel: &Panel, genes: &[usize]) -> Vec<Vec<f64>> {
        // Consecutive cells are often of one unit. Giving them different sums lets the additions overlap.
        let ways = if self.counts.len() * 32 < self.units.len() { 4 } else { 1 };
        let mut places = Vec::from_iter(
            self.units.iter().enumerate().map(|(cell, unit)| (unit * ways + cell % ways) as u32),
        );
        // A panel of other cells must not panic; its surplus goes to a spare sum.
        places.resize(panel.cells(), (self.counts.len() * ways) as u32);
        let means = |&gene: &usize| {
            let mut sums = vec![0.0; self.counts.len() * ways + 1];
            for tile in panel.tiles() {
                crate::scatter::scatter(
                    tile.gene(gene),
                    &mut sums,
                    |cell| places[cell] as usize,
                    |sum, value| sum + value,
                );
            }
            sums.chunks(ways)
                .zip(self.counts())
                .map(|(sums, &count)| sums.iter().sum::<f64>() / count as f64)
                .collect()
        };
        genes.par_iter().map(means).collect()
    }

    pub(crate) fn nonzeros<'s>(&'s self, genes: &'s [usize]) -> impl Iterator<Item = usize> + 's {
        genes.iter().map(|&gene| self.nonzeros.get(gene).map_or(0, |&count| count as usize))
    }
}
