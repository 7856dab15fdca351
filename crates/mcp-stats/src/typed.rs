//! A table's columns with their types, for serde and for Arrow.

use serde::{Serialize, Serializer, ser::SerializeMap};

use crate::{Error, Table, Value};

/// One column of a [`Table`]. A missing value is `None`.
///
/// ```
/// use mcp_stats::{Table, TypedColumn};
///
/// let table = Table::from_rows("tests", ["p_value"], [[0.5.into()], [f64::NAN.into()]]);
/// assert_eq!(table.typed("p_value")?, TypedColumn::Numbers(vec![Some(0.5), None]));
/// # Ok::<(), mcp_stats::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum TypedColumn {
    /// Numbers. A column without any value is of this kind.
    Numbers(Vec<Option<f64>>),
    /// Yes or no.
    Flags(Vec<Option<bool>>),
    /// Text. A column of mixed values is spelled out.
    Texts(Vec<Option<String>>),
}

impl Table<'_> {
    /// One column, as the type of its values.
    pub fn typed(&self, name: &str) -> Result<TypedColumn, Error> {
        Ok(typed(self.column(name)?.collect()))
    }

    /// Every column with its name.
    pub fn typed_columns(&self) -> impl Iterator<Item = (&str, TypedColumn)> {
        self.header()
            .iter()
            .enumerate()
            .map(|(at, name)| (name.as_str(), typed(self.rows().map(|row| &row[at]).collect())))
    }

    /// The table as an Arrow record batch of nullable `Float64`, `Boolean` and `Utf8` columns.
    #[cfg(feature = "arrow")]
    pub fn to_arrow(&self) -> Result<arrow_array::RecordBatch, Error> {
        use arrow_array::{ArrayRef, BooleanArray, Float64Array, RecordBatch, StringArray};
        use std::sync::Arc;

        let columns = self.typed_columns().map(|(name, column)| {
            let array: ArrayRef = match column {
                TypedColumn::Numbers(values) => Arc::new(Float64Array::from(values)),
                TypedColumn::Flags(values) => Arc::new(BooleanArray::from(values)),
                TypedColumn::Texts(values) => Arc::new(StringArray::from(values)),
            };
            (name, array, true)
        });
        RecordBatch::try_from_iter_with_nullable(columns)
            .map_err(|cause| Error::Undelivered(cause.into()))
    }
}

fn typed(values: Vec<&Value<'_>>) -> TypedColumn {
    let is_missing = |value: &Value<'_>| matches!(value, Value::Number(number) if number.is_nan());
    let present: Vec<Option<&Value<'_>>> =
        values.into_iter().map(|value| (!is_missing(value)).then_some(value)).collect();
    let number = |value: &Option<&Value<'_>>| {
        if let Some(Value::Number(number)) = value { Some(*number) } else { None }
    };
    let flag = |value: &Option<&Value<'_>>| {
        if let Some(Value::Flag(flag)) = value { Some(*flag) } else { None }
    };
    if present.iter().all(|value| value.is_none() || number(value).is_some()) {
        TypedColumn::Numbers(present.iter().map(number).collect())
    } else if present.iter().all(|value| value.is_none() || flag(value).is_some()) {
        TypedColumn::Flags(present.iter().map(flag).collect())
    } else {
        TypedColumn::Texts(present.iter().map(|value| value.map(ToString::to_string)).collect())
    }
}

/// A map from each column's name to its values, as pandas and polars take it.
impl Serialize for Table<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.header().len()))?;
        self.typed_columns().try_for_each(|(name, column)| map.serialize_entry(name, &column))?;
        map.end()
    }
}
