use std::collections::BTreeMap;

use mcp_core::{Error, Seed};
use mcp_expr::{Design, Scale};
use mcp_pmd::Sparsity;
use mcp_programs::Preset;
use serde::{Deserialize, Serialize};

/// What programs are sought in, unless an embedding is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FeatureKind {
    /// Each cell type's principal components, turned by varimax to follow modules of genes.
    RotatedPcs,
    /// Each cell type's principal components.
    Pcs,
    /// The z-scored variable genes themselves.
    Genes,
}

/// The settings of DIALOGUE. Start from the default and change fields, or deserialise them; an
/// unknown key is an error.
///
/// ```
/// let mut settings = mcp_suite::dialogue::Settings::default();
/// settings.cell_types = vec!["B".into(), "NK cells".into()];
/// assert_eq!(settings, toml::from_str(r#"cell_types = ["B", "NK cells"]"#)?);
/// # Ok::<(), toml::de::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The version of the method.
    pub preset: Preset,
    /// The column of cell types; `cell_type`.
    pub cell_type: String,
    /// The column of samples; `sample`, or a column with another usual name if there is none.
    pub sample: String,
    /// The cell types to use; all if empty.
    pub cell_types: Vec<String>,
    /// New cell types, each with the labels that it replaces.
    pub merge: BTreeMap<String, Vec<String>>,
    /// Makes the units niches within each sample, which is then a slide.
    pub niches: Option<super::NicheSettings>,
    /// Samples or slides to leave out of the fit. [`Pipeline::validate`](super::Pipeline::validate) tests it on such slides.
    pub held_out: Vec<String>,
    /// The column of donors. By default one with a usual name, such as `donor_id` or `patient`; an
    /// empty name means none.
    pub donor: Option<String>,
    /// The column of batches to adjust for. By default one with a usual name, if its levels hold
    /// several samples; an empty name means none.
    pub batch: Option<String>,
    /// Covariates or phenotypes to read as classes, whatever they hold.
    pub classes: Vec<String>,
    /// Covariates or phenotypes to read as numbers, however few values they take.
    pub numbers: Vec<String>,
    /// The column of cell quality; by default it is computed from the matrix.
    pub quality: Option<String>,
    /// Columns of cells or samples to adjust for.
    pub covariates: Vec<String>,
    /// The layer of the file to read, or `raw`; by default `X`.
    pub layer: Option<String>,
    /// The scale of the values; by default it is recognised.
    pub scale: Option<Scale>,
    /// Genes to keep out of features and signatures. A final `*` matches any ending.
    pub exclude_genes: Vec<String>,
    /// An embedding to use as the features.
    pub embedding: Option<String>,
    /// Given genes by cell type. Their score replaces that type's features, so programs start from
    /// them; giving them for every type tests them as a program.
    pub signatures: BTreeMap<String, mcp_core::SignedGenes>,
    /// The features to compute when there is no embedding; rotated PCs, or PCs when published.
    pub features: Option<FeatureKind>,
    /// Variable genes per cell type; 2,000, and at most 20,000.
    pub variable_genes: usize,
    /// Principal components per cell type; 30, and at most 500.
    pub components: usize,
    /// Whether to keep only the features that differ between samples; true.
    pub filter_features: bool,
    /// The cell types that a sample must have to be used; 2, or all when published.
    pub min_types: Option<usize>,
    /// The most programs to look for; 5.
    pub programs: usize,
    /// The bound on the features' weights: `"adaptive"`, `"tuned"` or a fraction; adaptive, or 0.5 when published.
    pub sparsity: Option<Sparsity>,
    /// Permutations per test; 999, or 99 when published.
    pub permutations: Option<usize>,
    /// The level of the tests of programs and members; 0.05, or 0.1 when published.
    pub alpha: Option<f64>,
    /// Whether the default preset also searches each pair of cell types; true.
    pub pairwise: bool,
    /// Refits that measure the genes' stability; 30. Zero skips them, and the cross-validation.
    pub resamples: usize,
    /// A column to test against the programs, in [`Pipeline::results`](super::Pipeline::results).
    pub phenotype: Option<String>,
    /// The seed of the permutations; 0.
    pub seed: Seed,
    /// Megabytes for transposed copies of the matrix; 256, or 1,536 if it is read from disk.
    /// It does not affect results.
    pub memory_mb: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        let Design {
            cell_type,
            sample,
            cell_types,
            merge,
            donor,
            quality,
            covariates,
            exclude_genes,
            scale,
            memory_mb,
            ..
        } = Design::default();
        let mcp_pmd::Settings { components: programs, pairwise, seed, .. } =
            mcp_pmd::Settings::default();
        Self {
            preset: Preset::Default,
            cell_type,
            sample,
            cell_types,
            merge,
            donor,
            quality,
            covariates,
            layer: None,
            batch: None,
            classes: Vec::new(),
            numbers: Vec::new(),
            niches: None,
            held_out: Vec::new(),
            scale,
            exclude_genes,
            embedding: None,
            signatures: BTreeMap::new(),
            min_types: None,
            resamples: 30,
            phenotype: None,
            features: None,
            variable_genes: 2000,
            components: 30,
            filter_features: true,
            programs,
            sparsity: None,
            permutations: None,
            alpha: None,
            pairwise,
            seed,
            memory_mb,
        }
    }
}

