//! Finds the times, samples and series in a wide table, a long table or a list of items.

use std::{borrow::Cow, collections::BTreeMap};

use mcp_core::{Annotations, Column, Factor};
use nalgebra::DMatrix;

use super::{Course, Values};
use crate::{Data, Error, Note};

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
struct Keys<'a> {
    times: Cow<'a, [f64]>,
    /// Group, subject and sample.
    labels: [Option<Cow<'a, Factor>>; 3],
    /// The columns that hold these.
    used: Vec<&'a str>,
}

impl<'a> Keys<'a> {
    fn new(table: &'a Annotations, layout: &'a Layout, rows: &[usize]) -> Result<Self, Error> {
        let named = |given: &'a Option<String>, usual: &[&str]| {
            let found = || {
                usual.iter().find_map(|usual| {
                    table.iter().map(|(name, _)| name).find(|name| simplified(name) == *usual)
                })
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

    fn code(&self, label: usize, row: usize) -> Option<usize> {
        self.labels[label].as_ref()?.code(row)
    }
}

fn complete_numbers<'a>(
    table: &'a Annotations,
    name: &str,
    rows: &[usize],
) -> Result<Cow<'a, [f64]>, Error> {
    let numbers = table.numbers(name)?;
    check_complete(name, rows, |row| numbers[row].is_finite()).map(|()| numbers)
}

fn complete_labels<'a>(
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
fn candidates(table: &Annotations, used: &[&str]) -> (Vec<String>, Vec<String>) {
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
        !describes && table.column(name).is_ok_and(numbers)
    };
    table
        .iter()
        .filter(|(name, _)| !used.contains(name))
        .map(|(name, _)| name.to_owned())
        .partition(is_candidate)
}

/// Samples x series, before they are split into groups.
struct Tabulated {
    names: Vec<String>,
    known_names: Vec<String>,
    /// A row of the table for each sample.
    rows: Vec<usize>,
    values: DMatrix<f64>,
    /// Whether all the series, chosen or not, sum to 100.
    are_percentages: bool,
    notes: Vec<Note>,
}

impl Course {
    /// One course per group, from a wide table (a column per series) or a long one (a row per
    /// sample and series).
    ///
    /// Unless the series are chosen, those of a wide table are its numeric columns, less those
    /// that describe a sample (`age`, `batch`, `replicate` and the like) or sum the others. The
    /// notes list what was left out.
    pub fn from_table(table: &Annotations, layout: &Layout) -> Result<Vec<Self>, Error> {
        if let Some(series) = series_column(table, layout) {
            return Self::from_long(table, layout, series, true);
        }
        let rows = Vec::from_iter(0..table.rows());
        let keys = Keys::new(table, layout, &rows)?;
        let (mut names, mut left_out) = candidates(table, &keys.used);
        let known_names = [&names[..], &layout.chosen].concat();
        let all: Vec<_> = names.iter().flat_map(|name| table.numbers(name)).collect();
        let are_percentages =
            recognise(&DMatrix::from_fn(rows.len(), all.len(), |row, series| all[series][row]))
                == Values::Percentages;
        if !layout.chosen.is_empty() {
            (names, left_out) = (layout.chosen.clone(), Vec::new());
        }
        mcp_core::Error::check_unique("series", &names)?;
        Data::check_size(0, names.len())?;
        names.sort();
        let columns = names
            .iter()
            .map(|name| complete_numbers(table, name, &rows))
            .collect::<Result<Vec<_>, _>>()?;
        let mut values =
            DMatrix::from_fn(rows.len(), names.len(), |row, series| columns[series][row]);
        let totals = values.column_sum();
        let is_total = |&series: &usize| {
            values
                .column(series)
                .iter()
                .zip(&totals)
                .all(|(value, total)| (2.0 * value - total).abs() <= 1e-6 * total.abs())
        };
        if let Some(total) =
            (0..names.len()).find(is_total).filter(|_| layout.chosen.is_empty() && names.len() > 2)
        {
            left_out.push(names.remove(total));
            values = values.remove_column(total);
        }
        if layout.chosen.is_empty() && layout.values.is_none() && !layout.as_given {
            check_alike(&names, &values)?;
        }
        left_out.retain(|name| !name.is_empty());
        let notes = Vec::from_iter(
            (!left_out.is_empty()).then_some(Note::ColumnsLeftOut { columns: left_out }),
        );
        Tabulated { names, known_names, rows, values, are_percentages, notes }.split(
            &keys,
            layout.values,
            layout.as_given,
        )
    }

    /// One course per group, by counting the rows of each series in each sample: one row is one
    /// item, such as a cell.
    pub fn from_items(items: &Annotations, layout: &Layout) -> Result<Vec<Self>, Error> {
        Self::from_long(items, layout, &layout.series, false)
    }

