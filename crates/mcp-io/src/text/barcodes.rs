//! Joins a table of cells to a matrix by barcode.

use std::collections::HashMap;

use mcp_core::{Cells, Error};

use super::{columns, grid::Grid};
use crate::Problem;

/// A barcode as it is after the changes that tools make: R turns `-` into `.` and puts `X` before a
/// digit, and many tools drop Cell Ranger's `-1`.
fn loose(barcode: &str) -> String {
    let bare = barcode
        .strip_prefix('X')
        .filter(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
        .unwrap_or(barcode);
    let dotted: String = bare
        .chars()
        .map(|letter| if letter.is_alphanumeric() || letter == '_' { letter } else { '.' })
        .collect();
    dotted.strip_suffix(".1").unwrap_or(&dotted).into()
}

/// The column of a table that names the most of some cells.
pub(super) struct Match {
    pub column: usize,
    pub count: usize,
    is_loose: bool,
}

impl Match {
    fn key(&self, barcode: &str) -> String {
        if self.is_loose { loose(barcode) } else { barcode.into() }
    }

    /// The earliest column wins a tie, and exact spelling wins over loose.
    pub fn best(table: &Grid, names: &[String]) -> Self {
        let mut best = Self { column: 0, count: 0, is_loose: false };
        for is_loose in [false, true] {
            let mut trial = Self { column: 0, count: 0, is_loose };
            let names: std::collections::HashSet<_> =
                names.iter().filter(|name| !name.is_empty()).map(|name| trial.key(name)).collect();
            for column in 0..table.header.len() {
                // Barcodes are all different, which rules out most columns after a few rows.
                let first = std::collections::HashSet::<&String>::from_iter(
                    table.rows.iter().take(50).map(|row| &row.fields[column]),
                );
                if 2 * first.len() > table.rows.len().min(50)
                    && best.count < names.len().min(table.rows.len())
                {
                    let keys = std::collections::HashSet::<String>::from_iter(
                        table.rows.iter().map(|row| trial.key(&row.fields[column])),
                    );
                    (trial.column, trial.count) = (column, keys.intersection(&names).count());
                    if trial.count > best.count {
                        best = Self { ..trial };
                    }
                }
            }
        }
        best
    }
}

/// The cells that the table lists, with its other columns.
pub(super) fn join<'a>(cells: Cells<'a>, table: &Grid) -> Result<Cells<'a>, Problem> {
    let found = Match::best(table, cells.names());
    if found.count == 0 {
        let in_table = table.rows[0].fields.iter().take(3).cloned().collect();
        return Err(Problem::NoBarcodes {
            in_table,
            in_matrix: cells.names().iter().take(3).cloned().collect(),
        });
    }
    let [listed, own] =
        [table.labels(found.column)?, cells.names().iter().map(String::as_str).collect()]
            .map(|names| Vec::from_iter(names.into_iter().map(|name| found.key(name))));
    Error::check_unique("barcode in the table", &listed)?;
    let row_of: HashMap<&String, usize> = listed.iter().zip(0..).collect();
    let (kept, rows): (Vec<usize>, Vec<usize>) =
        own.iter().enumerate().filter_map(|(cell, name)| Some((cell, *row_of.get(name)?))).unzip();
    Error::check_unique(
        "barcode in the matrix",
        &Vec::from_iter(kept.iter().map(|&cell| own[cell].clone())),
    )?;

    let (unlisted, absent) = (cells.len() - kept.len(), listed.len() - kept.len());
    let mut cells = if unlisted == 0 {
        cells
    } else {
        cells.select(&kept, &Vec::from_iter(0..cells.genes().len()))?
    };
    if unlisted + absent > 0 {
        cells = cells.with_remark(format!(
            "{} cells are in both the matrix and the table. {unlisted} are only in the matrix and {absent} only in the table; those were left out.",
            kept.len()
        ));
    }
    let mut columns = columns(table)?;
    columns.remove(&table.header[found.column]);
    Ok(cells.with_annotations(columns.select(&rows))?)
}
