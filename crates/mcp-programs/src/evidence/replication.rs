//! Whether a program's cell types still go together in data that it was not fitted to.

use mcp_core::{
    Cells, Surrogates, Table, Units, View,
    linalg::{Basis, Operand, columns, dot, normalise},
    stats,
};
use mcp_expr::Cohort;
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{Dependence, Error, Fit, Placement, Program, Rules, Scores, in_niches};

/// With fewer units in common, two types have no correlation to speak of.
const FEWEST_UNITS: usize = 4;

/// One program in new data.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Replication {
    /// The program.
    pub program: String,
    /// The mean correlation between its cell types over the new samples or niches, beyond their covariates,
    /// batches and slides. NaN if fewer than two of its types are there, or too few samples.
    pub correlation: f64,
    /// The one-sided p-value, against the same null model as that of the search.
    pub p_value: f64,
}

impl Replication {
    /// The table `replication`.
    pub fn table(all: &[Self]) -> Table<'_> {
        let rows = all
            .iter()
            .map(|one| [(&one.program).into(), one.correlation.into(), one.p_value.into()]);
        Table::from_rows("replication", ["program", "correlation", "p_value"], rows)
    }

    /// The outcome in a sentence.
    pub fn sentence(&self) -> String {
        let Self { program, correlation, p_value } = self;
        match *p_value {
            p if p.is_nan() => format!(
                "Whether {program} replicates cannot be tested: that needs two of its cell types in at least {FEWEST_UNITS} samples."
            ),
            p if p <= 0.05 => format!(
                "{program} replicates: its cell types correlate {correlation:.2} (p = {p:.3})."
            ),
            p => format!(
                "There is no evidence that {program} replicates: its cell types correlate {correlation:.2} (p = {p:.2})."
            ),
        }
    }
}

impl Fit {
    /// Scores other cells, and tests each program in them with their own donors, batches and covariates.
    /// With a `placement` the units are niches. Samples named in `skipped` are left out.
    pub fn replicate_in(
        &self,
        cells: &Cells<'_>,
        skipped: &[String],
        placement: Option<Placement<'_>>,
        rules: &Rules,
    ) -> Result<(Scores, Vec<Replication>), Error> {
        let mut design = self.design_for(cells)?;
        design.exclude_samples = skipped.to_vec();
        let fitted = self.design();
        design.donor = fitted.donor.clone();
        design.batch = fitted.batch.clone();
        design.covariates = fitted.covariates.clone();
        design.classes = fitted.classes.clone();
        design.numbers = fitted.numbers.clone();
        design.phenotype = fitted.phenotype.clone();
        let mut cohort = self.cohort_for(cells, &design)?;
        if let Some(placement) = placement {
            cohort = in_niches(cohort, placement)?;
        }
        let scores = self.score(&cohort)?;
        let dependence = Dependence::of(&cohort)?;
        let test = |program| replication(program, &scores, &cohort, &dependence, rules);
        let all = self.programs().iter().map(test).collect::<Result<_, _>>()?;
        Ok((scores, all))
    }

    /// Enters the correlations on held-out slides, and flags the programs that do not hold there.
    pub fn replicate(
        &mut self,
        cells: &Cells<'_>,
        placement: Placement<'_>,
        rules: &Rules,
    ) -> Result<(), Error> {
        let scores = self.score(&in_niches(
            self.cohort_for(cells, &self.design_for_unseen(cells)?)?,
            placement,
        )?)?;
        for program in &mut self.0.programs {
            program.replication = scores.correlation(program)?;
            program.judge(program.replication, &rules.flags);
        }
        Ok(())
    }
}

/// One type's units, and what is taken out of its means.
struct Member {
    present: Vec<usize>,
    confounders: Basis,
    strata: Vec<usize>,
}

impl Member {
    fn new(means: &[f64], units: &Units) -> Self {
        let present: Vec<usize> = (0..means.len()).filter(|&unit| !means[unit].is_nan()).collect();
        let strata: Vec<usize> = present
            .iter()
            .map(|&unit| units.strata().and_then(|strata| strata.code(unit)).unwrap_or(0))
            .collect();
        let mut confounders = Basis::default();
        for covariate in units.covariates().column_iter() {
            let mut values: Vec<f64> = present.iter().map(|&unit| covariate[unit]).collect();
            let before = dot(&values, &values);
            stats::centre_within(&mut values, &strata, &vec![1.0; strata.len()]);
            if dot(&values, &values) > 1e-18 * before {
                confounders.push(values);
            }
        }
        Self { present, confounders, strata }
    }

