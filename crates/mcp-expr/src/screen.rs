//! Correlates many genes with a few per-cell scores, touching only the non-zero values.
//!
//! All of a gene's zeros share one rank, and the scores are centred, so the zeros drop out of
//! every inner product. Exact ranks then cost one radix sort of a gene's non-zero values.
//!
//! ```
//! use mcp_expr::{Cohort, Design, screen, simulate::Simulation};
//!
//! let simulated = Simulation::small().run()?;
//! let cohort = Cohort::new(&simulated.cells, &Design::default())?;
//! let cell_type = &cohort.types()[0];
//! let request = screen::Query { cell_type, genes: cell_type.genes(), scores: &[cell_type.quality().to_vec()] };
//! let correlations = screen::pearson(&cohort, &[request])?;
//! assert_eq!(correlations[0].values.nrows(), cell_type.genes().len());
//! # Ok::<(), mcp_expr::Error>(())
//! ```

use mcp_core::{
    linalg::vectorised,
    panel::{self, Entry, Panel},
};
use nalgebra::DMatrix;
use rayon::prelude::*;

pub use crate::targets::Query;
use crate::{
    Cohort, Error, binned,
    ranks::Ranker,
    targets::{LANES, Targets},
};

/// The answer to one [`Query`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Correlations {
    /// Genes x scores; NaN where either is constant.
    pub values: DMatrix<f64>,
    /// The degrees of freedom: cells, less two, less the confounders.
    pub df: f64,
}

impl Correlations {
    /// The t statistic of a correlation.
    pub fn statistic(&self, correlation: f64) -> f64 {
        correlation * (self.df / (1.0 - correlation * correlation)).sqrt()
    }
}

/// Pearson's correlations of normalised genes with scores.
pub fn pearson(cohort: &Cohort<'_>, requests: &[Query<'_>]) -> Result<Vec<Correlations>, Error> {
    correlate(cohort, requests, false, |jobs| in_panels(cohort, jobs, false))
}

