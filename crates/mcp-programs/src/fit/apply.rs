//! Scores for new cells.

use std::collections::{BTreeSet, HashMap};

use mcp_core::Cells;
use mcp_expr::{CellType, Cohort, Conversion, Design, Encoding, Quality, Scale, WeightedSum};

use crate::{
    Error, Fit, Gene, Note, Part, Scores,
    genes::{
        occurrences,
        score::{quality_line, remove_quality},
    },
    index::ProgramIndex,
};

impl Fit {
    /// Scores other cells, or the fitted ones again, on the scale of the fit.
    ///
    /// The cells need the fit's column of cell types, and its quality column if it had one. Their
    /// values are recognised anew, and converted to the fit's scale; values that differ and cannot be
    /// converted are an error. Genes are matched by id or name; missing ones count as their mean and
    /// are listed in the scores' notes, unless they are over half of a score's, which is an error.
    /// Cells of types that were not fitted are left out.
    ///
    /// ```
    /// # use mcp_expr::{Cohort, Design, simulate::Simulation};
    /// # use mcp_programs::{Discovery, Fit, Views};
    /// # let (cells, rules, swaps) = (Simulation::small().run()?.cells, Default::default(), Default::default());
    /// # let cohort = Cohort::new(&cells, &Design::default())?;
    /// # let views = Views::new(&cohort, &mcp_programs::features(&cohort, &rules, &swaps)?, &rules)?;
    /// # let fit = Fit::new(&Discovery::new(&views, &rules, &swaps)?, &rules, &swaps)?;
    /// let scores = fit.apply(&cells)?;
    /// assert!((scores.program("MCP1")?[0] - fit.scores().program("MCP1")?[0]).abs() < 1e-9);
    /// # Ok::<(), mcp_programs::Error>(())
    /// ```
    pub fn apply(&self, cells: &Cells<'_>) -> Result<Scores, Error> {
        self.score(&self.cohort_for(cells, &self.design_for(cells)?)?)
    }

    /// [`apply`](Self::apply) to only those samples of `cells` that were not fitted.
    pub fn apply_to_unseen(&self, cells: &Cells<'_>) -> Result<Scores, Error> {
        self.score(&self.cohort_for(cells, &self.design_for_unseen(cells)?)?)
    }

    /// Scores bulk samples, one in each row, by the [Overall Expression](mcp_expr::overall_expression) of each
    /// program's signatures together. They all get the cell type `all`. A bulk score also follows the mix of types.
    pub fn apply_to_bulk(&self, samples: &Cells<'_>) -> Result<Scores, Error> {
        let mut design = Design::default().for_scoring();
        design.cell_type = mcp_core::ColumnChoice::Unused;
        design.sample = self.0.design.sample.clone();
        let cohort = Cohort::new(&self.as_samples(samples)?, &design)?;
        let mut scores = Scores::new(&cohort, self.scores().programs().to_vec())?;
        let mut missing = BTreeSet::new();
        for (index, program) in self.programs().iter().enumerate() {
            let genes = program.signed_genes(None)?;
            if !genes.up.is_empty() || !genes.down.is_empty() {
                let overall = mcp_expr::overall_expression(&cohort, "all", &genes)?;
                scores.set(ProgramIndex(index), "all", &overall.scores);
                missing.extend(overall.missing);
            }
        }
        scores.add_note(
            (!missing.is_empty())
                .then(|| Note::MissingGenes { genes: missing.into_iter().collect() }),
        );
        Ok(scores)
    }

