//! Regression against dense formulas, gradients against finite differences, and planted truths.

use std::sync::Arc;

use gp_core::{
    Kernel, LogNormal, Periodic, Product, Regression, Series, Stationary, Sum, White, learn,
    log_marginal_likelihood, standard_normals,
};
use nalgebra::{DMatrix, DVector};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus as Rng};

fn kernels() -> Vec<Arc<dyn Kernel>> {
    let mut all: Vec<Arc<dyn Kernel>> =
        [Stationary::rbf, Stationary::matern32, Stationary::matern52]
            .map(|new| Arc::new(new(1.3, 0.8).unwrap()) as _)
            .into();
    all.push(Arc::new(Periodic::new(0.9, 1.2, 2.5).unwrap()));
    all.push(Arc::new(Sum(
        Arc::new(Product(all[1].clone(), all[3].clone())),
        Arc::new(White::new(0.2).unwrap()),
    )));
    all
}

#[test]
fn kernels_have_their_textbook_values() {
    // At a distance of one length scale, or a quarter of the period.
    let expected =
        [0.8 * 0.606_530_66, 0.8 * 0.483_357_72, 0.8 * 0.523_994_11, 1.2 * (-1.0f64 / 0.81).exp()];
    for ((kernel, distance), expected) in kernels().iter().zip([1.3, 1.3, 1.3, 0.625]).zip(expected)
    {
        assert!(
            (kernel.covariance(2.0, 2.0 + distance, false) - expected).abs() < 1e-8,
            "{kernel:?}"
        );
    }
    assert!(
        Stationary::rbf(0.0, 1.0).is_err()
            && White::new(f64::NAN).is_err()
            && kernels()[4].with_parameters(&[1.0]).is_err()
    );
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn regression_equals_the_dense_formulas(points in prop::collection::vec((-4.0..4.0f64, -2.0..2.0f64, 0.01..1.0f64), 2..15), kind in 0..5usize) {
        let (x, y, noise): (Vec<_>, Vec<_>, Vec<_>) = points.into_iter().collect();
        let (kernel, new) = (kernels().remove(kind), [-1.0, 0.3, 7.0]);
        let fit = Regression::new(kernel.clone(), &x, &y, &noise)?;
        let covariance = kernel.matrix(&x) + DMatrix::from_diagonal(&DVector::from_column_slice(&noise));
        let (inverse, cross, outputs) = (covariance.clone().try_inverse().unwrap(), kernel.cross(&new, &x), DVector::from_column_slice(&y));
        let predicted = fit.predict(&new)?;
        prop_assert!((predicted.mean - &cross * &inverse * &outputs).amax() < 1e-9);
        prop_assert!((predicted.covariance - kernel.matrix(&new) + &cross * &inverse * cross.transpose()).amax() < 1e-9);
        prop_assert!((fit.smoother() * &outputs - fit.predict(&x)?.mean).amax() < 1e-9);
        let density = -0.5 * (outputs.dot(&(&inverse * &outputs)) + (covariance * std::f64::consts::TAU).determinant().ln());
        prop_assert!((fit.log_marginal_likelihood() - density).abs() < 1e-8);

        let without_first = Regression::new(kernel, &x[1..], &y[1..], &noise[1..])?.predict(&x[..1])?;
        let (mean, variance) = fit.leave_one_out()[0];
        prop_assert!((mean - without_first.mean[0]).abs() < 1e-9 && (variance - without_first.covariance[0] - noise[0]).abs() < 1e-9);
    }

    #[test]
    fn gradients_equal_finite_differences(points in prop::collection::vec((-4.0..4.0f64, -2.0..2.0f64), 2..12), kind in 0..5usize) {
        let (x, y): (Vec<_>, Vec<_>) = points.into_iter().unzip();
        let mut series = [Series::new(y.clone()), Series::new(y)];
        series[1].modulation = Some(DMatrix::from_fn(x.len(), x.len(), |i, j| x[i] * x[j] + 1.0));
        let kernel = kernels().remove(kind);
        let at = |which: usize, step: f64| {
            let mut parameters = [kernel.parameters(), vec![0.4]].concat();
            parameters[which] *= step.exp();
            let noise = parameters.pop().unwrap();
            log_marginal_likelihood(&*kernel.with_parameters(&parameters).unwrap(), noise, &x, &series).unwrap()
        };
        for (which, slope) in at(0, 0.0).1.into_iter().enumerate() {
            prop_assert!((slope - (at(which, 1e-6).0 - at(which, -1e-6).0) / 2e-6).abs() < 1e-5 * (1.0 + slope.abs()));
        }
    }
}

#[test]
fn repeated_inputs_without_noise_are_stable_and_draws_have_the_predicted_covariance() {
    let x = [0.0, 0.0, 1.0, 1.0 + 1e-13, 2.0];
    let predicted =
        Regression::new(kernels().remove(0), &x, &[1.0, 1.0, -1.0, -1.0, 0.5], &[0.0; 5])
            .unwrap()
            .predict(&[0.0, 1.0, 1.0, 3.0, 3.5])
            .unwrap();
    assert!(
        (predicted.mean[0] - 1.0).abs() < 1e-6
            && (predicted.mean[1] + 1.0).abs() < 1e-6
            && predicted.variances()[1] < 1e-6
    );
    let mut draws = predicted.sample(40_000, &mut Rng::seed_from_u64(1)).unwrap();
    draws.column_iter_mut().for_each(|mut draw| draw -= &predicted.mean);
    assert!((&draws * draws.transpose() / 40_000.0 - predicted.covariance).amax() < 0.01);
}

#[test]
fn learning_recovers_planted_hyperparameters() {
    let rng = &mut Rng::seed_from_u64(2);
    let x: Vec<f64> = (0..60).map(|i| f64::from(i) / 3.0).collect();
    let prior = gp_core::Gaussian {
        mean: DVector::zeros(60),
        covariance: Stationary::matern52(2.0, 3.0).unwrap().matrix(&x),
    };
    let outputs = prior.sample(40, rng).unwrap() + standard_normals(60, 40, rng) * 0.2;
    let series: Vec<_> =
        outputs.column_iter().map(|column| Series::new(column.as_slice().to_vec())).collect();
    let weak = LogNormal { median: 1.0, log_sd: 1.5 };
    let learned =
        learn(&Stationary::matern52(1.0, 1.0).unwrap(), &[weak; 2], weak, &x, &series).unwrap();
    assert!(learned.converged);
    for (found, planted) in
        learned.kernel.parameters().into_iter().chain([learned.noise_sd]).zip([2.0, 3.0, 0.2])
    {
        assert!((found / planted - 1.0).abs() < 0.15, "{found} against {planted}");
    }
    let fixed =
        learn(&*learned.kernel, &[LogNormal { median: 5.0, log_sd: 0.0 }, weak], weak, &x, &series)
            .unwrap();
    assert_eq!(fixed.kernel.parameters()[0], 5.0);
}
