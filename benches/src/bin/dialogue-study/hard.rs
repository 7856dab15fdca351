//! Rough cohorts, and programs planted in real counts, at default settings.

use mcp_benches::{Outcome, data, numbers_from, python, rate, sample_scores};
use mcp_suite::{
    Cells, Seed,
    core::stats::{mean, pearson},
    dialogue::{self, Fit, Note, Pipeline, Settings},
    expr::{
        pseudobulk,
        simulate::{Planting, Rough, Simulated, Truth},
    },
    io::{CellFile, write_h5ad},
};
use rayon::prelude::*;

use crate::{Arguments, recovery::RECOVERED};

/// Draws one cohort.
type Draw<'a> = Box<dyn Fn(Seed) -> Outcome<Simulated> + Sync + 'a>;

/// The reported program that follows a planted one best.
#[derive(Default)]
struct Match {
    correlation: f64,
    genes: usize,
    true_genes: usize,
    f1: f64,
    /// Whether each gene that was not planted has p <= 0.05.
    null_calls: Vec<bool>,
}

fn rough<'a>(change: impl Fn(&mut Rough) + Sync + 'a) -> Draw<'a> {
    Box::new(move |seed| {
        let mut design = Rough::default();
        change(&mut design);
        design.seed = seed;
        Ok(design.run()?)
    })
}

fn planted<'a>(
    cells: &Cells<'a>,
    cell_types: &[&str],
    change: impl Fn(&mut Planting) + Sync + 'a,
) -> Outcome<Draw<'a>> {
    let mut settings = Settings::default();
    settings.cell_types = cell_types.iter().map(|&name| name.into()).collect();
    let cohort = Pipeline::new(&settings)?.cohort(cells)?;
    Ok(Box::new(move |seed| {
        let mut planting = Planting::default();
        change(&mut planting);
        planting.seed = seed;
        Ok(planting.run(&cohort)?)
    }))
}

fn best_match(fit: &Fit, truth: &Truth) -> Outcome<Match> {
    let mut best = Match::default();
    for program in fit.programs() {
        let correlation = pearson(&sample_scores(fit, program)?, &truth.activity).abs();
        if correlation > best.correlation {
            best = Match { correlation, ..Match::default() };
            for part in &program.parts {
                let planted = &truth.genes[&part.cell_type];
                best.genes += part.signature().count();
                best.true_genes +=
                    part.signature().filter(|gene| planted.contains_key(&gene.name)).count();
                let all = fit.all_genes(&program.name, &part.cell_type)?;
                best.null_calls.extend(
                    all.iter()
                        .filter(|gene| !planted.contains_key(gene.gene))
                        .map(|gene| gene.p_value <= 0.05),
                );
            }
        }
    }
    let planted: usize = truth.genes.values().map(|genes| genes.len()).sum();
    best.f1 = 2.0 * best.true_genes as f64 / (best.genes + planted) as f64;
    Ok(best)
}

/// The correlation of MOFA's and of Tucker's best factor with the planted activity.
fn peers(simulated: &Simulated) -> Outcome<Vec<f64>> {
    let cohort = Pipeline::new(&Settings::default())?.cohort(&simulated.cells)?;
    let sums = pseudobulk(&cohort)?;
    let activity: Vec<f64> = sums
        .annotations()
        .factor("sample")?
        .codes()
        .flatten()
        .map(|sample| simulated.truth[0].activity[sample])
        .collect();
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("sums.h5ad");
    write_h5ad(&path, &sums.with_column("activity", activity)?, &[])?;
    numbers_from(python("factor_models.py").arg(path))
}

impl Arguments {
    /// Fits `count` cohorts without resampling, which changes no program, and measures each.
    fn fit_all<T: Send>(
        &self,
        row: &str,
        count: usize,
        draw: &Draw<'_>,
        measure: impl Fn(&Simulated, &Fit) -> Outcome<T> + Sync,
    ) -> Outcome<Vec<T>> {
        let one = |index| {
            let seed = Seed(self.seed).named(row).nth(index);
            let simulated = draw(seed)?;
            let mut settings = Settings::default();
            (settings.seed, settings.resamples) = (seed.named("fit"), 0);
            // No program is reported after one that is not, so further candidates would change nothing that is counted.
            settings.programs = simulated.truth.len() + 1;
            measure(&simulated, &dialogue::fit(&simulated.cells, &settings)?)
        };
        (0..count).into_par_iter().with_max_len(1).map(one).collect()
    }
}

