//! Each subject's own level.

use std::collections::BTreeMap;

use gprn_vi::{
    gp::{Cholesky, Kernel, Stationary},
    span,
};
use mcp_core::linalg::Operand;
use nalgebra::DMatrix;

use super::Course;
use crate::Error;

/// Estimates each subject's level jointly with a smooth trend, by generalised least squares.
/// Subtracting plain means would invent steps where subjects were sampled at different times.
pub(super) struct Subjects {
    pub repeated: usize,
    /// Takes a series to its samples' offsets.
    projection: DMatrix<f64>,
}

impl Subjects {
    /// `None` if there is nothing to align. Subjects seen at one time share a level: their own
    /// would erase them, and their differences already count as noise.
    pub fn new(course: &Course) -> Result<Option<Self>, Error> {
        let mut samples = BTreeMap::<_, Vec<usize>>::new();
        course
            .subjects
            .iter()
            .enumerate()
            .for_each(|(sample, subject)| samples.entry(subject).or_default().push(sample));
        let (mut levels, single): (Vec<_>, Vec<_>) = samples.into_values().partition(|samples| {
            samples.iter().any(|&sample| course.times[sample] != course.times[samples[0]])
        });
        let repeated = levels.len();
        levels.extend((!single.is_empty()).then(|| single.concat()));
        if levels.len() < 2 {
            return Ok(None);
        }
        let design = DMatrix::from_fn(course.times.len(), levels.len(), |sample, level| {
            f64::from(levels[level].contains(&sample))
        });
        let mut covariance = Stationary::rbf(span(&course.times) / 4.0, 1.0)?.matrix(&course.times);
        covariance.set_diagonal(&covariance.diagonal().add_scalar(0.1));
        let weighted = Cholesky::new(&covariance)?.solve_columns(design.clone());
        let mut projection =
            &design * Cholesky::new(&design.tr_mul(&weighted))?.solve_columns(weighted.transpose());
        let overall = projection.row_mean();
        projection.row_iter_mut().for_each(|mut row| row -= &overall);
        Ok(Some(Self { repeated, projection }))
    }

    /// The offsets of each column, which average to zero.
    pub fn offsets(&self, values: &DMatrix<f64>) -> DMatrix<f64> {
        Operand::of(&self.projection).times(Operand::of(values))
    }
}
