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
