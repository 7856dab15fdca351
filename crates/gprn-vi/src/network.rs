use mcp_stats::{Monitor, stats};
use nalgebra::DVector;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Adam, Band, Components, Data, Edge, Error, Evidence, Hyperparameters, Hyperprior, Mask, Model,
    Observations, Posterior, Settings, SurrogateTest,
    data::{distinct, span},
};

/// Draws behind the dynamics' means and intervals.
const OUTPUT_DRAWS: usize = 400;

/// One edge, summarised over time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EdgeSummary {
    /// The series that acts.
    pub source: String,
    /// The series that responds.
    pub target: String,
    /// The effect's average over the time span.
    pub mean: f64,
    /// That average's posterior standard deviation.
    pub sd: f64,
    /// The p-value against surrogate series; NaN if the tests were skipped.
    #[serde(deserialize_with = "mcp_stats::nullable::number")]
    pub p_value: f64,
    /// The p-value adjusted over all edges, by Benjamini and Hochberg's method.
    #[serde(deserialize_with = "mcp_stats::nullable::number")]
    pub q_value: f64,
    /// Whether the adjusted p-value is within the false discovery rate.
    pub called: bool,
    /// How the two series go together where the test looks: beyond trends, events and the target's own smooth course.
    #[serde(default)]
    pub correlation: Option<f64>,
}

/// How alike two networks' time-averaged effects are, over the edges that both have.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Agreement {
    /// The number of shared edges.
    pub edges: usize,
    /// Their share of the edges that either has.
    pub overlap: f64,
    /// Pearson's correlation.
    pub pearson: f64,
    /// Spearman's correlation.
    pub spearman: f64,
    /// The share with the same sign.
    pub same_sign: f64,
}

/// What a [`Network`] is fitted to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NamedSeries {
    /// The values, on the scale of the model.
    pub data: Data,
    /// The series' names, sorted.
    pub names: Vec<String>,
    /// For each series, the centre and scale that take the model's responses back to the user's.
    pub units: Vec<(f64, f64)>,
    /// The edges that are allowed.
    pub mask: Mask,
    /// The same series as the edge tests take them.
    pub observations: Observations,
}

impl NamedSeries {
    /// Free series in the user's own units, with every edge allowed.
    pub fn new(data: Data, names: Vec<String>) -> Self {
        Self {
            observations: Observations::of(&data),
            data,
            units: vec![(0.0, 1.0); names.len()],
            mask: Mask::full(names.len()),
            names,
        }
    }
}

/// The whole analysis of some series, addressed by name.
///
/// Effects are on the model's scale. Times and dynamics are in the user's units.
///
/// ```
/// use gprn_vi::{NamedSeries, Network, Settings, Silent, simulate::Simulation};
///
/// let simulated = Simulation::default().run()?;
/// let series = NamedSeries::new(simulated.data.clone(), simulated.names());
/// let network = Network::fit(&series, &Settings::default(), Default::default(), &Silent)?;
/// assert_eq!(network.effect("type1", "type3")?.mean.len(), network.times().len());
/// # Ok::<(), gprn_vi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Network(Parts);

/// What a [`Network`] is made of, for storing it.
#[derive(Clone, Debug)]
pub struct Parts {
    /// The series' names, sorted.
    pub names: Vec<String>,
    /// The centre and scale that take each series back to the user's units.
    pub units: Vec<(f64, f64)>,
    /// The posterior at the samples.
    pub posterior: Posterior,
    /// The times of the bands.
    pub times: Vec<f64>,
    /// The edges, by target and then by source.
    pub edges: Vec<EdgeSummary>,
    /// Each edge's effect.
    pub effects: Vec<Band>,
    /// What the network predicts for each series.
    pub dynamics: Vec<Band>,
}

impl TryFrom<Parts> for Network {
    type Error = mcp_stats::Error;

