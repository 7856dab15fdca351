use mcp_core::quoted;

use crate::Values;

/// Why DIISCO cannot run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name or setting is wrong, or the monitor cancelled.
    #[error(transparent)]
    Input(#[from] mcp_core::Error),
    /// The time course cannot be fitted.
    #[error(transparent)]
    Network(gprn_vi::Error),
    /// The cells' labels or values are wrong.
    #[error(transparent)]
    Cells(mcp_expr::Error),
    /// No prior can be built from the ligand-receptor pairs.
    #[error(transparent)]
    Prior(#[from] lr_prior::Error),
    /// Fewer than two series vary.
    #[error("at least 2 series that vary over time are needed; those that do: {}", quoted(.varying))]
    TooFewSeries {
        /// The series that vary.
        varying: Vec<String>,
    },
    /// A table has two columns of whole numbers, and its kind was not given.
    #[error("columns {} hold whole numbers, and two shares of a whole only mirror each other; set `values` to \"abundances\" for absolute numbers, or to \"counts\" to fit their shares", quoted(.columns))]
    TwoColumnsOfCounts {
        /// The columns.
        columns: Vec<String>,
    },
    /// There are too few intervals between samples for rates of growth.
    #[error(
        "growth needs at least 3 distinct intervals between a subject's samples, but {found} were found"
    )]
    TooFewSteps {
        /// The distinct intervals.
        found: usize,
    },
    /// A field of a table is empty or not finite.
    #[error("column {column:?} has no value in data row {row}; fill it in or remove the row")]
    Missing {
        /// The column.
        column: String,
        /// The row, from 1, not counting the header.
        row: usize,
    },
    /// A value does not suit its kind, such as a negative count.
    #[error("{series:?} is {value} at time {time}, but {requirement}")]
    Value {
        /// The series.
        series: String,
        /// The time.
        time: f64,
        /// The value.
        value: f64,
        /// What was expected, and how to say otherwise.
        requirement: &'static str,
    },
    /// One column holds another kind of number than all the others.
    #[error(
        "column {column:?} does not hold {kind} like the others; list the series in `cell_types`, or set `values`"
    )]
    OddColumn {
        /// The column.
        column: String,
        /// What the others hold.
        kind: Values,
    },
    /// A long table has no single column of values.
    #[error("a long table needs one column of values, but the candidates are: {}; name it in `value`", quoted(.candidates))]
    ValueColumn {
        /// The numeric columns.
        candidates: Vec<String>,
    },
    /// A long table gives a series twice for one sample.
    #[error(
        "{series:?} is given twice at time {time}, again in data row {row}; name a `sample` column that tells the rows apart"
    )]
    Repeated {
        /// The series.
        series: String,
        /// The time.
        time: f64,
        /// The second row, from 1.
        row: usize,
    },
    /// One group could not be fitted.
    #[error("in group {group:?}: {cause}")]
    InGroup {
        /// The group.
        group: String,
        /// Why not.
        cause: Box<Error>,
    },
}

// Errors of mcp-core keep one place, so that a caller can match on cancellation wherever it arose.
impl From<gprn_vi::Error> for Error {
    fn from(error: gprn_vi::Error) -> Self {
        match error {
            gprn_vi::Error::Input(error) => Self::Input(error),
            error => Self::Network(error),
        }
    }
}

impl From<gprn_vi::gp::Error> for Error {
    fn from(error: gprn_vi::gp::Error) -> Self {
        Self::Network(error.into())
    }
}

impl From<mcp_expr::Error> for Error {
    fn from(error: mcp_expr::Error) -> Self {
        match error {
            mcp_expr::Error::Input(error) => Self::Input(error),
            error => Self::Cells(error),
        }
    }
}
