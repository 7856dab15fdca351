//! The methods of inference against each other, a brute-force posterior and planted truths.

use gp_core::{Regression, standard_normals};
use gprn_vi::{
    Adam, Data, Diagnostics, Edge, Gibbs, Hyperparameters, Inference, Likelihood, Mask, Model,
    Posterior, Seed, Silent, baselines,
    metrics::{Accuracy, Estimate},
    simulate::{Simulated, Simulation},
};
use mcp_stats::stats;
use nalgebra::{DMatrix, DVector};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

fn simulated(seed: u64, series: usize, times: usize) -> Simulated {
    let mut design = Simulation::default();
    (design.seed, design.series, design.times) = (Seed(seed), series, times);
    design.run().unwrap()
}

fn published(data: &Data, mask: &Mask) -> Model {
    Model::new(data, mask, &Hyperparameters::published(data, mask).unwrap()).unwrap()
}

fn elbo(posterior: &Posterior) -> Vec<f64> {
    match posterior.diagnostics() {
        Diagnostics::Variational { elbo, converged: true } => elbo.clone(),
        Diagnostics::Adam { elbo, .. } => vec![*elbo],
        other => panic!("{other:?}"),
    }
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_bound_never_falls_and_richer_families_reach_higher(seed: u64, series in 2..6usize, times in 6..14usize, bias: bool) {
        // Rounding makes times repeat.
        let source = simulated(seed, series, times).data;
        let data = Data::new(source.times().iter().map(|time| (2.0 * time).round()).collect(), source.values().clone())?;
        let data = data.with_noise(source.values().map(|value| value.abs() / 4.0))?;
        let model = published(&data, &if bias { Mask::full(series).with_bias() } else { Mask::full(series) });
        let mut best = f64::MIN;
        for family in [Inference::Factorised, Inference::PerEdge, Inference::PerTarget] {
            let bounds = elbo(&model.infer(family, Seed(0), &Silent)?);
            prop_assert!(bounds.is_sorted_by(|before, after| *after >= before - 1e-8), "{family:?}");
            prop_assert!(bounds[bounds.len() - 1] >= best - 1e-6);
            best = bounds[bounds.len() - 1];
        }
    }
}

/// Importance sampling of f from its prior, with W integrated out by dense algebra.
#[test]
fn the_sampler_matches_a_brute_force_posterior() {
    let (times, edge) = (vec![0.0, 1.0, 2.5, 4.0], Edge { source: 1, target: 0 });
    let data = Data::new(
        times.clone(),
        DMatrix::from_column_slice(4, 2, &[1.2, 0.3, -0.5, -1.0, -0.9, 0.2, 0.1, 1.3]),
    )
    .unwrap();
    let model = published(&data, &Mask::full(2));
    let hyperparameters = model.hyperparameters();
    let prior = hyperparameters.effect_kernel.matrix(&times);
    let smooth = Regression::new(
        hyperparameters.series_kernel.clone(),
        &times,
        data.values().column(1).as_slice(),
        &[0.25; 4],
    )
    .unwrap();
    let (mut total, mut first, mut second) = (0.0, DVector::zeros(4), DVector::zeros(4));
    for feature in
        smooth.predict(&times).unwrap().sample(40_000, &mut Seed(1).rng()).unwrap().column_iter()
    {
        let (cross, target) = (&prior * DMatrix::from_diagonal(&feature), data.values().column(0));
        let inverse = (DMatrix::from_diagonal(&feature) * &cross + DMatrix::identity(4, 4) * 0.25)
            .try_inverse()
            .unwrap();
        let weight = inverse.determinant().sqrt() * (-0.5 * target.dot(&(&inverse * target))).exp();
        let (mean, variances) = (
            &cross * &inverse * target,
            (&prior - &cross * &inverse * cross.transpose()).diagonal(),
        );
        (total, second, first) = (
            total + weight,
            second + (variances + mean.component_mul(&mean)) * weight,
            first + mean * weight,
        );
    }
    let mut sampler = Gibbs::default();
    sampler.draws = 5000;
    let posterior = sampler.run(&model, Seed(2), &Silent).unwrap();
    let band = posterior.at(&times).unwrap().effect(edge).unwrap();
    for t in 0..4 {
        let mean = first[t] / total;
        assert!(
            (band.mean[t] - mean).abs() < 0.015
                && (band.sd[t] - (second[t] / total - mean * mean).sqrt()).abs() < 0.015
        );
    }
    assert!(
        matches!(posterior.diagnostics(), Diagnostics::Sampler { r_hat, effective_draws } if *r_hat < 1.01 && *effective_draws > 2000.0)
    );
}