    fn try_from(parts: Parts) -> Result<Self, Self::Error> {
        let Parts { names, units, edges, effects, dynamics, times, posterior } = &parts;
        let mask = posterior.model().mask();
        let has_every_series = [names.len(), units.len(), dynamics.len()] == [mask.series(); 3];
        Self::Error::check_intact("series", has_every_series && names.is_sorted_by(|a, b| a < b))?;
        let is_whole = |band: &Band| band.mean.len() == times.len() && band.sd.len() == times.len();
        Self::Error::check_intact(
            "bands",
            effects.len() == edges.len() && effects.iter().chain(dynamics).all(is_whole),
        )?;
        let allowed = mask.edges().map(|edge| [&names[edge.source], &names[edge.target]]);
        Self::Error::check_intact(
            "edges",
            allowed.eq(edges.iter().map(|edge| [&edge.source, &edge.target])),
        )?;
        Ok(Self(parts))
    }
}

impl Network {
    /// Fits the model and tests its edges.
    pub fn fit(
        series: &NamedSeries,
        settings: &Settings,
        components: Components<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Self, Error> {
        check(series, settings, components)?;
        let mut mask = series.mask.clone();
        if series.data.responses.is_some() {
            mask = mask.with_own_levels();
        }
        if settings.bias {
            mask = mask.with_bias();
        }
        monitor.checkpoint("hyperparameters", 0, 1)?;
        let hyperparameters = match (components.kernel, settings.hyperparameters) {
            (Some(kernel), _) => Hyperparameters::learn_with(&series.data, &mask, kernel)?,
            (None, Hyperprior::Learned) => Hyperparameters::learn(&series.data, &mask)?,
            (None, Hyperprior::Published) => Hyperparameters::published(&series.data, &mask)?,
        };
        let model = Model::new(&series.data, &mask, &hyperparameters)?;
        let seed = settings.seed.named("inference");
        let posterior = match components.likelihood {
            Some(likelihood) => Adam::default().run(&model, likelihood, seed, monitor)?,
            None => {
                components.inference.unwrap_or(&settings.inference).infer(&model, seed, monitor)?
            }
        };
        let usual_test = SurrogateTest::new(settings, components.kernel);
        let test = components.edge_test.unwrap_or(&usual_test);
        let evidence = test.run(
            &series.observations,
            &series.mask,
            settings.seed.named("surrogates"),
            monitor,
        )?;
        mcp_stats::Error::check_length(
            "the edge test's list of p-values",
            evidence.len(),
            mask.edges().count(),
        )?;
        monitor.checkpoint("predictions", 0, 1)?;
        Self::summarise(series, posterior, &evidence, settings)
    }

    fn summarise(
        series: &NamedSeries,
        posterior: Posterior,
        evidence: &[Evidence],
        settings: &Settings,
    ) -> Result<Self, Error> {
        let times = grid(series.data.times(), settings.grid);
        let prediction = posterior.at(&times)?;
        let weights = averaging_weights(&times);
        let q_values =
            stats::benjamini_hochberg(&Vec::from_iter(evidence.iter().map(|edge| edge.p_value)));
        let summarise = |(index, edge): (usize, Edge)| {
            let (mean, sd) = prediction.weighted_effect(edge, &weights)?;
            let summary = EdgeSummary {
                source: series.names[edge.source].clone(),
                target: series.names[edge.target].clone(),
                mean,
                sd,
                p_value: evidence[index].p_value,
                correlation: Some(evidence[index].correlation).filter(|value| !value.is_nan()),
                q_value: q_values[index],
                called: q_values[index] <= settings.fdr,
            };
            Some((summary, prediction.effect(edge)?))
        };
        let allowed: Vec<Edge> = series.mask.edges().collect();
        let (edges, effects) = allowed.into_par_iter().enumerate().filter_map(summarise).unzip();
        let dynamics = in_units(
            prediction.outputs(OUTPUT_DRAWS, settings.seed.named("dynamics"))?,
            &series.units,
        );
        let parts = Parts {
            names: series.names.clone(),
            units: series.units.clone(),
            posterior,
            times,
            edges,
            effects,
            dynamics,
        };
        Ok(parts.try_into()?)
    }

    /// What it is made of.
    pub fn parts(&self) -> &Parts {
        &self.0
    }

    /// Each sample's time and response as it was fitted, in the units of the dynamics.
    pub fn observed(&self, series: &str) -> Result<Vec<[f64; 2]>, mcp_stats::Error> {
        let (position, data) = (self.position(series)?, self.0.posterior.model().data());
        let (centre, scale) = self.0.units[position];
        Ok(data
            .times
            .iter()
            .zip(data.response(position))
            .map(|(&time, value)| [time, centre + scale * value])
            .collect())
    }

    /// The edges by their p-values, and then by the size of their effects.
    pub fn ranked_edges(&self) -> Vec<&EdgeSummary> {
        let mut edges: Vec<_> = self.edges().iter().collect();
        edges.sort_by(|a, b| {
            a.p_value.total_cmp(&b.p_value).then(b.mean.abs().total_cmp(&a.mean.abs()))
        });
        edges
    }

    /// The mean effect of each of the [`edges`](Self::edges) at one time.
    pub fn effects_at(&self, time: f64) -> Result<Vec<f64>, Error> {
        let prediction = self.0.posterior.at(&[time])?;
        Ok(self
            .0
            .posterior
            .model()
            .mask()
            .edges()
            .filter_map(|edge| Some(prediction.effect(edge)?.mean[0]))
            .collect())
    }

    /// The series that were fitted, in the order of their positions in the [`posterior`](Self::posterior).
    pub fn names(&self) -> &[String] {
        &self.0.names
    }

    /// The times of the bands: an even grid and the sampled times, rising.
    pub fn times(&self) -> &[f64] {
        &self.0.times
    }

    /// Every allowed edge between distinct series.
    pub fn edges(&self) -> &[EdgeSummary] {
        &self.0.edges
    }

    fn position(&self, name: &str) -> Result<usize, mcp_stats::Error> {
        self.0
            .names
            .iter()
            .position(|known| known == name)
            .ok_or_else(|| mcp_stats::Error::unknown("series", name, &self.0.names))
    }

    fn find(&self, source: &str, target: &str) -> Option<usize> {
        self.0
            .edges
            .binary_search_by_key(&(target, source), |edge| (&edge.target, &edge.source))
            .ok()
    }

    fn edge_position(&self, source: &str, target: &str) -> Result<usize, mcp_stats::Error> {
        self.position(source).and(self.position(target))?;
        let sources =
            self.0.edges.iter().filter(|edge| edge.target == target).map(|edge| &edge.source);
        self.find(source, target).ok_or_else(|| {
            mcp_stats::Error::unknown("allowed source of this target", source, sources)
        })
    }

    /// One edge's summary.
    pub fn edge(&self, source: &str, target: &str) -> Result<&EdgeSummary, mcp_stats::Error> {
        Ok(&self.0.edges[self.edge_position(source, target)?])
    }

    /// One edge's effect at the [`times`](Self::times).
    pub fn effect(&self, source: &str, target: &str) -> Result<&Band, mcp_stats::Error> {
        Ok(&self.0.effects[self.edge_position(source, target)?])
    }

    /// One edge's effect at any times.
    pub fn effect_at(&self, source: &str, target: &str, times: &[f64]) -> Result<Band, Error> {
        self.edge_position(source, target)?;
        let edge = Edge { source: self.position(source)?, target: self.position(target)? };
        Ok(self
            .0
            .posterior
            .at(times)?
            .effect(edge)
            .ok_or_else(|| mcp_stats::Error::unknown("series", source, &self.0.names))?)
    }

    /// What the network predicts for a series at the [`times`](Self::times), without sampling noise.
    pub fn dynamics(&self, series: &str) -> Result<&Band, mcp_stats::Error> {
        Ok(&self.0.dynamics[self.position(series)?])
    }

    /// What the network predicts for every series at any times, without sampling noise.
    pub fn dynamics_at(&self, times: &[f64], seed: mcp_stats::Seed) -> Result<Vec<Band>, Error> {
        Ok(in_units(self.0.posterior.at(times)?.outputs(OUTPUT_DRAWS, seed)?, &self.0.units))
    }

    /// For each series, the share of its variance that the network accounts for at the samples.
    pub fn explained(&self) -> Vec<f64> {
        let posterior = &self.0.posterior;
        let model = posterior.model();
        let weights = model.noise().map(f64::recip);
        let of_target = |target: usize| {
            let mut errors = model.target(target);
            let deviations = errors.add_scalar(-errors.dot(&weights) / weights.sum());
            for (effect, &source) in
                posterior.effects[target].iter().zip(model.mask().sources(target))
            {
                errors -= match posterior.features.get(source) {
                    Some(feature) => effect.mean.component_mul(&feature.mean),
                    None => effect.mean.clone(),
                };
            }
            let squares = |values: &DVector<f64>| values.component_mul(values).dot(&weights);
            (1.0 - squares(&errors) / squares(&deviations)).max(0.0)
        };
        (0..model.mask().series()).map(of_target).collect()
    }

    /// The posterior, for draws, other times, hyperparameters and diagnostics.
    pub fn posterior(&self) -> &Posterior {
        &self.0.posterior
    }

    /// The edges that this network shares with another, in pairs.
    pub fn shared_edges<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a EdgeSummary, &'a EdgeSummary)> {
        self.0.edges.iter().filter_map(|edge| {
            Some((edge, &other.0.edges[other.find(&edge.source, &edge.target)?]))
        })
    }

