//! Signs that a program is an artefact.

use mcp_core::linalg::{Basis, dot};
use mcp_expr::{CellType, Cohort};
use serde::{Deserialize, Serialize};

use crate::Part;

/// The share of a program's gene correlations that contamination must explain, on average over its
/// cell types. A real response can reach half of this, because it also favours some types' genes.
const AMBIENT_SHARE: f64 = 0.2;
/// A pattern is taken to be at least this much signal, as a smaller share cannot be measured.
const LEAST_SIGNAL: f64 = 0.25;
/// The genes needed for each cell type that is tried as a source of contamination.
const GENES_PER_SOURCE: usize = 15;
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
}

impl std::fmt::Display for Flag {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Ambient => {
                "it is explained by other cell types' RNA (ambient, or from neighbouring cells)"
            }
            Self::Sex => "it rests on sex genes",
            Self::Mitochondrial => "it rests on mitochondrial genes",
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

    /// The share of the squared correlations that noise cannot account for. A score that is fitted to
    /// pure noise reaches the edge of the Marchenko-Pastur law.
    fn signal_share(&self) -> f64 {
        let (count, squares) = self.genes().fold((0.0, 0.0), |(count, squares), (_, value)| {
            (count + 1.0, squares + value * value)
        });
        let noise = (1.0 + f64::sqrt(count / self.cell_type.rows().len() as f64)).powi(2);
        (1.0 - noise / squares).max(LEAST_SIGNAL)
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
/// its counting noise. Zero for values that can be negative.
pub(crate) fn marker_share(cohort: &Cohort<'_>, pattern: &Pattern<'_>) -> f64 {
    let name = pattern.cell_type.name();
    let Some(own) = cohort.profiles().get(name).map(|profile| &profile.shares) else { return 0.0 };
    let mut others: Vec<_> = cohort
        .profiles()
        .iter()
        .filter(|(other, _)| *other != name)
        .map(|(_, profile)| profile)
        .collect();
    // In a small panel, many types together would explain any pattern.
    others.sort_by_key(|profile| std::cmp::Reverse(profile.cells));
    others.truncate(pattern.cell_type.genes().len().div_ceil(GENES_PER_SOURCE));
    let explained = pattern.explained_by(others.iter().map(|other| {
        |gene: usize| {
            (other.shares[gene] - own[gene]) / (own[gene] + 0.1 * other.shares[gene]).sqrt()
        }
    }));
    (explained / pattern.signal_share()).min(1.0)
}

/// The share of a pattern that is a copy of a partner's, as when transcripts are assigned to a
/// neighbouring cell.
///
/// A copy shows most in the genes that the partner expresses more than the type itself, and a
/// response of both types to one cue does not. The share is zero unless the first fits better.
pub(crate) fn copied_share(
    cohort: &Cohort<'_>,
    pattern: &Pattern<'_>,
    partner: &Pattern<'_>,
) -> f64 {
    let [Some(own), Some(other)] =
        [pattern, partner].map(|one| cohort.profiles().get(one.cell_type.name()))
    else {
        return 0.0;
    };
    let mut theirs = vec![0.0; own.shares.len()];
    partner.genes().for_each(|(gene, value)| theirs[gene] = value);
    let ratio = |gene: usize| (other.shares[gene] / own.shares[gene]).clamp(0.1, 10.0);
    let [copied, alike, shared] = [0.5, 0.0, -0.5].map(|power| {
        pattern.explained_by([|gene: usize| theirs[gene] * ratio(gene).powf(power)].into_iter())
    });
    if copied > alike.max(shared) { copied } else { 0.0 }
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
        (Flag::NoGenes, parts.iter().all(|part| part.signature().next().is_none())),
    ];
    found.into_iter().filter_map(|(flag, holds)| holds.then_some(flag)).collect()
}
