//! What a design's columns mean: samples, donors, batches, and numbers or classes.

use std::collections::{BTreeSet, HashMap};

use mcp_core::{Cells, Column, ColumnChoice, Factor, Role, linalg::Basis, names, roles};

use crate::{Design, Error};

/// Whole numbers with at most this many values are classes, if the values repeat across samples.
const FEW_LEVELS: usize = 10;
/// The same for codes that count up from 0 or 1 without a gap.
const FEW_CODES: usize = 24;

/// A design's batches, over some rows of the cells.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Batches {
    /// The column.
    pub column: String,
    /// Each row's batch. Rows without one make a batch of their own.
    pub labels: Factor,
    /// Whether they are adjusted for. Batches that are found by name are not if most samples have their own.
    pub is_used: bool,
    /// The design's phenotype in each batch, if the batches determine it.
    pub phenotype: Option<Column>,
}

impl Design {
    /// The column of samples; `None` if all cells are one sample.
    pub fn sample_column<'a>(&'a self, cells: &'a Cells<'_>) -> Result<Option<&'a str>, Error> {
        let columns = cells.annotations();
        match &self.sample {
            ColumnChoice::ByName if columns.resolve("sample").is_some() => Ok(Some("sample")),
            // Asking for a column that is not there gives the error that lists those that are.
            ColumnChoice::ByName => Ok(Role::Sample.find(columns)?.or(Some("sample"))),
            choice => Ok(choice.find(Role::Sample, columns)?),
        }
    }

    /// The column of cell types; `None` if all cells are of one type.
    pub fn type_column(&self) -> Option<&str> {
        match &self.cell_type {
            ColumnChoice::ByName => Some("cell_type"),
            ColumnChoice::Named(name) => Some(name),
            ColumnChoice::Unused => None,
        }
    }

    /// Every cell's type, before any are merged or left out.
    pub fn types(&self, cells: &Cells<'_>) -> Result<Factor, Error> {
        Ok(match self.type_column() {
            Some(name) => cells.annotations().factor(name)?.into_owned(),
            None => Factor::from_labels((0..cells.len()).map(|_| "all")),
        })
    }

    /// Every cell's sample. A label such as `NA` or `doublet` counts as none.
    pub fn samples(&self, cells: &Cells<'_>) -> Result<Factor, Error> {
        Ok(match self.sample_column(cells)? {
            Some(name) => cells.annotations().factor(name)?.without(roles::is_unassigned),
            None => Factor::from_labels((0..cells.len()).map(|_| "all")),
        })
    }

    /// The column of donors that applies to these cells, if any.
    pub fn donor_column<'a>(&'a self, cells: &'a Cells<'_>) -> Result<Option<&'a str>, Error> {
        Ok(self.donor.find(Role::Donor, cells.annotations())?)
    }

    /// The donor of each level of `samples`, which labels the given rows. A sample without a donor is its own.
    pub fn donors(
        &self,
        cells: &Cells<'_>,
        rows: &[usize],
        samples: &Factor,
    ) -> Result<Option<Factor>, Error> {
        let Some(column) = self.donor_column(cells)? else { return Ok(None) };
        let labels = cells.annotations().factor(column)?.without(roles::is_unassigned);
        let mut donors = Vec::new();
        for (sample, members) in samples.levels().iter().zip(samples.groups()) {
            let mut present = members.iter().filter_map(|&at| labels.label(rows[at]));
            let first = present.next();
            if let Some(second) = present.find(|&other| Some(other) != first) {
                return Err(Error::MixedDonors {
                    column: column.into(),
                    sample: sample.clone(),
                    first: first.unwrap_or_default().into(),
                    second: second.into(),
                });
            }
            donors.push(first.map_or_else(|| format!("the donor of {sample}"), Into::into));
        }
        Ok(Some(Factor::from_labels(donors)))
    }

    /// The same design, with each donor among the excluded samples replaced by all of that donor's samples.
    pub fn with_donors_as_samples(mut self, cells: &Cells<'_>) -> Result<Self, Error> {
        let Some(column) = self.donor_column(cells)?.filter(|_| !self.exclude_samples.is_empty())
        else {
            return Ok(self);
        };
        let (donors, samples) = (cells.annotations().factor(column)?, self.samples(cells)?);
        let mut excluded = Vec::new();
        for name in &self.exclude_samples {
            match (samples.position(name), donors.position(name)) {
                (None, Some(donor)) => {
                    let rows = (0..cells.len()).filter(|&row| donors.code(row) == Some(donor));
                    excluded.extend(
                        BTreeSet::from_iter(rows.filter_map(|row| samples.label(row)))
                            .into_iter()
                            .map(String::from),
                    );
                }
                _ => excluded.push(name.clone()),
            }
        }
        self.exclude_samples = excluded;
        Ok(self)
    }

    /// Some rows of a covariate or phenotype, as numbers or as classes. `samples` labels those rows.
    ///
    /// Whole numbers with few values are classes, and so are labels, unless they spell too many
    /// different numbers. Among numbers, a word is a missing value.
    pub fn variable(
        &self,
        cells: &Cells<'_>,
        name: &str,
        rows: &[usize],
        samples: &Factor,
    ) -> Result<Column, Error> {
        let column = self.as_read(cells, name, rows, samples)?;
        let columns = cells.annotations();
        let chosen =
            self.references.iter().find(|(own, _)| columns.resolve(own) == columns.resolve(name));
        let Some((_, reference)) = chosen else { return Ok(column) };
        let known = columns.factor(name)?;
        if known.position(reference).is_none() {
            return Err(
                mcp_core::Error::unknown("reference class", reference, known.levels()).into()
            );
        }
        let labels = column.to_factor().into_owned();
        let others = labels
            .classes()
            .into_iter()
            .map(|class| labels.levels()[class].clone())
            .filter(|class| class != reference);
        let order: Vec<String> = std::iter::once(reference.clone()).chain(others).collect();
        Ok(labels.with_order(&order).into())
    }

    fn as_read(
        &self,
        cells: &Cells<'_>,
        name: &str,
        rows: &[usize],
        samples: &Factor,
    ) -> Result<Column, Error> {
        let columns = cells.annotations();
        let is_listed = |list: &[String]| {
            list.iter().any(|listed| columns.resolve(listed) == columns.resolve(name))
        };
        let column = columns.column(name)?.select(rows);
        let (numbers, may_be_classes) = match &column {
            Column::Numeric(numbers) => (numbers.clone(), are_few_codes(numbers)),
            Column::Categorical(_) if is_listed(&self.numbers) => {
                (columns.numbers(name)?.to_vec(), false)
            }
            Column::Categorical(labels) => match spelled_numbers(labels) {
                Some(numbers) if !labels.is_ordered() => {
                    let has_gaps = labels.levels().iter().any(|label| names::is_gap(label));
                    let may_be_classes = !has_gaps || are_few_codes(&numbers);
                    (numbers, may_be_classes)
                }
                _ => return Ok(labels.without(names::is_missing).into()),
            },
        };
        let names_groups = Role::Batch.matches(name) || Role::Donor.matches(name);
        let is_classes = is_listed(&self.classes)
            || (!is_listed(&self.numbers)
                && (names_groups || (may_be_classes && repeat(&numbers, samples))));
        match column {
            Column::Numeric(_) if is_classes => {
                Ok(in_numeric_order(column.to_factor().into_owned()).into())
            }
            Column::Categorical(labels) if is_classes => {
                Ok(in_numeric_order(labels.without(names::is_gap)).into())
            }
            Column::Categorical(_) if is_listed(&self.numbers) => {
                Ok(Column::Numeric(numbers).select(rows))
            }
            Column::Categorical(labels) => {
                // A label such as `>90` holds a number, and is neither that nor missing.
                let is_garbled = |label: &&String| {
                    label.contains(|letter: char| letter.is_ascii_digit())
                        && label.trim().parse::<f64>().is_err()
                        && !names::is_gap(label)
                };
                match labels.levels().iter().find(is_garbled) {
                    Some(label) => Err(mcp_core::Error::NotNumeric {
                        column: name.into(),
                        example: label.clone(),
                    }
                    .into()),
                    None => Ok(numbers.into()),
                }
            }
            Column::Numeric(_) => Ok(column),
        }
    }

    /// The batches of some rows, which `samples` labels; `None` if there is no such column.
    pub fn batches(
        &self,
        cells: &Cells<'_>,
        rows: &[usize],
        samples: &Factor,
    ) -> Result<Option<Batches>, Error> {
        let columns = cells.annotations();
        let read = |name: &str| -> Result<Factor, Error> {
            let labels = columns.column(name)?.select(rows).to_factor().without(names::is_missing);
            Ok(Factor::from_labels((0..rows.len()).map(|at| labels.label(at).unwrap_or("(none)"))))
        };
        let is_declared = |name: &str| {
            self.covariates
                .iter()
                .any(|covariate| columns.resolve(covariate) == columns.resolve(name))
        };
        let (column, is_used) = match &self.batch {
            ColumnChoice::Unused => return Ok(None),
            ColumnChoice::Named(name) if is_declared(name) => return Ok(None),
            ColumnChoice::Named(name) => (name.as_str(), true),
            ColumnChoice::ByName => {
                let mut named = Role::Batch.candidates(columns.names());
                named.retain(|name| !is_declared(name));
                let (mut shared, mut too_fine) = (Vec::new(), None);
                for name in named {
                    match read(name)? {
                        labels if labels.levels().len() < 2 => {}
                        labels if hold_several(&labels, samples) => shared.push(name),
                        _ => too_fine = Some(name),
                    }
                }
                match (Role::Batch.choose(columns, &shared)?, too_fine) {
                    (Some(name), _) => (name, true),
                    (None, Some(name)) => (name, false),
                    (None, None) => return Ok(None),
                }
            }
        };
        let labels = read(column)?;
        let phenotype = match &self.phenotype {
            Some(name) if is_used => {
                determined_by(&labels, &self.variable(cells, name, rows, samples)?)
            }
            _ => None,
        };
        Ok(Some(Batches { column: column.into(), labels, is_used, phenotype }))
    }
}

