//! Measures the data and their surrogates alike, until a test has its answer.

use mcp_stats::{Error, Seed, Surrogates, View, linalg::Operand};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{Search, deflation::Residuals, stack::Stack};

/// One test.
pub(crate) struct Sampler<'a> {
    pub search: &'a Search<'a>,
    pub residuals: &'a Residuals<'a>,
    pub seed: Seed,
    pub permutations: usize,
    /// It goes on to this many while the verdict could still change.
    pub most_permutations: usize,
    pub stage: String,
}

/// Views to measure.
pub(crate) struct Sample {
    pub stack: Stack,
    /// Its cross-products, if they are all that means anything because its rows are not the units.
    pub products: Option<DMatrix<f64>>,
}

impl Sampler<'_> {
    /// `measure` of the data, then of each surrogate. The stack has `anchor`, which stays as it is,
    /// then `views`. `least_p` gives the smallest p-value so far.
    pub fn draw<T: Send>(
        &self,
        anchor: Option<View>,
        views: &[usize],
        measure: impl Fn(&Sample) -> Result<T, Error> + Sync,
        least_p: impl Fn(&[T]) -> f64,
    ) -> Result<Vec<T>, Error> {
        let (Self { search, residuals, .. }, anchors) = (self, usize::from(anchor.is_some()));
        let tested = views.iter().map(|&view| {
            if search.decomposition.is_some() || search.is_matching {
                residuals.view(view, &Vec::from_iter(residuals.stack.features(view)))
            } else {
                residuals.view(view, &residuals.tested_features(view))
            }
        });
        let all = anchor.into_iter().map(Ok).chain(tested).collect::<Result<Vec<_>, _>>()?;
        let surrogates = search.null.prepare(residuals.units, &all)?;
        let (data, norms) = (
            Stack::new(all.iter().map(View::values)),
            Vec::from_iter(all.iter().map(|view| view.values().norm())),
        );

        let from_products = |gram: DMatrix<f64>| {
            check_shape(&gram, (data.values.ncols(), data.values.ncols()))?;
            Error::check_finite("the null model's matrix of cross-products", &gram)?;
            let stack = data.with_products(gram.clone()).ok_or(Error::NoConvergence {
                what: "the factorisation of a surrogate's cross-products",
            })?;
            Ok(Sample { stack, products: Some(gram) })
        };
        let from_views = |drawn: Vec<View>| {
            Error::check_length("the null model's list of views", drawn.len(), all.len())?;
            drawn
                .iter()
                .zip(&all)
                .try_for_each(|(a, b)| check_shape(a.values(), b.values().shape()))?;
            let mut stack =
                Stack::new(all[..anchors].iter().chain(&drawn[anchors..]).map(View::values));
            // Regressed again on the real covariates and earlier variates.
            for (at, &view) in (anchors..).zip(views) {
                residuals.adjustments[view].apply(
                    stack.block_mut(at),
                    residuals.units.len(),
                    norms[at],
                );
            }
            Ok(Sample { stack, products: None })
        };
        let first = match surrogates {
            Surrogates::Views(_) => Sample { stack: data.clone(), products: None },
            Surrogates::Products(_) => from_products(Operand::of(&data.values).tall_gram())?,
        };
        let surrogate = |draw: usize| {
            let rng = &mut self.seed.nth(draw).rng();
            measure(&match &surrogates {
                Surrogates::Views(draw) => from_views(draw(rng)?),
                Surrogates::Products(draw) => from_products(draw(rng)?),
            }?)
        };

        let alpha = search.settings.alpha;
        let (mut total, mut measures) = (self.permutations, vec![measure(&first)?]);
        while measures.len() <= total {
            let done = measures.len() - 1;
            search.monitor.checkpoint(&self.stage, done, total)?;
            let batch = (done..total.min(done + (done / 2).clamp(128, 2048))).into_par_iter();
            measures.extend(batch.map(surrogate).collect::<Result<Vec<_>, Error>>()?);
            let p_value = least_p(&measures);
            if p_value * measures.len() as f64 > 100.0 && p_value > 2.0 * alpha {
                break;
            }
            let is_close =
                (p_value - alpha).abs() < 3.0 * (alpha * (1.0 - alpha) / total as f64).sqrt();
            if measures.len() > total && is_close {
                total = (2 * total).min(self.most_permutations).max(total);
            }
        }
        search.monitor.checkpoint(&self.stage, total, total)?;
        Ok(measures)
    }
}

fn check_shape(surrogate: &DMatrix<f64>, (rows, columns): (usize, usize)) -> Result<(), Error> {
    Error::check_length("each column of a surrogate", surrogate.nrows(), rows)?;
    Error::check_length("each row of a surrogate", surrogate.ncols(), columns)
}

/// The share of the statistics that reach the first, which is the data's.
pub(crate) fn p_value(statistics: &[f64]) -> f64 {
    let observed = statistics[0] - 1e-9 * (1.0 + statistics[0].abs());
    statistics.iter().filter(|&&statistic| statistic >= observed).count() as f64
        / statistics.len() as f64
}
