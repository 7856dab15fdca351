use std::ops::Range;

use mcp_stats::linalg::{dot, vectorised};

use crate::{
    Criterion, Error, TTest,
    deviance::Deviance,
    jet::with_parameter_count,
    newton::{Termination, minimise, satterthwaite},
    sums::{Between, Sums, at},
};

/// A model that is refitted with one group-level covariate after another.
///
/// Each fit re-estimates the variances, and costs O(groups), not O(rows). Fits take `&self`, so
/// they can run in parallel.
///
/// ```
/// use mcp_mixed::{Factor, Model};
///
/// let school = Factor::from_labels(["a", "a", "b", "b", "c", "c", "d", "d"]);
/// let marks = vec![1.0, 1.4, 2.6, 2.0, 2.9, 3.1, 4.4, 4.9];
/// let batch = Model::new(marks)?.random("school", school)?.batch("school")?;
/// let budget = batch.test(&[10.0, 20.0, 30.0, 40.0])?.expect("the budgets differ");
/// assert!(budget.test.estimate > 0.1 && budget.test.p_value < 0.05);
/// assert!(batch.test(&[5.0; 4])?.is_none());
/// # Ok::<(), mcp_mixed::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Batch {
    sums: Sums,
    /// The groups by size class and stratum, so that each sum is over one stretch.
    order: Vec<usize>,
    /// Their mean rows in that order, column after column.
    means: Vec<f64>,
    classes: Vec<(usize, Range<usize>)>,
    strata: Vec<(usize, Range<usize>)>,
}

/// The fit of one covariate of a [`Batch`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct GroupEffect {
    /// The covariate's coefficient.
    pub test: TTest,
    /// Whether a random variance is estimated as zero. The fit is still valid.
    pub is_singular: bool,
    /// Why the search stopped.
    pub termination: Termination,
}

impl Batch {
    pub(crate) fn new(sums: Sums) -> Self {
        let mut order = Vec::from_iter(0..sums.group_class.len());
        order.sort_by_key(|&group| (sums.group_class[group], sums.group_stratum.get(group)));
        let stretches = |keys: &[usize]| {
            let (mut end, runs) = (0, order[..keys.len()].chunk_by(|&a, &b| keys[a] == keys[b]));
            Vec::from_iter(runs.map(|run| {
                end += run.len();
                (keys[run[0]], end - run.len()..end)
            }))
        };
        let mut means = Vec::with_capacity(sums.group_means.len());
        for column in 0..sums.width {
            means.extend(order.iter().map(|group| sums.group_means[group * sums.width + column]));
        }
        Self {
            classes: stretches(&sums.group_class),
            strata: stretches(&sums.group_stratum),
            means,
            order,
            sums,
        }
    }

    /// Fits the model with `covariate` added: one value per level of the batch's factor, in the
    /// order of its levels.
    ///
    /// `None` if nothing can be tested: the covariate is constant or determined by the other fixed
    /// effects, or it leaves no degree of freedom between the groups.
    pub fn test(&self, covariate: &[f64]) -> Result<Option<GroupEffect>, Error> {
        mcp_stats::Error::check_length(
            "the group-level covariate",
            covariate.len(),
            self.sums.group_class.len(),
        )?;
        let (centre, scale) = mcp_stats::stats::mean_and_sd(covariate);
        if !scale.is_finite()
            && let Some(row) = covariate.iter().position(|value| !value.is_finite())
        {
            return Err(Error::Missing { column: "the group-level covariate".into(), row });
        }
        let varies = scale > 1e-12 * centre.abs();
        if !varies {
            return Ok(None);
        }
        let factor = scale.recip();
        let between = self.with_spare_column(&Vec::from_iter(
            self.order.iter().map(|&group| (covariate[group] - centre) * factor),
        ));
        Ok(with_parameter_count!(self.sums.parameters.len(), K => self.fit::<K>(&between, scale)))
    }

    /// `covariate` is standardised, and in the batch's order.
    fn with_spare_column(&self, covariate: &[f64]) -> Between {
        let (width, mut between) = (self.sums.width, self.sums.between.clone());
        let (spare, packed) = (width - 2, at(width, 0));
        vectorised(
            #[inline(always)]
            || {
                for (class, groups) in &self.classes {
                    let (own, products) =
                        (&covariate[groups.clone()], &mut between.products[class * packed..]);
                    for (column, means) in self.means.chunks_exact(covariate.len()).enumerate() {
                        let other = if column == spare { own } else { &means[groups.clone()] };
                        products[at(column.max(spare), column.min(spare))] += dot(own, other);
                    }
                }
            },
        );
        for (stratum, groups) in &self.strata {
            between.totals[stratum * width + spare] +=
                covariate[groups.clone()].iter().sum::<f64>();
        }
        between
    }

    /// Moment estimates would be exact in a balanced design with one factor, where the inner parameter is
    /// the log of the ratio of the mean squares between and within groups. The covariate's slope is the
    /// only fixed effect allowed for.
    fn start<const K: usize>(&self, between: &Between) -> [f64; K] {
        let Sums { width, rows, ref classes, ref within, .. } = self.sums;
        let (spare, response, groups) = (width - 2, width - 1, self.sums.group_class.len() as f64);
        let sum = |i, j| {
            classes
                .iter()
                .zip(between.products.chunks_exact(within.len()))
                .map(|(class, products)| class.size * products[at(i, j)])
                .sum::<f64>()
        };
        let between_groups = (sum(response, response)
            - sum(response, spare).powi(2) / sum(spare, spare))
            / (groups - 2.0);
        let ratio = between_groups * (rows as f64 - groups) / within[at(response, response)];
        // Never zero: there a variance that the data cannot determine would go unnoticed.
        std::array::from_fn(|index| {
            if index == 0 && ratio.is_normal() { ratio.abs().ln().clamp(0.5, 10.0) } else { 1.0 }
        })
    }

    fn fit<const K: usize>(&self, between: &Between, scale: f64) -> Option<GroupEffect> {
        let mut deviance = Deviance::<K>::new(&self.sums, between, Criterion::Reml);
        let optimum = minimise(&mut deviance, self.start(between))?;
        // The covariate is the last coefficient, so the factorisation holds its estimate and variance.
        let last = self.sums.coefficients() - 1;
        let variance = deviance.residual_variance() * deviance.element(last, last).recip();
        let spread = dot(&variance.gradient, &optimum.solve_hessian(variance.gradient)?);
        let df = satterthwaite(deviance.residual_df(), variance.value, spread);
        let test = TTest::new(
            deviance.element(last + 1, last).value / scale,
            variance.value.sqrt() / scale,
            df,
        );
        Some(GroupEffect {
            test,
            is_singular: optimum.is_singular(),
            termination: optimum.termination,
        })
    }
}
