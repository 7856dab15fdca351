use nalgebra::DMatrix;

use crate::Error;

/// The fewest distinct times that say anything about change.
const FEWEST_TIMES: usize = 3;
const MOST_SAMPLES: usize = 3000;
const MOST_SERIES: usize = 500;

/// Samples x series values, on the scale of the model. Times may be in any order, and repeat.
#[derive(Clone, Debug)]
pub struct Data {
    pub(crate) times: Vec<f64>,
    pub(crate) values: DMatrix<f64>,
    pub(crate) noise: DMatrix<f64>,
    /// Each sample's run; empty if all are of one.
    pub(crate) runs: Vec<usize>,
    pub(crate) responses: Option<Responses>,
}

/// What a network explains, where that is not the values themselves.
#[derive(Clone, Debug)]
pub(crate) struct Responses {
    pub values: DMatrix<f64>,
    pub noise: DMatrix<f64>,
}

impl Data {
    /// One row of `values` per time: at least 3 distinct times, at most 3,000 rows and 500 series.
    pub fn new(times: Vec<f64>, values: DMatrix<f64>) -> Result<Self, Error> {
        mcp_stats::Error::check_length("the list of times", times.len(), values.nrows())?;
        Self::check_size(times.len(), values.ncols())?;
        mcp_stats::Error::check_finite(
            "the list of times",
            &DMatrix::from_column_slice(times.len(), 1, &times),
        )?;
        mcp_stats::Error::check_finite("the matrix of series", &values)?;
        Self::check_times(&times)?;
        if values.ncols() == 0 {
            return Err(Error::NoSeries);
        }
        Ok(Self {
            times,
            noise: DMatrix::zeros(values.nrows(), values.ncols()),
            values,
            runs: Vec::new(),
            responses: None,
        })
    }

    /// Checks that there are not too many samples or series, before any are read.
    pub fn check_size(samples: usize, series: usize) -> Result<(), mcp_stats::Error> {
        mcp_stats::Error::check_limit("samples", samples, MOST_SAMPLES)?;
        mcp_stats::Error::check_limit("series", series, MOST_SERIES)
    }

    /// Checks that there are enough distinct times.
    pub fn check_times(times: &[f64]) -> Result<(), Error> {
        match distinct(times).len() {
            found if found < FEWEST_TIMES => {
                Err(Error::TooFewTimes { found, needed: FEWEST_TIMES })
            }
            _ => Ok(()),
        }
    }

    /// Adds each value's known sampling variance, so that noisy samples weigh less.
    pub fn with_noise(mut self, variances: DMatrix<f64>) -> Result<Self, Error> {
        check_variances(&variances, self.values.shape())?;
        self.noise = variances;
        Ok(self)
    }

    /// Says which run of the system each sample is from. The runs share their effects, and each has
    /// smoothed series of its own around common ones.
    pub fn with_runs(mut self, runs: Vec<usize>) -> Result<Self, Error> {
        mcp_stats::Error::check_length("the list of runs", runs.len(), self.times.len())?;
        self.runs = if runs.iter().all(|&run| run == runs[0]) { Vec::new() } else { runs };
        Ok(self)
    }

    /// Makes the network explain these samples x series responses, which have these sampling variances,
    /// in place of the values. The values remain its sources.
    pub fn with_responses(
        mut self,
        values: DMatrix<f64>,
        noise: DMatrix<f64>,
    ) -> Result<Self, Error> {
        let shape = values.shape();
        mcp_stats::Error::check_argument(
            "responses",
            shape,
            shape == self.values.shape(),
            "of the values' shape",
        )?;
        mcp_stats::Error::check_finite("the matrix of responses", &values)?;
        check_variances(&noise, shape)?;
        self.responses = Some(Responses { values, noise });
        Ok(self)
    }

    /// What the network explains: the values, unless other responses were given.
    pub fn responses(&self) -> &DMatrix<f64> {
        self.responses.as_ref().map_or(&self.values, |responses| &responses.values)
    }

    pub(crate) fn response(&self, index: usize) -> &[f64] {
        mcp_stats::linalg::column(self.responses(), index)
    }

    /// The times.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The samples x series values.
    pub fn values(&self) -> &DMatrix<f64> {
        &self.values
    }

