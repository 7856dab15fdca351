//! Finds multicellular programs in a file of cells, or in a simulated cohort.

mod common;

use std::{path::PathBuf, process::ExitCode};

use mcp_suite::{
    dialogue::{Annotated, Pipeline, Saved},
    expr::simulate::Simulation,
    io::{self, CellFile, read_gmt},
};

/// Finds multicellular programs: gene sets in different cell types that vary together across samples or niches.
#[derive(clap::Parser)]
struct Arguments {
    /// One or more .h5ad, .h5mu, .h5 or .mtx files, zarr stores, text matrices or folders [default: a simulated cohort or tissue]
    #[arg(long, num_args = 1..)]
    input: Vec<PathBuf>,
    /// Scores the input with this saved fit, in place of fitting it
    #[arg(long, requires = "input", value_name = "FIT.CBOR")]
    apply: Option<PathBuf>,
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
    common::main(|Arguments { input: inputs, apply, gene_sets, common, out }| {
        let saved = apply.as_ref().map(io::load::<Saved>).transpose()?;
        // A saved fit's own settings name the columns, unless others are given.
        let settings = common
            .settings(saved.as_ref().map(|saved| saved.settings.clone()).unwrap_or_default())?;
        let bar = common::Bar::new()?;
        let pipeline = Pipeline::new(&settings)?.with_monitor(&bar);
        let sets = gene_sets.as_ref().map(read_gmt).transpose()?.unwrap_or_default();
        let pairs = common.pairs()?.unwrap_or_default();
        let input = inputs.first().cloned();
        let cells = match &input {
            Some(_) => settings.select(common.with_tables(CellFile::several(&inputs))).read()?,
            None if settings.niches.is_some() => Simulation::tissue().run()?.cells,
            None => Simulation::default().run()?.cells,
        };
        let mut output = common.output(&out, &[&gene_sets, &apply])?;
        inputs.iter().for_each(|path| output.protect(path));
        pipeline.check_output(&mut output, &cells, Annotated { sets: &sets, pairs: &pairs })?;

        let fit;
        let results = match &saved {
            Some(saved) => pipeline.apply(&saved.fit, &cells),
            None => {
                fit = pipeline.fit(&cells).map_err(common::about(&input))?;
                pipeline.results(&fit, &cells)
            }
        };
        let results =
            results.map_err(common::about(&input))?.with_gene_sets(&sets)?.with_pairs(&pairs)?;
        results.write(output)?;
        bar.finish(&results, &out);
        Ok(())
    })
}
