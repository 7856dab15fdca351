//! Which columns of a table mean what.

use std::borrow::Cow;

use mcp_core::{Annotations, Column, ColumnChoice, Factor, Role, names, roles};

use super::Values;
use crate::Error;

/// The plain names of other numeric columns that describe a sample. So does any name that ends in `_id`.
const DESCRIPTIONS: [&str; 29] = [
    "",
    "age",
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
    "minutes",
    "month",
    "n",
    "ncells",
    "rep",
    "replicate",
    "response",
    "sex",
    "time",
    "timepoint",
    "treatment",
    "unnamed:0",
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
    /// The column that tells samples at one time apart.
    pub sample: ColumnChoice,
    /// The column of subjects whose samples are pooled.
    pub subject: ColumnChoice,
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
            sample: ColumnChoice::ByName,
            subject: ColumnChoice::ByName,
            group: None,
            series: "cell_type".into(),
            value: None,
            chosen: Vec::new(),
            values: None,
            as_given: false,
        }
    }
}

impl Layout {
    /// The table's column of times: the one that is named or, in place of `time`, one with another usual name.
    pub(crate) fn time_column<'a>(&self, table: &'a Annotations) -> Result<&'a str, Error> {
        let found = if self.time == "time" {
            mcp_core::times::find(table)?
        } else {
            table.resolve(&self.time)
        };
        Ok(found.ok_or_else(|| mcp_core::Error::unknown("column", &self.time, table.names()))?)
    }
}

/// What identifies each row's sample.
pub(super) struct Keys<'a> {
    pub times: Cow<'a, [f64]>,
    /// Group, subject and sample.
    pub labels: [Option<Cow<'a, Factor>>; 3],
    pub subject_column: Option<&'a str>,
    /// The columns that hold these.
    pub used: Vec<&'a str>,
}

impl<'a> Keys<'a> {
    pub fn new(table: &'a Annotations, layout: &'a Layout, rows: &[usize]) -> Result<Self, Error> {
        let names = [
            layout.group.as_deref(),
            layout.subject.find(Role::Donor, table)?,
            layout.sample.find(Role::Sample, table)?,
        ];
        let times = complete_numbers(table, &layout.time, rows)?;
        let mut labels = [None, None, None];
        for (label, name) in labels.iter_mut().zip(names) {
            *label = name.map(|name| complete_labels(table, name, rows)).transpose()?;
        }
        Ok(Self {
            times,
            labels,
            subject_column: names[1],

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
        let describes = DESCRIPTIONS.contains(&names::plain(name).as_str())
            || [Role::Sample, Role::Donor, Role::Batch].iter().any(|role| role.matches(name))
            || name.trim().to_lowercase().replace([' ', '.', '-'], "_").ends_with("_id")
            || is_no_series(name);
        !describes && table.column(name).map_or(true, numbers)
    };
    table.names().filter(|name| !used.contains(name)).map(str::to_owned).partition(is_candidate)
}

/// Whether a label is that of a sum, or of cells without a type.
pub(super) fn is_no_series(label: &str) -> bool {
    roles::is_total(label) || roles::is_unassigned(label)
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
            others.into_iter().filter(|name| ["n", "ncells"].contains(&&*names::plain(name))),
        );
    }
    match (&layout.value, &numeric[..]) {
        (Some(name), _) | (None, [name]) => Ok(name.clone()),
        _ => Err(Error::ValueColumn { candidates: numeric }),
    }
}
