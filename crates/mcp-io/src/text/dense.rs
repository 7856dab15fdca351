//! A cells x genes or genes x cells matrix as delimited text, read a few rows at a time.

use std::io::Read;

use mcp_core::{Cells, Matrix, Role, quoted};
use rayon::prelude::*;

use super::{
    barcodes::Match,
    check_decoded, clean,
    gene_names::{is_no_gene, naming_column},
    grid::{Grid, csv_reader},
    head::Head,
    numbers::{Field, Notation, plain},
};
use crate::Problem;

/// About 32 GB as entries.
const MOST_VALUES: usize = 2_500_000_000;
/// The memory of the records that are parsed together.
const BATCH_BYTES: usize = 4 << 20;

/// What the columns of the file are.
struct Columns {
    /// The one that names the rows.
    label: usize,
    data: Vec<usize>,
}

impl Columns {
    /// `grid` is the matrix's first rows, and `table` the table of cells.
    fn new(grid: &Grid, notation: &Notation, table: &Grid) -> Result<Self, Problem> {
        let fields = |column: usize| grid.rows.iter().map(move |row| row.fields[column].as_str());
        let has_words = |column: usize| {
            let read = || fields(column).map(|field| notation.read(field, 0));
            read().any(|field| matches!(field, Ok(Field::Text)))
                && read().all(|field| matches!(field, Ok(Field::Text | Field::Missing)))
        };
        let (words, numbers): (Vec<usize>, Vec<usize>) =
            (0..grid.header.len()).partition(|&column| has_words(column));

        // Rows are cells if one of their columns has more of the table's barcodes than the header has.
        let mut best_share =
            Match::best(table, &grid.header).count as f64 / grid.header.len() as f64;
        let mut barcodes = None;
        let named = numbers
            .iter()
            .filter(|&&column| column == 0 || Role::Cell.matches(&grid.header[column]));
        for &column in words.iter().chain(named.rev()) {
            let names: Vec<String> = fields(column).map(Into::into).collect();
            let share = Match::best(table, &names).count as f64 / names.len() as f64;
            if share > best_share {
                (best_share, barcodes) = (share, Some(column));
            }
        }
        let label = barcodes.unwrap_or_else(|| {
            let is_data = |&&column: &&usize| column > 0 && !grid.header[column].is_empty();
            let leading = 0..numbers.iter().find(is_data).copied().unwrap_or(0);
            let leading: Vec<Vec<&str>> = leading.map(|column| fields(column).collect()).collect();
            naming_column(&leading).unwrap_or(0)
        });
        // Numbers before the labels describe the rows, unless the labels come after all the numbers.
        let first = if numbers.last() > Some(&label) { label + 1 } else { 0 };
        let is_data =
            |&column: &usize| column >= first && column != label && !grid.header[column].is_empty();
        let data: Vec<usize> = numbers.into_iter().filter(is_data).collect();
        if data.is_empty() { Err(Problem::NoTable) } else { Ok(Self { label, data }) }
    }

    /// `None` for an empty line or a comment.
    fn parse(
        &self,
        grid: &Grid,
        notation: &Notation,
        line: usize,
        record: &csv::ByteRecord,
    ) -> Result<Option<Row>, Problem> {
        let fields: Vec<&[u8]> =
            record.iter().filter(|field| grid.delimiter != b' ' || !field.is_empty()).collect();
        let filled = fields
            .iter()
            .rposition(|field| !field.trim_ascii().is_empty())
            .map_or(0, |last| last + 1);
        if filled == 0 || (filled < 2 && fields[0].starts_with(b"#")) {
            return Ok(None);
        }
        if filled > grid.width || fields.len() < grid.width {
            return Err(Problem::Ragged { line, found: fields.len(), expected: grid.width });
        }
        let text = |column: usize| clean(&String::from_utf8_lossy(fields[grid.positions[column]]));
        let mut row = Row { name: text(self.label), indices: Vec::new(), values: Vec::new() };
        for (index, &column) in self.data.iter().enumerate() {
            let field = fields[grid.positions[column]];
            if field == b"0" {
                continue;
            }
            let value = match plain(field)
                .filter(|_| notation.has_decimal_point() || !field.contains(&b'.'))
            {
                Some(value) => value,
                None => match notation.read(&text(column), line)? {
                    Field::Number(value) => value,
                    _ => {
                        let (column, field) = (grid.header[column].clone(), text(column));
                        return Err(Problem::Field { line, column, field, expected: "a number" });
                    }
                },
            };
            if value != 0.0 {
                row.indices.push(index as u32);
                row.values.push(value as f32);
            }
        }
        check_decoded(&row.name, line)?;
        Ok(Some(row))
    }
}

