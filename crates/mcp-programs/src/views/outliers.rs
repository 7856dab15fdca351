//! Samples that differ from the rest in most genes, as a fault in handling makes them.

use mcp_core::stats;
use mcp_expr::Cohort;
use rayon::prelude::*;

use super::TypeView;
use crate::Note;

/// The samples whose departure is above `threshold` in three quarters of at least two types with modules.
pub(super) fn outlying_samples(
    cohort: &Cohort<'_>,
    types: &[TypeView],
    threshold: f64,
) -> Option<Note> {
    let departures: Vec<Vec<f64>> = types
        .par_iter()
        .filter_map(|own| Some(own.features.as_modules()?.expression.departures()))
        .collect();
    let mut samples = Vec::new();
    for (unit, name) in cohort.units().names().iter().enumerate() {
        let mut own: Vec<f64> =
            departures.iter().map(|of_type| of_type[unit]).filter(|size| !size.is_nan()).collect();
        if own.len() >= 2 && stats::quantile(&mut own, 0.25) > threshold {
            samples.push(name.clone());
        }
    }
    (!samples.is_empty()).then_some(Note::OutlyingSamples { samples })
}
