//! Each cell type's own course over time.

use gprn_vi::{Observations, mixture::Choice, trend};
use mcp_core::{Seed, linalg::columns, stats};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::{Course, Curve, Error, Rules, course::Link, curve};

/// Whether one cell type changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// The cell type.
    pub cell_type: String,
    /// The p-value for a change over time; of its share, if the values are shares.
    pub p_value: f64,
    /// That p-value, adjusted over the types.
    pub q_value: f64,
    /// The p-value and the adjusted one for any difference between the groups, if there are groups to compare.
    pub between_groups: Option<[f64; 2]>,
}

/// Each cell type's curve, fitted without the others. Saved fits hold this, so its fields are a file format.
///
/// ```
/// use mcp_dynamics::{Analysis, Course, Layout, Rules, simulate::Scenario};
///
/// let table = Scenario::Expansion { cells: 2000 }.table(mcp_core::Seed(0))?;
/// let trajectories = Analysis::new(Rules::default())?.trajectories(&Course::from_table(&table, &Layout::default())?)?;
/// assert!(trajectories[0].changes()[0].q_value < 0.05);
/// let shares = trajectories[0].at(&[15.0])?;
/// assert!((shares.iter().map(|curve| curve.mean[0]).sum::<f64>() - 1.0).abs() < 1e-9);
/// # Ok::<(), mcp_dynamics::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trajectories {
    link: Link,
    sampled: Vec<f64>,
    runs: Vec<usize>,
    subjects: Vec<Option<usize>>,
    /// For each part, its values and their noise on the scale of the link. The cell types come first.
    parts: Vec<[Vec<f64>; 2]>,
    /// Each sample's cells, if they were counted.
    sizes: Vec<f64>,
    choices: Vec<Choice>,
    changes: Vec<Change>,
    times: Vec<f64>,
    curves: Vec<Curve>,
}

impl Trajectories {
    /// `names` are the course's first series, and `whole` what they are shares of.
    pub(crate) fn new(
        course: &Course,
        names: &[String],
        whole: Option<f64>,
        rules: &Rules,
    ) -> Result<Self, Error> {
        let amounts = course.amounts(whole);
        let mut observations = amounts.linked();
        // Beside subjects that are followed, one that is seen once has a level of its own too.
        if course.runs().iter().any(|&run| run > 0) {
            let run =
                |(sample, subject): (usize, &Option<usize>)| subject.unwrap_or(usize::MAX - sample);
            observations.runs = course.subjects.iter().enumerate().map(run).collect();
        }
        let p_values = trend::test_change(&observations, rules.network.seed.named("changes"))?;
        let q_values = stats::benjamini_hochberg(&p_values[..names.len()]);
        let change = |(at, name): (usize, &String)| Change {
            cell_type: name.clone(),
            p_value: p_values[at],
            q_value: q_values[at],
            between_groups: None,
        };
        let mut ends = observations.times.clone();
        ends.extend(ends.last().map(|last| last + rules.forecast));
        let mut all = Self {
            link: amounts.link,
            sizes: if course.kind() == crate::Values::Counts {
                course.values().column_sum().data.into()
            } else {
                Vec::new()
            },
            choices: trend::fit(&observations)?,
            parts: columns(&observations.values)
                .zip(columns(&observations.noise))
                .map(|(values, noise)| [values.to_vec(), noise.to_vec()])
                .collect(),
            sampled: observations.times,
            runs: observations.runs,
            subjects: course.subjects.clone(),
            changes: names.iter().enumerate().map(change).collect(),
            times: gprn_vi::grid(&ends, rules.network.grid),
            curves: Vec::new(),
        };
        all.curves = all.at(&all.times)?;
        Ok(all)
    }

    /// Each cell type's tests, in the order of their names.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// An even grid up to the end of the forecast, and the sampled times.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// Each cell type's curve at the [`times`](Self::times). Counts give shares.
    pub fn curves(&self) -> &[Curve] {
        &self.curves
    }