    /// A value for every unit, adjusted and of length 1, with zero where the type is absent.
    fn adjusted(&self, values: &[f64], by_rank: bool) -> Vec<f64> {
        let mut own: Vec<f64> = self.present.iter().map(|&unit| values[unit]).collect();
        if by_rank {
            own = stats::ranks(&own);
        }
        stats::centre_within(&mut own, &self.strata, &vec![1.0; self.strata.len()]);
        self.confounders.remove_from(&mut own);
        normalise(&mut own);
        let mut all = vec![0.0; values.len()];
        self.present.iter().zip(own).for_each(|(&unit, value)| all[unit] = value);
        all
    }
}

fn replication(
    program: &Program,
    scores: &Scores,
    cohort: &Cohort<'_>,
    dependence: &Dependence,
    rules: &Rules,
) -> Result<Replication, Error> {
    let units = cohort.units();
    let (mut members, mut means) = (Vec::new(), Vec::new());
    for part in program.parts.iter().filter(|part| part.is_scored()) {
        let Ok(position) = cohort.position(&part.cell_type) else { continue };
        let all = scores.program(&program.name)?;
        let own =
            (0..all.len()).filter(|&cell| scores.cell_types().label(cell) == Some(&part.cell_type));
        let own = cohort.types()[position].unit_means(own.map(|cell| all[cell]).enumerate());
        let member = Member::new(&own, units);
        if member.present.len() >= FEWEST_UNITS + member.confounders.vectors().len() {
            members.push(member);
            means.push(own);
        }
    }
    let mut replication =
        Replication { program: program.name.clone(), correlation: f64::NAN, p_value: f64::NAN };
    if members.len() < 2 {
        return Ok(replication);
    }
    let adjusted = |values: &mut dyn Iterator<Item = &[f64]>, by_rank: bool| {
        let all: Vec<Vec<f64>> = members
            .iter()
            .zip(values)
            .map(|(member, values)| member.adjusted(values, by_rank))
            .collect();
        DMatrix::from_vec(units.len(), members.len(), all.concat())
    };
    let agreement = |products: &DMatrix<f64>| {
        (products.sum() - products.trace()) / (members.len() * (members.len() - 1)) as f64
    };
    let of_columns = |values: &DMatrix<f64>| agreement(&Operand::of(values).gram());
    replication.correlation = match scores.correlation(program)? {
        Some(in_niches) => in_niches,
        None => of_columns(&adjusted(&mut means.iter().map(Vec::as_slice), false)),
    };

    // On ranks, one odd sample cannot make a program replicate.
    let ranked = adjusted(&mut means.iter().map(Vec::as_slice), true);
    let view = |(values, means): (&[f64], &Vec<f64>)| {
        View::weighted(
            DMatrix::from_column_slice(values.len(), 1, values),
            means.iter().map(|mean| f64::from(!mean.is_nan())).collect(),
        )
    };
    let views = columns(&ranked).zip(&means).map(view).collect::<Result<Vec<_>, _>>()?;
    let surrogates = dependence.null_model().prepare(units, &views)?;
    let seed = rules.search.settings.seed.named("replication").named(&program.name);
    let draw = |index: usize| -> Result<f64, Error> {
        let rng = &mut seed.nth(index).rng();
        Ok(match &surrogates {
            Surrogates::Views(draw) => of_columns(&adjusted(
                &mut draw(rng)?.iter().map(|view| view.values().as_slice()),
                false,
            )),
            Surrogates::Products(draw) => agreement(&draw(rng)?),
        })
    };
    let null = (0..rules.replication.permutations)
        .into_par_iter()
        .map(draw)
        .collect::<Result<Vec<_>, _>>()?;
    let observed = of_columns(&ranked) - 1e-9;
    replication.p_value = (1 + null.iter().filter(|&&value| value >= observed).count()) as f64
        / (1 + null.len()) as f64;
    Ok(replication)
}
