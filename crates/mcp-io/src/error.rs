use std::path::{Path, PathBuf};

use mcp_core::quoted;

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

impl Error {
    /// A problem with the file at `path`.
    pub fn new(path: impl Into<PathBuf>, problem: impl Into<Problem>) -> Self {
        Self { path: path.into(), problem: problem.into() }
    }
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
    /// The output folder holds the results of another method.
    #[error(
        "it holds the results of another method, which this run would remove; choose another folder"
    )]
    OtherResults,
    /// A run on simulated data would replace real results.
    #[error(
        "it holds results of real data, which a run on simulated data never replaces; give an input, or choose another folder"
    )]
    RealResults,
    /// A result was changed since it was written.
    #[error(
        "this result was edited since it was written, so nothing was replaced; move it, or choose another folder"
    )]
    Edited,
    /// An expression matrix was given where a table belongs.
    #[error(
        "with {columns} columns of numbers on {lines} lines this is an expression matrix, not a table; read it as cells, with a table of their labels"
    )]
    IsMatrix {
        /// Its columns of numbers.
        columns: usize,
        /// Its lines.
        lines: usize,
    },
    /// The header could belong one column further to the right.
    #[error(
        "every row ends in an empty field that the header lacks, so the first column could be unnamed row names; name every column"
    )]
    SpareField,
    /// A table of cells has row numbers, but no names.
    #[error(
        "only the table's row numbers match the cells' names, and they may have changed in sorting; if they are the names, head that column `cell`"
    )]
    RowNumbers,
    /// Two columns of a table of cells give different joins.
    #[error("the columns {} both hold the matrix's barcodes, in different rows; remove the wrong one", quoted(.columns))]
    TwoBarcodeColumns {
        /// The columns.
        columns: [String; 2],
    },
    /// CellPhoneDB's tables do not say which partner is the receptor.
    #[error(
        "this version of CellPhoneDB does not list ligands first; put its protein_input.csv beside it, which says which partner is the receptor"
    )]
    NoDirection,
    /// A saved file is not what was written.
    #[error("the file is damaged: its content does not match its checksum")]
    Damaged,
    /// A table is neither form of a prior.
    #[error("it is no prior: a list of edges needs the columns source and target, and a matrix the same labels on both sides; its columns are {}", quoted(.columns))]
    NotPrior {
        /// The table's header.
        columns: Vec<String>,
    },
    /// A line of a GMT file is not divided by tabs, or no line has genes.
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
    /// The file is an archive or another binary file.
    #[error("this is a binary file, not text; a workbook's name must end in .xlsx, .xls or .ods")]
    NotText,
    /// The file is valid, but uses something that is not read.
    #[error(
        "{element:?} uses {uses}, which this build does not read; save it again with the default settings, or with gzip"
    )]
    Unsupported {
        /// The part of the file.
        element: String,
        /// What it uses.
        uses: String,
    },
    /// The format needs a feature that the build lacks.
    #[error("this format needs the cargo feature {feature:?}")]
    NeedsFeature {
        /// The feature.
        feature: &'static str,
    },
    /// A workbook cannot be opened.
    #[error("cannot read the workbook: {cause}")]
    Workbook {
        /// What the reader said.
        cause: String,
    },
    /// A workbook has several sheets with data.
    #[error("the workbook has the sheets {}; name one after a #, as in book.xlsx#Sheet1", quoted(.sheets))]
    SeveralSheets {
        /// Their names.
        sheets: Vec<String>,
    },
    /// A file holds several sets of cells.
    #[error("the file holds {}; name one in `layer`", quoted(.names))]
    SeveralTables {
        /// Its modalities or tables.
        names: Vec<String>,
    },
    /// No column of a table of samples names them.
    #[error("no column names the samples, which are {}", quoted(.samples))]
    NoSamples {
        /// The first of the cells' samples.
        samples: Vec<String>,
    },
    /// A text matrix was given without its cells' labels.
    #[error(
        "a matrix in text needs a table of its cells, with their barcodes and labels; other input is .h5ad, .h5 or a 10x folder"
    )]
    NoCellTable,
    /// A cell table and a matrix name different cells.
    #[error("no column holds the matrix's barcodes: its first row starts with {}, and the matrix has {}", quoted(.in_table), quoted(.in_matrix))]
    NoBarcodes {
        /// The start of the table's first row.
        in_table: Vec<String>,
        /// The matrix's first cells.
        in_matrix: Vec<String>,
    },
    /// A line of a Matrix Market file is wrong.
    #[error("line {line} is not {expected}")]
    MatrixMarket {
        /// The line, from 1.
        line: usize,
        /// What it should be.
        expected: &'static str,
    },
    /// A Matrix Market file does not fit the lists beside it.
    #[error(
        "the matrix is {rows} x {columns}, but {genes} genes and {cells} barcodes are listed beside it"
    )]
    MatrixShape {
        /// The rows that its header claims.
        rows: f64,
        /// The columns.
        columns: f64,
        /// The genes listed.
        genes: usize,
        /// The barcodes listed.
        cells: usize,
    },
    /// A Matrix Market file ends early.
    #[error("the file is truncated: it has {found} entries, and its header promises {promised}")]
    MatrixTruncated {
        /// The entries read.
        found: usize,
        /// The header's count.
        promised: f64,
    },
    /// A Cell Ranger file holds a matrix for each of several genomes.
    #[error("the file has the genomes {}; name one as the `layer`", quoted(.genomes))]
    SeveralGenomes {
        /// Their names.
        genomes: Vec<String>,
    },
    /// The file does not open as HDF5.
    #[error("not a complete HDF5 file; it may be truncated or of another format ({cause})")]
    NotHdf5 {
        /// The HDF5 reader's own message.
        cause: String,
    },
    /// The file is HDF5 of another kind.
    #[error(
        "this HDF5 file is neither anndata's, with `obs`, nor Cell Ranger's, with `barcodes`; convert it to .h5ad"
    )]
    UnknownHdf5,
    /// An .h5ad file has no expression values.
    #[error("the file has no matrix: no X, layer or raw")]
    NoMatrix,
    /// A part of an HDF5 file cannot be read.
    #[error("cannot read {element:?}; the file may be truncated or damaged ({cause})")]
    Unreadable {
        /// Its path within the file.
        element: String,
        /// The HDF5 reader's own message.
        cause: String,
    },
    /// A part of an HDF5 file is not laid out as expected.
    #[error("{element:?} is not {expected}")]
    Layout {
        /// Its path within the file.
        element: String,
        /// What it should be.
        expected: &'static str,
    },
    /// A file whose matrix stays on disk was changed.
    #[error("the file was changed while it was in use")]
    Changed,
    /// A value refuses to be saved.
    #[error("cannot be saved: {cause}")]
    NotSaved {
        /// Why.
        cause: String,
    },
    /// A file does not hold the value that was asked for.
    #[error("cannot be loaded: {cause}")]
    NotLoaded {
        /// Why.
        cause: String,
    },
    /// Writing a result would destroy a file.
    #[error(
        "this is an input, or was not written by an earlier run, so nothing was replaced; move it, or choose another folder"
    )]
    InTheWay,
}

/// Attaches a path to a problem.
pub(crate) fn at<P: Into<Problem>>(path: &Path) -> impl Fn(P) -> Error {
    move |problem| Error { path: path.into(), problem: problem.into() }
}
