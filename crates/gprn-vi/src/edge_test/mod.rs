//! A test for each edge against surrogate series.
//!
//! An interval that excludes zero is no evidence of an edge: unrelated smooth series predict each
//! other, shares of a whole are related by their sum, and an event moves all series at once. So a
//! Gaussian process is fitted to the source alone, and the signs of its innovations are flipped at
//! random. That keeps its autocorrelation, and the times at which it moves much or little.

mod contrast;
mod evidence;
mod observations;
mod shared_causes;
mod trial;

use std::sync::atomic::{AtomicUsize, Ordering};

use gp_core::Kernel;
use mcp_stats::{Monitor, Seed, stats};
use rayon::prelude::*;

pub use observations::{Observations, Response};

use crate::{Edge, Error, Mask, Settings};
use trial::Trials;

/// A test stops once this many surrogates have beaten the data (Besag and Clifford, 1991).
const ENOUGH: usize = 20;
/// Surrogates that are drawn at once.
const BATCH: usize = 32;

/// What a test says of one edge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Evidence {
    /// The p-value, or NaN if there is no test.
    pub p_value: f64,
    /// The direction and strength of what the test saw, from -1 to 1, or NaN.
    pub correlation: f64,
}

/// Gives each edge a p-value.
pub trait EdgeTest: std::fmt::Debug + Send + Sync {
    /// The evidence for each of the mask's [edges](crate::Mask::edges).
    fn run(
        &self,
        observations: &Observations,
        mask: &Mask,
        seed: Seed,
        monitor: &dyn Monitor,
    ) -> Result<Vec<Evidence>, Error>;
}

/// The test against surrogate series. An edge costs a few Cholesky factorisations, and a surrogate O(samples²).
///
/// ```
/// use gprn_vi::{EdgeTest, Observations, Seed, Settings, Silent, SurrogateTest, simulate::Simulation};
///
/// let truth = Simulation::default().run()?;
/// let test = SurrogateTest::new(&Settings::default(), None);
/// let all = test.run(&Observations::of(&truth.data), &truth.mask, Seed(0), &Silent)?;
/// assert!(all.iter().any(|edge| edge.p_value <= 0.05));
/// # Ok::<(), gprn_vi::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SurrogateTest<'a> {
    surrogates: usize,
    fdr: f64,
    kernel: Option<&'a dyn Kernel>,
}

/// The surrogates of one trial.
#[derive(Clone, Copy, Default)]
struct Tally {
    drawn: usize,
    beaten: usize,
    correlation: Option<f64>,
}

/// How one edge stands. It must pass a trial for each way of choosing its references.
#[derive(Clone)]
struct Standing {
    tallies: Vec<Tally>,
    /// Whether more surrogates could not get it called.
    is_over: bool,
    is_called: bool,
}

impl Standing {
    fn evidence(&self) -> Evidence {
        let p_value = |tally: &Tally| (1 + tally.beaten) as f64 / (1 + tally.drawn) as f64;
        let correlations: Vec<f64> =
            self.tallies.iter().filter_map(|tally| tally.correlation).collect();
        Evidence {
            p_value: self.tallies.iter().map(p_value).fold(0.0, f64::max),
            correlation: stats::mean(&correlations),
        }
    }

    /// Draws surrogates until each trial has `most`, or enough have beaten it.
    fn advance(
        &mut self,
        trials: &Trials<'_>,
        edge: Edge,
        (most, seed): (usize, Seed),
        checkpoint: impl Fn() -> Result<(), mcp_stats::Error>,
    ) -> Result<(), Error> {
        if self.is_over || self.is_called {
            return Ok(());
        }
        for (side, tally) in self.tallies.iter_mut().enumerate() {
            let Some(trial) = trials.of(edge, side)? else {
                self.is_over = true;
                return Ok(());
            };
            tally.correlation = Some(trial.correlation);
            let rng = &mut seed.nth(side).nth(most).rng();
            while tally.drawn < most && tally.beaten < ENOUGH {
                checkpoint()?;
                for is_beaten in trial.draw(BATCH.min(most - tally.drawn), rng) {
                    tally.drawn += 1;
                    tally.beaten += usize::from(is_beaten);
                    if tally.beaten == ENOUGH {
                        self.is_over = true;
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}

impl<'a> SurrogateTest<'a> {
    /// The test with the settings' surrogates and false discovery rate. Surrogates have a Matérn 5/2 kernel unless one is given.
    pub fn new(settings: &Settings, kernel: Option<&'a dyn Kernel>) -> Self {
        Self { surrogates: settings.surrogates, fdr: settings.fdr, kernel }
    }
}

impl EdgeTest for SurrogateTest<'_> {
    fn run(
        &self,
        observations: &Observations,
        mask: &Mask,
        seed: Seed,
        monitor: &dyn Monitor,
    ) -> Result<Vec<Evidence>, Error> {
        let edges: Vec<Edge> = mask.edges().collect();
        let for_all = |p_value| Ok(vec![Evidence { p_value, correlation: f64::NAN }; edges.len()]);
        if self.surrogates == 0 {
            return for_all(f64::NAN);
        }
        observations.check()?;
        let series = observations.values.ncols();
        mcp_stats::Error::check_argument(
            "the observed series",
            series,
            series >= mask.series(),
            "at least the mask's",
        )?;
        let Some(trials) = Trials::new(observations, mask, self.kernel)? else {
            return for_all(1.0);
        };

        // With this many, a lone edge that three surrogates beat can still be called.
        let decisive = (4.0 * edges.len() as f64 / self.fdr).min(1e8) as usize;
        let tallies = vec![Tally::default(); trials.contrasts.sides()];
        let mut standings =
            vec![Standing { tallies, is_over: false, is_called: false }; edges.len()];
        let mut most = self.surrogates;
        loop {
            let done = AtomicUsize::new(0);
            standings.par_iter_mut().zip(&edges).try_for_each(|(standing, &edge)| {
                let done = done.fetch_add(1, Ordering::Relaxed);
                let seed = seed.nth(edge.source).nth(edge.target);
                standing.advance(&trials, edge, (most, seed), || {
                    monitor.checkpoint("edge tests", done, edges.len())
                })
            })?;
            let all: Vec<Evidence> = standings.iter().map(Standing::evidence).collect();
            let q_values =
                stats::benjamini_hochberg(&Vec::from_iter(all.iter().map(|edge| edge.p_value)));
            for (standing, q_value) in standings.iter_mut().zip(q_values) {
                standing.is_called = q_value <= self.fdr;
            }
            if most >= decisive
                || standings.iter().all(|standing| standing.is_over || standing.is_called)
            {
                return Ok(all);
            }
            most = decisive.min(4 * most);
        }
    }
}
