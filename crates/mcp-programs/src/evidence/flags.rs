//! Signs that a program is an artefact.

use mcp_core::{
    linalg::{Basis, dot},
    stats,
};
use mcp_expr::{CellType, Cohort};
use serde::{Deserialize, Serialize};

use crate::{Part, Views, genes::ambient::has_markers, rules::FlagRules};

/// Human and mouse symbols, in upper case.
const SEX_GENES: [&str; 16] = [
    "XIST", "TSIX", "RPS4Y1", "RPS4Y2", "DDX3Y", "EIF1AY", "EIF2S3Y", "KDM5D", "UTY", "USP9Y",
    "ZFY", "NLGN4Y", "TMSB4Y", "PRKY", "TXLNGY", "TTTY14",
];

/// Red cells are seldom among the types, so their RNA must be known by name.
const HAEMOGLOBINS: [&str; 8] =
    ["HBA1", "HBA2", "HBB", "HBD", "HBA-A1", "HBA-A2", "HBB-BS", "HBB-BT"];

/// A reason to doubt that a reported program is biology that cell types share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Flag {
    /// Its genes are other cell types' RNA, as ambient RNA would make them, or transcripts assigned
    /// to a neighbouring cell.
    Ambient,
    /// Its score rests on genes that differ by sex.
    Sex,
    /// Its score rests on mitochondrial genes, which follow the handling of a sample.
    Mitochondrial,
    /// No cell type has a signature. Most programs that arise by chance are like this, and so are
    /// real ones in few samples or slides.
    NoGenes,
    /// It follows a contrast between batches that is also the phenotype.
    Batch,
    /// Its cell types hardly correlate in data that it was not fitted to.
    NotReplicated,
}

impl std::fmt::Display for Flag {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Ambient => {
                "it is explained by other cell types' RNA (ambient, or from neighbouring cells)"
            }
            Self::Sex => "it rests on sex genes",
            Self::Mitochondrial => "it rests on mitochondrial genes",
            Self::Batch => "it cannot be told from a batch effect, because the batches coincide with the phenotype",
Self::NotReplicated => "it does not hold in data that it was not fitted to",
Self::NoGenes => "no single gene passes the tests",
        })
    }
}

/// How a program's score correlates with each of a cell type's genes.
pub(crate) struct Pattern<'a> {
    pub cell_type: &'a CellType,
    pub correlations: &'a [f64],
}

impl Pattern<'_> {
    fn genes(&self) -> impl Iterator<Item = (usize, f64)> {
        self.cell_type
            .genes()
            .iter()
            .copied()
            .zip(self.correlations.iter().copied())
            .filter(|(_, value)| !value.is_nan())
    }

    /// Turns a share of the squared correlations into a share of those that noise cannot account for. A
    /// score that is fitted to pure noise reaches the edge of the Marchenko-Pastur law.
    fn of_signal(&self, share: f64, least_signal: f64) -> f64 {
        let (count, squares) = self.genes().fold((0.0, 0.0), |(count, squares), (_, value)| {
            (count + 1.0, squares + value * value)
        });
        let noise = (1.0 + f64::sqrt(count / self.cell_type.rows().len() as f64)).powi(2);
        (share / (1.0 - noise / squares).max(least_signal)).min(1.0)
    }

    /// The adjusted R² of the correlations, regressed on some functions of the gene.
    fn explained_by(&self, regressors: impl Iterator<Item = impl Fn(usize) -> f64>) -> f64 {
        let (genes, mut values): (Vec<usize>, Vec<f64>) = self.genes().unzip();
        let mut basis = Basis::intercept(genes.len());
        basis.remove_from(&mut values);
        let total = dot(&values, &values);
        regressors.for_each(|regressor| {
            _ = basis.push(genes.iter().map(|&gene| regressor(gene)).collect())
        });
        basis.remove_from(&mut values);
        let free = genes.len().saturating_sub(basis.vectors().len()) as f64;
        (1.0 - dot(&values, &values) / total * (genes.len() as f64 - 1.0) / free).max(0.0)
    }
}

