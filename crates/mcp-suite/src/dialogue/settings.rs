use std::collections::BTreeMap;

use mcp_core::{ColumnChoice, Error, Seed};
use mcp_expr::{Design, Scale};
use mcp_pmd::Sparsity;
use mcp_programs::{Preset, Rules, rules::FeatureKind};
use serde::{Deserialize, Serialize};

/// The settings of DIALOGUE. Start from the default and change fields, or deserialise them; an
/// unknown key is an error.
///
/// ```
/// let settings = mcp_suite::dialogue::Settings::default().with(|settings| settings.cell_types = vec!["B".into(), "7".into()]);
/// assert_eq!(settings, toml::from_str(r#"cell_types = ["B", 7]"#)?);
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
    #[serde(deserialize_with = "mcp_core::labels::list")]
    pub cell_types: Vec<String>,
    /// New cell types, each with the labels that it replaces.
    pub merge: BTreeMap<String, Vec<String>>,
    /// Makes the units niches within each sample, which is then a slide.
    pub niches: Option<super::NicheSettings>,
    /// Samples, slides or donors to leave out of the fit, and to test it on.
    #[serde(deserialize_with = "mcp_core::labels::list")]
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
    /// The column of `var` that names the genes. By default one such as `feature_name`, if the index holds ids; an empty name means the index.
    pub gene_names: Option<String>,
    /// The scale of the values; by default it is recognised.
    pub scale: Option<Scale>,
    /// Genes to keep out of features and signatures. A final `*` matches any ending.
    pub exclude_genes: Vec<String>,
    /// An embedding to use as the features.
    pub embedding: Option<String>,
    /// Given genes by cell type. Their score replaces that type's features, so programs start from
    /// them; giving them for every type tests them as a program.
    pub signatures: BTreeMap<String, mcp_core::SignedGenes>,
    /// The features to compute when there is no embedding; modules, or PCs when published.
    pub features: Option<FeatureKind>,
    /// The only genes to make features of; all if empty. Signatures may still have any gene.
    pub feature_genes: Vec<String>,
    /// Variable genes per cell type, for features other than modules; 2,000, and at most 20,000.
    pub variable_genes: usize,
    /// The most modules or principal components per cell type; 30, and at most 500.
    pub components: usize,
    /// Whether to keep only the features that differ between samples; true.
    pub filter_features: bool,
    /// The cell types that a sample must have to be used; 2, or all when published.
    pub min_types: Option<usize>,
    /// The most programs to look for; 5.
    pub programs: usize,
    /// The bound on the features' weights: `"adaptive"`, `"tuned"` or a fraction. By default a
    /// program takes one module from each type; for other features it is adaptive, or 0.5 when published.
    pub sparsity: Option<Sparsity>,
    /// Permutations per test; 999, and for modules more while a verdict is close; or 99 when published.
    pub permutations: Option<usize>,
    /// The level of the tests of programs and members; 0.05, or 0.1 when published.
    pub alpha: Option<f64>,
    /// Whether the default preset also searches each pair of cell types; true.
    pub pairwise: bool,
    /// Refits that measure the genes' stability; 30. Zero skips them, and the cross-validation.
    pub resamples: usize,
    /// A column to test against the programs, in [`Pipeline::results`](super::Pipeline::results).
    pub phenotype: Option<String>,
    /// Further columns to test in the same way.
    pub phenotypes: Vec<String>,
    /// The reference class of some columns; by default a column's first.
    pub reference: BTreeMap<String, String>,
    /// The column of the samples' times, over which programs are followed. By default `time`, if it holds
    /// numbers; an empty name means none.
    pub time: Option<String>,
    /// The seed of the permutations; 0.
    pub seed: Seed,
    /// Megabytes for transposed copies of the matrix; 256, or 1,536 if it is read from disk.
    /// It does not affect results.
    pub memory_mb: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        let rules = Rules::default();
        Self {
            preset: Preset::default(),
            cell_type: "cell_type".into(),
            sample: "sample".into(),
            cell_types: Vec::new(),
            merge: BTreeMap::new(),
            niches: None,
            held_out: Vec::new(),
            donor: None,
            batch: None,
            classes: Vec::new(),
            numbers: Vec::new(),
            quality: None,
            covariates: Vec::new(),
            layer: None,
            gene_names: None,
            scale: None,
            exclude_genes: Vec::new(),
            embedding: None,
            signatures: BTreeMap::new(),
            features: None,
            variable_genes: rules.features.variable_genes,
            components: rules.features.components,
            filter_features: rules.views.filter,
            min_types: None,
            programs: rules.search.settings.components,
            sparsity: None,
            permutations: None,
            alpha: None,
            pairwise: rules.search.settings.pairwise,
            resamples: rules.resampling.halves,
            phenotype: None,
            phenotypes: Vec::new(),
            reference: BTreeMap::new(),
            time: None,
            feature_genes: Vec::new(),
            seed: rules.search.settings.seed,
            memory_mb: None,
        }
    }
}

