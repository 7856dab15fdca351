//! Labelled time courses, from tables as users have them to the scale of the model.

mod amounts;
mod growth;
mod kinds;
mod layout;
mod pooling;
mod prepare;
mod subjects;
mod table;

use mcp_core::{
    Rng, Seed,
    rand::{RngExt, seq::SliceRandom},
};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

pub(crate) use amounts::Link;
pub use layout::Layout;
pub(crate) use prepare::Prepared;

use crate::{Error, Note};

/// What the numbers of a table are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Values {
    /// Whole numbers. They are fitted as shares of their sample, and small samples weigh less.
    Counts,
    /// Shares of a whole, whose rows sum to at most 1.
    Proportions,
    /// Shares of a whole, out of 100. They are recognised only if the rows sum to that.
    Percentages,
    /// Absolute amounts, which are not closed. They may be negative, as logarithms are.
    Abundances,
}

impl Values {
    /// What shares of this kind sum to.
    fn whole(self) -> Option<f64> {
        match self {
            Self::Counts | Self::Proportions => Some(1.0),
            Self::Percentages => Some(100.0),
            Self::Abundances => None,
        }
    }
}

impl std::fmt::Display for Values {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Named series at sampled times. Series are sorted by name and samples by time, so nothing
/// depends on the order of a table's rows or columns.
///
/// ```
/// use mcp_dynamics::{Course, Layout, Values};
///
/// let mut table = mcp_core::Annotations::new(3);
/// table.insert("time", vec![2.0, 0.0, 1.0])?;
/// table.insert("hares", vec![30.0, 10.0, 25.0])?;
/// table.insert("foxes", vec![9.0, 4.0, 3.0])?;
/// let courses = Course::from_table(&table, &Layout::default())?;
/// assert_eq!((courses[0].times(), courses[0].kind()), (&[0.0, 1.0, 2.0][..], Values::Counts));
/// # Ok::<(), mcp_dynamics::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Course {
    group: Option<String>,
    pub(crate) source: mcp_core::Source,
    pub(crate) subject_column: Option<String>,
    names: Vec<String>,
    /// Every series of the input, chosen or not; a prior may name any of them.
    pub(crate) known_names: Vec<String>,
    times: Vec<f64>,
    pub(crate) subjects: Vec<Option<usize>>,
    values: DMatrix<f64>,
    kind: Values,
    /// Whether the kind was recognised from the numbers, and not given.
    is_kind_guessed: bool,
    /// Whether the values are scores, which have no logarithm even if none is negative.
    are_scores: bool,
    notes: Vec<Note>,
}

impl Course {
    /// One signed series, such as a program's scores, from each sample's time, subject and value.
    pub(crate) fn of_scores(name: &str, mut samples: Vec<(f64, Option<usize>, f64)>) -> Self {
        samples.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self {
            group: None,
            source: mcp_core::Source::default(),
            subject_column: None,
            names: vec![name.into()],
            known_names: Vec::new(),
            times: samples.iter().map(|sample| sample.0).collect(),
            subjects: samples.iter().map(|sample| sample.1).collect(),
            values: DMatrix::from_iterator(samples.len(), 1, samples.iter().map(|sample| sample.2)),
            kind: Values::Abundances,
            is_kind_guessed: false,
            are_scores: true,
            notes: Vec::new(),
        }
    }

    /// Its label in the column of groups, if the layout has one.
    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    /// Where its table came from.
    pub fn source(&self) -> &mcp_core::Source {
        &self.source
    }

    /// The series' names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The samples' times.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The samples x series numbers, as given.
    pub fn values(&self) -> &DMatrix<f64> {
        &self.values
    }

    /// What the numbers are.
    pub fn kind(&self) -> Values {
        self.kind
    }

    /// The course with each counted item kept with probability `share`.
    pub fn with_fewer_counts(&self, share: f64, seed: Seed) -> Result<Self, Error> {
        mcp_core::Error::check_setting(
            "values",
            self.kind,
            self.kind == Values::Counts,
            "counts, to draw fewer of them",
        )?;
        let rng = &mut checked_rng(share, seed)?;
        let thin = |count: f64| {
            rand_distr::Binomial::new(count as u64, share)
                .map_or(0.0, |binomial| rng.sample(binomial) as f64)
        };
        Ok(Self { values: self.values.map(thin), ..self.clone() })
    }

    /// The course with a random `share` of its distinct times.
    pub fn with_fewer_times(&self, share: f64, seed: Seed) -> Result<Self, Error> {
        let mut kept = gprn_vi::distinct(&self.times);
        kept.shuffle(&mut checked_rng(share, seed)?);
        kept.truncate((share * kept.len() as f64).round() as usize);
        Ok(self.select(
            &(0..self.times.len())
                .filter(|&sample| kept.contains(&self.times[sample]))
                .collect::<Vec<_>>(),
        ))
    }

    fn select(&self, samples: &[usize]) -> Self {
        Self {
            times: samples.iter().map(|&sample| self.times[sample]).collect(),
            subjects: samples.iter().map(|&sample| self.subjects[sample]).collect(),
            values: self.values.select_rows(samples),
            ..self.clone()
        }
    }
}

fn checked_rng(share: f64, seed: Seed) -> Result<Rng, mcp_core::Error> {
    mcp_core::Error::check_argument(
        "share",
        share,
        share > 0.0 && share <= 1.0,
        "above 0 and at most 1",
    )
    .map(|()| seed.rng())
}
