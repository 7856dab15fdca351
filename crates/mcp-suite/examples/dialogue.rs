//! Finds multicellular programs in an .h5ad file, or in a simulated cohort.

mod common;

use std::{path::PathBuf, process::ExitCode};

use mcp_suite::{
    dialogue::{self, Pipeline, Settings},
    expr::simulate::Simulation,
};

/// Finds multicellular programs: gene sets in different cell types that vary together across samples.
#[derive(clap::Parser)]
struct Arguments {
    /// An .h5ad file with cell types and samples [default: a simulated cohort with two programs]
    #[arg(long)]
    input: Option<PathBuf>,
    /// A TOML file of settings; docs/dialogue.md lists them
    #[arg(long)]
    settings: Option<PathBuf>,
    /// The folder for the result tables
    #[arg(long, default_value = "dialogue-results")]
    out: PathBuf,
}

fn main() -> ExitCode {
    common::main(|arguments: Arguments| {
        let settings: Settings = common::settings(arguments.settings.as_deref())?;
        let pipeline = Pipeline::new(&settings)?;
        let cells = match arguments.input {
            Some(path) => dialogue::read(path, &settings)?,
            None => Simulation::default().run()?.cells,
        };
        let fit = pipeline.with_monitor(&common::Bar::new()?).fit(&cells)?;
        common::finish(&fit, &fit.tables(), &arguments.out)
    })
}
