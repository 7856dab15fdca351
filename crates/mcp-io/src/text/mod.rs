//! Tables in delimited text.

mod gmt;
mod grid;
mod numbers;

use std::{collections::BTreeSet, io::Read, path::Path};

use mcp_core::{Annotations, Column, Factor, LigandReceptor, Prior};

use crate::{Error, Problem, error::at};
pub use gmt::read_gmt;
use grid::Grid;
use numbers::{Field, Notation};

/// A table of delimited text, as spreadsheets, R and pandas write it.
///
/// The delimiter is a comma, semicolon, tab, bar or space. The text is UTF-8, or UTF-16 with a
/// byte-order mark. Empty rows, and titles above the header, are skipped. Numbers may have a
/// decimal comma, grouped thousands or a percent sign; a file that leaves `1,234` ambiguous is
/// refused. At most 256 MB are read.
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
    /// Reads a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_reader(&path, std::fs::File::open(&path).map_err(at(path.as_ref()))?)
    }

    /// Reads any source. Errors call it `name`.
    pub fn from_reader(name: impl AsRef<Path>, reader: impl Read) -> Result<Self, Error> {
        Ok(Self {
            grid: Grid::read(reader).map_err(at(name.as_ref()))?,
            path: name.as_ref().into(),
        })
    }

    /// The columns, each numeric if all that it holds are numbers. This is how time tables are read.
    pub fn columns(&self) -> Result<Annotations, Error> {
        columns(&self.grid).map_err(at(&self.path))
    }

    /// A prior: a matrix with labelled targets in its rows and sources in its columns, or a list
    /// with the columns `source` and `target`.
    ///
    /// A matrix whose corner reads `source` has sources in its rows. Any value above zero allows an
    /// edge, in a matrix or in a list's column `allowed`, `value`, `weight` or `prior`.
    pub fn prior(&self) -> Result<Prior, Error> {
        prior(&self.grid).map_err(at(&self.path))
    }

    /// The distinct ligand-receptor pairs, from OmniPath's columns `source_genesymbol` and
    /// `target_genesymbol`, or from `ligand` and `receptor`. `_` or `&` joins a complex's subunits.
    pub fn pairs(&self) -> Result<Vec<LigandReceptor>, Error> {
        pairs(&self.grid).map_err(at(&self.path))
    }
}

fn columns(grid: &Grid) -> Result<Annotations, Problem> {
    let (notation, mut table) = (Notation::of(grid), Annotations::new(grid.rows.len()));
    mcp_core::Error::check_limit("columns", grid.header.len(), 10_000)?;
    for (index, name) in grid.header.iter().enumerate() {
        let fields = grid
            .rows
            .iter()
            .map(|row| notation.read(&row.fields[index], row.line))
            .collect::<Result<Vec<_>, _>>()?;
        let numbers = fields.iter().map(|field| match *field {
            Field::Number(number) => Some(number),
            Field::Missing => Some(f64::NAN),
            Field::Text => None,
        });
        let column = match numbers
            .collect::<Option<Vec<f64>>>()
            .filter(|numbers| !are_labels(grid, index, numbers))
        {
            Some(numbers) => Column::Numeric(numbers),
            // Numbers get one spelling, so that a column with a stray word can still be seen to hold them.
            None => Column::Categorical(Factor::from_labels(
                fields.iter().zip(grid.labels(index)?).map(|(field, label)| match field {
                    Field::Number(number) if label.parse::<f64>().is_err() => number.to_string(),
                    Field::Missing => String::new(),
                    _ => label.into(),
                }),
            )),
        };
        table.insert(name, column)?;
    }
    Ok(table)
}

/// Whether reading a column as numbers would lose what its spelling says: `01`, or `1.1` beside
/// `1.10`. As labels, they can still be asked for as numbers.
fn are_labels(grid: &Grid, column: usize, numbers: &[f64]) -> bool {
    let mut spellings = std::collections::HashMap::new();
    grid.rows
        .iter()
        .map(|row| &row.fields[column])
        .zip(numbers)
        .filter(|(_, number)| !number.is_nan())
        .any(|(field, number)| {
            matches!(field.as_bytes(), [b'0', b'0'..=b'9', ..])
                || *spellings.entry(number.to_bits()).or_insert(field) != field
        })
}

