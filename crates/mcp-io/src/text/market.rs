//! Matrix Market's coordinate and array formats.

use std::io::{BufRead, BufReader, Read};

use mcp_core::{Error, Matrix};
use rayon::prelude::*;

use super::numbers::plain;
use crate::Problem;

/// Longer than any entry or comment.
const LONGEST_LINE: u64 = 1 << 20;
/// The bytes that one task parses, and the tasks that are read at once.
const PIECE: u64 = 1 << 19;
const PIECES: usize = 8;
const BANNER: &str = "\"%%MatrixMarket matrix coordinate integer general\", or the same with \"array\", \"real\" or \"unsigned-integer\"";

/// A file whose header has been read.
pub(crate) struct Reader<R> {
    reader: BufReader<R>,
    /// The rows and the columns.
    pub shape: [usize; 2],
    is_array: bool,
    promised: usize,
    lines: usize,
}

/// A row, a column and a value, counted from 0. In an array the first two mean nothing.
type Entry = (u32, u32, f32);

fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty())
}

fn is_blank(line: &[u8]) -> bool {
    fields(line).next().is_none_or(|first| first[0] == b'%')
}

impl<R: Read> Reader<R> {
    pub fn new(reader: R) -> Result<Self, Problem> {
        let mut reader = BufReader::with_capacity(1 << 16, reader);
        let mut next = || {
            let mut line = Vec::new();
            reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).map(|_| line)
        };
        let banner = String::from_utf8_lossy(&next()?).to_lowercase();
        let is_array = match Vec::from_iter(banner.trim_start_matches('%').split_whitespace())[..] {
            [
                "matrixmarket",
                "matrix",
                form @ ("coordinate" | "array"),
                "integer" | "real" | "double" | "unsigned-integer",
                "general",
            ] => form == "array",
            _ => return Err(Problem::MatrixMarket { line: 1, expected: BANNER }),
        };
        let (mut lines, mut line) = (2, next()?);
        while !line.is_empty() && is_blank(&line) {
            (lines, line) = (lines + 1, next()?);
        }
        let size = |field| {
            plain(field)
                .filter(|size| *size >= 0.0 && size.fract() == 0.0)
                .map(|size| size as usize)
        };
        let (shape, promised) =
            match (fields(&line).map(size).collect::<Option<Vec<_>>>().as_deref(), is_array) {
                (Some(&[rows, columns]), true) => ([rows, columns], rows.saturating_mul(columns)),
                (Some(&[rows, columns, entries]), false) => ([rows, columns], entries),
                _ => {
                    return Err(Problem::MatrixMarket {
                        line: lines,
                        expected: "the sizes of the matrix",
                    });
                }
            };
        Ok(Self { reader, shape, is_array, promised, lines })
    }

    /// The cells x genes matrix.
    pub fn read(mut self, has_cell_rows: bool) -> Result<Matrix<'static>, Problem> {
        let (shape, is_array) = (self.shape, self.is_array);
        Error::check_limit("rows or columns", shape[0].max(shape[1]), Matrix::MOST_LINES)?;
        let (mut entries, mut found) = (Vec::new(), 0);
        let mut pieces = self.pieces()?;
        while !pieces.is_empty() {
            // The next pieces are unpacked while these are parsed.
            let mut parsed = Vec::new();
            let next = rayon::in_place_scope(|scope| {
                scope.spawn(|_| {
                    parsed = pieces.par_iter().map(|piece| parse(piece, shape, is_array)).collect()
                });
                self.pieces()
            });
            for piece in parsed {
                let expected = if is_array {
                    "one number"
                } else {
                    "a row, a column and a value, within the sizes that the header gives"
                };
                let (own, lines) = piece
                    .map_err(|line| Problem::MatrixMarket { line: self.lines + line, expected })?;
                self.lines += lines;
                if found + own.len() > self.promised {
                    return Err(Problem::MatrixMarket {
                        line: self.lines,
                        expected: "past the end, with no more entries than the header gives",
                    });
                }
                for (at, (row, column, value)) in
                    (found..).zip(&own).filter(|(_, entry)| entry.2 != 0.0)
                {
                    let [row, column] = if is_array {
                        [(at % shape[0]) as u32, (at / shape[0]) as u32]
                    } else {
                        [*row, *column]
                    };
                    entries.push(if has_cell_rows {
                        (row, column, *value)
                    } else {
                        (column, row, *value)
                    });
                }
                found += own.len();
            }
            pieces = next?;
        }
        if found != self.promised {
            return Err(Problem::MatrixTruncated { found, promised: self.promised as f64 });
        }
        let [cells, genes] = if has_cell_rows { shape } else { [shape[1], shape[0]] };
        Ok(Matrix::from_entries(cells, genes, &entries)?)
    }

    /// The next runs of whole lines.
    fn pieces(&mut self) -> std::io::Result<Vec<Vec<u8>>> {
        let mut pieces = Vec::new();
        while pieces.len() < PIECES {
            let mut piece = Vec::with_capacity(PIECE as usize + 64);
            if self.reader.by_ref().take(PIECE).read_to_end(&mut piece)? == 0 {
                break;
            }
            self.reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut piece)?;
            pieces.push(piece);
        }
        Ok(pieces)
    }
}

/// The entries and the number of lines, or the number of the first bad line.
fn parse(mut text: &[u8], shape: [usize; 2], is_array: bool) -> Result<(Vec<Entry>, usize), usize> {
    let (mut entries, mut lines) = (Vec::with_capacity(text.len() / 10), 0);
    while !text.is_empty() {
        lines += 1;
        let numbers = match whole_numbers(text).filter(|_| !is_array) {
            Some((numbers, rest)) => {
                text = rest;
                numbers.map(f64::from)
            }
            None => {
                let line;
                (line, text) = text.split_at(
                    text.iter().position(|&byte| byte == b'\n').map_or(text.len(), |end| end + 1),
                );
                if is_blank(line) {
                    continue;
                }
                let mut fields = fields(line).map(plain);
                match ([(); 4].map(|()| fields.next()), is_array) {
                    ([Some(Some(value)), None, ..], true) => [1.0, 1.0, value],
                    ([Some(Some(row)), Some(Some(column)), Some(Some(value)), None], false) => {
                        [row, column, value]
                    }
                    _ => return Err(lines),
                }
            }
        };
        let is_index = |axis: usize| {
            numbers[axis] >= 1.0
                && numbers[axis] <= shape[axis] as f64
                && f64::from(numbers[axis] as u32) == numbers[axis]
        };
        if !is_index(0) || !is_index(1) || numbers[2].is_nan() {
            return Err(lines);
        }
        entries.push((numbers[0] as u32 - 1, numbers[1] as u32 - 1, numbers[2] as f32));
    }
    Ok((entries, lines))
}

/// The usual line, of three short whole numbers with single spaces, and what follows it.
#[inline]
fn whole_numbers(text: &[u8]) -> Option<([u32; 3], &[u8])> {
    let (mut numbers, mut at) = ([0; 3], 0);
    for (number, end) in numbers.iter_mut().zip(*b"  \n") {
        let start = at;
        while let Some(digit) = text.get(at).filter(|byte| byte.is_ascii_digit() && at - start < 9)
        {
            *number = 10 * *number + u32::from(digit - b'0');
            at += 1;
        }
        if at == start || text.get(at) != Some(&end) {
            return None;
        }
        at += 1;
    }
    Some((numbers, &text[at..]))
}
