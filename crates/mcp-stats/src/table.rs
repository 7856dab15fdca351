use crate::Error;

/// One field of a [`Table`].
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// Text, such as a label.
    Text(std::borrow::Cow<'a, str>),
    /// A number; NaN stands for none.
    Number(f64),
    /// True or false.
    Flag(bool),
}

impl std::fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) if number.is_nan() => Ok(()),
            Self::Number(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
        }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<f64> for Value<'_> {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Self::Number(count as f64)
    }
}

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

/// A named result table, ready to be written or drawn. It may borrow labels from its fit.
///
/// ```
/// let table = mcp_stats::Table::from_rows("tests", ["test", "p_value"], [["first".into(), 0.001.into()]]);
/// assert_eq!(table.column("p_value")?.next(), Some(&0.001.into()));
/// # Ok::<(), mcp_stats::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Table<'a> {
    name: String,
    header: Vec<String>,
    values: Vec<Value<'a>>,
}

impl<'a> Table<'a> {
    /// A table with a fixed set of columns.
    pub fn from_rows<const N: usize>(
        name: &str,
        header: [&str; N],
        rows: impl IntoIterator<Item = [Value<'a>; N]>,
    ) -> Self {
        let values = Vec::from_iter(rows).into_flattened();
        Self { name: name.into(), header: header.map(Into::into).into(), values }
    }

    /// A table whose fields are `field(row, column)`.
    pub fn from_fn(
        name: &str,
        header: Vec<String>,
        rows: usize,
        field: impl Fn(usize, usize) -> Value<'a>,
    ) -> Self {
        let columns = header.len();
        Self {
            name: name.into(),
            header,
            values: (0..rows * columns).map(|at| field(at / columns, at % columns)).collect(),
        }
    }

    /// The rows of the parts that have the first one's header, under its name; `None` if there are no parts.
    pub fn joined(parts: impl IntoIterator<Item = Self>) -> Option<Self> {
        parts.into_iter().reduce(|mut whole, part| {
            if part.header == whole.header {
                whole.values.extend(part.values);
            }
            whole
        })
    }

    /// Adds a last column. Rows beyond the end of `values` get no value.
    pub fn with_column(mut self, name: &str, values: impl IntoIterator<Item = Value<'a>>) -> Self {
        let mut values = values.into_iter();
        let rows = self.rows().flat_map(|row| {
            row.iter().cloned().chain([values.next().unwrap_or(Value::Number(f64::NAN))])
        });
        self.values = rows.collect();
        self.header.push(name.into());
        self
    }

    /// The same table with its own copy of every text.
    pub fn into_owned(self) -> Table<'static> {
        let own = |value| match value {
            Value::Text(text) => Value::Text(text.into_owned().into()),
            Value::Number(number) => Value::Number(number),
            Value::Flag(flag) => Value::Flag(flag),
        };
        Table {
            name: self.name,
            header: self.header,
            values: self.values.into_iter().map(own).collect(),
        }
    }

    /// The same table under another name.
    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// The name, which is also the stem of its file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The names of the columns.
    pub fn header(&self) -> &[String] {
        &self.header
    }

    /// The rows.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[Value<'a>]> {
        self.values.chunks(self.header.len().max(1))
    }

    /// The values of one column.
    pub fn column(&self, name: &str) -> Result<impl Iterator<Item = &Value<'a>>, Error> {
        let at = self
            .header
            .iter()
            .position(|known| known == name)
            .ok_or_else(|| Error::unknown("column", name, &self.header))?;
        Ok(self.rows().map(move |row| &row[at]))
    }
}
