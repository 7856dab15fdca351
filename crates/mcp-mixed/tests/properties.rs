//! The likelihood against its dense definition, and degenerate input.

use mcp_mixed::{Criterion, Error, Factor, Model, Termination};
use mcp_stats::{Seed, rand::RngExt};
use nalgebra::{DMatrix, DVector};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use rand_distr::StandardNormal;

fn factor(codes: &[usize]) -> Factor {
    Factor::from_labels(codes.iter().map(usize::to_string))
}

fn dense_reml(y: &[f64], x: &[f64], factors: &[Vec<usize>], variances: &[f64]) -> f64 {
    let n = y.len();
    let shared = |i: usize, j: usize| {
        factors
            .iter()
            .zip(variances)
            .filter(|(codes, _)| codes[i] == codes[j])
            .map(|(_, v)| v)
            .sum::<f64>()
    };
    let covariance = DMatrix::from_fn(n, n, |i, j| {
        shared(i, j) + if i == j { variances[factors.len()] } else { 0.0 }
    })
    .cholesky()
    .unwrap();
    let (y, design) = (
        DVector::from_column_slice(y),
        DMatrix::from_fn(n, 2, |i, j| if j == 0 { 1.0 } else { x[i] }),
    );
    let information = design.tr_mul(&covariance.solve(&design)).cholesky().unwrap();
    let residual = &y - &design * information.solve(&design.tr_mul(&covariance.solve(&y)));
    covariance.ln_determinant()
        + information.ln_determinant()
        + residual.dot(&covariance.solve(&residual))
        + (n - 2) as f64 * std::f64::consts::TAU.ln()
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_fit_is_an_optimum_of_the_dense_likelihood(seed: u64, nested: bool, spread in 0.0..3.0f64) {
        let mut rng = Seed(seed).rng();
        let inner: Vec<usize> = (0..50).map(|_| rng.random_range(0..14)).collect();
        let other: Vec<usize> = inner.iter().map(|unit| if nested { unit / 3 } else { rng.random_range(0..5) }).collect();
        let noise: Vec<f64> = (0..120).map(|_| rng.sample(StandardNormal)).collect();
        let x = &noise[..50];
        let y: Vec<f64> = (0..50).map(|i| x[i] + noise[50 + i] + spread * noise[100 + inner[i]] + noise[114 + other[i]]).collect();
        let model = Model::new(&y[..])?.fixed("x", x.to_vec())?.random("inner", factor(&inner))?.random("other", factor(&other))?;
        let fit = model.fit(Criterion::Reml)?;
        prop_assert_eq!(fit.termination(), Termination::Converged);

        let (factors, best) = ([inner, other], [fit.variance("inner")?, fit.variance("other")?, fit.residual_variance()]);
        prop_assert!((dense_reml(&y, x, &factors, &best) - fit.deviance()).abs() < 1e-7);
        // The residuals are the residual variance times V⁻¹ (y - X b), and each intercept sums its group's.
        let predicted = model.predict(&fit)?;
        for ((name, codes), variance) in ["inner", "other"].into_iter().zip(&factors).zip(best) {
            let sums = factor(codes).groups().into_iter().map(|rows| rows.iter().map(|&row| predicted.residuals()[row]).sum::<f64>());
            for (intercept, sum) in predicted.random_effects(name)?.iter().zip(sums) {
                prop_assert!((intercept - sum * variance / best[2]).abs() < 1e-7);
            }
        }
        prop_assert!(mcp_stats::linalg::dot(predicted.residuals(), x).abs() < 1e-6);
        for (which, change) in (0..3).flat_map(|which| [(which, -0.01), (which, 0.01)]) {
            let mut moved = best;
            moved[which] = (moved[which] + change).max(0.0);
            prop_assert!(dense_reml(&y, x, &factors, &moved) > fit.deviance() - 1e-7);
        }
    }
}

#[test]
fn a_chain_of_nested_factors_has_the_dense_likelihood() {
    let mut rng = Seed(3).rng();
    let factors = [2, 6, 18, 54].map(|size| (0..200).map(|row| row / size).collect::<Vec<usize>>());
    let noise: Vec<f64> = (0..1000).map(|_| rng.sample(StandardNormal)).collect();
    let intercepts = |row: usize| {
        (0..4).map(|depth| noise[400 + 100 * depth + factors[depth][row]]).sum::<f64>()
    };
    let y: Vec<f64> = (0..200).map(|row| noise[row] + noise[200 + row] + intercepts(row)).collect();
    let mut model = Model::new(&y[..]).unwrap().fixed("x", noise[..200].to_vec()).unwrap();
    for (depth, codes) in factors.iter().enumerate() {
        model = model.random(&depth.to_string(), factor(codes)).unwrap();
    }
    let fit = model.fit(Criterion::Reml).unwrap();
    let mut best: Vec<f64> =
        (0..4).map(|depth| fit.variance(&depth.to_string()).unwrap()).collect();
    best.push(fit.residual_variance());
    assert!((dense_reml(&y, &noise[..200], &factors, &best) - fit.deviance()).abs() < 1e-7);
    for (which, change) in (0..5).flat_map(|which| [(which, -0.02), (which, 0.02)]) {
        let mut moved = best.clone();
        moved[which] = (moved[which] + change).max(0.0);
        assert!(dense_reml(&y, &noise[..200], &factors, &moved) > fit.deviance() - 1e-7);
    }
}

#[test]
fn groups_of_one_row_give_least_squares() {
    let model =
        Model::new([1.0, 3.0, 2.0, 5.0]).unwrap().random("unit", factor(&[0, 1, 2, 3])).unwrap();
    let test = model.batch("unit").unwrap().test(&[0.0, 1.0, 2.0, 3.0]).unwrap().unwrap().test;
    assert!((test.estimate - 1.1).abs() < 1e-12 && test.df == 2.0);
    assert!((test.std_error - (1.35f64 / 5.0).sqrt()).abs() < 1e-12);
}

#[test]
fn a_covariate_that_uses_up_the_groups_is_not_tested() {
    let model = Model::new([1.0, 1.1, 0.8, 5.0, 5.2, 4.7])
        .unwrap()
        .random("unit", factor(&[0, 0, 0, 1, 1, 1]))
        .unwrap();
    assert_eq!(model.batch("unit").unwrap().test(&[0.0, 1.0]).unwrap(), None);
}

#[test]
fn a_response_that_is_constant_in_groups_says_so() {
    let model = Model::new([1.0, 1.0, 4.0, 4.0, 2.0, 2.0])
        .unwrap()
        .random("unit", factor(&[0, 0, 1, 1, 2, 2]))
        .unwrap();
    assert_eq!(model.fit(Criterion::Reml).unwrap().termination(), Termination::NoResidualVariance);
}

#[test]
fn bad_input_is_named() {
    let model = || Model::new([1.0, 2.0, 4.0]).unwrap();
    assert!(matches!(
        model().fixed("x", vec![1.0, f64::NAN, 0.0]),
        Err(Error::Missing { row: 1, .. })
    ));
    assert!(matches!(
        model().random("g", Factor::from_labels(["a", "b", ""])),
        Err(Error::Missing { row: 2, .. })
    ));
    assert!(matches!(
        model().fixed("x", vec![1.0, 2.0, 4.0]).unwrap().fit(Criterion::Ml),
        Err(Error::ExactFit)
    ));
    assert!(matches!(Model::new([]).unwrap().fit(Criterion::Reml), Err(Error::TooFewRows { .. })));
    assert!(model().fixed("x", vec![1.0]).unwrap_err().to_string().contains("\"x\" has 1 entries"));
}