/// A row's name, and its values that are not zero.
struct Row {
    name: String,
    indices: Vec<u32>,
    values: Vec<f32>,
}

/// The records after the first `skipped`.
struct Records<R> {
    reader: csv::Reader<R>,
    count: usize,
    skipped: usize,
}

impl<R: Read> Records<R> {
    /// The next records, each with its line; none at the end.
    fn next_batch(&mut self) -> std::io::Result<Vec<(usize, csv::ByteRecord)>> {
        let (mut batch, mut size) = (Vec::new(), 0);
        let mut record = csv::ByteRecord::new();
        while size < BATCH_BYTES && self.reader.read_byte_record(&mut record)? {
            self.count += 1;
            if self.count > self.skipped {
                let line = record.position().map_or(0, |position| position.line() as usize);
                let room =
                    csv::ByteRecord::with_capacity(record.as_slice().len() + 1, record.len() + 1);
                size += record.as_slice().len() + size_of::<usize>() * (record.len() + 16);
                batch.push((line.max(self.count), std::mem::replace(&mut record, room)));
            }
        }
        Ok(batch)
    }
}

/// The cell table tells which way round the matrix is.
pub(super) fn read(reader: impl Read, table: &Grid) -> Result<Cells<'static>, Problem> {
    let head = Head::read(reader)?;
    let grid = head.grid()?;
    let notation = Notation::of(&grid);
    let columns = Columns::new(&grid, &notation, table)?;
    let across: Vec<String> =
        columns.data.iter().map(|&column| grid.header[column].clone()).collect();

    let (mut down, mut offsets, mut indices, mut values) =
        (Vec::new(), vec![0], Vec::new(), Vec::new());
    let mut records = Records {
        reader: csv_reader(grid.delimiter, head.whole()),
        count: 0,
        skipped: grid.header_record,
    };
    let mut batch = records.next_batch()?;
    while !batch.is_empty() {
        // The next records are split while these are parsed.
        let mut parsed = Vec::new();
        let next = rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                parsed = batch
                    .par_iter()
                    .map(|(line, record)| columns.parse(&grid, &notation, *line, record))
                    .collect();
            });
            records.next_batch()
        });
        for row in parsed {
            let Some(row): Option<Row> = row? else { continue };
            indices.extend(row.indices);
            values.extend(row.values);
            mcp_core::Error::check_limit(
                "or more values that are not zero",
                values.len(),
                MOST_VALUES,
            )?;
            down.push(row.name);
            offsets.push(values.len());
        }
        batch = next?;
    }
    let matches_down = Match::best(table, &down).count;
    // Where nothing matches, numbers are more likely cells than genes, and the error then says so.
    let are_numbers = matches_down == 0 && across.iter().all(|name| name.parse::<usize>().is_ok());
    only_genes(if are_numbers || Match::best(table, &across).count > matches_down {
        Cells::new(Matrix::csc(across.len(), down.len(), offsets, indices, values)?, down)?
            .with_names(across)?
    } else {
        Cells::new(Matrix::csr(down.len(), across.len(), offsets, indices, values)?, across)?
            .with_names(down)?
    })
}

fn only_genes(cells: Cells<'static>) -> Result<Cells<'static>, Problem> {
    let names = cells.genes();
    let (others, genes): (Vec<usize>, Vec<usize>) =
        (0..names.len()).partition(|&gene| is_no_gene(&names[gene]));
    if others.is_empty() {
        return Ok(cells);
    }
    let others: Vec<String> = others.into_iter().map(|gene| names[gene].clone()).collect();
    let remark =
        format!("These are no genes, and were left out of the matrix: {}.", quoted(&others));
    Ok(cells.select(&Vec::from_iter(0..cells.len()), &genes)?.with_remark(remark))
}