    /// Each cell type's curve at any times, later ones included.
    pub fn at(&self, times: &[f64]) -> Result<Vec<Curve>, Error> {
        let matrix = |side: usize| {
            DMatrix::from_fn(self.sampled.len(), self.parts.len(), |sample, part| {
                self.parts[part][side][sample]
            })
        };
        let mut observations = Observations::new(self.sampled.clone(), matrix(0), matrix(1));
        observations.runs = self.runs.clone();
        let mut curves =
            curve::from_link(&trend::curves(&observations, &self.choices, times)?, self.link);
        curves.truncate(self.changes.len());
        Ok(curves)
    }

    /// Each sample's time and amount, for the cell type at one position. Zeros are slightly raised.
    pub fn observed(&self, position: usize) -> Vec<[f64; 2]> {
        let Some([values, _]) = self.parts.get(position) else { return Vec::new() };
        let amount = |value: f64| match self.link {
            Link::Logit(whole) => whole / (1.0 + (-value).exp()),
            Link::Log => value.exp(),
            Link::Identity => value,
        };
        self.sampled.iter().zip(values).map(|(&time, &value)| [time, amount(value)]).collect()
    }

    /// The cells in each of those samples; empty unless they were counted.
    pub fn sizes(&self) -> &[f64] {
        &self.sizes
    }

    pub(crate) fn link(&self) -> Link {
        self.link
    }

    pub(crate) fn is_intact(&self, names: &[String]) -> bool {
        let samples = self.sampled.len();
        let is_whole = |curve: &Curve| {
            [curve.mean.len(), curve.lower.len(), curve.upper.len()] == [self.times.len(); 3]
        };
        self.changes.iter().map(|change| &change.cell_type).eq(names)
            && self.curves.len() == names.len()
            && self.curves.iter().all(is_whole)
            && self.parts.len() >= names.len()
            && self.parts.iter().flatten().all(|values| values.len() == samples)
            && self.subjects.len() == samples
    }
}

/// Tests each cell type that all groups have for a difference between them.
pub(crate) fn compare(groups: &mut [Trajectories], seed: Seed) -> Result<(), Error> {
    let mut samples = Vec::new();
    for (group, one) in groups.iter().enumerate() {
        samples.extend((0..one.sampled.len()).map(|sample| (group, sample)));
    }
    let are_alike = groups.iter().all(|one| one.link == groups[0].link);
    if groups.len() < 2 || !are_alike || gprn_vi::Data::check_size(samples.len(), 0).is_err() {
        return Ok(());
    }
    let time = |&(group, sample): &(usize, usize)| groups[group].sampled[sample];
    samples.sort_by(|a, b| time(a).total_cmp(&time(b)));
    let in_groups = |change: &Change| {
        let position = |one: &Trajectories| {
            one.changes.iter().position(|other| other.cell_type == change.cell_type)
        };
        groups.iter().map(position).collect::<Option<Vec<usize>>>()
    };
    let positions: Vec<Vec<usize>> = groups[0].changes.iter().filter_map(in_groups).collect();
    let matrix = |side: usize| {
        DMatrix::from_fn(samples.len(), positions.len(), |row, series| {
            let (group, sample) = samples[row];
            groups[group].parts[positions[series][group]][side][sample]
        })
    };
    let mut observations =
        Observations::new(samples.iter().map(time).collect(), matrix(0), matrix(1));
    observations.runs = samples
        .iter()
        .map(|&(group, sample)| groups[group].subjects[sample].unwrap_or(0))
        .collect();
    let labels: Vec<usize> = samples.iter().map(|&(group, _)| group).collect();
    let p_values = trend::test_groups(&observations, &labels, seed)?;
    for ((positions, &p_value), q_value) in
        positions.iter().zip(&p_values).zip(stats::benjamini_hochberg(&p_values))
    {
        for (one, &position) in groups.iter_mut().zip(positions) {
            one.changes[position].between_groups = Some([p_value, q_value]);
        }
    }
    Ok(())
}
