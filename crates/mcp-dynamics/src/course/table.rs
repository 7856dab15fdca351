//! Makes courses from a wide table, a long table or a list of items.

use std::collections::BTreeMap;

use gprn_vi::Data;
use mcp_core::{Annotations, Factor, roles, times::Times};
use nalgebra::DMatrix;

use super::{
    Course, Layout, Values,
    kinds::{check_alike, recognise},
    layout::{Keys, candidates, complete_labels, complete_numbers, is_no_series, value_column},
};
use crate::{Error, Note};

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
        with_times(table, layout, |table| Self::from_numbers(table, layout))
    }

    fn from_numbers(table: &Annotations, layout: &Layout) -> Result<Vec<Self>, Error> {
        if let Some(series) = table.resolve(&layout.series) {
            return Self::from_long(table, layout, series, true);
        }
        let rows = Vec::from_iter(0..table.rows());
        let keys = Keys::new(table, layout, &rows)?;
        let (mut names, mut left_out) = candidates(table, &keys.used);
        let unassigned = left_out.iter().filter(|name| is_no_series(name)).cloned();
        let known_names = names.iter().chain(&layout.chosen).cloned().chain(unassigned).collect();
        let summed = names
            .iter()
            .chain(left_out.iter().filter(|name| roles::is_unassigned(name) && !name.is_empty()));
        let all: Vec<_> = summed.flat_map(|name| table.numbers(name)).collect();
        let are_percentages =
            are_percentages(DMatrix::from_fn(rows.len(), all.len(), |row, series| {
                all[series][row]
            }));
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
        if let Some(total) = sum_of_others(&values).filter(|_| layout.chosen.is_empty()) {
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
            table,
            &keys,
            layout.values,
            layout.as_given,
        )
    }

    /// One course per group, by counting the rows of each series in each sample: one row is one
    /// item, such as a cell.
    pub fn from_items(items: &Annotations, layout: &Layout) -> Result<Vec<Self>, Error> {
        with_times(items, layout, |items| Self::from_long(items, layout, &layout.series, false))
    }

    fn from_long(
        table: &Annotations,
        layout: &Layout,
        series: &str,
        has_values: bool,
    ) -> Result<Vec<Self>, Error> {
        let labels = table.factor(series)?;
        if has_values && layout.chosen.is_empty() {
            complete_labels(table, series, &Vec::from_iter(0..table.rows()))?;
        }
        let mut names = layout.chosen.clone();
        if names.is_empty() {
            names.extend(labels.levels().iter().filter(|label| !is_no_series(label)).cloned());
        }
        mcp_core::Error::check_unique("series", &names)?;
        names.sort();
        if let Some(name) = names.iter().find(|name| labels.position(name).is_none()) {
            return Err(mcp_core::Error::unknown("series", name, labels.levels()).into());
        }
        // A table's other series still say which samples exist, and what its numbers are.
        let mut chosen: Vec<usize> =
            names.iter().filter_map(|name| labels.position(name)).collect();
        let is_summed = |code: &usize| has_values && !roles::is_total(&labels.levels()[*code]);
        let slot =
            |row: usize| labels.code(row).filter(|code| is_summed(code) || chosen.contains(code));
        let rows: Vec<usize> = (0..table.rows()).filter(|&row| slot(row).is_some()).collect();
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
        let filled = values.map(Option::unwrap_or_default);
        let mut notes = Vec::from_iter(unassigned(&labels, &names, has_values));
        if let Some(total) = sum_of_others(&filled.select_columns(&chosen))
            .filter(|_| has_values && layout.chosen.is_empty())
        {
            notes.push(Note::SeriesLeftOut { names: vec![names.remove(total)] });
            chosen.remove(total);
        }
        let are_percentages = are_percentages(filled);
        let values = values.select_columns(&chosen);
        let count = values.iter().filter(|value| value.is_none()).count();
        notes.extend((has_values && count > 0).then_some(Note::AbsentAsZero { count }));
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
        .split(table, &keys, kind, layout.as_given)
    }
}

/// Reads courses from the table with its times as numbers, in the layout's column.
fn with_times(
    table: &Annotations,
    layout: &Layout,
    read: impl Fn(&Annotations) -> Result<Vec<Course>, Error>,
) -> Result<Vec<Course>, Error> {
    let column = layout.time_column(table)?;
    let mut table = table.clone();
    // A spreadsheet's rows of sums have a word such as `Total` for their time.
    if let mcp_core::Column::Categorical(times) = table.column(column)? {
        table = table.select(&Vec::from_iter(
            (0..table.rows()).filter(|&row| !times.label(row).is_some_and(roles::is_total)),
        ));
    }
    let Times { values, unit, .. } = Times::read(&table, column)?;
    table.remove(column);
    table.insert(&layout.time, values)?;
    let mut courses = read(&table).map_err(|error| match error {
        Error::Missing { column: named, row } if named == layout.time => {
            Error::Missing { column: column.into(), row }
        }
        other => other,
    })?;
    if unit.is_some() || !column.eq_ignore_ascii_case(&layout.time) {
        courses.iter_mut().for_each(|course| {
            course.notes.push(Note::Times { column: column.into(), unit: unit.clone() })
        });
    }
    Ok(courses)
}

/// The column that is the sum of at least two others, whatever it is called.
fn sum_of_others(values: &DMatrix<f64>) -> Option<usize> {
    let totals = values.column_sum();
    let is_total = |&series: &usize| {
        values
            .column(series)
            .iter()
            .zip(&totals)
            .all(|(value, total)| (2.0 * value - total).abs() <= 1e-6 * total.abs())
    };
    (0..values.ncols()).find(is_total).filter(|_| values.ncols() > 2)
}

fn are_percentages(mut values: DMatrix<f64>) -> bool {
    if let Some(total) = sum_of_others(&values) {
        values = values.remove_column(total);
    }
    recognise(&values) == Values::Percentages
}

/// What was left out for naming no series.
fn unassigned(labels: &Factor, names: &[String], has_values: bool) -> Option<Note> {
    let kept =
        labels.without(|label| is_no_series(label) && !names.iter().any(|name| name == label));
    let names: Vec<String> =
        labels.levels().iter().filter(|label| kept.position(label).is_none()).cloned().collect();
    let count = kept.codes().filter(Option::is_none).count();
    match has_values {
        true => (!names.is_empty()).then_some(Note::SeriesLeftOut { names }),
        false => (count > 0).then_some(Note::Unassigned { count, labels: names }),
    }
}

impl Tabulated {
    fn split(
        self,
        table: &Annotations,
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
            source: table.source().clone(),
            subject_column: keys.subject_column.map(Into::into),
            times: rows.iter().map(|&row| keys.times[row] + 0.0).collect(),
            subjects: rows.iter().map(|&row| keys.code(1, row)).collect(),
            names,
            known_names,
            values,
            kind,
            is_kind_guessed: given.is_none(),
            are_scores: false,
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
