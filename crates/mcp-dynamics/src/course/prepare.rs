//! From a course to the data of the model.

use gprn_vi::{Constraint, Data, NamedSeries};
use mcp_core::{linalg::column, stats};
use nalgebra::{DMatrix, DVector};

use super::{Course, Values, subjects::Subjects};
use crate::{Error, Note, Rules, Scaling};

pub(crate) struct Prepared {
    pub series: NamedSeries,
    /// The largest value possible, if the values are shares.
    pub whole: Option<f64>,
    pub notes: Vec<Note>,
}

/// Samples x series, on their way to the model.
struct Measured {
    values: DMatrix<f64>,
    /// Each value's sampling variance.
    noise: DMatrix<f64>,
    /// If the values are closed: positive shares, with a last column for any rest of the whole.
    shares: Option<DMatrix<f64>>,
}

impl Course {
    pub(crate) fn prepare(&self, rules: &Rules) -> Result<Prepared, Error> {
        if self.names.len() < 2 {
            return Err(Error::TooFewSeries { varying: self.names.clone() });
        }
        let as_given = rules.scale == Scaling::None;
        let mut notes = self.notes.clone();
        let whole = self.kind.whole().filter(|_| !(as_given && self.kind == Values::Counts));
        let (kept, empty): (Vec<usize>, Vec<usize>) = (0..self.times.len())
            .partition(|&sample| whole.is_none() || self.values.row(sample).sum() > 0.0);
        if !empty.is_empty() {
            notes.push(Note::EmptySamples { times: self.select(&empty).times });
        }
        let course = self.select(&kept);
        Data::check_size(kept.len(), self.names.len())?;
        Data::check_times(&course.times)?;

        let mut measured = match whole {
            Some(_) if self.kind == Values::Counts => {
                Measured::from_counts(&course.values, rules.weigh_counts)
            }
            _ => Measured::from_values(&course.values, whole),
        };
        // A constant count is no series either, although its share moves with the others.
        let varies = |&series: &usize| {
            [&measured.values, &course.values]
                .iter()
                .all(|matrix| stats::standardise(&mut column(matrix, series).to_vec()))
        };
        let (varying, constant): (Vec<usize>, Vec<usize>) = (0..self.names.len()).partition(varies);
        let names = |series: &[usize]| {
            series.iter().map(|&series| self.names[series].clone()).collect::<Vec<_>>()
        };
        if varying.len() < 2 {
            return Err(Error::TooFewSeries { varying: names(&varying) });
        }
        if !constant.is_empty() {
            notes.push(Note::ConstantSeries { names: names(&constant) });
        }
        if let Some(subjects) = Subjects::new(&course)? {
            notes.push(Note::SubjectsAligned { subjects: subjects.repeated });
            measured.align(&subjects);
        }

        let mut values = measured.values.select_columns(&varying);
        let mut noise = measured.noise.select_columns(&varying);
        let units = if as_given {
            vec![(0.0, 1.0); varying.len()]
        } else {
            standardise(&mut values, &mut noise)
        };
        let mut series =
            NamedSeries::new(Data::new(course.times, values)?.with_noise(noise)?, names(&varying));
        series.units = units;
        if let Some(shares) = measured.shares {
            let parts: Vec<usize> = varying
                .into_iter()
                .chain(constant)
                .chain(self.names.len()..shares.ncols())
                .collect();
            series.constraint = Constraint::Closed(shares.select_columns(&parts));
        }
        Ok(Prepared { series, whole, notes })
    }
}

impl Measured {
    fn from_values(values: &DMatrix<f64>, whole: Option<f64>) -> Self {
        Self {
            values: values.clone(),
            noise: values.map(|_| 0.0),
            shares: whole.map(|whole| positive_shares(values, whole)),
        }
    }

    fn from_counts(counts: &DMatrix<f64>, weigh: bool) -> Self {
        let totals = counts.column_sum();
        let smoothed =
            scale_rows(&totals.map(|total| (total + 1.0).recip()), &counts.add_scalar(0.5));
        let variances = smoothed.map(|share| if weigh { share * (1.0 - share) } else { 0.0 });
        Self {
            values: counts.map_with_location(|sample, _, count| count / totals[sample]),
            noise: scale_rows(&totals.map(f64::recip), &variances),
            shares: Some(smoothed),
        }
    }

    /// A subject multiplies abundances, so shares are aligned as logarithms and closed again.
    fn align(&mut self, subjects: &Subjects) {
        let Some(shares) = &mut self.shares else {
            self.values -= subjects.offsets(&self.values);
            return;
        };
        let factors = subjects.offsets(&shares.map(f64::ln)).map(|offset| (-offset).exp());
        let closing =
            shares.column_sum().component_div(&shares.component_mul(&factors).column_sum());
        let factors = scale_rows(&closing, &factors);
        shares.component_mul_assign(&factors);
        let factors = factors.columns(0, self.values.ncols());
        self.values.component_mul_assign(&factors);
        self.noise.component_mul_assign(&factors.map(|factor| factor * factor));
    }
}

/// Z-scores each series, and returns its centre and scale.
fn standardise(values: &mut DMatrix<f64>, noise: &mut DMatrix<f64>) -> Vec<(f64, f64)> {
    let mut units = Vec::new();
    for (mut series, mut noise) in values.column_iter_mut().zip(noise.column_iter_mut()) {
        let (centre, sd) = stats::mean_and_sd(series.as_slice());
        // Aligning subjects can leave a series with nothing but rounding error.
        let sd = if sd > 1e-9 * centre.abs() { sd } else { centre.abs().max(1.0) };
        series.apply(|value| *value = (*value - centre) / sd);
        noise /= sd * sd;
        units.push((centre, sd));
    }
    units
}

fn scale_rows(scales: &DVector<f64>, matrix: &DMatrix<f64>) -> DMatrix<f64> {
    matrix.map_with_location(|row, _, value| value * scales[row])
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
