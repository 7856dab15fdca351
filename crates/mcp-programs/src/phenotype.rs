//! Whether a program's scores go with a phenotype.

use mcp_core::{Cells, Column, Factor, stats};
use mcp_mixed::{Criterion, FTest, Model};
use rayon::prelude::*;

use crate::{Error, Fit, Scores};

/// One test of a phenotype.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Association {
    /// The program.
    pub program: String,
    /// The cell type, or `None` for all the members together.
    pub cell_type: Option<String>,
    /// The cells that have both a score and a phenotype.
    pub cells: usize,
    /// The test. `None` if the phenotype is constant in these cells, the covariates determine it, or
    /// no class has two samples.
    pub test: Option<FTest>,
    /// The phenotype's coefficients, in standard deviations of the score: its slope, or each class
    /// against the reference.
    pub effects: Vec<(String, f64)>,
    /// The reference class, if the phenotype has classes.
    pub reference: Option<String>,
}

impl Fit {
    /// Tests a column of the cells, with two classes, several, or continuous, against each program:
    /// in each member type, then in all together. `scores` are those of `cells`, from
    /// [`scores`](Self::scores) or [`apply`](Self::apply). Cells without a phenotype are left out.
    ///
    /// The model is `score ~ covariates + phenotype + (1 | sample) + (1 | donor)`, so that samples and
    /// donors, not cells, are the evidence. The joint model adds the cell type, and its random
    /// intercept in each sample. The degrees of freedom never exceed what the samples and donors allow,
    /// which Satterthwaite's do when a variance is estimated as zero.
    pub fn associations(
        &self,
        scores: &Scores,
        cells: &Cells<'_>,
        phenotype: &str,
    ) -> Result<Vec<Association>, Error> {
        let design = &self.0.design;
        scores.check_cells(cells, design)?;
        let (rows, samples) = (scores.rows(), scores.samples());
        let mut covariates = Vec::new();
        for name in &design.covariates {
            if cells.annotations().resolve(name) != cells.annotations().resolve(phenotype) {
                covariates.push((name.clone(), design.variable(cells, name, rows, samples)?));
            }
        }
        let is_declared = design.phenotype.as_deref() == Some(phenotype);
        let mut tested_design = design.clone();
        tested_design.phenotype = is_declared.then(|| phenotype.into());
        if let Some(batches) = tested_design.batches(cells, rows, samples)?
            && batches.is_used
            && batches.phenotype.is_none()
            && cells.annotations().resolve(&batches.column)
                != cells.annotations().resolve(phenotype)
        {
            covariates.push((batches.column, batches.labels.into()));
        }
        let donors = design
            .donors(cells, rows, samples)?
            .map(|donors| donors.select(samples.codes().flatten()));
        let values = design.variable(cells, phenotype, rows, samples)?;

        let jobs = self.programs().iter().flat_map(|program| {
            program
                .parts
                .iter()
                .map(|part| Some(&part.cell_type))
                .chain([None])
                .map(move |cell_type| (&program.name, cell_type))
        });
        let test = |(program, cell_type): (&String, Option<&String>)| {
            let standardised = scores.standardised(program)?;
            let is_wanted = |&cell: &usize| {
                cell_type.is_none_or(|name| scores.cell_types().label(cell) == Some(name))
                    && !standardised[cell].is_nan()
            };
            let rows: Vec<usize> = (0..standardised.len())
                .filter(is_wanted)
                .filter(|&cell| values.is_present(cell))
                .collect();
            let (types, samples) = (
                scores.cell_types().select(rows.iter().copied()),
                scores.samples().select(rows.iter().copied()),
            );
            let pairs = Factor::from_labels(
                types.codes().zip(samples.codes()).map(|pair| format!("{pair:?}")),
            );
            let mut model =
                Model::new(rows.iter().map(|&cell| standardised[cell]).collect::<Vec<_>>())?;
            let tested: Column = values.select(&rows);
            let donors = donors.as_ref().map(|donors| donors.select(rows.iter().copied()));
            let cases = donors.iter().fold(distinct_cases(&samples, &tested), |cases, donors| {
                cases.min(distinct_cases(donors, &tested))
            });
            model = model
                .random("sample", samples)?
                .random("type in sample", pairs)?
                .fixed(" cell type", types)?;
            for (name, covariate) in &covariates {
                model = model.fixed(name, covariate.select(&rows))?;
            }
            if let Some(donors) = donors {
                model = model.random("donor", donors)?;
            }
            let coefficients: Vec<String> =
                tested.regressors(phenotype)?.into_iter().map(|(name, _)| name).collect();
            let reference = match mcp_expr::Reading::of(&tested) {
                mcp_expr::Reading::Classes { reference, .. } => Some(reference),
                _ => None,
            };
            let fit = match model.fixed(phenotype, tested)?.fit(Criterion::Reml) {
                Err(mcp_mixed::Error::TooFewRows { .. } | mcp_mixed::Error::ExactFit) => None,
                fit => Some(fit?),
            };
            let effects = coefficients
                .into_iter()
                .filter_map(|name| Some((fit.as_ref()?.coefficient(&name).ok()?.estimate, name)))
                .map(|(effect, name)| (name, effect))
                .collect();
            Ok(Association {
                program: program.clone(),
                cell_type: cell_type.cloned(),
                cells: rows.len(),
                test: fit.and_then(|fit| limited(fit.term(phenotype).ok()?, cases)),
                effects,
                reference,
            })
        };
        jobs.collect::<Vec<_>>().into_par_iter().map(test).collect()
    }
}

/// The different pairs of a group and a value.
fn distinct_cases(groups: &Factor, values: &Column) -> usize {
    let value = |row: usize| match values {
        Column::Numeric(numbers) => (numbers[row] + 0.0).to_bits(),
        Column::Categorical(labels) => labels.code(row).unwrap_or(0) as u64,
    };
    let mut cases =
        Vec::from_iter(groups.codes().enumerate().map(|(row, group)| (group, value(row))));
    cases.dedup();
    std::collections::HashSet::<_>::from_iter(cases).len()
}

/// A test with at most the degrees of freedom of so many cases; none if they leave none.
fn limited(mut test: FTest, cases: usize) -> Option<FTest> {
    let most = cases.checked_sub(test.numerator_df + 1).filter(|&most| most > 0)? as f64;
    if test.denominator_df > most {
        (test.denominator_df, test.p_value) =
            (most, stats::f_tail(test.f, test.numerator_df as f64, most));
    }
    Some(test)
}

impl Scores {
    /// A program's scores as z-scores within each cell type.
    pub fn standardised(&self, program: &str) -> Result<Vec<f64>, mcp_core::Error> {
        let mut scores = self.program(program)?.to_vec();
        for cells in self.cell_types().groups() {
            let (centre, sd) =
                stats::mean_and_sd(&cells.iter().map(|&cell| scores[cell]).collect::<Vec<_>>());
            cells.iter().for_each(|&cell| scores[cell] = (scores[cell] - centre) / sd);
        }
        Ok(scores)
    }
}
