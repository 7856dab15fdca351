//! A cells x genes or genes x cells matrix as delimited text, read a row at a time.

use std::io::Read;

use mcp_core::{Cells, Matrix, Role, quoted};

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
}

/// The cell table tells which way round the matrix is.
pub(super) fn read(reader: impl Read, table: &Grid) -> Result<Cells<'static>, Problem> {
    let head = Head::read(reader)?;
    let grid = head.grid()?;
    let notation = Notation::of(&grid);
    let Columns { label, data } = Columns::new(&grid, &notation, table)?;
    let across: Vec<String> = data.iter().map(|&column| grid.header[column].clone()).collect();

    let (mut down, mut offsets, mut indices, mut values) =
        (Vec::new(), vec![0], Vec::new(), Vec::new());
    let (mut rows, mut record) = (csv_reader(grid.delimiter, head.whole()), csv::ByteRecord::new());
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