impl Settings {
    /// The settings that reproduce the authors' R package.
    pub fn published() -> Self {
        Self { preset: Preset::Published, ..Self::default() }
    }

    /// Asks a file for the layer and the embeddings that these settings need.
    #[cfg(feature = "io")]
    pub fn select(&self, file: mcp_io::CellFile) -> mcp_io::CellFile {
        use mcp_io::CellFile;
        let file = match self.niches.as_ref().map(|niches| &niches.coordinates[..]) {
            Some([]) => super::niches::USUAL_EMBEDDINGS
                .into_iter()
                .fold(file, CellFile::embedding_if_present),
            Some([name]) => file.embedding(name),
            _ => file,
        };
        self.embedding
            .iter()
            .fold(self.layer.iter().fold(file, CellFile::layer), CellFile::embedding)
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        Error::check_setting("programs", self.programs, self.programs >= 1, "at least 1")?;
        Error::check_setting(
            "variable_genes",
            self.variable_genes,
            (1..=20_000).contains(&self.variable_genes),
            "from 1 to 20,000",
        )?;
        Error::check_setting(
            "components",
            self.components,
            (1..=500).contains(&self.components),
            "from 1 to 500",
        )?;
        Error::check_setting(
            "resamples",
            self.resamples,
            self.resamples <= 10_000,
            "at most 10,000",
        )?;
        self.averaging().check()?;
        self.averaging().check_niches(self.niches.is_some())?;
        self.niches.iter().try_for_each(super::NicheSettings::check)?;
        let donor = self.donor.as_deref().unwrap_or_default();
        Error::check_setting(
            "donor",
            donor,
            donor.is_empty() || self.preset != Preset::Published,
            "left out with the published preset, which ignores donors",
        )?;
        let one_source = self.embedding.is_none() || self.features.is_none();
        Error::check_setting(
            "features",
            self.feature_kind(),
            one_source,
            "left out when `embedding` is set",
        )?;
        match self.preset {
            Preset::Published => mcp_pmd::published::check(&self.search()).map(drop),
            _ => self.search().check(),
        }
    }

    pub(super) fn feature_kind(&self) -> FeatureKind {
        self.features.unwrap_or(if self.preset == Preset::Published {
            FeatureKind::Pcs
        } else {
            FeatureKind::RotatedPcs
        })
    }

    pub(super) fn averaging(&self) -> mcp_programs::Averaging {
        let mut averaging = mcp_programs::Averaging::default();
        (averaging.preset, averaging.filter, averaging.min_types) =
            (self.preset, self.filter_features, self.min_types);
        averaging
    }

    pub(super) fn design(&self) -> Design {
        let (all, mut design) = (self.clone(), Design::default());
        (design.cell_type, design.sample, design.cell_types, design.merge) =
            (all.cell_type, all.sample, all.cell_types, all.merge);
        (design.donor, design.quality, design.covariates) =
            (all.donor, all.quality, all.covariates);
        (design.batch, design.phenotype) = (all.batch, all.phenotype);
        (design.classes, design.numbers) = (all.classes, all.numbers);
        if self.preset == Preset::Published {
            design.donor = Some(String::new());
            design.batch.get_or_insert_default();
        }
        design.exclude_samples = all.held_out;
        (design.exclude_genes, design.scale, design.memory_mb) =
            (all.exclude_genes, all.scale, all.memory_mb);
        design
    }

    pub(super) fn search(&self) -> mcp_pmd::Settings {
        let mut search = if self.preset == Preset::Published {
            mcp_pmd::Settings::published()
        } else {
            mcp_pmd::Settings::default()
        };
        (search.components, search.pairwise, search.seed) =
            (self.programs, self.pairwise, self.seed);
        search.sparsity = self.sparsity.unwrap_or(search.sparsity);
        search.permutations = self.permutations.unwrap_or(search.permutations);
        search.alpha = self.alpha.unwrap_or(search.alpha);
        search
    }
}
