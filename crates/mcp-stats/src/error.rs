/// What can be wrong with names, shapes and settings, whichever method reads them.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Two things that must be equally long are not.
    #[error("{what} has {found} entries, but {expected} are needed")]
    Length {
        /// The thing with the wrong length.
        what: String,
        /// Its length.
        found: usize,
        /// The length it must have.
        expected: usize,
    },
    /// A sparse matrix's offsets do not rise from zero to the number of values.
    #[error(
        "the sparse matrix's offsets (indptr) are broken at position {position}: they must rise from 0 to {entries}"
    )]
    Offsets {
        /// The first offset that is wrong.
        position: usize,
        /// The number of stored values.
        entries: usize,
    },
    /// An index points past what it indexes.
    #[error("{what} {index} is out of range: there are {len}")]
    OutOfRange {
        /// What is indexed.
        what: &'static str,
        /// The index.
        index: usize,
        /// How many there are.
        len: usize,
    },
    /// Something asked for by name does not exist.
    #[error("there is no {kind} named {name:?}; present: {}", quoted(.present))]
    Unknown {
        /// What was looked for, such as "column".
        kind: &'static str,
        /// The name asked for.
        name: String,
        /// The names that exist.
        present: Vec<String>,
    },
    /// A prior is for other series.
    #[error("the prior names {label:?}, which the data lack; they have {}", quoted(.present))]
    NotInData {
        /// The prior's label.
        label: String,
        /// The labels of the data.
        present: Vec<String>,
    },
    /// Two columns have usual names for one role, and group the rows differently.
    #[error("the columns {:?} and {:?} could each name the {role}, and they disagree; name the right one in the settings", .columns[0], .columns[1])]
    Disagreeing {
        /// What the columns could be, such as "sample".
        role: String,
        /// The columns.
        columns: [String; 2],
    },
    /// A name that must be unique is given twice.
    #[error("the {kind} {name:?} is given twice")]
    Duplicate {
        /// What is named.
        kind: &'static str,
        /// The repeated name.
        name: String,
    },
    /// A column of labels is used where numbers are needed.
    #[error("column {column:?} must hold numbers, but holds {example:?}")]
    NotNumeric {
        /// The column.
        column: String,
        /// A label that is no number.
        example: String,
    },
    /// A column that is needed could not be read from its file.
    #[error("column {column:?} could not be read: {cause}")]
    Unreadable {
        /// The column.
        column: String,
        /// Why not.
        cause: String,
    },
    /// A value is NaN or infinite.
    #[error("{what} is NaN or infinite at row {row}, column {column} (counted from 0)")]
    NotFinite {
        /// The matrix.
        what: String,
        /// The row.
        row: usize,
        /// The column.
        column: usize,
    },
    /// A setting is outside its range.
    #[error("setting `{name}` is {value}, but must be {requirement}")]
    Setting {
        /// The setting.
        name: &'static str,
        /// Its value.
        value: String,
        /// What it must be.
        requirement: &'static str,
    },
    /// The input is larger than a documented limit.
    #[error("there are {found} {what}, and the limit is {limit}")]
    Limit {
        /// What was counted.
        what: String,
        /// The count.
        found: usize,
        /// The largest count allowed.
        limit: usize,
    },
    /// A list from elsewhere names other things than the data.
    #[error(
        "only {shared} of the {listed} names in {what} are in the data; are they of the same species, and named the same way?"
    )]
    ForeignNames {
        /// Where the list is from.
        what: String,
        /// Its names that the data have.
        shared: usize,
        /// All its names.
        listed: usize,
    },
    /// An argument is not what a function needs.
    #[error("{what} must be {requirement}, not {found}")]
    Invalid {
        /// The argument.
        what: &'static str,
        /// What was given.
        found: String,
        /// What it must be.
        requirement: &'static str,
    },
    /// Stored data contradict themselves.
    #[error("the stored {what} are damaged: they do not fit the rest")]
    Damaged {
        /// The part that does not fit.
        what: &'static str,
    },
    /// An iteration that finite input always ends did not.
    #[error("{what} did not converge")]
    NoConvergence {
        /// The computation.
        what: &'static str,
    },
    /// A source of data, such as a file, could not deliver its values.
    #[error("the matrix could not be read: {0}")]
    Undelivered(Box<dyn std::error::Error + Send + Sync>),
    /// The [`Monitor`](crate::Monitor) asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// Fails with [`Error::Length`] unless `found` equals `expected`.
    pub fn check_length(what: &str, found: usize, expected: usize) -> Result<(), Self> {
        if found == expected {
            Ok(())
        } else {
            Err(Self::Length { what: what.into(), found, expected })
        }
    }

    /// Fails with [`Error::Limit`] if `found` exceeds `limit`.
    pub fn check_limit(what: &str, found: usize, limit: usize) -> Result<(), Self> {
        if found <= limit { Ok(()) } else { Err(Self::Limit { what: what.into(), found, limit }) }
    }

    /// Checks that a range lies within so many rows.
    pub fn check_range(rows: &std::ops::Range<usize>, len: usize) -> Result<(), Self> {
        if rows.start <= rows.end && rows.end <= len {
            return Ok(());
        }
        Err(Self::OutOfRange { what: "row", index: rows.end.max(rows.start) - 1, len })
    }

    /// Fails with [`Error::Invalid`] unless `valid`.
    pub fn check_argument(
        what: &'static str,
        found: impl std::fmt::Debug,
        valid: bool,
        requirement: &'static str,
    ) -> Result<(), Self> {
        if valid {
            Ok(())
        } else {
            Err(Self::Invalid { what, found: format!("{found:?}"), requirement })
        }
    }

    /// Fails with [`Error::Damaged`] unless `is_intact`.
    pub fn check_intact(what: &'static str, is_intact: bool) -> Result<(), Self> {
        if is_intact { Ok(()) } else { Err(Self::Damaged { what }) }
    }

    /// Fails with [`Error::Setting`] unless `valid`.
    pub fn check_setting(
        name: &'static str,
        value: impl std::fmt::Debug,
        valid: bool,
        requirement: &'static str,
    ) -> Result<(), Self> {
        if valid {
            Ok(())
        } else {
            Err(Self::Setting { name, value: format!("{value:?}"), requirement })
        }
    }

    /// Fails with [`Error::NotFinite`] at the first NaN or infinite value.
    pub fn check_finite(what: &str, matrix: &nalgebra::DMatrix<f64>) -> Result<(), Self> {
        // A sum vectorises, and is finite only if all its terms are.
        if crate::linalg::sum_of(matrix.as_slice(), |value| value).is_finite() {
            return Ok(());
        }
        match matrix.as_slice().iter().position(|value| !value.is_finite()) {
            None => Ok(()),
            Some(at) => Err(Self::NotFinite {
                what: what.into(),
                row: at % matrix.nrows(),
                column: at / matrix.nrows(),
            }),
        }
    }

    /// Fails with [`Error::Duplicate`] at the first repeated name.
    pub fn check_unique(kind: &'static str, names: &[String]) -> Result<(), Self> {
        let mut seen = std::collections::HashSet::new();
        match names.iter().find(|name| !seen.insert(*name)) {
            None => Ok(()),
            Some(name) => Err(Self::Duplicate { kind, name: name.clone() }),
        }
    }

    /// Fails with [`Error::ForeignNames`] if the data have next to none of the `listed` names. A few
    /// are spelled alike in any two lists.
    pub fn check_shared_genes<'a>(
        what: &str,
        listed: impl IntoIterator<Item = &'a String>,
        present: &[String],
    ) -> Result<(), Self> {
        let listed: std::collections::HashSet<&String> = listed.into_iter().collect();
        let shared = present.iter().filter(|name| listed.contains(name)).count();
        let is_foreign = !listed.is_empty() && shared * 50 < listed.len().min(present.len());
        if is_foreign {
            Err(Self::ForeignNames { what: what.into(), shared, listed: listed.len() })
        } else {
            Ok(())
        }
    }

    /// An [`Error::Unknown`].
    pub fn unknown(
        kind: &'static str,
        name: &str,
        present: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        Self::Unknown {
            kind,
            name: name.into(),
            present: present.into_iter().map(Into::into).collect(),
        }
    }
}

/// Lists names for a message: quoted, and cut short when there are very many.
pub fn quoted(names: &[String]) -> String {
    const MOST: usize = 60;
    let shown: Vec<String> = names.iter().take(MOST).map(|name| format!("{name:?}")).collect();
    match names.len() {
        0 => "none".into(),
        1..=MOST => shown.join(", "),
        all => format!("{} and {} more", shown.join(", "), all - MOST),
    }
}
