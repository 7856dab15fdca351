use std::path::{Path, PathBuf};

/// A problem with a file.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", .path.display())]
#[non_exhaustive]
pub struct Error {
    /// The file or folder.
    pub path: PathBuf,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The operating system refused.
    #[error(transparent)]
    System(#[from] std::io::Error),
    /// The content is inconsistent, too large, or lacks something that was asked for.
    #[error(transparent)]
    Content(#[from] mcp_core::Error),
    /// The text has no header with rows below it.
    #[error("no table was found: it needs a header and at least one row, with two or more columns")]
    NoTable,
    /// A line of a GMT file has no genes.
    #[error("line {line} is not a gene set: a name, a description and genes, separated by tabs")]
    NotGmt {
        /// The line, from 1.
        line: usize,
    },
    /// A row is wider or narrower than the header.
    #[error("line {line} has {found} fields, but the header has {expected}")]
    Ragged {
        /// The line, from 1.
        line: usize,
        /// Its fields.
        found: usize,
        /// The header's.
        expected: usize,
    },
    /// A label is not valid text.
    #[error("line {line} is not UTF-8 text; save the table as \"CSV UTF-8\"")]
    Encoding {
        /// The line, from 1.
        line: usize,
    },
    /// A point or comma could be a decimal mark, or group thousands.
    #[error(
        "line {line}: {field:?} could be a decimal or have grouped thousands; save the table with commas between fields and points as decimal marks"
    )]
    AmbiguousNumber {
        /// The line, from 1.
        line: usize,
        /// The field.
        field: String,
    },
    /// A field holds the wrong kind of thing.
    #[error("line {line}, column {column:?}: {field:?} is not {expected}")]
    Field {
        /// The line, from 1.
        line: usize,
        /// The column.
        column: String,
        /// The field.
        field: String,
        /// What it should be.
        expected: &'static str,
    },
    /// The file does not open as HDF5.
    #[error("not a complete .h5ad (HDF5) file; it may be truncated or of another format ({cause})")]
    NotHdf5 {
        /// The HDF5 reader's own message.
        cause: String,
    },
    /// A part of an .h5ad file cannot be read.
    #[error("cannot read {element:?}; the file may be truncated or damaged ({cause})")]
    Unreadable {
        /// Its path within the file.
        element: String,
        /// The HDF5 reader's own message.
        cause: String,
    },
    /// A part of an .h5ad file is not laid out as anndata 0.8 and later write it.
    #[error(
        "{element:?} is not {expected}; if the file is from anndata before 0.8, read it and write it again with a newer one"
    )]
    Layout {
        /// Its path within the file.
        element: String,
        /// What it should be.
        expected: &'static str,
    },
}

/// Attaches a path to a problem.
pub(crate) fn at<P: Into<Problem>>(path: &Path) -> impl Fn(P) -> Error {
    move |problem| Error { path: path.into(), problem: problem.into() }
}
