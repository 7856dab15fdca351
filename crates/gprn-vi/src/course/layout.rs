//! Which columns of a table mean what.

use std::borrow::Cow;

use mcp_core::{Annotations, Column, Factor};

use super::Values;
use crate::Error;

/// Names of columns that identify a sample or a subject.
const SAMPLE_NAMES: [&str; 3] = ["sample", "sample_id", "sample_name"];
const SUBJECT_NAMES: [&str; 10] = [
    "subject",
    "subject_id",
    "donor",
    "donor_id",
    "patient",
    "patient_id",
    "individual",
    "animal",
    "mouse",
    "mouse_id",
];
/// Names of other numeric columns that describe a sample. So does any name that ends in `_id`.
const DESCRIPTIONS: [&str; 37] = [
    "",
    "age",
    "batch",
    "bmi",
    "cohort",
    "condition",
    "day",
    "days",
    "dose",
    "experiment",
    "group",
    "hour",
    "hours",
    "id",
    "index",
    "lane",
    "minutes",
    "month",
    "n",
    "n_cells",
    "plate",
    "rep",
    "replicate",
    "response",
    "run",
    "sex",
    "sum",
    "time",
    "time_point",
    "timepoint",
    "total",
    "total_cells",
    "treatment",
    "unnamed:_0",
    "visit",
    "week",
    "weight",
];

/// Which columns of a table mean what. Names match in any letter case.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Layout {
    /// The column of times, in any unit; `time`.
    pub time: String,
    /// The column that tells samples at one time apart. By default one named like `sample`; an
    /// empty name means none.
    pub sample: Option<String>,
    /// The column of subjects whose samples are pooled. By default one named like `subject`,
    /// `donor` or `patient`; an empty name means none.
    pub subject: Option<String>,
    /// The column of groups to fit apart.
    pub group: Option<String>,
    /// The column that names the series. A table that has it is long; `cell_type`.
    pub series: String,
    /// A long table's column of values; by default the only one that can be.
    pub value: Option<String>,
    /// The series to use; all if empty.
    pub chosen: Vec<String>,
    /// What the numbers are; recognised from them by default.
    pub values: Option<Values>,
    /// Whether the values will be fitted exactly as given, so that any numbers will do; false.
    pub as_given: bool,
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            time: "time".into(),
            sample: None,
            subject: None,
            group: None,
            series: "cell_type".into(),
            value: None,
            chosen: Vec::new(),
            values: None,
            as_given: false,
        }
    }
}

fn simplified(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '.', '-'], "_")
}

/// What identifies each row's sample.
pub(super) struct Keys<'a> {
    pub times: Cow<'a, [f64]>,
    /// Group, subject and sample.
    pub labels: [Option<Cow<'a, Factor>>; 3],
    /// The columns that hold these.
    pub used: Vec<&'a str>,
}

impl<'a> Keys<'a> {
    pub fn new(table: &'a Annotations, layout: &'a Layout, rows: &[usize]) -> Result<Self, Error> {
        let named = |given: &'a Option<String>, usual: &[&str]| {
            let found = || {
                usual.iter().find_map(|usual| table.names().find(|name| simplified(name) == *usual))
            };
            given.as_deref().or_else(found).filter(|name| !name.is_empty())
        };
        let names = [
            named(&layout.group, &[]),
            named(&layout.subject, &SUBJECT_NAMES),
            named(&layout.sample, &SAMPLE_NAMES),
        ];
        let times = complete_numbers(table, &layout.time, rows)?;
        let mut labels = [None, None, None];
        for (label, name) in labels.iter_mut().zip(names) {
            *label = name.map(|name| complete_labels(table, name, rows)).transpose()?;
        }
        Ok(Self {
            times,
            labels,
            used: names
                .into_iter()
                .flatten()
                .chain([&*layout.time])
                .filter_map(|name| table.resolve(name))
                .collect(),
        })
    }

    pub fn code(&self, label: usize, row: usize) -> Option<usize> {
        self.labels[label].as_ref()?.code(row)
    }
}

pub(super) fn complete_numbers<'a>(
    table: &'a Annotations,
    name: &str,
    rows: &[usize],
) -> Result<Cow<'a, [f64]>, Error> {
    let numbers = table.numbers(name)?;
    check_complete(name, rows, |row| numbers[row].is_finite()).map(|()| numbers)
}

pub(super) fn complete_labels<'a>(
    table: &'a Annotations,
    name: &str,
    rows: &[usize],
) -> Result<Cow<'a, Factor>, Error> {
    let labels = table.factor(name)?;
    check_complete(name, rows, |row| labels.code(row).is_some()).map(|()| labels)
}

fn check_complete(
    name: &str,
    rows: &[usize],
    is_present: impl Fn(usize) -> bool,
) -> Result<(), Error> {
    rows.iter()
        .find(|&&row| !is_present(row))
        .map_or(Ok(()), |row| Err(Error::Missing { column: name.into(), row: row + 1 }))
}

/// The other columns that may be series, and those that are not. A column that is mostly numbers
/// may be one, so that a typing error in it is reported, not passed over.
pub(super) fn candidates(table: &Annotations, used: &[&str]) -> (Vec<String>, Vec<String>) {
    let is_candidate = |name: &String| {
        let numbers = |column: &Column| match column {
            Column::Numeric(values) => values.iter().any(|value| !value.is_nan()),
            Column::Categorical(labels) => {
                2 * (0..labels.len())
                    .filter_map(|row| labels.label(row)?.parse::<f64>().ok())
                    .count()
                    > labels.len()
            }
        };
        let simple = simplified(name);
        let describes = DESCRIPTIONS
            .iter()
            .chain(&SAMPLE_NAMES)
            .chain(&SUBJECT_NAMES)
            .any(|known| *known == simple)
            || simple.ends_with("_id");
        !describes && table.column(name).map_or(true, numbers)
    };
    table.names().filter(|name| !used.contains(name)).map(str::to_owned).partition(is_candidate)
}

/// The column that makes a table long, also when it is spelled `Cell type` or `celltype`.
pub(super) fn series_column<'a>(table: &'a Annotations, layout: &Layout) -> Option<&'a str> {
    let bare = |name: &str| simplified(name).replace('_', "");
    table
        .resolve(&layout.series)
        .or_else(|| table.names().find(|name| bare(name) == bare(&layout.series)))
}

pub(super) fn value_column(
    table: &Annotations,
    layout: &Layout,
    used: &[&str],
) -> Result<String, Error> {
    let (mut numeric, others) = candidates(table, used);
    if numeric.is_empty() {
        // In a long table these names mean the count.
        numeric.extend(
            others.into_iter().filter(|name| ["n", "n_cells"].contains(&&*simplified(name))),
        );
    }
    match (&layout.value, &numeric[..]) {
        (Some(name), _) | (None, [name]) => Ok(name.clone()),
        _ => Err(Error::ValueColumn { candidates: numeric }),
    }
}
