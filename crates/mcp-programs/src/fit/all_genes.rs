//! The test of every expressed gene, which a fit keeps in columns.

use std::collections::HashSet;

use mcp_core::{Table, stats};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Fit, Part,
    genes::{occurrences, outcome::Effects},
};

/// Saved fits hold this, so its fields are a file format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct AllGenes {
    /// Columns of the matrix, rising.
    genes: Vec<usize>,
    effects: Vec<f32>,
    statistics: Vec<f32>,
    df: f64,
    /// The columns of the genes that follow the program as other types' RNA, rising.
    pub ambient: Vec<usize>,
}

impl AllGenes {
    pub fn new(genes: &[usize], effects: &Effects) -> Self {
        let single = |values: &[f64]| values.iter().map(|&value| value as f32).collect();
        Self {
            genes: genes.to_vec(),
            effects: single(&effects.sizes),
            statistics: single(&effects.statistics),
            df: effects.df,
            ambient: effects.ambient.iter().map(|&gene| genes[gene]).collect(),
        }
    }

    pub fn is_intact(&self, genes: usize) -> bool {
        self.genes.iter().all(|&gene| gene < genes)
            && self.effects.len() == self.genes.len()
            && self.statistics.len() == self.genes.len()
    }

    /// The column and the statistic of each gene that is not ambient.
    pub fn statistics(&self) -> impl Iterator<Item = (usize, f64)> {
        let all = self
            .genes
            .iter()
            .zip(&self.statistics)
            .map(|(&gene, &statistic)| (gene, f64::from(statistic)));
        all.filter(|(gene, statistic)| {
            self.ambient.binary_search(gene).is_err() && statistic.is_finite()
        })
    }

    pub fn flip(&mut self) {
        for value in self.effects.iter_mut().chain(&mut self.statistics) {
            *value = -*value;
        }
    }
}

/// The test of one expressed gene against a program in one cell type.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GeneEffect<'a> {
    /// The gene.
    pub gene: &'a str,
    /// The change in the natural log of its level for one standard deviation of the type's sample scores.
    /// In niches, and for values that do not come from counts, the change in its mean.
    pub effect: f64,
    /// The two-sided p-value.
    pub p_value: f64,
    /// The same, adjusted over the type's expressed genes by Benjamini and Hochberg's procedure.
    pub q_value: f64,
    /// Whether it is in the signature.
    pub in_signature: bool,
    /// Whether it follows the program as another cell type's RNA, which keeps it out of the signature.
    pub is_ambient: bool,
}

impl Fit {
    /// Every expressed gene of a member type, by rising p-value. There are none unless its features were modules, or its units niches.
    pub fn all_genes(
        &self,
        program: &str,
        cell_type: &str,
    ) -> Result<Vec<GeneEffect<'_>>, mcp_core::Error> {
        Ok(self.effects_in(self.program(program)?.part(cell_type)?, &occurrences(&self.0.genes)))
    }

    fn effects_in(&self, part: &Part, occurrences: &[usize]) -> Vec<GeneEffect<'_>> {
        let Some(all) = &part.all_genes else { return Vec::new() };
        let signature: HashSet<(&str, usize)> =
            part.signature().map(|gene| (gene.name.as_str(), gene.occurrence)).collect();
        let p_values: Vec<f64> =
            all.statistics.iter().map(|&t| stats::t_two_sided(t.into(), all.df)).collect();
        let q_values = stats::benjamini_hochberg(&p_values);
        let effect = |at: usize| {
            let column = all.genes[at];
            let gene = self.0.genes[column].as_str();
            GeneEffect {
                gene,
                effect: all.effects[at].into(),
                p_value: p_values[at],
                q_value: q_values[at],
                in_signature: signature.contains(&(gene, occurrences[column])),
                is_ambient: all.ambient.binary_search(&column).is_ok(),
            }
        };
        stats::order(&p_values).into_iter().map(effect).collect()
    }

    pub(super) fn all_gene_table(&self) -> Table<'_> {
        let occurrences = occurrences(&self.0.genes);
        let parts: Vec<_> = self.parts().collect();
        let effects: Vec<_> =
            parts.par_iter().map(|(_, part)| self.effects_in(part, &occurrences)).collect();
        let rows = parts.into_iter().zip(effects).flat_map(|((program, part), effects)| {
            effects.into_iter().map(
                |GeneEffect { gene, effect, p_value, q_value, in_signature, is_ambient }| {
                    [
                        (&program.name).into(),
                        (&part.cell_type).into(),
                        gene.into(),
                        effect.into(),
                        p_value.into(),
                        q_value.into(),
                        in_signature.into(),
                        is_ambient.into(),
                    ]
                },
            )
        });
        Table::from_rows(
            "all_genes",
            [
                "program",
                "cell_type",
                "gene",
                "effect",
                "p_value",
                "q_value",
                "in_signature",
                "ambient",
            ],
            rows,
        )
    }
}
