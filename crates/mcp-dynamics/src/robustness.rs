//! The paper's robustness checks: refit with less, and compare with the full fit.

use gprn_vi::Agreement;
use lr_prior::Signalling;
use mcp_core::{Prior, Table};

use crate::{Analysis, Course, Error, GroupFit, Values};

/// The shares that [`Analysis::robustness`] keeps.
const SHARES: [f64; 3] = [0.9, 0.7, 0.5];

/// One refit of a robustness check. Its edges are not tested.
///
/// ```
/// use gprn_vi::simulate::Simulation;
/// use mcp_dynamics::{Analysis, Course, Layout, Rules, Values};
///
/// let mut layout = Layout::default();
/// layout.values = Some(Values::Abundances);
/// let courses = Course::from_table(&Simulation::default().run()?.table()?, &layout)?;
/// let checks = Analysis::new(Rules::default())?.check_fewer_times(&courses[0], None, &[0.8])?;
/// assert!(checks[0].agreement.pearson > 0.8);
/// # Ok::<(), mcp_dynamics::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// The share that was kept, or the threshold.
    pub level: f64,
    /// The refit.
    pub network: GroupFit,
    /// How it compares with the full fit.
    pub agreement: Agreement,
}

impl Analysis<'_> {
    /// Refits counts with each of these shares of the cells.
    pub fn check_fewer_cells(
        &self,
        course: &Course,
        prior: Option<&Prior>,
        shares: &[f64],
    ) -> Result<Vec<Check>, Error> {
        self.check(course, prior, shares, |share, seed| {
            self.refit(&course.with_fewer_counts(share, seed)?, prior)
        })
    }

    /// Refits with each of these shares of the times.
    pub fn check_fewer_times(
        &self,
        course: &Course,
        prior: Option<&Prior>,
        shares: &[f64],
    ) -> Result<Vec<Check>, Error> {
        self.check(course, prior, shares, |share, seed| {
            self.refit(&course.with_fewer_times(share, seed)?, prior)
        })
    }

    /// Refits with priors from each of these shares of the ligand-receptor pairs, each at its own knee.
    pub fn check_fewer_pairs(
        &self,
        course: &Course,
        signalling: &Signalling,
        shares: &[f64],
    ) -> Result<Vec<Check>, Error> {
        let refit = |share, seed| {
            self.refit(course, Some(&signalling.with_fewer_pairs(share, seed)?.prior(None)?))
        };
        self.check(course, Some(&self.prior(signalling)?), shares, refit)
    }

    /// Refits with the prior at each of these thresholds.
    pub fn check_thresholds(
        &self,
        course: &Course,
        signalling: &Signalling,
        thresholds: &[f64],
    ) -> Result<Vec<Check>, Error> {
        self.check(course, Some(&self.prior(signalling)?), thresholds, |threshold, _| {
            self.refit(course, Some(&signalling.prior(Some(threshold))?))
        })
    }

    /// Every check that the input allows, at a few levels each, as the table `robustness`. A level that
    /// leaves too little to fit has no row.
    pub fn robustness(
        &self,
        courses: &[Course],
        prior: Option<&Prior>,
        signalling: Option<&Signalling>,
    ) -> Result<Table<'static>, Error> {
        let mut rows = Vec::new();
        for course in courses {
            let full = self.refit(course, prior)?;
            let mut add = |name: &'static str, level: f64, refit: Result<GroupFit, Error>| {
                let Agreement { edges, overlap, pearson, spearman, same_sign, .. } = match refit {
                    Ok(network) => full.agreement(&network),
                    Err(error @ Error::Input(mcp_core::Error::Cancelled)) => return Err(error),
                    Err(_) => return Ok(()),
                };
                let group = course.group().unwrap_or_default().to_owned();
                rows.push([
                    name.into(),
                    level.into(),
                    edges.into(),
                    overlap.into(),
                    pearson.into(),
                    spearman.into(),
                    same_sign.into(),
                    group.into(),
                ]);
                Ok(())
            };
            for (index, share) in SHARES.into_iter().enumerate() {
                let seed = self.rules.network.seed.named("robustness").nth(index);
                add("times", share, self.refit(&course.with_fewer_times(share, seed)?, prior))?;
                if course.kind() == Values::Counts {
                    add(
                        "cells",
                        share,
                        self.refit(&course.with_fewer_counts(share, seed)?, prior),
                    )?;
                }
                if let Some(signalling) = signalling {
                    let with =
                        |prior: Result<Prior, lr_prior::Error>| self.refit(course, Some(&prior?));
                    add(
                        "pairs",
                        share,
                        with(signalling.with_fewer_pairs(share, seed)?.prior(None)),
                    )?;
                    let usual = self.rules.threshold.unwrap_or_else(|| signalling.knee());
                    for threshold in [usual * share, usual / share] {
                        add("threshold", threshold, with(signalling.prior(Some(threshold))))?;
                    }
                }
            }
        }
        let header =
            ["check", "level", "edges", "overlap", "pearson", "spearman", "same_sign", "group"];
        Ok(Table::from_rows("robustness", header, rows))
    }

    fn check(
        &self,
        course: &Course,
        prior: Option<&Prior>,
        levels: &[f64],
        refit: impl Fn(f64, mcp_core::Seed) -> Result<GroupFit, Error>,
    ) -> Result<Vec<Check>, Error> {
        let full = self.refit(course, prior)?;
        let check = |(index, &level): (usize, &f64)| {
            let network = refit(level, self.rules.network.seed.named("robustness").nth(index))?;
            Ok(Check { level, agreement: full.agreement(&network), network })
        };
        levels.iter().enumerate().map(check).collect()
    }

    fn refit(&self, course: &Course, prior: Option<&Prior>) -> Result<GroupFit, Error> {
        let mut untested = self.clone();
        untested.rules.network.surrogates = 0;
        untested.components.edge_test = None;
        untested.fit_one(course, prior, self.trajectories_of(course)?)
    }
}
