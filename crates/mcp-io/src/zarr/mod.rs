//! Zarr stores of versions 2 and 3 in a folder, as far as anndata uses them.

mod array;
mod codecs;
mod json;
mod metadata;

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use miniserde::json::Value;

use crate::{Problem, store::Kind};
use array::Array;
use json::Json;
use metadata::Element;

pub(crate) struct Folder(PathBuf);

/// Reads an array of numbers as `$kind`.
macro_rules! numbers {
    ($array:expr, $rows:expr, $kind:ty) => {
        match $array.metadata.element {
            Element::Float(4) => $array.numbers($rows, |bytes| f32::from_le_bytes(bytes) as $kind),
            Element::Float(8) => $array.numbers($rows, |bytes| f64::from_le_bytes(bytes) as $kind),
            Element::Signed(1) => $array.numbers($rows, |bytes| i8::from_le_bytes(bytes) as $kind),
            Element::Signed(2) => $array.numbers($rows, |bytes| i16::from_le_bytes(bytes) as $kind),
            Element::Signed(4) => $array.numbers($rows, |bytes| i32::from_le_bytes(bytes) as $kind),
            Element::Signed(8) => $array.numbers($rows, |bytes| i64::from_le_bytes(bytes) as $kind),
            Element::Unsigned(1) | Element::Boolean => {
                $array.numbers($rows, |bytes| u8::from_le_bytes(bytes) as $kind)
            }
            Element::Unsigned(2) => {
                $array.numbers($rows, |bytes| u16::from_le_bytes(bytes) as $kind)
            }
            Element::Unsigned(4) => {
                $array.numbers($rows, |bytes| u32::from_le_bytes(bytes) as $kind)
            }
            Element::Unsigned(8) => {
                $array.numbers($rows, |bytes| u64::from_le_bytes(bytes) as $kind)
            }
            _ => Err(Problem::Layout {
                element: $array.name.clone(),
                expected: "numbers of 1 to 8 bytes",
            }),
        }
    };
}

impl Folder {
    pub fn new(path: &Path) -> Self {
        Self(path.into())
    }

    /// Names come from the store's own attributes, so one that would lead out of it leads nowhere.
    fn place(&self, path: &str) -> Option<PathBuf> {
        let is_inside = Path::new(path)
            .components()
            .all(|part| matches!(part, std::path::Component::Normal(_)));
        is_inside.then(|| self.0.join(path))
    }

    fn json(&self, path: &str, name: &str) -> Option<Value> {
        let text = std::fs::read_to_string(self.place(path)?.join(name)).ok()?;
        miniserde::json::from_str(&text).ok()
    }

    fn description(&self, path: &str) -> Option<Value> {
        self.json(path, ".zarray").or_else(|| {
            self.json(path, "zarr.json").filter(|node| Json(node).get("node_type").is("array"))
        })
    }

    /// A group's attribute.
    fn attribute<T>(
        &self,
        path: &str,
        name: &str,
        read: impl Fn(Json<'_>) -> Option<T>,
    ) -> Option<T> {
        if self.is_dataset(path) {
            return None;
        }
        match self.json(path, ".zattrs") {
            Some(all) => read(Json(&all).get(name)),
            None => read(Json(&self.json(path, "zarr.json")?).get("attributes").get(name)),
        }
    }

    fn array(&self, path: &str) -> Result<Array, Problem> {
        let missing = || Problem::Unreadable {
            element: path.into(),
            cause: "it has no description as an array".into(),
        };
        let (place, description) =
            self.place(path).zip(self.description(path)).ok_or_else(missing)?;
        Array::new(path, place, metadata::Metadata::new(path, Json(&description))?)
    }

    /// The rows of an array that are decoded together.
    pub fn chunk_rows(&self, path: &str) -> Result<usize, Problem> {
        Ok(self.array(path)?.metadata.chunk.first().copied().unwrap_or(1))
    }

    pub fn is_dataset(&self, path: &str) -> bool {
        self.description(path).is_some()
    }

    pub fn children(&self, path: &str) -> Vec<String> {
        let entries = self
            .place(path)
            .and_then(|place| place.read_dir().ok())
            .into_iter()
            .flatten()
            .flatten();
        let is_node = |entry: &std::fs::DirEntry| {
            crate::store::is_zarr(&entry.path()) || entry.path().join(".zarray").is_file()
        };
        let mut names: Vec<String> = entries
            .filter(is_node)
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.sort();
        names
    }

    pub fn texts_of(&self, path: &str, attribute: &str) -> Option<Vec<String>> {
        self.attribute(path, attribute, |value| {
            value
                .items()
                .unwrap_or(vec![value])
                .into_iter()
                .map(|item| item.text().map(Into::into))
                .collect()
        })
    }

    pub fn sizes_of(&self, path: &str, attribute: &str) -> Option<Vec<usize>> {
        self.attribute(path, attribute, |value| value.sizes())
    }

    pub fn flag_of(&self, path: &str, attribute: &str) -> bool {
        self.attribute(path, attribute, |value| value.number()) == Some(1.0)
    }

    pub fn shape(&self, path: &str) -> Result<Vec<usize>, Problem> {
        Ok(self.array(path)?.metadata.shape)
    }

    pub fn kind(&self, path: &str) -> Result<Kind, Problem> {
        Ok(match self.array(path)?.metadata.element {
            Element::Boolean => Kind::Boolean,
            Element::Text | Element::Wide(_) | Element::Narrow(_) => Kind::Text,
            _ => Kind::Number,
        })
    }

    pub fn texts(&self, path: &str) -> Result<Vec<String>, Problem> {
        self.array(path)?.texts()
    }

    pub fn booleans(&self, path: &str) -> Result<Vec<Option<bool>>, Problem> {
        Ok(self.integers(path)?.into_iter().map(|value| Some(value != 0)).collect())
    }

    pub fn whole_numbers(&self, path: &str) -> Result<Option<Vec<Option<i128>>>, Problem> {
        let array = self.array(path)?;
        if matches!(array.metadata.element, Element::Float(_)) {
            return Ok(None);
        }
        // The smallest 32-bit integer is R's NA.
        let is_present = |value: &i128| *value != i128::from(i32::MIN);
        Ok(Some(
            numbers!(array, None, i128)?
                .into_iter()
                .map(|value| Some(value).filter(is_present))
                .collect(),
        ))
    }

    pub fn integers(&self, path: &str) -> Result<Vec<i64>, Problem> {
        let array = self.array(path)?;
        numbers!(array, None, i64)
    }

    /// An index that is negative or huge comes out of any range.
    pub fn indices(&self, path: &str, rows: Range<usize>) -> Result<Vec<u32>, Problem> {
        let array = self.array(path)?;
        if let Element::Signed(4) | Element::Unsigned(4) = array.metadata.element {
            return array.numbers(Some(rows), u32::from_le_bytes);
        }
        Ok(numbers!(array, Some(rows), i64)?
            .into_iter()
            .map(|index| index.try_into().unwrap_or(u32::MAX))
            .collect())
    }

    pub fn doubles(&self, path: &str) -> Result<Vec<f64>, Problem> {
        let array = self.array(path)?;
        numbers!(array, None, f64)
    }

    pub fn singles(&self, path: &str, rows: Option<Range<usize>>) -> Result<Vec<f32>, Problem> {
        let array = self.array(path)?;
        numbers!(array, rows, f32)
    }
}
