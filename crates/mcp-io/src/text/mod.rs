//! Tables in delimited text.

mod barcodes;
mod dense;
pub(crate) mod gene_names;
mod gmt;
mod grid;
mod head;
pub(crate) mod market;
mod numbers;
mod pairs;
mod prior;
mod samples;
mod workbook;

use std::{io::Read, path::Path};

use mcp_core::{Annotations, Cells, Column, Factor, Prior, Source, names};

use crate::{Error, Problem, error::at};
pub use gmt::read_gmt;
use grid::Grid;
pub(crate) use grid::{check_decoded, clean, csv_reader, decode};
use numbers::{Field, Notation};
pub use pairs::PairFile;

/// A table with more columns of numbers than this, and more fields than that, is an expression
/// matrix. The largest wide time table that can be fitted has 1.5 million fields.
const MATRIX_COLUMNS: usize = 100;
const MATRIX_FIELDS: usize = 5_000_000;
/// A table of cells may hold many scores, so only this many columns of numbers make it a matrix.
const MATRIX_COLUMNS_BESIDE_CELLS: usize = 1000;

/// A file's text as UTF-8, unpacked if its name ends in `.gz`. A workbook gives a sheet.
pub(crate) fn open(path: &Path) -> Result<impl Read + use<>, Problem> {
    let is_packed = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"));
    let bytes: Box<dyn Read> = match workbook::locate(path) {
        Some((book, sheet)) => Box::new(std::io::Cursor::new(workbook::text(&book, sheet)?)),
        None if is_packed => {
            Box::new(flate2::read::MultiGzDecoder::new(std::fs::File::open(path)?))
        }
        None => Box::new(std::fs::File::open(path)?),
    };
    Ok(grid::transcoded(bytes))
}

/// A table of delimited text, as spreadsheets, R and pandas write it.
///
/// The delimiter is a comma, semicolon, tab, bar or space. The text is UTF-8, or UTF-16 with a
/// byte-order mark. Empty rows, and titles above the header, are skipped. Numbers may have a
/// decimal comma, grouped thousands or a percent sign; a file that leaves `1,234` ambiguous is
/// refused. A row of types or units below the header is skipped. At most 1 GB is read.
///
/// ```
/// let table = mcp_io::TextTable::from_reader("counts.csv", "Experiment 1\n\ntime;T\n0,5;12\n".as_bytes())?;
/// assert_eq!(*table.columns()?.numbers("time")?, [0.5]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TextTable {
    path: std::path::PathBuf,
    grid: Grid,
}

impl std::fmt::Debug for TextTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TextTable")
            .field("path", &self.path)
            .field("header", &self.grid.header)
            .finish_non_exhaustive()
    }
}

impl TextTable {
    /// Reads a file, which is gzipped if its name ends in `.gz`, or a workbook. `book.xlsx#Counts` names a sheet.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::read(path, open(path).map_err(at(path))?, MATRIX_COLUMNS)
    }

    /// Reads a table of cells.
    pub(crate) fn open_cells(path: &Path) -> Result<Self, Error> {
        Self::read(path, open(path).map_err(at(path))?, MATRIX_COLUMNS_BESIDE_CELLS)
    }

    /// Reads any source. Errors call it `name`.
    pub fn from_reader(name: impl AsRef<Path>, reader: impl Read) -> Result<Self, Error> {
        Self::read(name.as_ref(), grid::transcoded(reader), MATRIX_COLUMNS)
    }

    fn read(path: &Path, text: impl Read, most_numeric: usize) -> Result<Self, Error> {
        let refuse_matrix = |first_rows: &Grid, lines: usize| {
            let columns = first_rows.numeric_columns();
            if columns > most_numeric && columns.saturating_mul(lines) > MATRIX_FIELDS {
                return Err(Problem::IsMatrix { columns, lines });
            }
            Ok(())
        };
        Ok(Self { grid: Grid::read(text, refuse_matrix).map_err(at(path))?, path: path.into() })
    }

    /// The columns, each numeric if all that it holds are numbers and [gaps](names::is_gap). This is
    /// how time tables are read.
    pub fn columns(&self) -> Result<Annotations, Error> {
        let columns = columns(&self.grid).map_err(at(&self.path))?;
        Ok(columns.with_source(Source::of_path(&self.path)))
    }

    /// A prior: a matrix with labelled targets in its rows and sources in its columns, or a list
    /// with the columns `source` and `target`.
    ///
    /// A matrix whose corner starts with a word such as `source` or `from` has sources in its rows. Any value above zero allows an
    /// edge, in a matrix or in a list's column `allowed`, `value`, `weight` or `prior`.
    pub fn prior(&self) -> Result<Prior, Error> {
        prior::prior(&self.grid).map_err(at(&self.path))
    }

    /// The text matrix of the cells in this table.
    pub(crate) fn read_matrix(&self, path: &Path) -> Result<Cells<'static>, Error> {
        open(path).and_then(|text| dense::read(text, &self.grid)).map_err(at(path))
    }

    pub(crate) fn join<'a>(&self, cells: Cells<'a>) -> Result<Cells<'a>, Error> {
        barcodes::join(cells, &self.grid).map_err(at(&self.path))
    }

    /// The same for the cells of one of several inputs, whose barcodes may repeat between them.
    pub(crate) fn join_part<'a>(
        &self,
        cells: Cells<'a>,
        sample: &str,
        samples: &[String],
    ) -> Result<Cells<'a>, Error> {
        samples::join_part(cells, &self.grid, sample, samples).map_err(at(&self.path))
    }

    /// Gives each cell the row of its sample.
    pub(crate) fn join_samples<'a>(
        &self,
        cells: Cells<'a>,
        column: Option<&str>,
    ) -> Result<Cells<'a>, Error> {
        samples::join(cells, &self.grid, column).map_err(at(&self.path))
    }
}

