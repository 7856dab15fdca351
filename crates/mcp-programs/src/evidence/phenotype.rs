//! Whether a program's scores go with a phenotype.

use mcp_core::{
    Cells, Column, Factor, Table,
    linalg::{Basis, dot},
    stats,
};
use mcp_mixed::{Criterion, FTest, Model};
use mcp_spatial::{Autocovariance, Regions};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{Error, Fit, Scores, dependence::CellGroups};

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
    /// The column that was tested.
    pub phenotype: String,
    /// Every pair of classes, if there are at most 12 and, in niches, each slide has one.
    pub contrasts: Vec<Contrast>,
    /// For two classes, the chance that a sample of the second has a higher mean score than one of the reference.
    pub auroc: Option<f64>,
}

/// One class of a phenotype against another.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Contrast {
    /// The class, and the one that it is compared with.
    pub classes: [String; 2],
    /// Their difference, in standard deviations of the score.
    pub effect: f64,
    /// The two-sided p-value.
    pub p_value: f64,
    /// The same, adjusted over the phenotype's pairs by Holm's method.
    pub adjusted: f64,
}

/// More classes than this have too many pairs to read.
const MOST_COMPARED: usize = 12;

impl Association {
    /// The table `phenotype`, with a row for each term. An empty `cell_type` is all members together.
    pub fn table(all: &[Self]) -> Table<'_> {
        let mut rows = Vec::new();
        for one in all {
            let mut terms: Vec<(&str, f64)> =
                one.effects.iter().map(|(term, effect)| (term.as_str(), *effect)).collect();
            if terms.is_empty() {
                terms.push(("", f64::NAN));
            }
            for (term, effect) in terms {
                let [f, df, p_value] = one
                    .test
                    .map_or([f64::NAN; 3], |test| [test.f, test.denominator_df, test.p_value])
                    .map(Into::into);
                let [cell_type, reference] = [&one.cell_type, &one.reference]
                    .map(|label| label.as_deref().unwrap_or_default().into());
                rows.push([
                    (&one.program).into(),
                    cell_type,
                    p_value,
                    f,
                    df,
                    one.cells.into(),
                    term.into(),
                    effect.into(),
                    reference,
                    (&one.phenotype).into(),
                    one.auroc.unwrap_or(f64::NAN).into(),
                ]);
            }
        }
        Table::from_rows(
            "phenotype",
            [
                "program",
                "cell_type",
                "p_value",
                "f",
                "df",
                "cells",
                "term",
                "effect",
                "reference",
                "phenotype",
                "auroc",
            ],
            rows,
        )
    }

    /// The table `contrasts`.
    pub fn contrast_table(all: &[Self]) -> Table<'_> {
        let mut rows = Vec::new();
        for one in all {
            for Contrast { classes: [class, against], effect, p_value, adjusted } in &one.contrasts
            {
                rows.push([
                    (&one.program).into(),
                    one.cell_type.as_deref().unwrap_or_default().into(),
                    (&one.phenotype).into(),
                    class.into(),
                    against.into(),
                    (*effect).into(),
                    (*p_value).into(),
                    (*adjusted).into(),
                ]);
            }
        }
        Table::from_rows(
            "contrasts",
            [
                "program",
                "cell_type",
                "phenotype",
                "class",
                "against",
                "effect",
                "p_value",
                "adjusted",
            ],
            rows,
        )
    }

    /// The outcome in a sentence.
    pub fn sentence(&self) -> String {
        let phenotype = &self.phenotype;
        const LEVEL: f64 = 0.05;
        let program = &self.program;
        let Some(p) = self.test.map(|test| test.p_value) else {
            return format!(
                "{program} cannot be tested against {phenotype:?}, which is constant, lacks replicates or is determined by the covariates or batches."
            );
        };
        if p > LEVEL || p.is_nan() {
            return format!(
                "There is no evidence that {program} goes with {phenotype:?} (p = {p:.2})."
            );
        }
        let effects: Vec<String> = self
            .effects
            .iter()
            .take(6)
            .map(|(term, effect)| format!("{term} {effect:+.2}"))
            .collect();
        let against = self
            .reference
            .as_ref()
            .map_or("per unit".into(), |class| format!("against the class {class:?}"));
        format!(
            "{program} goes with {phenotype:?} (p = {p:.1e}, not adjusted for testing several programs). Its score changes by this many standard deviations, {against}: {}.",
            effects.join(", ")
        )
    }
}

