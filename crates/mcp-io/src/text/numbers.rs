//! Numbers as spreadsheets write them, with either decimal mark and with grouped thousands.

use super::grid::Grid;
use crate::Problem;

/// What a field holds.
pub(super) enum Field {
    Number(f64),
    Missing,
    Text,
}

/// The decimal mark of a file, if any of its numbers shows it.
pub(super) struct Notation(Option<char>);

impl Notation {
    pub fn of(grid: &Grid) -> Self {
        let fields = || grid.rows.iter().flat_map(|row| &row.fields);
        // Only columns of numbers vote, so that a label such as `1,2` cannot turn the other columns' marks.
        let is_numeric = |&column: &usize| {
            let fields = || {
                grid.rows.iter().map(|row| &row.fields[column]).filter(|field| !field.is_empty())
            };
            2 * fields().filter(|field| is_number(field)).count() > fields().count()
        };
        let numeric = Vec::from_iter((0..grid.header.len()).filter(is_numeric));
        let votes = |mark, other| {
            let fields =
                grid.rows.iter().flat_map(|row| numeric.iter().map(|&column| &row.fields[column]));
            fields
                .filter(|field| {
                    field.contains(['.', ','])
                        && parse(field, mark).is_some()
                        && parse(field, other).is_none()
                })
                .count()
        };
        let (points, commas) = (votes('.', ','), votes(',', '.'));
        Self(match grid.delimiter {
            _ if points != commas => Some(if points > commas { '.' } else { ',' }),
            b',' => Some('.'),
            b';' => None,
            // Without a comma anywhere, nothing suggests that a point groups thousands.
            _ => fields().all(|field| !field.contains(',')).then_some('.'),
        })
    }

    pub fn has_decimal_point(&self) -> bool {
        self.0 == Some('.')
    }

    pub fn read(&self, field: &str, line: usize) -> Result<Field, Problem> {
        if mcp_core::names::is_missing(field) {
            return Ok(Field::Missing);
        }
        let number = match (self.0, parse(field, '.'), parse(field, ',')) {
            (Some('.'), number, _) | (Some(_), _, number) => number,
            (None, Some(a), Some(b)) if a != b => {
                return Err(Problem::AmbiguousNumber { line, field: field.into() });
            }
            (None, a, b) => a.or(b),
        };
        Ok(number.map_or(Field::Text, Field::Number))
    }
}

/// Whether a field is a number in either notation.
pub(super) fn is_number(field: &str) -> bool {
    parse(field, '.').or_else(|| parse(field, ',')).is_some()
}

/// A number as programs write it, without allocating.
#[inline]
pub(super) fn plain(field: &[u8]) -> Option<f64> {
    if (1..10).contains(&field.len()) && field.iter().all(u8::is_ascii_digit) {
        return Some(
            field.iter().fold(0, |number, digit| 10 * number + u32::from(digit - b'0')).into(),
        );
    }
    str::from_utf8(field).ok()?.parse().ok().filter(|number: &f64| number.is_finite())
}

fn parse(field: &str, decimal: char) -> Option<f64> {
    if let Some(number) = plain(field.as_bytes()).filter(|_| decimal == '.' || !field.contains('.'))
    {
        return Some(number);
    }
    if field.starts_with(char::is_alphabetic) {
        return None;
    }
    let (field, scale) =
        field.strip_suffix('%').map_or((field, 1.0), |digits| (digits.trim_end(), 100.0));
    let (unsigned, sign) =
        field.strip_prefix(['-', '\u{2212}']).map_or((field, 1.0), |digits| (digits, -1.0));
    let (whole, fraction) = unsigned.split_once(decimal).unwrap_or((unsigned, ""));
    let groups: Vec<&str> =
        whole.split([',', '.', ' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}']).collect();
    let is_grouped = || {
        (1..=3).contains(&groups[0].len())
            && !groups[0].starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3)
    };
    if groups.len() > 1 && !is_grouped() || whole.starts_with('-') {
        return None;
    }
    let digits = if fraction.is_empty() {
        groups.concat()
    } else {
        format!("{}.{fraction}", groups.concat())
    };
    digits
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite())
        .map(|number| sign * number / scale)
}