#[test]
fn draws_have_the_moments_of_the_bands() {
    let truth = simulated(3, 3, 8);
    let model = published(&truth.data, &Mask::full(3).with_bias());
    let (edge, times) = (Edge { source: 0, target: 2 }, [-2.0, truth.data.times()[3], 5.0, 5.0]);
    for inference in
        [Inference::Gibbs, Inference::PerTarget, Inference::PerEdge, Inference::Factorised]
    {
        let posterior = model.infer(inference, Seed(0), &Silent).unwrap();
        let prediction = posterior.at(&times).unwrap();
        let (draws, outputs) = (
            prediction.draws(10_000, Seed(1)).unwrap(),
            prediction.outputs(10_000, Seed(2)).unwrap(),
        );
        for (drawn, band) in [
            (draws.effect(edge), prediction.effect(edge)),
            (draws.bias(1), prediction.bias(1)),
            (draws.feature(1), prediction.feature(1)),
            (draws.output(2), Some(outputs[2].clone())),
        ] {
            let (drawn, band) = (drawn.unwrap().transpose(), band.unwrap());
            for t in 0..4 {
                let (mean, sd) = stats::mean_and_sd(drawn.column(t).as_slice());
                assert!(
                    (mean - band.mean[t]).abs() < 0.06 * sd && (sd / band.sd[t] - 1.0).abs() < 0.06,
                    "{inference:?} at {t}"
                );
            }
        }
        let effect = draws.effect(edge).unwrap();
        assert!((effect.row(2) - effect.row(3)).amax() < 1e-2);
    }
}

#[test]
fn adam_reaches_the_closed_form_and_takes_other_likelihoods() {
    let truth = simulated(4, 3, 10);
    let model = published(&truth.data, &Mask::full(3).with_bias());
    let [exact, adam] = [Inference::PerEdge, Inference::Adam]
        .map(|inference| model.infer(inference, Seed(0), &Silent).unwrap());
    assert!((elbo(&exact).pop().unwrap() - elbo(&adam)[0]).abs() < 0.2);

    #[derive(Debug)]
    struct Cauchy;
    impl Likelihood for Cauchy {
        fn log_density(&self, observed: f64, predicted: f64, variance: f64) -> (f64, f64) {
            let spread = variance + (observed - predicted).powi(2);
            (
                (variance.sqrt() / std::f64::consts::PI / spread).ln(),
                2.0 * (observed - predicted) / spread,
            )
        }
    }
    // The second series is twice the first, but for one outlier.
    let values = DMatrix::from_fn(12, 2, |t, series| {
        if (t, series) == (5, 1) { -12.0 } else { (1.0 + t as f64 / 12.0) * (series + 1) as f64 }
    });
    let edge = Edge { source: 0, target: 1 };
    let model = published(
        &Data::new((0..12).map(f64::from).collect(), values).unwrap(),
        &Mask::new(2, |allowed| allowed == edge),
    );
    let at_outlier =
        |posterior: Posterior| posterior.at(&[5.0]).unwrap().effect(edge).unwrap().mean[0];
    assert!(at_outlier(model.infer(Inference::PerEdge, Seed(0), &Silent).unwrap()) < 0.0);
    assert!(at_outlier(Adam::default().run(&model, &Cauchy, Seed(0), &Silent).unwrap()) > 1.2);
}

#[test]
fn learned_hyperparameters_recover_the_effects_and_beat_the_baselines() {
    let truth = simulated(5, 5, 40);
    let (data, mask) = (&truth.data, &truth.mask);
    let posterior = Model::new(data, mask, &Hyperparameters::learn(data, mask).unwrap())
        .unwrap()
        .infer(Inference::Gibbs, Seed(0), &Silent)
        .unwrap();
    let ours = Accuracy::new(&Estimate::of(&posterior, Seed(0)).unwrap(), &truth).unwrap();
    assert!(ours.r2_effects > 0.9 && ours.auroc == 1.0 && ours.r2_outputs > 0.98, "{ours:?}");
    for baseline in [baselines::linear(data, mask), baselines::rolling_linear(data, mask, 10)] {
        assert!(
            Accuracy::new(&baseline.unwrap(), &truth).unwrap().rmse_effects > ours.rmse_effects
        );
    }
}

#[test]
fn baselines_solve_least_squares_and_metrics_rank_edges() {
    let mut values = standard_normals(9, 3, &mut Seed(6).rng());
    values.set_column(2, &(values.column(0) * 2.0 - values.column(1)));
    let data = Data::new((0..9).rev().map(f64::from).collect(), values).unwrap();
    let rolling = baselines::rolling_linear(&data, &Mask::full(3), 4).unwrap();
    assert!(
        rolling.effects[&Edge { source: 1, target: 2 }]
            .iter()
            .all(|effect| (effect + 1.0).abs() < 1e-9)
    );

    // Of 6 edges 2 are true; they rank first and third, and three others tie last.
    let truth = simulated(7, 3, 9);
    let effects = [((0, 1), 3.0), ((1, 2), -2.0), ((0, 2), 1.0)]
        .map(|((source, target), size)| (Edge { source, target }, vec![size; 9]));
    let scores = Accuracy::new(
        &Estimate { effects: effects.into(), outputs: truth.outputs.clone() },
        &truth,
    )
    .unwrap();
    assert_eq!((scores.auroc, scores.f1, scores.r2_outputs), (7.0 / 8.0, 0.8, 1.0));
    assert!((scores.auprc - 5.0 / 6.0).abs() < 1e-12);
}
