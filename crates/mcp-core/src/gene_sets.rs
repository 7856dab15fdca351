use serde::{Deserialize, Serialize};

/// A named set of genes, as in a GMT file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GeneSet {
    /// Its name.
    pub name: String,
    /// Its genes.
    pub genes: Vec<String>,
}

/// A two-sided signature, such as differentially expressed genes. Either side may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SignedGenes {
    /// The genes that go up.
    pub up: Vec<String>,
    /// The genes that go down.
    pub down: Vec<String>,
}
