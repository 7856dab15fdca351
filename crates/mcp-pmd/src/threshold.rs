//! The best weights of one view, given the others.

use mcp_stats::linalg::normalise;

/// Replaces `a` by the `w` that maximises `w . a` subject to |w|₂ ≤ 1 and |w|₁ ≤ `bound`.
///
/// That is `a` soft-thresholded and normalised. With the k largest magnitudes active, the
/// threshold that meets the bound solves a quadratic, so a sort replaces the usual bisection.
#[inline(always)]
pub(crate) fn constrain(a: &mut [f64], bound: f64, sorted: &mut Vec<u64>) {
    normalise(a);
    if a.iter().map(|value| value.abs()).sum::<f64>() <= bound {
        return;
    }
    // Non-negative floats sort like their bit patterns, which is faster.
    sorted.clear();
    sorted.extend(a.iter().map(|value| value.abs().to_bits()));
    sorted.sort_unstable();
    let largest = f64::from_bits(sorted[sorted.len() - 1]);

    // Sums of the gaps below the largest magnitude: these do not cancel when magnitudes nearly tie.
    let mut gaps = sorted.iter().rev().map(|&bits| largest - f64::from_bits(bits)).peekable();
    let (mut count, mut sum, mut squares) = (0.0, 0.0, 0.0);
    while let Some(gap) = gaps.next() {
        (count, sum, squares) = (count + 1.0, sum + gap, squares + gap * gap);
        let next = gaps.peek().copied().unwrap_or(largest);
        let (l1, l2_squared) =
            (count * next - sum, count * next * next - 2.0 * next * sum + squares);
        if next > TIE && l1 * l1 >= bound * bound * l2_squared {
            break;
        }
    }
    let spread = count * squares - sum * sum;
    if spread <= TIE * TIE * count * count || count <= bound * bound {
        // The largest magnitudes tie, and no threshold separates them: they share the bound.
        let (share, least) = (
            (bound / count).min(count.sqrt().recip()),
            f64::from_bits(sorted[sorted.len() - count as usize]),
        );
        a.iter_mut().for_each(|value| {
            *value = if value.abs() >= least { share.copysign(*value) } else { 0.0 }
        });
        return;
    }
    let depth = (sum + bound * (spread / (count - bound * bound)).sqrt()) / count;
    a.iter_mut()
        .for_each(|value| *value = (depth - (largest - value.abs())).max(0.0).copysign(*value));
    normalise(a);
}

/// Magnitudes of a unit vector that are this close count as equal.
const TIE: f64 = 1e-12;

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    fn by_bisection(a: &[f64], bound: f64) -> Vec<f64> {
        let shrunk = |threshold: f64| {
            let mut w: Vec<f64> =
                a.iter().map(|x| (x.abs() - threshold).max(0.0).copysign(*x)).collect();
            normalise(&mut w);
            w
        };
        let (mut low, mut high) = (0.0, a.iter().fold(0.0f64, |most, x| most.max(x.abs())));
        for _ in 0..100 {
            let middle = (low + high) / 2.0;
            if shrunk(middle).iter().map(|x| x.abs()).sum::<f64>() > bound {
                low = middle
            } else {
                high = middle
            }
        }
        shrunk(low)
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn equals_bisection(mut a in prop::collection::vec(-5.0..5.0f64, 1..40), bound in 1.0..5.0f64) {
            let expected = by_bisection(&a, bound);
            constrain(&mut a, bound, &mut Vec::new());
            for (found, expected) in a.iter().zip(expected) {
                prop_assert!((found - expected).abs() < 1e-7);
            }
        }
    }

    #[test]
    fn tied_features_share_the_bound() {
        let mut a = [2.0, -2.0, 2.0, 2.0, 0.5];
        constrain(&mut a, 1.2, &mut Vec::new());
        assert_eq!(a, [0.3, -0.3, 0.3, 0.3, 0.0]);
    }

    #[test]
    fn a_bound_of_one_keeps_one_feature() {
        let mut a = [1.0, -3.0, 2.0];
        constrain(&mut a, 1.0, &mut Vec::new());
        assert_eq!(a, [0.0, -1.0, 0.0]);
    }
}
