//! The paper's baselines: least squares of each series on its sources' observed values, without an
//! intercept. [`Mask::full`] gives the versions without a prior.
//!
//! ```
//! use gprn_vi::{baselines, metrics::Accuracy, simulate::Simulation};
//!
//! let truth = Simulation::default().run()?;
//! let rolling = Accuracy::new(&baselines::rolling_linear(&truth.data, &truth.mask, 10)?, &truth)?;
//! let constant = Accuracy::new(&baselines::linear(&truth.data, &truth.mask)?, &truth)?;
//! assert!(rolling.rmse_outputs < constant.rmse_outputs);
//! # Ok::<(), gprn_vi::Error>(())
//! ```

use gp_core::Cholesky;
use nalgebra::DMatrix;

use crate::{Data, Edge, Error, Mask, metrics::Estimate};

/// Effects that are constant in time.
pub fn linear(data: &Data, mask: &Mask) -> Result<Estimate, Error> {
    rolling_linear(data, mask, data.times.len())
}

/// Effects fitted at each sample to the `window` consecutive samples around it.
pub fn rolling_linear(data: &Data, mask: &Mask, window: usize) -> Result<Estimate, Error> {
    mask.check(data)?;
    mcp_stats::Error::check_argument("window", window, window >= 1, "at least 1")?;
    let (order, samples) = (mcp_stats::stats::order(&data.times), data.times.len());
    let (window, all) =
        (window.min(samples), data.values.clone().insert_column(mask.series(), 1.0));
    let mut estimate =
        Estimate { effects: Default::default(), outputs: DMatrix::zeros(samples, mask.series()) };
    for (target, sources) in mask.sources.iter().enumerate() {
        let (design, mut effects) =
            (all.select_columns(sources), DMatrix::zeros(samples, sources.len()));
        let start = |&rank: &usize| rank.saturating_sub(window / 2).min(samples - window);
        for ranks in Vec::from_iter(0..samples).chunk_by(|a, b| start(a) == start(b)) {
            let rows = &order[start(&ranks[0])..][..window];
            let (x, y) =
                (design.select_rows(rows), data.responses().column(target).select_rows(rows));
            let coefficients =
                Cholesky::new(&x.tr_mul(&x))?.solve(x.tr_mul(&y).as_slice()).transpose();
            ranks.iter().for_each(|&rank| effects.set_row(order[rank], &coefficients));
        }
        estimate.outputs.set_column(target, &design.component_mul(&effects).column_sum());
        estimate.effects.extend(
            sources
                .iter()
                .zip(mcp_stats::linalg::columns(&effects))
                .map(|(&source, effect)| (Edge { source, target }, effect.to_vec())),
        );
    }
    Ok(estimate)
}
