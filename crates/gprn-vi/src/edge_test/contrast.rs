//! Series without their samples' offsets.
//!
//! Taking one reference from both series of a pair would leave its noise in both, and relate them.
//! So the other series are dealt into groups, of which the target takes one and the source the
//! rest. An edge that touches a reference can pass for the pair's own, but not for every choice of the group.

use mcp_stats::{
    linalg::{Basis, add_scaled, column, dot},
    stats,
};

use super::Observations;
use crate::Edge;

/// Among this many other series, an edge between two of them is diluted enough, and two groups will do.
const MANY: usize = 6;

/// One series, less its reference if there are offsets.
pub(super) struct Contrast {
    pub values: Vec<f64>,
    pub noise: Vec<f64>,
}

pub(super) struct Contrasts<'a> {
    observations: &'a Observations,
    /// The series, steadiest first.
    order: Vec<usize>,
    /// The reciprocal of each one's variance around the samples' medians.
    weights: Vec<f64>,
}

impl<'a> Contrasts<'a> {
    pub fn new(observations: &'a Observations, nuisance: &Basis) -> Self {
        let mut residuals = observations.values.clone();
        for series in residuals.as_mut_slice().chunks_exact_mut(observations.times.len()) {
            nuisance.remove_from(series);
        }
        for mut sample in residuals.row_iter_mut() {
            sample
                .add_scalar_mut(-stats::quantile(&mut Vec::from_iter(sample.iter().copied()), 0.5));
        }
        let variances: Vec<f64> =
            mcp_stats::linalg::columns(&residuals).map(|series| dot(series, series)).collect();
        // A series that is often the median looks steadier than it is.
        let floor = (0.1 * stats::quantile(&mut variances.clone(), 0.5)).max(1e-100);
        let weights: Vec<f64> =
            variances.iter().map(|variance| (variance + floor).recip()).collect();
        Self { observations, order: stats::order(&variances), weights }
    }

    /// The ways in which an edge's series get their references.
    pub fn sides(&self) -> usize {
        match self.order.len().saturating_sub(2) {
            _ if !self.observations.has_offsets => 1,
            3..MANY => 3,
            _ => 2,
        }
    }

    pub fn against_all(&self, series: usize) -> Contrast {
        self.against(
            series,
            &Vec::from_iter(self.order.iter().copied().filter(|&other| other != series)),
        )
    }

    /// The source's and the target's contrast, for one of the [`sides`](Self::sides).
    pub fn of_edge(&self, edge: Edge, side: usize) -> [Contrast; 2] {
        let mut references = [Vec::new(), Vec::new()];
        let others =
            self.order.iter().filter(|&&other| other != edge.source && other != edge.target);
        for (rank, &other) in others.enumerate() {
            references[usize::from(rank % self.sides() == side)].push(other);
        }
        [self.against(edge.source, &references[0]), self.against(edge.target, &references[1])]
    }

    fn against(&self, series: usize, reference: &[usize]) -> Contrast {
        let Observations { values, noise, has_offsets, .. } = self.observations;
        let mut contrast = Contrast {
            values: column(values, series).to_vec(),
            noise: column(noise, series).to_vec(),
        };
        if *has_offsets {
            let total: f64 = reference.iter().map(|&other| self.weights[other]).sum();
            for &other in reference {
                let weight = self.weights[other] / total;
                add_scaled(&mut contrast.values, -weight, column(values, other));
                add_scaled(&mut contrast.noise, weight * weight, column(noise, other));
            }
        }
        contrast
    }
}
