//! How well planted programs, their members and their genes are recovered.

use mcp_benches::{Outcome, rate};
use mcp_suite::{
    core::stats::{mean, pearson},
    dialogue::{Fit, Program},
    expr::simulate::{Level, Planted, Simulated, Truth},
};

use crate::{Arguments, design, settings};

/// A reported program recovers a planted one if its sample scores correlate at least this well
/// with the planted activity. An even mixture of two programs reaches about 0.65 with each.
pub const RECOVERED: f64 = 0.7;

/// One fit against the truth.
struct Recovery {
    reported: usize,
    all_found: bool,
    /// Whether a recovered program has a member that it was not planted in.
    false_member: bool,
    /// For each planted program: the correlation with its match, and the F1 of their genes.
    correlations: Vec<f64>,
    f1: Vec<f64>,
    genes: usize,
    /// Reported genes that belong to no program in their cell type.
    false_genes: usize,
}

fn correlation(fit: &Fit, program: &Program, truth: &Truth) -> f64 {
    let of_type = |name: &String| {
        fit.scores()
            .unit_means(&program.name, name)
            .map_or(0.0, |means| pearson(&means, &truth.activity))
    };
    let all: Vec<f64> =
        truth.genes.keys().map(of_type).map(|r| if r.is_nan() { 0.0 } else { r }).collect();
    mean(&all).abs()
}

fn signature(program: &Program) -> impl Iterator<Item = (&String, &String)> {
    program.parts.iter().flat_map(|part| part.signature().map(|gene| (&part.cell_type, &gene.name)))
}

fn has(truth: &Truth, (cell_type, gene): (&String, &String)) -> bool {
    truth.genes.get(cell_type).is_some_and(|genes| genes.contains_key(gene))
}

fn measure(simulated: &Simulated, fit: Option<&Fit>) -> Recovery {
    let programs = fit.map_or(&[][..], Fit::programs);
    let genes = || programs.iter().flat_map(signature);
    let mut recovery = Recovery {
        reported: programs.len(),
        all_found: false,
        false_member: false,
        correlations: vec![0.0; simulated.truth.len()],
        f1: vec![0.0; simulated.truth.len()],
        genes: genes().count(),
        false_genes: genes()
            .filter(|&gene| !simulated.truth.iter().any(|truth| has(truth, gene)))
            .count(),
    };
    // One-to-one matching, best pair first. A planted program without a match scores 0.
    let mut pairs = Vec::new();
    for (planted, truth) in simulated.truth.iter().enumerate() {
        pairs.extend(fit.into_iter().flat_map(|fit| {
            programs.iter().map(move |program| (correlation(fit, program, truth), planted, program))
        }));
    }
    while let Some(&(correlation, planted, program)) =
        pairs.iter().max_by(|a, b| a.0.total_cmp(&b.0))
    {
        let truth = &simulated.truth[planted];
        let hits = signature(program).filter(|&gene| has(truth, gene)).count();
        recovery.f1[planted] = 2.0 * hits as f64
            / (signature(program).count()
                + truth.genes.values().map(|genes| genes.len()).sum::<usize>())
                as f64;
        recovery.correlations[planted] = correlation;
        recovery.false_member |=
            program.parts.iter().any(|part| !truth.genes.contains_key(&part.cell_type));
        pairs.retain(|pair| pair.1 != planted && pair.2.name != program.name);
    }
    recovery.all_found = recovery.correlations.iter().all(|&correlation| correlation >= RECOVERED);
    recovery
}

pub fn run(arguments: &Arguments) -> Outcome {
    let planted = |members: &[usize], level| vec![Planted::new(members, level)];
    let mut designs = vec![
        (
            "one: all types".to_owned(),
            design(|design| design.programs = planted(&[], Level::Sample)),
        ),
        (
            "one: 3 of 4 types".into(),
            design(|design| {
                (design.cell_types, design.programs) = (4, planted(&[0, 1, 2], Level::Sample))
            }),
        ),
        (
            "one: 2 of 6 types".into(),
            design(|design| {
                (design.cell_types, design.programs) = (6, planted(&[1, 4], Level::Sample))
            }),
        ),
        ("one: a rare state".into(), design(|design| design.programs = planted(&[], Level::Rare))),
        (
            "one: between donors".into(),
            design(|design| {
                (design.samples_per_donor, design.programs) = (3, planted(&[], Level::Donor))
            }),
        ),
        (
            "one: within donors".into(),
            design(|design| {
                (design.samples_per_donor, design.programs) = (3, planted(&[], Level::WithinDonor))
            }),
        ),
    ];
    for samples in [30, 8, 12, 16, 20, 50, 100] {
        designs.push((
            format!("two: {samples} samples"),
            design(|design| (design.samples, design.cells) = (samples, 150 * samples)),
        ));
    }
    println!(
        "\n| Planted | Enough reported | All recovered | One too many | False member | Correlation | Gene F1 | False genes |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- | --- |");
    for (row, design) in designs.iter().filter(|(row, _)| arguments.wants(row)) {
        let count = design.programs.len();
        let all = arguments.simulate(
            row,
            if [
                "one: all types",
                "one: 3 of 4 types",
                "one: a rare state",
                "two: 30 samples",
                "two: 100 samples",
            ]
            .contains(&row.as_str())
            {
                arguments.cohorts
            } else {
                arguments.power_cohorts
            },
            design,
            &settings(count + 1),
            |simulated, discovery| Ok(measure(simulated, arguments.fit(discovery)?.as_ref())),
        )?;

        let share = |holds: &dyn Fn(&Recovery) -> bool| rate(all.iter().map(holds));
        let average = |values: fn(&Recovery) -> &Vec<f64>| {
            mean(&all.iter().flat_map(values).copied().collect::<Vec<_>>())
        };
        let total = |count: fn(&Recovery) -> usize| all.iter().map(count).sum::<usize>() as f64;
        println!(
            "| {row} | {} | {} | {} | {} | {:.2} | {:.2} | {:.1}% |",
            share(&|one| one.reported >= count),
            share(&|one| one.all_found),
            share(&|one| one.reported > count),
            share(&|one| one.false_member),
            average(|one| &one.correlations),
            average(|one| &one.f1),
            100.0 * total(|one| one.false_genes) / total(|one| one.genes).max(1.0),
        );
    }
    Ok(())
}
