//! What a fit says about each program.

use mcp_pmd::Verdict;
use serde::{Deserialize, Serialize};

/// A program that was tested, whether or not it is reported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    /// `MCP1`, `MCP2`, ...
    pub name: String,
    /// The permutation p-value.
    pub p_value: f64,
    /// Whether it is reported, and why not.
    pub verdict: Verdict,
    /// The mean correlation between cell types, on the samples that it was fitted to.
    pub correlation: f64,
    /// The correlation that fitting reaches on shuffled data.
    #[serde(deserialize_with = "mcp_core::nullable::number")]
    pub null_correlation: f64,
    /// The member cell types; none unless it is reported.
    pub cell_types: Vec<String>,
    /// The search that found it.
    pub origin: mcp_pmd::Origin,
    /// The statistic of its test.
    pub statistic: f64,
    /// The same for each surrogate data set.
    pub null_statistics: Vec<f64>,
    /// For each cell type in which it is a module, reported or not: the ten genes of largest loading.
    /// They were not tested.
    #[serde(default)]
    pub leading_genes: Vec<(String, Vec<String>)>,
}

/// A reported multicellular program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Program {
    /// The name of its [`Candidate`].
    pub name: String,
    /// One part per member cell type.
    pub parts: Vec<Part>,
    /// The mean correlation between its cell types on donors or regions left out of the fit, in
    /// cross-validation. With modules it is that of the delivered scores. `None` for the published method, or without resampling.
    pub held_out_correlation: Option<f64>,
    /// The mean correlation between its cell types in the niches of the slides that were held out, if any were.
    #[serde(default)]
    pub replication: Option<f64>,
    /// In niches, the share of the correlation between its cell types that lies between slides. The
    /// rest lies within slides, and only that was tested.
    pub between_slides: Option<f64>,
    /// The samples from its lowest score to its highest or, for niches, 20 ranges of percentiles.
    pub ordered_units: Vec<String>,
    /// Reasons to doubt it.
    pub flags: Vec<crate::Flag>,
}

impl Program {
    /// Flags it if a correlation in unseen data is too low.
    pub(crate) fn judge(&mut self, correlation: Option<f64>, rules: &crate::rules::FlagRules) {
        if correlation.is_some_and(|r| r < rules.least_replication)
            && !self.flags.contains(&crate::Flag::NotReplicated)
        {
            self.flags.push(crate::Flag::NotReplicated);
        }
    }

    /// The part in a cell type. The error lists the members.
    pub fn part(&self, cell_type: &str) -> Result<&Part, mcp_core::Error> {
        let members = self.parts.iter().map(|part| &part.cell_type);
        self.parts
            .iter()
            .find(|part| part.cell_type == cell_type)
            .ok_or_else(|| mcp_core::Error::unknown("member cell type", cell_type, members))
    }

    /// The signature in a cell type, best gene first.
    pub fn genes(&self, cell_type: &str) -> Result<Vec<&Gene>, mcp_core::Error> {
        Ok(self.part(cell_type)?.signature().collect())
    }
}

/// A program within one cell type.
///
/// A cell's score is the sum over `tested` of sign x weight x (value - mean) / sd, less
/// `offset + quality_slope x quality`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Part {
    /// The cell type.
    pub cell_type: String,
    /// The genes that were tested against the other members, by falling `rank_score`. See also [`Fit::all_genes`](crate::Fit::all_genes).
    #[serde(rename = "candidates")]
    pub tested: Vec<Gene>,
    /// The intercept of the regression of the weighted sum on cell quality.
    pub offset: f64,
    /// Its slope.
    pub quality_slope: f64,
    /// The share of the variance that the score explains: with modules or in niches, that of the expressed genes
    /// between units; otherwise, that of the features between cells.
    #[serde(deserialize_with = "mcp_core::nullable::number")]
    pub variance_explained: f64,
    /// The share of the genes' signal that is other cell types' RNA: ambient, or assigned to a neighbouring
    /// cell. NaN where it cannot be measured, as in samples whose values can be negative.
    #[serde(deserialize_with = "mcp_core::nullable::number")]
    pub contamination: f64,
    /// For each other member: the mixed model of its variate scores on this type's sample means of
    /// its own. These reuse the samples that defined the program, so they are optimistic.
    pub links: Vec<PartnerTest>,
    /// For the [first genes](Self::top_genes) of the signature: their mean in each of [`Program::ordered_units`], as
    /// z-scores. NaN where the type is absent.
    #[serde(deserialize_with = "mcp_core::nullable::lists")]
    pub top_gene_means: Vec<Vec<f64>>,
    #[serde(default)]
    pub(crate) all_genes: Option<super::all_genes::AllGenes>,
}

