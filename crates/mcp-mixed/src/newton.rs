//! Projected Newton minimisation of the deviance, and the curvature that tests need from it.

use crate::{deviance::Deviance, jet::Jet};

/// Why the search for the variances stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Termination {
    /// It reached an optimum.
    Converged,
    /// The response does not vary within groups, so the residual variance tends to zero.
    NoResidualVariance,
    /// It ran out of steps.
    StepLimit,
}

const LARGEST: f64 = 22.0;
const MOST_STEPS: usize = 100;
/// Less curvature than this means that the data do not determine a variance.
const FLAT: f64 = 1e-6;

pub(crate) struct Optimum<const K: usize> {
    pub point: [f64; K],
    pub deviance: Jet<K>,
    pub termination: Termination,
}

/// Leaves `deviance` factorised at the optimum. `None` if it is undefined at the start.
pub(crate) fn minimise<const K: usize>(
    deviance: &mut Deviance<'_, K>,
    start: [f64; K],
) -> Option<Optimum<K>> {
    let mut point = start;
    let mut current = deviance.at(point)?;
    for _ in 0..MOST_STEPS {
        let is_free =
            |i: usize| if current.gradient[i] < 0.0 { point[i] < LARGEST } else { point[i] > 0.0 };
        let free: [bool; K] = std::array::from_fn(is_free);
        let mut step = newton_step(&current, free)?;
        loop {
            let next: [f64; K] = std::array::from_fn(|i| (point[i] + step[i]).clamp(0.0, LARGEST));
            let reaches_zero = (0..K).any(|i| next[i] == 0.0 && point[i] > 0.0);
            if !reaches_zero && (0..K).all(|i| (next[i] - point[i]).abs() < 1e-6) {
                let unbounded = point.iter().any(|&t| t > LARGEST - 1.0);
                let termination = if unbounded {
                    Termination::NoResidualVariance
                } else {
                    Termination::Converged
                };
                return Some(Optimum { point, deviance: current, termination });
            }
            let slack = 1e-13 * current.value.abs();
            if let Some(trial) =
                deviance.at(next).filter(|trial| trial.value <= current.value + slack)
            {
                (point, current) = (next, trial);
                break;
            }
            deviance.at(point)?;
            step = step.map(|length| length / 4.0);
        }
    }
    Some(Optimum { point, deviance: current, termination: Termination::StepLimit })
}

/// A descent step of bounded length in the free parameters.
fn newton_step<const K: usize>(at: &Jet<K>, free: [bool; K]) -> Option<[f64; K]> {
    let descent = at.gradient.map(|slope| if slope.abs() < 1e-9 { 0.0 } else { -slope });
    let mut ridges = std::iter::once(0.0).chain((-3..20).map(|power| 10f64.powi(power)));
    let step = ridges.find_map(|ridge| solve(at.hessian, ridge, free, descent))?;
    let longest = step.iter().fold(0.0f64, |longest, length| longest.max(length.abs()));
    // From above the optimum the deviance is nearly linear, and a full step would overshoot far.
    Some(step.map(|length| length * (2.0 / longest).min(1.0)))
}

/// Solves `(matrix + ridge I) x = right` in the free coordinates, if that is positive definite.
fn solve<const K: usize>(
    mut matrix: [[f64; K]; K],
    ridge: f64,
    free: [bool; K],
    mut right: [f64; K],
) -> Option<[f64; K]> {
    let active = || (0..K).filter(|&i| free[i]);
    active().for_each(|i| matrix[i][i] += ridge);
    for pivot in active() {
        let pivot_row = matrix[pivot];
        let is_curved = pivot_row[pivot] > FLAT;
        if !is_curved {
            return None;
        }
        for row in active().filter(|&row| row != pivot) {
            let factor = matrix[row][pivot] / pivot_row[pivot];
            mcp_stats::linalg::add_scaled(&mut matrix[row], -factor, &pivot_row);
            right[row] -= factor * right[pivot];
        }
    }
    Some(std::array::from_fn(|i| if free[i] { right[i] / matrix[i][i] } else { 0.0 }))
}

impl<const K: usize> Optimum<K> {
    pub fn is_singular(&self) -> bool {
        self.point.contains(&0.0)
    }

    /// Solves with the Hessian in the variances that are not zero. `None` where it is flat.
    pub fn solve_hessian(&self, right: [f64; K]) -> Option<[f64; K]> {
        solve(self.deviance.hessian, 0.0, self.point.map(|t| t > 0.0), right)
    }
}

/// Satterthwaite's degrees of freedom for an estimate with this variance. `spread` is g' H⁻¹ g,
/// for the variance's gradient g and the Hessian H of the profiled deviance; profiling out the
/// residual variance contributes the first term.
pub(crate) fn satterthwaite(residual_df: f64, variance: f64, spread: f64) -> f64 {
    (residual_df.recip() + spread / (variance * variance)).recip()
}