/// The share of a pattern's signal that follows how far other types' RNA would move each gene against
/// its counting noise. NaN for values that are not known to be counts or their logarithms.
pub(crate) fn marker_share(
    cohort: &Cohort<'_>,
    pattern: &Pattern<'_>,
    rules: &crate::Rules,
) -> f64 {
    let name = pattern.cell_type.name();
    let Some(own) = cohort
        .profiles()
        .get(name)
        .filter(|_| cohort.understanding().encoding.logs.is_some())
        .map(|profile| &profile.shares)
    else {
        return f64::NAN;
    };
    let mut others: Vec<_> = cohort
        .profiles()
        .iter()
        .filter(|(other, _)| *other != name)
        .map(|(_, profile)| profile)
        .filter(|other| has_markers(&other.shares, own, pattern.cell_type.genes(), &rules.effects))
        .collect();
    // In a small panel, many types together would explain any pattern.
    others.sort_by_key(|profile| std::cmp::Reverse(profile.cells));
    others.truncate(pattern.cell_type.genes().len().div_ceil(rules.flags.genes_per_source));
    let explained = pattern.explained_by(others.iter().map(|other| {
        |gene: usize| {
            (other.shares[gene] - own[gene]) / (own[gene] + 0.1 * other.shares[gene]).sqrt()
        }
    }));
    pattern.of_signal(explained, rules.flags.least_signal)
}

/// Whether a component goes with the contrasts between batches that were kept for the phenotype's sake.
fn follows_batches(views: &Views<'_>, component: &mcp_pmd::Component, level: f64) -> bool {
    let contrasts = views.cohort.kept_contrasts();
    if contrasts.is_empty() || views.units().len() != views.cohort.units().len() {
        return false;
    }
    let mut scores: Vec<f64> = component.variates.column_sum().data.into();
    let mut basis = Basis::intercept(scores.len());
    basis.remove_from(&mut scores);
    let total = dot(&scores, &scores);
    for contrast in contrasts {
        basis.push(contrast.clone());
    }
    basis.remove_from(&mut scores);
    let left = dot(&scores, &scores);
    let tested = basis.vectors().len() as f64 - 1.0;
    let free = (scores.len() - basis.vectors().len()) as f64;
    stats::f_tail((total - left) / tested / (left / free), tested, free) <= level
}

fn is_ambient(parts: &[Part], rules: &FlagRules) -> bool {
    if parts.iter().all(|part| part.all_genes.is_some()) {
        let is_left = |part: &&Part| {
            let (genes, ambient) = (
                part.signature().count(),
                part.all_genes.as_ref().map_or(0, |all| all.ambient.len()),
            );
            let is_contaminated = part.contamination > rules.ambient_signal;
            !is_contaminated || (genes >= rules.genes_left && genes > ambient)
        };
        return parts.iter().filter(is_left).count() < 2;
    }
    parts.iter().map(|part| part.contamination).sum::<f64>()
        > rules.ambient_share * parts.len() as f64
}

pub(crate) fn flags(
    views: &Views<'_>,
    component: &mcp_pmd::Component,
    parts: &[Part],
    rules: &FlagRules,
) -> Vec<Flag> {
    let weight = |counts: &dyn Fn(&str) -> bool| {
        parts
            .iter()
            .flat_map(Part::weighted)
            .filter(|gene| counts(&gene.name.to_uppercase()))
            .map(|gene| gene.weight)
            .sum::<f64>()
    };
    let rests_on =
        |counts: &dyn Fn(&str) -> bool| weight(counts) > rules.weight_share * weight(&|_| true);
    let found = [
        (Flag::Ambient, is_ambient(parts, rules) || rests_on(&|name| HAEMOGLOBINS.contains(&name))),
        (Flag::Batch, follows_batches(views, component, rules.batch_level)),
        (Flag::Sex, rests_on(&|name| SEX_GENES.contains(&name))),
        (Flag::Mitochondrial, rests_on(&|name| name.starts_with("MT-"))),
        (Flag::NoGenes, parts.iter().all(|part| part.signature().next().is_none())),
    ];
    found.into_iter().filter_map(|(flag, holds)| holds.then_some(flag)).collect()
}
