//! Matrix Market's coordinate format.

use std::io::{BufRead, BufReader, Read};

use mcp_core::Matrix;

use super::numbers::plain;
use crate::Problem;

/// Longer than any entry or comment.
const LONGEST_LINE: u64 = 1 << 20;

/// A genes x cells matrix, or its transpose where the sizes show that. `shape` is cells and genes.
pub(crate) fn read(reader: impl Read, shape: [usize; 2]) -> Result<Matrix<'static>, Problem> {
    let (mut reader, mut text) = (BufReader::with_capacity(1 << 16, reader), Vec::new());
    let (mut promised, mut entries) = (None, Vec::<(u32, u32, f32)>::new());
    for line in 1.. {
        text.clear();
        if reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut text)? == 0 {
            break;
        }
        let wrong = |expected| Problem::MatrixMarket { line, expected };
        let mut fields = text.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty());
        if line == 1 {
            let banner =
                Vec::from_iter(fields.map(|field| String::from_utf8_lossy(field).to_lowercase()))
                    .join(" ");
            match banner.trim_start_matches('%') {
                "matrixmarket matrix coordinate integer general"
                | "matrixmarket matrix coordinate real general" => continue,
                _ => {
                    return Err(wrong(
                        "\"%%MatrixMarket matrix coordinate integer general\", or the same with \"real\"",
                    ));
                }
            }
        }
        let fields = [(); 4].map(|()| fields.next());
        if fields[0].is_none_or(|first| first[0] == b'%') {
            continue;
        }
        let [Some(row), Some(column), Some(value), None] =
            fields.map(|field| field.map(|field| plain(field).unwrap_or(f64::NAN)))
        else {
            return Err(wrong("three numbers"));
        };
        let [cells, genes] = shape.map(|size| size as f64);
        let Some((count, is_transposed)) = promised else {
            if [row, column] != [genes, cells] && [row, column] != [cells, genes] {
                return Err(Problem::MatrixShape {
                    rows: row,
                    columns: column,
                    genes: shape[1],
                    cells: shape[0],
                });
            }
            promised = Some((value, [row, column] != [genes, cells]));
            continue;
        };
        let [cell, gene] = if is_transposed { [row, column] } else { [column, row] };
        let is_index = |index: f64, size: f64| {
            index >= 1.0 && index <= size && f64::from(index as u32) == index
        };
        if !is_index(cell, cells)
            || !is_index(gene, genes)
            || value.is_nan()
            || entries.len() as f64 >= count
        {
            return Err(wrong(
                "a row, a column and a value, within the sizes that the header gives",
            ));
        }
        entries.push((cell as u32 - 1, gene as u32 - 1, value as f32));
    }
    match promised {
        Some((count, _)) if count == entries.len() as f64 => {
            Ok(Matrix::from_entries(shape[0], shape[1], &entries)?)
        }
        promised => Err(Problem::MatrixTruncated {
            found: entries.len(),
            promised: promised.map_or(f64::NAN, |promised| promised.0),
        }),
    }
}
