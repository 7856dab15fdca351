//! Every program against everything that is known of the samples.

use mcp_core::{
    Cells, Column, Factor, Role, Table,
    linalg::{Basis, dot},
    stats,
};
use mcp_mixed::{Criterion, Model};
use rayon::prelude::*;

use super::phenotype::{distinct_cases, limited};
use crate::{Association, Error, Fit, SampleScores, Scores};

/// A column with more classes than this, or than half the samples, names them rather than describes them.
const MOST_CLASSES: usize = 30;

const DEPTH: &str = "(depth)";

/// One program against one description of the samples.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Correlate {
    /// The program.
    pub program: String,
    /// A column of the cells, `(depth)`, or `(share of T)` for a cell type T.
    pub column: String,
    /// The p-value; NaN if the design leaves no test.
    pub p_value: f64,
    /// The same, adjusted over all programs and columns by Benjamini and Hochberg's method.
    pub q_value: f64,
    /// The share of the variance of the samples' scores that the column explains on its own, less what chance would.
    /// NaN for a phenotype that varies within samples.
    pub variance_explained: f64,
    /// The change in the score, in standard deviations, for one of a number's ranks or from the first class to the second.
    /// NaN for more classes.
    pub effect: f64,
    /// That second class.
    pub class: Option<String>,
}

impl Correlate {
    /// The table `associations`.
    pub fn table(all: &[Self]) -> Table<'_> {
        let rows = all.iter().map(|one| {
            [
                (&one.program).into(),
                (&one.column).into(),
                one.p_value.into(),
                one.q_value.into(),
                one.variance_explained.into(),
                one.effect.into(),
                one.class.as_deref().unwrap_or_default().into(),
            ]
        });
        Table::from_rows(
            "associations",
            ["program", "column", "p_value", "q_value", "variance_explained", "effect", "class"],
            rows,
        )
    }

    /// What it says, such as `falls with time`.
    pub fn phrase(&self) -> String {
        let column = self
            .column
            .strip_prefix('(')
            .and_then(|name| name.strip_suffix(')'))
            .map_or(self.column.clone(), |name| format!("the {name}"));
        match (&self.class, self.effect > 0.0) {
            _ if self.effect.is_nan() => format!("differs by {column}"),
            (Some(class), true) => format!("is higher where {column} is {class}"),
            (Some(class), false) => format!("is lower where {column} is {class}"),
            (None, true) => format!("rises with {column}"),
            (None, false) => format!("falls with {column}"),
        }
    }
}

/// What makes samples alike, with one value for each.
struct SampleDesign {
    covariates: Vec<(String, Column)>,
    batches: Option<(String, Factor)>,
    donors: Option<Factor>,
}

impl Fit {
    /// Tests each program against each column that has one value in a sample, the samples' depth, and the
    /// shares of the cell types. `scores` are those of `cells`. `phenotypes` are tests of
    /// [`associations`](Self::associations), which stand for their columns.
    ///
    /// The model is `sample score ~ covariates + batch + column + (1 | donor)`. For a column that the
    /// batches determine, such as a site, they are random too. In niches the samples are the slides.
    pub fn survey(
        &self,
        scores: &Scores,
        cells: &Cells<'_>,
        phenotypes: &[Association],
    ) -> Result<Vec<Correlate>, Error> {
        let design = self.design();
        scores.check_cells(cells, design)?;
        let (rows, samples) = (scores.rows(), scores.samples());
        let by_sample = scores.by_sample();
        let mut columns = self.sample_columns(scores, cells)?;
        let resolve = |name: &str| cells.annotations().resolve(name).unwrap_or(name).to_owned();
        let is_covariate =
            |name: &String| design.covariates.iter().any(|covariate| resolve(covariate) == *name);
        let batches = design.batches(cells, rows, samples)?.filter(|batches| batches.is_used);
        let sample_design = SampleDesign {
            covariates: columns.iter().filter(|(name, _)| is_covariate(name)).cloned().collect(),
            batches: batches.and_then(|batches| {
                Some((
                    resolve(&batches.column),
                    scores.of_samples(&batches.labels.into())?.to_factor().into_owned(),
                ))
            }),
            donors: design.donors(cells, rows, samples)?,
        };
        columns.extend(measures(scores, &by_sample));
        let mut jobs = Vec::new();
        for program in scores.programs() {
            jobs.extend(columns.iter().map(|column| (program, column)));
        }
        let test = |(program, (name, column)): (&String, &(String, Column))| {
            sample_design.test(program, by_sample.program(program, None)?, name, column)
        };
        let mut all: Vec<Correlate> =
            jobs.into_par_iter().map(test).collect::<Result<_, Error>>()?;

        for overall in phenotypes.iter().filter(|one| one.cell_type.is_none()) {
            let column = resolve(&overall.phenotype);
            let p_value = overall.test.map_or(f64::NAN, |test| test.p_value);
            match all.iter_mut().find(|one| one.program == overall.program && one.column == column)
            {
                Some(own) => own.p_value = p_value,
                None => all.push(Correlate::untested(&overall.program, &column, p_value)),
            }
        }
        let q_values =
            stats::benjamini_hochberg(&Vec::from_iter(all.iter().map(|one| one.p_value)));
        all.iter_mut().zip(q_values).for_each(|(one, q_value)| one.q_value = q_value);
        Ok(all)
    }

