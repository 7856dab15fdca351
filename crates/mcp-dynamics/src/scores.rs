//! The trajectories of scores that samples have, such as those of multicellular programs.

use mcp_core::{Factor, Table, stats};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{Change, Course, Error, Rules, Trajectories, trajectories};

/// A group is followed apart only if it has this many distinct times.
const FEWEST_TIMES: usize = 3;

/// What is known of each sample. A sample may lack any of it.
#[derive(Clone, Copy, Debug)]
pub struct Samples<'a> {
    /// Its time, or NaN.
    pub times: &'a [f64],
    /// Its subject.
    pub subjects: Option<&'a Factor>,
    /// Its group.
    pub groups: Option<&'a Factor>,
}

/// One score over time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScoreCourse {
    /// Its name.
    pub name: String,
    /// Its trajectory in all samples.
    pub together: Trajectories,
    /// Its trajectory in each group, if at least two were sampled over time.
    pub groups: Vec<(String, Trajectories)>,
    /// Its tests in all samples, adjusted over the scores.
    pub change: Change,
}

impl ScoreCourse {
    /// Follows each column of a samples x scores matrix, in which NaN is missing. A score with fewer than three times is left out.
    pub fn all(
        names: &[String],
        scores: &DMatrix<f64>,
        samples: Samples<'_>,
        rules: &Rules,
    ) -> Result<Vec<Self>, Error> {
        mcp_core::Error::check_length("the list of scores", names.len(), scores.ncols())?;
        let labels = [samples.subjects, samples.groups].into_iter().flatten().map(Factor::len);
        for length in labels.chain([samples.times.len()]) {
            mcp_core::Error::check_length("a list of the samples", length, scores.nrows())?;
        }
        let one = |(index, name): (usize, &String)| {
            Self::new(name, mcp_core::linalg::column(scores, index), samples, rules)
        };
        let all: Vec<Option<Self>> =
            names.par_iter().enumerate().map(one).collect::<Result<_, _>>()?;
        let mut all: Vec<Self> = all.into_iter().flatten().collect();
        let adjusted = |p_value: fn(&Change) -> f64| {
            stats::benjamini_hochberg(&Vec::from_iter(all.iter().map(|one| p_value(&one.change))))
        };
        let in_time = adjusted(|change| change.p_value);
        let in_groups =
            adjusted(|change| change.between_groups.map_or(f64::NAN, |[p_value, _]| p_value));
        for (at, one) in all.iter_mut().enumerate() {
            one.change.q_value = in_time[at];
            one.change.between_groups.iter_mut().for_each(|test| test[1] = in_groups[at]);
        }
        Ok(all)
    }

    fn new(
        name: &str,
        scores: &[f64],
        samples: Samples<'_>,
        rules: &Rules,
    ) -> Result<Option<Self>, Error> {
        let follow = |is_wanted: &dyn Fn(usize) -> bool| {
            let rows = (0..scores.len())
                .filter(|&row| is_wanted(row) && (samples.times[row] + scores[row]).is_finite());
            let sample = |row| {
                (
                    samples.times[row],
                    samples.subjects.and_then(|subjects| subjects.code(row)),
                    scores[row],
                )
            };
            let course = Course::of_scores(name, rows.map(sample).collect());
            if gprn_vi::distinct(course.times()).len() < FEWEST_TIMES {
                return Ok(None);
            }
            Trajectories::new(&course.by_subject(), course.names(), None, rules).map(Some)
        };
        let Some(together) = follow(&|_| true)? else { return Ok(None) };
        let (mut labels, mut groups) = (Vec::new(), Vec::new());
        if let Some(all) = samples.groups {
            for class in all.classes() {
                if let Some(own) = follow(&|row| all.code(row) == Some(class))? {
                    labels.push(all.levels()[class].clone());
                    groups.push(own);
                }
            }
        }
        trajectories::compare(&mut groups, rules.network.seed.named("groups"))?;
        let mut change = together.changes()[0].clone();
        change.between_groups = groups.first().and_then(|own| own.changes()[0].between_groups);
        let groups =
            labels.into_iter().zip(groups).filter(|_| change.between_groups.is_some()).collect();
        Ok(Some(Self { name: name.into(), together, groups, change }))
    }

    /// The outcome of its tests, in a sentence.
    pub fn sentence(&self) -> String {
        let Change { q_value, between_groups, .. } = &self.change;
        let name = &self.name;
        let mut sentence = match *q_value <= 0.05 {
            true => format!("{name} changes over time (q = {q_value:.3})"),
            false => format!(
                "There is no evidence that the trajectory of {name} changes over time (q = {q_value:.2})"
            ),
        };
        if let Some([_, q_value]) = between_groups.filter(|test| test[1] <= 0.05) {
            sentence += &format!("; the groups differ (q = {q_value:.3})");
        }
        sentence + "."
    }

    /// The tables `program_trajectories` and `program_changes`. An empty group is all samples.
    pub fn tables(all: &[Self]) -> [Table<'_>; 2] {
        let (mut curves, mut changes) = (Vec::new(), Vec::new());
        for one in all {
            for (group, own) in std::iter::once(("", &one.together))
                .chain(one.groups.iter().map(|(group, own)| (group.as_str(), own)))
            {
                let curve = &own.curves()[0];
                for (at, &time) in own.times().iter().enumerate() {
                    curves.push([
                        time.into(),
                        (&one.name).into(),
                        curve.mean[at].into(),
                        curve.lower[at].into(),
                        curve.upper[at].into(),
                        group.into(),
                    ]);
                }
            }
            let [groups_p, groups_q] = one.change.between_groups.unwrap_or([f64::NAN; 2]);
            changes.push([
                (&one.name).into(),
                one.change.p_value.into(),
                one.change.q_value.into(),
                groups_p.into(),
                groups_q.into(),
            ]);
        }
        [
            Table::from_rows(
                "program_trajectories",
                ["time", "program", "mean", "lower", "upper", "group"],
                curves,
            ),
            Table::from_rows(
                "program_changes",
                ["program", "p_value", "q_value", "groups_p_value", "groups_q_value"],
                changes,
            ),
        ]
    }
}
