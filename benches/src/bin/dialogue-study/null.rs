//! How often a program is reported where there is none.

use mcp_benches::{Outcome, rate};
use mcp_suite::expr::simulate::Simulation;

use crate::{Arguments, design, settings};

pub fn run(arguments: &Arguments) -> Outcome {
    let designs: [(&str, fn(&mut Simulation)); _] = [
        ("null: plain", |_| {}),
        ("null: sizes vary 50-fold", |design| design.size_ratio = 50.0),
        ("null: 1 to 3 samples per donor", |design| design.samples_per_donor = 3),
        ("null: 8 unbalanced batches", |design| design.batches = 8),
        ("null: 20% missing", |design| design.missing = 0.2),
        ("null: 20 cell types", |design| design.cell_types = 20),
    ];
    println!("| Cohorts that report a program | Default | Published |\n| --- | --- | --- |");
    for (row, change) in designs.into_iter().filter(|(row, _)| arguments.wants(row)) {
        let mut design = design(change);
        design.programs.clear();
        // By default nothing is reported unless the first candidate is, so one is enough.
        let mut settings = settings(1);
        settings.covariates.extend((design.batches > 0).then(|| "batch".into()));
        let [default, published] =
            arguments.simulate(row, arguments.null_cohorts, &design, &settings, |_, fit| {
                fit.is_some_and(|fit| !fit.programs().is_empty())
            })?;
        println!("| {row} | {} | {} |", rate(default), rate(published));
    }
    Ok(())
}
