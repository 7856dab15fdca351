use std::borrow::Cow;

use crate::{Error, Factor, Source, names};

/// One value per row: numbers or labels.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// Numbers; NaN stands for a missing one.
    Numeric(Vec<f64>),
    /// Labels.
    Categorical(Factor),
}

impl From<Vec<f64>> for Column {
    fn from(values: Vec<f64>) -> Self {
        Self::Numeric(values)
    }
}

impl From<Factor> for Column {
    fn from(factor: Factor) -> Self {
        Self::Categorical(factor)
    }
}

impl Column {
    /// The number of rows.
    pub fn len(&self) -> usize {
        match self {
            Self::Numeric(values) => values.len(),
            Self::Categorical(factor) => factor.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a row has a label or a finite number.
    pub fn is_present(&self, row: usize) -> bool {
        match self {
            Self::Numeric(values) => values.get(row).is_some_and(|value| value.is_finite()),
            Self::Categorical(factor) => factor.code(row).is_some(),
        }
    }

    /// The given rows, in the given order. A row that does not exist is missing.
    pub fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Numeric(values) => Self::Numeric(
                rows.iter().map(|&row| values.get(row).copied().unwrap_or(f64::NAN)).collect(),
            ),
            Self::Categorical(factor) => factor.select(rows.iter().copied()).into(),
        }
    }

    /// The column as labels. Numbers, such as cluster ids, become their shortest spelling.
    pub fn to_factor(&self) -> Cow<'_, Factor> {
        let values = match self {
            Self::Categorical(factor) => return Cow::Borrowed(factor),
            Self::Numeric(values) => values,
        };
        let spell = |value: &f64| if value.is_nan() { String::new() } else { value.to_string() };
        Cow::Owned(Factor::from_labels(values.iter().map(spell)))
    }

    /// Checks that a model can take the column's classes.
    pub fn check_levels(&self, name: &str) -> Result<(), Error> {
        /// More levels than this is an id, or a continuous value stored as text.
        const MOST_LEVELS: usize = 500;
        let Self::Categorical(factor) = self else { return Ok(()) };
        Error::check_limit(
            &format!("levels in column {name:?}"),
            factor.levels().len(),
            MOST_LEVELS,
        )
    }

    /// The named columns that stand for this one in a linear model with an intercept: itself if
    /// numeric, else an indicator `name[level]` for each [class](Factor::classes) but the first.
    pub fn regressors(&self, name: &str) -> Result<Vec<(String, Vec<f64>)>, Error> {
        self.check_levels(name)?;
        match self {
            Self::Numeric(values) => Ok(vec![(name.into(), values.clone())]),
            Self::Categorical(factor) => {
                let indicator = |level| {
                    factor
                        .codes()
                        .map(|code| code.map_or(f64::NAN, |code| f64::from(code == level)))
                        .collect()
                };
                let named = |level: usize| {
                    (format!("{name}[{}]", factor.levels()[level]), indicator(level))
                };
                Ok(factor.classes().into_iter().skip(1).map(named).collect())
            }
        }
    }
}

/// Named, equally long columns with a row per case.
#[derive(Clone, Debug)]
pub struct Annotations {
    rows: usize,
    source: Source,
    /// Each column, or why it could not be read.
    columns: Vec<(String, Result<Column, String>)>,
}

/// Tables are equal if their columns are, whatever their source.
impl PartialEq for Annotations {
    fn eq(&self, other: &Self) -> bool {
        self.rows == other.rows && self.columns == other.columns
    }
}

impl Annotations {
    /// No columns yet, for this many rows.
    pub fn new(rows: usize) -> Self {
        Self { rows, source: Source::Memory, columns: Vec::new() }
    }

    /// Records where the table came from.
    pub fn with_source(self, source: Source) -> Self {
        Self { source, ..self }
    }

    /// Where the table came from.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Adds a column, or replaces the one with this name.
    pub fn insert(
        &mut self,
        name: impl Into<String>,
        column: impl Into<Column>,
    ) -> Result<(), Error> {
        let (name, column) = (name.into(), column.into());
        Error::check_length(&format!("column {name:?}"), column.len(), self.rows)?;
        self.put(name, Ok(column));
        Ok(())
    }

    /// Records a column that exists but could not be read. Only asking for it is an error.
    pub fn insert_unreadable(&mut self, name: impl Into<String>, cause: String) {
        self.put(name.into(), Err(cause));
    }

    fn put(&mut self, name: String, column: Result<Column, String>) {
        match self.columns.iter_mut().find(|(known, _)| *known == name) {
            Some((_, old)) => *old = column,
            None => self.columns.push((name, column)),
        }
    }

    /// Adds all the columns of another table, replacing those of the same name.
    pub fn extend(&mut self, other: Self) -> Result<(), Error> {
        Error::check_length("each new column", other.rows, self.rows)?;
        other.columns.into_iter().for_each(|(name, column)| self.put(name, column));
        Ok(())
    }

    /// Removes the column with exactly this name, if there is one.
    pub fn remove(&mut self, name: &str) {
        self.columns.retain(|(known, _)| known != name);
    }

    /// The given rows, in the given order. A row that does not exist is missing.
    pub fn select(&self, rows: &[usize]) -> Self {
        let select = |(name, column): &(String, Result<Column, String>)| {
            (name.clone(), column.as_ref().map(|column| column.select(rows)).map_err(Clone::clone))
        };
        Self {
            rows: rows.len(),
            source: self.source.clone(),
            columns: self.columns.iter().map(select).collect(),
        }
    }

    /// The names of all columns, readable or not, in the order they were added.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|(name, _)| name.as_str())
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The readable columns with their names, in the order they were added.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Column)> {
        self.columns
            .iter()
            .filter_map(|(name, column)| Some((name.as_str(), column.as_ref().ok()?)))
    }

    /// The name under which a column is held: `name` itself, else the only one that differs from
    /// it in letter case and separators alone.
    pub fn resolve(&self, name: &str) -> Option<&str> {
        names::find(self.names(), name).map(|position| self.columns[position].0.as_str())
    }

    /// The column that `name` [resolves](Self::resolve) to. The error lists those present.
    pub fn column(&self, name: &str) -> Result<&Column, Error> {
        let resolved = self.resolve(name);
        match self.columns.iter().find(|(known, _)| Some(known.as_str()) == resolved) {
            Some((_, Ok(column))) => Ok(column),
            Some((column, Err(cause))) => {
                Err(Error::Unreadable { column: column.clone(), cause: cause.clone() })
            }
            None => Err(Error::unknown("column", name, self.names())),
        }
    }

    /// A column as labels.
    pub fn factor(&self, name: &str) -> Result<Cow<'_, Factor>, Error> {
        Ok(self.column(name)?.to_factor())
    }

    /// A column as numbers. Labels are accepted if each of them spells a number or a [gap](names::is_gap).
    pub fn numbers(&self, name: &str) -> Result<Cow<'_, [f64]>, Error> {
        match self.column(name)? {
            Column::Numeric(values) => Ok(Cow::Borrowed(values)),
            Column::Categorical(factor) => {
                let parse = |level: &String| {
                    if names::is_gap(level) {
                        return Ok(f64::NAN);
                    }
                    level.trim().parse().map_err(|_| Error::NotNumeric {
                        column: name.into(),
                        example: level.clone(),
                    })
                };
                let numbers = factor.levels().iter().map(parse).collect::<Result<Vec<f64>, _>>()?;
                Ok(factor.codes().map(|code| code.map_or(f64::NAN, |code| numbers[code])).collect())
            }
        }
    }
}
