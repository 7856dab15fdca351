//! From a course to the data of the model.

use gprn_vi::{Data, NamedSeries, Observations, Response};
use mcp_core::{linalg::column, stats};
use nalgebra::{DMatrix, DVector};

use super::{Course, Link, Values, subjects::Subjects};
use crate::{Error, Note, Rules, Scaling};

/// A course without its empty samples, and with its constant series last.
pub(crate) struct Prepared {
    course: Course,
    /// How many series vary.
    varying: usize,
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
        let mut notes = self.notes.clone();
        let whole = self
            .kind
            .whole()
            .filter(|_| !(rules.scale == Scaling::None && self.kind == Values::Counts));
        let (kept, empty): (Vec<usize>, Vec<usize>) = (0..self.times.len())
            .partition(|&sample| whole.is_none() || self.values.row(sample).sum() > 0.0);
        if !empty.is_empty() {
            notes.push(Note::EmptySamples { times: self.select(&empty).times });
        }
        let mut course = self.select(&kept);
        Data::check_size(kept.len(), self.names.len())?;
        Data::check_times(&course.times)?;
        if whole.is_some()
            && self.kind == Values::Counts
            && self.is_kind_guessed
            && self.names.len() == 2
        {
            return Err(Error::TwoColumnsOfCounts { columns: self.names.clone() });
        }

        // A constant count is no series either, although its share moves with the others.
        let measured = Measured::new(&course, whole, false);
        let varies = |&series: &usize| {
            [&measured.values, &course.values]
                .iter()
                .all(|matrix| stats::standardise(&mut column(matrix, series).to_vec()))
        };
        let (varying, constant): (Vec<usize>, Vec<usize>) = (0..self.names.len()).partition(varies);
        let order = [varying.as_slice(), &constant].concat();
        course.names = order.iter().map(|&series| self.names[series].clone()).collect();
        course.values = course.values.select_columns(&order);
        let (names, constant) = course.names.split_at(varying.len());
        if names.len() < 2 {
            return Err(Error::TooFewSeries { varying: names.to_vec() });
        }
        if !constant.is_empty() {
            notes.push(Note::ConstantSeries { names: constant.to_vec() });
        }
        Ok(Prepared { course, varying: varying.len(), whole, notes })
    }
}

impl Prepared {
    /// The series that vary.
    pub fn names(&self) -> &[String] {
        &self.course.names[..self.varying]
    }

    /// The network's data, with every edge allowed.
    pub fn series(&mut self, rules: &Rules) -> Result<NamedSeries, Error> {
        let mut series = match rules.response {
            Response::Growth => {
                self.course.pooled(&self.course.runs()).growth(self.varying, self.whole, rules)?
            }
            _ => self.levels(rules)?,
        };
        series.observations = self.observations(rules.response);
        Ok(series)
    }

    fn levels(&mut self, rules: &Rules) -> Result<NamedSeries, Error> {
        let as_given = rules.scale == Scaling::None;
        let mut measured = Measured::new(&self.course, self.whole, rules.weigh_counts);
        if rules.model_subjects
            && !as_given
            && let Some(subjects) = Subjects::new(&self.course)?
        {
            self.notes.push(Note::SubjectsAligned { subjects: subjects.repeated });
            measured.align(&subjects);
        }
        let mut values = measured.values.columns(0, self.varying).into_owned();
        let mut noise = measured.noise.columns(0, self.varying).into_owned();
        let units = if as_given {
            vec![(0.0, 1.0); self.varying]
        } else {
            standardise(&mut values, &mut noise)
        };
        let mut data = Data::new(self.course.times.clone(), values)?.with_noise(noise)?;
        if rules.model_subjects {
            data = data.with_runs(self.course.runs())?;
        }
        let mut series = NamedSeries::new(data, self.names().to_vec());
        series.units = units;
        Ok(series)
    }

    /// What the edge tests take, as yet without events.
    pub fn observations(&self, response: Response) -> Observations {
        let course = match response {
            Response::Growth => self.course.pooled(&self.course.runs()),
            _ => self.course.by_subject(),
        };
        let mut observations = course.amounts(self.whole).logs();
        observations.runs = course.runs();
        observations.response = response;
        // Only shares need other parts as references, and a type that is never seen is none.
        let is_absent =
            |part: usize| part < course.names.len() && course.values.column(part).max() == 0.0;
        let informative =
            |&part: &usize| part < self.varying || (self.whole.is_some() && !is_absent(part));
        let parts: Vec<usize> = (0..observations.values.ncols()).filter(informative).collect();
        observations.values = observations.values.select_columns(&parts);
        observations.noise = observations.noise.select_columns(&parts);
        observations
    }

    /// The course with one sample for each subject and time.
    pub fn by_subject(&self) -> Course {
        self.course.by_subject()
    }

    /// Whether the values have logarithms.
    pub fn is_positive(&self) -> bool {
        self.course.amounts(self.whole).link != Link::Identity
    }
}

impl Measured {
    fn new(course: &Course, whole: Option<f64>, weigh_counts: bool) -> Self {
        if whole.is_some() && course.kind == Values::Counts {
            return Self::from_counts(&course.values, weigh_counts);
        }
        Self {
            values: course.values.clone(),
            noise: course.values.map(|_| 0.0),
            shares: whole.map(|_| course.amounts(whole).values),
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
pub(super) fn standardise(values: &mut DMatrix<f64>, noise: &mut DMatrix<f64>) -> Vec<(f64, f64)> {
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
