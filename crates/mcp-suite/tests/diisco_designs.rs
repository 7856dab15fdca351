//! DIISCO on ordinary studies whose truth is known.
#![cfg(feature = "io")]

use std::ops::Range;

use mcp_suite::{
    Factor, Seed,
    core::Annotations,
    diisco::{self, Curve, GroupFit, Note, Pipeline, Prior, Settings},
    dynamics::simulate::{Scenario, rising_effect},
    gp::Periodic,
    io,
};

fn settings(text: &str) -> Settings {
    toml::from_str(&format!("inference = 'per-target'\n{text}")).unwrap()
}

fn fit(table: &Annotations, text: &str) -> GroupFit {
    diisco::fit(table, None, &settings(text)).unwrap().only().unwrap().clone()
}

fn fits(scenario: Scenario, seeds: Range<u64>, text: &str) -> Vec<GroupFit> {
    seeds.map(|seed| fit(&scenario.table(Seed(seed)).unwrap(), text)).collect()
}

fn calls(fit: &GroupFit, source: &str, target: &str, sign: f64) -> bool {
    let edge = fit.edge(source, target).unwrap();
    edge.called && edge.mean * sign > 0.0 && edge.correlation.unwrap() * sign > 0.0
}

#[test]
fn a_positive_rising_effect_is_positive_and_covered() {
    let mut covered = 0;
    for seed in 0..5 {
        let table = Scenario::RisingEffect { times: 20 }.table(Seed(seed)).unwrap();
        let fit =
            diisco::fit(&table, Some(&Prior::from_edges([("A", "B")])), &settings("grid = 0"))
                .unwrap();
        let network = fit.only().unwrap();
        let units = &network.parts().units;
        for (time, (lower, upper)) in network.effect("A", "B").unwrap().intervals().enumerate() {
            assert!(upper > 0.0);
            covered += usize::from(
                (lower..upper)
                    .contains(&(rising_effect(time as f64 / 19.0) * units[0].1 / units[1].1)),
            );
        }
    }
    assert!(covered >= 85, "{covered} of 100");
}

#[test]
fn shared_causes_are_no_edges() {
    let nulls = [
        Scenario::Treatment { times: 20, subjects: 1 },
        Scenario::Treatment { times: 8, subjects: 4 },
        Scenario::Expansion { cells: 100_000 },
        Scenario::Dropout,
        Scenario::SharedYield,
        Scenario::Trends,
    ];
    for scenario in nulls {
        let all = [fits(scenario, 0..6, ""), fits(scenario, 6..12, "response = 'growth'")].concat();
        let with_calls =
            all.iter().filter(|fit| fit.edges().iter().any(|edge| edge.called)).count();
        assert!(with_calls <= 2, "{scenario:?}: {with_calls} of 12");
    }
}

#[test]
fn events_and_yields_are_found_or_given_and_said() {
    let table = Scenario::Treatment { times: 20, subjects: 1 }.table(Seed(0)).unwrap();
    assert!(fit(&table, "").notes().contains(&Note::Events { times: vec![5.5], were_found: true }));
    assert!(
        fit(&table, "events = [5.7]")
            .notes()
            .contains(&Note::Events { times: vec![5.7], were_found: false })
    );
    assert!(
        !fit(&table, "events = []").notes().iter().any(|note| matches!(note, Note::Events { .. }))
    );
    assert!(fits(Scenario::SharedYield, 0..1, "")[0].notes().contains(&Note::SharedYield));
    assert!(!fits(Scenario::Smooth, 0..1, "")[0].notes().contains(&Note::SharedYield));
}

#[test]
fn subjects_add_power() {
    let found = |subjects| {
        fits(Scenario::Coupled { times: 8, subjects }, 0..5, "")
            .iter()
            .filter(|fit| calls(fit, "A", "B", 1.0))
            .count()
    };
    assert_eq!((found(1), found(6)), (0, 5));
}

#[test]
fn a_lone_pair_gets_the_surrogates_that_it_needs() {
    let fit = &fits(Scenario::LonePair { types: 14 }, 0..1, "surrogates = 99")[0];
    assert!(calls(fit, "A", "B", 1.0) && fit.edge("A", "B").unwrap().p_value < 1e-3);
}

#[test]
fn growth_shows_who_eats_whom() {
    let table = Scenario::Predation { times: 40 }.table(Seed(0)).unwrap();
    let growth = fit(&table, "response = 'growth'");
    assert!(calls(&growth, "A", "B", 1.0) && calls(&growth, "B", "A", -1.0), "{growth}");
    assert!(
        fit(&table, "").notes().iter().any(|note| matches!(note, Note::GrowthShowsMore { .. }))
    );

    let prey = table.numbers("A").unwrap();
    let [time, rate] = growth.observed("A").unwrap()[0];
    assert!(time == 0.5 && (rate - (prey[1] / prey[0]).ln()).abs() < 1e-12);
}

#[test]
fn a_fit_of_growth_in_subjects_is_saved_whole() {
    let table = Scenario::Coupled { times: 6, subjects: 2 }.table(Seed(0)).unwrap();
    let settings = settings("response = 'growth'");
    let fit = diisco::fit(&table, None, &settings).unwrap();
    let folder = tempfile::tempdir().unwrap();
    io::save(folder.path().join("fit.cbor"), &diisco::Saved::new(&settings, &fit)).unwrap();
    let loaded = io::load::<diisco::Saved>(folder.path().join("fit.cbor")).unwrap().fit;
    let forecasts = [&fit, &loaded].map(|fit| {
        let network = fit.only().unwrap();
        (
            network.predict(&[7.0], Seed(0)).unwrap(),
            network.trajectories().unwrap().at(&[7.0]).unwrap(),
        )
    });
    assert_eq!(forecasts[0], forecasts[1]);
}

