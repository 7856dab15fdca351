//! A multi-class support vector machine, at the defaults of R's e1071 that the paper uses.
//!
//! libsvm-rs does the same, but prints unless a process-wide switch is set.

use mcp_core::{Factor, Seed, linalg::columns, rand::seq::SliceRandom, stats};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::Error;

/// Training costs at least the square of its rows, so a random subset of this size stands for more.
const MOST_ROWS: usize = 5000;
const MOST_CLASSES: usize = 200;
const COST: f64 = 1.0;
/// The violation of the optimality conditions at which training stops.
const TOLERANCE: f64 = 1e-3;

/// A trained classifier: standardised features, a radial kernel with gamma = 1 / features, cost 1,
/// and a vote over all pairs of classes.
///
/// ```
/// use mcp_core::{Factor, Seed};
/// use nalgebra::DMatrix;
///
/// let depth = DMatrix::from_fn(30, 1, |cell, _| cell as f64);
/// let layers = Factor::from_labels((0..30).map(|cell| ["outer", "middle", "inner"][cell / 10]));
/// let svm = mcp_spatial::Svm::train(&depth, &layers, Seed(0))?;
/// assert_eq!(svm.predict(&DMatrix::from_element(1, 1, 14.0))?.label(0), Some("middle"));
/// # Ok::<(), mcp_spatial::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Svm {
    classes: Vec<String>,
    /// Each feature's mean and standard deviation.
    scales: Vec<(f64, f64)>,
    /// The standardised training rows.
    rows: Vec<Vec<f64>>,
    machines: Vec<Machine>,
}

/// Decides between two classes; positive means the first.
#[derive(Clone, Debug)]
struct Machine {
    classes: [usize; 2],
    /// Training rows, with their signed coefficients.
    support: Vec<(usize, f64)>,
    offset: f64,
}

impl Svm {
    /// Learns `labels` from the rows of `features`. Rows without a label are left out, and of more
    /// than 5,000 the seed chooses that many.
    pub fn train(features: &DMatrix<f64>, labels: &Factor, seed: Seed) -> Result<Self, Error> {
        mcp_core::Error::check_length("the list of labels", labels.len(), features.nrows())?;
        mcp_core::Error::check_finite("the matrix of features", features)?;
        let mut chosen: Vec<usize> =
            (0..labels.len()).filter(|&row| labels.code(row).is_some()).collect();
        if chosen.len() > MOST_ROWS {
            chosen.shuffle(&mut seed.rng());
            chosen.truncate(MOST_ROWS);
        }
        let (features, labels) = (features.select_rows(&chosen), labels.select(chosen));
        let groups = labels.groups();
        mcp_core::Error::check_limit("classes", groups.len(), MOST_CLASSES)?;
        let scales: Vec<_> = columns(&features).map(stats::mean_and_sd).collect();
        let rows: Vec<_> =
            (0..features.nrows()).map(|row| standardised(&features, row, &scales)).collect();
        let pairs: Vec<_> =
            (0..groups.len()).flat_map(|a| (a + 1..groups.len()).map(move |b| [a, b])).collect();
        let machines =
            pairs.into_par_iter().map(|classes| Machine::train(&rows, classes, &groups)).collect();
        Ok(Self { classes: labels.levels().to_vec(), scales, rows, machines })
    }

    /// The class of each row; none if there was nothing to learn from.
    pub fn predict(&self, features: &DMatrix<f64>) -> Result<Factor, Error> {
        mcp_core::Error::check_length(
            "each row of the features",
            features.ncols(),
            self.scales.len(),
        )?;
        mcp_core::Error::check_finite("the matrix of features", features)?;
        let class = |row| {
            let own = standardised(features, row, &self.scales);
            let likeness: Vec<f64> = self.rows.iter().map(|other| kernel(&own, other)).collect();
            let mut votes = vec![0; self.classes.len()];
            for Machine { classes, support, offset } in &self.machines {
                let decision =
                    support.iter().map(|&(row, weight)| weight * likeness[row]).sum::<f64>()
                        + offset;
                votes[classes[usize::from(decision <= 0.0)]] += 1;
            }
            (0..votes.len()).rev().max_by_key(|&class| votes[class])
        };
        Ok(Factor::from_codes(
            &self.classes,
            (0..features.nrows()).into_par_iter().map(class).collect::<Vec<_>>(),
        )?)
    }
}

fn standardised(features: &DMatrix<f64>, row: usize, scales: &[(f64, f64)]) -> Vec<f64> {
    let scale = |(value, &(mean, sd)): (&f64, &(f64, f64))| {
        if sd > 0.0 { (value - mean) / sd } else { 0.0 }
    };
    features.row(row).iter().zip(scales).map(scale).collect()
}

fn kernel(a: &[f64], b: &[f64]) -> f64 {
    (-a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>() / a.len().max(1) as f64).exp()
}

impl Machine {
    /// Sequential minimal optimisation, choosing the second row by its gain (Fan, Chen and Lin, 2005).
    fn train(all: &[Vec<f64>], classes: [usize; 2], groups: &[Vec<usize>]) -> Self {
        let rows = classes.map(|class| &groups[class][..]).concat();
        let is_first = |at: usize| at < groups[classes[0]].len();
        let range = |at: usize| if is_first(at) { (0.0, COST) } else { (-COST, 0.0) };
        let likeness =
            |at: usize| Vec::from_iter(rows.iter().map(|&row| kernel(&all[rows[at]], &all[row])));
        // Each row's signed coefficient, and its label less its decision value without the offset.
        let mut weights = vec![0.0; rows.len()];
        let mut errors: Vec<f64> =
            (0..rows.len()).map(|at| if is_first(at) { 1.0 } else { -1.0 }).collect();
        let mut offset = 0.0;
        for _ in 0..100 * rows.len() {
            let can_fall = (0..rows.len()).filter(|&at| weights[at] > range(at).0);
            let can_rise = (0..rows.len()).filter(|&at| weights[at] < range(at).1);
            let Some(up) = can_rise.max_by(|&a, &b| errors[a].total_cmp(&errors[b])) else { break };
            let lowest = can_fall.clone().map(|at| errors[at]).fold(f64::MAX, f64::min);
            offset = (errors[up] + lowest) / 2.0;
            if errors[up] - lowest < TOLERANCE {
                break;
            }
            let with_up = likeness(up);
            let free_step =
                |at: usize| (errors[up] - errors[at]) / (2.0 - 2.0 * with_up[at]).max(1e-12);
            let gain = |at: usize| free_step(at) * (errors[up] - errors[at]).abs();
            let Some(down) = can_fall.max_by(|&a, &b| gain(a).total_cmp(&gain(b))) else { break };
            let step =
                free_step(down).min(range(up).1 - weights[up]).min(weights[down] - range(down).0);
            weights[up] = (weights[up] + step).min(range(up).1);
            weights[down] = (weights[down] - step).max(range(down).0);
            for ((error, a), b) in errors.iter_mut().zip(&with_up).zip(likeness(down)) {
                *error -= step * (a - b);
            }
        }
        Self {
            classes,
            support: rows.into_iter().zip(weights).filter(|&(_, weight)| weight != 0.0).collect(),
            offset,
        }
    }
}
