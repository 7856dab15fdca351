use std::fmt;

use mcp_core::quoted;

/// Something that a reader of a result should know, such as what was left out. It displays as a
/// sentence.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Note {
    /// Columns were not taken for series: they hold text, have a name such as `age`, or are the
    /// sum of the others.
    ColumnsLeftOut {
        /// The columns.
        columns: Vec<String>,
    },
    /// Rows of a long table were not taken for series: they are sums, or cells without a type.
    SeriesLeftOut {
        /// Their labels.
        names: Vec<String>,
    },
    /// Cells without a type were not counted.
    Unassigned {
        /// How many.
        count: usize,
        /// The labels of those that have one.
        labels: Vec<String>,
    },
    /// Samples with a total of zero were left out.
    EmptySamples {
        /// Their times.
        times: Vec<f64>,
    },
    /// A long table has no row for some series in some samples, and these were taken as zero.
    AbsentAsZero {
        /// How many values.
        count: usize,
    },
    /// Series that do not vary were left out.
    ConstantSeries {
        /// The series.
        names: Vec<String>,
    },
    /// Each subject's own level was removed from each series.
    SubjectsAligned {
        /// The subjects seen at more than one time.
        subjects: usize,
    },
    /// The series have no pattern in time.
    NoTemporalSignal {
        /// The share of their variance that time predicts at a left-out sample.
        explained: f64,
    },
    /// Inference did not converge.
    NotConverged,
    /// The search for the hyperparameters did not converge.
    HyperparametersNotConverged,
    /// The times came from a column of another name, or were converted.
    Times {
        /// The column.
        column: String,
        /// What they now count, if they were converted.
        unit: Option<String>,
    },
    /// What follows these times was kept out of the edge tests.
    Events {
        /// The times.
        times: Vec<f64>,
        /// Whether they were found in the data, and not given.
        were_found: bool,
    },
    /// Nearly all abundances rise and fall together, so the edge tests took their ratios.
    SharedYield,
    /// There are too few shares to tell an edge from their sum.
    TooFewShares,
    /// An edge is called among just four shares, where it looks the same as one between the other two.
    FourShares,
    /// Some called edges have no clear mean effect in the direction that their test saw.
    CallsBeyondTheNetwork {
        /// How many.
        edges: usize,
    },
    /// The tests of growth call edges between types that the levels do not relate.
    GrowthShowsMore {
        /// How many.
        edges: usize,
    },
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ColumnsLeftOut { columns } => {
                write!(f, "These columns were not taken for series: {}.", quoted(columns))
            }
            Self::SeriesLeftOut { names } => {
                write!(f, "These are no cell types, and were left out: {}.", quoted(names))
            }
            Self::Unassigned { count, labels } if labels.is_empty() => {
                write!(f, "{count} cells have no type, and were left out.")
            }
            Self::Unassigned { count, labels } => write!(
                f,
                "{count} cells have no type or are labelled {}, and were left out.",
                quoted(labels)
            ),
            Self::EmptySamples { times } => {
                write!(f, "Empty samples were left out, at times {times:?}.")
            }
            Self::AbsentAsZero { count } => write!(
                f,
                "{count} combinations of sample and series have no row, and were taken as zero."
            ),
            Self::ConstantSeries { names } => {
                write!(f, "These do not vary, and were left out: {}.", quoted(names))
            }
            Self::SubjectsAligned { subjects } => {
                write!(f, "Differences in level between {subjects} subjects were removed.")
            }
            Self::NoTemporalSignal { explained } => write!(
                f,
                "The series have no temporal signal to learn: time predicts {:.0}% of their variance. The effects say little, whatever their values.",
                100.0 * explained.max(0.0)
            ),
            Self::HyperparametersNotConverged => write!(
                f,
                "The search for the length scales and noise levels did not converge, so the effects may be too smooth or too rough."
            ),
            Self::Events { times, were_found: true } => write!(
                f,
                "Most types jump at once around times {times:?}, as after a treatment. The edge tests leave out what follows from that; `events` sets other times."
            ),
            Self::Events { times, .. } => write!(
                f,
                "The edge tests leave out what follows from the events at times {times:?}."
            ),
            Self::Times { column, unit: None } => {
                write!(f, "The times are those of column {column:?}.")
            }
            Self::Times { column, unit: Some(unit) } => {
                write!(f, "The times are those of column {column:?}, in {unit}.")
            }
            Self::SharedYield => write!(
                f,
                "Nearly all types rise and fall together from sample to sample, as a sample's yield makes them. The edge tests compare their ratios."
            ),
            Self::TooFewShares => write!(
                f,
                "With shares of fewer than four types, no edge can be told from their fixed sum, so none is called. For absolute numbers, set `values` to \"abundances\"."
            ),
            Self::FourShares => write!(
                f,
                "With shares of only four types, an edge between two of them looks the same as one between the other two."
            ),
            Self::CallsBeyondTheNetwork { edges } => write!(
                f,
                "{edges} called edges have no clear mean effect. Their effect changes sign, or the types go together from sample to sample and not along their smooth courses, which the way of sampling can cause. Take their direction from `correlation`."
            ),
            Self::GrowthShowsMore { edges } => write!(
                f,
                "Rates of change show {edges} edges that levels do not, as killing and delayed effects would; run again with `response = \"growth\"`."
            ),
            Self::NotConverged => write!(
                f,
                "Inference did not converge, so the effects and their intervals are approximate."
            ),
        }
    }
}
