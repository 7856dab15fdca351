use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::Error;

/// A column of labels, some of which may be missing.
///
/// The levels are the labels that occur, sorted, so that nothing computed from a factor depends
/// on the order of its rows. An empty label counts as missing.
///
/// ```
/// let sizes = mcp_stats::Factor::from_labels(["S", "L", "", "S"]);
/// assert_eq!(sizes.levels(), ["L", "S"]);
/// assert_eq!((sizes.code(0), sizes.code(2)), (Some(1), None));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Factor {
    levels: Vec<String>,
    codes: Vec<u32>,
    /// The levels in an order of their own, such as low before high. Empty if they have none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    order: Vec<String>,
}

const MISSING: u32 = u32::MAX;

#[derive(Deserialize)]
struct Unchecked {
    levels: Vec<String>,
    codes: Vec<u32>,
    #[serde(default)]
    order: Vec<String>,
}

impl TryFrom<Unchecked> for Factor {
    type Error = Error;

    fn try_from(Unchecked { levels, codes, order }: Unchecked) -> Result<Self, Error> {
        let codes = codes.into_iter().map(|code| (code != MISSING).then_some(code as usize));
        Ok(Self::from_codes(&levels, codes)?.with_order(&order))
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
            order: Vec::new(),
            codes: codes.iter().map(|code| code.map_or(MISSING, |code| recoded[code])).collect(),
        }
    }

    /// Gives the levels an order of their own, which models and figures keep. Labels that do not
    /// occur are passed over.
    pub fn with_order(mut self, labels: &[String]) -> Self {
        let mut is_placed = vec![false; self.levels.len()];
        self.order.clear();
        for label in labels {
            if let Some(level) = self.position(label)
                && !std::mem::replace(&mut is_placed[level], true)
            {
                self.order.push(label.clone());
            }
        }
        self
    }

    /// Whether the levels have an [order of their own](Self::with_order).
    pub fn is_ordered(&self) -> bool {
        !self.order.is_empty()
    }

    /// The positions of the levels, in their own order and otherwise sorted. The first is the
    /// reference class of a model.
    pub fn classes(&self) -> Vec<usize> {
        let mut places = vec![usize::MAX; self.levels.len()];
        for (place, level) in self.order.iter().filter_map(|label| self.position(label)).enumerate()
        {
            places[level] = place;
        }
        let mut classes: Vec<usize> = (0..self.levels.len()).collect();
        classes.sort_by_key(|&level| places[level]);
        classes
    }

    /// The given rows, in the given order. A row that does not exist is missing.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let codes: Vec<_> = rows.into_iter().map(|row| self.code(row)).collect();
        Self::canonical(&self.levels, &codes).with_order(&self.order)
    }

    /// Renames every level. Levels that get the same name are merged.
    pub fn relabel(&self, rename: impl FnMut(&String) -> String) -> Self {
        let names: Vec<String> = self.levels.iter().map(rename).collect();
        let ordered = self.order.iter().filter_map(|label| self.position(label));
        let order: Vec<String> = ordered.map(|level| names[level].clone()).collect();
        Self::canonical(&names, &self.codes().collect::<Vec<_>>()).with_order(&order)
    }

    /// The same labels, with those for which `is_unwanted` holds made missing.
    pub fn without(&self, is_unwanted: impl Fn(&str) -> bool) -> Self {
        self.relabel(|label| if is_unwanted(label) { String::new() } else { label.clone() })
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
