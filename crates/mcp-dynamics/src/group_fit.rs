use std::borrow::Cow;

use gprn_vi::{Band, EdgeSummary, Network, Parts, Posterior, Response};
use mcp_core::{Orientation, Prior, Source};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::{Course, Curve, Error, Note, Trajectories, Values, course::Link, curve};

/// The [`Network`] of one [`Course`], whose methods it has, with what was done to the course.
///
/// Effects are in standard deviations by default. The dynamics of counts are shares.
#[derive(Clone, Debug)]
pub struct GroupFit {
    network: Network,
    group: Option<String>,
    kind: Values,
    /// The largest value possible, if the series are shares.
    whole: Option<f64>,
    notes: Vec<Note>,
    understanding: Option<Understanding>,
    response: Response,
    trajectories: Option<Trajectories>,
}

/// The input and the design, as they were understood.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Understanding {
    source: Source,
    version: String,
    subject_column: Option<String>,
    prior: Option<Orientation>,
}

impl std::ops::Deref for GroupFit {
    type Target = Network;

    fn deref(&self) -> &Network {
        &self.network
    }
}

impl GroupFit {
    pub(crate) fn new(
        network: Network,
        course: &Course,
        prior: Option<&Prior>,
        whole: Option<f64>,
    ) -> Self {
        let understanding = Understanding {
            source: course.source().clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            subject_column: course.subject_column.clone(),
            prior: prior.map(Prior::orientation),
        };
        Self {
            network,
            group: course.group().map(Into::into),
            kind: course.kind(),
            whole,
            notes: Vec::new(),
            understanding: Some(understanding),
            response: Response::Level,
            trajectories: None,
        }
    }

    pub(crate) fn with_notes(self, notes: Vec<Note>) -> Self {
        Self { notes, ..self }
    }

    pub(crate) fn with_trajectories(self, trajectories: Trajectories, response: Response) -> Self {
        Self { trajectories: Some(trajectories), response, ..self }
    }

    /// What the network explains.
    pub fn response(&self) -> Response {
        self.response
    }

    /// Each cell type's own curve and tests; absent from a fit that was saved in format version 1.
    pub fn trajectories(&self) -> Option<&Trajectories> {
        self.trajectories.as_ref()
    }

    /// Its course's group.
    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    /// What was left out, and other things to know.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Where the course came from; unknown in a fit that was saved in format version 1.
    pub fn source(&self) -> Option<&Source> {
        self.understanding.as_ref().map(|understood| &understood.source)
    }

    /// The input, the version and the design as it was understood, in sentences.
    pub fn opening(&self) -> Vec<String> {
        let mut all = Vec::new();
        if let Some(Understanding { source, version, subject_column, prior }) = &self.understanding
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
        if self.response == Response::Growth {
            all.push("The network explains each type's rate of growth.".into());
        }
        all
    }

    /// What the course's numbers are.
    pub fn kind(&self) -> Values {
        self.kind
    }

    /// What the series are shares of, if they are.
    pub fn whole(&self) -> Option<f64> {
        self.whole
    }

    /// What the network predicts for each cell type at its [times](Network::times), without sampling noise.
    /// Amounts are positive, and shares have the sum that the samples' have. For growth they are rates.
    pub fn predictions(&self) -> Vec<Curve> {
        self.in_range(&self.parts().dynamics)
    }

    /// The same at any times, later ones included.
    pub fn predict(&self, times: &[f64], seed: mcp_core::Seed) -> Result<Vec<Curve>, Error> {
        Ok(self.in_range(&self.dynamics_at(times, seed)?))
    }

    fn in_range(&self, bands: &[Band]) -> Vec<Curve> {
        let link = match (self.response, self.whole) {
            (Response::Growth, _) => Link::Identity,
            (_, Some(whole)) => Link::Logit(whole),
            _ => self.trajectories.as_ref().map_or(Link::Identity, Trajectories::link),
        };
        let values = self.posterior().model().data().values();
        let total = |sample: usize| {
            let amounts = self
                .parts()
                .units
                .iter()
                .enumerate()
                .map(|(series, (centre, scale))| centre + scale * values[(sample, series)]);
            amounts.sum::<f64>()
        };
        // Shares that were rounded are still complete.
        let is_complete = |whole: &f64| {
            (0..values.nrows()).all(|sample| (total(sample) / whole - 1.0).abs() <= 0.02)
        };
        curve::given_range(bands, link, self.whole.filter(is_complete))
    }
}

/// Saved fits hold this, so its fields are a file format.
#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    group: Option<String>,
    kind: Values,
    whole: Option<f64>,
    names: Vec<String>,
    units: Vec<(f64, f64)>,
    posterior: Cow<'a, Posterior>,
    times: Vec<f64>,
    edges: Cow<'a, [EdgeSummary]>,
    effects: Cow<'a, [Band]>,
    dynamics: Cow<'a, [Band]>,
    notes: Vec<Note>,
    /// Format version 1 lacks this and what follows.
    #[serde(default)]
    understanding: Option<Understanding>,
    #[serde(default)]
    response: Response,
    #[serde(default)]
    trajectories: Option<Cow<'a, Trajectories>>,
}

impl Serialize for GroupFit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let parts = self.parts();
        let stored = Stored {
            group: self.group.clone(),
            kind: self.kind,
            whole: self.whole,
            names: parts.names.clone(),
            units: parts.units.clone(),
            posterior: Cow::Borrowed(&parts.posterior),
            times: parts.times.clone(),
            edges: Cow::Borrowed(&parts.edges),
            effects: Cow::Borrowed(&parts.effects),
            dynamics: Cow::Borrowed(&parts.dynamics),
            notes: self.notes.clone(),
            understanding: self.understanding.clone(),
            response: self.response,
            trajectories: self.trajectories.as_ref().map(Cow::Borrowed),
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for GroupFit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = Stored::deserialize(deserializer)?;
        let parts = Parts {
            names: stored.names,
            units: stored.units,
            posterior: stored.posterior.into_owned(),
            times: stored.times,
            edges: stored.edges.into_owned(),
            effects: stored.effects.into_owned(),
            dynamics: stored.dynamics.into_owned(),
        };
        mcp_core::Error::check_intact("units", stored.whole.is_none_or(|whole| whole > 0.0))
            .map_err(D::Error::custom)?;
        let is_intact = stored.trajectories.as_ref().is_none_or(|own| own.is_intact(&parts.names));
        mcp_core::Error::check_intact("trajectories", is_intact).map_err(D::Error::custom)?;
        let network = parts.try_into().map_err(D::Error::custom)?;
        Ok(Self {
            network,
            group: stored.group,
            kind: stored.kind,
            whole: stored.whole,
            notes: stored.notes,
            understanding: stored.understanding,
            response: stored.response,
            trajectories: stored.trajectories.map(Cow::into_owned),
        })
    }
}