    /// Each sample's sampling variance, averaged over the series. Sharing it lets all targets share
    /// their sources' covariances.
    pub(crate) fn shared_noise(&self) -> Vec<f64> {
        let noise = self.responses.as_ref().map_or(&self.noise, |responses| &responses.noise);
        noise.column_mean().data.into()
    }

    pub(crate) fn series(&self, index: usize) -> &[f64] {
        mcp_stats::linalg::column(&self.values, index)
    }
}

pub(crate) fn check_variances(
    variances: &DMatrix<f64>,
    shape: (usize, usize),
) -> Result<(), mcp_stats::Error> {
    let valid = variances.shape() == shape
        && variances.iter().all(|&variance| variance >= 0.0 && variance.is_finite());
    mcp_stats::Error::check_argument(
        "variances",
        variances.shape(),
        valid,
        "of the values' shape, finite and not negative",
    )
}

/// The distinct times, rising.
pub fn distinct(times: &[f64]) -> Vec<f64> {
    let mut sorted = times.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.dedup();
    sorted
}

/// The last time less the first.
pub fn span(times: &[f64]) -> f64 {
    times.iter().copied().fold(f64::MIN, f64::max) - times.iter().copied().fold(f64::MAX, f64::min)
}

/// The effect of one series on another, by their positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    /// The series that acts.
    pub source: usize,
    /// The series that responds.
    pub target: usize,
}

/// The edges that a model may use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mask {
    /// For each target, its sources in rising order. The bias is source number `series`.
    pub(crate) sources: Vec<Vec<usize>>,
}

impl Mask {
    /// The edges between distinct series for which `allowed` holds. A target that is left without
    /// a source gets an edge from itself.
    pub fn new(series: usize, mut allowed: impl FnMut(Edge) -> bool) -> Self {
        let of_target = |target| {
            let sources: Vec<usize> = (0..series)
                .filter(|&source| source != target && allowed(Edge { source, target }))
                .collect();
            if sources.is_empty() { vec![target] } else { sources }
        };
        Self { sources: (0..series).map(of_target).collect() }
    }

    /// Every edge between distinct series.
    pub fn full(series: usize) -> Self {
        Self::new(series, |_| true)
    }

    /// Gives each target a time-varying bias.
    pub fn with_bias(mut self) -> Self {
        let bias = self.series();
        self.sources
            .iter_mut()
            .filter(|sources| !sources.contains(&bias))
            .for_each(|sources| sources.push(bias));
        self
    }

    /// Makes each series a source of its own, as its level is of its growth.
    pub fn with_own_levels(mut self) -> Self {
        for (target, sources) in self.sources.iter_mut().enumerate() {
            if let Err(slot) = sources.binary_search(&target) {
                sources.insert(slot, target);
            }
        }
        self
    }

    /// The number of series.
    pub fn series(&self) -> usize {
        self.sources.len()
    }

    /// The edges between distinct series, by target and then by source.
    pub fn edges(&self) -> impl Iterator<Item = Edge> + Clone + '_ {
        let all = self.sources.iter().enumerate().flat_map(|(target, sources)| {
            sources.iter().map(move |&source| Edge { source, target })
        });
        all.filter(|edge| edge.source != edge.target && edge.source < self.series())
    }

    /// Whether the model has this edge.
    pub fn allows(&self, edge: Edge) -> bool {
        self.slot(edge).is_some()
    }

    /// A target's sources, rising. Source number [`series`](Self::series) is the bias.
    pub fn sources(&self, target: usize) -> &[usize] {
        self.sources.get(target).map_or(&[], Vec::as_slice)
    }

    /// The edge's position among its target's sources.
    pub(crate) fn slot(&self, edge: Edge) -> Option<usize> {
        self.sources.get(edge.target)?.binary_search(&edge.source).ok()
    }

    /// Each target of a source, with the edge's position among that target's sources.
    pub(crate) fn targets_of(&self, source: usize) -> Vec<(usize, usize)> {
        (0..self.series())
            .filter_map(|target| Some((target, self.slot(Edge { source, target })?)))
            .collect()
    }

    pub(crate) fn check(&self, data: &Data) -> Result<(), mcp_stats::Error> {
        mcp_stats::Error::check_length("the mask", self.series(), data.values.ncols())?;
        // Each edge keeps a times x times covariance; this is 4 GB of them.
        let entries = self.sources.iter().map(Vec::len).sum::<usize>() * data.times.len().pow(2);
        mcp_stats::Error::check_limit("edges x samples x samples", entries, 500_000_000)
    }
}
