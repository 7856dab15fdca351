//! Accuracy, coverage and edge calls of DIISCO on the paper's simulation.

use mcp_benches::{Outcome, rate};
use mcp_suite::{
    Seed,
    core::{
        Annotations, Silent,
        rand::{RngExt, seq::SliceRandom},
        stats::mean,
    },
    diisco::{self, Inference, Prior, Settings, Values},
    gprn::{
        Hyperparameters, Mask, Model, baselines,
        metrics::{Accuracy, Estimate, coverage},
        simulate::{Simulated, Simulation},
    },
};
use rayon::prelude::*;

use crate::Arguments;

/// Samples per window of the rolling baseline, as a share of the times.
const WINDOW: f64 = 0.25;

#[derive(Clone, Copy)]
enum Method {
    /// The pipeline at its defaults, with effects taken back to the units of the data.
    ZScored,
    Learned(Inference),
    Published,
    Linear,
    Rolling,
}

#[derive(Clone, Copy)]
enum Allowed {
    True,
    Doubled,
    All,
}

impl Arguments {
    fn each<T: Send>(
        &self,
        times: usize,
        noise: f64,
        independent: bool,
        measure: impl Fn(&Simulated, Seed) -> Outcome<T> + Sync,
    ) -> Outcome<Vec<T>> {
        let run = |index| {
            let mut design = Simulation::default();
            (design.times, design.noise, design.independent, design.seed) =
                (times, noise, independent, Seed(self.seed).nth(index));
            measure(&design.run()?, design.seed.named("fit"))
        };
        (0..self.runs).into_par_iter().map(run).collect()
    }

    fn accuracy(
        &self,
        name: &str,
        times: usize,
        noise: f64,
        method: Method,
        allowed: Allowed,
    ) -> Outcome {
        let all = self.each(times, noise, false, |truth, seed| {
            let (data, mask) = (&truth.data, mask(truth, allowed, seed));
            let network = |hyperparameters, inference| -> Outcome<_> {
                let posterior =
                    Model::new(data, &mask, &hyperparameters)?.infer(inference, seed, &Silent)?;
                Ok((Estimate::of(&posterior, seed)?, coverage(&posterior, truth)?))
            };
            let (estimate, covered) = match method {
                Method::ZScored => z_scored(truth, &mask, seed)?,
                Method::Learned(inference) => {
                    network(Hyperparameters::learn(data, &mask)?, inference)?
                }
                Method::Published => {
                    network(Hyperparameters::published(data, &mask)?, Inference::PerEdge)?
                }
                Method::Linear => (baselines::linear(data, &mask)?, f64::NAN),
                Method::Rolling => (
                    baselines::rolling_linear(
                        data,
                        &mask,
                        ((WINDOW * times as f64) as usize).max(5),
                    )?,
                    f64::NAN,
                ),
            };
            let Accuracy {
                r2_effects,
                rmse_effects,
                r2_outputs,
                rmse_outputs,
                auroc,
                auprc,
                f1,
                ..
            } = Accuracy::new(&estimate, truth)?;
            Ok([r2_effects, rmse_effects, r2_outputs, rmse_outputs, auroc, auprc, f1, covered])
        })?;
        let averages = (0..8).map(|metric| {
            format!("{:.3}", mean(&all.iter().map(|run| run[metric]).collect::<Vec<_>>()))
                .replace("NaN", "")
        });
        println!("| {name} | {times} | {noise} | {} |", averages.collect::<Vec<_>>().join(" | "));
        Ok(())
    }

    /// Runs the whole pipeline on a table, and counts the calls among the true edges, or among all
    /// edges if there are none.
    fn calls(
        &self,
        name: &str,
        times: usize,
        independent: bool,
        kind: Values,
        allowed: Allowed,
    ) -> Outcome {
        let all = self.each(times, 0.1, independent, |truth, seed| {
            let names = truth.names();
            let prior = Prior::from_edges(
                mask(truth, allowed, seed)
                    .edges()
                    .map(|edge| (&names[edge.source], &names[edge.target])),
            );
            let mut settings = crate::for_tests(seed, diisco::Response::Level);
            settings.values = Some(kind);
            let fit = diisco::fit(&table(truth, kind, seed)?, Some(&prior), &settings)?;
            let is_true = |source: &str, target: &str| {
                truth
                    .mask
                    .edges()
                    .any(|edge| names[edge.source] == source && names[edge.target] == target)
            };
            let edges = fit
                .only()?
                .edges()
                .iter()
                .filter(|edge| independent || is_true(&edge.source, &edge.target));
            Ok(edges.map(|edge| (edge.called, edge.p_value <= 0.05)).collect::<Vec<_>>())
        })?;
        let share = |pick: fn(&(bool, bool)) -> bool| rate(all.iter().flatten().map(pick));
        println!(
            "| {name} | {times} | {} | {} | {} |",
            share(|edge| edge.0),
            share(|edge| edge.1),
            rate(all.iter().map(|run| run.iter().any(|edge| edge.0)))
        );
        Ok(())
    }
}

