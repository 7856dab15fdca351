//! Tables of ordinary studies whose truth is known, to check the method or to plan a study.
//!
//! Cell types are named `A`, `B`, ..., and there are five unless a scenario says otherwise. Amounts have
//! a log-normal level near 120, and noise of 10% unless they are counted.

use gprn_vi::gp::{Cholesky, Kernel, Stationary, standard_normals};
use mcp_core::{Annotations, Factor, Rng, Seed, Source, rand::RngExt};
use nalgebra::DMatrix;
use rand_distr::{Poisson, StandardNormal};

use crate::Error;

const TYPES: usize = 5;

/// A kind of study. Only the last five have an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scenario {
    /// From 30% of the span on, each log amount moves by 0.7 to 1.5 either way, and recovers with a time
    /// constant of 15% to 80% of the span.
    Treatment {
        /// The times.
        times: usize,
        /// The subjects, each with levels of its own.
        subjects: usize,
    },
    /// Over 12 times, `A` grows 100-fold among steady types.
    Expansion {
        /// The cells that are counted in a sample.
        cells: usize,
    },
    /// 5,000 cells are counted at each of 20 times. `A` is most of them, and is missing from one sample.
    Dropout,
    /// Smooth series at 20 times, with a yield for each sample whose log has a deviation of 0.4.
    SharedYield,
    /// Each log amount rises or falls by 0.5 to 2 over 20 times, along a line or a sigmoid.
    Trends,
    /// Smooth series at 20 times, whose logs have a deviation of 0.5 and a length scale of a fifth of the span.
    Smooth,
    /// Counts of 200 to 2,000 cells at 7 times that do not change, with a log deviation of 0.5 between samples.
    Steady {
        /// The samples at each time.
        replicates: usize,
        /// Whether each replicate is one subject throughout, with levels of its own.
        has_subjects: bool,
    },
    /// Autoregressive series (0.7) with a log deviation of 0.3, of which `A` and `B` correlate 0.9.
    Coupled {
        /// The times.
        times: usize,
        /// The subjects.
        subjects: usize,
    },
    /// The same in 6 subjects at 8 times, as counts of 20,000 cells.
    CoupledCounts {
        /// The cell types.
        types: usize,
    },
    /// The same at 20 times in one subject, with a correlation of 0.999.
    LonePair {
        /// The cell types.
        types: usize,
    },
    /// `B` eats `A` for 2.5 cycles of a noisy Lotka-Volterra system, beside three logistic bystanders.
    Predation {
        /// The times.
        times: usize,
    },
    /// `B` = w(t) `A`, with w rising evenly from 0.2 to 1.5. The others are smooth, at 100 with a deviation
    /// of 20, and all have noise of 2.
    RisingEffect {
        /// The times.
        times: usize,
    },
}

impl Scenario {
    /// A wide table with the times 0, 1, 2, ..., and a column `subject` if there are subjects.
    pub fn table(self, seed: Seed) -> Result<Annotations, Error> {
        let rng = &mut seed.rng();
        let runs = self.runs(rng)?;
        let rows: Vec<(usize, usize)> = (0..runs.len())
            .flat_map(|run| (0..runs[0].nrows()).map(move |time| (run, time)))
            .collect();
        let mut table = Annotations::new(rows.len()).with_source(Source::Simulated);
        table.insert("time", Vec::from_iter(rows.iter().map(|&(_, time)| time as f64)))?;
        if runs.len() > 1 && !matches!(self, Self::Steady { has_subjects: false, .. }) {
            table.insert(
                "subject",
                Factor::from_labels(rows.iter().map(|(run, _)| format!("s{run}"))),
            )?;
        }
        for series in 0..runs[0].ncols() {
            let name =
                format!("{}{}", char::from(b'A' + (series % 26) as u8), "'".repeat(series / 26));
            table.insert(
                name,
                Vec::from_iter(rows.iter().map(|&(run, time)| runs[run][(time, series)])),
            )?;
        }
        Ok(table)
    }

    /// Times x types for each subject or replicate.
    fn runs(self, rng: &mut Rng) -> Result<Vec<DMatrix<f64>>, Error> {
        let (times, count, types) = match self {
            Self::Treatment { times, subjects } | Self::Coupled { times, subjects } => {
                (times, subjects, TYPES)
            }
            Self::Predation { times } | Self::RisingEffect { times } => (times, 1, TYPES),
            Self::Steady { replicates, .. } => (7, replicates, TYPES),
            Self::LonePair { types } => (20, 1, types),
            Self::CoupledCounts { types } => (8, 6, types),
            Self::Expansion { .. } => (12, 1, TYPES),
            _ => (20, 1, TYPES),
        };
        mcp_core::Error::check_argument(
            "the scenario",
            self,
            times >= 3 && count >= 1 && types >= 2,
            "of at least 3 times, 1 subject and 2 types",
        )?;
        gprn_vi::Data::check_size(times.saturating_mul(count), types)?;
        let common = levels(times, types, 0.5, rng).add_scalar(4.8)
            + self.common_course(times, types, rng)?;
        let mut runs = Vec::new();
        for _ in 0..count {
            let has_levels = count > 1 && !matches!(self, Self::Steady { has_subjects: false, .. });
            let logs = &common + levels(times, types, if has_levels { 0.3 } else { 0.0 }, rng);
            let noise = standard_normals(times, types, rng);
            runs.push(match self {
                Self::Expansion { cells } => counted(&logs, |_| cells as f64, rng),
                Self::Dropout => {
                    let mut logs = logs + noise * 0.1;
                    logs.column_mut(0).add_scalar_mut(2.3);
                    logs[(rng.random_range(0..times), 0)] = f64::NEG_INFINITY;
                    counted(&logs, |_| 5000.0, rng)
                }
                Self::Steady { .. } => {
                    counted(&(logs + noise * 0.5), |rng| 200.0 * 10f64.powf(rng.random()), rng)
                }
                Self::Coupled { .. } => (logs + autoregressive(noise, 0.9) * 0.3).map(f64::exp),
                Self::CoupledCounts { .. } => {
                    counted(&(logs + autoregressive(noise, 0.9) * 0.3), |_| 20_000.0, rng)
                }
                Self::LonePair { .. } => (logs + autoregressive(noise, 0.999) * 0.3).map(f64::exp),
                Self::RisingEffect { .. } => {
                    let mut amounts = (smooth(times, types, rng)? * 20.0).add_scalar(100.0);
                    for time in 0..times {
                        amounts[(time, 1)] =
                            rising_effect(time as f64 / (times - 1) as f64) * amounts[(time, 0)];
                    }
                    (amounts + noise * 2.0).abs()
                }
                _ => (logs + noise * 0.1).map(f64::exp),
            });
        }
        Ok(runs)
    }

