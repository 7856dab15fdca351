//! The per-cell features of each cell type, in which programs are sought.

use std::sync::Arc;

use mcp_core::{
    Progress,
    linalg::{Operand, add_scaled, column, columns},
};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{
    Cohort, Error, ScaledGenes,
    modules::{ModuleRules, Modules},
    pca,
    unit_expression::{ExpressionRules, UnitExpression},
    variable_genes,
    varimax::varimax,
};

/// One cell type's cells x features matrix, with the cells in the order of
/// [`CellType::rows`](crate::CellType::rows). Clones share the values.
#[derive(Clone, Debug)]
pub struct Features {
    names: Vec<String>,
    values: Arc<Values>,
}

#[derive(Clone, Debug)]
enum Values {
    Dense(DMatrix<f64>),
    Signature(crate::OverallExpression),
    Components(pca::Components),
    Genes(ScaledGenes),
    /// With each cell's unit.
    Modules(Arc<[usize]>, Box<ModuleFeatures>),
}

/// What [`modules`] are made of.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModuleFeatures {
    /// The type's genes in each sample.
    pub expression: UnitExpression,
    /// Their modules, in all the samples.
    pub modules: Modules,
    most: usize,
    rules: ModuleRules,
}

impl ModuleFeatures {
    /// A weighted sum of the modules in single cells, up to a constant: the columns of the matrix, each
    /// with the factor of its normalised value. [`Cohort::weighted_sums`] scores the cells by these.
    pub fn terms(&self, weights: &[f64]) -> Vec<(usize, f64)> {
        let mut loadings = vec![0.0; self.expression.genes().len()];
        for (module, &weight) in columns(&self.modules.loadings).zip(weights) {
            add_scaled(&mut loadings, weight, module);
        }
        let genes = self.expression.genes().iter().zip(self.expression.sds()).zip(loadings);
        genes
            .filter(|&(_, loading)| loading != 0.0)
            .map(|((&gene, sd), loading)| (gene, loading / sd))
            .collect()
    }

    /// The modules of some of the samples, found anew in the same way.
    pub fn refit(&self, is_wanted: impl Fn(usize) -> bool) -> Result<Modules, Error> {
        Modules::find(self.expression.residuals(is_wanted), self.most, &self.rules)
    }
}

impl Features {
    /// Features that the caller computed.
    pub fn new(names: Vec<String>, values: DMatrix<f64>) -> Result<Self, Error> {
        mcp_core::Error::check_length("the list of feature names", names.len(), values.ncols())?;
        mcp_core::Error::check_finite("the matrix of features", &values)?;
        Ok(Self { names, values: Arc::new(Values::Dense(values)) })
    }

    /// The features' names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// For a [`signature`], its genes that could not be used.
    pub fn missing_genes(&self) -> &[String] {
        if let Values::Signature(signature) = &*self.values { &signature.missing } else { &[] }
    }

    /// For [`modules`], their genes and their scores in the samples.
    pub fn as_modules(&self) -> Option<&ModuleFeatures> {
        if let Values::Modules(_, modules) = &*self.values { Some(modules) } else { None }
    }

    /// The number of cells.
    pub fn cells(&self) -> usize {
        match &*self.values {
            Values::Dense(values) | Values::Components(pca::Components { scores: values, .. }) => {
                values.nrows()
            }
            Values::Modules(units, _) => units.len(),
            Values::Genes(genes) => genes.panel.cells(),
            Values::Signature(signature) => signature.scores.len(),
        }
    }

    /// For each cell, the weighted sum of some features. A feature that does not exist counts as zero.
    pub fn combine(&self, weights: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
        match &*self.values {
            Values::Genes(genes) => genes.combine(weights),
            Values::Signature(signature) => {
                let weight: f64 = weights
                    .into_iter()
                    .filter(|&(feature, _)| feature == 0)
                    .map(|(_, weight)| weight)
                    .sum();
                signature.scores.iter().map(|score| weight * score).collect()
            }
            Values::Modules(units, found) => {
                let Modules { scores, residuals, .. } = &found.modules;
                let mut of_units = vec![0.0; found.expression.values().nrows()];
                for (module, weight) in
                    weights.into_iter().filter(|&(module, _)| module < scores.ncols())
                {
                    for (row, score) in column(scores, module).iter().enumerate() {
                        of_units[residuals.units[row]] += weight * score / residuals.roots[row];
                    }
                }
                units.iter().map(|&unit| of_units[unit]).collect()
            }
            Values::Dense(values) | Values::Components(pca::Components { scores: values, .. }) => {
                let mut sums = vec![0.0; values.nrows()];
                for (feature, weight) in weights
                    .into_iter()
                    .filter(|&(feature, weight)| feature < values.ncols() && weight != 0.0)
                {
                    add_scaled(&mut sums, weight, column(values, feature));
                }
                sums
            }
        }
    }