/// Spearman's partial correlations of genes with scores, given quality and the covariates. Ties
/// get their average rank.
pub fn partial_spearman(
    cohort: &Cohort<'_>,
    requests: &[Query<'_>],
) -> Result<Vec<Correlations>, Error> {
    correlate(cohort, requests, true, |jobs| in_panels(cohort, jobs, true))
}

/// [`partial_spearman`] to within 0.002 on average, several times faster and in two passes over any matrix: values
/// in one bin of a gene's histogram count as tied. Ranks stay exact if values can be negative, and for
/// a gene whose values fall into very few bins.
pub fn quick_partial_spearman(
    cohort: &Cohort<'_>,
    requests: &[Query<'_>],
) -> Result<Vec<Correlations>, Error> {
    let types = std::collections::BTreeSet::from_iter(
        requests.iter().map(|request| request.cell_type.name()),
    );
    let [lowest, highest] = cohort.scaled_range;
    if !(lowest > 0.0 && highest / lowest < 1e8) || types.len() < requests.len() {
        return partial_spearman(cohort, requests);
    }
    correlate(cohort, requests, true, |jobs| {
        let entries = cohort.cells().genes().len() * binned::BYTES_PER_GENE / size_of::<Entry>();
        let runs = panel::batches(jobs.iter().map(|_| entries), cohort.budget().min(1 << 34));
        let mut all = Vec::new();
        for run in runs {
            all.extend(binned::correlate(cohort, &jobs[run])?);
        }
        rank_coarse_genes(cohort, jobs, &mut all)?;
        Ok(all.into_iter().map(|binned| binned.correlations).collect())
    })
}

/// Replaces the correlations that the bins were too coarse for by exact ones.
fn rank_coarse_genes(
    cohort: &Cohort<'_>,
    jobs: &[(&Query<'_>, &Targets)],
    all: &mut [binned::Binned],
) -> Result<(), Error> {
    let genes: Vec<Vec<usize>> = jobs
        .iter()
        .zip(&*all)
        .map(|((request, _), binned)| binned.coarse.iter().map(|&at| request.genes[at]).collect())
        .collect();
    let requests: Vec<Query<'_>> =
        jobs.iter().zip(&genes).map(|(&(request, _), genes)| Query { genes, ..*request }).collect();
    let exact_jobs: Vec<_> =
        requests.iter().zip(jobs).map(|(request, &(_, targets))| (request, targets)).collect();
    for ((binned, exact), request) in
        all.iter_mut().zip(in_panels(cohort, &exact_jobs, true)?).zip(&requests)
    {
        let width = request.scores.len();
        for (&at, values) in binned.coarse.iter().zip(exact.chunks(width)) {
            binned.correlations[at * width..][..width].copy_from_slice(values);
        }
    }
    Ok(())
}

/// `work` gives each job's correlations, gene after gene. Requests without scores are no job.
fn correlate(
    cohort: &Cohort<'_>,
    requests: &[Query<'_>],
    ranked: bool,
    work: impl FnOnce(&[(&Query<'_>, &Targets)]) -> Result<Vec<Vec<f64>>, Error>,
) -> Result<Vec<Correlations>, Error> {
    let (cells, genes) = (cohort.cells().len(), cohort.cells().genes().len());
    for request in requests {
        let beyond = [
            ("gene", request.genes.iter().max(), genes),
            ("cell", request.cell_type.rows().last(), cells),
        ];
        if let Some((what, Some(&index), len)) =
            beyond.into_iter().find(|&(_, last, len)| last >= Some(&len))
        {
            return Err(mcp_core::Error::OutOfRange { what, index, len }.into());
        }
    }
    let targets = requests
        .par_iter()
        .map(|request| Targets::new(request, ranked))
        .collect::<Result<Vec<_>, _>>()?;
    let mut results = work(&Vec::from_iter(
        requests.iter().zip(&targets).filter(|(request, _)| !request.scores.is_empty()),
    ))?
    .into_iter();
    let assemble = |(request, targets): (&Query<'_>, &Targets)| {
        let rows =
            if request.scores.is_empty() { Vec::new() } else { results.next().unwrap_or_default() };
        Correlations {
            values: DMatrix::from_row_slice(request.genes.len(), request.scores.len(), &rows),
            df: request.cell_type.rows().len() as f64 - 2.0 - targets.confounders as f64,
        }
    };
    Ok(requests.iter().zip(&targets).map(assemble).collect())
}

fn in_panels(
    cohort: &Cohort<'_>,
    jobs: &[(&Query<'_>, &Targets)],
    ranked: bool,
) -> Result<Vec<Vec<f64>>, Error> {
    let (mut owners, mut pieces) = (Vec::new(), Vec::new());
    for (index, (request, _)) in jobs.iter().enumerate() {
        pieces.extend(
            cohort
                .split_genes(request.cell_type, request.genes)
                .map(|genes| (request.cell_type, genes)),
        );
        owners.resize(pieces.len(), index);
    }
    let work = |piece: usize, panel: Panel| {
        let (request, targets) = jobs[owners[piece]];
        Ok::<_, Error>(correlate_panel(&panel, targets, request.scores.len(), ranked))
    };
    let results = match ranked {
        true => {
            cohort.map_transformed_panels(&pieces, |row, value| cohort.scaled(row, value), work)?
        }
        false => cohort.map_panels(&pieces, work)?,
    };
    let mut all = vec![Vec::new(); jobs.len()];
    owners.into_iter().zip(results).for_each(|(owner, rows)| all[owner].extend(rows));
    Ok(all)
}

fn correlate_panel(panel: &Panel, targets: &Targets, scores: usize, ranked: bool) -> Vec<f64> {
    let mut all = vec![f64::NAN; panel.genes() * scores];
    let scratch = || (Ranker::default(), Vec::new());
    all.par_chunks_mut(scores).enumerate().with_min_len(16).for_each_init(
        scratch,
        |(ranker, values), (gene, out)| {
            values.clear();
            match ranked {
                true => ranker.rank_above_zero(panel, gene, values),
                false => values
                    .extend(panel.gene(gene).map(|Entry { cell, value }| (cell, f64::from(value)))),
            }
            let sums = targets.lanes.iter().map(|lanes| {
                vectorised(
                    #[inline(always)]
                    || {
                        let mut sums = [0.0; LANES];
                        for &(cell, value) in values.iter() {
                            Targets::add(&mut sums, &lanes[cell as usize], value);
                        }
                        sums
                    },
                )
            });
            targets.correlations(sums, out);
        },
    );
    all
}
