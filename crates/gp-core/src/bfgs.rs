//! Quasi-Newton minimisation in a few dimensions.

use nalgebra::{DMatrix, DVector};

use crate::Error;

/// A gradient below this share of the value counts as zero, once no step gains anything.
const FLAT: f64 = 1e-3;

pub(crate) struct Minimum {
    pub point: DVector<f64>,
    pub value: f64,
    pub converged: bool,
}

/// Minimises a function that returns its value and gradient. A trial point at which it fails is
/// treated as too high. It ends when a step is below `tolerance`.
pub(crate) fn minimise(
    function: impl Fn(&DVector<f64>) -> Result<(f64, DVector<f64>), Error>,
    mut point: DVector<f64>,
    tolerance: f64,
) -> Result<Minimum, Error> {
    let (mut value, mut gradient) = function(&point)?;
    let mut inverse_hessian = DMatrix::identity(point.len(), point.len());
    for _ in 0..200 {
        let mut step = -(&inverse_hessian * &gradient);
        if step.iter().all(|length| length.abs() < tolerance) {
            return Ok(Minimum { point, value, converged: true });
        }
        step /= step.amax().max(1.0);
        let descend = |_| {
            if step.amax() < tolerance / 100.0 {
                return None;
            }
            let trial = function(&(&point + &step)).ok();
            let accepted = trial.filter(|(next, _)| {
                *next <= value + 1e-4 * step.dot(&gradient) + 1e-13 * value.abs()
            });
            if accepted.is_none() {
                step /= 3.0;
            }
            accepted
        };
        // When no step descends, either only rounding error is left or the gradient is wrong.
        let Some((next_value, next_gradient)) = (0..20).find_map(descend) else {
            let converged = gradient.amax() <= FLAT * value.abs().max(1.0);
            return Ok(Minimum { point, value, converged });
        };
        let change = &next_gradient - &gradient;
        let curvature = step.dot(&change);
        if curvature > 0.0 {
            let projector = DMatrix::identity(point.len(), point.len())
                - &step * change.transpose() / curvature;
            inverse_hessian = &projector * inverse_hessian * projector.transpose()
                + &step * step.transpose() / curvature;
        }
        let stalled = value - next_value <= 1e-13 * value.abs();
        (point, value, gradient) = (point + step, next_value, next_gradient);
        if stalled {
            let converged = gradient.amax() <= FLAT * value.abs().max(1.0);
            return Ok(Minimum { point, value, converged });
        }
    }
    Ok(Minimum { point, value, converged: false })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_gradient_is_no_convergence() {
        let from = |sign: f64| {
            minimise(|x| Ok((x.norm_squared(), x * 2.0 * sign)), DVector::repeat(2, 3.0), 1e-7)
        };
        assert!(from(1.0).unwrap().converged && !from(-1.0).unwrap().converged);
    }
}
