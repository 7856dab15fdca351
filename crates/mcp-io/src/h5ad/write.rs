use std::{io, path::Path};

use mcp_core::{Cells, Column, Factor, Matrix, Table, Value};
use rayon::prelude::*;

use crate::{
    Error, Problem,
    error::at,
    hdf5::{Group, Writer},
    output::write_whole,
};

/// Cells are read and written this many at a time, a few blocks side by side.
const BLOCK: usize = 8192;
const SIDE_BY_SIDE: usize = 4;
/// A matrix with at most this many columns is written dense, as scores are best used.
const FEW_COLUMNS: usize = 50;

/// Writes cells as an `.h5ad` file that anndata 0.8 and later open, whole or not at all.
///
/// The matrix is read once, a block at a time, and becomes `X`: CSR, or dense if it has at most 50
/// columns. Each table becomes a data frame in `uns`. A column that could not be read is not written.
///
/// ```
/// use mcp_core::{Cells, Matrix};
///
/// let folder = tempfile::tempdir()?;
/// let (path, cells) = (folder.path().join("cells.h5ad"), Cells::new(Matrix::dense(1, 2, vec![0.0, 3.0])?, ["A", "B"])?);
/// mcp_io::write_h5ad(&path, &cells, &[])?;
/// assert_eq!(mcp_io::CellFile::new(path).read()?.genes(), ["A", "B"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn write_h5ad(
    path: impl AsRef<Path>,
    cells: &Cells<'_>,
    tables: &[Table<'_>],
) -> Result<(), Error> {
    write_whole(path.as_ref(), |staged| {
        let writer = Writer::create(staged)?;
        write_parts(&writer.root("anndata", "0.1.0")?, cells, tables)?;
        Ok(writer.finish()?)
    })
    .map_err(at(path.as_ref()))
}

fn write_parts(root: &Group, cells: &Cells<'_>, tables: &[Table<'_>]) -> Result<(), Problem> {
    matrix(root, cells)?;
    let obs = frame(root, "obs", cells.names(), cells.annotations().iter().map(|(name, _)| name))?;
    cells.annotations().iter().try_for_each(|(name, values)| column(&obs, name, values))?;
    frame(root, "var", cells.genes(), [])?;
    let obsm = root.group("obsm", "dict", "0.1.0")?;
    for (name, values) in cells.embeddings() {
        obsm.numbers(
            checked(name)?,
            &[values.nrows(), values.ncols()],
            values.transpose().as_slice(),
        )?;
    }
    let uns = root.group("uns", "dict", "0.1.0")?;
    for table in tables {
        let rows = Vec::from_iter((0..table.rows().len()).map(|row| row.to_string()));
        let group =
            frame(&uns, checked(table.name())?, &rows, table.header().iter().map(String::as_str))?;
        for name in table.header() {
            table_column(&group, name, &Vec::from_iter(table.column(name)?))?;
        }
    }
    Ok(())
}

/// HDF5 would take a slash for a path.
fn checked(name: &str) -> Result<&str, mcp_core::Error> {
    let is_plain = !name.contains(['/', '\0']) && !["", ".", "_index"].contains(&name);
    mcp_core::Error::check_argument(
        "name",
        name,
        is_plain,
        "a name without a slash, to be stored in an .h5ad file",
    )
    .map(|()| name)
}

fn matrix(root: &Group, cells: &Cells<'_>) -> Result<(), Problem> {
    let (source, shape) = (cells.expression(), [cells.len(), cells.genes().len()]);
    let starts = Vec::from_iter((0..cells.len()).step_by(BLOCK));
    let block = |&first: &usize| source.block(first..cells.len().min(first + BLOCK));
    if shape[1] <= FEW_COLUMNS {
        let mut values = vec![0f32; shape[0] * shape[1]];
        for block in starts.iter().map(block) {
            block?.for_each(Some, |cell, gene, value| values[cell * shape[1] + gene] = value);
        }
        return Ok(root.numbers("X", &shape, &values)?);
    }
    let group = root.group("X", "csr_matrix", "0.1.0")?;
    group.set_sizes("shape", shape)?;
    let (data, indices, mut offsets) =
        (group.growing::<f32>("data")?, group.growing::<i32>("indices")?, vec![0i64]);
    let compress = |first| Ok(Matrix::rows_of(&block(first)?, |_| true, |gene| Some(gene as u32)));
    for batch in starts.chunks(SIDE_BY_SIDE) {
        for (ends, genes, values) in
            batch.par_iter().map(compress).collect::<Result<Vec<_>, Problem>>()?
        {
            let written = offsets[offsets.len() - 1];
            offsets.extend(ends[1..].iter().map(|&end| written + end as i64));
            indices.append(&Vec::from_iter(genes.into_iter().map(|gene| gene as i32)))?;
            data.append(&values)?;
        }
    }
    Ok(group.numbers("indptr", &[offsets.len()], &offsets)?)
}

fn frame<'a>(
    parent: &Group,
    name: &str,
    index: &[String],
    columns: impl IntoIterator<Item = &'a str>,
) -> Result<Group, Problem> {
    let group = parent.group(name, "dataframe", "0.2.0")?;
    group.set_text("_index", "_index")?;
    group.set_texts(
        "column-order",
        &columns.into_iter().map(checked).collect::<Result<Vec<_>, _>>()?,
    )?;
    group.texts("_index", &Vec::from_iter(index.iter().map(String::as_str)))?;
    Ok(group)
}

fn column(frame: &Group, name: &str, column: &Column) -> io::Result<()> {
    match column {
        Column::Numeric(values) => frame.numbers(name, &[values.len()], values),
        Column::Categorical(factor) => {
            let group = frame.group(name, "categorical", "0.2.0")?;
            group.set_flag("ordered", factor.is_ordered())?;
            let classes = factor.classes();
            let mut places = vec![0; classes.len()];
            for (place, &level) in classes.iter().enumerate() {
                places[level] = place as i32;
            }
            let categories: Vec<&str> =
                classes.iter().map(|&level| factor.levels()[level].as_str()).collect();
            let codes: Vec<i32> =
                factor.codes().map(|code| code.map_or(-1, |code| places[code])).collect();
            group.texts("categories", &categories)?;
            group.numbers("codes", &[factor.len()], &codes)
        }
    }
}

fn table_column(frame: &Group, name: &str, values: &[&Value<'_>]) -> io::Result<()> {
    let flags =
        values.iter().map(|value| if let Value::Flag(flag) = value { Some(*flag) } else { None });
    let numbers = values
        .iter()
        .map(|value| if let Value::Number(number) = value { Some(*number) } else { None });
    match (numbers.collect::<Option<Vec<_>>>(), flags.collect::<Option<Vec<_>>>()) {
        (Some(numbers), _) => column(frame, name, &numbers.into()),
        (_, Some(flags)) => frame.booleans(name, &flags),
        _ => {
            column(frame, name, &Factor::from_labels(values.iter().map(ToString::to_string)).into())
        }
    }
}
