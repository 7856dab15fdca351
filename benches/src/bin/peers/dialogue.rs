//! DIALOGUE beside bixverse-sc, alone and after scanpy, and beside MOFA and pertpy. Each tool runs in a process of its own.

use std::{path::Path, process::Command};

use mcp_benches::{
    Outcome, data, inputs, numbers_from, peak_megabytes, python, rust_peer, seconds,
};
use mcp_suite::{
    dialogue::{self, Pipeline, Settings},
    io::{CellFile, Output, write_h5ad},
};

use crate::arrays;

const KANG_TYPES: [&str; 5] =
    ["CD14+ Monocytes", "CD4+ T cells", "B", "CD16+ Monocytes", "CD8+ T cells"];

/// Prints the seconds and the peak megabytes of one of our runs on an exported input.
pub fn time_ours(folder: &Path, way: &str) -> Outcome {
    let (mut settings, file) = (settings_in(folder)?, folder.join("cells.h5ad"));
    let time = if way == "file" {
        seconds(1, || {
            let (cells, pipeline) = (dialogue::read(&file, &settings)?, Pipeline::new(&settings)?);
            let fit = pipeline.fit(&cells)?;
            Ok(pipeline.results(&fit, &cells)?.write(Output::new(folder.join("results"))?)?)
        })?
    } else {
        // The peer has neither cross-validation nor stability.
        settings.resamples = 0;

        let cells = if way == "cells" {
            dialogue::read(&file, &settings)?
        } else {
            settings.cell_types = Vec::new();
            arrays::import(folder, way)?
        };
        seconds(1, || Ok(dialogue::fit(&cells, &settings)?))?
    };
    println!("{time} {}", peak_megabytes()?);
    Ok(())
}

fn settings_in(folder: &Path) -> Outcome<Settings> {
    Ok(toml::from_str(&std::fs::read_to_string(folder.join("settings.toml"))?)?)
}

/// Writes an input as an `.h5ad` file and as arrays, and its settings last.
pub fn export(name: &str, folder: &Path) -> Outcome {
    std::fs::create_dir_all(folder)?;
    let file = folder.join("cells.h5ad");
    let (cells, settings) = if name == "kang" {
        std::fs::write(
            &file,
            std::fs::read(data("data/cohorts/kang.h5ad").ok_or("kang needs MCP_DATA")?)?,
        )?;
        let mut settings = Settings::default();
        (settings.cell_types, settings.programs) = (KANG_TYPES.map(Into::into).into(), 3);
        (CellFile::new(file).read()?, settings)
    } else {
        let (design, settings) = inputs::cohort(name)?;
        let cells = design.run()?.cells;
        write_h5ad(file, &cells, &[])?;
        (cells, settings)
    };
    arrays::export(&cells, &settings, folder)?;
    Ok(std::fs::write(folder.join("settings.toml"), toml::to_string(&settings)?)?)
}

/// Which of the slow peers run.
#[derive(Clone, Copy)]
pub struct Slow {
    pub scanpy: bool,
    pub pertpy: bool,
}

pub fn compare(name: &str, folder: &Path, runs: usize, slow: Slow) -> Outcome {
    if settings_in(folder).is_err() {
        // In a process of its own, because Python's measure of peak memory starts from its parent's.
        let status = Command::new(std::env::current_exe()?)
            .arg("--export")
            .arg(name)
            .arg(folder)
            .status()?;
        status.success().then_some(()).ok_or("the export failed")?;
    }
    let settings = settings_in(folder)?;
    let median = |command: &mut Command| -> Outcome<Vec<f64>> {
        let mut all = (0..runs).map(|_| numbers_from(command)).collect::<Outcome<Vec<_>>>()?;
        all.sort_by(|a, b| a[0].total_cmp(&b[0]));
        Ok(all.swap_remove(runs / 2))
    };
    let row = |job: &str, theirs: &[f64], way: &str| -> Outcome {
        let ours =
            median(Command::new(std::env::current_exe()?).arg("--only").arg(folder).arg(way))?;
        println!(
            "| {name} | {job} | {:.2} s, {:.0} MB | {:.3} s, {:.0} MB | {:.1}x |",
            theirs[0],
            theirs[1],
            ours[0],
            ours[1],
            theirs[0] / ours[0]
        );
        Ok(())
    };
    let units = if settings.niches.is_some() { "niches" } else { "samples" };
    let bixverse = numbers_from(
        rust_peer("bixverse").arg(folder).args([&settings.programs.to_string(), units]),
    )?;
    if settings.niches.is_some() {
        return row("Coordinates and counts to signatures", &bixverse, "cells");
    }
    row("CSC matrix to signatures", &bixverse, "csc")?;
    row("CSR matrix to signatures", &bixverse, "csr")?;
    let mofa = median(
        python("pseudobulk_mofa.py").arg(folder.join("cells.h5ad")).args(&settings.cell_types),
    )?;
    row("File to report, beside pseudobulk with MOFA", &mofa, "file")?;
    if slow.scanpy {
        let scanpy = numbers_from(
            python("scanpy_features.py").arg(folder.join("cells.h5ad")).args(&settings.cell_types),
        )?;
        row(
            "File to report, beside scanpy with bixverse-sc",
            &[scanpy[0] + bixverse[0], scanpy[1].max(bixverse[1])],
            "file",
        )?;
    }
    if slow.pertpy {
        let pertpy = numbers_from(
            python("pertpy_dialogue.py")
                .arg(folder.join("cells.h5ad"))
                .arg(settings.programs.to_string())
                .args(&settings.cell_types),
        )?;
        row("Matrix to signatures, beside pertpy", &pertpy, "csr")?;
    }
    Ok(())
}
