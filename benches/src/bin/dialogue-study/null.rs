//! How often a program is reported where there is none.

use mcp_benches::{Outcome, rate};
use mcp_suite::{
    dialogue::{Discovery, Fit, Flag},
    expr::simulate::Simulation,
};

use crate::{Arguments, design, settings};

fn reports(discovery: Option<&Discovery<'_>>) -> bool {
    discovery.is_some_and(|discovery| {
        discovery.components().iter().any(|component| component.is_reported())
    })
}

pub fn run(arguments: &Arguments) -> Outcome {
    type Change = fn(&mut Simulation);
    let designs: [(&str, Change); _] = [
        ("null: plain", |_| {}),
        ("null: sizes vary 50-fold", |design| design.size_ratio = 50.0),
        ("null: 1 to 3 samples per donor", |design| design.samples_per_donor = 3),
        ("null: 8 unbalanced batches", |design| design.batches = 8),
        ("null: 20% missing", |design| design.missing = 0.2),
        ("null: 20 cell types", |design| design.cell_types = 20),
    ];
    println!("| Cohorts that report a program | Share |\n| --- | --- |");
    for (row, change) in designs.into_iter().filter(|(row, _)| arguments.wants(row)) {
        let mut design = design(change);
        design.programs.clear();
        // By default nothing is reported unless the first candidate is, so one is enough.
        let mut settings = settings(1);
        settings.covariates.extend((design.batches > 0).then(|| "batch".into()));
        let all = arguments.simulate(
            row,
            arguments.null_cohorts,
            &design,
            &settings,
            |_, discovery| Ok(reports(discovery)),
        )?;
        println!("| {row} | {} |", rate(all));
    }
    if arguments.wants(AMBIENT) {
        ambient(arguments)?;
    }
    Ok(())
}

const AMBIENT: &str = "ambient: 2% to 20%";

fn ambient(arguments: &Arguments) -> Outcome {
    let design = design(|design| (design.programs, design.ambient) = (Vec::new(), (0.02, 0.2)));
    let all = arguments.simulate(
        AMBIENT,
        arguments.null_cohorts,
        &design,
        &settings(2),
        |_, discovery| {
            let fit = arguments.fit(discovery.filter(|_| reports(discovery)))?;
            let any = |is_counted: fn(&[Flag]) -> bool| {
                fit.iter().flat_map(Fit::programs).any(|program| is_counted(&program.flags))
            };
            Ok([
                any(|_| true),
                any(|flags| !flags.contains(&Flag::Ambient)),
                any(<[Flag]>::is_empty),
            ])
        },
    )?;
    for (at, name) in
        ["flagged or not", "not flagged as ambient", "unflagged"].into_iter().enumerate()
    {
        println!("| {AMBIENT}, {name} | {} |", rate(all.iter().map(|one| one[at])));
    }
    Ok(())
}
