//! Error rates of the survey of metadata, and of the test of replication.

use mcp_benches::{Outcome, data, rate};
use mcp_suite::{
    Cells, Factor, Seed,
    core::rand::RngExt,
    dialogue::{self, NicheSettings, Pipeline, Settings},
    expr::simulate::{Planting, Simulation},
    io::CellFile,
};
use rayon::prelude::*;

use crate::Arguments;

/// Sets of unrelated columns for each cohort.
const DRAWS: usize = 10;

/// Ten columns: normal, skewed, of two and of three classes, and by sample or by donor.
fn with_unrelated_columns(cells: &Cells<'static>, seed: Seed) -> Outcome<Cells<'static>> {
    let (mut all, rng) = (cells.clone(), &mut seed.rng());
    for column in 0..10 {
        let name = if column % 2 == 0 && cells.annotations().resolve("donor").is_some() {
            "donor"
        } else {
            "sample"
        };
        let groups = cells.annotations().factor(name)?;
        let draws: Vec<f64> = groups.levels().iter().map(|_| rng.random()).collect();
        let values = groups.codes().flatten().map(|group| draws[group]);
        let name = format!("unrelated{column}");
        all = match column / 2 {
            0 | 1 => all.with_column(name, Vec::from_iter(values))?,
            2 => all.with_column(name, Vec::from_iter(values.map(|value| -value.ln())))?,
            kind => all.with_column(
                name,
                Factor::from_labels(
                    values.map(|value| ["a", "b", "c"][(value * (kind - 1) as f64) as usize]),
                ),
            )?,
        };
    }
    Ok(all)
}

fn survey(arguments: &Arguments, row: &str, design: &Simulation, settings: &Settings) -> Outcome {
    let one = |index| {
        let mut design = design.clone();
        design.seed = Seed(arguments.seed).named(row).nth(index);
        let cells = design.run()?.cells;
        let fit = dialogue::fit(&cells, settings)?;
        let mut any = Vec::new();
        for draw in (0..DRAWS).filter(|_| !fit.programs().is_empty()) {
            let all = fit.survey(
                fit.scores(),
                &with_unrelated_columns(&cells, design.seed.nth(draw))?,
                &[],
            )?;
            any.push(all.iter().any(|one| one.q_value <= 0.05));
        }
        Ok(any)
    };
    let all = (0..arguments.null_cohorts / DRAWS)
        .into_par_iter()
        .map(one)
        .collect::<Outcome<Vec<_>>>()?;
    println!("| {row} | {} |", rate(all.concat()));
    Ok(())
}

/// Fits one site of the COVID-19 cohort, and applies that to the other: as it is, and relabelled.
fn sites(arguments: &Arguments, cells: &Cells<'static>, fitted: &str) -> Outcome {
    let (sites, samples) =
        (cells.annotations().factor("cohort")?, cells.annotations().factor("sample")?);
    let of_site = |is_fitted: bool| {
        let rows = (0..cells.len()).filter(|&row| (sites.label(row) == Some(fitted)) == is_fitted);
        Factor::from_labels(rows.filter_map(|row| samples.label(row))).levels().to_vec()
    };
    let mut settings = Settings::default();
    settings.held_out = of_site(false);
    let pipeline = Pipeline::new(&settings)?;
    let fit = pipeline.fit(cells)?;
    let has_isg15 = |program: &&dialogue::Program| {
        program.sharing().iter().any(|((gene, _), types)| *gene == "ISG15" && types.len() >= 3)
    };
    let interferon = fit.programs().iter().find(has_isg15).map(|program| &program.name);
    let results = pipeline.results(&fit, cells)?;
    for test in results
        .held_out()
        .iter()
        .flat_map(|findings| &findings.replication)
        .filter(|test| Some(&test.program) == interferon)
    {
        println!(
            "| Interferon, fitted in {fitted} | r = {:.2}, p = {:.3} |",
            test.correlation, test.p_value
        );
    }
    settings.held_out = of_site(true);
    let other = Pipeline::new(&settings)?.cohort(cells)?;
    let relabelled = |index| {
        let mut relabelling = Planting::default();
        (relabelling.genes, relabelling.seed) = (0, Seed(arguments.seed).named(fitted).nth(index));
        Ok(fit.replicate_in(&relabelling.run(&other)?.cells, &[], None, &settings.rules()?)?.1)
    };
    let all =
        (0..arguments.cohorts).into_par_iter().map(relabelled).collect::<Outcome<Vec<_>>>()?;
    println!(
        "| Programs fitted in {fitted} that replicate in the other site, relabelled | {} |",
        rate(all.concat().iter().map(|test| test.p_value <= 0.05))
    );
    Ok(())
}

pub fn run(arguments: &Arguments) -> Outcome {
    println!("\n| Findings | Outcome |\n| --- | --- |");
    let mut settings = crate::settings(2);
    settings.resamples = 0;
    if arguments.wants("survey: donors") {
        let design = crate::design(|design| {
            design.samples_per_donor = 3;
            design.programs[0].level = mcp_suite::expr::simulate::Level::Donor;
        });
        survey(arguments, "survey: donors", &design, &settings)?;
    }
    if arguments.wants("survey: niches") {
        let mut design = Simulation::tissue();
        (design.samples, design.cells, design.genes, design.factor_genes, design.depth) =
            (12, 24_000, 240, 20, 600.0);
        design.slides.iter_mut().for_each(|slides| slides.side /= 2.0);
        settings.niches = Some(NicheSettings::diameter(75.0));
        survey(arguments, "survey: niches", &design, &settings)?;
    }
    if let Some(path) = data("data/cohorts/covid.h5ad").filter(|_| arguments.wants("replication")) {
        let cells = CellFile::new(path).read()?;
        ["bonn", "berlin"].into_iter().try_for_each(|site| sites(arguments, &cells, site))?;
    }
    Ok(())
}
