//! The genes that set each cell type apart within a unit, by Wilcoxon's rank-sum test.
//!
//! ```
//! use mcp_expr::{Cohort, Design, markers, simulate::Simulation};
//!
//! let simulated = Simulation::small().run()?;
//! let cohort = Cohort::new(&simulated.cells, &Design::default())?;
//! let by_sample = markers::rank_sum_tests(&cohort, false, |_, tests| tests.up_regulated(0, 0.01).len())?;
//! assert!(by_sample.iter().sum::<usize>() > 0);
//! # Ok::<(), mcp_expr::Error>(())
//! ```

use std::collections::{HashMap, HashSet};

use mcp_core::{
    GeneState, Snapshot,
    linalg::column,
    panel::{self, Panel, Request},
    stats,
};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{Cohort, Error, ranks::Ranker};

/// Each cell type against the rest, within one unit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RankSums {
    /// Genes x cell types: the z-scores, positive where the type is higher. Zero for a type that is
    /// absent or alone.
    pub z: DMatrix<f64>,
}

impl RankSums {
    /// The genes that are higher in a cell type, by two-sided tests at a false discovery rate of at
    /// most `fdr` among all genes.
    pub fn up_regulated(&self, cell_type: usize, fdr: f64) -> Vec<usize> {
        let z = if cell_type < self.z.ncols() { column(&self.z, cell_type) } else { &[] };
        let adjusted = stats::benjamini_hochberg(
            &z.iter().map(|z| 2.0 * stats::normal_tail(z.abs())).collect::<Vec<_>>(),
        );
        (0..z.len()).filter(|&gene| z[gene] > 0.0 && adjusted[gene] <= fdr).collect()
    }
}

/// Tests every gene in every unit, and returns `keep(unit, tests)` for each.
///
/// The normal approximation is scanpy's. Without `tie_correction`, scanpy's default, it is
/// conservative for sparse genes. One unit's values are held at a time, or as many as fit the budget.
pub fn rank_sum_tests<T: Send>(
    cohort: &Cohort<'_>,
    tie_correction: bool,
    keep: impl Fn(usize, RankSums) -> T + Sync,
) -> Result<Vec<T>, Error> {
    let mut rows = vec![Vec::new(); cohort.units().len()];
    for cell_type in cohort.types() {
        cell_type
            .units()
            .iter()
            .zip(cell_type.rows())
            .for_each(|(&unit, &row)| rows[unit].push(row));
    }
    rows.iter_mut().for_each(|rows| rows.sort_unstable());
    let genes = Vec::from_iter(0..cohort.cells().genes().len());
    let mut results = Vec::new();
    for batch in panel::batches(
        rows.iter().map(|rows| rows.iter().map(|&row| cohort.detected[row] as usize).sum()),
        cohort.budget(),
    ) {
        cohort.monitor().checkpoint("differential expression", batch.start, rows.len())?;
        let requests: Vec<_> =
            rows[batch.clone()].iter().map(|cells| Request { cells, genes: &genes }).collect();
        let panels = panel::gather(
            cohort.cells().expression(),
            &requests,
            |row, value| cohort.scaled(row, value),
            cohort.monitor(),
        )?;
        results.par_extend(panels.par_iter().zip(batch).map(|(panel, unit)| {
            keep(unit, test(cohort, unit, &rows[unit], panel, tie_correction))
        }));
    }
    Ok(results)
}

fn test(
    cohort: &Cohort<'_>,
    unit: usize,
    rows: &[usize],
    panel: &Panel,
    tie_correction: bool,
) -> RankSums {
    let types: Vec<usize> =
        rows.iter().filter_map(|&row| Some(cohort.type_of[row]? as usize)).collect();
    let (cells, count) = (rows.len() as f64, cohort.types().len());
    let mut z = vec![0.0; panel.genes() * count];
    z.par_chunks_mut(count).enumerate().with_min_len(64).for_each_init(
        || (Ranker::default(), Vec::new()),
        |(ranker, ranks), (gene, z)| {
            ranks.clear();
            ranker.rank_above_zero(panel, gene, ranks);
            let (mut sum, mut squares) = (0.0, 0.0);
            for &(cell, rank) in ranks.iter() {
                z[types[cell as usize]] += rank;
                (sum, squares) = (sum + rank, squares + rank * rank);
            }
            let rank_variance = if tie_correction {
                (squares - sum * sum / cells) / (cells - 1.0)
            } else {
                cells * (cells + 1.0) / 12.0
            };
            for (z, cell_type) in z.iter_mut().zip(cohort.types()) {
                let own = cell_type.counts()[unit] as f64;
                let variance = own * (cells - own) / cells * rank_variance;
                *z = if variance > 0.0 { (*z - own * sum / cells) / variance.sqrt() } else { 0.0 };
            }
        },
    );
    RankSums { z: DMatrix::from_row_slice(panel.genes(), count, &z) }
}

/// A snapshot of the `wanted` genes for each unit, at the given times. A gene is up as in
/// [`RankSums::up_regulated`], without tie correction. Of genes that share a name, the first counts.
pub fn snapshots(
    cohort: &Cohort<'_>,
    times: &[f64],
    wanted: &HashSet<&String>,
    fdr: f64,
) -> Result<Vec<Snapshot>, Error> {
    mcp_core::Error::check_length("the list of times", times.len(), cohort.units().len())?;
    let (names, mut seen) = (cohort.cells().genes(), HashSet::new());
    let genes: Vec<usize> = (0..names.len())
        .filter(|&gene| wanted.contains(&names[gene]) && seen.insert(&names[gene]))
        .collect();
    let requests: Vec<_> = cohort.types().iter().map(|cell_type| (cell_type, &genes[..])).collect();
    let means = cohort.map_panels(&requests, |index, panel| {
        Ok::<_, Error>(cohort.types()[index].gene_means(&panel, &Vec::from_iter(0..panel.genes())))
    })?;
    rank_sum_tests(cohort, false, |unit, tests| {
        let present =
            cohort.types().iter().enumerate().filter(|(_, cell_type)| cell_type.counts()[unit] > 0);
        let states = present.map(|(index, cell_type)| {
            let up = tests.up_regulated(index, fdr);
            let state = |(gene, means): (&usize, &Vec<f64>)| {
                (
                    names[*gene].clone(),
                    GeneState { mean: means[unit], is_up: up.binary_search(gene).is_ok() },
                )
            };
            (
                cell_type.name().to_owned(),
                genes.iter().zip(&means[index]).map(state).collect::<HashMap<_, _>>(),
            )
        });
        Snapshot { time: times[unit], cell_types: states.collect() }
    })
}
