//! Finds the table in a delimited text file.

use std::{collections::BTreeMap, io::Read};

use mcp_core::names;

use super::{head::Head, numbers::is_number};
use crate::{Problem, csv_out::looks_like_formula};

/// Above a table of two million cells, and far above any time table, prior or list of pairs.
pub(super) const MOST_BYTES: usize = 1 << 30;

const MOST_COLUMNS: usize = 10_000;

/// A header and equally wide rows, trimmed.
pub(super) struct Grid {
    pub header: Vec<String>,
    pub rows: Vec<Row>,
    pub delimiter: u8,
    /// The number of the header's last row among the file's records, from 1.
    pub header_record: usize,
    /// The fields in a row of the file, and the position of each column among them.
    pub width: usize,
    pub positions: Vec<usize>,
    /// Whether every row has one more field than the header, and that is empty.
    pub has_spare_field: bool,
}

#[derive(Clone)]
pub(super) struct Row {
    /// The line of the file, from 1.
    pub line: usize,
    record: usize,
    pub fields: Vec<String>,
}

impl Row {
    /// The fields up to the last that is not empty.
    fn width(&self) -> usize {
        self.fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1)
    }

    fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }
}

impl Grid {
    /// `check` sees the table's first rows and its number of lines, before all of it is parsed.
    pub fn read(
        reader: impl Read,
        check: impl Fn(&Self, usize) -> Result<(), Problem>,
    ) -> Result<Self, Problem> {
        let head = Head::read(reader)?;
        let first_rows = head.grid();
        if let Ok(first_rows) = &first_rows {
            mcp_core::Error::check_limit("columns", first_rows.header.len(), MOST_COLUMNS)?;
        }
        let text = decode(head.whole())?;
        if let Ok(first_rows) = &first_rows {
            check(first_rows, text.bytes().filter(|&byte| byte == b'\n').count())?;
        }
        let grid = Self::parse(&text)?;
        mcp_core::Error::check_unique("column", &grid.header)?;
        Ok(grid)
    }

    /// Names may repeat, as genes do.
    pub fn parse(text: &str) -> Result<Self, Problem> {
        if ["PK\x03\x04", "\u{fffd}\u{fffd}\x11", "\x1f\u{fffd}", "\u{fffd}HDF"]
            .iter()
            .any(|magic| text.starts_with(magic))
        {
            return Err(Problem::NotText);
        }
        let delimiter = delimiter(text);
        let mut rows: Vec<Row> = records(text, delimiter)
            .filter(|row| row.filled() > 0 && row.fields[0] != "sep=")
            .collect();
        let (width, _) = commonest(rows.iter().map(Row::width));
        let start = header_position(&rows, width).ok_or(Problem::NoTable)?;
        let mut header = rows.drain(..=start).next_back().ok_or(Problem::NoTable)?;
        rows.retain(|row| !(row.fields[0].starts_with('#') && row.filled() < width.min(3)));
        if rows.is_empty() {
            return Err(Problem::NoTable);
        }
        let named = header.fields.len();
        let has_extra_field = header.filled() == named
            && rows.iter().all(|row| row.fields.len() > named && row.width() <= named + 1);
        let has_spare_field = has_extra_field && rows.iter().all(|row| row.width() <= named);
        if has_extra_field && !has_spare_field {
            // R's write.table gives its row names no header.
            header.fields.insert(0, String::new());
        }
        if has_spare_field
            && rows.iter().zip(1..).all(|(row, number)| row.fields[0].parse() == Ok(number))
        {
            return Err(Problem::SpareField);
        }
        let width = header.width();
        for row in &mut rows {
            if row.width() > width || row.fields.len() < width {
                return Err(Problem::Ragged {
                    line: row.line,
                    found: row.fields.len(),
                    expected: width,
                });
            }
            row.fields.truncate(width);
        }
        header.fields.truncate(width);
        while is_second_header(&rows) {
            header.record = rows.remove(0).record;
        }
        header.fields.iter().try_for_each(|name| check_decoded(name, header.line))?;
        let is_used = |&column: &usize| {
            !header.fields[column].is_empty()
                || rows.iter().any(|row| !row.fields[column].is_empty())
        };
        let positions: Vec<usize> = (0..width).filter(is_used).collect();
        for row in rows.iter_mut().chain([&mut header]).filter(|_| positions.len() < width) {
            row.fields =
                positions.iter().map(|&column| std::mem::take(&mut row.fields[column])).collect();
        }
        Ok(Self {
            header: header.fields,
            rows,
            delimiter,
            header_record: header.record,
            width,
            positions,
            has_spare_field,
        })
    }

    /// The columns in which every field is a number or a gap.
    pub fn numeric_columns(&self) -> usize {
        (0..self.header.len()).filter(|&column| holds_numbers(&self.rows, column)).count()
    }

