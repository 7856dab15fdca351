use mcp_core::quoted;

use crate::Note;

/// Why programs cannot be sought.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The programs could not be followed over time.
    #[error("cannot follow the programs over time; `time = \"\"` skips that: {0}")]
    OverTime(Box<dyn std::error::Error + Send + Sync>),
    /// A name, shape or setting is wrong, or the monitor cancelled.
    #[error(transparent)]
    Input(#[from] mcp_core::Error),
    /// The cells' labels or values are wrong.
    #[error(transparent)]
    Cells(mcp_expr::Error),
    /// The decomposition failed.
    #[error(transparent)]
    Decomposition(mcp_pmd::Error),
    /// The cells cannot be grouped into niches.
    #[error(transparent)]
    Spatial(mcp_spatial::Error),
    /// A mixed model failed.
    #[error(transparent)]
    Mixed(#[from] mcp_mixed::Error),
    /// Too few samples have the cell types.
    #[error("{needed} samples that share cell types are needed, but {found} were found{}", blame(.costly))]
    TooFewUnits {
        /// The samples that can be used.
        found: usize,
        /// The least that will do.
        needed: usize,
        /// The cell types that some samples lack, with the number of those; the costliest first.
        costly: Vec<(String, usize)>,
    },
    /// Fewer than two cell types can be analysed.
    #[error("2 cell types are needed, but the usable ones are: {}{}", quoted(.usable), .notes.iter().map(|note| format!("\n{note}")).collect::<String>())]
    TooFewTypes {
        /// The cell types that remain.
        usable: Vec<String>,
        /// Why others were left out.
        notes: Vec<Note>,
    },
    /// The samples that are held out of a fit could not be scored.
    #[error("in the samples of `held_out`: {0}")]
    HeldOut(Box<Error>),
    /// New cells have none of a fit's cell types.
    #[error("the cells have none of the fit's cell types, {}; they have {}", quoted(.fitted), quoted(.present))]
    NoSharedTypes {
        /// The fit's cell types.
        fitted: Vec<String>,
        /// Those of the new cells.
        present: Vec<String>,
    },
    /// Cells, coordinates or a column belong to other data than a fit or its scores.
    #[error("these {what} are not those that were scored: {difference}")]
    NotFitted {
        /// What was given.
        what: &'static str,
        /// How it differs.
        difference: String,
    },
    /// New cells' values cannot be converted to the scale of a fit.
    #[error(
        "the fit was made on {fitted}, and these cells hold {found}, which cannot be converted; give counts to both, or values that were prepared in the same way"
    )]
    OtherScale {
        /// The fit's values.
        fitted: mcp_expr::Encoding,
        /// The new ones.
        found: mcp_expr::Encoding,
    },
    /// New cells lack most of the genes of a score.
    #[error(
        "the cells have only {found} of the {needed} genes that score {program} in {cell_type:?}; are they of the same species, and named the same way?"
    )]
    TooFewGenes {
        /// The program.
        program: String,
        /// The cell type.
        cell_type: String,
        /// The genes present.
        found: usize,
        /// The genes of the score.
        needed: usize,
    },
}

// Errors of mcp-core keep one place, so that a caller can match on cancellation wherever it arose.
impl From<mcp_expr::Error> for Error {
    fn from(error: mcp_expr::Error) -> Self {
        match error {
            mcp_expr::Error::Input(error) => Self::Input(error),
            error => Self::Cells(error),
        }
    }
}

impl From<mcp_pmd::Error> for Error {
    fn from(error: mcp_pmd::Error) -> Self {
        match error {
            mcp_pmd::Error::Input(error) => Self::Input(error),
            error => Self::Decomposition(error),
        }
    }
}

impl From<mcp_spatial::Error> for Error {
    fn from(error: mcp_spatial::Error) -> Self {
        match error {
            mcp_spatial::Error::Input(error) => Self::Input(error),
            error => Self::Spatial(error),
        }
    }
}

fn blame(costly: &[(String, usize)]) -> String {
    costly
        .iter()
        .take(5)
        .map(|(name, lacking)| format!("; {name:?} is missing from {lacking}"))
        .collect()
}
