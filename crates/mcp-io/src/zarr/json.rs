//! Looks things up in JSON, where whatever is absent or of another type is nothing.

use miniserde::json::{Number, Value};

#[derive(Clone, Copy)]
pub(super) struct Json<'a>(pub &'a Value);

impl<'a> Json<'a> {
    pub fn get(self, key: &str) -> Self {
        Self(if let Value::Object(object) = self.0 {
            object.get(key).unwrap_or(&Value::Null)
        } else {
            &Value::Null
        })
    }

    pub fn items(self) -> Option<Vec<Self>> {
        if let Value::Array(items) = self.0 { Some(items.iter().map(Self).collect()) } else { None }
    }

    pub fn at(self, position: usize) -> Self {
        self.items().and_then(|items| items.get(position).copied()).unwrap_or(Self(&Value::Null))
    }

    pub fn is_null(self) -> bool {
        matches!(self.0, Value::Null)
    }

    pub fn text(self) -> Option<&'a str> {
        if let Value::String(text) = self.0 { Some(text) } else { None }
    }

    pub fn is(self, text: &str) -> bool {
        self.text() == Some(text)
    }

    /// A number, with 1 for true.
    pub fn number(self) -> Option<f64> {
        match self.0 {
            Value::Number(Number::U64(number)) => Some(*number as f64),
            Value::Number(Number::I64(number)) => Some(*number as f64),
            Value::Number(Number::F64(number)) => Some(*number),
            Value::Bool(flag) => Some(f64::from(*flag)),
            _ => None,
        }
    }

    pub fn size(self) -> Option<usize> {
        if let Value::Number(Number::U64(size)) = self.0 { (*size).try_into().ok() } else { None }
    }

    pub fn sizes(self) -> Option<Vec<usize>> {
        self.items()?.into_iter().map(Self::size).collect()
    }
}

impl std::fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.200}", miniserde::json::to_string(self.0))
    }
}