    /// Turns [`principal_components`] by varimax, so that each follows one module of genes and a
    /// sparse combination can pick out a module. Other features are returned as they are.
    ///
    /// The components that stand above noise become `RC1`, `RC2`, ...; the space that they span,
    /// and distances in it, are unchanged.
    pub fn rotated(mut self) -> Result<Self, Error> {
        let Values::Components(pca::Components { scores, signal_loadings }) = &*self.values else {
            return Ok(self);
        };
        let mut scores = scores.clone();
        let (cells, count) = (scores.nrows(), signal_loadings.ncols());
        let leading = Operand::from_columns(&scores.as_slice()[..cells * count], cells, count);
        let turned = leading.times(Operand::of(&varimax(signal_loadings, 500)?));
        scores.columns_mut(0, count).copy_from(&turned);
        (0..count).for_each(|index| self.names[index] = format!("RC{}", index + 1));
        Ok(Self { names: self.names, values: Arc::new(Values::Dense(scores)) })
    }

    /// The share of the features' summed variance that regression on one value per cell explains.
    pub fn variance_explained(&self, values: &[f64]) -> f64 {
        let mut scaled = values.to_vec();
        mcp_core::stats::standardise(&mut scaled);
        mcp_core::linalg::normalise(&mut scaled);
        let (mut explained, mut total) = (0.0, 0.0);
        for column in (0..self.names.len()).map(|feature| self.column(feature)) {
            explained += mcp_core::linalg::dot(&column, &scaled).powi(2);
            total += mcp_core::stats::mean_and_sd(&column).1.powi(2) * (column.len() as f64 - 1.0);
        }
        explained / total
    }

    /// One feature's value in each cell.
    pub fn column(&self, feature: usize) -> Vec<f64> {
        self.combine([(feature, 1.0)])
    }
}