    /// The columns that describe the scored samples and differ between them, with one value for each sample.
    pub fn sample_columns(
        &self,
        scores: &Scores,
        cells: &Cells<'_>,
    ) -> Result<Vec<(String, Column)>, Error> {
        let design = self.design();
        scores.check_cells(cells, design)?;
        let columns = cells.annotations();
        let names_units = [design.sample_column(cells)?, design.donor_column(cells)?]
            .map(|name| columns.resolve(name?));
        let most_classes = MOST_CLASSES.min(scores.samples().levels().len() / 2).max(2);
        let mut all = Vec::new();
        for (name, column) in columns.iter().filter(|(name, _)| {
            !names_units.contains(&Some(name)) && !Role::CellCount.matches(name)
        }) {
            if scores.of_samples(&column.select(scores.rows())).is_none() {
                continue;
            }
            // A column that nobody asked for may be garbled without stopping the run.
            let read = design.variable(cells, name, scores.rows(), scores.samples()).ok();
            let Some(column) = read.and_then(|column| scores.of_samples(&column)) else { continue };
            let values = column.to_factor().levels().len();
            if values >= 2 && (matches!(column, Column::Numeric(_)) || values <= most_classes) {
                all.push((name.to_owned(), column));
            }
        }
        Ok(all)
    }
}

/// The samples' depth, and the log odds of each type among their cells.
fn measures(scores: &Scores, by_sample: &SampleScores) -> Vec<(String, Column)> {
    let mut all = vec![(DEPTH.to_owned(), scores.depths().to_vec())];
    let totals = by_sample.cells().column_sum();
    // Rows of sums without a number of cells say nothing of shares.
    if by_sample.cells().max() > 1.0 && by_sample.cell_types().len() > 1 {
        for (name, cells) in by_sample.cell_types().iter().zip(by_sample.cells().column_iter()) {
            let log_odds = cells
                .iter()
                .zip(&totals)
                .map(|(own, total)| ((own + 0.5) / (total - own + 0.5)).ln());
            all.push((format!("(share of {name})"), log_odds.collect()));
        }
    }
    all.retain(|(_, values)| stats::standardise(&mut values.clone()));
    all.into_iter().map(|(name, values)| (name, values.into())).collect()
}

impl Correlate {
    fn untested(program: &str, column: &str, p_value: f64) -> Self {
        Self {
            program: program.into(),
            column: column.into(),
            p_value,
            q_value: f64::NAN,
            variance_explained: f64::NAN,
            effect: f64::NAN,
            class: None,
        }
    }
}

impl SampleDesign {
    fn test(
        &self,
        program: &str,
        scores: &[f64],
        name: &str,
        column: &Column,
    ) -> Result<Correlate, Error> {
        let mut correlate = Correlate::untested(program, name, f64::NAN);
        let is_complete = |&sample: &usize| {
            !scores[sample].is_nan()
                && column.is_present(sample)
                && self.covariates.iter().all(|(_, covariate)| covariate.is_present(sample))
        };
        let samples: Vec<usize> = (0..scores.len()).filter(is_complete).collect();
        let mut response: Vec<f64> = samples.iter().map(|&sample| scores[sample]).collect();
        let mut tested = column.select(&samples);
        let varies = match &mut tested {
            // On ranks, one extreme sample has no leverage.
            Column::Numeric(values) => {
                *values = stats::ranks(values);
                stats::standardise(values)
            }
            Column::Categorical(labels) => labels.levels().len() > 1,
        };
        if !varies || !stats::standardise(&mut response) {
            return Ok(correlate);
        }
        let regressors = tested.regressors("tested")?;
        correlate.variance_explained = explained(&response, &regressors);

        let select = |groups: &Factor| groups.select(samples.iter().copied());
        let donors = self.donors.as_ref().map(select);
        let batches =
            self.batches.as_ref().filter(|(own, _)| own != name).map(|(_, labels)| select(labels));
        let mut cases =
            donors.as_ref().map_or(samples.len(), |donors| distinct_cases(donors, &tested));
        let mut model = Model::new(response)?;
        for (index, (_, covariate)) in
            self.covariates.iter().enumerate().filter(|(_, (own, _))| own != name)
        {
            model = model.fixed(&index.to_string(), covariate.select(&samples))?;
        }
        if let Some(batches) = batches {
            let count = batches.levels().len();
            if distinct_cases(&batches, &tested) == count {
                cases = cases.min(count);
                model = model.random("batch", batches)?;
            } else {
                model = model.fixed("batch", batches)?;
            }
        }
        // Scores are adjusted for depth over all samples, which leaves a slope of its own making within donors.
        if let Some(donors) = donors.as_ref().filter(|_| name == DEPTH) {
            cases = donors.levels().len();
        } else if let Some(donors) = donors {
            model = model.random("donor", donors)?;
        }
        let fit = match model.fixed("tested", tested.clone())?.fit(Criterion::Reml) {
            Err(mcp_mixed::Error::TooFewRows { .. } | mcp_mixed::Error::ExactFit) => {
                return Ok(correlate);
            }
            fit => fit?,
        };
        correlate.p_value = fit
            .term("tested")
            .ok()
            .and_then(|test| limited(test, cases))
            .map_or(f64::NAN, |test| test.p_value);
        if let [(term, _)] = &regressors[..] {
            correlate.effect =
                fit.coefficient(term).map_or(f64::NAN, |coefficient| coefficient.estimate);
            if let Column::Categorical(labels) = &tested {
                correlate.class = Some(labels.levels()[labels.classes()[1]].clone());
            }
        }
        Ok(correlate)
    }
}

/// The adjusted R² of a centred response, and at least zero.
fn explained(response: &[f64], regressors: &[(String, Vec<f64>)]) -> f64 {
    let mut basis = Basis::intercept(response.len());
    for (_, values) in regressors {
        basis.push(values.clone());
    }
    let mut left = response.to_vec();
    basis.remove_from(&mut left);
    let inflation = (response.len() - 1) as f64 / (response.len() - basis.vectors().len()) as f64;
    (1.0 - inflation * dot(&left, &left) / dot(response, response)).max(0.0)
}
