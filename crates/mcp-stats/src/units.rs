use nalgebra::DMatrix;

use crate::{Error, Factor};

/// The cases, such as samples or places, across which views are compared, and what is known about each.
#[derive(Clone, Debug, PartialEq)]
pub struct Units {
    names: Vec<String>,
    clusters: Option<Factor>,
    strata: Option<Factor>,
    positions: Option<DMatrix<f64>>,
    covariates: DMatrix<f64>,
}

impl Units {
    /// Independent units with these names.
    pub fn new(names: impl IntoIterator<Item: Into<String>>) -> Self {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        Self {
            covariates: DMatrix::zeros(names.len(), 0),
            names,
            clusters: None,
            strata: None,
            positions: None,
        }
    }

    /// Independent units, named by their row numbers.
    pub fn numbered(count: usize) -> Self {
        Self::new((0..count).map(|unit| unit.to_string()))
    }

    /// Says which units come from the same cluster, and are therefore not independent.
    pub fn with_clusters(mut self, clusters: Factor) -> Result<Self, Error> {
        self.check_labels("the list of clusters", &clusters)?;
        self.clusters = Some(clusters);
        Ok(self)
    }

    /// Places each unit in a stratum, such as one map of several, at a position (units x dimensions).
    /// Only differences within a stratum count.
    pub fn with_places(mut self, strata: Factor, positions: DMatrix<f64>) -> Result<Self, Error> {
        self.check_labels("the list of strata", &strata)?;
        self.check_rows("the matrix of positions", &positions)?;
        (self.strata, self.positions) = (Some(strata), Some(positions));
        Ok(self)
    }

    /// Adds a units x covariates matrix to adjust for. It needs no intercept.
    pub fn with_covariates(mut self, covariates: DMatrix<f64>) -> Result<Self, Error> {
        self.check_rows("the matrix of covariates", &covariates)?;
        self.covariates = covariates;
        Ok(self)
    }

    fn check_labels(&self, what: &str, labels: &Factor) -> Result<(), Error> {
        Error::check_length(what, labels.len(), self.len())?;
        Error::check_length(
            &format!("{what}, without its missing labels,"),
            labels.codes().flatten().count(),
            self.len(),
        )
    }

    fn check_rows(&self, what: &str, matrix: &DMatrix<f64>) -> Result<(), Error> {
        Error::check_length(&format!("each column of {what}"), matrix.nrows(), self.len())?;
        Error::check_finite(what, matrix)
    }

    /// Some of the units, in the given order.
    pub fn select(&self, units: &[usize]) -> Result<Self, Error> {
        if let Some(&index) = units.iter().find(|&&unit| unit >= self.len()) {
            return Err(Error::OutOfRange { what: "unit", index, len: self.len() });
        }
        let labels = |labels: &Factor| labels.select(units.iter().copied());
        Ok(Self {
            names: units.iter().map(|&unit| self.names[unit].clone()).collect(),
            clusters: self.clusters.as_ref().map(labels),
            strata: self.strata.as_ref().map(labels),
            positions: self.positions.as_ref().map(|positions| positions.select_rows(units)),
            covariates: self.covariates.select_rows(units),
        })
    }

    /// The number of units.
    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// Whether there are no units.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// The units' names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Each unit's cluster.
    pub fn clusters(&self) -> Option<&Factor> {
        self.clusters.as_ref()
    }

    /// Each unit's stratum.
    pub fn strata(&self) -> Option<&Factor> {
        self.strata.as_ref()
    }

    /// Each unit's position in its stratum.
    pub fn positions(&self) -> Option<&DMatrix<f64>> {
        self.positions.as_ref()
    }

    /// The units x covariates matrix, which may have no columns.
    pub fn covariates(&self) -> &DMatrix<f64> {
        &self.covariates
    }
}

/// A units x features matrix with a precision weight per unit. Weight zero means that the view
/// lacks the unit.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    values: DMatrix<f64>,
    weights: Vec<f64>,
}

impl View {
    /// A view that has every unit, with equal weights.
    pub fn new(values: DMatrix<f64>) -> Result<Self, Error> {
        let weights = vec![1.0; values.nrows()];
        Self::weighted(values, weights)
    }

    /// A view with these weights. Rows of weight zero may hold anything, and are set to zero.
    pub fn weighted(mut values: DMatrix<f64>, weights: Vec<f64>) -> Result<Self, Error> {
        Error::check_length("a view's list of weights", weights.len(), values.nrows())?;
        for (unit, &weight) in weights.iter().enumerate() {
            Error::check_argument(
                "weights",
                weight,
                weight >= 0.0 && weight.is_finite(),
                "finite and not negative",
            )?;
            if weight == 0.0 {
                values.row_mut(unit).fill(0.0);
            }
        }
        Error::check_finite("a view", &values)?;
        Ok(Self { values, weights })
    }

    /// The units x features matrix.
    pub fn values(&self) -> &DMatrix<f64> {
        &self.values
    }

    /// Each unit's weight.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The units that the view has.
    pub fn present(&self) -> impl Iterator<Item = usize> + '_ {
        self.weights.iter().enumerate().filter(|&(_, &weight)| weight > 0.0).map(|(unit, _)| unit)
    }
}
