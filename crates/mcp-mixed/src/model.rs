use mcp_stats::{Column, Factor};

use crate::{Batch, Criterion, Error, MixedFit, grouping::Grouping, jet::MOST_FACTORS, sums::Sums};

/// A response, its fixed effects and its random intercepts. An intercept is always included.
///
/// The [crate's example](crate) fits one.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) response: Vec<f64>,
    pub(crate) regressors: Vec<Regressor>,
    pub(crate) factors: Vec<(String, Factor)>,
    pub(crate) terms: Vec<String>,
}

/// One column of the fixed design.
#[derive(Clone, Debug)]
pub(crate) struct Regressor {
    pub term: usize,
    pub name: String,
    pub values: Vec<f64>,
}

impl Model {
    /// A model of `response` with only an intercept so far.
    pub fn new(response: impl Into<Vec<f64>>) -> Result<Self, Error> {
        let response = response.into();
        if let Some(row) = response.iter().position(|value| !value.is_finite()) {
            return Err(Error::Missing { column: "the response".into(), row });
        }
        Ok(Self { response, regressors: Vec::new(), factors: Vec::new(), terms: Vec::new() })
    }

    /// Adds a fixed effect. Numbers give the coefficient `name`; labels give `name[level]` for
    /// each [class](Factor::classes) but the first.
    pub fn fixed(mut self, name: &str, column: impl Into<Column>) -> Result<Self, Error> {
        let column = column.into();
        self.check(name, column.len(), |row| column.is_present(row))?;
        let term = self.terms.len();
        self.terms.push(name.into());
        mcp_stats::Error::check_unique("fixed effect", &self.terms)?;
        self.regressors.extend(
            column.regressors(name)?.into_iter().map(|(name, values)| Regressor {
                term,
                name,
                values,
            }),
        );
        Ok(self)
    }

    /// Adds a random intercept for each level of `groups`; at most six such factors.
    ///
    /// Nesting and crossing are read from the labels, so the groups of a nested factor need labels
    /// that differ between their parents. A factor whose variance the data cannot identify (one
    /// level, one row per level, or the same groups as another) gets variance zero.
    pub fn random(mut self, name: &str, groups: Factor) -> Result<Self, Error> {
        self.check(name, groups.len(), |row| groups.code(row).is_some())?;
        if self.factors.iter().any(|(known, _)| known == name) {
            return Err(
                mcp_stats::Error::Duplicate { kind: "grouping factor", name: name.into() }.into()
            );
        }
        self.factors.push((name.into(), groups));
        mcp_stats::Error::check_limit("grouping factors", self.factors.len(), MOST_FACTORS)?;
        Ok(self)
    }

    fn check(
        &self,
        name: &str,
        rows: usize,
        is_present: impl Fn(usize) -> bool,
    ) -> Result<(), Error> {
        mcp_stats::Error::check_length(&format!("{name:?}"), rows, self.response.len())?;
        match (0..rows).find(|&row| !is_present(row)) {
            Some(row) => Err(Error::Missing { column: name.into(), row }),
            None => Ok(()),
        }
    }

    /// Fits the model. Coefficients that earlier ones determine are left out, and listed in the fit.
    pub fn fit(&self, criterion: Criterion) -> Result<MixedFit, Error> {
        let finest = (0..self.factors.len())
            .rev()
            .max_by_key(|&factor| self.factors[factor].1.levels().len());
        let grouping = Grouping::new(self, finest)?;
        MixedFit::new(self, &Sums::new(self, &grouping, false)?, criterion)
    }

    /// Prepares REML fits of this model plus one covariate that is constant within each level of
    /// the random factor `group`.
    pub fn batch(&self, group: &str) -> Result<Batch, Error> {
        let names = || self.factors.iter().map(|(name, _)| name);
        let factor = names()
            .position(|name| name == group)
            .ok_or_else(|| mcp_stats::Error::unknown("grouping factor", group, names()))?;
        Ok(Batch::new(Sums::new(self, &Grouping::new(self, Some(factor))?, true)?))
    }
}
