use std::collections::BTreeSet;

use crate::Error;

/// The directed edges that a network may use, by label.
///
/// ```
/// let prior = mcp_core::Prior::from_edges([("tumour", "T cells")]);
/// assert!(prior.allows("tumour", "T cells") && !prior.allows("T cells", "tumour"));
/// ```
#[derive(Clone, Debug, Eq)]
pub struct Prior {
    orientation: Orientation,
    edges: BTreeSet<(String, String)>,
    labels: Option<Vec<String>>,
}

/// How a prior's sources and targets were told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Orientation {
    /// Each edge was given as a source and a target.
    Edges,
    /// A matrix had the targets in its rows.
    TargetsInRows,
    /// A matrix had the sources in its rows.
    SourcesInRows,
    /// The source of an edge has the ligands, and its target the receptors.
    LigandToReceptor,
}

impl std::fmt::Display for Orientation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Edges => "a list of edges from source to target",
            Self::TargetsInRows => "a matrix with targets in rows and sources in columns",
            Self::SourcesInRows => "a matrix with sources in rows and targets in columns",
            Self::LigandToReceptor => "edges from the ligand's cell type to the receptor's",
        })
    }
}

/// Priors are equal if they allow the same edges between the same labels, however those were given.
impl PartialEq for Prior {
    fn eq(&self, other: &Self) -> bool {
        self.edges == other.edges && self.labels == other.labels
    }
}

impl Prior {
    /// Allows these edges, each from a source to a target, and no others.
    pub fn from_edges(
        edges: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        Self {
            edges: edges
                .into_iter()
                .map(|(source, target)| (source.into(), target.into()))
                .collect(),
            labels: None,
            orientation: Orientation::Edges,
        }
    }

    /// States which labels the prior speaks of, as the header of a matrix does. Data with any other
    /// label are then refused, instead of silently getting no edges.
    pub fn covering(self, labels: Vec<String>) -> Self {
        Self { labels: Some(labels), ..self }
    }

    /// Records how the edges were given, for results to repeat. The edges stay as they are.
    pub fn read_as(self, orientation: Orientation) -> Self {
        Self { orientation, ..self }
    }

    /// How the edges were given.
    pub fn orientation(&self) -> Orientation {
        self.orientation
    }

    /// Whether an edge is allowed.
    pub fn allows(&self, source: &str, target: &str) -> bool {
        self.edges.contains(&(source.into(), target.into()))
    }

    /// The allowed edges, as source and target.
    pub fn edges(&self) -> impl Iterator<Item = (&str, &str)> {
        self.edges.iter().map(|(source, target)| (source.as_str(), target.as_str()))
    }

    /// Checks that the prior names only `known` labels, and covers all that are `needed`.
    pub fn check(&self, needed: &[String], known: &[String]) -> Result<(), Error> {
        let mut named = self
            .labels
            .iter()
            .flatten()
            .chain(self.edges.iter().flat_map(|(source, target)| [source, target]));
        if let Some(label) = named.find(|label| !known.contains(label)) {
            return Err(Error::NotInData { label: label.clone(), present: known.to_vec() });
        }
        let uncovered = self.labels.as_ref().and_then(|labels| {
            Some((needed.iter().find(|label| !labels.contains(label))?, labels))
        });
        uncovered.map_or(Ok(()), |(label, labels)| {
            Err(Error::unknown("label in the prior for the series", label, labels))
        })
    }
}

/// A ligand and its receptor. Each is one gene, or the subunits of a complex.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LigandReceptor {
    /// The ligand's genes.
    pub ligand: Vec<String>,
    /// The receptor's genes.
    pub receptor: Vec<String>,
}

impl LigandReceptor {
    /// The genes of both.
    pub fn genes(&self) -> impl Iterator<Item = &String> {
        self.ligand.iter().chain(&self.receptor)
    }
}

/// What each cell type expresses at one time: the input of a ligand-receptor prior.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// The time.
    pub time: f64,
    /// For each cell type present, its genes by name.
    pub cell_types:
        std::collections::BTreeMap<String, std::collections::HashMap<String, GeneState>>,
}

/// One gene in one cell type at one time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GeneState {
    /// Its mean normalised expression.
    pub mean: f64,
    /// Whether it is higher than in the other cell types.
    pub is_up: bool,
}
