//! Joins a table of cells to a matrix by barcode.

use std::collections::{HashMap, HashSet};

use mcp_core::{Cells, Error, Matrix, Role, names};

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

/// Whether a column holds the row numbers that R and pandas write: rising whole numbers without a
/// real name. They say where a row once stood, and not which cell it is.
fn holds_row_numbers(table: &Grid, column: usize) -> bool {
    const UNNAMED: [&str; 7] = ["", "1", "index", "row", "unnamed:0", "v1", "x"];
    let mut last = None;
    UNNAMED.contains(&names::plain(&table.header[column]).as_str())
        && table.rows.iter().all(|row| {
            let number = row.fields[column].parse::<usize>().ok();
            number <= Some(Matrix::MOST_LINES) && number > std::mem::replace(&mut last, number)
        })
}

/// The column of a table that names the most of some cells.
#[derive(Default)]
pub(super) struct Match {
    pub column: usize,
    pub count: usize,
    is_loose: bool,
    /// Another column that names as many, in other rows.
    rival: Option<usize>,
}

impl Match {
    fn key(&self, barcode: &str) -> String {
        if self.is_loose { loose(barcode) } else { barcode.into() }
    }

    /// Exact spelling wins over loose.
    pub fn best(table: &Grid, names: &[String]) -> Self {
        // Barcodes are all different, which rules out most columns after a few rows.
        let could_be_barcodes = |&column: &usize| {
            let first: HashSet<_> =
                table.rows.iter().take(50).map(|row| &row.fields[column]).collect();
            2 * first.len() > table.rows.len().min(50) && !holds_row_numbers(table, column)
        };
        let columns: Vec<usize> = (0..table.header.len()).filter(could_be_barcodes).collect();
        let mut best = Self::default();
        for is_loose in [false, true] {
            let spelling = Self { is_loose, ..Self::default() };
            let names: HashSet<_> = names
                .iter()
                .filter(|name| !name.is_empty())
                .map(|name| spelling.key(name))
                .collect();
            for &column in &columns {
                let keys = table.rows.iter().map(|row| spelling.key(&row.fields[column]));
                let count = keys.filter(|key| names.contains(key)).collect::<HashSet<_>>().len();
                let differs =
                    || table.rows.iter().any(|row| row.fields[column] != row.fields[best.column]);
                if count > best.count {
                    best = Self { column, count, is_loose, rival: None };
                } else if count == best.count && is_loose == best.is_loose && differs() {
                    best.rival = Some(column);
                }
            }
            if best.count == names.len().min(table.rows.len()) {
                break;
            }
        }
        best
    }
}

/// The cells that the table lists, with its other columns.
pub(super) fn join<'a>(cells: Cells<'a>, table: &Grid) -> Result<Cells<'a>, Problem> {
    let found = Match::best(table, cells.names());
    let are_numbered = cells.names().iter().all(|name| name.parse::<usize>().is_ok());
    if found.count == 0 && are_numbered && holds_row_numbers(table, 0) {
        return Err(Problem::RowNumbers);
    }
    if found.count == 0 {
        let in_table = table.rows[0].fields.iter().take(3).cloned().collect();
        return Err(Problem::NoBarcodes {
            in_table,
            in_matrix: cells.names().iter().take(3).cloned().collect(),
        });
    }
    if let Some(rival) = found.rival {
        let columns = [found.column, rival].map(|column| table.header[column].clone());
        return Err(Problem::TwoBarcodeColumns { columns });
    }
    if table.has_spare_field && found.column == 0 && !Role::Cell.matches(&table.header[0]) {
        return Err(Problem::SpareField);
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
    // A row that is no cell has no say in whether a column holds numbers.
    let mut columns =
        if absent == 0 { columns(table)?.select(&rows) } else { columns(&table.select(&rows))? };
    columns.remove(&table.header[found.column]);
    Ok(cells.with_annotations(columns)?)
}
