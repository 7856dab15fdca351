//! From a course to the data of the model.

use std::collections::BTreeMap;

use gp_core::{Cholesky, Kernel, Stationary};
use mcp_core::{linalg::column, stats};
use nalgebra::DMatrix;

use super::{Course, Scale, Values};
use crate::{
    Data, Error, Note, Surrogates,
    data::span,
    process::{add_to_diagonal, scale_rows},
};

#[derive(Clone, Debug)]
pub(crate) struct Prepared {
    pub data: Data,
    pub names: Vec<String>,
    /// For each series, the centre and scale that take the model's values back to the user's.
    pub units: Vec<(f64, f64)>,
    /// The largest value possible, if the values are shares.
    pub whole: Option<f64>,
    pub surrogates: Surrogates,
    pub notes: Vec<Note>,
}

impl Course {
    /// With `weigh`, counts carry their sampling variance.
    pub(crate) fn prepare(&self, scale: Scale, weigh: bool) -> Result<Prepared, Error> {
        let as_given = scale == Scale::None;
        let mut notes = self.notes.clone();
        let whole = self.kind.whole().filter(|_| !(as_given && self.kind == Values::Counts));
        let (kept, empty): (Vec<usize>, Vec<usize>) = (0..self.times.len())
            .partition(|&sample| whole.is_none() || self.values.row(sample).sum() > 0.0);
        notes.extend(
            (!empty.is_empty() && !self.names.is_empty())
                .then(|| Note::EmptySamples { times: self.select(&empty).times }),
        );
        let course = self.select(&kept);
        if self.names.len() < 2 {
            return Err(Error::TooFewSeries { varying: self.names.clone() });
        }
        Data::check_size(kept.len(), self.names.len())?;
        Data::check_times(&course.times)?;

        let (mut values, mut noise) =
            (course.values.clone(), DMatrix::zeros(kept.len(), self.names.len()));
        let mut shares = whole.map(|whole| positive_shares(&values, whole));
        if self.kind == Values::Counts && !as_given {
            let totals = values.column_sum();
            let smoothed =
                scale_rows(&totals.map(|total| (total + 1.0).recip()), values.add_scalar(0.5));
            values = values.map_with_location(|sample, _, count| count / totals[sample]);
            if weigh {
                noise = scale_rows(
                    &totals.map(f64::recip),
                    smoothed.map(|share| share * (1.0 - share)),
                );
            }
            shares = Some(smoothed);
        }
        // A constant count is no series either, although its share moves with the others.
        let varies = |series: &usize| {
            [&values, &course.values]
                .iter()
                .all(|matrix| stats::standardise(&mut column(matrix, *series).to_vec()))
        };
        let (varying, constant): (Vec<usize>, Vec<usize>) = (0..self.names.len()).partition(varies);
        let names = |series: &[usize]| {
            series.iter().map(|&series| self.names[series].clone()).collect::<Vec<_>>()
        };
        if varying.len() < 2 {
            return Err(Error::TooFewSeries { varying: names(&varying) });
        }
        notes.extend(
            (!constant.is_empty()).then(|| Note::ConstantSeries { names: names(&constant) }),
        );

        if let Some(subjects) = Subjects::new(&course)? {
            notes.push(Note::SubjectsAligned { subjects: subjects.repeated });
            match &mut shares {
                // A subject multiplies abundances, so shares are aligned as logarithms and closed again.
                Some(shares) => {
                    let factors =
                        subjects.offsets(&shares.map(f64::ln)).map(|offset| (-offset).exp());
                    let closing = shares
                        .column_sum()
                        .component_div(&shares.component_mul(&factors).column_sum());
                    let factors = scale_rows(&closing, factors);
                    shares.component_mul_assign(&factors);
                    let factors = factors.columns(0, self.names.len());
                    values.component_mul_assign(&factors);
                    noise.component_mul_assign(&factors.map(|factor| factor * factor));
                }
                None => values -= subjects.offsets(&values),
            }
        }

        let (mut values, mut noise) =
            (values.select_columns(&varying), noise.select_columns(&varying));
        let mut units = Vec::new();
        for (mut series, mut noise) in values.column_iter_mut().zip(noise.column_iter_mut()) {
            let (centre, sd) =
                if as_given { (0.0, 1.0) } else { stats::mean_and_sd(series.as_slice()) };
            // Aligning subjects can leave a series with nothing but rounding error.
            let sd = if sd > 1e-9 * centre.abs() { sd } else { centre.abs().max(1.0) };
            series.apply(|value| *value = (*value - centre) / sd);
            noise /= sd * sd;
            units.push((centre, sd));
        }
        let surrogates = shares.map_or(Surrogates::Free, |shares| {
            let others = constant.iter().copied().chain(self.names.len()..shares.ncols());
            Surrogates::Closed(
                shares.select_columns(&varying.iter().copied().chain(others).collect::<Vec<_>>()),
            )
        });
        Ok(Prepared {
            data: Data::new(course.times, values)?.with_noise(noise)?,
            names: names(&varying),
            units,
            whole,
            surrogates,
            notes,
        })
    }
}

/// Shares with zeros raised to half the smallest share, and one more part for what the rows leave
/// of the whole, if that is more than rounding.
fn positive_shares(values: &DMatrix<f64>, whole: f64) -> DMatrix<f64> {
    let floor = values.iter().copied().filter(|&value| value > 0.0).fold(whole, f64::min) / 2.0;
    let rest = values.column_sum().map(|total| whole - total);
    let mut shares = values.clone();
    if rest.max() > 0.02 * whole {
        shares.extend([rest]);
    }
    shares.map(|share| share.max(floor))
}

/// Estimates each subject's level jointly with a smooth trend, by generalised least squares.
/// Subtracting plain means would invent steps where subjects were sampled at different times.
struct Subjects {
    repeated: usize,
    /// Takes a series to its samples' offsets.
    projection: DMatrix<f64>,
}

impl Subjects {
    /// `None` if there is nothing to align. Subjects seen at one time share a level: their own
    /// would erase them, and their differences already count as noise.
    fn new(course: &Course) -> Result<Option<Self>, Error> {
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
        add_to_diagonal(&mut covariance, std::iter::repeat(0.1));
        let weighted = Cholesky::new(&covariance)?.solve_columns(design.clone());
        let mut projection =
            &design * Cholesky::new(&design.tr_mul(&weighted))?.solve_columns(weighted.transpose());
        let overall = projection.row_mean();
        projection.row_iter_mut().for_each(|mut row| row -= &overall);
        Ok(Some(Self { repeated, projection }))
    }

    /// The offsets of each column, which average to zero.
    fn offsets(&self, values: &DMatrix<f64>) -> DMatrix<f64> {
        crate::product(&self.projection, values)
    }
}
