//! The random intercepts and residuals of a fit.
//!
//! Given the variances and the fixed effects b, the best linear unbiased predictions u solve
//! (Z'Z + diag(residual variance / variance)) u = Z'(y - X b). Conjugate gradients solve that at the
//! cost of one pass over the rows per step, for nested and crossed factors alike.

use mcp_stats::linalg::{add_scaled, dot};

use crate::{Error, MixedFit, Model};

const MOST_STEPS: usize = 10_000;
/// The relative size of the equations' residual at which to stop.
const TOLERANCE: f64 = 1e-12;

/// What a fit predicts for the groups and the rows of its model.
#[derive(Clone, Debug)]
pub struct Predicted {
    intercepts: Vec<(String, Vec<f64>)>,
    residuals: Vec<f64>,
}

impl Predicted {
    /// A factor's random intercepts, in the order of its levels.
    pub fn random_effects(&self, factor: &str) -> Result<&[f64], Error> {
        let names = self.intercepts.iter().map(|(name, _)| name);
        let found = self.intercepts.iter().find(|(name, _)| name == factor);
        Ok(&found.ok_or_else(|| mcp_stats::Error::unknown("grouping factor", factor, names))?.1)
    }

    /// Each row's response, less its fixed and random effects.
    pub fn residuals(&self) -> &[f64] {
        &self.residuals
    }
}

impl Model {
    /// The random intercepts and the residuals, given a fit of this model.
    ///
    /// ```
    /// use mcp_mixed::{Criterion, Factor, Model};
    ///
    /// let model = Model::new([1.0, 2.0, 5.0, 6.0])?.random("field", Factor::from_labels(["a", "a", "b", "b"]))?;
    /// let predicted = model.predict(&model.fit(Criterion::Reml)?)?;
    /// assert!((predicted.random_effects("field")?[1] - 1.9375).abs() < 1e-5);
    /// # Ok::<(), mcp_mixed::Error>(())
    /// ```
    pub fn predict(&self, fit: &MixedFit) -> Result<Predicted, Error> {
        let intercept = fit.coefficient(MixedFit::INTERCEPT)?.estimate;
        let mut residuals: Vec<f64> = self.response.iter().map(|value| value - intercept).collect();
        for regressor in
            self.regressors.iter().filter(|regressor| !fit.aliased().contains(&regressor.name))
        {
            add_scaled(
                &mut residuals,
                -fit.coefficient(&regressor.name)?.estimate,
                &regressor.values,
            );
        }
        let system = System::new(self, fit)?;
        let solution = system.solve(&residuals)?;
        add_scaled(&mut residuals, -1.0, &system.by_row(&solution));

        let mut rest = &solution[..];
        let mut intercepts = Vec::new();
        for (name, groups) in &self.factors {
            let (own, later) = rest.split_at(groups.levels().len());
            intercepts.push((name.clone(), own.to_vec()));
            rest = later;
        }
        Ok(Predicted { intercepts, residuals })
    }
}

/// The equations for the levels of all factors, one factor after another.
struct System {
    rows: usize,
    /// For each factor whose variance is not zero, each row's level.
    levels: Vec<Vec<usize>>,
    penalties: Vec<f64>,
}

impl System {
    fn new(model: &Model, fit: &MixedFit) -> Result<Self, Error> {
        let mut system =
            Self { rows: model.response.len(), levels: Vec::new(), penalties: Vec::new() };
        for (name, groups) in &model.factors {
            let first = system.penalties.len();
            let variance = fit.variance(name)?;
            let mut penalty = 1.0;
            if variance > 0.0 {
                system.levels.push(groups.codes().flatten().map(|code| first + code).collect());
                penalty = fit.residual_variance() / variance;
            }
            system.penalties.resize(first + groups.levels().len(), penalty);
        }
        Ok(system)
    }

    /// Z u.
    fn by_row(&self, intercepts: &[f64]) -> Vec<f64> {
        (0..self.rows)
            .map(|row| self.levels.iter().map(|levels| intercepts[levels[row]]).sum())
            .collect()
    }

    /// Z' v.
    fn by_level(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.penalties.len()];
        for levels in &self.levels {
            for (&level, value) in levels.iter().zip(values) {
                sums[level] += value;
            }
        }
        sums
    }

    fn solve(&self, marginal_residuals: &[f64]) -> Result<Vec<f64>, mcp_stats::Error> {
        let mut diagonal = self.by_level(&vec![1.0; self.rows]);
        add_scaled(&mut diagonal, 1.0, &self.penalties);
        let mut solution = vec![0.0; diagonal.len()];
        let mut left = self.by_level(marginal_residuals);
        let mut direction = solution.clone();
        let mut previous = f64::INFINITY;
        let goal = TOLERANCE * TOLERANCE * dot(&left, &left);
        for _ in 0..MOST_STEPS {
            if dot(&left, &left) <= goal {
                return Ok(solution);
            }
            let mut next: Vec<f64> =
                left.iter().zip(&diagonal).map(|(left, scale)| left / scale).collect();
            let size = dot(&next, &left);
            add_scaled(&mut next, size / previous, &direction);
            (direction, previous) = (next, size);

            let mut image = self.by_level(&self.by_row(&direction));
            for ((image, penalty), direction) in
                image.iter_mut().zip(&self.penalties).zip(&direction)
            {
                *image += penalty * direction;
            }
            let step = size / dot(&direction, &image);
            add_scaled(&mut solution, step, &direction);
            add_scaled(&mut left, -step, &image);
        }
        Err(mcp_stats::Error::NoConvergence { what: "the prediction of random effects" })
    }
}
