//! Finds multicellular programs in a file of cells, or in a simulated cohort.

mod common;

use std::{path::PathBuf, process::ExitCode};

use mcp_suite::{
    dialogue::{Annotated, Pipeline, Settings},
    expr::simulate::Simulation,
    io::{CellFile, read_gmt},
};

/// Finds multicellular programs: gene sets in different cell types that vary together across samples or niches.
#[derive(clap::Parser)]
struct Arguments {
    /// An .h5ad file, a 10x folder or .h5 file, or a text matrix [default: a simulated cohort or tissue]
    #[arg(long)]
    input: Option<PathBuf>,
    /// A GMT file of gene sets to test the signatures against
    #[arg(long)]
    gene_sets: Option<PathBuf>,
    #[command(flatten)]
    common: common::Arguments,
    /// The folder for the results
    #[arg(long, default_value = "dialogue-results")]
    out: PathBuf,
}

fn main() -> ExitCode {
    common::main(|Arguments { input, gene_sets, common, out }| {
        let (settings, bar): (Settings, _) = (common.settings()?, common::Bar::new()?);
        let pipeline = Pipeline::new(&settings)?.with_monitor(&bar);
        let sets = gene_sets.as_ref().map(read_gmt).transpose()?.unwrap_or_default();
        let pairs = common.pairs()?.unwrap_or_default();
        let cells = match &input {
            Some(path) => settings.select(common.with_cell_table(CellFile::new(path))).read()?,
            None if settings.niches.is_some() => Simulation::tissue().run()?.cells,
            None => Simulation::default().run()?.cells,
        };
        let mut output = common.output(&out, [&input, &gene_sets])?;
        pipeline.check_output(&mut output, &cells, Annotated { sets: &sets, pairs: &pairs })?;

        let fit = pipeline.fit(&cells).map_err(common::about(&input))?;
        let results = pipeline.results(&fit, &cells)?.with_gene_sets(&sets)?.with_pairs(&pairs)?;
        results.write(output)?;
        bar.finish(&results, &out);
        Ok(())
    })
}