impl Fit {
    /// Tests a column of the cells, with two classes, several, or continuous, against each program:
    /// in each member type, then in all together. `scores` are those of `cells`, from
    /// [`scores`](Self::scores) or [`apply`](Self::apply). Cells without a phenotype are left out.
    ///
    /// The model is `score ~ covariates + phenotype + (1 | sample) + (1 | donor)`, so that samples and
    /// donors, not cells, are the evidence. The joint model adds the cell type, and its random
    /// intercept in each sample. The degrees of freedom never exceed what the samples and donors allow,
    /// which Satterthwaite's do when a variance is estimated as zero. In niches, a phenotype that
    /// varies within slides is tested against the scores' own autocorrelation; scores without niches then give no test.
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
        let study = Study {
            scores,
            name: phenotype,
            values: design.variable(cells, phenotype, rows, samples)?,
            covariates,
            groups: CellGroups::of(scores, cells, design)?,
            is_spatial: self.scores().has_niches(),
        };
        let mut jobs = Vec::new();
        for program in self.programs() {
            let present = program
                .parts
                .iter()
                .filter(|part| scores.cell_types().position(&part.cell_type).is_some());
            jobs.extend(present.map(|part| (&program.name, Some(&part.cell_type))));
            jobs.push((&program.name, None));
        }
        jobs.into_par_iter().map(|(program, cell_type)| study.test(program, cell_type)).collect()
    }
}

/// A phenotype and the design, over the scored cells.
struct Study<'a> {
    scores: &'a Scores,
    name: &'a str,
    values: Column,
    covariates: Vec<(String, Column)>,
    groups: CellGroups,
    is_spatial: bool,
}

impl Study<'_> {
    fn test(&self, program: &str, cell_type: Option<&String>) -> Result<Association, Error> {
        let all = self.scores.standardised(program)?;
        let is_wanted = |&cell: &usize| {
            let is_own =
                cell_type.is_none_or(|name| self.scores.cell_types().label(cell) == Some(name));
            is_own && !all[cell].is_nan() && self.values.is_present(cell)
        };
        let cells: Vec<usize> = (0..all.len()).filter(is_wanted).collect();
        let response: Vec<f64> = cells.iter().map(|&cell| all[cell]).collect();
        let groups = self.groups.select(&cells);
        let tested = self.values.select(&cells);
        let regressors = tested.regressors(self.name)?;
        let mut association = Association {
            program: program.into(),
            cell_type: cell_type.cloned(),
            cells: cells.len(),
            test: None,
            effects: Vec::new(),
            phenotype: self.name.into(),
            contrasts: Vec::new(),
            auroc: None,
            reference: match mcp_expr::Reading::of(&tested) {
                mcp_expr::Reading::Classes { reference, .. } => Some(reference),
                _ => None,
            },
        };
        if cells.is_empty() {
            return Ok(association);
        }
        let model = self.model(&response, &cells, &groups)?.fixed(self.name, tested.clone())?;
        let fit = match model.fit(Criterion::Reml) {
            Err(mcp_mixed::Error::TooFewRows { .. } | mcp_mixed::Error::ExactFit) => {
                return Ok(association);
            }
            fit => fit?,
        };
        for (term, _) in &regressors {
            if let Ok(coefficient) = fit.coefficient(term) {
                association.effects.push((term.clone(), coefficient.estimate));
            }
        }
        let Ok(test) = fit.term(self.name) else { return Ok(association) };
        let by_sample = distinct_cases(&groups.samples, &tested);
        association.test = if self.is_spatial && by_sample > groups.samples.levels().len() {
            self.in_niches(test, &response, &regressors, &cells)?
        } else {
            let by_donor =
                groups.donors.as_ref().map_or(by_sample, |donors| distinct_cases(donors, &tested));
            let test = limited(test, by_sample.min(by_donor));
            if let (Some(test), Column::Categorical(labels)) = (test, &tested) {
                association.contrasts = contrasts(
                    &fit,
                    labels,
                    &regressors,
                    by_sample.min(by_donor).saturating_sub(test.numerator_df + 1) as f64,
                );
                association.auroc = auroc(&response, &groups.samples, labels);
            }
            test
        };
        Ok(association)
    }

    /// The model without the phenotype.
    fn model(
        &self,
        response: &[f64],
        cells: &[usize],
        groups: &CellGroups,
    ) -> Result<Model, Error> {
        let types = self.scores.cell_types().select(cells.iter().copied());
        let pairs = Factor::from_labels(
            types.codes().zip(groups.samples.codes()).map(|pair| format!("{pair:?}")),
        );
        let mut model = Model::new(response)?
            .random("sample", groups.samples.clone())?
            .random("type in sample", pairs)?;
        // These names differ from the phenotype's, whatever that is.
        model = model.fixed(&format!("the cell type, beside {}", self.name), types)?;
        for (name, covariate) in &self.covariates {
            model = model.fixed(name, covariate.select(cells))?;
        }
        if let Some(donors) = &groups.donors {
            model = model.random("donor", donors.clone())?;
        }
        Ok(model)
    }

    /// The test of a phenotype that varies within slides: its products with the niches' mean scores,
    /// against what sliding those scores across the slides would give.
    fn in_niches(
        &self,
        mut test: FTest,
        response: &[f64],
        regressors: &[(String, Vec<f64>)],
        cells: &[usize],
    ) -> Result<Option<FTest>, Error> {
        let mut members = std::collections::BTreeMap::<usize, Vec<usize>>::new();
        for (at, niche) in
            cells.iter().filter_map(|&cell| self.scores.units().code(cell)).enumerate()
        {
            members.entry(niche).or_default().push(at);
        }
        let Some(units) = self.scores.placed(&Vec::from_iter(members.keys().copied()))? else {
            return Ok(None);
        };
        let pieces: Vec<usize> =
            units.strata().iter().flat_map(|pieces| pieces.codes().flatten()).collect();
        let by_niche = |values: &[f64]| {
            let mean = |cells: &Vec<usize>| {
                cells.iter().map(|&at| values[at]).sum::<f64>() / cells.len() as f64
            };
            let mut means: Vec<f64> = members.values().map(mean).collect();
            stats::centre_within(&mut means, &pieces, &vec![1.0; pieces.len()]);
            Some(means).filter(|means| dot(means, means) > 1e-18 * dot(values, values))
        };
        let mut basis = Basis::default();
        for (name, covariate) in &self.covariates {
            for means in covariate
                .select(cells)
                .regressors(name)?
                .iter()
                .filter_map(|(_, values)| by_niche(values))
            {
                basis.push(means);
            }
        }
        let Some(mut scores) = by_niche(response) else { return Ok(None) };
        basis.remove_from(&mut scores);
        let adjusted = basis.vectors().len();
        for means in regressors.iter().filter_map(|(_, values)| by_niche(values)) {
            basis.push(means);
        }
        let terms = &basis.vectors()[adjusted..];
        if terms.is_empty() {
            return Ok(None);
        }
        let variances = Autocovariance::new(&units, &scores)?.variances(&DMatrix::from_vec(
            units.len(),
            terms.len(),
            terms.concat(),
        ))?;
        let statistics: Vec<f64> = terms
            .iter()
            .zip(variances)
            .map(|(term, variance)| dot(term, &scores).powi(2) / variance)
            .collect();
        (test.f, test.numerator_df) = (stats::mean(&statistics), terms.len());
        test.denominator_df = Regions::new(&units)?.count() as f64 - 1.0;
        test.p_value = stats::f_tail(test.f, test.numerator_df as f64, test.denominator_df);
        Ok((test.denominator_df >= 1.0).then_some(test))
    }
}