impl Settings {
    /// The settings that reproduce the authors' R package.
    pub fn published() -> Self {
        Self { preset: Preset::Published, ..Self::default() }
    }

    /// These settings after a change, so that they can be built in one expression.
    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// Asks a file for the layer and the embeddings that these settings need.
    #[cfg(feature = "io")]
    pub fn select(&self, mut file: mcp_io::CellFile) -> mcp_io::CellFile {
        match self.niches.as_ref().map(|niches| &niches.coordinates[..]) {
            Some([]) => {
                for name in super::NicheSettings::USUAL_EMBEDDINGS {
                    file = file.embedding_if_present(name);
                }
            }
            Some([name]) => file = file.embedding(name),
            _ => {}
        }
        if let Some(layer) = &self.layer {
            file = file.layer(layer);
        }
        if let Some(embedding) = &self.embedding {
            file = file.embedding(embedding);
        }
        self.gene_names.iter().fold(file.sample_column(&self.sample), mcp_io::CellFile::gene_names)
    }

    /// The preset's rules, with these settings' values in them.
    pub fn rules(&self) -> Result<Rules, Error> {
        let mut rules = Rules::of(self.preset);
        let has_one_source = self.embedding.is_none() || self.features.is_none();
        rules.features.kind = self.features.unwrap_or(rules.features.kind);
        Error::check_setting(
            "features",
            rules.features.kind,
            has_one_source,
            "left out when `embedding` is set",
        )?;
        rules.features.variable_genes = self.variable_genes;
        rules.features.components = self.components;
        rules.features.genes = self.feature_genes.clone();
        rules.features.embedding = self.embedding.clone();
        rules.features.signatures = self.signatures.clone();
        rules.views.filter = self.filter_features;
        rules.views.min_types = self.min_types.unwrap_or(rules.views.min_types);
        rules.resampling.halves = self.resamples;

        rules.search.matches_modules &= self.sparsity.is_none();
        let search = &mut rules.search.settings;
        search.components = self.programs;
        search.pairwise = self.pairwise;
        search.seed = self.seed;
        if self.permutations.is_some() {
            search.most_permutations = 0;
        }
        search.sparsity = self.sparsity.unwrap_or(search.sparsity);
        search.permutations = self.permutations.unwrap_or(search.permutations);
        search.alpha = self.alpha.unwrap_or(search.alpha);
        Ok(rules)
    }

    /// `phenotype` and `phenotypes` together.
    pub fn all_phenotypes(&self) -> Vec<String> {
        let further = self.phenotypes.iter().filter(|&name| Some(name) != self.phenotype.as_ref());
        self.phenotype.iter().chain(further).cloned().collect()
    }

    /// The columns, cell types and genes that these settings name.
    pub fn design(&self) -> Design {
        let mut design = Design::default();
        design.cell_type = Some(self.cell_type.clone()).into();
        design.sample = if self.sample == "sample" {
            ColumnChoice::ByName
        } else {
            Some(self.sample.clone()).into()
        };
        design.cell_types = self.cell_types.clone();
        design.merge = self.merge.clone();
        design.exclude_samples = self.held_out.clone();
        design.donor = self.donor.clone().into();
        design.batch = self.batch.clone().into();
        design.phenotype = self.all_phenotypes().into_iter().next();
        design.references = self.reference.clone();
        design.classes = self.classes.clone();
        design.numbers = self.numbers.clone();
        design.quality = self.quality.clone();
        design.covariates = self.covariates.clone();
        design.exclude_genes = self.exclude_genes.clone();
        design.scale = self.scale;
        design.memory_mb = self.memory_mb;
        design
    }
}
