//! One edge's source, its surrogates, and the target that they compete for.

use gp_core::Kernel;
use mcp_stats::{Rng, linalg::column, rand::RngExt};
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::{
    Observations, Response,
    contrast::{Contrast, Contrasts},
    evidence::{Frame, Target},
    observations::basis,
};
use crate::{
    Edge, Error, Mask,
    mixture::{Choice, Fitted, Mixture, Part},
    process::scale_rows,
};

/// With fewer degrees of freedom, nothing can be shown.
const LEAST_FREEDOM: usize = 3;

/// What the tests of all edges share.
pub(super) struct Trials<'a> {
    observations: &'a Observations,
    mask: &'a Mask,
    pub contrasts: Contrasts<'a>,
    sources: Mixture,
    targets: Frame,
    /// For growth, the pairs of samples that are the targets' rows.
    steps: Option<Vec<[usize; 2]>>,
    /// Each series as a source and as a target, against all the others. An edge's search starts there.
    starts: Vec<[Choice; 2]>,
}

pub(super) struct Trial<'a> {
    trials: &'a Trials<'a>,
    source: Fitted,
    innovations: DMatrix<f64>,
    target: Target<'a>,
    observed: f64,
    pub correlation: f64,
}

impl<'a> Trials<'a> {
    /// `None` if the design leaves nothing to test.
    pub fn new(
        observations: &'a Observations,
        mask: &'a Mask,
        kernel: Option<&dyn Kernel>,
    ) -> Result<Option<Self>, Error> {
        if observations.has_offsets
            && observations.values.ncols() < Observations::FEWEST_WITH_OFFSETS
        {
            return Ok(None);
        }
        let sources = observations.mixture(kernel, observations.nuisance(), None)?;
        let steps = (observations.response == Response::Growth).then(|| observations.steps());
        let targets = match &steps {
            Some(steps) => growth_frame(observations, steps, kernel)?,
            None => Frame::new(&observations.times, &observations.runs, sources.clone())?,
        };
        if targets.freedom() < LEAST_FREEDOM {
            return Ok(None);
        }
        let contrasts = Contrasts::new(observations, sources.nuisance());
        let mut trials =
            Self { observations, mask, contrasts, sources, targets, steps, starts: Vec::new() };
        let start = |series: usize| {
            let contrast = trials.contrasts.against_all(series);
            let as_source = trials.sources.fit(&contrast.values, &contrast.noise, None)?.choice;
            let like = trials.steps.is_none().then_some(&as_source);
            let response = trials.response(contrast);
            let as_target =
                trials.targets.mixture.fit(&response.values, &response.noise, like)?.choice;
            Ok([as_source, as_target])
        };
        trials.starts =
            (0..mask.series()).into_par_iter().map(start).collect::<Result<_, Error>>()?;
        Ok(Some(trials))
    }

    fn response(&self, contrast: Contrast) -> Contrast {
        let Some(steps) = &self.steps else { return contrast };
        let times = &self.observations.times;
        let noise = steps
            .iter()
            .map(|&[a, b]| (contrast.noise[a] + contrast.noise[b]) / (times[b] - times[a]).powi(2));
        Contrast { values: rates(&contrast.values, times, steps), noise: noise.collect() }
    }

    /// Columns over the samples, as sources for the targets' rows.
    fn levels(&self, columns: DMatrix<f64>) -> DMatrix<f64> {
        let Some(steps) = &self.steps else { return columns };
        let mut columns = columns;
        for column in columns.as_mut_slice().chunks_exact_mut(self.observations.times.len()) {
            self.sources.nuisance().remove_from(column);
        }
        DMatrix::from_fn(steps.len(), columns.ncols(), |step, at| {
            columns[(steps[step][0], at)] + columns[(steps[step][1], at)]
        })
    }

