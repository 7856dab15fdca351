use gp_core::Kernel;
use mcp_core::{Monitor, Prior, Seed, stats};
use nalgebra::DVector;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Band, Course, Edge, Error, Hyperparameters, Inference, Mask, Model, Note, Posterior, Scale,
    Values,
    data::{distinct, span},
    edge_p_values,
};

/// Draws behind the dynamics' means and intervals.
const OUTPUT_DRAWS: usize = 400;
/// Below this share of variance, time is said to explain nothing.
const LEAST_SIGNAL: f64 = 0.1;

/// Where the hyperparameters come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Hyperprior {
    /// [`Hyperparameters::learn`], with counts weighed by their sampling variance.
    #[default]
    Learned,
    /// [`Hyperparameters::published`], with all samples weighing the same.
    Published,
}

/// The settings of a [`Network`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// How the series are scaled; z-scores.
    pub scale: Scale,
    /// Where the hyperparameters come from; learned.
    pub hyperparameters: Hyperprior,
    /// The method of inference; the sampler.
    pub inference: Inference,
    /// Whether each target has a time-varying bias; false.
    pub bias: bool,
    /// The most surrogates per edge test; 999. Zero skips the tests.
    pub surrogates: usize,
    /// The false discovery rate at which edges are called; 0.05.
    pub fdr: f64,
    /// Evenly spaced times to report, besides the sampled ones; 100.
    pub grid: usize,
    /// The seed.
    pub seed: Seed,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            scale: Scale::ZScore,
            hyperparameters: Hyperprior::Learned,
            inference: Inference::Gibbs,
            bias: false,
            surrogates: 999,
            fdr: 0.05,
            grid: 100,
            seed: Seed(0),
        }
    }
}

impl Settings {
    /// Checks the ranges. [`Network::fit`] calls this before any work.
    pub fn check(&self) -> Result<(), mcp_core::Error> {
        mcp_core::Error::check_setting(
            "fdr",
            self.fdr,
            self.fdr > 0.0 && self.fdr < 1.0,
            "between 0 and 1",
        )?;
        mcp_core::Error::check_setting(
            "surrogates",
            self.surrogates,
            self.surrogates == 0
                || (self.surrogates <= 1_000_000
                    && (self.surrogates + 1) as f64 * self.fdr >= 1.0 - 1e-9),
            "0, or from 1 / fdr - 1 (or no edge could be called) to 1,000,000",
        )?;

        mcp_core::Error::check_setting("grid", self.grid, self.grid <= 2000, "at most 2,000")
    }
}

/// One edge, summarised over time.
#[derive(Clone, Debug, PartialEq)]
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
    pub p_value: f64,
    /// The p-value adjusted over all edges, by Benjamini and Hochberg's method.
    pub q_value: f64,
    /// Whether the adjusted p-value is within the false discovery rate.
    pub called: bool,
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

/// The whole analysis of one [`Course`], addressed by label.
///
/// Effects are on the model's scale, standard deviations by default. Times and dynamics are in the
/// user's units; those of counts are shares.
///
/// ```
/// use gprn_vi::{Course, Layout, Network, Scale, Settings, Silent, Values, simulate::Simulation};
///
/// let mut layout = Layout::default();
/// layout.values = Some(Values::Abundances);
/// let courses = Course::from_table(&Simulation::default().run()?.table()?, &layout)?;
/// let network = Network::fit(&courses[0], None, &Settings::default(), None, &Silent)?;
/// assert_eq!(network.effect("type1", "type3")?.mean.len(), network.times().len());
/// # Ok::<(), gprn_vi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Network {
    pub(crate) group: Option<String>,
    pub(crate) kind: Values,
    /// The largest value possible, if the series are shares.
    pub(crate) whole: Option<f64>,
    names: Vec<String>,
    posterior: Posterior,
    times: Vec<f64>,
    edges: Vec<EdgeSummary>,
    /// In the order of `edges`, and of `names`.
    pub(crate) effects: Vec<Band>,
    pub(crate) dynamics: Vec<Band>,
    notes: Vec<Note>,
}

