//! Series on a scale on which influences add up, with what is known of their design.

use std::collections::BTreeMap;

use mcp_stats::{linalg::Basis, stats};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::{
    Data, Error,
    data::check_variances,
    distinct,
    mixture::{Mixture, Part},
    span,
};

/// The time constants of the two pulses that follow an event, as shares of the span.
const PULSES: [f64; 2] = [0.2, 1.0];

/// What a network explains.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Response {
    /// Each series' level, by the others' at the same time.
    #[default]
    Level,
    /// Each series' rate of change between two times, by the levels in the middle.
    Growth,
}

/// What an [`EdgeTest`](crate::EdgeTest) sees. Samples are in the order of their times.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Observations {
    /// Each sample's time.
    pub times: Vec<f64>,
    /// Each sample's run of the system. Each run has a level of its own.
    pub runs: Vec<usize>,
    /// Samples x series, such as logarithms of amounts: the network's series, then any others.
    pub values: DMatrix<f64>,
    /// Their known sampling variances.
    pub noise: DMatrix<f64>,
    /// Whether all values of a sample have one unknown offset, as logarithms of shares have.
    pub has_offsets: bool,
    /// The times at which something acted on all series at once.
    pub events: Vec<f64>,
    /// What the edges explain. For growth, a run has one sample at a time.
    pub response: Response,
}

impl Observations {
    /// The fewest series in which an edge can be told from offsets.
    pub const FEWEST_WITH_OFFSETS: usize = 4;

    /// The values of some data as they are.
    pub fn of(data: &Data) -> Self {
        let order = stats::order(&data.times);
        Self {
            times: order.iter().map(|&sample| data.times[sample]).collect(),
            runs: order.iter().map(|&sample| data.runs.get(sample).copied().unwrap_or(0)).collect(),
            values: data.values.select_rows(&order),
            noise: data.noise.select_rows(&order),
            has_offsets: false,
            events: Vec::new(),
            response: Response::Level,
        }
    }

    /// Free series of one run, without events. The times must rise.
    pub fn new(times: Vec<f64>, values: DMatrix<f64>, noise: DMatrix<f64>) -> Self {
        Self {
            runs: vec![0; times.len()],
            times,
            values,
            noise,
            has_offsets: false,
            events: Vec::new(),
            response: Response::Level,
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        use mcp_stats::Error;
        let samples = self.times.len();
        Error::check_length("the list of runs", self.runs.len(), samples)?;
        Error::check_length("the observed series", self.values.nrows(), samples)?;
        Error::check_finite("the observed series", &self.values)?;
        check_variances(&self.noise, self.values.shape())?;
        let are_in_order = self.times.is_sorted() && self.times.iter().all(|time| time.is_finite());
        Error::check_argument("times", samples, are_in_order, "finite and rising")?;
        Error::check_setting(
            "events",
            &self.events,
            self.events.iter().all(|time| time.is_finite()),
            "finite",
        )?;
        Data::check_times(&self.times)
    }

    /// Each run's samples.
    fn by_run(&self) -> Vec<Vec<usize>> {
        let mut runs = BTreeMap::<usize, Vec<usize>>::new();
        for (sample, &run) in self.runs.iter().enumerate() {
            runs.entry(run).or_default().push(sample);
        }
        runs.into_values().collect()
    }

    /// Each pair of consecutive samples of a run at two times, in the order of their middles.
    pub fn steps(&self) -> Vec<[usize; 2]> {
        let mut steps = Vec::new();
        for samples in self.by_run() {
            steps.extend(samples.windows(2).map(|pair| [pair[0], pair[1]]));
        }
        steps
            .retain(|step| step[1] < self.times.len() && self.times[step[0]] < self.times[step[1]]);
        let middle = |step: &[usize; 2]| self.times[step[0]] + self.times[step[1]];
        steps.sort_by(|a, b| middle(a).total_cmp(&middle(b)));
        steps
    }

    /// Each run's level.
    pub(super) fn levels(&self) -> Vec<Vec<f64>> {
        let indicator = |samples: &Vec<usize>| {
            self.runs.iter().map(|&run| f64::from(run == self.runs[samples[0]])).collect()
        };
        self.by_run().iter().map(indicator).collect()
    }

    /// What may follow an event. A sample at its very time may be from before or after it.
    pub(super) fn pulses(&self, event: f64) -> Vec<Vec<f64>> {
        let span = span(&self.times);
        let mut all = Vec::new();
        for decay in PULSES {
            let pulse = |&time: &f64| {
                if time > event { ((event - time) / (decay * span)).exp() } else { 0.0 }
            };
            all.push(self.times.iter().map(pulse).collect());
        }
        if self.times.contains(&event) {
            all.push(self.times.iter().map(|&time| f64::from(time == event)).collect());
        }
        all
    }

    /// Any course that several runs share: straight lines between as many times as the fullest run has.
    /// One run has a straight line, since any two steady trends agree.
    fn common_course(&self) -> Vec<Vec<f64>> {
        let runs = self.by_run();
        if runs.len() < 2 {
            return vec![self.times.iter().map(|time| time - self.times[0]).collect()];
        }
        let times_of = |samples: &Vec<usize>| {
            distinct(&Vec::from_iter(samples.iter().map(|&sample| self.times[sample]))).len()
        };
        let all = distinct(&self.times);
        let count = runs.iter().map(times_of).fold(2, usize::max);
        let knots = (0..count - 1).map(|knot| all[knot * (all.len() - 1) / (count - 1)]);
        knots.map(|knot| self.times.iter().map(|time| (time - knot).max(0.0)).collect()).collect()
    }

    /// Everything that moves the series without being an edge.
    pub(super) fn nuisance(&self) -> Vec<Vec<f64>> {
        let mut all = [self.levels(), self.common_course()].concat();
        for &event in &self.events {
            all.extend(self.pulses(event));
        }
        all
    }

    /// A smooth curve for each run, beside some nuisance and further parts.
    pub(super) fn mixture(
        &self,
        kernel: Option<&dyn gp_core::Kernel>,
        nuisance: Vec<Vec<f64>>,
        more: Option<Part>,
    ) -> Result<Mixture, Error> {
        let curves = Part::curve(self.times.len(), |i, j| self.runs[i] == self.runs[j]);
        Mixture::new(
            &self.times,
            kernel,
            std::iter::once(curves).chain(more).collect(),
            basis(nuisance),
        )
    }
}

pub(super) fn basis(regressors: Vec<Vec<f64>>) -> Basis {
    let mut basis = Basis::default();
    for regressor in regressors {
        basis.push(regressor);
    }
    basis
}