    /// The log amounts that all subjects have in common.
    fn common_course(
        self,
        times: usize,
        types: usize,
        rng: &mut Rng,
    ) -> Result<DMatrix<f64>, Error> {
        let progress = |time: usize| time as f64 / (times - 1) as f64;
        let mut logs = DMatrix::zeros(times, types);
        for series in 0..types {
            let sign = if rng.random() { 1.0 } else { -1.0 };
            let [size, shape]: [f64; 2] = rng.random();
            let sigmoid = |at: f64, middle: f64| 1.0 / (1.0 + (10.0 * (middle - at)).exp());
            for time in 0..times {
                let at = progress(time);
                logs[(time, series)] = match self {
                    Self::Treatment { .. } if at >= 0.3 => {
                        sign * (0.7 + 0.8 * size) * ((0.3 - at) / (0.15 + 0.65 * shape)).exp()
                    }
                    Self::Expansion { .. } if series == 0 => 100f64.ln() * sigmoid(at, 0.5) - 2.3,
                    Self::Trends if series % 2 == 0 => sign * (0.5 + 1.5 * size) * at,
                    Self::Trends => sign * (0.5 + 1.5 * size) * sigmoid(at, 0.3 + 0.4 * shape),
                    _ => 0.0,
                };
            }
        }
        Ok(match self {
            Self::Smooth => smooth(times, types, rng)? * 0.5,
            Self::Dropout => smooth(times, types, rng)? * 0.3,
            Self::SharedYield => {
                smooth(times, types, rng)? * 0.3 + levels(types, times, 0.4, rng).transpose()
            }
            Self::Predation { .. } => predation(times, rng),
            _ => logs,
        })
    }
}

/// The w of [`Scenario::RisingEffect`], from the start of the span at 0 to its end at 1.
pub fn rising_effect(progress: f64) -> f64 {
    0.2 + 1.3 * progress
}

/// A normal constant for each column.
fn levels(rows: usize, columns: usize, sd: f64, rng: &mut Rng) -> DMatrix<f64> {
    let levels = standard_normals(1, columns, rng);
    DMatrix::from_fn(rows, columns, |_, column| sd * levels[column])
}

fn smooth(times: usize, types: usize, rng: &mut Rng) -> Result<DMatrix<f64>, Error> {
    let grid: Vec<f64> = (0..times).map(|time| time as f64).collect();
    let covariance = Stationary::rbf((times - 1) as f64 / 5.0, 1.0)?.matrix(&grid);
    Ok(Cholesky::new(&covariance)?.colour(&standard_normals(times, types, rng)))
}

/// Stationary series of variance 1 from white noise, of which the first two have this correlation.
fn autoregressive(mut noise: DMatrix<f64>, correlation: f64) -> DMatrix<f64> {
    for time in 0..noise.nrows() {
        noise[(time, 1)] = correlation * noise[(time, 0)]
            + (1.0 - correlation * correlation).sqrt() * noise[(time, 1)];
    }
    for time in 1..noise.nrows() {
        let next = noise.row(time - 1) * 0.7 + noise.row(time) * 0.51f64.sqrt();
        noise.set_row(time, &next);
    }
    noise
}

/// Log amounts, with rates of 1 and a process noise of 0.1 for each unit of time.
fn predation(times: usize, rng: &mut Rng) -> DMatrix<f64> {
    const SUBSTEPS: usize = 50;
    let step = 16.5 / ((times - 1) * SUBSTEPS) as f64;
    let mut state = [0.8, 0.0, -1.0, -0.5, 0.5f64];
    let mut logs = DMatrix::zeros(times, TYPES);
    for time in 0..times {
        logs.row_mut(time).copy_from_slice(&state);
        for _ in 0..SUBSTEPS {
            for series in 0..TYPES {
                let rate = match series {
                    0 => 1.0 - state[1].exp(),
                    1 => state[0].exp() - 1.0,
                    _ => 0.5 * (1.0 - state[series].exp()),
                };
                state[series] +=
                    step * rate + 0.1 * step.sqrt() * rng.sample::<f64, _>(StandardNormal);
            }
        }
    }
    logs
}

/// Poisson counts in the proportions of the amounts, with about `cells` in a sample.
fn counted(logs: &DMatrix<f64>, cells: impl Fn(&mut Rng) -> f64, rng: &mut Rng) -> DMatrix<f64> {
    let mut counts = logs.map(f64::exp);
    for mut sample in counts.row_iter_mut() {
        let factor = cells(rng) / sample.sum();
        sample.apply(|amount| {
            *amount = Poisson::new(*amount * factor).map_or(0.0, |poisson| rng.sample(poisson))
        });
    }
    counts
}
