//! Ordinary studies with a known truth, through the whole pipeline.

use mcp_benches::{Outcome, rate};
use mcp_suite::{
    Factor, Seed,
    core::{Annotations, stats::mean},
    diisco::{self, GroupFit, Note, Pipeline, Prior, Response, Settings},
    dynamics::simulate::{Scenario, rising_effect},
};
use rayon::prelude::*;

use crate::{Arguments, for_tests};

impl Arguments {
    fn tables<T: Send>(
        &self,
        row: &str,
        scenario: Scenario,
        measure: impl Fn(Annotations, Seed) -> Outcome<T> + Sync,
    ) -> Outcome<Vec<T>> {
        let one = |index| {
            let seed = Seed(self.seed).named(row).nth(index);
            measure(scenario.table(seed)?, seed.named("fit"))
        };
        (0..self.runs).into_par_iter().map(one).collect()
    }

    fn fits(
        &self,
        row: &str,
        scenario: Scenario,
        response: Response,
        measure: fn(&GroupFit) -> [bool; 2],
    ) -> Outcome<[String; 2]> {
        let all = self.tables(row, scenario, |table, seed| {
            let settings = for_tests(seed, response);
            let mut rules = settings.rules();
            rules.most_edges_to_try_growth = 0;
            let pipeline = Pipeline::new(&settings)?.with_rules(rules)?;
            Ok(measure(pipeline.fit(&pipeline.courses(&table)?, None)?.only()?))
        })?;
        Ok([0, 1].map(|at| rate(all.iter().map(|one| one[at]))))
    }
}

fn nulls(arguments: &Arguments) -> Outcome {
    let mut designs = Vec::new();
    for (times, subjects) in [(8, 1), (12, 1), (20, 1), (8, 4), (20, 4)] {
        designs.push((
            format!("null: treatment, {subjects} x {times} samples"),
            Scenario::Treatment { times, subjects },
        ));
    }
    for cells in [2000, 10_000, 1_000_000] {
        designs.push((format!("null: expansion, {cells} cells"), Scenario::Expansion { cells }));
    }
    let others = [
        ("dropout", Scenario::Dropout),
        ("shared yield", Scenario::SharedYield),
        ("trends", Scenario::Trends),
        ("smooth", Scenario::Smooth),
    ];
    designs.extend(others.map(|(name, scenario)| (format!("null: {name}"), scenario)));
    println!(
        "| Tables | Any call, levels | Any call, growth | An event is found |\n| --- | --- | --- | --- |"
    );
    for (row, scenario) in designs.into_iter().filter(|(row, _)| arguments.wants(row)) {
        let measure = |fit: &GroupFit| {
            [
                fit.edges().iter().any(|edge| edge.called),
                fit.notes().iter().any(|note| matches!(note, Note::Events { .. })),
            ]
        };
        let [level, events] = arguments.fits(&row, scenario, Response::Level, measure)?;
        let [growth, _] = arguments.fits(&row, scenario, Response::Growth, measure)?;
        println!("| {row} | {level} | {growth} | {events} |");
    }
    Ok(())
}

fn power(arguments: &Arguments) -> Outcome {
    let designs = [
        ("edge: coupled, 1 x 8 samples", Scenario::Coupled { times: 8, subjects: 1 }),
        ("edge: coupled, 1 x 20 samples", Scenario::Coupled { times: 20, subjects: 1 }),
        ("edge: coupled, 3 x 8 samples", Scenario::Coupled { times: 8, subjects: 3 }),
        ("edge: coupled, 6 x 8 samples", Scenario::Coupled { times: 8, subjects: 6 }),
        ("edge: coupled, 6 x 8 samples, counts of 5 types", Scenario::CoupledCounts { types: 5 }),
        ("edge: coupled, 6 x 8 samples, counts of 10 types", Scenario::CoupledCounts { types: 10 }),
        ("edge: predation, 20 times", Scenario::Predation { times: 20 }),
        ("edge: predation, 40 times", Scenario::Predation { times: 40 }),
        ("lone pair among 50 types", Scenario::LonePair { types: 50 }),
    ];
    println!(
        "\n| Tables | Both edges are called, with the right signs | Another edge is called |\n| --- | --- | --- |"
    );
    for (row, scenario) in designs.into_iter().filter(|(row, _)| arguments.wants(row)) {
        let response = if matches!(scenario, Scenario::Predation { .. }) {
            Response::Growth
        } else {
            Response::Level
        };
        let measure = |fit: &GroupFit| {
            let has = |source, target, sign: f64| {
                fit.edge(source, target).is_ok_and(|edge| {
                    // Among shares, the mean effect also holds their fixed sum.
                    let direction = if fit.whole().is_some() {
                        edge.correlation.unwrap_or(0.0)
                    } else {
                        edge.mean
                    };
                    edge.called && direction * sign > 0.0
                })
            };
            let back = if fit.response() == Response::Growth { -1.0 } else { 1.0 };
            let is_other = |name: &String| name != "A" && name != "B";
            [
                has("A", "B", 1.0) && has("B", "A", back),
                fit.edges()
                    .iter()
                    .any(|edge| edge.called && (is_other(&edge.source) || is_other(&edge.target))),
            ]
        };
        println!("| {row} | {} |", arguments.fits(row, scenario, response, measure)?.join(" | "));
    }
    Ok(())
}

