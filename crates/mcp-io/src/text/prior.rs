//! Priors, as matrices or as lists of edges.

use std::collections::BTreeSet;

use mcp_core::{Orientation, Prior, names, roles};

use super::{
    grid::Grid,
    numbers::{Field, Notation},
};
use crate::Problem;

/// What people call the two ends of an edge.
const SOURCES: [&str; 6] = ["source", "from", "sender", "ligand", "cause", "regulator"];
const TARGETS: [&str; 3] = ["target", "to", "receiver"];

/// Whether a matrix's corner says that its rows are the sources. In `from\\to` and `from/to` the
/// first word is that of the rows.
fn has_sources_in_rows(corner: &str) -> bool {
    let first_word =
        corner.split(|letter: char| !letter.is_alphabetic()).find(|word| !word.is_empty());
    let word = names::plain(first_word.unwrap_or_default());
    word.starts_with("source") || SOURCES.contains(&word.strip_suffix('s').unwrap_or(&word))
}

pub(super) fn prior(grid: &Grid) -> Result<Prior, Problem> {
    let notation = Notation::of(grid);
    let allows = |row: usize, column: usize| {
        let (line, field) = (grid.rows[row].line, &grid.rows[row].fields[column]);
        match (notation.read(field, line)?, field.to_lowercase().parse::<bool>()) {
            (Field::Number(number), _) if number >= 0.0 => Ok(number > 0.0),
            (_, Ok(flag)) => Ok(flag),
            _ if field.is_empty() => Ok(false),
            _ => Err(Problem::Field {
                line,
                column: grid.header[column].clone(),
                field: field.clone(),
                expected: "zero, a positive number, true or false",
            }),
        }
    };
    let mut edges = Vec::new();
    if let (Some(source), Some(target)) = (grid.find(&SOURCES[..3]), grid.find(&TARGETS)) {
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
    if names_columns(&corner) == 0 {
        return Err(Problem::NotPrior { columns: grid.header.clone() });
    }
    let kept: Vec<usize> = (0..grid.rows.len())
        .filter(|&row| !roles::is_total(&grid.rows[row].fields[corner]))
        .collect();
    let allows = |row: usize, column: usize| allows(kept[row], column);
    let labels: Vec<String> =
        grid.select(&kept).labels(corner)?.into_iter().map(Into::into).collect();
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
            && !roles::is_total(&grid.header[column])
            && (0..labels.len()).all(|row| allows(row, column).is_ok())
    };
    if let Some(column) = (0..grid.header.len()).find(lacks_row) {
        return Err(
            mcp_core::Error::unknown("row for the column", &grid.header[column], &labels).into()
        );
    }
    let sources_in_rows = has_sources_in_rows(&grid.header[corner]);
    for (row, other) in
        (0..labels.len()).flat_map(|row| (0..labels.len()).map(move |other| (row, other)))
    {
        // The diagonal is never used, and is often left blank.
        if row != other && allows(row, columns[other])? {
            let (row, other) = (labels[row].as_str(), labels[other].as_str());
            edges.push(if sources_in_rows { (row, other) } else { (other, row) });
        }
    }
    let orientation =
        if sources_in_rows { Orientation::SourcesInRows } else { Orientation::TargetsInRows };
    Ok(Prior::from_edges(edges).covering(labels.clone()).read_as(orientation))
}