impl Batches {
    /// The contrasts between batches that the phenotype makes, then the others. Each has a value per row.
    pub(crate) fn contrasts(&self) -> Result<[Vec<Vec<f64>>; 2], Error> {
        let batches = self.labels.levels().len();
        let mut basis = Basis::intercept(batches);
        if let Some(phenotype) = &self.phenotype {
            for (_, values) in phenotype.regressors(&self.column)? {
                basis.push(
                    values
                        .into_iter()
                        .map(|value| if value.is_nan() { 0.0 } else { value })
                        .collect(),
                );
            }
        }
        let kept = basis.vectors().len();
        let by_batch = Column::Categorical(Factor::from_labels(self.labels.levels()));
        let indicators = by_batch.regressors(&self.column)?.into_iter().map(|(_, values)| values);
        let by_row = |contrast: &Vec<f64>| {
            self.labels.codes().flatten().map(|batch| contrast[batch]).collect()
        };
        if kept <= 1 {
            // Plain indicators are the cheapest to regress out.
            return Ok([Vec::new(), indicators.map(|indicator| by_row(&indicator)).collect()]);
        }
        indicators.for_each(|indicator| _ = basis.push(indicator));
        let vectors = basis.vectors();
        Ok([&vectors[1.min(kept)..kept], &vectors[kept..]]
            .map(|part| part.iter().map(by_row).collect()))
    }
}

