//! Finds the table in a delimited text file.

use std::{collections::BTreeMap, io::Read};

use crate::{Problem, csv_out::looks_like_formula};

/// Above a table of two million cells, and far above any time table, prior or list of pairs.
pub(super) const MOST_BYTES: usize = 1 << 30;

/// A header and equally wide rows, trimmed.
pub(super) struct Grid {
    pub header: Vec<String>,
    pub rows: Vec<Row>,
    pub delimiter: u8,
    /// The header's number among the file's records, from 1.
    pub header_record: usize,
    /// The fields in a row of the file, and the position of each column among them.
    pub width: usize,
    pub positions: Vec<usize>,
}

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
    pub fn read(reader: impl Read) -> Result<Self, Problem> {
        let grid = Self::parse(&decode(reader)?)?;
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
        // The delimiter is the one that gives most lines the same width. Commas come after the
        // others, because they may also be decimal marks.
        let regularity = |&delimiter: &u8| {
            usual_width(&records(text, delimiter).take(200).collect::<Vec<_>>()).1
        };
        let delimiter = [b',', b'|', b';', b'\t']
            .into_iter()
            .max_by_key(regularity)
            .filter(|best| regularity(best) > 0)
            .unwrap_or(b' ');
        let mut rows: Vec<Row> = records(text, delimiter)
            .filter(|row| row.filled() > 0 && row.fields[0] != "sep=")
            .collect();

        // A title fills few fields. A header may leave one empty, above the row names.
        let width = usual_width(&rows).0;
        let is_header = |row: &Row| {
            row.filled() >= 2
                && (row.filled() + 1 >= width || 2 * row.filled() > width)
                && !row.fields[0].starts_with("# ")
        };
        let start = rows.iter().position(is_header).ok_or(Problem::NoTable)?;
        let mut header = rows.drain(..=start).next_back().ok_or(Problem::NoTable)?;
        rows.retain(|row| !(row.fields[0].starts_with('#') && row.filled() < width.min(3)));
        if rows.is_empty() {
            return Err(Problem::NoTable);
        }
        if rows.iter().all(|row| row.width() == header.fields.len() + 1)
            && header.fields.iter().all(|field| !field.is_empty())
        {
            // R's write.table gives its row names no header.
            header.fields.insert(0, String::new());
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
        })
    }

    /// The same as [`find`](Self::find), with an error that lists the columns.
    pub fn require(&self, names: &[&str]) -> Result<usize, Problem> {
        Ok(self
            .find(names)
            .ok_or_else(|| mcp_core::Error::unknown("column", names[0], &self.header))?)
    }

    /// The position of the first of these columns that exists, in any letter case and with spaces or
    /// dots for underscores.
    pub fn find(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| {
            self.header.iter().position(|known| {
                known.replace([' ', '.'], "_").eq_ignore_ascii_case(&name.replace([' ', '.'], "_"))
            })
        })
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

pub(super) fn csv_reader<R: Read>(delimiter: u8, reader: R) -> csv::Reader<R> {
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
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    rows.iter()
        .map(Row::width)
        .filter(|&width| width >= 2)
        .for_each(|width| *counts.entry(width).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default()
}
