//! A study's design as it was understood, which results open with.

use std::fmt;

use mcp_core::{Column, Source};
use serde::{Deserialize, Serialize};

use crate::{Encoding, Quality, Scale};

/// How a covariate or phenotype enters a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reading {
    /// Linearly.
    Number,
    /// As indicators of its classes.
    Classes {
        /// How many there are.
        count: usize,
        /// The one that the others are compared with.
        reference: String,
    },
}

impl Reading {
    /// How a column enters as it is.
    pub fn of(column: &Column) -> Self {
        let Column::Categorical(labels) = column else { return Self::Number };
        let reference = labels.classes().first().map(|&level| labels.levels()[level].clone());
        Self::Classes { count: labels.levels().len(), reference: reference.unwrap_or_default() }
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number => f.write_str("as a number"),
            Self::Classes { count, reference } => {
                write!(f, "as {count} classes, with {reference:?} as the reference")
            }
        }
    }
}

/// A column that groups cells or samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Grouping {
    /// Its name.
    pub column: String,
    /// Its number of groups.
    pub groups: usize,
}

/// What was done about batches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Batching {
    /// No column of batches was found or wanted.
    None,
    /// Most samples have a batch of their own, so adjusting would leave nothing.
    TooFine(Grouping),
    /// They were adjusted for.
    Adjusted(Grouping),
    /// They were adjusted for, except in the contrast that is also the phenotype.
    Confounded(Grouping),
}

/// What a [`Cohort`](crate::Cohort) made of its design and its cells.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Understanding {
    /// Where the cells came from.
    pub source: Source,
    /// The version of the libraries.
    pub version: String,
    /// The cells in the input, analysed or not.
    pub input_cells: usize,
    /// Whether its rows are cells or sums.
    pub rows: crate::Rows,
    /// The samples or slides; `None` if all cells are one.
    pub samples: Option<Grouping>,
    /// The donors, if any are known.
    pub donors: Option<Grouping>,
    /// The batches.
    pub batches: Batching,
    /// Each covariate, and how it entered.
    pub covariates: Vec<(String, Reading)>,
    /// The phenotype, and how it is read.
    pub phenotype: Option<(String, Reading)>,
    /// The measure of cell quality.
    pub quality: Quality,
    /// The scale that the values suggest, whatever the design says.
    pub suggested_scale: Scale,
    /// What the values are once they are normalised.
    pub encoding: Encoding,
    /// The labels of types or samples that name none, with their numbers of cells.
    pub unassigned: Vec<(String, usize)>,
}

impl Understanding {
    /// The input, the version and the design, a sentence or two for each.
    pub fn sentences(&self) -> Vec<String> {
        let mut all = vec![self.source.heading(&self.version)];
        if let crate::Rows::Sums { cell_counts } = &self.rows {
            let weights = cell_counts
                .as_ref()
                .map_or(String::new(), |column| format!(" and column {column:?}"));
            all.push(format!("Rows: sums over the cells of a sample and type, weighted by depth{weights}. \"Cell\" below means such a row."));
        }
        if let Some(Grouping { column, groups }) = &self.samples {
            all.push(format!("Samples: {groups}, from column {column:?}."));
        }
        all.push(match &self.donors {
            Some(Grouping { column, groups }) => {
                format!("Donors: {groups}, from column {column:?}. Samples of one donor are not taken as independent.")
            }
            None => "Donors: no column is used, so samples are taken as independent.".into(),
        });
        all.push(match &self.batches {
            Batching::None => "Batches: no column is used as `batch`.".into(),
            Batching::TooFine(Grouping { column, .. }) => {
                format!("Batches: column {column:?} is not adjusted for, because most samples have a batch of their own.")
            }
            Batching::Adjusted(Grouping { column, groups }) => format!("Batches: {groups}, from column {column:?}; adjusted for."),
            Batching::Confounded(Grouping { column, groups }) => format!(
                "Batches: {groups}, from column {column:?}. They coincide with the phenotype, so that contrast is not adjusted for, and the two cannot be told apart."
            ),
        });
        for (name, reading) in &self.covariates {
            all.push(format!("Covariate {name:?}: adjusted for, {reading}."));
        }
        if let Some((name, reading)) = &self.phenotype {
            all.push(format!("Phenotype {name:?}: read {reading}."));
        }
        all.push(format!("Cell quality: {}.", self.quality));
        if !self.unassigned.is_empty() {
            let cells: usize = self.unassigned.iter().map(|(_, count)| count).sum();
            let describe = |(label, count): &(String, usize)| match label.as_str() {
                "" => format!("{count} without a label"),
                _ => format!("{count} labelled {label:?}"),
            };
            let counts: Vec<String> = self.unassigned.iter().map(describe).collect();
            all.push(format!(
                "{cells} cells have no type or no sample, and were left out: {}.",
                counts.join(", ")
            ));
        }
        all
    }
}
