//! Real series: predators with their prey, and gut taxa of which each is taken from a random mouse.

use mcp_benches::{Outcome, data, rate};
use mcp_suite::{
    Seed,
    core::{Annotations, rand::RngExt},
    diisco::{self, Response, Settings},
    io::TextTable,
};
use rayon::prelude::*;

use crate::{Arguments, for_tests};

/// For one table of mixed mice, whether each edge between taxa of two mice is called.
fn mixed_mice(
    all: &Annotations,
    group: &str,
    response: Response,
    seed: Seed,
) -> Outcome<Vec<bool>> {
    let (groups, subjects) = (all.factor("group")?, all.factor("subject")?);
    let mut mice: Vec<Vec<usize>> = subjects.levels().iter().map(|_| Vec::new()).collect();
    for row in (0..all.rows()).filter(|&row| groups.label(row) == Some(group)) {
        mice[subjects.code(row).ok_or("a sample without a mouse")?].push(row);
    }
    mice.retain(|rows| !rows.is_empty());
    let times = all.numbers("time")?;
    let sampled: Vec<Vec<f64>> =
        mice.iter().map(|rows| rows.iter().map(|&row| times[row]).collect()).collect();
    for rows in &mut mice {
        rows.retain(|&row| sampled.iter().all(|own| own.contains(&times[row])));
    }
    let pick = |name: &str, mouse: usize| -> Outcome<Vec<f64>> {
        let numbers = all.numbers(name)?;
        Ok(mice[mouse].iter().map(|&row| numbers[row]).collect())
    };
    let mut table = Annotations::new(mice[0].len());
    table.insert("time", pick("time", 0)?)?;
    let mut origins = std::collections::HashMap::new();
    let rng = &mut seed.rng();
    for name in all.names().filter(|name| !["subject", "group", "time"].contains(name)) {
        let mouse = rng.random_range(0..mice.len());
        table.insert(name, pick(name, mouse)?)?;
        origins.insert(name, mouse);
    }
    let mut settings = for_tests(seed, response);
    settings.values = Some(diisco::Values::Abundances);
    let fit = diisco::fit(&table, None, &settings)?;
    let between =
        fit.only()?.edges().iter().filter(|edge| origins[&*edge.source] != origins[&*edge.target]);
    Ok(between.map(|edge| edge.called).collect())
}

pub fn run(arguments: &Arguments) -> Outcome {
    let Some(folder) = data("data/time").filter(|_| arguments.wants("real")) else { return Ok(()) };
    let open =
        |name: &str| -> Outcome<Annotations> { Ok(TextTable::open(folder.join(name))?.columns()?) };
    println!("\n| Series | Edge of growth | Mean effect | Adjusted p |\n| --- | --- | --- | --- |");
    for name in
        ["hare_lynx.csv", "veilleux_paramecium_didinium.csv", "gause_paramecium_didinium.csv"]
    {
        let mut settings = Settings::default();
        settings.response = Response::Growth;
        for edge in diisco::fit(&open(name)?, None, &settings)?.only()?.edges() {
            println!(
                "| {name} | {} on {} | {:.2} | {:.3} |",
                edge.source, edge.target, edge.mean, edge.q_value
            );
        }
    }
    println!(
        "\n| Mice | Edges between mice that are called, levels | Growth |\n| --- | --- | --- |"
    );
    let all = open("stein_2013.csv")?;
    for group in ["clindamycin_only", "clindamycin_cdiff"] {
        let mut rates = Vec::new();
        for response in [Response::Level, Response::Growth] {
            let one = |index| {
                mixed_mice(&all, group, response, Seed(arguments.seed).named(group).nth(index))
            };
            rates.push(rate(
                (0..arguments.runs).into_par_iter().map(one).collect::<Outcome<Vec<_>>>()?.concat(),
            ));
        }
        println!("| {group} | {} |", rates.join(" | "));
    }
    Ok(())
}
