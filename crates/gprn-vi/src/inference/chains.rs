//! Convergence diagnostics of Markov chains (Gelman et al., Bayesian Data Analysis, 3rd edition).

use mcp_stats::{linalg::dot, stats};

/// The split R-hat and the effective sample size of one quantity's equally long chains.
pub(super) fn r_hat_and_size(chains: &[Vec<f64>]) -> (f64, f64) {
    let length = chains[0].len() / 2;
    let halves: Vec<&[f64]> =
        chains.iter().flat_map(|chain| chain.chunks_exact(length).take(2)).collect();
    let means: Vec<f64> = halves.iter().map(|half| stats::mean(half)).collect();
    let centred: Vec<Vec<f64>> = halves
        .iter()
        .zip(&means)
        .map(|(half, mean)| half.iter().map(|value| value - mean).collect())
        .collect();
    let (n, draws) = (length as f64, (halves.len() * length) as f64);
    let autocovariance = |lag: usize| {
        centred.iter().map(|half| dot(&half[lag..], &half[..length - lag])).sum::<f64>() / draws
    };
    let within = autocovariance(0) * n / (n - 1.0);
    let pooled = within * (n - 1.0) / n + stats::mean_and_sd(&means).1.powi(2);

    // Geyer's rule: sum pairs of autocorrelations while they stay positive.
    let correlation =
        |lag: usize| if lag == 0 { 1.0 } else { 1.0 - (within - autocovariance(lag)) / pooled };
    let pairs = (0..length / 2).map(|pair| correlation(2 * pair) + correlation(2 * pair + 1));
    let time = 2.0 * pairs.take_while(|&pair| pair > 0.0).sum::<f64>() - 1.0;
    ((pooled / within).sqrt(), draws / time.max(0.5))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_autoregression_has_its_known_size_and_a_shifted_chain_shows() {
        let noise = gp_core::standard_normals(20_000, 4, &mut mcp_stats::Seed(1).rng());
        let follow = |state: &mut f64, step: &f64| {
            *state = 0.6 * *state + step;
            Some(*state)
        };
        let mut chains: Vec<Vec<f64>> =
            noise.column_iter().map(|steps| steps.iter().scan(0.0, follow).collect()).collect();
        // The integrated autocorrelation time is (1 + 0.6) / (1 - 0.6).
        let (r_hat, size) = r_hat_and_size(&chains);
        assert!(r_hat < 1.002 && (size / 20_000.0 - 1.0).abs() < 0.08, "{r_hat} {size}");
        chains[0].iter_mut().for_each(|value| *value += 2.0);
        assert!(r_hat_and_size(&chains).0 > 1.2);
    }
}