    fn from_long(
        table: &Annotations,
        layout: &Layout,
        series: &str,
        has_values: bool,
    ) -> Result<Vec<Self>, Error> {
        let all = Vec::from_iter(0..table.rows());
        let labels =
            complete_labels(table, series, if layout.chosen.is_empty() { &all } else { &[] })?;
        let mut names =
            if layout.chosen.is_empty() { labels.levels().to_vec() } else { layout.chosen.clone() };
        mcp_core::Error::check_unique("series", &names)?;
        names.sort();
        if let Some(name) = names.iter().find(|name| labels.position(name).is_none()) {
            return Err(mcp_core::Error::unknown("series", name, labels.levels()).into());
        }
        // A table's other series still say which samples exist, and what its numbers are.
        let chosen: Vec<usize> = names.iter().filter_map(|name| labels.position(name)).collect();
        let slot = |row: usize| labels.code(row).filter(|code| has_values || chosen.contains(code));
        let rows: Vec<usize> = all.into_iter().filter(|&row| slot(row).is_some()).collect();
        let mut keys = Keys::new(table, layout, &rows)?;
        keys.used.extend(table.resolve(series));
        let numbers = has_values
            .then(|| complete_numbers(table, &value_column(table, layout, &keys.used)?, &rows))
            .transpose()?;

        let mut samples = BTreeMap::new();
        let key = |row: usize| {
            ((keys.times[row] + 0.0).to_bits(), [0, 1, 2].map(|label| keys.code(label, row)))
        };
        for &row in &rows {
            let next = samples.len();
            samples.entry(key(row)).or_insert((next, row));
        }
        mcp_core::Error::check_limit(
            "samples (distinct times, subjects and samples)",
            samples.len(),
            100_000,
        )?;
        Data::check_size(0, labels.levels().len())?;
        let is_shared = !has_values || names.len() < 2 || samples.len() < rows.len();
        mcp_core::Error::check_setting(
            "sample",
            &keys.used,
            is_shared,
            "shared by a sample's rows; with these columns each row is a sample of its own",
        )?;
        let mut values = DMatrix::from_element(samples.len(), labels.levels().len(), None);
        for (row, series) in rows.iter().filter_map(|&row| Some((row, slot(row)?))) {
            let value = &mut values[(samples[&key(row)].0, series)];
            *value = match (&numbers, *value) {
                (None, count) => Some(count.unwrap_or(0.0) + 1.0),
                (Some(numbers), None) => Some(numbers[row]),
                (Some(_), Some(_)) => {
                    return Err(Error::Repeated {
                        series: labels.levels()[series].clone(),
                        time: keys.times[row],
                        row: row + 1,
                    });
                }
            };
        }
        let are_percentages =
            recognise(&values.map(Option::unwrap_or_default)) == Values::Percentages;
        let values = values.select_columns(&chosen);
        let count = values.iter().filter(|value| value.is_none()).count();
        let notes =
            Vec::from_iter((has_values && count > 0).then_some(Note::AbsentAsZero { count }));
        let mut rows: Vec<usize> = samples.into_values().map(|(_, row)| row).collect();
        rows.sort_unstable();
        let kind = layout.values.or((!has_values).then_some(Values::Counts));
        Tabulated {
            names,
            known_names: labels.levels().to_vec(),
            rows,
            values: values.map(Option::unwrap_or_default),
            are_percentages,
            notes,
        }
        .split(&keys, kind, layout.as_given)
    }
}

/// The column that makes a table long, also when it is spelled `Cell type` or `celltype`.
fn series_column<'a>(table: &'a Annotations, layout: &Layout) -> Option<&'a str> {
    let bare = |name: &str| simplified(name).replace('_', "");
    table.resolve(&layout.series).or_else(|| {
        table.iter().map(|(name, _)| name).find(|name| bare(name) == bare(&layout.series))
    })
}

fn value_column(table: &Annotations, layout: &Layout, used: &[&str]) -> Result<String, Error> {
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

fn recognise(values: &DMatrix<f64>) -> Values {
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
fn check_alike(names: &[String], values: &DMatrix<f64>) -> Result<(), Error> {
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

impl Tabulated {
    fn split(
        self,
        keys: &Keys<'_>,
        given: Option<Values>,
        as_given: bool,
    ) -> Result<Vec<Course>, Error> {
        let Self { names, known_names, rows, values, are_percentages, notes } = self;
        let kind = given.unwrap_or_else(|| {
            if are_percentages { Values::Percentages } else { recognise(&values) }
        });
        let whole = Course {
            group: None,
            times: rows.iter().map(|&row| keys.times[row] + 0.0).collect(),
            subjects: rows.iter().map(|&row| keys.code(1, row)).collect(),
            names,
            known_names,
            values,
            kind,
            notes,
        };
        if given.is_some() || !as_given {
            whole.check_values(given)?;
        }
        let group =
            |&sample: &usize| keys.labels[0].as_ref().and_then(|groups| groups.label(rows[sample]));
        let mut order = Vec::from_iter(0..rows.len());
        order.sort_by(|a, b| {
            let numbers = |&sample: &usize| {
                std::iter::once(whole.times[sample])
                    .chain(whole.values.row(sample).clone_owned().data.as_vec().clone())
            };
            group(a).cmp(&group(b)).then_with(|| {
                numbers(a).partial_cmp(numbers(b)).unwrap_or(std::cmp::Ordering::Equal)
            })
        });
        let groups: Vec<_> = order.chunk_by(|a, b| group(a) == group(b)).collect();
        if groups.is_empty() {
            Data::check_times(&[])?;
        }
        mcp_core::Error::check_limit("groups", groups.len(), 1000)?;
        Ok(groups
            .into_iter()
            .map(|samples| Course {
                group: group(&samples[0]).map(Into::into),
                ..whole.select(samples)
            })
            .collect())
    }
}

impl Course {
    fn check_values(&self, given: Option<Values>) -> Result<(), Error> {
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
