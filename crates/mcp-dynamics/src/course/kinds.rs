//! Recognises and checks the kind of a table's numbers.

use nalgebra::DMatrix;

use super::{Course, Values};
use crate::Error;

pub(super) fn recognise(values: &DMatrix<f64>) -> Values {
    let totals = values.column_sum();
    if values.iter().any(|&value| value < 0.0) {
        Values::Abundances
    } else if values.iter().all(|value| value.fract() == 0.0) {
        Values::Counts
    } else if totals.iter().all(|&total| total <= 1.05) {
        Values::Proportions
    } else if totals.iter().all(|&total| total == 0.0 || (total - 100.0).abs() <= 2.0) {
        Values::Percentages
    } else {
        Values::Abundances
    }
}

/// Refuses a column that alone keeps the others from being counts or shares: it is most likely no series.
pub(super) fn check_alike(names: &[String], values: &DMatrix<f64>) -> Result<(), Error> {
    if names.len() < 3
        || recognise(values) != Values::Abundances
        || values.iter().any(|&value| value < 0.0)
    {
        return Ok(());
    }
    let without = |series: usize| (series, recognise(&values.clone().remove_column(series)));
    let odd = (0..names.len()).map(without).find(|&(_, kind)| kind != Values::Abundances);
    odd.map_or(Ok(()), |(series, kind)| {
        Err(Error::OddColumn { column: names[series].clone(), kind })
    })
}

impl Course {
    pub(super) fn check_values(&self, given: Option<Values>) -> Result<(), Error> {
        let (requirement, most, whole_numbers) = match given {
            Some(Values::Abundances) => return Ok(()),
            Some(Values::Counts) => {
                ("counts are whole numbers and not negative", f64::INFINITY, true)
            }
            Some(Values::Proportions) => ("proportions lie between 0 and 1", 1.0, false),
            Some(Values::Percentages) => ("percentages lie between 0 and 100", 100.0, false),
            None => (
                "counts and shares cannot be negative; for other amounts set `values` to \"abundances\"",
                f64::INFINITY,
                false,
            ),
        };
        match self.values.iter().position(|value| {
            !(0.0..=most).contains(value) || (whole_numbers && value.fract() != 0.0)
        }) {
            None => Ok(()),
            Some(at) => Err(Error::Value {
                series: self.names[at / self.times.len()].clone(),
                time: self.times[at % self.times.len()],
                value: self.values[at],
                requirement,
            }),
        }
    }
}