/// Computes the features in which programs are sought, in place of principal components.
pub trait FeatureExtractor: std::fmt::Debug + Send + Sync {
    /// The features of one of the cohort's cell types. [`Cohort::map_panels`] reads its genes.
    fn features(&self, cohort: &Cohort<'_>, cell_type: &crate::CellType)
    -> Result<Features, Error>;
}

/// For each cell type, at most `most` [modules](crate::modules) of genes that differ between samples,
/// named `M1`, `M2`, ... A cell's value is that of its sample, so the matrix is read only once.
/// [`ModuleFeatures::terms`] gives each cell a score of its own.
pub fn modules(
    cohort: &Cohort<'_>,
    most: usize,
    expression: &ExpressionRules,
    rules: &ModuleRules,
) -> Result<Vec<Features>, Error> {
    let progress = Progress::new(cohort.monitor(), "features", cohort.types().len());
    let of_type = |(expression, cell_type): (UnitExpression, &crate::CellType)| {
        progress.step()?;
        let modules = Modules::find(expression.residuals(|_| true), most, rules)?;
        let names = (1..=modules.scores.ncols()).map(|number| format!("M{number}")).collect();
        let found = ModuleFeatures { expression, modules, most, rules: rules.clone() };
        Ok(Features {
            names,
            values: Arc::new(Values::Modules(cell_type.units.clone(), found.into())),
        })
    };
    UnitExpression::of(cohort, expression)?
        .into_par_iter()
        .zip(cohort.types())
        .map(of_type)
        .collect()
}

/// For each cell type, at most `components` principal components of its `genes` most
/// [variable genes](variable_genes), each gene z-scored over the type's cells.
///
/// The components keep their variance. The [crate's example](crate) calls this.
pub fn principal_components(
    cohort: &Cohort<'_>,
    genes: usize,
    components: usize,
) -> Result<Vec<Features>, Error> {
    from_genes(cohort, &variable_genes(cohort, genes)?, |_, scaled| {
        as_components(cohort, &scaled, components)
    })
}

fn as_components(
    cohort: &Cohort<'_>,
    scaled: &ScaledGenes,
    components: usize,
) -> Result<Features, Error> {
    let found = pca::components(scaled, components, cohort.monitor())?;
    Ok(Features {
        names: (1..=found.scores.ncols()).map(|number| format!("PC{number}")).collect(),
        values: Arc::new(Values::Components(found)),
    })
}

fn as_genes(cohort: &Cohort<'_>, genes: &[usize], scaled: ScaledGenes) -> Features {
    let names = genes.iter().map(|&gene| cohort.cells().genes()[gene].clone()).collect();
    Features { names, values: Arc::new(Values::Genes(scaled)) }
}

/// For each cell type, the z-scores of those of the named genes that it has, or at most `components`
/// principal components of them. A type must have one of them.
pub fn of_genes(
    cohort: &Cohort<'_>,
    names: &[String],
    components: Option<usize>,
) -> Result<Vec<Features>, Error> {
    let wanted: std::collections::HashSet<&String> = names.iter().collect();
    let mut chosen = Vec::new();
    for cell_type in cohort.types() {
        let mut genes = cell_type.genes().to_vec();
        genes.retain(|&gene| wanted.contains(&cohort.cells().genes()[gene]));
        let missing = format!("absent from {}", cell_type.name());
        mcp_core::Error::check_setting(
            "feature_genes",
            missing,
            !genes.is_empty(),
            "genes of which every cell type has some",
        )?;
        chosen.push(genes);
    }
    from_genes(cohort, &chosen, |genes, scaled| match components {
        Some(components) => as_components(cohort, &scaled, components),
        None => Ok(as_genes(cohort, genes, scaled)),
    })
}

/// For each cell type, the usages of `factors` non-negative factors of its `genes` most
/// [variable genes](variable_genes), named `NMF1`, `NMF2`, ... Negative values count as zero.
pub fn non_negative_factors(
    cohort: &Cohort<'_>,
    genes: usize,
    factors: usize,
) -> Result<Vec<Features>, Error> {
    mcp_core::Error::check_argument(
        "the number of factors",
        factors,
        (1..=500).contains(&factors),
        "from 1 to 500",
    )?;
    from_genes(cohort, &variable_genes(cohort, genes)?, |_, scaled| {
        Features::new(
            (1..=factors).map(|number| format!("NMF{number}")).collect(),
            crate::nmf::usages(scaled.panel(), factors),
        )
    })
}

/// For each cell type, the z-scores of its `genes` most [variable genes](variable_genes).
pub fn scaled_genes(cohort: &Cohort<'_>, genes: usize) -> Result<Vec<Features>, Error> {
    from_genes(cohort, &variable_genes(cohort, genes)?, |genes, scaled| {
        Ok(as_genes(cohort, genes, scaled))
    })
}

fn from_genes(
    cohort: &Cohort<'_>,
    genes: &[Vec<usize>],
    build: impl Fn(&[usize], ScaledGenes) -> Result<Features, Error> + Sync,
) -> Result<Vec<Features>, Error> {
    let progress = Progress::new(cohort.monitor(), "features", cohort.types().len());
    let requests: Vec<_> = cohort.types().iter().zip(genes.iter().map(Vec::as_slice)).collect();
    cohort.map_panels(&requests, |index, panel| {
        progress.step()?;
        build(&genes[index], ScaledGenes::new(panel))
    })
}

/// For each cell type, its cells' rows of an embedding. Dimension i is named `name[i]`, from 1.
pub fn embedding(cohort: &Cohort<'_>, name: &str) -> Result<Vec<Features>, Error> {
    let all = cohort.cells().embedding(name)?;
    let names: Vec<String> = (1..=all.ncols()).map(|number| format!("{name}[{number}]")).collect();
    let of_type = |rows: &[usize]| {
        let values = all.select_rows(rows);
        match values.iter().position(|value| !value.is_finite()) {
            None => Ok(Features { names: names.clone(), values: Arc::new(Values::Dense(values)) }),
            Some(at) => {
                let (cell, feature) = (
                    cohort.cells().names()[rows[at % rows.len()]].clone(),
                    names[at / rows.len()].clone(),
                );
                Err(Error::NotFinite { cell, feature, value: values[at] })
            }
        }
    };
    cohort.types().iter().map(|cell_type| of_type(cell_type.rows())).collect()
}

/// One feature, named `signature`: the [`overall_expression`](crate::overall_expression) of given genes.
pub fn signature(
    cohort: &Cohort<'_>,
    cell_type: &str,
    genes: &mcp_core::SignedGenes,
) -> Result<Features, Error> {
    Ok(Features {
        names: vec!["signature".into()],
        values: Arc::new(Values::Signature(crate::overall_expression(cohort, cell_type, genes)?)),
    })
}
