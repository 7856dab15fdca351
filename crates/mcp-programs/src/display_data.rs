//! A fit's numbers, arranged as figures and other tools want them.

use std::collections::BTreeMap;

use mcp_core::{Cells, Column, Matrix, stats};
use mcp_pmd::Component;

use crate::{Error, Scores, Views};

/// The genes of each part whose means a fit keeps.
pub(crate) const SHOWN_GENES: usize = 10;
/// Niches are too many to show, so they are put in this many groups by their score.
const NICHE_GROUPS: usize = 20;

/// The samples, or groups of niches, from a component's lowest score to its highest.
pub(crate) fn ordered_groups(views: &Views<'_>, component: &Component) -> Vec<Vec<usize>> {
    let all = views.cohort.units().names();
    let scores = (0..views.units().len()).filter_map(|unit| {
        let weights =
            component.members.iter().map(|&view| views.types()[view].view.weights()[unit].sqrt());
        let sum: f64 = component.members.iter().map(|&view| component.variates[(unit, view)]).sum();
        let in_all = if all.len() == views.units().len() {
            unit
        } else {
            all.binary_search(&views.units().names()[unit]).ok()?
        };
        Some((in_all, sum / weights.sum::<f64>())).filter(|(_, score)| score.is_finite())
    });
    let (units, scores): (Vec<usize>, Vec<f64>) = scores.unzip();
    let order: Vec<usize> = stats::order(&scores).into_iter().map(|at| units[at]).collect();
    let groups = if views.regions.is_some() { NICHE_GROUPS.min(order.len()) } else { order.len() };
    (0..groups)
        .map(|group| {
            order[group * order.len() / groups..(group + 1) * order.len() / groups].to_vec()
        })
        .collect()
}

/// A gene's mean in each group of units, as z-scores over the groups that have its cell type.
pub(crate) fn group_z_scores(unit_means: &[f64], groups: &[Vec<usize>]) -> Vec<f64> {
    let present = |values: &mut dyn Iterator<Item = f64>| {
        Vec::from_iter(values.filter(|value| !value.is_nan()))
    };
    let means: Vec<f64> = groups
        .iter()
        .map(|units| stats::mean(&present(&mut units.iter().map(|&unit| unit_means[unit]))))
        .collect();
    let (centre, sd) = stats::mean_and_sd(&present(&mut means.iter().copied()));
    means.iter().map(|mean| (mean - centre) / sd).collect()
}

impl Scores {
    /// For each given type, and each unit that has it beside another of them: its mean z-score in a
    /// program, and the average of the other types' means.
    pub fn against_partners(
        &self,
        program: &str,
        cell_types: &[&str],
    ) -> Result<Vec<Vec<[f64; 2]>>, mcp_core::Error> {
        let scores = self.standardised(program)?;
        let means = cell_types
            .iter()
            .map(|name| self.means_by_unit(&scores, name))
            .collect::<Result<Vec<_>, _>>()?;
        let of_unit = |own: usize, unit: usize| {
            let others = (0..means.len())
                .filter(|&other| other != own)
                .map(|other| means[other][unit])
                .filter(|mean| !mean.is_nan());
            let (sum, count) =
                others.fold((0.0, 0.0), |(sum, count), mean| (sum + mean, count + 1.0));
            Some([means[own][unit], sum / count]).filter(|[own, others]| !(own + others).is_nan())
        };
        Ok((0..means.len())
            .map(|own| (0..means[own].len()).filter_map(|unit| of_unit(own, unit)).collect())
            .collect())
    }

    /// For each sample and each value that a column of the input takes in it: that value, or the
    /// position of its label, and the mean z-score of a type's cells.
    pub fn by_phenotype(
        &self,
        program: &str,
        cell_type: &str,
        phenotype: &Column,
    ) -> Result<Vec<[f64; 2]>, mcp_core::Error> {
        let (scores, mut sums) = (self.standardised(program)?, BTreeMap::<_, [f64; 3]>::new());
        for (cell, &row) in self.rows().iter().enumerate() {
            if self.cell_types().label(cell) == Some(cell_type) && phenotype.is_present(row) {
                let value = match phenotype {
                    Column::Numeric(values) => values[row],
                    Column::Categorical(labels) => labels.code(row).unwrap_or(0) as f64,
                };
                let sum = sums.entry((self.samples().code(cell), value.to_bits())).or_default();
                *sum = [value, sum[1] + scores[cell], sum[2] + 1.0];
            }
        }
        Ok(sums.into_values().map(|[value, sum, count]| [value, sum / count]).collect())
    }

    /// The scores as a cells x programs matrix, with the columns `cell_type`, `sample`, `environment_score`
    /// and, if there are any, `niche`.
    pub fn to_cells(&self) -> Result<Cells<'static>, Error> {
        let columns =
            self.programs().iter().map(|name| self.program(name)).collect::<Result<Vec<_>, _>>()?;
        let values: Vec<f32> = (0..self.cells().len())
            .flat_map(|cell| columns.iter().map(move |column| column[cell] as f32))
            .collect();
        let cells =
            Cells::new(Matrix::dense(self.cells().len(), columns.len(), values)?, self.programs())?
                .with_names(self.cells())?
                .with_column("cell_type", self.cell_types().clone())?
                .with_column("sample", self.samples().clone())?
                .with_column("environment_score", self.environment())?;
        Ok(if self.has_niches() {
            cells.with_column("niche", self.units().clone())?
        } else {
            cells
        })
    }
}
