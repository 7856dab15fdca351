//! Plain arrays on disk, which give this library and bixverse-sc the same input.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use bytemuck::Pod;
use mcp_benches::Outcome;
use mcp_suite::{
    Cells, Matrix,
    dialogue::{Pipeline, Settings},
};

/// Writes the chosen cells' counts in both layouts, their log values, labels and PCs.
pub fn export(cells: &Cells<'_>, settings: &Settings, folder: &Path) -> Outcome {
    std::fs::create_dir_all(folder)?;
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.join(name), bytes);
    let pipeline = Pipeline::new(settings)?;
    let cohort = pipeline.cohort(cells)?;
    let features = Pipeline::new(&Settings::published())?.features(&cohort)?;
    let mut order: Vec<_> = cohort
        .types()
        .iter()
        .enumerate()
        .flat_map(|(t, of)| of.rows().iter().enumerate().map(move |(i, &row)| (row, t, i)))
        .collect();
    order.sort_unstable();
    let units: Vec<usize> = order.iter().map(|&(_, t, i)| cohort.types()[t].units()[i]).collect();
    let donors = units.iter().map(|&unit| {
        cohort.units().clusters().and_then(|donors| donors.code(unit)).unwrap_or(unit) as u32
    });
    write("donors", bytemuck::cast_slice(&donors.collect::<Vec<_>>()))?;
    write(
        "samples",
        bytemuck::cast_slice(&units.iter().map(|&unit| unit as u32).collect::<Vec<_>>()),
    )?;
    write(
        "types",
        bytemuck::cast_slice(&order.iter().map(|&(_, t, _)| t as u32).collect::<Vec<_>>()),
    )?;
    let quality: Vec<f64> = order.iter().map(|&(_, t, i)| cohort.types()[t].quality()[i]).collect();
    write("quality", bytemuck::cast_slice(&quality))?;
    let pcs = (0..settings.components).flat_map(|pc| {
        let by_type: Vec<_> = features.iter().map(|features| features.column(pc)).collect();
        order.iter().map(move |&(_, t, i)| by_type[t][i])
    });
    write("pcs", bytemuck::cast_slice(&pcs.collect::<Vec<_>>()))?;

    for (layout, by_cell) in [("csr", true), ("csc", false)] {
        let mut lines = vec![Vec::new(); if by_cell { order.len() } else { cells.genes().len() }];
        let position = |row| order.binary_search_by_key(&row, |cell| cell.0).ok();
        cells.expression().block(0..cells.len())?.for_each(position, |cell, gene, count| {
            let (line, index) = if by_cell { (cell, gene) } else { (gene, cell) };
            lines[line].push((
                index as u32,
                count as u32,
                (count * 1e4 / quality[cell].exp() as f32).ln_1p(),
            ));
        });
        let ends = lines.iter().scan(0, |total, line| {
            Some(std::mem::replace(total, *total + line.len() as u32) + line.len() as u32)
        });
        write(
            &format!("{layout}.indptr"),
            bytemuck::cast_slice(&std::iter::once(0).chain(ends).collect::<Vec<u32>>()),
        )?;
        let field = |pick: fn(&(u32, u32, f32)) -> u32| {
            lines.iter().flatten().map(pick).collect::<Vec<u32>>()
        };
        write(&format!("{layout}.indices"), bytemuck::cast_slice(&field(|entry| entry.0)))?;
        write(&format!("{layout}.counts"), bytemuck::cast_slice(&field(|entry| entry.1)))?;
        write(
            &format!("{layout}.values"),
            bytemuck::cast_slice(&field(|entry| entry.2.to_bits())),
        )?;
    }
    Ok(write("genes", cells.genes().join("\n").as_bytes())?)
}

/// Reads the counts; normalising them is part of what is timed.
pub fn import(folder: &Path, layout: &str) -> Outcome<Cells<'static>> {
    fn array<T: Pod>(path: PathBuf) -> Outcome<Vec<T>> {
        let mut file = std::fs::File::open(path)?;
        let mut values = vec![T::zeroed(); file.metadata()?.len() as usize / size_of::<T>()];
        file.read_exact(bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }
    let codes = |name: &str| array::<u32>(folder.join(name));
    let (names, count) = (std::fs::read_to_string(folder.join("genes"))?, codes("types")?.len());
    let offsets: Vec<usize> =
        codes(&format!("{layout}.indptr"))?.into_iter().map(|offset| offset as usize).collect();
    let counts: Vec<f32> =
        codes(&format!("{layout}.counts"))?.into_iter().map(|count| count as f32).collect();
    let build = if layout == "csr" { Matrix::csr } else { Matrix::csc };
    let matrix =
        build(count, names.lines().count(), offsets, codes(&format!("{layout}.indices"))?, counts)?;
    let mut cells = Cells::new(matrix, names.lines())?;
    for (column, file) in [("cell_type", "types"), ("sample", "samples"), ("donor", "donors")] {
        cells = cells.with_column(
            column,
            mcp_suite::Factor::from_labels(codes(file)?.iter().map(u32::to_string)),
        )?;
    }
    Ok(cells)
}