impl Part {
    /// The genes of the signature, best first.
    pub fn signature(&self) -> impl Iterator<Item = &Gene> {
        self.tested.iter().filter(|gene| gene.in_signature)
    }

    /// The first ten genes of the signature, and further ones to make three of each direction, with their means.
    pub fn top_genes(&self) -> impl Iterator<Item = (&Gene, &Vec<f64>)> {
        let mut is_shown = crate::genes::shown::is_shown();
        self.signature().filter(move |gene| is_shown(gene)).zip(&self.top_gene_means)
    }

    /// The genes that contribute to the score.
    pub fn weighted(&self) -> impl Iterator<Item = &Gene> {
        self.tested.iter().filter(|gene| gene.weight > 0.0)
    }

    /// The signature or, if there is none, the genes of the score, which are then only leads. Best first.
    pub fn leading_genes(&self) -> impl Iterator<Item = &Gene> {
        let has_signature = self.signature().next().is_some();
        self.signature().chain(self.weighted().filter(move |_| !has_signature))
    }

    /// Whether its cells have scores.
    pub fn is_scored(&self) -> bool {
        self.weighted().next().is_some()
    }

    /// Reverses the program's arbitrary sign.
    pub(crate) fn flip(&mut self) {
        (self.offset, self.quality_slope) = (-self.offset, -self.quality_slope);
        self.top_gene_means.iter_mut().for_each(|means| means.reverse());
        if let Some(all) = &mut self.all_genes {
            all.flip();
        }
        for gene in &mut self.tested {
            (gene.direction, gene.correlation) =
                (Direction::of(-gene.correlation), -gene.correlation);
            gene.partners.iter_mut().for_each(|partner| partner.effect.estimate *= -1.0);
        }
    }
}

/// Whether a gene rises or falls with its program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// It rises.
    Up,
    /// It falls.
    Down,
}

impl Direction {
    pub(crate) fn of(value: f64) -> Self {
        if value > 0.0 { Self::Up } else { Self::Down }
    }

    /// 1 or -1.
    pub fn sign(self) -> f64 {
        if self == Self::Up { 1.0 } else { -1.0 }
    }
}

impl std::fmt::Display for Direction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(if *self == Self::Up { "up" } else { "down" })
    }
}

/// A tested gene of a program in one cell type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gene {
    /// Its name.
    pub name: String,
    /// Which of the matrix's genes with this name it is, from 0.
    pub occurrence: usize,
    /// Whether it rises or falls with the program.
    pub direction: Direction,
    /// Its partial correlation with its own cell type's variate score: with modules over samples, given the
    /// private factors; otherwise Spearman's over cells.
    pub correlation: f64,
    /// Its test against each other member type where one was possible.
    pub partners: Vec<PartnerTest>,
    /// The share of the other member types that support it.
    pub support: f64,
    /// With modules or in niches, minus log10 of its p-value. Otherwise, minus log10 of the partners' combined adjusted
    /// p-values, which ranks genes and is no p-value:
    /// the tests reuse the samples that defined the program.
    pub rank_score: f64,
    /// Whether it is in the signature.
    pub in_signature: bool,
    /// For a gene of the signature: the share of refits to half of the donors in which it still
    /// follows the other cell types. `None` for the published method, or without resampling.
    pub stability: Option<f64>,
    /// Its weight in the score, never negative.
    pub weight: f64,
    /// The mean of its normalised values in this cell type.
    pub mean: f64,
    /// Their standard deviation.
    pub sd: f64,
}

impl Gene {
    /// A gene with its correlation, and the mean and standard deviation of its values.
    pub(crate) fn untested(
        name: String,
        occurrence: usize,
        correlation: f64,
        (mean, sd): (f64, f64),
    ) -> Self {
        Self {
            name,
            occurrence,
            direction: Direction::of(correlation),
            correlation,
            partners: Vec::new(),
            support: 0.0,
            rank_score: 0.0,
            in_signature: false,
            stability: None,
            weight: 0.0,
            mean,
            sd,
        }
    }
}

/// The test of another cell type's scores on the unit means of a gene or a score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PartnerTest {
    /// The other cell type.
    pub cell_type: String,
    /// The outcome.
    pub effect: crate::Effect,
}