fn recovery(arguments: &Arguments, row: &str, draw: &Draw<'_>) -> Outcome {
    let measure = |simulated: &Simulated, fit: &Fit| {
        Ok((
            best_match(fit, &simulated.truth[0])?,
            if arguments.peers { peers(simulated)? } else { vec![f64::NAN; 2] },
        ))
    };
    let (all, peers): (Vec<Match>, Vec<Vec<f64>>) =
        arguments.fit_all(row, arguments.hard_cohorts, draw, measure)?.into_iter().unzip();
    let average = |value: fn(&Match) -> f64| mean(&Vec::from_iter(all.iter().map(value)));
    let peer = |at: usize| mean(&Vec::from_iter(peers.iter().map(|both| both[at])));
    let null_calls: Vec<f64> =
        all.iter().flat_map(|one| &one.null_calls).map(|&call| f64::from(call)).collect();
    println!(
        "| {row} | {} | {:.2} | {:.2} | {:.1}% | {:.1}% | {:.2} | {:.2} |",
        rate(all.iter().map(|one| one.correlation >= RECOVERED)),
        average(|one| one.correlation),
        average(|one| one.f1),
        100.0 * (1.0 - average(|one| one.true_genes as f64) / average(|one| one.genes as f64)),
        100.0 * mean(&null_calls),
        peer(0),
        peer(1),
    );
    Ok(())
}

fn errors(arguments: &Arguments, row: &str, count: usize, draw: &Draw<'_>) -> Outcome {
    let measure = |simulated: &Simulated, fit: &Fit| {
        let extra = fit.programs().get(simulated.truth.len());
        let names_sample =
            fit.notes().iter().any(|note| matches!(note, Note::OutlyingSamples { .. }));
        Ok([extra.is_some(), extra.is_some_and(|program| program.flags.is_empty()), names_sample])
    };
    let all = arguments.fit_all(row, count, draw, measure)?;
    println!("| {row} | {} |", [0, 1, 2].map(|at| rate(all.iter().map(|one| one[at]))).join(" | "));
    Ok(())
}

pub fn run(arguments: &Arguments) -> Outcome {
    let mut programs = vec![
        ("rough: usual", rough(|_| {})),
        ("rough: sample-level", rough(|design| (design.loading, design.cell_sd) = (0.25, 0.0))),
        ("rough: 20 genes", rough(|design| (design.program_genes, design.loading) = (20, 0.5))),
        ("rough: dense", rough(|design| (design.program_genes, design.loading) = (400, 0.12))),
    ];
    let mut nulls = vec![
        ("none: rough", arguments.null_cohorts, rough(|design| design.program_genes = 0)),
        (
            "none: one bad sample",
            arguments.null_cohorts,
            rough(|design| (design.program_genes, design.bad_sample) = (0, 0.5)),
        ),
        ("extra: rough, 30 samples", arguments.cohorts, rough(|_| {})),
        ("extra: rough, 100 samples", arguments.cohorts, rough(|design| design.samples = 100)),
    ];
    if let Some(folder) = data("data/cohorts") {
        let kang = CellFile::new(folder.join("kang.h5ad")).read()?;
        let covid = CellFile::new(folder.join("covid.h5ad")).read()?;
        let three = ["B", "CD4+ T cells", "CD14+ Monocytes"];
        programs.extend([
            ("planted: Kang, effect 0.6", planted(&kang, &three, |_| {})?),
            (
                "planted: Kang, effect 0.4",
                planted(&kang, &three, |planting| planting.effect = 0.4)?,
            ),
            (
                "unseen: Kang at a third of its depth, effect 0.6",
                planted(&kang, &three, |planting| planting.depth = 1.0 / 3.0)?,
            ),
            (
                "unseen: Kang at a third of its depth, effect 0.4",
                planted(&kang, &three, |planting| {
                    (planting.depth, planting.effect) = (1.0 / 3.0, 0.4)
                })?,
            ),
            ("unseen: COVID-19, effect 0.6", planted(&covid, &[], |_| {})?),
            (
                "unseen: COVID-19, effect 0.4",
                planted(&covid, &[], |planting| planting.effect = 0.4)?,
            ),
        ]);
        nulls.extend([
            (
                "none: Kang relabelled",
                arguments.null_cohorts,
                planted(&kang, &[], |planting| planting.genes = 0)?,
            ),
            (
                "none: COVID-19 relabelled",
                arguments.null_cohorts,
                planted(&covid, &[], |planting| planting.genes = 0)?,
            ),
        ]);
    }
    println!(
        "\n| Cohorts | Found | r | Gene F1 | False genes | Other genes with p ≤ 0.05 | MOFA, r | Tucker, r |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- | --- |");
    for (row, draw) in programs.iter().filter(|(row, _)| arguments.wants(row)) {
        recovery(arguments, row, draw)?;
    }
    println!(
        "\n| Cohorts | A program too many | An unflagged one | A sample is named |\n| --- | --- | --- | --- |"
    );
    for (row, count, draw) in nulls.iter().filter(|(row, ..)| arguments.wants(row)) {
        errors(arguments, row, *count, draw)?;
    }
    Ok(())
}
