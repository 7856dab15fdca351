//! Rates of change between consecutive samples, beside the levels in the middle.

use gprn_vi::{Data, NamedSeries};
use nalgebra::DMatrix;

use super::{Course, Link, prepare::standardise};
use crate::{Error, Rules, Scaling};

impl Course {
    /// The first `count` series, of a course that has one sample for each run and time.
    pub(super) fn growth(
        &self,
        count: usize,
        whole: Option<f64>,
        rules: &Rules,
    ) -> Result<NamedSeries, Error> {
        let amounts = self.amounts(whole);
        let mut logs = amounts.logs();
        logs.runs = self.runs();
        let closed = amounts.closed();
        if amounts.link != Link::Identity {
            logs.values = closed.map(f64::ln);
        }
        if !rules.weigh_counts {
            logs.noise.fill(0.0);
        }
        let steps = logs.steps();
        let at_steps = |value: &dyn Fn(usize, usize, usize) -> f64| {
            DMatrix::from_fn(steps.len(), count, |step, series| {
                value(steps[step][0], steps[step][1], series)
            })
        };
        let duration = |before: usize, after: usize| self.times[after] - self.times[before];
        let both = |matrix: &DMatrix<f64>, a: usize, b: usize, series: usize| {
            matrix[(a, series)] + matrix[(b, series)]
        };
        let variances = logs.noise.zip_map(&closed, |noise, amount| noise * amount * amount);
        let mut levels = at_steps(&|a, b, series| both(&closed, a, b, series) / 2.0);
        let mut level_noise = at_steps(&|a, b, series| both(&variances, a, b, series) / 4.0);
        let mut rates = at_steps(&|a, b, series| {
            (logs.values[(b, series)] - logs.values[(a, series)]) / duration(a, b)
        });
        let mut rate_noise =
            at_steps(&|a, b, series| both(&logs.noise, a, b, series) / duration(a, b).powi(2));

        let middles: Vec<f64> =
            steps.iter().map(|&[a, b]| (self.times[a] + self.times[b]) / 2.0).collect();
        let found = gprn_vi::distinct(&middles).len();
        if found < 3 {
            return Err(Error::TooFewSteps { found });
        }
        let mut units = vec![(0.0, 1.0); count];
        if rules.scale != Scaling::None {
            standardise(&mut levels, &mut level_noise);
            units = standardise(&mut rates, &mut rate_noise);
        }
        let mut data = Data::new(middles, levels)?
            .with_noise(level_noise)?
            .with_responses(rates, rate_noise)?;
        if rules.model_subjects {
            data = data.with_runs(steps.iter().map(|step| logs.runs[step[0]]).collect())?;
        }
        let mut series = NamedSeries::new(data, self.names[..count].to_vec());
        series.units = units;
        Ok(series)
    }
}
