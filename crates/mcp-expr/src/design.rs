use std::collections::BTreeMap;

use mcp_core::ColumnChoice;
use serde::{Deserialize, Serialize};

use crate::Scale;

/// Which columns, cell types and genes of the input make up a [`Cohort`](crate::Cohort).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Design {
    /// The column of cell types; by default `cell_type`. Without one, all cells are of one type, `all`.
    pub cell_type: ColumnChoice,
    /// The column of samples; by default `sample`, else one with another usual name. Without one,
    /// all cells are one sample.
    pub sample: ColumnChoice,
    /// The cell types to use, in this order; if empty, all of them, sorted, less labels
    /// such as `Doublet` that [name no type](mcp_core::roles::is_unassigned).
    pub cell_types: Vec<String>,
    /// New cell types, each with the labels that it replaces. Applied before `cell_types`.
    pub merge: BTreeMap<String, Vec<String>>,
    /// Samples to leave out.
    pub exclude_samples: Vec<String>,
    /// The column of donors.
    pub donor: ColumnChoice,
    /// The column of batches to adjust for. One that is found by name counts only if most samples
    /// share their batch with another.
    pub batch: ColumnChoice,
    /// The column that programs will be tested against. If the batches determine it, that one
    /// contrast between them is not adjusted for.
    pub phenotype: Option<String>,
    /// Covariates or phenotypes to read as classes, whatever they hold.
    pub classes: Vec<String>,
    /// Covariates or phenotypes to read as numbers, however few values they take.
    pub numbers: Vec<String>,
    /// The reference class of some columns; by default a column's first.
    pub references: BTreeMap<String, String>,
    /// The column of cell quality. By default the best [measure](crate::Quality) that the cells have.
    pub quality: Option<String>,
    /// Columns to adjust for, of cells or of samples. Numbers enter linearly, and classes as
    /// indicators; [`variable`](Self::variable) tells them apart.
    pub covariates: Vec<String>,
    /// Genes to keep out of features and signatures. A final `*` matches any ending. They still
    /// count towards a cell's total.
    pub exclude_genes: Vec<String>,
    /// The scale of the values; recognised from them by default.
    pub scale: Option<Scale>,
    /// Megabytes to spend on transposed copies of the matrix; 256, or 1,536 if it is read from disk.
    /// It does not affect results.
    pub memory_mb: Option<usize>,
}

impl Design {
    /// The part of the design that scoring needs: all samples, and no donors, batches or covariates.
    pub fn for_scoring(&self) -> Self {
        Self {
            exclude_samples: Vec::new(),
            donor: ColumnChoice::Unused,
            batch: ColumnChoice::Unused,
            phenotype: None,
            classes: Vec::new(),
            numbers: Vec::new(),
            covariates: Vec::new(),
            ..self.clone()
        }
    }

    /// Makes one cell type, `all`, of the labels that are in the cohort's types.
    #[doc(hidden)]
    pub fn merge_all(&mut self, cohort: &crate::Cohort<'_>) {
        let labels = |name: &str| {
            cohort.design().merge.get(name).cloned().unwrap_or_else(|| vec![name.into()])
        };
        let all = cohort.types().iter().flat_map(|cell_type| labels(cell_type.name()));
        (self.merge, self.cell_types) =
            ([("all".into(), all.collect())].into(), vec!["all".into()]);
    }

    /// Whether each gene is excluded, and the entries of `exclude_genes` that match no gene.
    pub(crate) fn exclusions(&self, genes: &[String]) -> (Vec<bool>, Vec<String>) {
        let mut sorted: Vec<usize> =
            (0..genes.len()).filter(|_| !self.exclude_genes.is_empty()).collect();
        sorted.sort_by_key(|&gene| &genes[gene]);
        let (mut excluded, mut unmatched) = (vec![false; genes.len()], Vec::new());
        for pattern in &self.exclude_genes {
            let prefix = pattern.strip_suffix('*');
            let from =
                sorted.partition_point(|&gene| genes[gene].as_str() < prefix.unwrap_or(pattern));
            let matches = |&&gene: &&usize| {
                prefix.map_or(genes[gene] == *pattern, |prefix| genes[gene].starts_with(prefix))
            };
            let matched: Vec<usize> = sorted[from..].iter().take_while(matches).copied().collect();
            if matched.is_empty() {
                unmatched.push(pattern.clone());
            }
            for gene in matched {
                excluded[gene] = true;
            }
        }
        (excluded, unmatched)
    }
}
