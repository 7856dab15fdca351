//! Finds multicellular programs in an .h5ad file, or in a simulated cohort.

mod common;

use std::{path::PathBuf, process::ExitCode};

use mcp_suite::{
    core::Error,
    dialogue::{self, Pipeline, Settings, tables},
    expr::simulate::Simulation,
    io::{TextTable, read_gmt},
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
    /// A GMT file of gene sets to test the signatures against
    #[arg(long)]
    gene_sets: Option<PathBuf>,
    /// A table of ligand-receptor pairs, for each program's network
    #[arg(long)]
    pairs: Option<PathBuf>,
    /// The folder for the result tables
    #[arg(long, default_value = "dialogue-results")]
    out: PathBuf,
}

fn main() -> ExitCode {
    common::main(|arguments: Arguments| {
        let settings: Settings = common::settings(arguments.settings.as_deref())?;
        let pipeline = Pipeline::new(&settings)?;
        let sets = arguments.gene_sets.map(read_gmt).transpose()?.unwrap_or_default();
        let pairs = arguments
            .pairs
            .map(|path| TextTable::open(path)?.pairs())
            .transpose()?
            .unwrap_or_default();
        let cells = match arguments.input {
            Some(path) => dialogue::read(path, &settings)?,
            None => Simulation::default().run()?.cells,
        };
        // Checked before the fit, so that a wrong file costs no time.
        Error::check_shared_genes(
            "the gene sets",
            sets.iter().flat_map(|set| &set.genes),
            cells.genes(),
        )?;
        Error::check_shared_genes(
            "the pairs",
            pairs.iter().flat_map(|pair| pair.genes()),
            cells.genes(),
        )?;
        let fit = pipeline.clone().with_monitor(&common::Bar::new()?).fit(&cells)?;
        let associations = pipeline.associations(&fit, &cells)?;

        // Written even when empty, so that no earlier run's tables stay beside these results.
        let mut all = fit.tables();
        all.extend([tables::phenotype(&associations), tables::enrichment(&fit, &sets)?]);
        all.extend(tables::signalling(&fit, &pairs));
        common::finish(&fit, &all, &arguments.out)
    })
}
