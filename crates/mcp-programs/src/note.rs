use std::fmt;

use mcp_core::quoted;
use serde::{Deserialize, Serialize};

/// Something that a reader of a result should know, such as what was left out. It displays as a
/// sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Note {
    /// Something was done in reading the cells.
    FromInput {
        /// What.
        sentence: String,
    },
    /// A cell type was left out, because too few samples have it.
    RareType {
        /// The cell type.
        cell_type: String,
        /// The samples that have it beside another type.
        samples: usize,
        /// The least that will do.
        needed: usize,
    },
    /// A cell type was left out, because it has only a handful of cells.
    TinyType {
        /// The cell type.
        cell_type: String,
        /// Its cells.
        cells: usize,
        /// The samples that need some of them.
        samples: usize,
        /// How many each of those needs.
        needed: usize,
    },
    /// Adjusting for batches removed variation that the cell types share.
    BatchVariation {
        /// The share of the variance between samples that the batches explain, averaged over the types.
        share: f64,
        /// The share that random groups would.
        by_chance: f64,
        /// The types in which it is over twice that, or over half way from that to all.
        cell_types: Vec<String>,
    },
    /// New cells' values were converted to the scale of the fit.
    Converted {
        /// What they were.
        from: mcp_expr::Encoding,
        /// What they became.
        to: mcp_expr::Encoding,
    },
    /// New cells lack the fit's measure of quality, so scores were adjusted for their own.
    OtherQuality,
    /// The fit does not record the scale of its values, so that of new cells could not be checked.
    ScaleUnchecked,
    /// A cell type was left out, because none of its features differs between samples.
    NoFeatures {
        /// The cell type.
        cell_type: String,
    },
    /// Features were left out, because they are constant once confounders are removed.
    ConstantFeatures {
        /// The cell type.
        cell_type: String,
        /// The features.
        features: Vec<String>,
    },
    /// Genes were left out, because they are detected in a cell type but do not vary in it.
    ConstantGenes {
        /// The cell type.
        cell_type: String,
        /// The genes.
        genes: Vec<String>,
    },
    /// Samples lack a cell type.
    TypeMissing {
        /// The cell type.
        cell_type: String,
        /// The samples.
        samples: Vec<String>,
    },
    /// Samples were left out of the search, because they lack cell types.
    SamplesLeftOut {
        /// The samples.
        samples: Vec<String>,
    },
    /// Not every niche holds enough cell types to enter the search.
    Niches {
        /// The niches that do.
        used: usize,
        /// All niches.
        niches: usize,
    },
    /// Samples have one cell of a type, and were left out of its genes' tests against other types.
    SingleCells {
        /// The cell type.
        cell_type: String,
        /// The samples.
        samples: Vec<String>,
    },
    /// A cell type has so few cells per sample that its averages are noisy.
    FewCells {
        /// The cell type.
        cell_type: String,
        /// The median number of its cells in the samples that have any.
        median: usize,
    },
    /// The features and samples allow fewer programs than were asked for.
    FewerCandidates {
        /// The setting.
        asked: usize,
        /// The number that exist.
        found: usize,
    },
    /// Every candidate is reported, so there may be more programs.
    CapReached {
        /// The setting.
        programs: usize,
    },
    /// Samples differ from the others in most genes of most cell types.
    OutlyingSamples {
        /// The samples.
        samples: Vec<String>,
    },
    /// Genes follow a program, but were kept out of a signature as other cell types' RNA.
    AmbientGenes {
        /// The program.
        program: String,
        /// Each cell type that has such genes, with their number.
        counts: Vec<(String, usize)>,
    },
    /// A program is mostly a shift in the mix of a cell type's subtypes.
    SubtypeShift {
        /// The program.
        program: String,
        /// The cell type.
        cell_type: String,
        /// The column of subtypes.
        column: String,
        /// The share of the score's variance between samples that their mix explains.
        share: f64,
    },
    /// Some mixed models estimated a variance as zero.
    SingularFits {
        /// How many did.
        singular: usize,
        /// The number of fits.
        fits: usize,
    },
    /// The sweeps of a program's fit ran out.
    SearchNotConverged {
        /// The program.
        program: String,
    },
    /// The search for the variances did not converge in some mixed models.
    TestsNotConverged {
        /// How many.
        failed: usize,
        /// The number of fits.
        fits: usize,
    },
    /// Too few genes follow a program in a cell type to score its cells.
    NoScore {
        /// The program.
        program: String,
        /// The cell type.
        cell_type: String,
    },
    /// No gene passed the tests in some member types, so their scores rest on unsupported genes.
    NoSignatures {
        /// The program.
        program: String,
        /// The cell types.
        cell_types: Vec<String>,
    },
    /// Cell types were left out, because too few niches have them.
    RareInNiches {
        /// The cell types.
        cell_types: Vec<String>,
        /// The niches that must have one beside another type.
        needed: usize,
    },
    /// The same as [`NoSignatures`](Self::NoSignatures) for one type, as fits of format version 1 hold it.
    NoSignature {
        /// The program.
        program: String,
        /// The cell type.
        cell_type: String,
    },
    /// A cell type does not express some of the genes given for it.
    GivenGenesMissing {
        /// The cell type.
        cell_type: String,
        /// The genes.
        genes: Vec<String>,
    },
    /// Entries of `exclude_genes` match no gene.
    UnmatchedExclusions {
        /// The entries.
        names: Vec<String>,
    },
    /// New cells lack genes of the scores, which were taken to be at their mean.
    MissingGenes {
        /// The genes.
        genes: Vec<String>,
    },
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FromInput { sentence } => f.write_str(sentence),
            Self::RareType { cell_type, samples, needed } => write!(
                f,
                "{cell_type:?} was left out: {samples} samples have it, and {needed} are needed."
            ),
            Self::TinyType { cell_type, cells, samples, needed } => write!(
                f,
                "{cell_type:?} was left out: it has {cells} cells, and {samples} samples with {needed} each are needed."
            ),
            Self::BatchVariation { share, by_chance, cell_types } => {
                write!(
                    f,
                    "Adjusting for the batches removed {:.0}% of the variation between samples, where random groups would take {:.0}%. ",
                    100.0 * share,
                    100.0 * by_chance
                )?;
                match cell_types.len() {
                    0 | 1 => write!(f, "Little shared variation went with it."),
                    _ => write!(
                        f,
                        "Variation shared by {} went with it, as would any program that follows the batches; `batch = \"\"` keeps it.",
                        quoted(cell_types)
                    ),
                }
            }
            Self::Converted { from, to } => {
                write!(f, "The values were converted from {from} to the fit's {to}.")
            }
            Self::OtherQuality => write!(
                f,
                "The cells lack the fit's measure of quality, so their scores were adjusted for their own."
            ),
            Self::ScaleUnchecked => write!(
                f,
                "This fit does not record the scale of its values; the scores are right only if the new cells were normalised in the same way."
            ),
            Self::NoFeatures { cell_type } => write!(
                f,
                "{cell_type:?} was left out: none of its features differs between samples."
            ),
            Self::ConstantFeatures { cell_type, features } => {
                write!(f, "Constant features of {cell_type:?} were left out: {}.", quoted(features))
            }
            Self::ConstantGenes { cell_type, genes } => {
                write!(f, "Constant genes of {cell_type:?} were left out: {}.", quoted(genes))
            }
            Self::TypeMissing { cell_type, samples } => {
                write!(f, "{cell_type:?} is missing from samples {}.", quoted(samples))
            }
            Self::SamplesLeftOut { samples } => write!(
                f,
                "Samples that lack cell types were left out of the search: {}.",
                quoted(samples)
            ),
            Self::Niches { used, niches } => write!(
                f,
                "{used} of {niches} niches hold enough of the cell types to enter the search."
            ),
            Self::SingleCells { cell_type, samples } => write!(
                f,
                "The tests of genes against other types leave out samples with one cell of {cell_type:?}: {}.",
                quoted(samples)
            ),
            Self::FewCells { cell_type, median } => write!(
                f,
                "A typical sample has only {median} cells of {cell_type:?}, so its averages are noisy."
            ),
            Self::FewerCandidates { asked, found } => {
                write!(f, "{asked} programs were asked for, but the data allow only {found}.")
            }
            Self::CapReached { programs } => write!(
                f,
                "All {programs} candidates are reported, so there may be more programs; raise `programs` to look for them."
            ),
            Self::OutlyingSamples { samples } => write!(
                f,
                "These samples differ from the others in most genes of most cell types, and were given less weight: {}. Check how they were handled.",
                quoted(samples)
            ),
            Self::AmbientGenes { program, counts } => {
                let counts: Vec<String> = counts
                    .iter()
                    .map(|(cell_type, count)| format!("{count} in {cell_type:?}"))
                    .collect();
                write!(
                    f,
                    "Genes that look like other cell types' RNA were kept out of {program}: {}. The table `all_genes` marks them.",
                    counts.join(", ")
                )
            }
            Self::SubtypeShift { program, cell_type, column, share } => write!(
                f,
                "In {cell_type:?}, {program} is mostly a shift in the mix of the subtypes in column {column:?}, which explains {:.0}% of its variance between samples.",
                100.0 * share
            ),
            Self::SingularFits { singular, fits } => write!(
                f,
                "{singular} of {fits} mixed models estimate a variance as zero, which is common and needs no action."
            ),
            Self::SearchNotConverged { program } => write!(
                f,
                "The weights of {program} had not converged when the sweeps ran out, so they are approximate."
            ),
            Self::TestsNotConverged { failed, fits } => write!(
                f,
                "{failed} of {fits} mixed models did not converge, so their p-values are approximate."
            ),
            Self::NoScore { program, cell_type } => {
                write!(f, "Too few genes follow {program} in {cell_type:?} to score its cells.")
            }
            Self::NoSignatures { program, cell_types } => write!(
                f,
                "No gene of {program} passes the tests in {}; its score there is weak evidence.",
                quoted(cell_types)
            ),
            Self::RareInNiches { cell_types, needed } => write!(
                f,
                "Types that lie beside another in fewer than {needed} niches were left out: {}.",
                quoted(cell_types)
            ),
            Self::NoSignature { program, cell_type } => write!(
                f,
                "No gene of {program} passes the tests in {cell_type:?}; its score there is weak evidence."
            ),
            Self::GivenGenesMissing { cell_type, genes } => write!(
                f,
                "{cell_type:?} does not express these genes of `signatures`: {}.",
                quoted(genes)
            ),
            Self::UnmatchedExclusions { names } => {
                write!(f, "These entries of `exclude_genes` match no gene: {}.", quoted(names))
            }
            Self::MissingGenes { genes } => {
                write!(f, "The cells lack {} genes of the scores: {}.", genes.len(), quoted(genes))
            }
        }
    }
}
