//! Scores for new cells.

use std::collections::{BTreeSet, HashMap};

use mcp_core::Cells;
use mcp_expr::{Cohort, Design};

use crate::{
    Error, Fit, Gene, Note, Part, Scores, gene_search::occurrences, scoring::remove_quality,
};

impl Fit {
    /// Scores other cells, or the fitted ones again, on the scale of the fit.
    ///
    /// The cells need the fit's column of cell types, and its quality column if it had one. Their
    /// values are recognised anew. Genes are matched by name; missing ones count as their mean and
    /// are listed in the scores' notes, unless they are over half of a score's, which is an error.
    /// Cells of types that were not fitted are left out.
    ///
    /// ```
    /// # use mcp_core::Silent;
    /// # use mcp_expr::{Cohort, Design, features, simulate::Simulation};
    /// # use mcp_programs::{Discovery, Fit, Views};
    /// # let cells = Simulation::small().run()?.cells;
    /// # let cohort = Cohort::new(&cells, &Design::default())?;
    /// # let pcs = features::principal_components(&cohort, 2000, 30)?;
    /// # let views = Views::new(&cohort, &pcs, &Default::default())?;
    /// # let fit = Fit::new(&Discovery::new(&views, mcp_pmd::Search::new(&Default::default())?)?, &mcp_programs::MixedModel, 0)?;
    /// let scores = fit.apply(&cells)?;
    /// assert!((scores.program("MCP1")?[0] - fit.scores().program("MCP1")?[0]).abs() < 1e-9);
    /// # Ok::<(), mcp_programs::Error>(())
    /// ```
    pub fn apply(&self, cells: &Cells<'_>) -> Result<Scores, Error> {
        self.apply_monitored(cells, &mcp_core::Silent)
    }

    /// [`apply`](Self::apply), with a monitor for its two passes over the matrix.
    pub fn apply_monitored(
        &self,
        cells: &Cells<'_>,
        monitor: &dyn mcp_core::Monitor,
    ) -> Result<Scores, Error> {
        self.score(&Cohort::monitored(cells, &self.design_for(cells)?, monitor)?)
    }

    /// [`apply`](Self::apply) to only those samples of `cells` that were not fitted.
    pub fn apply_to_unseen(
        &self,
        cells: &Cells<'_>,
        monitor: &dyn mcp_core::Monitor,
    ) -> Result<Scores, Error> {
        self.score(&Cohort::monitored(cells, &self.design_for_unseen(cells)?, monitor)?)
    }

    pub(crate) fn design_for_unseen(&self, cells: &Cells<'_>) -> Result<Design, Error> {
        let (mut design, samples) =
            (self.design_for(cells)?, cells.annotations().factor(&self.0.design.sample)?);
        let fitted =
            samples.levels().iter().filter(|name| self.scores().samples().position(name).is_some());
        design.exclude_samples = fitted.cloned().collect();
        Ok(design)
    }

    pub(crate) fn score(&self, cohort: &Cohort<'_>) -> Result<Scores, Error> {
        let names = cohort.cells().genes();
        let columns: HashMap<(&str, usize), usize> =
            names.iter().map(String::as_str).zip(occurrences(names)).zip(0..).collect();
        let column = |gene: &Gene| columns.get(&(gene.name.as_str(), gene.occurrence)).copied();

        let mut missing = BTreeSet::new();
        let mut jobs = Vec::new();
        for (index, program) in self.programs().iter().enumerate() {
            for cell_type in cohort.types() {
                let Some(part) =
                    program.part(cell_type.name()).ok().filter(|part| part.is_scored())
                else {
                    continue;
                };
                let (present, absent): (Vec<&Gene>, Vec<&Gene>) =
                    part.weighted().partition(|gene| column(gene).is_some());
                if absent.len() > present.len() {
                    let (program, cell_type) = (program.name.clone(), part.cell_type.clone());
                    return Err(Error::TooFewGenes {
                        program,
                        cell_type,
                        found: present.len(),
                        needed: present.len() + absent.len(),
                    });
                }
                missing.extend(absent.iter().map(|gene| gene.name.clone()));
                jobs.push((
                    index,
                    cell_type,
                    part,
                    present.iter().filter_map(|gene| column(gene)).collect::<Vec<_>>(),
                    present,
                ));
            }
        }
        let requests: Vec<_> =
            jobs.iter().map(|(_, cell_type, _, columns, _)| (*cell_type, &columns[..])).collect();
        let values = cohort.map_panels(&requests, |job, panel| {
            let (_, cell_type, Part { offset, quality_slope, .. }, _, genes) = &jobs[job];
            let (mut sums, mut shift) = (vec![0.0; panel.cells()], 0.0);
            for (slot, gene) in genes.iter().enumerate() {
                let factor = gene.direction.sign() * gene.weight / gene.sd;
                panel
                    .gene(slot)
                    .for_each(|entry| sums[entry.cell as usize] += factor * f64::from(entry.value));
                shift += factor * gene.mean;
            }
            remove_quality(&mut sums, cell_type.quality(), (offset + shift, *quality_slope));
            Ok::<_, Error>(sums)
        })?;

        let mut scores = Scores::new(
            cohort,
            self.programs().iter().map(|program| program.name.clone()).collect(),
        )?;
        jobs.iter().zip(values).for_each(|((program, cell_type, ..), values)| {
            scores.set(*program, cell_type.name(), &values)
        });
        scores.add_note(
            (!missing.is_empty())
                .then(|| Note::MissingGenes { genes: missing.into_iter().collect() }),
        );
        Ok(scores)
    }

    /// The part of the fit's design that scoring needs and the new cells can meet.
    pub(crate) fn design_for(&self, cells: &Cells<'_>) -> Result<Design, Error> {
        let labels = cells.annotations().factor(&self.0.design.cell_type)?;
        let mut design = self.0.design.clone();
        design.exclude_samples.clear();
        (design.donor, design.covariates) = (Some(String::new()), Vec::new());
        if cells.annotations().resolve(&design.sample).is_none() {
            design.sample.clear();
        }
        design
            .merge
            .values_mut()
            .for_each(|parts| parts.retain(|part| labels.position(part).is_some()));
        design.merge.retain(|_, parts| !parts.is_empty());
        let fitted = self.scores().cell_types().levels();
        design.cell_types = fitted
            .iter()
            .filter(|name| labels.position(name).is_some() || design.merge.contains_key(*name))
            .cloned()
            .collect();
        if design.cell_types.is_empty() {
            return Err(Error::NoSharedTypes {
                fitted: fitted.to_vec(),
                present: labels.levels().to_vec(),
            });
        }
        Ok(design)
    }
}
