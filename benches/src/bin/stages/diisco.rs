//! DIISCO's stages and figures.

use std::path::Path;

use mcp_benches::Outcome;
use mcp_suite::{
    Cells, Seed, Table,
    core::{Annotations, LigandReceptor},
    diisco::{Networks, Pipeline, Prior, Saved, Settings, Values, figures},
    gprn::simulate::{Simulated, Simulation},
    io::{self, Output, TextTable},
};

use crate::{print_digest, stage, sure_stage};

/// The cell types and times of the small, usual and large inputs.
const SIZES: [[usize; 2]; 3] = [[5, 10], [10, 20], [10, 200]];

fn simulate(size: [usize; 2]) -> Outcome<(Simulated, Settings)> {
    let (mut design, mut settings) = (Simulation::default(), Settings::default());
    ([design.series, design.times], settings.values) = (size, Some(Values::Abundances));
    Ok((design.run()?, settings))
}

fn fit(table: &Annotations, prior: Option<&Prior>, pipeline: &Pipeline<'_>) -> Outcome<Networks> {
    let courses = stage("DIISCO 1: courses", || pipeline.courses(table))?;
    let fit = stage("DIISCO 2: fit and edge tests", || pipeline.fit(&courses, prior))?;
    print_digest(&fit.tables());
    Ok(fit)
}

/// Without a prior, which is the default and the most work. With subjects, the samples are dealt to those in turn.
pub fn fit_only(name: &str) -> Outcome {
    let size = name.split('-').skip(1).map(str::parse).collect::<Result<Vec<usize>, _>>()?;
    let (simulated, settings) = simulate(*size.first_chunk().ok_or("no types and times")?)?;
    let mut table = simulated.table()?;
    if let Some(subjects) = size.get(2) {
        let labels = (0..size[1]).map(|sample| format!("subject{}", sample % subjects));
        table.insert("subject", mcp_suite::Factor::from_labels(labels))?;
    }
    fit(&table, None, &Pipeline::new(&settings)?).map(drop)
}

/// With the true prior.
pub fn everything(size: usize, folder: &Path) -> Outcome {
    let (simulated, settings) = simulate(SIZES[size])?;
    let (names, data, edges) =
        (simulated.names(), &simulated.data, Vec::from_iter(simulated.mask.edges()));
    let series = Table::from_fn(
        "series",
        [&["time".into()], &names[..]].concat(),
        data.times().len(),
        |row, column| {
            if column == 0 { data.times()[row] } else { data.values()[(row, column - 1)] }.into()
        },
    );
    let prior = Table::from_fn(
        "prior",
        vec!["source".into(), "target".into()],
        edges.len(),
        |row, column| names[[edges[row].source, edges[row].target][column]].as_str().into(),
    );
    mcp_benches::write_tables(folder, &[series, prior])?;
    let table =
        stage("Read a time table", || TextTable::open(folder.join("series.csv"))?.columns())?;
    let prior = stage("Read a prior", || TextTable::open(folder.join("prior.csv"))?.prior())?;

    let pipeline = Pipeline::new(&settings)?;
    let fit = fit(&table, Some(&prior), &pipeline)?;
    let (network, results) = (fit.only()?, pipeline.results(&fit, None)?);
    let times = Vec::from_iter((0..100).map(|step| f64::from(step) / 10.0));
    stage("1,000 draws at 100 times", || network.posterior().at(&times)?.draws(1000, Seed(0)))?;
    stage("Figure: dynamics", || figures::dynamics(network, "time"))?;
    stage("Figure: effects", || figures::effects(network, "time"))?;
    sure_stage("Figure: mean effects", || figures::mean_effects(network))?;
    stage("Figure: network at a time", || figures::network_at(network, 5.0))?;
    stage("DIISCO's report", || results.report().map(|page| page.html()))?;
    stage("Save a DIISCO fit", || io::save(folder.join("fit.cbor"), &Saved::new(&settings, &fit)))?;
    stage("Load a DIISCO fit", || io::load::<Saved>(folder.join("fit.cbor")))?;
    stage("Write all of DIISCO's output", || {
        results.write(Output::new(folder.join("interactions"))?)
    })
}

/// The stages that start from cells, whose samples are dealt to ten times.
pub fn from_cells(cells: Cells<'_>, pairs: &[LigandReceptor]) -> Outcome {
    let times = Vec::from_iter(
        cells.annotations().factor("sample")?.codes().flatten().map(|sample| (sample % 10) as f64),
    );
    let (cells, pipeline) =
        (cells.with_column("time", times)?, Pipeline::new(&Settings::default())?);
    let courses = stage("DIISCO: count cells", || pipeline.count_cells(cells.annotations()))?;
    let signalling =
        stage("DIISCO: ligand-receptor counts", || pipeline.signalling(&cells, pairs))?;
    let fit = pipeline.fit(&courses, None)?;
    let (network, edge) = (fit.only()?, &fit.only()?.edges()[0]);
    let ranked = stage("DIISCO: rank pairs", || {
        pipeline.rank_pairs(&signalling, network, &edge.source, &edge.target)
    })?;
    let best = ranked.first().ok_or("no pair")?.pair;
    let prior = stage("DIISCO: prior", || pipeline.prior(&signalling))?;
    sure_stage("Figure: prior", || figures::prior(&signalling, &prior, None))?;
    stage("Figure: a pair beside its effect", || {
        figures::pair(network, edge, &signalling, best, "time")
    })
    .map(drop)
}
