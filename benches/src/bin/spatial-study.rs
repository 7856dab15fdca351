//! Error rates and power of DIALOGUE in niches on simulated tissues, and its validation on MERFISH.

use clap::Parser;
use mcp_benches::{MAIN_TYPES, Outcome, merfish, rate};
use mcp_suite::{
    Seed,
    core::stats::{mean, pearson},
    dialogue::{Fit, Flag, NicheSettings, Pipeline, Settings},
    expr::simulate::{Simulated, Simulation},
    pmd::Permutation,
};
use rayon::prelude::*;

#[derive(Parser)]
struct Arguments {
    /// The rows to run, by the start of their names; all if none is given
    rows: Vec<String>,
    /// Tissues per design
    #[arg(long, default_value_t = 200)]
    tissues: usize,
    /// The root of all seeds. Defaults were chosen on 1; the documentation reports 2027
    #[arg(long, default_value_t = 2027)]
    seed: u64,
}

/// Diameter 75, 10 cells, pairs within 50, and diameter 75 with niches shuffled freely.
const WAYS: usize = 4;

/// What one way of fitting found in one tissue.
#[derive(Default)]
struct Found {
    reported: usize,
    /// The correlation of the first program's cell scores with the planted field.
    correlation: f64,
    genes: usize,
    true_genes: usize,
}

fn measure(simulated: &Simulated, fit: &Fit) -> Outcome<Found> {
    let mut found = Found { reported: fit.programs().len(), ..Found::default() };
    let (Some(truth), Some(first)) = (simulated.truth.first(), fit.programs().first()) else {
        return Ok(found);
    };
    let pairs = fit.scores().program(&first.name)?.iter().zip(&truth.activity);
    let (scores, field): (Vec<f64>, Vec<f64>) = pairs.filter(|(score, _)| !score.is_nan()).unzip();
    found.correlation = pearson(&scores, &field).abs();
    for part in fit.programs().iter().flat_map(|program| &program.parts) {
        found.genes += part.signature().count();
        found.true_genes += part
            .signature()
            .filter(|gene| truth.genes[&part.cell_type].contains_key(&gene.name))
            .count();
    }
    Ok(found)
}

fn fit_each_way(design: &Simulation) -> Outcome<Vec<Found>> {
    let (simulated, mut features) = (design.run()?, Vec::new());
    let way = |way: usize| {
        let (mut settings, mut niches) = (Settings::default(), NicheSettings::default());
        match way {
            1 => niches.cells = Some(10),
            2 => niches.max_distance = Some(50.0),
            _ => niches.diameter = Some(75.0),
        }
        (settings.niches, settings.programs, settings.resamples) =
            (Some(niches), design.programs.len() + 1, 0);
        settings.seed = design.seed.named("fit");
        settings.permutations = (way == 3).then_some(39);
        let pipeline = Pipeline::new(&settings)?;
        let pipeline = if way == 3 { pipeline.with_null_model(&Permutation) } else { pipeline };
        let cohort = pipeline.cohort(&simulated.cells)?;
        if features.is_empty() {
            features = pipeline.features(&cohort)?;
        }
        let views = pipeline.views(&cohort, &features)?;
        let discovery = pipeline.discover(&views)?;
        if design.programs.is_empty() {
            return Ok(Found {
                reported: discovery.components()[0].is_reported().into(),
                ..Found::default()
            });
        }
        measure(&simulated, &pipeline.signatures(&discovery)?)
    };
    (0..if design.programs.is_empty() { WAYS } else { WAYS - 1 }).map(way).collect()
}