impl Network {
    /// Prepares the course, fits the model and tests its edges.
    ///
    /// Without a prior every edge between distinct series is allowed. `kernel` replaces the RBF
    /// kernel whose hyperparameters are [learned](Hyperparameters::learn_with).
    pub fn fit(
        course: &Course,
        prior: Option<&Prior>,
        settings: &Settings,
        kernel: Option<&dyn Kernel>,
        monitor: &dyn Monitor,
    ) -> Result<Self, Error> {
        settings.check()?;
        let learned = settings.hyperparameters == Hyperprior::Learned;
        mcp_core::Error::check_setting(
            "hyperparameters",
            settings.hyperparameters,
            learned || kernel.is_none(),
            "learned when a kernel is given",
        )?;
        let prepared = course.prepare(settings.scale, learned)?;
        let (data, names) = (&prepared.data, &prepared.names);
        prior.map_or(Ok(()), |prior| prior.check(names, &course.known_names))?;
        let mask = Mask::new(names.len(), |edge| {
            prior.is_none_or(|prior| prior.allows(&names[edge.source], &names[edge.target]))
        });
        let mask = if settings.bias { mask.with_bias() } else { mask };

        monitor.checkpoint("hyperparameters", 0, 1)?;
        let hyperparameters = match kernel {
            Some(kernel) => Hyperparameters::learn_with(data, &mask, kernel)?,
            None if learned => Hyperparameters::learn(data, &mask)?,
            None => Hyperparameters::published(data, &mask)?,
        };
        let model = Model::new(data, &mask, &hyperparameters)?;
        let posterior =
            model.infer(settings.inference, settings.seed.named("inference"), monitor)?;
        let p_values = match settings.surrogates {
            0 => vec![f64::NAN; mask.edges().count()],
            count => edge_p_values(
                &model,
                &prepared.surrogates,
                count,
                settings.seed.named("surrogates"),
                monitor,
            )?,
        };

        monitor.checkpoint("predictions", 0, 1)?;
        let times = grid(&data.times, settings.grid);
        let (prediction, weights) = (posterior.at(&times)?, averaging_weights(&times));
        let tested: Vec<_> =
            mask.edges().zip(p_values.iter().zip(stats::benjamini_hochberg(&p_values))).collect();
        let summarise = |&(edge, (&p_value, q_value)): &(Edge, (&f64, f64))| {
            let (mean, sd) = prediction.weighted_effect(edge, &weights)?;
            let (source, target) = (names[edge.source].clone(), names[edge.target].clone());
            Some((
                EdgeSummary {
                    source,
                    target,
                    mean,
                    sd,
                    p_value,
                    q_value,
                    called: q_value <= settings.fdr,
                },
                prediction.effect(edge)?,
            ))
        };
        let (edges, effects) = tested.par_iter().filter_map(summarise).unzip();
        let mut dynamics = prediction.outputs(OUTPUT_DRAWS, settings.seed.named("dynamics"))?;
        for (band, (centre, scale)) in dynamics.iter_mut().zip(prepared.units) {
            band.mean.iter_mut().for_each(|mean| *mean = centre + scale * *mean);
            band.sd.iter_mut().for_each(|sd| *sd *= scale);
        }

        let (mut notes, explained) = (prepared.notes, model.temporal_signal());
        notes.extend((explained < LEAST_SIGNAL).then_some(Note::NoTemporalSignal { explained }));
        notes.extend((!posterior.diagnostics().converged()).then_some(Note::NotConverged));
        let (group, kind) = (course.group().map(Into::into), course.kind());
        Ok(Self {
            group,
            kind,
            whole: prepared.whole,
            names: prepared.names,
            posterior,
            times,
            edges,
            effects,
            dynamics,
            notes,
        })
    }

    /// Its course's group.
    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    /// The series that were fitted, in the order of their positions in the [`posterior`](Self::posterior).
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The times of the bands: an even grid and the sampled times, rising.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// Every allowed edge between distinct series.
    pub fn edges(&self) -> &[EdgeSummary] {
        &self.edges
    }

    fn position(&self, name: &str) -> Result<usize, mcp_core::Error> {
        self.names
            .iter()
            .position(|known| known == name)
            .ok_or_else(|| mcp_core::Error::unknown("series", name, &self.names))
    }

    fn find(&self, source: &str, target: &str) -> Option<usize> {
        self.edges.binary_search_by_key(&(target, source), |edge| (&edge.target, &edge.source)).ok()
    }

    fn edge_position(&self, source: &str, target: &str) -> Result<usize, mcp_core::Error> {
        self.position(source).and(self.position(target))?;
        let sources =
            self.edges.iter().filter(|edge| edge.target == target).map(|edge| &edge.source);
        self.find(source, target).ok_or_else(|| {
            mcp_core::Error::unknown("allowed source of this target", source, sources)
        })
    }

    /// One edge's summary.
    pub fn edge(&self, source: &str, target: &str) -> Result<&EdgeSummary, mcp_core::Error> {
        Ok(&self.edges[self.edge_position(source, target)?])
    }

    /// One edge's effect at the [`times`](Self::times).
    pub fn effect(&self, source: &str, target: &str) -> Result<&Band, mcp_core::Error> {
        Ok(&self.effects[self.edge_position(source, target)?])
    }

    /// One edge's effect at any times.
    pub fn effect_at(&self, source: &str, target: &str, times: &[f64]) -> Result<Band, Error> {
        self.edge_position(source, target)?;
        let edge = Edge { source: self.position(source)?, target: self.position(target)? };
        Ok(self
            .posterior
            .at(times)?
            .effect(edge)
            .ok_or_else(|| mcp_core::Error::unknown("series", source, &self.names))?)
    }

    /// What the network predicts for a series at the [`times`](Self::times), without sampling noise.
    pub fn dynamics(&self, series: &str) -> Result<&Band, mcp_core::Error> {
        Ok(&self.dynamics[self.position(series)?])
    }

    /// The posterior, for draws, other times, hyperparameters and diagnostics.
    pub fn posterior(&self) -> &Posterior {
        &self.posterior
    }

    /// What was left out, and other things to know.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The edges that this network shares with another, in pairs.
    pub(crate) fn shared_edges<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a EdgeSummary, &'a EdgeSummary)> {
        self.edges
            .iter()
            .filter_map(|edge| Some((edge, &other.edges[other.find(&edge.source, &edge.target)?])))
    }

    /// Compares it with a replicate, or with a fit to less data.
    pub fn agreement(&self, other: &Self) -> Agreement {
        let (own, theirs): (Vec<f64>, Vec<f64>) =
            self.shared_edges(other).map(|(a, b)| (a.mean, b.mean)).unzip();
        Agreement {
            edges: own.len(),
            overlap: own.len() as f64 / (self.edges.len() + other.edges.len() - own.len()) as f64,
            pearson: stats::pearson(&own, &theirs),
            spearman: stats::pearson(&stats::ranks(&own), &stats::ranks(&theirs)),
            same_sign: own.iter().zip(&theirs).filter(|(a, b)| **a * **b > 0.0).count() as f64
                / own.len() as f64,
        }
    }
}

/// The sampled times, and those of `count` even steps that are not next to one of them.
fn grid(sampled: &[f64], count: usize) -> Vec<f64> {
    let (mut times, span) = (distinct(sampled), span(sampled));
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