fn columns(grid: &Grid) -> Result<Annotations, Problem> {
    let (notation, mut table) = (Notation::of(grid), Annotations::new(grid.rows.len()));

    let column = |index: usize| -> Result<Column, Problem> {
        let fields = grid
            .rows
            .iter()
            .map(|row| notation.read(&row.fields[index], row.line))
            .collect::<Result<Vec<_>, _>>()?;
        // Labels such as `5%` beside `control` keep their spelling, unless it reads as another number.
        let words = fields.iter().filter(|field| matches!(field, Field::Text)).count();
        let is_text = |label: &str| 5 * words > fields.len() && label.parse::<f64>().is_err();
        let has_numbers = fields.iter().any(|field| matches!(field, Field::Number(_)));
        let numbers = fields.iter().zip(&grid.rows).map(|(field, row)| match *field {
            Field::Number(number) => Some(number),
            Field::Missing => Some(f64::NAN),
            Field::Text => (has_numbers && names::is_gap(&row.fields[index])).then_some(f64::NAN),
        });
        Ok(
            match numbers
                .collect::<Option<Vec<f64>>>()
                .filter(|numbers| !are_labels(grid, index, numbers))
            {
                Some(numbers) => Column::Numeric(numbers),
                // Numbers get one spelling, so that a column with a stray word can still be seen to hold them.
                None => Column::Categorical(Factor::from_labels(
                    fields.iter().zip(grid.labels(index)?).map(|(field, label)| match field {
                        Field::Number(number)
                            if label.parse() != Ok(*number) && !is_text(label) =>
                        {
                            number.to_string()
                        }
                        Field::Missing => String::new(),
                        _ => label.into(),
                    }),
                )),
            },
        )
    };
    // A remark that cannot be read stops only those who ask for its column.
    for (index, name) in grid.header.iter().enumerate() {
        match column(index) {
            Ok(column) => table.insert(name, column)?,
            Err(cause) => table.insert_unreadable(name, cause.to_string()),
        }
    }
    Ok(table)
}

/// Whether reading a column as numbers would lose what its spelling says: `01`, `1.1` beside
/// `1.10`, or the last digits of a 64-bit id. As labels, they can still be asked for as numbers.
fn are_labels(grid: &Grid, column: usize, numbers: &[f64]) -> bool {
    let mut spellings = std::collections::HashMap::new();
    grid.rows
        .iter()
        .map(|row| &row.fields[column])
        .zip(numbers)
        .filter(|(_, number)| !number.is_nan())
        .any(|(field, number)| {
            matches!(field.as_bytes(), [b'0', b'0'..=b'9', ..])
                || field.parse::<i128>().is_ok_and(|whole| whole.unsigned_abs() > crate::MOST_EXACT)
                || *spellings.entry(number.to_bits()).or_insert(field) != field
        })
}
