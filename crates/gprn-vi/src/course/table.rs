//! Makes courses from a wide table, a long table or a list of items.

use std::collections::BTreeMap;

use mcp_core::Annotations;
use nalgebra::DMatrix;

use super::{
    Course, Layout, Values,
    kinds::{check_alike, recognise},
    layout::{Keys, candidates, complete_labels, complete_numbers, series_column, value_column},
};
use crate::{Data, Error, Note};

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
