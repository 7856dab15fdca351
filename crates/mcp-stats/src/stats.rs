//! Descriptive statistics, tail probabilities and corrections for multiple testing.
//!
//! A statistic that its input does not define, such as the mean of nothing, is NaN.
//!
//! ```
//! use mcp_stats::stats;
//!
//! assert_eq!(stats::ranks(&[3.0, 1.0, 3.0]), [2.5, 1.0, 2.5]);
//! assert_eq!(stats::benjamini_hochberg(&[0.01, 0.5]), [0.02, 0.5]);
//! ```

use statrs::function::{beta::checked_beta_reg, erf};

use crate::linalg::{dot, sum_of};

/// The arithmetic mean.
pub fn mean(values: &[f64]) -> f64 {
    sum_of(values, |value| value) / values.len() as f64
}

/// The mean, and the standard deviation with divisor n - 1.
pub fn mean_and_sd(values: &[f64]) -> (f64, f64) {
    let centre = mean(values);
    let squares = sum_of(values, |value| (value - centre).powi(2));
    (centre, (squares / values.len().saturating_sub(1) as f64).sqrt())
}

/// Replaces values by their z-scores. Values that differ by rounding at most become zeros, and
/// the result is then `false`.
pub fn standardise(values: &mut [f64]) -> bool {
    let (centre, sd) = mean_and_sd(values);
    let varies = sd > 1e-12 * centre.abs();
    if varies {
        values.iter_mut().for_each(|value| *value = (*value - centre) / sd);
    } else {
        values.fill(0.0);
    }
    varies
}

/// Pearson's correlation of two equally long slices.
pub fn pearson(a: &[f64], b: &[f64]) -> f64 {
    let (mean_a, mean_b) = (mean(a), mean(b));
    let (mut aa, mut ab, mut bb) = (0.0, 0.0, 0.0);
    for (a, b) in a.iter().map(|a| a - mean_a).zip(b.iter().map(|b| b - mean_b)) {
        (aa, ab, bb) = (aa + a * a, ab + a * b, bb + b * b);
    }
    (ab / (aa * bb).sqrt()).clamp(-1.0, 1.0)
}

/// The positions of the values, from the smallest to the largest. Ties keep their order.
pub fn order(values: &[f64]) -> Vec<usize> {
    // Whole numbers that rise with the values, and then with their positions, sort several times faster.
    let key = |(at, value): (usize, &f64)| {
        let bits = (value + 0.0).to_bits();
        let rising = if bits >> 63 == 1 { !bits } else { bits | 1 << 63 };
        u128::from(rising) << 64 | at as u128
    };
    let mut keys: Vec<u128> = values.iter().enumerate().map(key).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| key as u64 as usize).collect()
}

/// Ranks from 1, with ties given their average.
pub fn ranks(values: &[f64]) -> Vec<f64> {
    let mut ranks = vec![0.0; values.len()];
    let mut below = 0;
    for tied in order(values).chunk_by(|&a, &b| values[a] == values[b]) {
        tied.iter().for_each(|&at| ranks[at] = below as f64 + (tied.len() + 1) as f64 / 2.0);
        below += tied.len();
    }
    ranks
}

/// A quantile by linear interpolation (R's type 7). Reorders `values`.
pub fn quantile(values: &mut [f64], probability: f64) -> f64 {
    if values.is_empty() {
        return f64::NAN;
    }
    let position = probability.clamp(0.0, 1.0) * (values.len() - 1) as f64;
    let (_, &mut low, above) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    let high = above.iter().copied().reduce(f64::min).unwrap_or(low);
    low + position.fract() * (high - low)
}

/// The probability that a standard normal variable exceeds `z`.
pub fn normal_tail(z: f64) -> f64 {
    0.5 * erf::erfc(z / std::f64::consts::SQRT_2)
}

/// The `z` whose [`normal_tail`] is `probability`.
pub fn normal_tail_inverse(probability: f64) -> f64 {
    std::f64::consts::SQRT_2 * erf::erfc_inv(2.0 * probability)
}

/// The probability that an F variable exceeds `f`; accurate far into the tail.
pub fn f_tail(f: f64, numerator_df: f64, denominator_df: f64) -> f64 {
    let x = denominator_df / (denominator_df + numerator_df * f);
    checked_beta_reg(denominator_df / 2.0, numerator_df / 2.0, x).unwrap_or(f64::NAN)
}

/// The two-sided p-value of Student's t.
pub fn t_two_sided(t: f64, df: f64) -> f64 {
    f_tail(t * t, 1.0, df)
}

/// The probability of at least `hits` marked items among `drawn`, out of `total` with `marked` marked.
pub fn hypergeometric_tail(hits: usize, marked: usize, drawn: usize, total: usize) -> f64 {
    let ways = |of: usize, chosen: usize| {
        statrs::function::factorial::ln_binomial(of as u64, chosen as u64)
    };
    let exactly = |hits: usize| {
        (ways(marked, hits) + ways(total.saturating_sub(marked), drawn - hits) - ways(total, drawn))
            .exp()
    };
    (hits..=marked.min(drawn)).map(exactly).sum::<f64>().min(1.0)
}

