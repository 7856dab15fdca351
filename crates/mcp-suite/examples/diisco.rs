//! Infers interactions between cell types from a time course, or from a simulated one.

mod common;

use std::{path::PathBuf, process::ExitCode};

use mcp_suite::{
    Table,
    diisco::{Pipeline, Settings, Values},
    gprn::simulate::Simulation,
    io::{H5ad, TextTable},
};

/// Infers how cell types affect each other over time.
#[derive(clap::Parser)]
struct Arguments {
    /// A table of counts or proportions over time, or an .h5ad file of cells [default: simulated series]
    #[arg(long)]
    input: Option<PathBuf>,
    /// A table of the allowed edges, with targets in rows and sources in columns [default: all edges]
    #[arg(long, conflicts_with = "pairs")]
    prior: Option<PathBuf>,
    /// A table of ligand-receptor pairs from which to build the prior; needs an .h5ad input
    #[arg(long)]
    pairs: Option<PathBuf>,
    /// A TOML file of settings; docs/diisco.md lists them
    #[arg(long)]
    settings: Option<PathBuf>,
    /// The folder for the result tables
    #[arg(long, default_value = "diisco-results")]
    out: PathBuf,
}

fn main() -> ExitCode {
    common::main(|arguments: Arguments| {
        let mut settings: Settings = common::settings(arguments.settings.as_deref())?;
        settings.values =
            settings.values.or(arguments.input.is_none().then_some(Values::Abundances));
        let bar = common::Bar::new()?;
        let pipeline = Pipeline::new(&settings)?.with_monitor(&bar);
        let mut prior = arguments.prior.map(|path| TextTable::open(path)?.prior()).transpose()?;
        let pairs = arguments.pairs.map(|path| TextTable::open(path)?.pairs()).transpose()?;

        let mut signalling = None;
        let courses = match &arguments.input {
            Some(path)
                if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("h5ad")) =>
            {
                let cells = settings.layer.iter().fold(H5ad::new(path), H5ad::layer).read()?;
                signalling = pairs.map(|pairs| pipeline.signalling(&cells, &pairs)).transpose()?;
                pipeline.count_cells(&cells)
            }
            _ if pairs.is_some() => {
                return Err("--pairs needs gene expression: give an .h5ad file as --input".into());
            }
            Some(path) => pipeline.courses(&TextTable::open(path)?.columns()?),
            None => pipeline.courses(&Simulation::default().run()?.table()?),
        };
        let name = arguments.input.unwrap_or_else(|| "the simulated series".into());
        let courses = courses.map_err(|error| format!("{}: {error}", name.display()))?;
        if let Some(signalling) = &signalling {
            prior = Some(pipeline.prior(signalling)?);
        }
        let fit = pipeline.fit(&courses, prior.as_ref())?;
        drop(bar);

        // Written even when empty, so that no earlier run's counts stay beside these results.
        let counts = signalling
            .as_ref()
            .zip(prior.as_ref())
            .map(|(signalling, prior)| signalling.table(prior));
        let mut tables = fit.tables();
        tables.push(counts.unwrap_or_else(|| {
            Table::from_rows("pair_counts", ["source", "target", "pairs", "allowed"], [])
        }));
        common::finish(&fit, &tables, &arguments.out)
    })
}
