//! Predictions in the user's units, in which amounts are positive and shares have their sum.

use gprn_vi::Band;
use mcp_core::stats::{normal_tail, normal_tail_inverse};
use serde::{Deserialize, Serialize};

use crate::course::Link;

/// One cell type's amount at some times, with its 95% band.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Curve {
    /// The estimates.
    pub mean: Vec<f64>,
    /// The lower ends.
    pub lower: Vec<f64>,
    /// The upper ends.
    pub upper: Vec<f64>,
}

/// A quantile of an amount, from a normal's mean and deviation, the quantile's z-score, and a shift common to all parts.
type Quantile<'a> = &'a dyn Fn([f64; 2], f64, f64) -> f64;

/// Bands on the scale of the link, as amounts. The odds of all shares are multiplied by what closes them.
pub(crate) fn from_link(bands: &[Band], link: Link) -> Vec<Curve> {
    match link {
        Link::Identity => curves(bands, None, &|[mean, sd], z, _| mean + z * sd),
        Link::Log => curves(bands, None, &|[mean, sd], z, _| (mean + z * sd).exp().min(f64::MAX)),
        Link::Logit(whole) => curves(bands, Some(whole), &|[mean, sd], z, shift| {
            whole / (1.0 + (-mean - z * sd - shift).exp())
        }),
    }
}

/// Normal bands of amounts, given that each amount is possible and, if `sum` is known, that they have it.
/// Each is truncated to its range, and the uncertain ones move furthest towards the sum.
pub(crate) fn given_range(bands: &[Band], link: Link, sum: Option<f64>) -> Vec<Curve> {
    let most = match link {
        Link::Identity => return from_link(bands, link),
        Link::Log => f64::MAX,
        Link::Logit(whole) => whole,
    };
    curves(bands, sum, &|[mean, sd], z, shift| {
        let sd = sd.max(f64::MIN_POSITIVE);
        let centre = mean + shift * sd * (sd / most);
        let share = normal_tail(-z);
        // The tail on the far side of the nearer bound keeps its precision.
        if centre < most / 2.0 {
            truncated(centre, sd, most, share)
        } else {
            most - truncated(most - centre, sd, most, 1.0 - share)
        }
    })
}

/// The quantile of a normal between 0 and `most`.
fn truncated(mean: f64, sd: f64, most: f64, share: f64) -> f64 {
    let low = -mean / sd;
    if low > 30.0 {
        // So far out, the tail is exponential.
        return -(1.0 - share).ln() * sd / low;
    }
    let [above_zero, above_most] = [low, (most - mean) / sd].map(normal_tail);
    mean + sd * normal_tail_inverse(above_zero - share * (above_zero - above_most))
}

fn curves(bands: &[Band], sum: Option<f64>, quantile: Quantile<'_>) -> Vec<Curve> {
    let z = normal_tail_inverse(0.025);
    let mut all = vec![Curve::default(); bands.len()];
    for at in 0..bands.first().map_or(0, |band| band.mean.len()) {
        let normals: Vec<[f64; 2]> =
            bands.iter().map(|band| [band.mean[at], band.sd[at]]).collect();
        let total =
            |shift: f64| normals.iter().map(|&normal| quantile(normal, 0.0, shift)).sum::<f64>();
        let shift = sum.map_or(0.0, |sum| root(|shift| total(shift) - sum));
        for (curve, &normal) in all.iter_mut().zip(&normals) {
            curve.mean.push(quantile(normal, 0.0, shift));
            curve.lower.push(quantile(normal, -z, shift));
            curve.upper.push(quantile(normal, z, shift));
        }
    }
    all
}

/// Where a rising function is zero, by bisection.
fn root(function: impl Fn(f64) -> f64) -> f64 {
    let mut reach = 1.0;
    while reach < 1e15 && (function(-reach) > 0.0 || function(reach) < 0.0) {
        reach *= 8.0;
    }
    let (mut low, mut high) = (-reach, reach);
    for _ in 0..44 {
        let middle = (low + high) / 2.0;
        if function(middle) < 0.0 {
            low = middle;
        } else {
            high = middle;
        }
    }
    (low + high) / 2.0
}
