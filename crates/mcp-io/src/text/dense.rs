//! A cells x genes or genes x cells matrix as delimited text, read a row at a time.

use std::io::{BufRead, BufReader, Read};

use mcp_core::{Cells, Matrix};

use super::{
    barcodes::Match,
    check_decoded, clean,
    grid::{Grid, MOST_BYTES, csv_reader},
    numbers::{Field, Notation, plain},
};
use crate::Problem;

/// The layout is read from the first lines: as many as fill this size, within these numbers.
const HEAD_BYTES: usize = 1 << 18;
const HEAD_LINES: std::ops::Range<usize> = 12..200;
/// About 32 GB as entries.
const MOST_VALUES: usize = 2_500_000_000;

/// The cell table tells which way round the matrix is.
pub(super) fn read(reader: impl Read, table: &Grid) -> Result<Cells<'static>, Problem> {
    let (mut reader, mut head) = (BufReader::with_capacity(1 << 16, reader), Vec::new());
    let mut lines = 0;
    while lines < HEAD_LINES.start || (lines < HEAD_LINES.end && head.len() < HEAD_BYTES) {
        let start = head.len();
        if reader.by_ref().take((MOST_BYTES + 1 - start) as u64).read_until(b'\n', &mut head)? == 0
        {
            break;
        }
        mcp_core::Error::check_limit("or more bytes in the first lines", head.len(), MOST_BYTES)?;
        lines += usize::from(head[start..].iter().any(u8::is_ascii_alphanumeric));
    }
    let grid = Grid::parse(&String::from_utf8_lossy(&head))?;
    let notation = Notation::of(&grid);
    // Columns that have no name or hold words are labels. Of those before the numbers the last counts,
    // as gene symbols follow gene ids.
    let has_words = |&column: &usize| {
        let fields = || grid.rows.iter().map(|row| notation.read(&row.fields[column], 0));
        fields().any(|field| matches!(field, Ok(Field::Text)))
            && fields().all(|field| matches!(field, Ok(Field::Text | Field::Missing)))
    };
    // Labels that come after numbers count only if they are the table's barcodes.
    let has_barcodes = |column: &usize| {
        has_words(column)
            && Match::best(
                table,
                &Vec::from_iter(grid.rows.iter().map(|row| row.fields[*column].clone())),
            )
            .count
                > 0
    };
    let late =
        (1..grid.header.len()).filter(|_| !has_words(&0) && !has_words(&1)).find(has_barcodes);
    let data: Vec<usize> = (usize::from(late.is_none())..grid.header.len())
        .filter(|column| !grid.header[*column].is_empty() && !has_words(column))
        .collect();
    let leading = data.first().ok_or(Problem::NoTable)?;
    let label = late.or_else(|| (0..*leading).rev().find(has_words)).unwrap_or_else(|| leading - 1);
    let across: Vec<String> = data.iter().map(|&column| grid.header[column].clone()).collect();

    let (mut down, mut offsets, mut indices, mut values) =
        (Vec::new(), vec![0], Vec::new(), Vec::new());
    let (mut rows, mut record) =
        (csv_reader(grid.delimiter, head.chain(reader)), csv::ByteRecord::new());
    let mut count = 0;
    while rows.read_byte_record(&mut record).map_err(std::io::Error::from)? {
        count += 1;
        let line = record.position().map_or(0, |position| position.line() as usize).max(count);
        let fields: Vec<&[u8]> =
            record.iter().filter(|field| grid.delimiter != b' ' || !field.is_empty()).collect();
        let filled = fields
            .iter()
            .rposition(|field| !field.trim_ascii().is_empty())
            .map_or(0, |last| last + 1);
        if count <= grid.header_record || filled == 0 || (filled < 2 && fields[0].starts_with(b"#"))
        {
            continue;
        }
        if filled > grid.width || fields.len() < grid.width {
            return Err(Problem::Ragged { line, found: fields.len(), expected: grid.width });
        }
        let text = |column: usize| clean(&String::from_utf8_lossy(fields[grid.positions[column]]));
        for (index, &column) in data.iter().enumerate() {
            let field = fields[grid.positions[column]];
            let value = match plain(field)
                .filter(|_| notation.has_decimal_point() || !field.contains(&b'.'))
            {
                Some(value) => value,
                None => match notation.read(&text(column), line)? {
                    Field::Number(value) => value,
                    _ => {
                        return Err(Problem::Field {
                            line,
                            column: grid.header[column].clone(),
                            field: text(column),
                            expected: "a number",
                        });
                    }
                },
            };
            if value != 0.0 {
                indices.push(index as u32);
                values.push(value as f32);
            }
        }
        mcp_core::Error::check_limit(
            "or more values that are not zero",
            values.len(),
            MOST_VALUES,
        )?;
        down.push(text(label));
        check_decoded(&down[down.len() - 1], line)?;
        offsets.push(values.len());
    }
    Ok(if Match::best(table, &across).count > Match::best(table, &down).count {
        Cells::new(Matrix::csc(across.len(), down.len(), offsets, indices, values)?, down)?
            .with_names(across)?
    } else {
        Cells::new(Matrix::csr(down.len(), across.len(), offsets, indices, values)?, across)?
            .with_names(down)?
    })
}
