//! The usual names of a study's columns, and the labels that name no cell type. Both pipelines and
//! the readers use these.

use std::collections::HashMap;

use crate::{Annotations, Error, Factor, names};

/// What may follow a role's name, as in `donor_id` or `Batch No`.
const ENDINGS: [&str; 9] = ["", "id", "uuid", "name", "label", "code", "no", "num", "number"];

/// What a column says about a cell or a sample.
///
/// ```
/// use mcp_core::{Annotations, Factor, Role};
///
/// let mut columns = Annotations::new(2);
/// columns.insert("Patient ID", Factor::from_labels(["p1", "p2"]))?;
/// assert_eq!(Role::Donor.find(&columns)?, Some("Patient ID"));
/// # Ok::<(), mcp_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The cell's name.
    Cell,
    /// The sample or slide.
    Sample,
    /// The person or animal.
    Donor,
    /// The samples that were processed together.
    Batch,
    /// The cell's total count, or the genes detected in it.
    Depth,
    /// The number of cells that a row of sums stands for.
    CellCount,
    /// A finer label within a cell type.
    Subtype,
}

impl Role {
    /// The [plain](names::plain) names of such a column: the clear ones, then those that count only
    /// if a table has no clear one.
    fn names(self) -> [&'static [&'static str]; 2] {
        match self {
            Self::Cell => [&["barcode", "barcodes", "cellbarcode", "cell", "entity"], &["", "bc"]],
            Self::Sample => [&["sample", "biosample", "specimen"], &["origident", "library"]],
            Self::Donor => [
                &["donor", "subject", "patient", "individual", "participant", "animal", "mouse"],
                &[],
            ],
            Self::Batch => [
                &["batch"],
                &["run", "seqrun", "sequencingrun", "flowcell", "lane", "plate", "pool"],
            ],
            Self::CellCount => [
                &["ncells", "psbulkncells", "psbulkcells", "numcells", "cellcount", "cellcounts"],
                &[],
            ],
            Self::Subtype => [
                &["subtype", "cellsubtype", "subcluster", "cellstate", "subset", "cellsubset"],
                &[],
            ],
            Self::Depth => [
                &[
                    "totalcounts",
                    "ncounts",
                    "ncountrna",
                    "numi",
                    "numis",
                    "totalumi",
                    "totalumis",
                    "umicount",
                    "umicounts",
                    "librarysize",
                    "libsize",
                    "transcriptcounts",
                ],
                &["ngenesbycounts", "ngenes", "ngene", "nfeaturerna", "genesdetected"],
            ],
        }
    }

    /// 0 for a clear name of this role, 1 for a less clear one.
    fn rank(self, name: &str) -> Option<usize> {
        let plain = names::plain(name);
        let stems = || ENDINGS.iter().filter_map(|ending| plain.strip_suffix(ending));
        // Any kind of batch is one, such as `library_batch`.
        if self == Self::Batch && stems().any(|stem| stem.ends_with("batch")) {
            return Some(0);
        }
        self.names().iter().position(|known| stems().any(|stem| known.contains(&stem)))
    }

    /// Whether this is a usual name for such a column.
    pub fn matches(self, name: &str) -> bool {
        self.rank(name).is_some()
    }

    /// The names of this role among `names`; only the clear ones, if there are any.
    pub fn candidates<'a>(self, names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
        let ranked: Vec<_> = names.filter_map(|name| Some((self.rank(name)?, name))).collect();
        let best = ranked.iter().map(|&(rank, _)| rank).min();
        ranked.into_iter().filter(|&(rank, _)| Some(rank) == best).map(|(_, name)| name).collect()
    }

    /// The column with this role, if there is one. See [`choose`](Self::choose).
    pub fn find(self, columns: &Annotations) -> Result<Option<&str>, Error> {
        self.choose(columns, &self.candidates(columns.names()))
    }

    /// The first of some columns that tells rows apart. It is an error if another groups them differently.
    pub fn choose<'a>(
        self,
        columns: &Annotations,
        candidates: &[&'a str],
    ) -> Result<Option<&'a str>, Error> {
        let mut chosen: Option<(&str, Factor)> = None;
        for &name in candidates.iter().filter(|_| candidates.len() > 1) {
            let labels = columns.factor(name)?.without(names::is_missing);
            match &chosen {
                _ if labels.levels().len() < 2 => {}
                None => chosen = Some((name, labels)),
                Some((_, first)) if group_alike(first, &labels) => {}
                Some((first, _)) => {
                    return Err(Error::Disagreeing {
                        role: format!("{self:?}").to_lowercase(),
                        columns: [(*first).into(), name.into()],
                    });
                }
            }
        }
        Ok(chosen.map(|(name, _)| name).or(candidates.first().copied()))
    }
}

/// Which column, if any, has a [`Role`]. In serde it is nothing, an empty name or a name.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(from = "Option<String>", into = "Option<String>")]
pub enum ColumnChoice {
    /// The one with a usual name, if there is one.
    #[default]
    ByName,
    /// None.
    Unused,
    /// This one.
    Named(String),
}

impl ColumnChoice {
    /// The column that it stands for in a table.
    pub fn find<'a>(
        &'a self,
        role: Role,
        columns: &'a Annotations,
    ) -> Result<Option<&'a str>, Error> {
        match self {
            Self::ByName => role.find(columns),
            Self::Unused => Ok(None),
            Self::Named(name) => Ok(Some(name)),
        }
    }
}

/// As a settings file gives it, where an empty name means none.
impl From<Option<String>> for ColumnChoice {
    fn from(setting: Option<String>) -> Self {
        match setting {
            None => Self::ByName,
            Some(name) if name.is_empty() => Self::Unused,
            Some(name) => Self::Named(name),
        }
    }
}

impl From<ColumnChoice> for Option<String> {
    fn from(choice: ColumnChoice) -> Self {
        match choice {
            ColumnChoice::ByName => None,
            ColumnChoice::Unused => Some(String::new()),
            ColumnChoice::Named(name) => Some(name),
        }
    }
}

/// Whether two columns put the rows that both label into the same groups.
fn group_alike(first: &Factor, second: &Factor) -> bool {
    let (mut forward, mut backward) = (HashMap::new(), HashMap::new());
    for codes in first.codes().zip(second.codes()) {
        if let (Some(a), Some(b)) = codes
            && (*forward.entry(a).or_insert(b) != b || *backward.entry(b).or_insert(a) != a)
        {
            return false;
        }
    }
    !forward.is_empty()
}

/// Whether a label says that a cell could not be assigned, to a type or to a sample.
pub fn is_unassigned(label: &str) -> bool {
    const WORDS: [&str; 13] = [
        "ambiguous",
        "doublet",
        "doublets",
        "lowquality",
        "multiplet",
        "multiplets",
        "unannotated",
        "unassigned",
        "unclassified",
        "undetermined",
        "unknown",
        "unlabeled",
        "unlabelled",
    ];
    // Python writes `None`, while `none` is an ordinary name for an untreated sample.
    names::is_missing(label) || label == "None" || WORDS.contains(&names::plain(label).as_str())
}

/// Whether a label marks the sum of the other rows or columns of a table.
pub fn is_total(label: &str) -> bool {
    const WORDS: [&str; 8] = [
        "allcells",
        "grandtotal",
        "subtotal",
        "sum",
        "total",
        "totalcells",
        "totalcount",
        "totals",
    ];
    WORDS.contains(&names::plain(label).as_str())
}
