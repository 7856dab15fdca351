//! Signs that a program is an artefact.

use mcp_core::linalg::{Basis, dot};
use mcp_expr::{CellType, Cohort};
use serde::{Deserialize, Serialize};

use crate::Part;

/// The share of a program's gene correlations that contamination must explain, on average over its
/// cell types. A real response can reach half of this, because it also favours some types' genes.
const AMBIENT_SHARE: f64 = 0.2;
/// The share of a score's weight that sex or mitochondrial genes must carry.
const WEIGHT_SHARE: f64 = 1.0 / 3.0;
/// Human and mouse symbols, in upper case.
const SEX_GENES: [&str; 16] = [
    "XIST", "TSIX", "RPS4Y1", "RPS4Y2", "DDX3Y", "EIF1AY", "EIF2S3Y", "KDM5D", "UTY", "USP9Y",
    "ZFY", "NLGN4Y", "TMSB4Y", "PRKY", "TXLNGY", "TTTY14",
];

/// A reason to doubt that a reported program is biology that cell types share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Flag {
    /// Its genes in each cell type are the other types' markers, as ambient RNA would make them.
    Ambient,
    /// Its score rests on genes that differ by sex.
    Sex,
    /// Its score rests on mitochondrial genes, which follow the handling of a sample.
    Mitochondrial,
}

impl std::fmt::Display for Flag {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Ambient => "other cell types' markers (ambient RNA)",
            Self::Sex => "sex genes",
            Self::Mitochondrial => "mitochondrial genes",
        })
    }
}

/// The adjusted R² of the genes' `correlations` with a score, regressed on how far each other
/// type's RNA would move each gene against its counting noise. Zero for values that can be negative.
pub(crate) fn contamination(cohort: &Cohort<'_>, own: &CellType, correlations: &[f64]) -> f64 {
    let (genes, mut values): (Vec<usize>, Vec<f64>) =
        own.genes().iter().zip(correlations).filter(|(_, value)| !value.is_nan()).unzip();
    let mut basis = Basis::intercept(genes.len());
    basis.remove_from(&mut values);
    let total = dot(&values, &values);
    let Some(profile) = own.profile() else { return 0.0 };
    for other in cohort
        .types()
        .iter()
        .filter(|other| other.name() != own.name())
        .filter_map(CellType::profile)
    {
        basis.push(
            genes
                .iter()
                .map(|&gene| {
                    (other[gene] - profile[gene]) / (profile[gene] + 0.1 * other[gene]).sqrt()
                })
                .collect(),
        );
    }
    basis.remove_from(&mut values);
    let free = genes.len().saturating_sub(basis.vectors().len()) as f64;
    (1.0 - dot(&values, &values) / total * (genes.len() as f64 - 1.0) / free).max(0.0)
}

pub(crate) fn flags(parts: &[Part]) -> Vec<Flag> {
    let weight = |counts: &dyn Fn(&str) -> bool| {
        parts
            .iter()
            .flat_map(Part::weighted)
            .filter(|gene| counts(&gene.name.to_uppercase()))
            .map(|gene| gene.weight)
            .sum::<f64>()
    };
    let rests_on =
        |counts: &dyn Fn(&str) -> bool| weight(counts) > WEIGHT_SHARE * weight(&|_| true);
    let found = [
        (
            Flag::Ambient,
            parts.iter().map(|part| part.contamination).sum::<f64>()
                > AMBIENT_SHARE * parts.len() as f64,
        ),
        (Flag::Sex, rests_on(&|name| SEX_GENES.contains(&name))),
        (Flag::Mitochondrial, rests_on(&|name| name.starts_with("MT-"))),
    ];
    found.into_iter().filter_map(|(flag, holds)| holds.then_some(flag)).collect()
}
