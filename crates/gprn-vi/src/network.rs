use mcp_core::{Monitor, Prior, stats};
use nalgebra::DVector;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Adam, Band, Components, Course, Edge, Error, Hyperparameters, Hyperprior, Mask, Model, Note,
    Posterior, Settings, Values,
    data::{distinct, span},
    edge_p_values,
};

/// Draws behind the dynamics' means and intervals.
const OUTPUT_DRAWS: usize = 400;
/// Below this share of variance, time is said to explain nothing.
const LEAST_SIGNAL: f64 = 0.1;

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
    #[serde(deserialize_with = "mcp_core::nullable::number")]
    pub p_value: f64,
    /// The p-value adjusted over all edges, by Benjamini and Hochberg's method.
    #[serde(deserialize_with = "mcp_core::nullable::number")]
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
/// let network = Network::fit(&courses[0], None, &Settings::default(), Default::default(), &Silent)?;
/// assert_eq!(network.effect("type1", "type3")?.mean.len(), network.times().len());
/// # Ok::<(), gprn_vi::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Contents")]
pub struct Network(pub(crate) Contents);

/// Saved fits hold this, so its fields are a file format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Contents {
    group: Option<String>,
    kind: Values,
    /// The largest value possible, if the series are shares.
    whole: Option<f64>,
    names: Vec<String>,
    /// The centre and scale that take each series back to the user's units.
    units: Vec<(f64, f64)>,
    posterior: Posterior,
    times: Vec<f64>,
    edges: Vec<EdgeSummary>,
    /// In the order of `edges`, and of `names`.
    pub effects: Vec<Band>,
    pub dynamics: Vec<Band>,
    notes: Vec<Note>,
    /// Format version 1 lacks this.
    #[serde(default)]
    understanding: Option<Understanding>,
}

/// The input and the design, as they were understood.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Understanding {
    source: mcp_core::Source,
    version: String,
    subject_column: Option<String>,
    prior: Option<mcp_core::Orientation>,
}

impl TryFrom<Contents> for Network {
    type Error = mcp_core::Error;

    fn try_from(contents: Contents) -> Result<Self, Self::Error> {
        let Contents { names, units, edges, effects, dynamics, times, .. } = &contents;
        let mask = contents.posterior.model().mask();
        for length in [names.len(), units.len(), dynamics.len()] {
            Self::Error::check_length("a list of the series", length, mask.series())?;
        }
        Self::Error::check_length("the list of effects", effects.len(), edges.len())?;
        for length in
            effects.iter().chain(dynamics).flat_map(|band| [band.mean.len(), band.sd.len()])
        {
            Self::Error::check_length("a band", length, times.len())?;
        }
        let is_consistent = names.is_sorted_by(|a, b| a < b)
            && contents.whole.is_none_or(|whole| whole > 0.0)
            && mask
                .edges()
                .map(|edge| [&names[edge.source], &names[edge.target]])
                .eq(edges.iter().map(|edge| [&edge.source, &edge.target]));
        Self::Error::check_setting(
            "edges",
            format_args!("damaged"),
            is_consistent,
            "those of the model",
        )
        .map(|()| Self(contents))
    }
}

impl Network {
    /// Prepares the course, fits the model and tests its edges.
    ///
    /// Without a prior every edge between distinct series is allowed.
    pub fn fit(
        course: &Course,
        prior: Option<&Prior>,
        settings: &Settings,
        Components { kernel, likelihood }: Components<'_>,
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
        let seed = settings.seed.named("inference");
        let posterior = match likelihood {
            Some(likelihood) => Adam::default().run(&model, likelihood, seed, monitor),
            None => model.infer(settings.inference, seed, monitor),
        }?;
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
        for (band, (centre, scale)) in dynamics.iter_mut().zip(&prepared.units) {
            band.mean.iter_mut().for_each(|mean| *mean = centre + scale * *mean);
            band.sd.iter_mut().for_each(|sd| *sd *= scale);
        }

        let (mut notes, explained) = (prepared.notes, model.temporal_signal());
        notes.extend((explained < LEAST_SIGNAL).then_some(Note::NoTemporalSignal { explained }));
        notes.extend((!posterior.diagnostics().converged()).then_some(Note::NotConverged));
        let (group, kind) = (course.group().map(Into::into), course.kind());
        Ok(Self(Contents {
            group,
            kind,
            units: prepared.units,
            whole: prepared.whole,
            names: prepared.names,
            posterior,
            times,
            edges,
            effects,
            dynamics,
            notes,
            understanding: Some(Understanding {
                source: course.source.clone(),
                version: env!("CARGO_PKG_VERSION").into(),
                subject_column: course.subject_column.clone(),
                prior: prior.map(Prior::orientation),
            }),
        }))
    }