#[test]
fn predictions_and_forecasts_are_possible_amounts() {
    let is_ordered = |curve: &Curve, most: f64| {
        (0..curve.mean.len()).all(|at| {
            [f64::MIN_POSITIVE, curve.lower[at], curve.mean[at], curve.upper[at], most].is_sorted()
        })
    };
    let shares = &fits(Scenario::Expansion { cells: 200 }, 0..1, "forecast = 5")[0];
    let own = shares.trajectories().unwrap();
    assert_eq!(own.times().last(), Some(&16.0));
    for curves in
        [shares.predictions(), shares.predict(&[30.0], Seed(0)).unwrap(), own.curves().to_vec()]
    {
        assert!(curves.iter().all(|curve| is_ordered(curve, 1.0)));
        for at in 0..curves[0].mean.len() {
            assert!((curves.iter().map(|curve| curve.mean[at]).sum::<f64>() - 1.0).abs() < 1e-9);
        }
    }
    let amounts = &fits(Scenario::Predation { times: 20 }, 0..1, "forecast = 5")[0];
    assert!(
        amounts
            .predictions()
            .iter()
            .chain(amounts.trajectories().unwrap().curves())
            .all(|curve| is_ordered(curve, 1e3))
    );
}

#[test]
fn trajectories_follow_cycles_and_tell_change_from_overdispersion() {
    let pipeline = Pipeline::new(&Settings::default()).unwrap();
    let of = |table: &Annotations| {
        pipeline.trajectories(&pipeline.courses(table).unwrap()).unwrap().remove(0)
    };
    let table = Scenario::Predation { times: 40 }.table(Seed(0)).unwrap();
    let cycles = of(&table);
    let fitted = cycles.at(&table.numbers("time").unwrap()).unwrap();
    assert!(mcp_suite::core::stats::pearson(&fitted[1].mean, &table.numbers("B").unwrap()) > 0.95);
    assert!(cycles.changes()[1].q_value < 0.01);

    let mut significant = 0;
    for seed in 0..20 {
        let steady = of(&Scenario::Steady { replicates: 3, has_subjects: seed % 2 == 0 }
            .table(Seed(seed))
            .unwrap());
        significant += steady.changes().iter().filter(|change| change.p_value <= 0.05).count();
    }
    assert!(significant <= 9, "{significant} of 100");
}

#[test]
fn groups_differ_where_they_were_made_to() {
    let mut table = Scenario::Coupled { times: 6, subjects: 12 }.table(Seed(0)).unwrap();
    let grown = table
        .numbers("C")
        .unwrap()
        .iter()
        .enumerate()
        .map(|(row, value)| value * if row < 36 { 1.0 } else { 1.4f64.powi(row as i32 % 6) })
        .collect::<Vec<_>>();
    table.insert("C", grown).unwrap();
    table
        .insert(
            "arm",
            Factor::from_labels((0..72).map(|row| if row < 36 { "control" } else { "drug" })),
        )
        .unwrap();
    let pipeline = Pipeline::new(&settings("group = 'arm'")).unwrap();
    let all = pipeline.trajectories(&pipeline.courses(&table).unwrap()).unwrap();
    let differing =
        all[0].changes().iter().filter(|change| change.between_groups.unwrap()[1] <= 0.05);
    assert_eq!(Vec::from_iter(differing.map(|change| &*change.cell_type)), ["C"]);
}

#[test]
fn a_periodic_kernel_works_in_any_unit_of_time() {
    let in_unit = |unit: f64| {
        let mut table = Scenario::Predation { times: 20 }.table(Seed(0)).unwrap();
        table.insert("time", Vec::from_iter((0..20).map(|time| unit * f64::from(time)))).unwrap();
        let kernel = Periodic::new(1.0, 1.0, 7.6 * unit).unwrap();
        let pipeline = Pipeline::new(&settings("")).unwrap().with_kernel(&kernel);
        pipeline
            .fit(&pipeline.courses(&table).unwrap(), None)
            .unwrap()
            .only()
            .unwrap()
            .edges()
            .to_vec()
    };
    let usual = fits(Scenario::Predation { times: 20 }, 0..1, "").remove(0);
    let days = in_unit(1.0);
    assert!(days.iter().zip(usual.edges()).any(|(own, usual)| own.p_value != usual.p_value));
    for (days, minutes) in days.iter().zip(in_unit(1440.0)) {
        assert!((days.mean - minutes.mean).abs() < 1e-4 && days.p_value == minutes.p_value);
    }
}

#[test]
fn two_columns_of_whole_numbers_must_be_declared() {
    let table = Scenario::Expansion { cells: 2000 }.table(Seed(0)).unwrap();
    let two = "cell_types = ['A', 'B']";
    assert!(
        diisco::fit(&table, None, &settings(two)).unwrap_err().to_string().contains("set `values`")
    );
    assert!(
        fit(&table, &format!("{two}\nvalues = 'counts'")).notes().contains(&Note::TooFewShares)
    );
    assert_eq!(fit(&table, &format!("{two}\nvalues = 'abundances'")).whole(), None);
}

#[test]
fn robustness_is_a_table() {
    let pipeline = Pipeline::new(&settings("")).unwrap();
    let courses = pipeline.courses(&Scenario::Dropout.table(Seed(0)).unwrap()).unwrap();
    let table = pipeline.robustness(&courses, None, None).unwrap();
    assert_eq!(table.rows().len(), 6);
    assert!(
        table
            .column("pearson")
            .unwrap()
            .all(|value| value.to_string().parse::<f64>().unwrap() > 0.3)
    );
}
