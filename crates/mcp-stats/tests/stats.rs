//! Statistics against values from R 4.2.

use approx::assert_relative_eq;
use mcp_stats::stats::*;

#[test]
fn tails_match_r() {
    // 2 * pt(-t, df), pf(300, 5, 200, lower = FALSE), pnorm(-9) and pchisq(.., 6, lower = FALSE, log = TRUE).
    let pairs = [
        (t_two_sided(2.5, 3.7), 7.1822022911827e-2),
        (t_two_sided(-40.0, 25.0), 3.4699802777592e-24),
        (t_two_sided(2.1, 99998.0), 3.5731339682268e-2),
        (t_two_sided(12.0, 1e6), 3.5716851247651e-33),
        (f_tail(300.0, 5.0, 200.0), 7.2758489251236e-91),
        (normal_tail(9.0), 1.1285884059538e-19),
        (normal_tail_inverse(1.1285884059538e-19), 9.0),
        (fisher_log_p(&[1e-200, 1e-250, 0.3]), -1024.1696012634),
        (quantile(&mut [16.0, 1.0, 9.0, 4.0], 0.99), 15.79),
    ];
    for (found, expected) in pairs {
        assert_relative_eq!(found, expected, max_relative = 1e-8, epsilon = 0.0);
    }
    assert_eq!((f_tail(f64::INFINITY, 1.0, 5.0), fisher_log_p(&[1.0, 1.0, 1.0])), (0.0, 0.0));
    assert!(t_two_sided(1.0, f64::NAN).is_nan() && t_two_sided(f64::NAN, 3.0).is_nan());
}

#[test]
fn adjustments_match_r_and_skip_nan() {
    let p_values = [0.01, 0.04, 0.03, 0.5, f64::NAN];
    assert_relative_eq!(
        benjamini_hochberg(&p_values)[..4],
        [0.04, 0.16 / 3.0, 0.16 / 3.0, 0.5][..]
    );
    assert_relative_eq!(holm(&p_values)[..4], [0.04, 0.09, 0.09, 0.5][..]);
    assert!(holm(&p_values)[4].is_nan());
}

#[test]
fn many_rows_give_the_directions_of_the_exact_decomposition() {
    use mcp_stats::{Seed, linalg, nalgebra::DMatrix, rand::RngExt};
    let rng = &mut Seed(1).rng();
    let mut noise =
        |rows, columns| DMatrix::from_fn(rows, columns, |_, _| rng.random::<f64>() - 0.5);
    let matrix = noise(300, 3) * noise(3, 80) * 6.0 + noise(300, 80);
    let (values, directions) = linalg::leading_directions(&matrix, 3).unwrap();
    let exact = matrix.svd(true, false);
    for (at, value) in values.iter().enumerate() {
        assert!((value.sqrt() / exact.singular_values[at] - 1.0).abs() < 1e-6);
        assert!(directions.column(at).dot(&exact.u.as_ref().unwrap().column(at)).abs() > 0.9999);
    }
}

#[test]
fn variances_are_shrunk_as_far_as_they_are_alike() {
    use mcp_stats::{Seed, rand::RngExt, robust, stats};
    let rng = &mut Seed(2).rng();
    // Three exponential variables sum to a chi-squared one with six degrees of freedom.
    let sampled: Vec<f64> =
        (0..2000).map(|_| (0..3).map(|_| -rng.random::<f64>().ln()).sum::<f64>() / 3.0).collect();
    let covariate: Vec<f64> = (0..2000).map(f64::from).collect();
    let trend = robust::Trend::along(&covariate);
    let alike = trend.moderate(&sampled, 6.0);
    let (mean, sd) = stats::mean_and_sd(&alike.variances);
    assert!(alike.df > 40.0 && (mean - 1.0).abs() < 0.06 && sd < 0.12);
    let spread: Vec<f64> =
        sampled.iter().map(|variance| variance * (6.0 * rng.random::<f64>()).exp()).collect();
    assert!(trend.moderate(&spread, 6.0).df < 8.5);
}