    /// `None` if the nuisance leaves nothing of one of the two series.
    pub fn of(&'a self, edge: Edge, side: usize) -> Result<Option<Trial<'a>>, Error> {
        let Observations { values, has_offsets, .. } = self.observations;
        let as_column = |values: &[f64]| DMatrix::from_column_slice(values.len(), 1, values);
        let [source, target] = self.contrasts.of_edge(edge, side);
        let own_level = self.steps.is_some().then(|| self.levels(as_column(&target.values)));
        let start = &self.starts[edge.source][0];
        // Without offsets, a series is the same in all its edges.
        let source = match has_offsets {
            true => self.sources.fit(&source.values, &source.noise, Some(start))?,
            false => self.sources.at(&source.values, &source.noise, start)?,
        };
        let response = self.response(target);
        let response = self.targets.mixture.at(
            &response.values,
            &response.noise,
            &self.starts[edge.target][1],
        )?;
        if source.scale == 0.0 || response.scale == 0.0 {
            return Ok(None);
        }
        let mut others = self.mask.sources(edge.target).to_vec();
        others.retain(|&other| {
            other < self.mask.series() && other != edge.source && other != edge.target
        });
        // With offsets the other series are the references. Where all are allowed, some may be what the pair
        // acts on. Holding either fixed would relate two series that are not.
        if *has_offsets || others.len() + 2 == self.mask.series() {
            others.clear();
        }
        let target = self.targets.target(
            &response,
            self.levels(values.select_columns(&others)),
            own_level,
        )?;
        let levels = self.levels(as_column(&source.values));
        let correlation = response
            .factor
            .whiten(levels.clone())
            .normalize()
            .dot(&response.innovations().normalize());
        let observed = target.evidence(levels)[0];
        Ok(Some(Trial {
            trials: self,
            innovations: source.innovations(),
            source,
            target,
            observed,
            correlation,
        }))
    }
}

impl Trial<'_> {
    /// Whether each of some new surrogates explains the target at least as well as the source does.
    pub fn draw(&self, count: usize, rng: &mut Rng) -> impl Iterator<Item = bool> {
        let signs = random_signs(self.innovations.nrows(), count, rng);
        let innovations = scale_rows(&column(&self.innovations, 0).to_vec().into(), signs);
        let evidence =
            self.target.evidence(self.trials.levels(self.source.factor.colour(&innovations)));
        // Flipping an innovation that belongs to the nuisance changes next to nothing, and is a tie.
        evidence.into_iter().map(|evidence| evidence >= self.observed - 1e-2)
    }
}

fn rates(values: &[f64], times: &[f64], steps: &[[usize; 2]]) -> Vec<f64> {
    steps.iter().map(|&[a, b]| (values[b] - values[a]) / (times[b] - times[a])).collect()
}

/// Rates have a level in each run, and the rates of the nuisance.
fn growth_frame(
    observations: &Observations,
    steps: &[[usize; 2]],
    kernel: Option<&dyn Kernel>,
) -> Result<Frame, Error> {
    let Observations { times, runs, .. } = observations;
    let middles: Vec<f64> = steps.iter().map(|&[a, b]| (times[a] + times[b]) / 2.0).collect();
    let at_steps = |level: &Vec<f64>| steps.iter().map(|step| level[step[0]]).collect();
    let mut nuisance: Vec<Vec<f64>> = observations.levels().iter().map(at_steps).collect();
    nuisance.extend(observations.nuisance().iter().map(|regressor| rates(regressor, times, steps)));
    let runs: Vec<usize> = steps.iter().map(|step| runs[step[0]]).collect();
    let curves = Part::curve(steps.len(), |i, j| runs[i] == runs[j]);
    Frame::new(&middles, &runs, Mixture::new(&middles, kernel, vec![curves], basis(nuisance))?)
}

fn random_signs(samples: usize, draws: usize, rng: &mut Rng) -> DMatrix<f64> {
    let mut signs = DMatrix::zeros(samples, draws);
    for chunk in signs.as_mut_slice().chunks_mut(64) {
        let bits: u64 = rng.random();
        for (at, sign) in chunk.iter_mut().enumerate() {
            *sign = if bits >> at & 1 == 1 { 1.0 } else { -1.0 };
        }
    }
    signs
}
