use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Scale;

/// Which columns, cell types and genes of the input make up a [`Cohort`](crate::Cohort).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Design {
    /// The column of cell types; `cell_type`. If empty, all cells are of one type, `all`.
    pub cell_type: String,
    /// The column of samples; `sample`. If empty, all cells are one sample.
    pub sample: String,
    /// The cell types to use, in this order; all of them, sorted, if empty.
    pub cell_types: Vec<String>,
    /// New cell types, each with the labels that it replaces. Applied before `cell_types`.
    pub merge: BTreeMap<String, Vec<String>>,
    /// Samples to leave out.
    pub exclude_samples: Vec<String>,
    /// The column of donors. By default `donor`, if there is one; an empty name means none.
    pub donor: Option<String>,
    /// The column of cell quality. By default the log of each cell's total count or, for other
    /// values, of its number of detected genes.
    pub quality: Option<String>,
    /// Columns to adjust for, of cells or of samples. Numbers enter linearly, labels as indicators.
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

impl Default for Design {
    fn default() -> Self {
        Self {
            cell_type: "cell_type".into(),
            sample: "sample".into(),
            cell_types: Vec::new(),
            merge: BTreeMap::new(),
            exclude_samples: Vec::new(),
            donor: None,
            quality: None,
            covariates: Vec::new(),
            exclude_genes: Vec::new(),
            scale: None,
            memory_mb: None,
        }
    }
}

impl Design {
    /// The column of donors that applies to these cells, if any.
    pub fn donor_column<'a>(&'a self, cells: &'a mcp_core::Cells<'_>) -> Option<&'a str> {
        self.donor
            .as_deref()
            .or_else(|| cells.annotations().resolve("donor"))
            .filter(|name| !name.is_empty())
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
            if sorted[from..].iter().take_while(matches).map(|&gene| excluded[gene] = true).count()
                == 0
            {
                unmatched.push(pattern.clone());
            }
        }
        (excluded, unmatched)
    }
}