    /// Keeps the given rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            header: self.header.clone(),
            rows: rows.iter().map(|&row| self.rows[row].clone()).collect(),
            positions: self.positions.clone(),
            ..*self
        }
    }

    /// The same as [`find`](Self::find), with an error that lists the columns.
    pub fn require(&self, names: &[&str]) -> Result<usize, Problem> {
        Ok(self
            .find(names)
            .ok_or_else(|| mcp_core::Error::unknown("column", names[0], &self.header))?)
    }

    /// The position of the first of these columns that exists, however it is spelled.
    pub fn find(&self, wanted: &[&str]) -> Option<usize> {
        wanted.iter().find_map(|name| names::find(self.header.iter().map(String::as_str), name))
    }

    /// A column's labels.
    pub fn labels(&self, column: usize) -> Result<Vec<&str>, Problem> {
        self.rows
            .iter()
            .map(|row| {
                check_decoded(&row.fields[column], row.line).map(|()| row.fields[column].as_str())
            })
            .collect()
    }
}

/// The delimiter that gives most lines the same number of fields. Another one may stand inside
/// every label, but is then missing from the header. Commas lose a tie to tabs and semicolons,
/// because they may be decimal marks.
fn delimiter(text: &str) -> u8 {
    // Spaces are in many labels and titles, so they compete only between quotes, as R writes them.
    let is_quoted =
        text.starts_with('"') && text.lines().take(2).any(|line| line.contains("\" \""));
    let mut best = (b' ', 0);
    for delimiter in [b'\t', b';', b',', b' ', b'|'] {
        let first_rows = records(text, delimiter).take(200).filter(|row| row.filled() > 0);
        let lengths: Vec<usize> = first_rows.map(|row| row.fields.len()).collect();
        let (usual, count) = commonest(lengths.iter().copied());
        let lacks_row_names = usual > 2 && lengths.first() == Some(&(usual - 1));
        let score = count + usize::from(lacks_row_names && delimiter != b',');
        if score > best.1 && (delimiter != b' ' || is_quoted) {
            best = (delimiter, score);
        }
    }
    best.0
}

/// A title fills few of the usual `width` of fields. A header may leave one empty, above the row names.
fn header_position(rows: &[Row], width: usize) -> Option<usize> {
    let is_header = |row: &Row| {
        let is_full = row.filled() + 1 >= width || 2 * row.filled() > width;
        let has_two_columns = row.filled() >= 2 || (width == 2 && row.width() == 2);
        is_full && has_two_columns && !row.fields[0].starts_with("# ")
    };
    let start = rows.iter().position(is_header)?;
    // R's header for one column looks like a title. The next row is data if its label comes again.
    let is_data =
        || rows[start + 1..].iter().any(|row| row.fields.get(1) == rows[start].fields.get(1));
    let follows_one_name = width == 2 && start > 0 && rows[start - 1].fields.len() == 1;
    Some(start - usize::from(follows_one_name && is_data()))
}

/// Whether the first row gives the columns' types or units: it has no number, and has words above
/// columns of numbers.
fn is_second_header(rows: &[Row]) -> bool {
    let [first, below @ ..] = rows else { return false };
    let is_word_above_numbers =
        |(column, field): (usize, &String)| !names::is_gap(field) && holds_numbers(below, column);
    below.len() >= 3
        && !first.fields.iter().any(|field| is_number(field))
        && first.fields.iter().enumerate().any(is_word_above_numbers)
}

fn holds_numbers(rows: &[Row], column: usize) -> bool {
    let fields = || rows.iter().map(|row| row.fields[column].as_str());
    fields().all(|field| is_number(field) || names::is_gap(field)) && fields().any(is_number)
}

/// UTF-8 text, from UTF-8 or from UTF-16 with a byte-order mark.
pub(super) fn transcoded(reader: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .utf8_passthru(true)
        .build(reader)
}

pub(crate) fn decode(reader: impl Read) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    reader.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    mcp_core::Error::check_limit("or more bytes of text", bytes.len(), MOST_BYTES)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// A label that was not UTF-8 would be garbled, and then match nothing.
pub(crate) fn check_decoded(label: &str, line: usize) -> Result<(), Problem> {
    if label.contains([char::REPLACEMENT_CHARACTER, '\0']) {
        Err(Problem::Encoding { line })
    } else {
        Ok(())
    }
}

pub(crate) fn csv_reader<R: Read>(delimiter: u8, reader: R) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(reader)
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let reader = csv_reader(delimiter, text.as_bytes());
    // Flexible records of valid text cannot fail.
    reader.into_records().flatten().enumerate().map(move |(index, record)| Row {
        line: record.position().map_or(0, |position| position.line() as usize).max(index + 1),
        record: index + 1,
        fields: record
            .iter()
            .filter(|field| delimiter != b' ' || !field.is_empty())
            .map(clean)
            .collect(),
    })
}

/// Trims a field, and undoes the escape that keeps text from being a formula.
pub(crate) fn clean(field: &str) -> String {
    let field = field.trim();
    let field = field.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(field);
    field.strip_prefix('\'').filter(|rest| looks_like_formula(rest)).unwrap_or(field).to_owned()
}

/// The commonest width of at least two fields, and how many rows have it.
fn commonest(widths: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    for width in widths.filter(|&width| width >= 2) {
        *counts.entry(width).or_insert(0) += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default()
}