    /// Where the course came from; unknown in a fit that was saved in format version 1.
    pub fn source(&self) -> Option<&mcp_core::Source> {
        self.0.understanding.as_ref().map(|understood| &understood.source)
    }

    /// The input, the version and the design as it was understood, in sentences.
    pub fn opening(&self) -> Vec<String> {
        let mut all = Vec::new();
        if let Some(Understanding { source, version, subject_column, prior }) =
            &self.0.understanding
        {
            all.push(source.heading(version));
            all.push(match subject_column {
                Some(column) => format!("Subjects: from column {column:?}."),
                None => "Subjects: no column is used.".into(),
            });
            let (edges, types) = (self.edges().len(), self.names().len());
            all.push(match prior {
                Some(orientation) => format!("Prior: read as {orientation}. It allows {edges} of the {} edges.", types * (types - 1)),
                None => "Prior: none. Every edge is allowed, so an edge and its reverse fit alike, and directions say little.".into(),
            });
        }
        all.push(format!("The values are {}.", self.kind()));
        all
    }

    /// What the course's numbers are.
    pub fn kind(&self) -> Values {
        self.0.kind
    }

    /// A value of the dynamics, clipped to the possible range if the series are shares.
    pub fn clip(&self, value: f64) -> f64 {
        self.0.whole.map_or(value, |whole| value.clamp(0.0, whole))
    }

    /// Each sample's time and value as it was fitted, in the units of the dynamics.
    pub fn observed(&self, series: &str) -> Result<Vec<[f64; 2]>, mcp_core::Error> {
        let (position, data) = (self.position(series)?, self.0.posterior.model().data());
        let (centre, scale) = self.0.units[position];
        Ok(data
            .times
            .iter()
            .zip(data.series(position))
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

    /// Its course's group.
    pub fn group(&self) -> Option<&str> {
        self.0.group.as_deref()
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

    fn position(&self, name: &str) -> Result<usize, mcp_core::Error> {
        self.0
            .names
            .iter()
            .position(|known| known == name)
            .ok_or_else(|| mcp_core::Error::unknown("series", name, &self.0.names))
    }

    fn find(&self, source: &str, target: &str) -> Option<usize> {
        self.0
            .edges
            .binary_search_by_key(&(target, source), |edge| (&edge.target, &edge.source))
            .ok()
    }

    fn edge_position(&self, source: &str, target: &str) -> Result<usize, mcp_core::Error> {
        self.position(source).and(self.position(target))?;
        let sources =
            self.0.edges.iter().filter(|edge| edge.target == target).map(|edge| &edge.source);
        self.find(source, target).ok_or_else(|| {
            mcp_core::Error::unknown("allowed source of this target", source, sources)
        })
    }

    /// One edge's summary.
    pub fn edge(&self, source: &str, target: &str) -> Result<&EdgeSummary, mcp_core::Error> {
        Ok(&self.0.edges[self.edge_position(source, target)?])
    }

    /// One edge's effect at the [`times`](Self::times).
    pub fn effect(&self, source: &str, target: &str) -> Result<&Band, mcp_core::Error> {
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
            .ok_or_else(|| mcp_core::Error::unknown("series", source, &self.0.names))?)
    }

    /// What the network predicts for a series at the [`times`](Self::times), without sampling noise.
    pub fn dynamics(&self, series: &str) -> Result<&Band, mcp_core::Error> {
        Ok(&self.0.dynamics[self.position(series)?])
    }

    /// The posterior, for draws, other times, hyperparameters and diagnostics.
    pub fn posterior(&self) -> &Posterior {
        &self.0.posterior
    }

    /// What was left out, and other things to know.
    pub fn notes(&self) -> &[Note] {
        &self.0.notes
    }

    /// The edges that this network shares with another, in pairs.
    pub(crate) fn shared_edges<'a>(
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