/// Benjamini and Hochberg's adjusted p-values. NaN stays NaN and is not counted as a test.
pub fn benjamini_hochberg(p_values: &[f64]) -> Vec<f64> {
    let tested = tested_in_order(p_values);
    let mut adjusted = p_values.to_vec();
    let mut ceiling = 1.0f64;
    for (rank, &at) in tested.iter().enumerate().rev() {
        ceiling = ceiling.min(p_values[at] * tested.len() as f64 / (rank + 1) as f64);
        adjusted[at] = ceiling;
    }
    adjusted
}

/// How many of the `strongest` statistics, which are in order of rising p-value, Benjamini and Hochberg's
/// procedure accepts among `tests`. A few bisections replace one tail probability for each.
pub fn count_discoveries(
    strongest: &[f64],
    tests: usize,
    fdr: f64,
    p_value: impl Fn(f64) -> f64,
) -> usize {
    let mut accepted = strongest.len();
    loop {
        let level = fdr * accepted as f64 / tests as f64;
        let passing =
            strongest[..accepted].partition_point(|&statistic| p_value(statistic) < level);
        if passing == accepted {
            return accepted;
        }
        accepted = passing;
    }
}

/// Holm's adjusted p-values. NaN stays NaN and is not counted as a test.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let tested = tested_in_order(p_values);
    let mut adjusted = p_values.to_vec();
    let mut floor = 0.0f64;
    for (rank, &at) in tested.iter().enumerate() {
        floor = floor.max(p_values[at] * (tested.len() - rank) as f64).min(1.0);
        adjusted[at] = floor;
    }
    adjusted
}

fn tested_in_order(p_values: &[f64]) -> Vec<usize> {
    order(p_values).into_iter().filter(|&at| !p_values[at].is_nan()).collect()
}

/// The natural logarithm of Fisher's combination of p-values, which does not underflow.
pub fn fisher_log_p(p_values: &[f64]) -> f64 {
    // With even degrees of freedom the chi-squared tail is a Poisson sum, added up in log space.
    let half_statistic: f64 = p_values.iter().map(|p| -p.max(f64::MIN_POSITIVE).ln()).sum();
    let (mut log_term, mut log_sum) = (0.0f64, 0.0f64);
    for k in 1..p_values.len() {
        log_term += (half_statistic / k as f64).ln();
        log_sum = log_sum.max(log_term) + (-(log_sum - log_term).abs()).exp().ln_1p();
    }
    (log_sum - half_statistic).min(0.0)
}

/// Subtracts from each value the weighted mean of its group. Groups are numbered from 0, and values
/// past the end of `groups` or `weights` stay as they are.
pub fn centre_within(values: &mut [f64], groups: &[usize], weights: &[f64]) {
    let count = values.len().min(groups.len()).min(weights.len());
    // Work on a run of one group stays in registers, which is several times faster than going through memory.
    let (mut runs, mut start) = (Vec::new(), 0);
    for run in groups[..count].chunk_by(|a, b| a == b) {
        runs.push((run[0], start..start + run.len()));
        start += run.len();
    }
    let mut sums = vec![(0.0, 0.0); runs.iter().map(|run| run.0 + 1).max().unwrap_or(0)];
    for (group, rows) in runs.iter().cloned() {
        sums[group].0 += dot(&values[rows.clone()], &weights[rows.clone()]);
        sums[group].1 += sum_of(&weights[rows], |weight| weight);
    }
    for (group, rows) in runs {
        let mean = sums[group].0 / sums[group].1;
        values[rows].iter_mut().for_each(|value| *value -= mean);
    }
}

/// The area under the ROC curve: the chance that a positive item scores above a negative one, with
/// ties counted as a half.
pub fn auroc(scores: &[f64], is_positive: &[bool]) -> f64 {
    let positives =
        ranks(scores).into_iter().zip(is_positive).filter(|(_, is_positive)| **is_positive);
    let ranks: Vec<f64> = positives.map(|(rank, _)| rank).collect();
    (mean(&ranks) - (ranks.len() as f64 + 1.0) / 2.0) / (scores.len() - ranks.len()) as f64
}

/// How much the variance of a sum exceeds what it would be if its terms were independent, when only
/// their clusters are; at least 1. Each term is a cluster below `clusters` with a value, and the values
/// sum to about zero, as the scores of a fitted slope do. Also gives the degrees of freedom of this estimate.
pub fn design_effect(terms: impl Iterator<Item = (usize, f64)>, clusters: usize) -> (f64, f64) {
    let mut sums = vec![0.0; clusters.max(1)];
    let mut squares = 0.0;
    // Consecutive terms are mostly of one cluster, whose sum then stays in a register.
    let (mut current, mut sum) = (0, 0.0);
    for (cluster, term) in terms.filter(|&(cluster, _)| cluster < clusters) {
        if cluster != current {
            sums[current] += sum;
            (current, sum) = (cluster, 0.0);
        }
        sum += term;
        squares += term * term;
    }
    sums[current] += sum;
    let df = (sums.iter().filter(|&&sum| sum != 0.0).count() as f64 - 1.0).max(1.0);
    ((dot(&sums, &sums) / squares * (df + 1.0) / df).max(1.0), df)
}