fn z_scored(truth: &Simulated, mask: &Mask, seed: Seed) -> Outcome<(Estimate, f64)> {
    let names = truth.names();
    let prior =
        Prior::from_edges(mask.edges().map(|edge| (&names[edge.source], &names[edge.target])));
    let mut settings = Settings::default();
    (settings.values, settings.seed, settings.surrogates, settings.grid) =
        (Some(Values::Abundances), seed, 0, 0);
    let fit = diisco::fit(&truth.table()?, Some(&prior), &settings)?;
    let network = fit.only()?;
    let units = &network.parts().units;
    let mut estimate = Estimate::of(network.posterior(), seed)?;
    for (edge, effect) in &mut estimate.effects {
        effect.iter_mut().for_each(|value| *value *= units[edge.target].1 / units[edge.source].1);
    }
    estimate.outputs = estimate
        .outputs
        .map_with_location(|_, series, value| units[series].0 + units[series].1 * value);
    let mut scaled = truth.clone();
    for (edge, effect) in &mut scaled.effects {
        effect.iter_mut().for_each(|value| *value *= units[edge.source].1 / units[edge.target].1);
    }
    Ok((estimate, coverage(network.posterior(), &scaled)?))
}

fn mask(truth: &Simulated, allowed: Allowed, seed: Seed) -> Mask {
    let full = Mask::full(truth.mask.series());
    let mut false_edges: Vec<_> = full.edges().filter(|&edge| !truth.mask.allows(edge)).collect();
    false_edges.shuffle(&mut seed.named("mask").rng());
    false_edges.truncate(match allowed {
        Allowed::True => 0,
        Allowed::Doubled => truth.effects.len(),
        Allowed::All => usize::MAX,
    });
    Mask::new(full.series(), |edge| truth.mask.allows(edge) || false_edges.contains(&edge))
}

/// The series as they are, or as log abundances closed to proportions, or as 50 to 5,000 cells drawn from those.
fn table(truth: &Simulated, kind: Values, seed: Seed) -> Outcome<Annotations> {
    let (mut table, abundances) = (truth.table()?, truth.data.values().map(f64::exp));
    let (totals, rng) = (abundances.column_sum(), &mut seed.named("counts").rng());
    let sizes: Vec<usize> =
        totals.iter().map(|_| (50.0 * 100f64.powf(rng.random())) as usize).collect();
    for (name, series) in truth
        .names()
        .into_iter()
        .zip(abundances.column_iter())
        .filter(|_| kind != Values::Abundances)
    {
        let shares = series.component_div(&totals);
        let count = |(&share, &size): (&f64, &usize)| {
            (0..size).filter(|_| rng.random_bool(share)).count() as f64
        };
        table.insert(
            name,
            if kind == Values::Counts {
                shares.iter().zip(&sizes).map(count).collect()
            } else {
                Vec::from(shares.data)
            },
        )?;
    }
    Ok(table)
}

pub fn run(arguments: &Arguments) -> Outcome {
    let default = Method::Learned(Inference::default());
    if arguments.wants("paper: accuracy") {
        println!(
            "| Method | Times | Noise | R² of W | RMSE of W | R² of y | RMSE of y | AUROC | AUPRC | F1 | Coverage |\n|{}",
            " --- |".repeat(11)
        );
        for noise in [0.1, 0.5] {
            for (name, method, allowed) in [
                ("Default", Method::ZScored, Allowed::True),
                ("Default, no prior", Method::ZScored, Allowed::All),
                ("Not scaled", default, Allowed::True),
                ("Not scaled, as many false edges as true", default, Allowed::Doubled),
                ("Not scaled, no prior", default, Allowed::All),
                ("Per target", Method::Learned(Inference::PerTarget), Allowed::True),
                ("Per edge", Method::Learned(Inference::PerEdge), Allowed::True),
                ("Published", Method::Published, Allowed::True),
                ("Linear", Method::Linear, Allowed::True),
                ("Linear, no prior", Method::Linear, Allowed::All),
                ("Rolling linear", Method::Rolling, Allowed::True),
                ("Rolling linear, no prior", Method::Rolling, Allowed::All),
            ] {
                arguments.accuracy(name, 40, noise, method, allowed)?;
            }
        }
        [10, 20, 70].into_iter().try_for_each(|times| {
            arguments.accuracy("Default", times, 0.1, Method::ZScored, Allowed::True)
        })?;
    }
    if !arguments.wants("paper: edges") {
        return Ok(());
    }
    println!(
        "\n| Edges | Times | Called | p at most 0.05 | Runs with a call |\n|{}",
        " --- |".repeat(5)
    );
    for times in [40, 10] {
        arguments.calls("Independent series", times, true, Values::Abundances, Allowed::All)?;
        arguments.calls(
            "Independent, closed to proportions",
            times,
            true,
            Values::Proportions,
            Allowed::All,
        )?;
        arguments.calls(
            "Independent, drawn as counts",
            times,
            true,
            Values::Counts,
            Allowed::All,
        )?;
        arguments.calls(
            "True edges, true prior",
            times,
            false,
            Values::Abundances,
            Allowed::True,
        )?;
        arguments.calls("True edges, no prior", times, false, Values::Abundances, Allowed::All)?;
    }
    Ok(())
}
