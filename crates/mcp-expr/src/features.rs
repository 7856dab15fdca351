//! The per-cell features of each cell type, in which programs are sought.

use std::sync::atomic::{AtomicUsize, Ordering};

use mcp_core::{
    Monitor,
    linalg::{add_scaled, column},
};
use nalgebra::DMatrix;

use crate::{Cohort, Error, ScaledGenes, pca, variable_genes};

/// One cell type's cells x features matrix, with the cells in the order of
/// [`CellType::rows`](crate::CellType::rows).
#[derive(Clone, Debug)]
pub struct Features {
    names: Vec<String>,
    values: Values,
}

#[derive(Clone, Debug)]
enum Values {
    Dense(DMatrix<f64>),
    Genes(ScaledGenes),
}

impl Features {
    /// Features that the caller computed.
    pub fn new(names: Vec<String>, values: DMatrix<f64>) -> Result<Self, Error> {
        mcp_core::Error::check_length("the list of feature names", names.len(), values.ncols())?;
        mcp_core::Error::check_finite("the matrix of features", &values)?;
        Ok(Self { names, values: Values::Dense(values) })
    }

    /// The features' names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The number of cells.
    pub fn cells(&self) -> usize {
        match &self.values {
            Values::Dense(values) => values.nrows(),
            Values::Genes(genes) => genes.panel.cells(),
        }
    }

    /// For each cell, the weighted sum of some features. A feature that does not exist counts as zero.
    pub fn combine(&self, weights: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
        match &self.values {
            Values::Genes(genes) => genes.combine(weights),
            Values::Dense(values) => {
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

    /// One feature's value in each cell.
    pub fn column(&self, feature: usize) -> Vec<f64> {
        self.combine([(feature, 1.0)])
    }
}

/// For each cell type, at most `components` principal components of its `genes` most
/// [variable genes](variable_genes), each gene z-scored over the type's cells.
///
/// The components keep their variance. The [crate's example](crate) calls this.
pub fn principal_components(
    cohort: &Cohort<'_>,
    genes: usize,
    components: usize,
    monitor: &dyn Monitor,
) -> Result<Vec<Features>, Error> {
    from_variable_genes(cohort, genes, monitor, |_, scaled| {
        let scores = pca::scores(&scaled, components, monitor)?;
        Ok(Features {
            names: (1..=scores.ncols()).map(|number| format!("PC{number}")).collect(),
            values: Values::Dense(scores),
        })
    })
}

/// For each cell type, the z-scores of its `genes` most [variable genes](variable_genes).
pub fn scaled_genes(
    cohort: &Cohort<'_>,
    genes: usize,
    monitor: &dyn Monitor,
) -> Result<Vec<Features>, Error> {
    from_variable_genes(cohort, genes, monitor, |genes, scaled| {
        Ok(Features {
            names: genes.iter().map(|&gene| cohort.cells().genes()[gene].clone()).collect(),
            values: Values::Genes(scaled),
        })
    })
}

fn from_variable_genes(
    cohort: &Cohort<'_>,
    count: usize,
    monitor: &dyn Monitor,
    build: impl Fn(&[usize], ScaledGenes) -> Result<Features, Error> + Sync,
) -> Result<Vec<Features>, Error> {
    let (done, total) = (AtomicUsize::new(0), cohort.types().len());
    monitor.checkpoint("features", 0, total)?;
    let genes = variable_genes(cohort, count)?;
    let requests: Vec<_> = cohort.types().iter().zip(genes.iter().map(Vec::as_slice)).collect();
    cohort.map_panels(&requests, |index, panel| {
        let features = build(&genes[index], ScaledGenes::new(panel))?;
        monitor.checkpoint("features", done.fetch_add(1, Ordering::Relaxed) + 1, total)?;
        Ok(features)
    })
}

/// For each cell type, its cells' rows of an embedding. Dimension i is named `name[i]`, from 1.
pub fn embedding(cohort: &Cohort<'_>, name: &str) -> Result<Vec<Features>, Error> {
    let all = cohort.cells().embedding(name)?;
    let names: Vec<String> = (1..=all.ncols()).map(|number| format!("{name}[{number}]")).collect();
    let of_type = |rows: &[usize]| {
        let values = all.select_rows(rows);
        match values.iter().position(|value| !value.is_finite()) {
            None => Ok(Features { names: names.clone(), values: Values::Dense(values) }),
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