/// Each pair of classes, with at most `most_df` degrees of freedom.
fn contrasts(
    fit: &mcp_mixed::MixedFit,
    labels: &Factor,
    regressors: &[(String, Vec<f64>)],
    most_df: f64,
) -> Vec<Contrast> {
    let classes = labels.classes();
    let mut all = Vec::new();
    for second in (1..classes.len()).filter(|_| classes.len() <= MOST_COMPARED) {
        for first in 0..second {
            let mut weights = vec![(regressors[second - 1].0.as_str(), 1.0)];
            if first > 0 {
                weights.push((regressors[first - 1].0.as_str(), -1.0));
            }
            let Ok(test) = fit.contrast(&weights) else { continue };
            all.push(Contrast {
                classes: [second, first].map(|at| labels.levels()[classes[at]].clone()),
                effect: test.estimate,
                p_value: stats::t_two_sided(test.estimate / test.std_error, test.df.min(most_df)),
                adjusted: 1.0,
            });
        }
    }
    let adjusted = stats::holm(&Vec::from_iter(all.iter().map(|contrast| contrast.p_value)));
    all.iter_mut().zip(adjusted).for_each(|(contrast, adjusted)| contrast.adjusted = adjusted);
    all
}

/// `None` unless there are two classes, and each sample has one.
fn auroc(response: &[f64], samples: &Factor, labels: &Factor) -> Option<f64> {
    let [_, second] = labels.classes()[..] else { return None };
    let (mut means, mut is_second) = (Vec::new(), Vec::new());
    for cells in samples.groups() {
        if cells.iter().any(|&cell| labels.code(cell) != labels.code(cells[0])) {
            return None;
        }
        means.push(cells.iter().map(|&cell| response[cell]).sum::<f64>() / cells.len() as f64);
        is_second.push(labels.code(cells[0]) == Some(second));
    }
    Some(stats::auroc(&means, &is_second))
}

/// The different pairs of a group and a value.
pub(super) fn distinct_cases(groups: &Factor, values: &Column) -> usize {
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
pub(super) fn limited(mut test: FTest, cases: usize) -> Option<FTest> {
    let most = cases.checked_sub(test.numerator_df + 1).filter(|&most| most > 0)? as f64;
    if test.denominator_df > most {
        (test.denominator_df, test.p_value) =
            (most, stats::f_tail(test.f, test.numerator_df as f64, most));
    }
    Some(test)
}
