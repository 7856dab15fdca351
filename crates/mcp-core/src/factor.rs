use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::Error;

/// A column of labels, some of which may be missing.
///
/// The levels are the labels that occur, sorted, so that nothing computed from a factor depends
/// on the order of its rows. An empty label counts as missing.
///
/// ```
/// let types = mcp_core::Factor::from_labels(["T", "B", "", "T"]);
/// assert_eq!(types.levels(), ["B", "T"]);
/// assert_eq!((types.code(0), types.code(2)), (Some(1), None));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Factor {
    levels: Vec<String>,
    codes: Vec<u32>,
}

const MISSING: u32 = u32::MAX;

#[derive(Deserialize)]
struct Unchecked {
    levels: Vec<String>,
    codes: Vec<u32>,
}

impl TryFrom<Unchecked> for Factor {
    type Error = Error;

    fn try_from(Unchecked { levels, codes }: Unchecked) -> Result<Self, Error> {
        Self::from_codes(
            &levels,
            codes.into_iter().map(|code| (code != MISSING).then_some(code as usize)),
        )
    }
}

impl Factor {
    /// One label per row.
    pub fn from_labels(labels: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut levels = Vec::new();
        let mut known: HashMap<String, usize> = HashMap::new();
        let codes: Vec<_> = labels
            .into_iter()
            .map(|label| {
                let label = label.as_ref();
                Some(known.get(label).copied().unwrap_or_else(|| {
                    known.insert(label.into(), levels.len());
                    levels.push(label.to_owned());
                    levels.len() - 1
                }))
            })
            .collect();
        Self::canonical(&levels, &codes)
    }

    /// One position in `levels` per row, or `None` for a missing label.
    pub fn from_codes(
        levels: &[String],
        codes: impl IntoIterator<Item = Option<usize>>,
    ) -> Result<Self, Error> {
        let codes: Vec<_> = codes.into_iter().collect();
        match codes.iter().flatten().find(|&&code| code >= levels.len()) {
            Some(&index) => Err(Error::OutOfRange { what: "category", index, len: levels.len() }),
            None => Ok(Self::canonical(levels, &codes)),
        }
    }

    fn canonical(labels: &[String], codes: &[Option<usize>]) -> Self {
        let mut occurs = vec![false; labels.len()];
        codes.iter().flatten().for_each(|&code| occurs[code] = true);
        let mut order: Vec<usize> =
            (0..labels.len()).filter(|&i| occurs[i] && !labels[i].is_empty()).collect();
        order.sort_by_key(|&i| &labels[i]);
        let mut levels: Vec<String> = Vec::new();
        let mut recoded = vec![MISSING; labels.len()];
        for i in order {
            if levels.last() != Some(&labels[i]) {
                levels.push(labels[i].clone());
            }
            recoded[i] = levels.len() as u32 - 1;
        }
        Self {
            levels,
            codes: codes.iter().map(|code| code.map_or(MISSING, |code| recoded[code])).collect(),
        }
    }

    /// The given rows, in the given order. A row that does not exist is missing.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        Self::canonical(
            &self.levels,
            &rows.into_iter().map(|row| self.code(row)).collect::<Vec<_>>(),
        )
    }

    /// Renames every level. Levels that get the same name are merged.
    pub fn relabel(&self, rename: impl FnMut(&String) -> String) -> Self {
        Self::canonical(
            &self.levels.iter().map(rename).collect::<Vec<_>>(),
            &self.codes().collect::<Vec<_>>(),
        )
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.codes.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.codes.is_empty()
    }

    /// The distinct labels, sorted.
    pub fn levels(&self) -> &[String] {
        &self.levels
    }

    /// The position of a label among the levels.
    pub fn position(&self, label: &str) -> Option<usize> {
        self.levels.binary_search_by(|level| level.as_str().cmp(label)).ok()
    }

    /// The position of a row's label among the levels.
    #[inline]
    pub fn code(&self, row: usize) -> Option<usize> {
        self.codes.get(row).filter(|&&code| code != MISSING).map(|&code| code as usize)
    }

    /// Every row's [`code`](Self::code).
    pub fn codes(&self) -> impl Iterator<Item = Option<usize>> + '_ {
        (0..self.len()).map(|row| self.code(row))
    }

    /// A row's label.
    pub fn label(&self, row: usize) -> Option<&str> {
        self.code(row).map(|code| self.levels[code].as_str())
    }

    /// The rows of each level.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let mut groups = vec![Vec::new(); self.levels.len()];
        for (row, code) in self.codes().enumerate() {
            if let Some(code) = code {
                groups[code].push(row);
            }
        }
        groups
    }
}
