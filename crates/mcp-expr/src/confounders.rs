//! A design's covariates and batches, as regressors over the analysed cells.

use mcp_core::{Cells, Units};
use nalgebra::DMatrix;

use crate::{
    Batching, Design, Error, Grouping, Reading,
    labels::{Labels, check_complete},
};

pub(crate) struct Confounders {
    /// The covariates' regressors, then those of the batches.
    pub regressors: Vec<Vec<f64>>,
    pub batch_regressors: usize,
    /// For each contrast that the batches share with the phenotype, its value in each sample.
    pub kept_contrasts: Vec<Vec<f64>>,
    pub covariates: Vec<(String, Reading)>,
    pub phenotype: Option<(String, Reading)>,
    pub batches: Batching,
}

impl Confounders {
    pub fn new(cells: &Cells<'_>, design: &Design, labels: &Labels) -> Result<Self, Error> {
        let Labels { used, samples, .. } = labels;
        mcp_core::Error::check_unique("covariate", &design.covariates)?;
        let forced = [&design.classes[..], &design.numbers].concat();
        mcp_core::Error::check_unique("column in `classes` and `numbers`", &forced)?;
        for name in &forced {
            cells.annotations().column(name)?;
        }

        let (mut regressors, mut covariates) = (Vec::new(), Vec::new());
        for name in &design.covariates {
            let column = design.variable(cells, name, used, samples)?;
            check_complete(cells, name, used, |at| column.is_present(at))?;
            regressors.extend(column.regressors(name)?.into_iter().map(|(_, values)| values));
            covariates.push((name.clone(), Reading::of(&column)));
        }
        let mut phenotype = None;
        if let Some(name) = &design.phenotype {
            let column = design.variable(cells, name, used, samples)?;
            if !(0..used.len()).any(|at| column.is_present(at)) {
                check_complete(cells, name, used, |_| false)?;
            }
            column.check_levels(name)?;
            phenotype = Some((name.clone(), Reading::of(&column)));
        }

        let (mut batches, mut kept, mut adjusted) = (Batching::None, Vec::new(), Vec::new());
        if let Some(found) = design.batches(cells, used, samples)? {
            let grouping =
                Grouping { column: found.column.clone(), groups: found.labels.levels().len() };
            batches = match (found.is_used, &found.phenotype) {
                (false, _) => Batching::TooFine(grouping),
                (true, None) => Batching::Adjusted(grouping),
                (true, Some(_)) => Batching::Confounded(grouping),
            };
            if found.is_used {
                [kept, adjusted] = found.contrasts()?;
            }
        }
        let members = samples.groups();
        let by_sample = |values: &Vec<f64>| {
            members
                .iter()
                .map(|cells| cells.iter().map(|&at| values[at]).sum::<f64>() / cells.len() as f64)
                .collect()
        };
        let batch_regressors = adjusted.len();
        regressors.extend(adjusted);
        let kept_contrasts = kept.iter().map(by_sample).collect();
        Ok(Self { regressors, batch_regressors, kept_contrasts, covariates, phenotype, batches })
    }

    /// The samples, with their donors and the regressors that are constant in each.
    pub fn units(
        &self,
        cells: &Cells<'_>,
        design: &Design,
        labels: &Labels,
    ) -> Result<Units, Error> {
        let members = labels.samples.groups();
        let is_per_unit = |values: &&Vec<f64>| {
            members.iter().all(|cells| cells.iter().all(|&cell| values[cell] == values[cells[0]]))
        };
        let per_unit: Vec<_> = self.regressors.iter().filter(is_per_unit).collect();
        let covariates = DMatrix::from_fn(members.len(), per_unit.len(), |unit, column| {
            per_unit[column][members[unit][0]]
        });
        let units = Units::new(labels.samples.levels()).with_covariates(covariates)?;
        match design.donors(cells, &labels.used, &labels.samples)? {
            Some(donors) => Ok(units.with_clusters(donors)?),
            None => Ok(units),
        }
    }
}