    /// Compares it with a replicate, or with a fit to less data.
    pub fn agreement(&self, other: &Self) -> Agreement {
        let (own, theirs): (Vec<f64>, Vec<f64>) =
            self.shared_edges(other).map(|(a, b)| (a.mean, b.mean)).unzip();
        Agreement {
            edges: own.len(),
            overlap: own.len() as f64
                / (self.0.edges.len() + other.0.edges.len() - own.len()) as f64,
            pearson: stats::pearson(&own, &theirs),
            spearman: stats::pearson(&stats::ranks(&own), &stats::ranks(&theirs)),
            same_sign: own.iter().zip(&theirs).filter(|(a, b)| **a * **b > 0.0).count() as f64
                / own.len() as f64,
        }
    }
}

fn in_units(mut bands: Vec<Band>, units: &[(f64, f64)]) -> Vec<Band> {
    for (band, (centre, scale)) in bands.iter_mut().zip(units) {
        band.mean.iter_mut().for_each(|mean| *mean = centre + scale * *mean);
        band.sd.iter_mut().for_each(|sd| *sd *= scale);
    }
    bands
}

fn check(
    series: &NamedSeries,
    settings: &Settings,
    components: Components<'_>,
) -> Result<(), mcp_stats::Error> {
    use mcp_stats::Error;
    settings.check()?;
    for length in [series.names.len(), series.units.len()] {
        Error::check_length("a list of the series", length, series.data.values().ncols())?;
    }
    Error::check_argument(
        "the series' names",
        &series.names,
        series.names.is_sorted_by(|a, b| a < b),
        "sorted and distinct",
    )?;
    let suits_kernel =
        settings.hyperparameters == Hyperprior::Learned || components.kernel.is_none();
    Error::check_setting(
        "hyperparameters",
        settings.hyperparameters,
        suits_kernel,
        "learned when a kernel is given",
    )?;
    let has_one_method = components.likelihood.is_none() || components.inference.is_none();
    Error::check_argument(
        "the method of inference",
        components.inference,
        has_one_method,
        "left out when a likelihood is given",
    )
}

/// The sampled times, and those of `count` even steps that are not next to one of them.
pub fn grid(sampled: &[f64], count: usize) -> Vec<f64> {
    let (mut times, span) = (distinct(sampled), span(sampled));
    if times.is_empty() {
        return times;
    }
    let even =
        (1..count.saturating_sub(1)).map(|step| times[0] + span * step as f64 / (count - 1) as f64);
    let new: Vec<f64> =
        even.filter(|time| times.iter().all(|other| (time - other).abs() > 1e-6 * span)).collect();
    times.extend(new);
    distinct(&times)
}

/// The trapezoid rule's weights for an average over the span.
fn averaging_weights(times: &[f64]) -> DVector<f64> {
    let (last, span) = (times.len() - 1, span(times));
    DVector::from_fn(times.len(), |at, _| {
        (times[last.min(at + 1)] - times[at.saturating_sub(1)]) / (2.0 * span)
    })
}
