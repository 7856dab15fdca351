use mcp_core::{
    linalg::Operand,
    panel::{Panel, Tile},
};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::scatter::scatter;

/// The z-scores of a panel's genes over its cells, without storing them: centring is implicit, so
/// the values stay sparse. A constant gene has z-scores of zero.
///
/// Genes are addressed by their position in the panel; a position past the last counts as constant.
#[derive(Clone, Debug)]
pub struct ScaledGenes {
    pub(crate) panel: Panel,
    pub(crate) means: Vec<f64>,
    /// One over the standard deviation, or zero.
    pub(crate) scales: Vec<f64>,
}

impl ScaledGenes {
    /// Measures each gene's mean and standard deviation (divisor n - 1).
    pub fn new(panel: Panel) -> Self {
        let cells = panel.cells() as f64;
        let moments = (0..panel.genes()).into_par_iter().with_min_len(64).map(|gene| {
            let values = panel.gene(gene).map(|entry| f64::from(entry.value));
            let (sum, squares) = values
                .fold((0.0, 0.0), |(sum, squares), value| (sum + value, squares + value * value));
            let deviations = squares - sum * sum / cells;
            (
                sum / cells,
                if deviations > 1e-11 * squares {
                    ((cells - 1.0) / deviations).sqrt()
                } else {
                    0.0
                },
            )
        });
        let (means, scales) = moments.unzip();
        Self { panel, means, scales }
    }

    /// The values before scaling.
    pub fn panel(&self) -> &Panel {
        &self.panel
    }

    fn mean_and_scale(&self, gene: usize) -> (f64, f64) {
        self.means.get(gene).map_or((0.0, 0.0), |&mean| (mean, self.scales[gene]))
    }

    /// A gene's mean and standard deviation.
    pub fn mean_and_sd(&self, gene: usize) -> (f64, f64) {
        let (mean, scale) = self.mean_and_scale(gene);
        (mean, if scale > 0.0 { scale.recip() } else { 0.0 })
    }

    /// For each cell, the weighted sum of some genes' z-scores.
    pub fn combine(&self, weights: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
        let (mut sums, mut shift) = (vec![0.0; self.panel.cells()], 0.0);
        for (gene, weight) in weights.into_iter().filter(|&(_, weight)| weight != 0.0) {
            let (mean, scale) = self.mean_and_scale(gene);
            for tile in self.panel.tiles() {
                scatter(
                    tile.gene(gene),
                    &mut sums,
                    |cell| cell,
                    |sum, value| sum + weight * scale * value,
                );
            }
            shift += weight * scale * mean;
        }
        sums.iter_mut().for_each(|sum| *sum -= shift);
        sums
    }

    /// The inner products of some genes' z-scores with one value per cell.
    pub fn products(&self, genes: &[usize], values: &[f64]) -> Result<Vec<f64>, mcp_core::Error> {
        mcp_core::Error::check_length(
            "the list of per-cell values",
            values.len(),
            self.panel.cells(),
        )?;
        let total: f64 = values.iter().sum();
        let product = |&gene: &usize| {
            let (mean, scale) = self.mean_and_scale(gene);
            // Several sums let the additions overlap.
            let mut sums = [0.0; 4];
            for tile in self.panel.tiles() {
                let (runs, rest) = tile.gene(gene).as_chunks::<4>();
                for run in runs {
                    for (sum, entry) in sums.iter_mut().zip(run) {
                        *sum += f64::from(entry.value) * values[entry.cell as usize];
                    }
                }
                for entry in rest {
                    sums[0] += f64::from(entry.value) * values[entry.cell as usize];
                }
            }
            scale * (sums.iter().sum::<f64>() - mean * total)
        };
        Ok(genes.iter().map(product).collect())
    }

    /// The inner products of some genes' z-scores with each other. A thread makes one tile at a time dense.
    pub fn gram(&self, genes: &[usize]) -> DMatrix<f64> {
        self.gram_of(genes, self.panel.tiles())
    }

    fn gram_of(&self, genes: &[usize], tiles: &[Tile]) -> DMatrix<f64> {
        if tiles.len() > 2 {
            let (first, second) = tiles.split_at(tiles.len() / 2);
            let (first, second) =
                rayon::join(|| self.gram_of(genes, first), || self.gram_of(genes, second));
            return first + second;
        }
        let (mut gram, mut dense) = (DMatrix::zeros(genes.len(), genes.len()), Vec::new());
        for tile in tiles {
            let cells = tile.cells();
            dense.clear();
            dense.reserve(cells.len() * genes.len());
            for &gene in genes {
                let ((mean, scale), start) = (self.mean_and_scale(gene), dense.len());
                dense.resize(start + cells.len(), -mean * scale);
                scatter(
                    tile.gene(gene),
                    &mut dense[start..],
                    |cell| cell - cells.start,
                    |_, value| (value - mean) * scale,
                );
            }
            gram += Operand::from_columns(&dense, cells.len(), genes.len()).gram();
        }
        gram
    }
}
