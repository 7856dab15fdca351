//! Everything that is tested on one set of scores.

use std::borrow::Cow;

use mcp_core::{Cells, Column, ColumnChoice, Factor, Role, Table};

use crate::{Association, Correlate, Error, Fit, Replication, Scores};

/// The level at which an association is named.
const LEVEL: f64 = 0.05;

/// What the scores of some cells go with: those of the fit, of held-out samples or of another cohort.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Findings<'a> {
    /// The scores.
    pub scores: Cow<'a, Scores>,
    /// Whether each program holds in these cells; empty for the fitted ones.
    pub replication: Vec<Replication>,
    /// Each declared phenotype, over all rows of the input.
    pub phenotypes: Vec<(String, Column)>,
    /// Their tests.
    pub associations: Vec<Association>,
    /// The columns that describe the samples, with a value for each.
    pub columns: Vec<(String, Column)>,
    /// The tests of those, of depth and of the types' shares.
    pub survey: Vec<Correlate>,
    /// Each sample's donor.
    pub donors: Option<Factor>,
    subtypes: Option<Table<'static>>,
}

impl Fit {
    /// Tests `scores`, which are those of `cells`, against some phenotypes and against all that describes the samples.
    pub fn findings<'a>(
        &self,
        scores: Cow<'a, Scores>,
        cells: &Cells<'_>,
        phenotypes: &[String],
    ) -> Result<Findings<'a>, Error> {
        let (mut associations, mut declared) = (Vec::new(), Vec::new());
        for name in phenotypes {
            associations.extend(self.associations(&scores, cells, name)?);
            declared.push((name.clone(), self.variable_of(&scores, cells, name)?));
        }
        let subtypes = Role::Subtype.candidates(cells.annotations().names());
        Ok(Findings {
            replication: Vec::new(),
            phenotypes: declared,
            columns: self.sample_columns(&scores, cells)?,
            survey: self.survey(&scores, cells, &associations)?,
            associations,
            donors: self.design().donors(cells, scores.rows(), scores.samples())?,
            subtypes: subtypes
                .first()
                .and_then(|column| self.subtype_table(&scores, cells, column).ok()),
            scores,
        })
    }
}

impl Findings<'_> {
    /// The tables `sample_scores` and `associations`, and `phenotype`, `contrasts`, `replication` and `subtypes` if there are any.
    pub fn tables(&self) -> Vec<Table<'_>> {
        let mut all =
            vec![self.scores.by_sample().table().into_owned(), Correlate::table(&self.survey)];
        if !self.phenotypes.is_empty() {
            all.extend([
                Association::table(&self.associations),
                Association::contrast_table(&self.associations),
            ]);
        }
        if !self.replication.is_empty() {
            all.push(Replication::table(&self.replication));
        }
        all.extend(self.subtypes.clone());
        all
    }

    /// What a program goes with at a false discovery rate of 5%, best evidence first.
    pub fn correlates(&self, program: &str) -> Vec<&Correlate> {
        let mut all: Vec<_> = self
            .survey
            .iter()
            .filter(|one| one.program == program && one.q_value <= LEVEL)
            .collect();
        all.sort_by(|a, b| a.p_value.total_cmp(&b.p_value));
        all
    }

    /// Whether a program replicates, and what it goes with, in sentences.
    pub fn sentences(&self, program: &str) -> Vec<String> {
        let mut all: Vec<String> = self
            .replication
            .iter()
            .filter(|one| one.program == program)
            .map(Replication::sentence)
            .collect();
        all.extend(
            self.associations
                .iter()
                .filter(|one| one.program == program && one.cell_type.is_none())
                .map(Association::sentence),
        );
        let phrases: Vec<String> = self
            .correlates(program)
            .iter()
            .take(5)
            .map(|one| format!("{} (q = {:.1e})", one.phrase(), one.q_value))
            .collect();
        if !phrases.is_empty() {
            all.push(format!(
                "Among all that describes the samples, {program} {}.",
                phrases.join("; ")
            ));
        }
        all
    }

    /// The first phenotype that gives each sample a class.
    pub fn declared_classes(&self) -> Option<(&str, Factor)> {
        self.phenotypes.iter().find_map(|(name, column)| {
            match self.scores.of_samples(&column.select(self.scores.rows()))? {
                Column::Categorical(labels) => Some((name.as_str(), labels)),
                Column::Numeric(_) => None,
            }
        })
    }

    /// The classes by which to show a program's samples: the first phenotype that has some, or else the column that it goes with best.
    pub fn classes(&self, program: &str) -> Option<(&str, Factor)> {
        if let Some(declared) = self.declared_classes() {
            return Some(declared);
        }
        self.correlates(program).into_iter().find_map(|one| {
            match self.columns.iter().find(|(name, _)| *name == one.column)? {
                (name, Column::Categorical(labels)) => Some((name.as_str(), labels.clone())),
                _ => None,
            }
        })
    }

    /// The column of times and each sample's. By name that is a column `time` with one value in each sample, if there is one.
    pub fn times<'c>(
        &self,
        cells: &'c Cells<'_>,
        column: &ColumnChoice,
    ) -> Result<Option<(&'c str, Vec<f64>)>, Error> {
        let columns = cells.annotations();
        let read = |name: &str| {
            let numbers = Column::Numeric(mcp_core::times::Times::read(columns, name)?.values);
            match self.scores.of_samples(&numbers.select(self.scores.rows())) {
                Some(Column::Numeric(times)) => Ok(columns.resolve(name).map(|name| (name, times))),
                _ => Err(mcp_core::Error::Setting {
                    name: "time",
                    value: name.into(),
                    requirement: "a column with one time in each sample",
                }),
            }
        };
        Ok(match column {
            ColumnChoice::Named(name) => read(name)?,
            ColumnChoice::ByName => read("time").ok().flatten(),
            ColumnChoice::Unused => None,
        })
    }
}