/// The numbers that labels spell, with NaN for words; `None` if words are a large part of the labels.
fn spelled_numbers(labels: &Factor) -> Option<Vec<f64>> {
    let parse =
        |label: &String| label.trim().parse().ok().filter(|number: &f64| number.is_finite());
    let parsed: Vec<Option<f64>> = labels.levels().iter().map(parse).collect();
    let numbers = parsed.iter().flatten().count();
    let words = labels.levels().iter().filter(|label| !names::is_gap(label)).count() - numbers;
    let is_numeric = numbers > 0 && (words == 0 || (numbers > FEW_LEVELS && numbers > 3 * words));
    is_numeric.then(|| {
        labels.codes().map(|code| code.and_then(|code| parsed[code]).unwrap_or(f64::NAN)).collect()
    })
}

fn are_few_codes(numbers: &[f64]) -> bool {
    let mut distinct = BTreeSet::new();
    for &number in numbers.iter().filter(|number| !number.is_nan()) {
        distinct.insert(number as i64);
        if number.fract() != 0.0 || distinct.len() > FEW_CODES {
            return false;
        }
    }
    let counts_up = |start: i64| distinct.iter().copied().eq(start..start + distinct.len() as i64);
    distinct.len() <= FEW_LEVELS || counts_up(0) || counts_up(1)
}

/// Whether a value is shared by two samples on average, or by many cells if it varies within samples.
fn repeat(numbers: &[f64], samples: &Factor) -> bool {
    let mut of_samples = HashMap::new();
    let mut distinct = BTreeSet::new();
    let mut varies_within = false;
    for (number, sample) in
        numbers.iter().zip(samples.codes()).filter(|(number, _)| !number.is_nan())
    {
        distinct.insert((number + 0.0).to_bits());
        varies_within |= *of_samples.entry(sample).or_insert(number) != number;
    }
    let cases = if varies_within { numbers.len() / 25 } else { of_samples.len() };
    2 * distinct.len() <= cases
}

/// Puts class 2 before class 10.
fn in_numeric_order(labels: Factor) -> Factor {
    let number = |label: &String| label.trim().parse().unwrap_or(f64::INFINITY);
    let mut order = labels.levels().to_vec();
    order.sort_by(|a, b| number(a).total_cmp(&number(b)));
    labels.with_order(&order)
}

/// Whether most samples share a batch with another sample.
fn hold_several(batches: &Factor, samples: &Factor) -> bool {
    let mut members = vec![BTreeSet::new(); batches.levels().len()];
    for (batch, sample) in batches.codes().flatten().zip(samples.codes()) {
        members[batch].insert(sample);
    }
    let sharing: BTreeSet<_> =
        members.into_iter().filter(|samples| samples.len() > 1).flatten().collect();
    2 * sharing.len() > samples.levels().len()
}

/// A column's value in each batch, if it has only one in each and is not constant.
fn determined_by(batches: &Factor, column: &Column) -> Option<Column> {
    let values = column.to_factor();
    let mut examples = Vec::new();
    for rows in batches.groups() {
        let mut present = rows.into_iter().filter(|&row| column.is_present(row));
        let first = present.next().unwrap_or(usize::MAX);
        if present.any(|row| values.code(row) != values.code(first)) {
            return None;
        }
        examples.push(first);
    }
    (values.levels().len() > 1).then(|| column.select(&examples))
}
