//! Times DIALOGUE from a matrix and PCs to signatures, beside bixverse-sc.
//!
//! Each tool runs in a process of its own, on the same exported arrays, at its default settings.

use std::{
    io::Read,
    path::{Path, PathBuf},
    process::Command,
};

use bytemuck::Pod;
use clap::Parser;
use mcp_benches::{Outcome, data, numbers_from, peak_megabytes, rust_peer, seconds};
use mcp_suite::{
    Cells, Matrix,
    dialogue::{self, Pipeline, Settings},
    expr::simulate::{Planted, Simulation},
    nalgebra::DMatrix,
};

#[derive(Parser)]
struct Arguments {
    /// Runs per figure; the median is shown
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// Keeps the exported inputs in this folder
    #[arg(long)]
    keep: Option<PathBuf>,
    /// Times one exported input: FOLDER PROGRAMS csc|csr
    #[arg(long, num_args = 3)]
    only: Vec<String>,
}

fn main() -> Outcome {
    let arguments = Arguments::parse();
    if let [folder, programs, layout] = &arguments.only[..] {
        let (cells, mut settings) = (import(Path::new(folder), layout)?, Settings::default());
        (settings.programs, settings.embedding) = (programs.parse()?, Some("pcs".into())); settings.resamples = 0;
        println!("{} {}", seconds(1, || Ok(dialogue::fit(&cells, &settings)?))?, peak_megabytes()?);
        return Ok(());
    }
    let scratch = tempfile::tempdir()?;
    let root = arguments.keep.as_deref().unwrap_or(scratch.path());
    let simulated = |cells, genes, cell_types, samples, programs| {
        let mut design = Simulation::default();
        (design.cells, design.genes, design.cell_types, design.samples) =
            (cells, genes, cell_types, samples);
        design.programs = vec![Planted::default(); programs];
        design.run().map(|simulated| simulated.cells)
    };
    println!(
        "| Input | bixverse-sc | Ours, CSC | Ours, CSR | Ours, from counts with PCA |\n| --- | --- | --- | --- | --- |"
    );
    compare("small", simulated(6000, 2000, 3, 30, 3)?, &[], 3, root, arguments.runs)?;
    if let Some(path) = data("data/cohorts/kang.h5ad") {
        let cells = mcp_suite::io::CellFile::new(path).read()?;
        let types = cells.annotations().factor("cell_type")?.into_owned();
        let mut sized: Vec<_> = types.groups().iter().map(Vec::len).zip(types.levels()).collect();
        sized.sort();
        let largest: Vec<String> =
            sized.iter().rev().take(5).map(|(_, name)| (*name).clone()).collect();
        compare("kang", cells, &largest, 3, root, arguments.runs)?;
    }
    compare("large", simulated(100_000, 10_000, 5, 60, 5)?, &[], 5, root, arguments.runs)
}

fn compare(
    name: &str,
    cells: Cells<'_>,
    types: &[String],
    programs: usize,
    root: &Path,
    runs: usize,
) -> Outcome {
    let mut settings = Settings::default();
    (settings.cell_types, settings.programs) = (types.to_vec(), programs);
    let whole = seconds(runs, || Ok(dialogue::fit(&cells, &settings)?))?;
    let folder = root.join(name);
    let nonzeros = export(&cells, &settings, &folder)?;
    drop(cells);

    let median = |command: &mut Command| -> Outcome<Vec<f64>> {
        let mut all = (0..runs).map(|_| numbers_from(command)).collect::<Outcome<Vec<_>>>()?;
        all.sort_by(|a, b| a[0].total_cmp(&b[0]));
        Ok(all.swap_remove(runs / 2))
    };
    let theirs = median(rust_peer("bixverse").arg(&folder).arg(programs.to_string()))?;
    print!(
        "| {name}, {:.1} million non-zeros | {:.2} s, {:.0} MB |",
        nonzeros as f64 / 1e6,
        theirs[0],
        theirs[1]
    );
    for layout in ["csc", "csr"] {
        let ours = median(
            Command::new(std::env::current_exe()?)
                .arg("--only")
                .arg(&folder)
                .args([&programs.to_string(), layout]),
        )?;
        print!(" {:.3} s ({:.1}x), {:.0} MB |", ours[0], theirs[0] / ours[0], ours[1]);
    }
    println!(" {whole:.2} s |");
    Ok(())
}

/// Writes the chosen cells' counts in both layouts, their log values, labels and PCs.
fn export(cells: &Cells<'_>, settings: &Settings, folder: &Path) -> Outcome<usize> {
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
        cohort.units().donors().and_then(|donors| donors.code(unit)).unwrap_or(unit) as u32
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

    let mut nonzeros = 0;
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
        nonzeros = lines.iter().map(Vec::len).sum();
    }
    write("genes", cells.genes().join("\n").as_bytes())?;
    Ok(nonzeros)
}

/// Reads the counts; normalising them is part of what is timed.
fn import(folder: &Path, layout: &str) -> Outcome<Cells<'static>> {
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
    let pcs: Vec<f64> = array(folder.join("pcs"))?;
    let mut cells = Cells::new(matrix, names.lines())?
        .with_embedding("pcs", DMatrix::from_vec(count, pcs.len() / count, pcs))?;
    for (column, file) in [("cell_type", "types"), ("sample", "samples"), ("donor", "donors")] {
        cells = cells.with_column(
            column,
            mcp_suite::Factor::from_labels(codes(file)?.iter().map(u32::to_string)),
        )?;
    }
    Ok(cells)
}