    /// Bulk samples with their rows' names as the column of samples, unless they have one.
    pub fn as_samples<'a>(&self, rows: &Cells<'a>) -> Result<Cells<'a>, Error> {
        let column = self.0.design.sample_column(rows)?.unwrap_or("sample");
        if rows.annotations().resolve(column).is_some() {
            return Ok(rows.clone());
        }
        Ok(rows.clone().with_column(column, mcp_core::Factor::from_labels(rows.names()))?)
    }

    /// What was scored with what, and what was missing, in sentences.
    pub fn opening_for(&self, scores: &Scores, cells: &Cells<'_>) -> Vec<String> {
        let mut all = vec![
            cells.source().heading(env!("CARGO_PKG_VERSION")),
            format!("A saved fit of {} was applied to {scores}.", self.scores()),
        ];
        let donors = self.0.design.donor_column(cells).ok().flatten();
        all.push(donors.map_or("Donors: no column is used.".into(), |column| {
            format!("Donors: from column {column:?}.")
        }));
        if let Ok(Some(batches)) = self.0.design.batches(cells, scores.rows(), scores.samples())
            && batches.is_used
        {
            all.push(format!(
                "Batches: the tests adjust for column {:?}; the scores do not.",
                batches.column
            ));
        }
        all.extend(scores.notes().iter().map(ToString::to_string));
        all
    }

    /// The same fit for cells whose columns are those of another design. What the scores depend on stays:
    /// the scale, the measure of quality and the excluded genes. So do the merged types, unless the design has its own.
    pub fn with_columns_of(&self, design: &Design) -> Self {
        let mut fit = self.clone();
        let own = std::mem::replace(&mut fit.0.design, design.clone());
        fit.0.design.scale = own.scale;
        fit.0.design.quality = own.quality;
        fit.0.design.exclude_genes = own.exclude_genes;
        if design.merge.is_empty() {
            fit.0.design.merge = own.merge;
        }
        fit
    }

    pub(crate) fn design_for_unseen(&self, cells: &Cells<'_>) -> Result<Design, Error> {
        let (mut design, samples) = (self.design_for(cells)?, self.0.design.samples(cells)?);
        let fitted =
            samples.levels().iter().filter(|name| self.scores().samples().position(name).is_some());
        design.exclude_samples = fitted.cloned().collect();
        Ok(design)
    }

    /// A scale that the fit was told holds for new cells only if their values look like the fit's did.
    pub(crate) fn cohort_for<'a>(
        &self,
        cells: &Cells<'a>,
        design: &Design,
    ) -> Result<Cohort<'a>, Error> {
        let Some(understood) = self.understanding().filter(|_| design.scale.is_some()) else {
            return Ok(Cohort::new(cells, design)?);
        };
        let mut untold = design.clone();
        untold.scale = None;
        let cohort = Cohort::new(cells, &untold)?;
        if cohort.scale() == understood.suggested_scale && cohort.scale() != self.scale() {
            return Ok(Cohort::new(cells, design)?);
        }
        Ok(cohort)
    }

    /// How a cohort's values become the fit's, and what to say about that.
    fn conversion(&self, cohort: &Cohort<'_>) -> Result<(Conversion, Option<Note>), Error> {
        let found = cohort.understanding().encoding;
        let fitted = match self.understanding() {
            Some(understood) => understood.encoding,
            None if self.scale() == Scale::AsGiven => {
                return Ok((Conversion::NONE, Some(Note::ScaleUnchecked)));
            }
            None => Encoding::normalised(),
        };
        let conversion = found.conversion_to(&fitted).ok_or(Error::OtherScale { fitted, found })?;
        Ok((
            conversion,
            (conversion != Conversion::NONE).then_some(Note::Converted { from: found, to: fitted }),
        ))
    }

    fn quality(&self) -> Quality {
        match (self.understanding(), &self.0.design.quality) {
            (Some(understood), _) => understood.quality.clone(),
            (None, Some(column)) => Quality::Given(column.clone()),
            (None, None) if self.scale() == Scale::Counts => Quality::Total,
            (None, None) => Quality::Detected,
        }
    }

    /// The column of the cells' matrix for each of the fit's genes that it has. Ids match before names, and
    /// either side's names may be the other's ids.
    fn columns_in(&self, cells: &Cells<'_>) -> HashMap<(&str, usize), usize> {
        let keyed = |names| -> Vec<(&str, usize)> {
            <[String]>::iter(names).map(String::as_str).zip(occurrences(names)).collect()
        };
        let by_name: HashMap<_, usize> = keyed(cells.genes()).into_iter().zip(0..).collect();
        let by_id: HashMap<_, usize> =
            keyed(cells.gene_ids().unwrap_or_default()).into_iter().zip(0..).collect();
        let ids = keyed(&self.0.gene_ids);
        let mut columns = HashMap::new();
        for (gene, name) in
            self.0.genes.iter().map(String::as_str).zip(occurrences(&self.0.genes)).enumerate()
        {
            let of_id = ids.get(gene).and_then(|id| by_id.get(id).or(by_name.get(id)));
            if let Some(&column) = of_id.or(by_name.get(&name)).or(by_id.get(&name)) {
                columns.insert(name, column);
            }
        }
        columns
    }

    pub(crate) fn score(&self, cohort: &Cohort<'_>) -> Result<Scores, Error> {
        let (conversion, conversion_note) = self.conversion(cohort)?;
        let columns = self.columns_in(cohort.cells());
        let mut missing = BTreeSet::new();
        let mut jobs = Vec::new();
        for (index, program) in self.programs().iter().enumerate() {
            for part in program.parts.iter().filter(|part| part.is_scored()) {
                let Ok(position) = cohort.position(&part.cell_type) else { continue };
                let cell_type = &cohort.types()[position];
                let quality = cohort.quality_as(&self.quality(), cell_type);
                let mut job = Job {
                    program: ProgramIndex(index),
                    cell_type,
                    part,
                    quality,
                    genes: Vec::new(),
                    columns: Vec::new(),
                };
                for gene in part.weighted() {
                    match columns.get(&(gene.name.as_str(), gene.occurrence)) {
                        Some(&column) => {
                            job.genes.push(gene);
                            job.columns.push(column);
                        }
                        None => _ = missing.insert(gene.name.clone()),
                    }
                }
                let (found, needed) = (job.genes.len(), part.weighted().count());
                if 2 * found < needed {
                    let (program, cell_type) = (program.name.clone(), part.cell_type.clone());
                    return Err(Error::TooFewGenes { program, cell_type, found, needed });
                }
                jobs.push(job);
            }
        }
        let sums = cohort.weighted_sums(&Vec::from_iter(jobs.iter().map(Job::sum)), conversion)?;

        let mut scores = Scores::new(
            cohort,
            self.programs().iter().map(|program| program.name.clone()).collect(),
        )?;
        for (job, values) in jobs.iter().zip(sums) {
            scores.set(job.program, job.cell_type.name(), &job.scores(values));
        }
        scores.add_note(conversion_note);
        scores.add_note(jobs.iter().any(|job| job.quality.is_none()).then_some(Note::OtherQuality));
        scores.add_note(
            (!missing.is_empty())
                .then(|| Note::MissingGenes { genes: missing.into_iter().collect() }),
        );
        Ok(scores)
    }

    /// The part of the fit's design that scoring needs and the new cells can meet.
    pub(crate) fn design_for(&self, cells: &Cells<'_>) -> Result<Design, Error> {
        let labels = self.0.design.types(cells)?;
        let mut design = self.0.design.for_scoring();
        if design
            .sample_column(cells)?
            .is_none_or(|name| cells.annotations().resolve(name).is_none())
        {
            design.sample = mcp_core::ColumnChoice::Unused;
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

/// One part to score in new cells.
struct Job<'a> {
    program: ProgramIndex,
    cell_type: &'a CellType,
    part: &'a Part,
    /// The cells' quality in the fit's measure, if they have that.
    quality: Option<Vec<f64>>,
    /// The part's genes that the cells have, and their columns of the matrix.
    genes: Vec<&'a Gene>,
    columns: Vec<usize>,
}

impl Job<'_> {
    fn factors(&self) -> impl Iterator<Item = f64> {
        self.genes.iter().map(|gene| gene.direction.sign() * gene.weight / gene.sd)
    }

    fn sum(&self) -> WeightedSum<'_> {
        WeightedSum {
            cell_type: self.cell_type,
            terms: self.columns.iter().copied().zip(self.factors()).collect(),
        }
    }

    /// Takes the cells' values of that sum to their scores.
    fn scores(&self, mut sums: Vec<f64>) -> Vec<f64> {
        let shift: f64 =
            self.factors().zip(&self.genes).map(|(factor, gene)| factor * gene.mean).sum();
        if let Some(quality) = &self.quality {
            remove_quality(&mut sums, quality, (self.part.offset + shift, self.part.quality_slope));
            return sums;
        }
        // The fit's line is zero at its cells' mean quality, and so is this one at these cells'.
        let quality = self.cell_type.quality();
        let (_, slope) = quality_line(&sums, quality);
        remove_quality(&mut sums, quality, (shift - slope * mcp_core::stats::mean(quality), slope));
        sums
    }
}