fn rising(arguments: &Arguments) -> Outcome {
    println!(
        "\n| Tables | Coverage of the 95% band | The band is wholly negative somewhere |\n| --- | --- | --- |"
    );
    for (times, has_prior) in [(12, true), (12, false), (40, true), (40, false)] {
        let row = format!(
            "rising effect: {times} times, {}",
            if has_prior { "with the prior" } else { "no prior" }
        );
        if !arguments.wants(&row) {
            continue;
        }
        let all = arguments.tables(&row, Scenario::RisingEffect { times }, |table, seed| {
            let mut settings = Settings::default();
            (settings.seed, settings.surrogates, settings.grid) = (seed, 0, 0);
            let fit = diisco::fit(
                &table,
                has_prior.then(|| Prior::from_edges([("A", "B")])).as_ref(),
                &settings,
            )?;
            let network = fit.only()?;
            let units = &network.parts().units;
            let (mut covered, mut is_negative) = (0.0, false);
            for (time, (lower, upper)) in network.effect("A", "B")?.intervals().enumerate() {
                let truth =
                    rising_effect(time as f64 / (times - 1) as f64) * units[0].1 / units[1].1;
                covered += f64::from((lower..=upper).contains(&truth)) / times as f64;
                is_negative |= upper < 0.0;
            }
            Ok((covered, is_negative))
        })?;
        println!(
            "| {row} | {:.1}% | {} |",
            100.0 * mean(&Vec::from_iter(all.iter().map(|one| one.0))),
            rate(all.iter().map(|one| one.1))
        );
    }
    Ok(())
}

fn steady(arguments: &Arguments) -> Outcome {
    println!(
        "\n| Tables | Tests of change with p ≤ 0.05 | Tests of two arbitrary groups with p ≤ 0.05 |\n| --- | --- | --- |"
    );
    for (row, replicates, has_subjects) in [
        ("steady: 4 replicates", 4, false),
        ("steady: 4 subjects", 4, true),
        ("steady: 10 subjects", 10, true),
    ] {
        if !arguments.wants(row) {
            continue;
        }
        let all = arguments.tables(
            row,
            Scenario::Steady { replicates, has_subjects },
            |mut table, seed| {
                let rows = table.rows();
                table.insert(
                    "arm",
                    Factor::from_labels(
                        (0..rows).map(|row| if 2 * row < rows { "x" } else { "y" }),
                    ),
                )?;
                let mut settings = for_tests(seed, Response::Level);
                let changes = |settings: &Settings| -> Outcome<_> {
                    let pipeline = Pipeline::new(settings)?;
                    Ok(pipeline.trajectories(&pipeline.courses(&table)?)?[0].changes().to_vec())
                };
                let together = changes(&settings)?;
                settings.group = Some("arm".into());
                Ok([together, changes(&settings)?])
            },
        )?;
        let changes = rate(all.iter().flat_map(|one| &one[0]).map(|change| change.p_value <= 0.05));
        let groups = rate(
            all.iter()
                .flat_map(|one| &one[1])
                .filter_map(|change| change.between_groups)
                .map(|[p_value, _]| p_value <= 0.05),
        );
        println!("| {row} | {changes} | {groups} |");
    }
    Ok(())
}

pub fn run(arguments: &Arguments) -> Outcome {
    nulls(arguments)?;
    power(arguments)?;
    rising(arguments)?;
    steady(arguments)
}
