//! Infers interactions between cell types from a time course, or from a simulated one.

mod common;

use std::{path::PathBuf, process::ExitCode};

use mcp_suite::{
    diisco::{Pipeline, Settings, Values},
    gprn::simulate::Simulation,
    io::{CellFile, TextTable},
};

/// Infers how cell types affect each other over time.
#[derive(clap::Parser)]
struct Arguments {
    /// A table of counts or proportions over time, or a file of cells [default: simulated series]
    #[arg(long)]
    input: Option<PathBuf>,
    /// A table of the allowed edges, with targets in rows and sources in columns [default: all edges]
    #[arg(long, conflicts_with = "pairs")]
    prior: Option<PathBuf>,
    /// Also refits with fewer times, cells and pairs, and writes robustness.csv
    #[arg(long)]
    robustness: bool,
    #[command(flatten)]
    common: common::Arguments,
    /// The folder for the results
    #[arg(long, default_value = "diisco-results")]
    out: PathBuf,
}

fn main() -> ExitCode {
    common::main(|Arguments { input, prior: prior_file, robustness, common, out }| {
        let mut settings = common.settings(Settings::default())?;
        let bar = common::Bar::new()?;
        settings.values = settings.values.or(input.is_none().then_some(Values::Abundances));
        let pipeline = Pipeline::new(&settings)?.with_monitor(&bar);
        let mut prior =
            prior_file.as_ref().map(|path| TextTable::open(path)?.prior()).transpose()?;
        let cell_file = input
            .iter()
            .map(|path| {
                settings.layer.iter().fold(common.with_tables(CellFile::new(path)), CellFile::layer)
            })
            .find(CellFile::holds_cells);

        let mut signalling = None;
        let courses = match (cell_file, common.pairs()?, &input) {
            (Some(file), Some(pairs), _) => {
                let cells = settings.gene_names.iter().fold(file, CellFile::gene_names).read()?;
                let counted = signalling
                    .insert(pipeline.signalling(&cells, &pairs).map_err(common::about(&input))?);
                prior = Some(pipeline.prior(counted)?);
                pipeline.count_cells(cells.annotations())
            }
            (Some(file), None, _) => pipeline.count_cells(&file.annotations()?),
            (None, Some(_), _) => {
                return Err("--pairs needs gene expression: give a file of cells as --input".into());
            }
            (None, None, Some(path)) => pipeline.courses(&TextTable::open(path)?.columns()?),
            (None, None, None) => pipeline.courses(&Simulation::default().run()?.table()?),
        };
        let courses = courses.map_err(common::about(&input))?;
        let mut output = common.output(&out, &[&input, &prior_file])?;
        pipeline.check_output(&mut output, &courses, signalling.as_ref())?;

        let fit = pipeline.fit(&courses, prior.as_ref())?;
        let mut results = pipeline.results(&fit, signalling.as_ref())?;
        if robustness {
            results = results.with_table(pipeline.robustness(
                &courses,
                prior.as_ref(),
                signalling.as_ref(),
            )?);
        }
        results.write(output)?;
        bar.finish(&fit, &out);
        Ok(())
    })
}
