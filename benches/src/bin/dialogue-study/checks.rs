//! What is done with a fit: phenotypes, flags and the environment score.

use mcp_benches::{Outcome, data, rate};
use mcp_suite::{
    Cells, Factor, Seed,
    core::{
        rand::{RngExt, seq::SliceRandom},
        stats,
    },
    dialogue::{self, Settings},
    io::CellFile,
};
use rayon::prelude::*;

use crate::{Arguments, design, settings};

/// Random phenotypes per cohort.
const PHENOTYPES: usize = 20;

pub fn run(arguments: &Arguments) -> Outcome {
    if arguments.wants("phenotype") {
        phenotypes(arguments)?;
    }
    if arguments.wants("moved") {
        let cohort = |index| {
            let seed = Seed(arguments.seed).named("moved").nth(index);
            moved_cells(design(|design| design.seed = seed).run()?.cells, seed)
        };
        let areas: Vec<f64> = (0..20)
            .into_par_iter()
            .map(cohort)
            .collect::<Outcome<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        println!(
            "\nMoved cells, mean AUROC of {} simulated cohorts: {:.2}",
            areas.len(),
            stats::mean(&areas)
        );
        if let Some(path) = data("data/cohorts/kang.h5ad") {
            println!(
                "Moved cells, AUROC on Kang: {:.2?}",
                moved_cells(CellFile::new(path).read()?, Seed(arguments.seed))?
            );
        }
    }
    Ok(())
}

/// Two classes assigned to donors at random, against a program that varies between samples.
fn phenotypes(arguments: &Arguments) -> Outcome {
    let design = design(|design| {
        (design.samples_per_donor, design.programs) = (3, vec![Default::default()])
    });
    let all = arguments.simulate(
        "phenotype",
        arguments.power_cohorts,
        &design,
        &settings(1),
        |simulated, discovery| {
            let Some(fit) = arguments.fit(discovery)? else { return Ok((Vec::new(), None)) };
            let (donors, mut tests) = (simulated.cells.annotations().factor("donor")?, Vec::new());
            let seed = Seed(simulated.truth[0].activity[0].to_bits());
            for draw in 0..PHENOTYPES {
                let mut classes: Vec<f64> =
                    (0..donors.levels().len()).map(|donor| (donor % 2) as f64).collect();
                classes.shuffle(&mut seed.nth(draw).rng());
                let cells = simulated.cells.clone().with_column(
                    "class",
                    donors.codes().flatten().map(|donor| classes[donor]).collect::<Vec<_>>(),
                )?;
                tests.extend(
                    fit.associations(fit.scores(), &cells, "class")?.iter().filter_map(|one| {
                        Some((one.cell_type.is_none(), one.test?.p_value <= 0.05))
                    }),
                );
            }
            Ok((tests, fit.programs().first().map(|program| !program.flags.is_empty())))
        },
    )?;
    println!("\n| Outcome | Share |\n| --- | --- |");
    for (name, overall) in [
        ("Random phenotype significant in a cell type", false),
        ("Random phenotype significant overall", true),
    ] {
        let tests = all.iter().flat_map(|one| &one.0).filter(|test| test.0 == overall);
        println!("| {name} | {} |", rate(tests.map(|test| test.1)));
    }
    println!("| Planted program flagged | {} |", rate(all.iter().filter_map(|one| one.1)));
    Ok(())
}

/// Moves 3% of the cells to another sample, fits, and gives the AUROC with which a low environment
/// score finds them. `None` if no program is reported.
fn moved_cells(cells: Cells<'_>, seed: Seed) -> Outcome<Option<f64>> {
    let (samples, rng) =
        (cells.annotations().factor("sample")?.into_owned(), &mut seed.named("moves").rng());
    let count = samples.levels().len();
    let shifts: Vec<usize> = (0..cells.len())
        .map(|_| if rng.random_bool(0.03) { rng.random_range(1..count) } else { 0 })
        .collect();
    let codes = samples.codes().zip(&shifts).map(|(code, shift)| Some((code? + shift) % count));
    let mut settings = Settings::default();
    settings.donor = Some(String::new());
    let fit = dialogue::fit(
        &cells.with_column("sample", Factor::from_codes(samples.levels(), codes)?)?,
        &settings,
    )?;
    let (scores, is_moved): (Vec<f64>, Vec<bool>) = fit
        .scores()
        .environment()
        .into_iter()
        .zip(&shifts)
        .filter(|(score, _)| !score.is_nan())
        .map(|(score, &shift)| (-score, shift > 0))
        .unzip();
    Ok(Some(stats::auroc(&scores, &is_moved)).filter(|area| !area.is_nan()))
}
