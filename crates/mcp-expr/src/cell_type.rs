use mcp_core::{
    linalg::{Basis, columns},
    panel::Panel,
};
use nalgebra::DMatrix;
use rayon::prelude::*;

/// The cells of one type. Every per-cell list is in the order of [`rows`](Self::rows).
#[derive(Clone, Debug)]
pub struct CellType {
    pub(crate) name: String,
    pub(crate) rows: Vec<usize>,
    pub(crate) units: Vec<usize>,
    pub(crate) counts: Vec<usize>,
    pub(crate) genes: Vec<usize>,
    pub(crate) nonzeros: Vec<u32>,

    /// Quality, then the covariates.
    pub(crate) confounders: DMatrix<f64>,
}

impl CellType {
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
        let mut basis = Basis::intercept(self.rows.len());
        self.confounders().for_each(|confounder| _ = basis.push(confounder.to_vec()));
        basis
    }

    /// The mean of a per-cell value in each unit; NaN in a unit without this type.
    pub fn unit_means(&self, values: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut sums = vec![0.0; self.counts.len()];
        for (cell, value) in values {
            if let Some(&unit) = self.units.get(cell) {
                sums[unit] += value;
            }
        }
        sums.iter().zip(&self.counts).map(|(sum, &count)| sum / count as f64).collect()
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
                .zip(&self.counts)
                .map(|(sums, &count)| sums.iter().sum::<f64>() / count as f64)
                .collect()
        };
        genes.par_iter().map(means).collect()
    }

    pub(crate) fn nonzeros<'s>(&'s self, genes: &'s [usize]) -> impl Iterator<Item = usize> + 's {
        genes.iter().map(|&gene| self.nonzeros.get(gene).map_or(0, |&count| count as usize))
    }
}