fn main() -> Outcome {
    let arguments = Arguments::parse();
    let wants = |row: &str| mcp_benches::wants(&arguments.rows, row);
    let run = |row: &str, count: usize, design: &Simulation| {
        let tissue = |index| {
            let mut design = design.clone();
            design.seed = Seed(arguments.seed).named(row).nth(index);
            fit_each_way(&design)
        };
        (0..count).into_par_iter().with_max_len(1).map(tissue).collect::<Outcome<Vec<_>>>()
    };

    type Change = fn(&mut Simulation);
    let nulls: [(&str, usize, Change); _] = [
        ("null: own fields", 1, |_| {}),
        ("null: slide effects, patchy types", 2, |design| {
            design.batches = 3;
            design.slides.iter_mut().for_each(|slides| slides.segregation = 1.0);
        }),
        ("null: one slide, fields of 400", 2, |design| {
            (design.samples, design.cells) = (1, 6000);
            design.slides.iter_mut().for_each(|slides| slides.length_scale = 400.0);
        }),
    ];
    println!(
        "| Tissues that report a program | Diameter 75 | 10 cells | Pairs within 50 | Diameter 75, niches shuffled freely |\n| --- | --- | --- | --- | --- |"
    );
    for (row, divisor, change) in nulls.into_iter().filter(|(row, ..)| wants(row)) {
        let mut design = Simulation::tissue();
        design.programs.clear();
        change(&mut design);
        let all = run(row, arguments.tissues / divisor, &design)?;
        let rates = (0..WAYS).map(|way| rate(all.iter().map(|ways| ways[way].reported > 0)));
        println!("| {row} | {} |", Vec::from_iter(rates).join(" | "));
    }
    if wants("shared") {
        let all = run("shared", arguments.tissues / 2, &Simulation::tissue())?;
        println!(
            "\n| A shared field | Found | A second program | True genes found | False genes |\n| --- | --- | --- | --- | --- |"
        );
        for (way, name) in ["Diameter 75", "10 cells", "Pairs within 50"].into_iter().enumerate() {
            let of_way = || all.iter().map(move |ways| &ways[way]);
            let [genes, true_genes] = [|one: &Found| one.genes, |one: &Found| one.true_genes]
                .map(|count| mean(&Vec::from_iter(of_way().map(|one| count(one) as f64))));
            // A cell's own noise keeps its score's correlation with the field under 0.8.
            let (found, second) = (
                rate(of_way().map(|one| one.correlation >= 0.6)),
                rate(of_way().map(|one| one.reported > 1)),
            );
            println!(
                "| {name} | {found} | {second} | {:.1}% | {:.1}% |",
                true_genes / 3.0,
                100.0 * (1.0 - true_genes / genes)
            );
        }
    }
    let animals = [&["animal1_bregma-0.09"][..], &["animal7_bregma-0.09", "animal7_bregma0.16"]];
    animals.into_iter().filter(|_| wants("merfish")).try_for_each(held_out_animal)
}

/// Tests on the slices of one animal, after training on the other.
fn held_out_animal(slices: &[&str]) -> Outcome {
    let Some((cells, mut settings)) = merfish()? else { return Ok(()) };
    settings.held_out = slices.iter().map(|&slice| slice.into()).collect();
    println!("\nHeld out: {slices:?}");
    println!(
        "\n| Cell types | First p | Programs | Flagged as contamination | Held-out correlation | Micro AUROC | Macro AUROC | Adjacency: programs | PCs | Genes |\n| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- |"
    );
    for (at, first) in MAIN_TYPES.into_iter().enumerate() {
        for second in &MAIN_TYPES[at + 1..] {
            settings.cell_types = vec![first.into(), (*second).into()];
            let pipeline = Pipeline::new(&settings)?;
            let fit = pipeline.fit(&cells)?;
            let flagged = fit
                .programs()
                .iter()
                .filter(|program| program.flags.contains(&Flag::Ambient))
                .count();
            print!(
                "| {first}, {second} | {:.3} | {} | {flagged} |",
                fit.candidates()[0].p_value,
                fit.programs().len()
            );
            match pipeline.validate(&fit, &cells)?.first() {
                None => println!(" | | | | | |"),
                Some(pair) => println!(
                    " {} | {:.2} | {:.2} | {:.3} | {:.3} | {:.3} |",
                    Vec::from_iter(
                        pair.programs.iter().map(|one| format!("{:.2}", one.correlation))
                    )
                    .join(", "),
                    pair.programs[0].micro,
                    pair.programs[0].macro_,
                    pair.adjacency,
                    pair.adjacency_pcs,
                    pair.adjacency_genes
                ),
            }
        }
    }
    Ok(())
}
