//! Finds what moves all series at once: events, and an offset in each sample.

use mcp_stats::{linalg::column, stats};
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::{Observations, contrast::Contrasts};
use crate::{Error, distinct, mixture::Part};

const MOST_EVENTS: usize = 3;
/// With fewer series, a jump in most of them may as well be an edge.
const FEWEST_SERIES: usize = 3;
/// The log likelihood ratio for a pulse that more than half of the series must have.
const PULSE_EVIDENCE: f64 = 3.0;
/// The correlation of innovations that three quarters of all pairs must have.
const OFFSET_CORRELATION: f64 = 0.1;

impl Observations {
    /// The times at which most series jump at once. Each is the middle between two sampled times.
    pub fn find_events(&self) -> Result<Vec<f64>, Error> {
        self.check()?;
        let count = self.values.ncols();
        let mut events = Vec::new();
        let contrasts = Contrasts::new(self, &super::observations::basis(self.levels()));
        let series: Vec<_> = (0..count).map(|index| contrasts.against_all(index)).collect();
        while count >= FEWEST_SERIES && events.len() < MOST_EVENTS {
            let Some(event) = self.largest_jump(&series, &events) else { break };
            let mut nuisance = self.levels();
            nuisance.extend(events.iter().flat_map(|&event| self.pulses(event)));
            let pulses = self.pulses(event);
            let pulses = DMatrix::from_vec(self.times.len(), pulses.len(), pulses.concat());
            let without = self.mixture(None, nuisance.clone(), None)?;
            let with = self.mixture(None, nuisance, Some(Part::regressors(&pulses)))?;
            let gains = series.par_iter().map(|one| {
                Ok(with.fit(&one.values, &one.noise, None)?.score
                    - without.fit(&one.values, &one.noise, None)?.score)
            });
            let gains = gains.collect::<Result<Vec<f64>, Error>>()?;
            if 2 * gains.iter().filter(|&&gain| gain > PULSE_EVIDENCE).count() <= count {
                break;
            }
            events.push(event);
        }
        Ok(distinct(&events))
    }

    /// The middle of the step at which the median series moves most, for its usual steps.
    fn largest_jump(&self, series: &[super::contrast::Contrast], known: &[f64]) -> Option<f64> {
        let times = distinct(&self.times);
        let mut jumps = DMatrix::zeros(series.len(), times.len() - 1);
        for (index, one) in series.iter().enumerate() {
            let mut sums = vec![0.0; times.len() - 1];
            let mut counts = vec![0.0f64; times.len() - 1];
            for [before, after] in self.steps() {
                let step = times.partition_point(|&time| time < self.times[after]) - 1;
                sums[step] += one.values[after] - one.values[before];
                counts[step] += 1.0;
            }
            let sizes: Vec<f64> = sums
                .iter()
                .zip(counts)
                .map(|(sum, count)| sum.abs() / count.max(1.0).sqrt())
                .collect();
            let usual = stats::mean(&sizes).max(f64::MIN_POSITIVE);
            jumps
                .row_mut(index)
                .iter_mut()
                .zip(sizes)
                .for_each(|(jump, size)| *jump = size / usual);
        }
        let candidates = times.windows(2).enumerate().map(|(step, pair)| {
            ((pair[0] + pair[1]) / 2.0, stats::quantile(&mut column(&jumps, step).to_vec(), 0.5))
        });
        let best =
            candidates.filter(|(time, _)| !known.contains(time)).max_by(|a, b| a.1.total_cmp(&b.1));
        best.map(|(time, _)| time)
    }

    /// Whether nearly all series rise and fall together from sample to sample, as under a common yield.
    pub fn find_offsets(&self) -> Result<bool, Error> {
        self.check()?;
        let count = self.values.ncols();
        if count < Self::FEWEST_WITH_OFFSETS {
            return Ok(false);
        }
        let mixture = self.mixture(None, self.nuisance(), None)?;
        let innovations = (0..count).into_par_iter().map(|index| {
            Ok(mixture
                .fit(column(&self.values, index), column(&self.noise, index), None)?
                .innovations()
                .normalize())
        });
        let innovations = innovations.collect::<Result<Vec<_>, Error>>()?;
        let mut correlations = Vec::new();
        for (index, first) in innovations.iter().enumerate() {
            correlations.extend(innovations[..index].iter().map(|second| first.dot(second)));
        }
        correlations.retain(|correlation| !correlation.is_nan());
        Ok(!correlations.is_empty()
            && stats::quantile(&mut correlations, 0.25) > OFFSET_CORRELATION)
    }
}