fn prior(grid: &Grid) -> Result<Prior, Problem> {
    let notation = Notation::of(grid);
    let allows = |row: usize, column: usize| {
        let (line, field) = (grid.rows[row].line, &grid.rows[row].fields[column]);
        match (notation.read(field, line)?, field.to_lowercase().parse::<bool>()) {
            (Field::Number(number), _) if number >= 0.0 => Ok(number > 0.0),
            (_, Ok(flag)) => Ok(flag),
            _ => Err(Problem::Field {
                line,
                column: grid.header[column].clone(),
                field: field.clone(),
                expected: "zero, a positive number, true or false",
            }),
        }
    };
    let mut edges = Vec::new();
    if let (Some(source), Some(target)) = (grid.find(&["source"]), grid.find(&["target"])) {
        let value = grid.find(&["allowed", "value", "weight", "prior"]);
        if value.is_none() && grid.header.iter().filter(|name| !name.is_empty()).count() > 2 {
            return Err(mcp_core::Error::unknown("column", "allowed", &grid.header).into());
        }
        for (row, edge) in grid.labels(source)?.into_iter().zip(grid.labels(target)?).enumerate() {
            edges.extend(value.map_or(Ok(true), |value| allows(row, value))?.then_some(edge));
        }
        return Ok(Prior::from_edges(edges));
    }

    // The labels are in the column that names the most other columns. Those it does not name, such
    // as row numbers and remarks, are passed over.
    mcp_core::Error::check_limit("columns in a prior", grid.header.len(), 1000)?;
    let column_of = |label: &str| {
        grid.header
            .iter()
            .position(|name| name == label)
            .or_else(|| grid.header.iter().position(|name| name.eq_ignore_ascii_case(label)))
    };
    let names_columns = |&column: &usize| {
        let labels: BTreeSet<_> =
            grid.rows.iter().take(1000).map(|row| &row.fields[column]).collect();
        labels
            .into_iter()
            .filter(|label| {
                !label.is_empty() && column_of(label).is_some_and(|other| other != column)
            })
            .count()
    };
    let corner = (0..grid.header.len()).rev().max_by_key(names_columns).unwrap_or(0);
    let labels: Vec<String> = grid.labels(corner)?.into_iter().map(Into::into).collect();
    let find = |label: &String| {
        column_of(label)
            .filter(|&column| column != corner)
            .ok_or_else(|| mcp_core::Error::unknown("column for the row", label, &grid.header))
    };
    let columns = labels.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    mcp_core::Error::check_unique("row", &labels)?;
    let lacks_row = |&column: &usize| {
        column != corner
            && !columns.contains(&column)
            && !grid.header[column].is_empty()
            && (0..labels.len()).all(|row| allows(row, column).is_ok())
    };
    if let Some(column) = (0..grid.header.len()).find(lacks_row) {
        return Err(
            mcp_core::Error::unknown("row for the column", &grid.header[column], &labels).into()
        );
    }
    let sources_in_rows = grid.header[corner].to_lowercase().starts_with("source");
    for (row, other) in
        (0..labels.len()).flat_map(|row| (0..labels.len()).map(move |other| (row, other)))
    {
        // The diagonal is never used, and is often left blank.
        if row != other && allows(row, columns[other])? {
            let (row, other) = (labels[row].as_str(), labels[other].as_str());
            edges.push(if sources_in_rows { (row, other) } else { (other, row) });
        }
    }
    Ok(Prior::from_edges(edges).covering(labels.clone()))
}

fn pairs(grid: &Grid) -> Result<Vec<LigandReceptor>, Problem> {
    let side = |omnipath: &str, word: &str| {
        let [symbol, gene, approved] =
            ["symbol", "gene_symbol", "approvedsymbol"].map(|ending| format!("{word}_{ending}"));
        let column = grid
            .find(&[omnipath, &symbol, &gene, &approved, word])
            .ok_or_else(|| mcp_core::Error::unknown("column", omnipath, &grid.header))?;
        let subunits = |(row, label): (&grid::Row, &str)| {
            let genes: BTreeSet<_> = label
                .trim_start_matches("COMPLEX:")
                .split(['_', '&'])
                .map(|gene| gene.trim().to_owned())
                .collect();
            let problem = || Problem::Field {
                line: row.line,
                column: grid.header[column].clone(),
                field: label.into(),
                expected: "a gene, or genes joined by _",
            };
            if genes.contains("") { Err(problem()) } else { Ok(Vec::from_iter(genes)) }
        };
        grid.rows
            .iter()
            .zip(grid.labels(column)?)
            .map(subunits)
            .collect::<Result<Vec<_>, Problem>>()
    };
    let pairs = side("source_genesymbol", "ligand")?
        .into_iter()
        .zip(side("target_genesymbol", "receptor")?);
    Ok(Vec::from_iter(
        pairs
            .map(|(ligand, receptor)| LigandReceptor { ligand, receptor })
            .collect::<BTreeSet<_>>(),
    ))
}
