//! DIALOGUE's stages, the uses of its fit, and its figures.

use std::path::{Path, PathBuf};

use mcp_benches::{Outcome, inputs};
use mcp_suite::{
    Cells, Factor,
    core::{GeneSet, LigandReceptor},
    dialogue::{self, Direction, Fit, Pipeline, Saved, Settings, figures},
    expr::overall_expression,
    io::{self, CellFile, Output},
    nalgebra::DMatrix,
};

use crate::{files, print_digest, stage, sure_stage};

/// An input's file, which is written if it is not there, and its settings.
fn input(name: &str, folder: &Path) -> Outcome<(PathBuf, Settings)> {
    let ((design, settings), path) = (inputs::cohort(name)?, folder.join(format!("{name}.h5ad")));
    if !path.exists() {
        io::write_h5ad(&path, &design.stream()?.cells, &[])?;
    }
    Ok((path, settings))
}

fn fit(cells: &Cells<'_>, pipeline: &Pipeline<'_>) -> Outcome<Fit> {
    let cohort = stage("DIALOGUE 1: cohort", || pipeline.cohort(cells))?;
    let features = stage("DIALOGUE 2: features", || pipeline.features(&cohort))?;
    let views = stage("DIALOGUE 3: views", || pipeline.views(&cohort, &features))?;
    let discovery = stage("DIALOGUE 4: discovery", || pipeline.discover(&views))?;
    let fit = stage("DIALOGUE 5: signatures, cross-validation and stability", || {
        pipeline.signatures(&discovery)
    })?;
    print_digest(&fit.tables());
    Ok(fit)
}

pub fn fit_only(name: &str, folder: &Path) -> Outcome {
    let (path, mut settings) = input(name, folder)?;
    let file = settings.select(CellFile::new(path)).streamed(name.starts_with("atlas"));
    let mut cells = stage("Read .h5ad", || file.read())?;
    if name.ends_with("-sites") {
        let samples = cells.annotations().factor("sample")?;
        let sites = Factor::from_labels(
            samples.codes().flatten().map(|sample| format!("site{}", sample % 100)),
        );
        cells = cells.with_column("site", sites)?;
        settings.covariates = vec!["site".into()];
    }
    let pipeline = Pipeline::new(&settings)?;
    let fit = fit(&cells, &pipeline)?;
    stage("Apply a fit", || fit.apply(&cells))?;
    let results = pipeline.results(&fit, &cells)?;
    stage("Write all of DIALOGUE's output", || {
        results.write(Output::new(folder.join("results"))?)
    })?;
    if name == "atlas-tenth"
        && format!("{:?}", pipeline.fit(&file.streamed(false).read()?)?) != format!("{fit:?}")
    {
        return Err("the fit in memory differs from the fit from disk".into());
    }
    Ok(())
}

pub fn everything(name: &str, folder: &Path) -> Outcome {
    let (path, settings) = input(name, folder)?;
    let (cells, pipeline) =
        (stage("Read .h5ad", || dialogue::read(path, &settings))?, Pipeline::new(&settings)?);
    let fit = fit(&cells, &pipeline)?;
    let (sets, pairs) = files::gene_lists(cells.genes(), folder)?;
    let halves =
        Vec::from_iter(fit.scores().samples().codes().flatten().map(|sample| (sample % 2) as f64));
    let cells = cells.with_column("class", halves)?;
    uses(&cells, &pipeline, &fit, &sets)?;
    draw(&cells, &fit, &pairs)?;

    let results = pipeline.results(&fit, &cells)?.with_gene_sets(&sets)?.with_pairs(&pairs)?;
    stage("DIALOGUE's report", || results.report().map(|page| page.html()))?;
    stage("Write scores.csv", || mcp_benches::write_tables(folder, &[fit.scores().table()]))?;
    stage("Save a DIALOGUE fit", || {
        io::save(folder.join("fit.cbor"), &Saved::new(&settings, &fit))
    })?;
    stage("Load a DIALOGUE fit", || io::load::<Saved>(folder.join("fit.cbor")))?;
    stage("Write all of DIALOGUE's output", || {
        results.write(Output::new(folder.join("results"))?)
    })?;
    files::matrices(&cells, folder)?;
    crate::diisco::from_cells(cells, &pairs)
}

fn uses(cells: &Cells<'_>, pipeline: &Pipeline<'_>, fit: &Fit, sets: &[GeneSet]) -> Outcome {
    let (program, cohort) = (fit.program("MCP1")?, pipeline.cohort(cells)?);
    let cell_type = &program.parts[0].cell_type;
    let (signed, some) = (
        program.signed_genes(Some(cell_type))?,
        Vec::from_iter(cells.genes()[..100].iter().map(String::as_str)),
    );
    stage("Apply a fit", || fit.apply(cells))?;
    stage("Phenotype", || fit.associations(fit.scores(), cells, "class"))?;
    stage("Overall Expression", || overall_expression(&cohort, cell_type, &signed))?;
    stage("Residual expression of 100 genes", || fit.residual_expression(cells, cell_type, &some))?;
    stage("Enrichment", || fit.enrichment("MCP1", None, Direction::Up, sets))?;
    sure_stage("Environment score", || fit.scores().environment()).map(drop)
}

fn draw(cells: &Cells<'_>, fit: &Fit, pairs: &[LigandReceptor]) -> Outcome {
    let (program, class) = (fit.program("MCP1")?, cells.annotations().column("class")?);
    let positions = DMatrix::from_fn(cells.len(), 2, |cell, axis| {
        (cell as f64 * [0.754_877_666, 0.569_840_291][axis]).fract()
    });
    sure_stage("Figure: null distributions", || figures::null_distributions(fit))?;
    stage("Figure: components", || figures::components(fit, program))?;
    sure_stage("Figure: top genes", || figures::top_genes(fit, program))?;
    sure_stage("Figure: shared genes", || figures::shared_genes(program))?;
    stage("Figure: phenotype", || figures::phenotype(fit, program, "class", class))?;
    stage("Figure: maps", || figures::maps(fit, program, &positions))?;
    sure_stage("Figure: ligand-receptor network", || figures::ligand_receptor(program, pairs))
        .map(drop)
}
