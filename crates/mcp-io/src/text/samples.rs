//! Joins tables to cells by their samples.

use std::collections::{HashMap, HashSet};

use mcp_core::{Cells, Error, Role};

use super::{barcodes, columns, grid::Grid};
use crate::Problem;

/// Whether a name holds a label as whole words, as `GSM123_P1_pre` holds `P1_pre` but not `P`.
fn holds(name: &str, label: &str) -> bool {
    let is_word = |letter: char| letter.is_alphanumeric();
    !label.is_empty()
        && name.match_indices(label).any(|(at, _)| {
            !name[..at].ends_with(is_word) && !name[at + label.len()..].starts_with(is_word)
        })
}

/// The column whose labels tell most samples apart, and each sample's label there: itself, or else the longest that its name holds.
fn labels_of<'a>(table: &'a Grid, samples: &[String]) -> Option<(usize, Vec<Option<&'a str>>)> {
    let mut best: Option<(usize, usize, Vec<Option<&str>>)> = None;
    for column in 0..table.header.len() {
        let labels: HashSet<&str> =
            table.rows.iter().map(|row| row.fields[column].as_str()).collect();
        let label = |sample: &String| {
            let within = || {
                labels
                    .iter()
                    .filter(|label| holds(sample, label))
                    .max_by_key(|label| (label.len(), **label))
            };
            labels.get(sample.as_str()).or_else(within).copied()
        };
        let found: Vec<Option<&str>> = samples.iter().map(label).collect();
        let count = HashSet::<_>::from_iter(found.iter().flatten()).len();
        // Two samples with one label means that the column is about something else, such as their donor.
        if count == found.iter().flatten().count() && count > best.as_ref().map_or(0, |best| best.0)
        {
            best = Some((count, column, found));
        }
    }
    best.map(|(_, column, found)| (column, found))
}

/// Adds the columns of a table with a row for each sample. Every sample must have one.
pub(super) fn join<'a>(
    cells: Cells<'a>,
    table: &Grid,
    column: Option<&str>,
) -> Result<Cells<'a>, Problem> {
    let own = cells.annotations();
    let column = match column.filter(|name| own.resolve(name).is_some()) {
        Some(name) => name,
        None => Role::Sample.find(own)?.unwrap_or("sample"),
    };
    let samples = own.factor(column)?;
    let no_column =
        || Problem::NoSamples { samples: samples.levels().iter().take(5).cloned().collect() };
    let (naming, labels) = labels_of(table, samples.levels()).ok_or_else(no_column)?;
    let listed: Vec<String> = table.rows.iter().map(|row| row.fields[naming].clone()).collect();
    Error::check_unique("sample in the table", &listed)?;
    let positions: HashMap<&str, usize> = listed.iter().map(String::as_str).zip(0..).collect();
    let mut rows = Vec::new();
    for (sample, label) in samples.levels().iter().zip(labels) {
        rows.push(
            label
                .map(|label| positions[label])
                .ok_or_else(|| Error::unknown("row for the sample", sample, &listed))?,
        );
    }
    let mut added = columns(table)?.select(&Vec::from_iter(
        samples.codes().map(|code| code.map_or(usize::MAX, |code| rows[code])),
    ));
    added.remove(&table.header[naming]);
    Ok(cells.with_annotations(added)?)
}

/// Joins one input's cells to their rows in a table of all cells: the rows that a column gives to that sample,
/// or those whose barcode has the sample's name before or after it, or else all rows.
pub(super) fn join_part<'a>(
    cells: Cells<'a>,
    table: &Grid,
    sample: &str,
    samples: &[String],
) -> Result<Cells<'a>, Problem> {
    let position = samples.iter().position(|known| known == sample).unwrap_or(0);
    if let Some((column, labels)) =
        labels_of(table, samples).filter(|(_, labels)| labels.iter().all(Option::is_some))
    {
        let rows: Vec<usize> = (0..table.rows.len())
            .filter(|&row| Some(table.rows[row].fields[column].as_str()) == labels[position])
            .collect();
        return join_spelled(
            cells,
            &table.select(&rows),
            &[sample, labels[position].unwrap_or(sample)],
        );
    }
    join_spelled(cells, table, &[sample])
}

fn join_spelled<'a>(
    cells: Cells<'a>,
    table: &Grid,
    samples: &[&str],
) -> Result<Cells<'a>, Problem> {
    let mut spellings = Vec::new();
    for sample in samples {
        for separator in ['_', '-'] {
            spellings.extend([
                (format!("{sample}{separator}"), String::new()),
                (String::new(), format!("{separator}{sample}")),
            ]);
        }
    }
    let spell = |(before, after): &(String, String)| {
        Vec::from_iter(cells.names().iter().map(|name| format!("{before}{name}{after}")))
    };
    let found =
        spellings.iter().find(|spelling| barcodes::Match::best(table, &spell(spelling)).count > 0);
    let Some(spelling) = found else { return barcodes::join(cells, table) };
    let joined = barcodes::join(cells.clone().with_names(spell(spelling))?, table)?;
    let plain: Vec<String> = joined
        .names()
        .iter()
        .map(|name| name[spelling.0.len()..name.len() - spelling.1.len()].to_owned())
        .collect();
    Ok(joined.with_names(plain)?)
}
