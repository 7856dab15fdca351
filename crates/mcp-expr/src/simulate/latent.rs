//! Everything about a simulated cohort that is not drawn cell by cell.

use mcp_core::{
    Rng,
    rand::{RngExt, seq::SliceRandom},
    stats,
};
use rand_distr::{Exp1, StandardNormal};

use super::{Level, Simulation};

/// Of each kind, sample-level and cell-level.
pub(super) const PRIVATE_FACTORS: usize = 4;
pub(super) const MEMBER_CORRELATION: f64 = 0.85;

pub(super) struct Latent {
    pub donors: Vec<usize>,
    pub batches: Vec<usize>,
    pub batch_shifts: Vec<Vec<f64>>,
    pub activities: Vec<Vec<f64>>,
    pub types: Vec<LatentType>,
}

pub(super) struct LatentType {
    pub log_rates: Vec<f64>,
    pub factors: Vec<LatentFactor>,
    pub cells_per_sample: Vec<usize>,
}

pub(super) struct LatentFactor {
    pub program: Option<usize>,
    pub loadings: Vec<(usize, f64)>,
    pub sample_activity: Vec<f64>,
    pub cell_sd: f64,
    /// Whether `sample_activity` marks the samples in which some cells are in a rare state.
    pub is_rare: bool,
    /// Whether all cells take the activity of their sample, or on slides of their place.
    pub follows_units: bool,
}

pub(super) fn normals(rng: &mut Rng, count: usize, sd: f64) -> Vec<f64> {
    (0..count).map(|_| sd * rng.sample::<f64, _>(StandardNormal)).collect()
}

impl Latent {
    pub fn new(design: &Simulation) -> Self {
        let rng = &mut design.seed.named("latent").rng();
        let samples = design.samples;
        let donors: Vec<usize> = (0..)
            .flat_map(|donor| std::iter::repeat_n(donor, donor % design.samples_per_donor + 1))
            .take(samples)
            .collect();
        // Every batch gets a sample; the rest are shared in the ratio 1 : 2 : ...
        let slots: Vec<usize> = (0..design.batches.max(1))
            .flat_map(|batch| std::iter::repeat_n(batch, batch + 1))
            .collect();
        let spare = samples - design.batches;
        let mut batches: Vec<usize> = (0..design.batches)
            .chain((0..spare).map(|at| slots[(2 * at + 1) * slots.len() / (2 * spare)]))
            .collect();
        batches.shuffle(rng);
        let mut latent = Self {
            batch_shifts: (0..design.batches).map(|_| normals(rng, design.genes, 0.3)).collect(),
            activities: design
                .programs
                .iter()
                .map(|program| activity(rng, &donors, program.level))
                .collect(),
            donors,
            batches,
            types: Vec::new(),
        };
        let shared_rates = normals(rng, design.genes, 1.3);
        let mut sizes: Vec<f64> = (0..samples)
            .map(|sample| design.size_ratio.powf(sample as f64 / (samples - 1).max(1) as f64))
            .collect();
        sizes.shuffle(rng);
        latent.types = (0..design.cell_types)
            .map(|index| latent.cell_type(design, index, &shared_rates, &sizes, rng))
            .collect();
        latent
    }

    fn cell_type(
        &self,
        design: &Simulation,
        index: usize,
        shared_rates: &[f64],
        sizes: &[f64],
        rng: &mut Rng,
    ) -> LatentType {
        let mut log_rates = normals(rng, design.genes, 0.6);
        mcp_core::linalg::add_scaled(&mut log_rates, 1.0, shared_rates);
        let programs: Vec<usize> = (0..design.programs.len())
            .filter(|&program| {
                design.programs[program].members.is_empty()
                    || design.programs[program].members.contains(&index)
            })
            .collect();
        let needed = (programs.len() + 2 * PRIVATE_FACTORS) * design.factor_genes;
        let size = if design.overlapping { design.genes / 2 } else { needed.max(design.genes / 4) };
        let mut pool = stats::order(&log_rates).split_off(design.genes - size);
        pool.shuffle(rng);
        let mut loadings = |rng: &mut Rng, strength: f64| -> Vec<(usize, f64)> {
            let genes = if design.overlapping {
                pool.shuffle(rng);
                pool[..design.factor_genes].to_vec()
            } else {
                pool.split_off(pool.len() - design.factor_genes)
            };
            genes
                .into_iter()
                .enumerate()
                .map(|(at, gene)| {
                    (
                        gene,
                        strength
                            * rng.random_range(0.6..1.4)
                            * if 5 * at < 3 * design.factor_genes { 1.0 } else { -1.0 },
                    )
                })
                .collect()
        };

        let mut factors = Vec::new();
        for program in programs {
            let own = activity(rng, &self.donors, design.programs[program].level);
            let is_rare = design.programs[program].level == Level::Rare;
            let sample_activity = if is_rare {
                own
            } else {
                mix(&self.activities[program], &own, MEMBER_CORRELATION)
            };
            let loadings = loadings(rng, 0.45 * 0.85f64.powi(program as i32));
            factors.push(LatentFactor {
                program: Some(program),
                loadings,
                sample_activity,
                cell_sd: 0.6,
                is_rare,
                follows_units: !is_rare,
            });
        }
        for _ in 0..PRIVATE_FACTORS {
            let sample_activity = mix(
                &activity(rng, &self.donors, Level::Donor),
                &normals(rng, design.samples, 1.0),
                0.5,
            );
            factors.push(LatentFactor {
                program: None,
                loadings: loadings(rng, 0.35),
                sample_activity,
                cell_sd: 0.6,
                is_rare: false,
                follows_units: true,
            });
            factors.push(LatentFactor {
                program: None,
                loadings: loadings(rng, 0.35),
                sample_activity: vec![0.0; design.samples],
                cell_sd: 1.0,
                is_rare: false,
                follows_units: false,
            });
        }

        // A sum of six exponentials is Gamma(6), and normalised gammas are Dirichlet shares.
        let shares: Vec<f64> = sizes
            .iter()
            .map(|size| size * (0..6).map(|_| rng.sample::<f64, _>(Exp1)).sum::<f64>())
            .collect();
        let per_share = design.cells as f64 / design.cell_types as f64 / shares.iter().sum::<f64>();
        let count = |share: &f64| {
            if rng.random_bool(design.missing) {
                0
            } else {
                ((share * per_share).round() as usize).max(1)
            }
        };
        LatentType { log_rates, factors, cells_per_sample: shares.iter().map(count).collect() }
    }
}

/// Gives `share` of the variance to `first` and the rest to `second`.
pub(super) fn mix(first: &[f64], second: &[f64], share: f64) -> Vec<f64> {
    first.iter().zip(second).map(|(a, b)| share.sqrt() * a + (1.0 - share).sqrt() * b).collect()
}

/// A standard normal value per sample, varying at the given level.
fn activity(rng: &mut Rng, donors: &[usize], level: Level) -> Vec<f64> {
    let of_donor = |samples: &[usize]| {
        let count = samples.len();
        let mut values = normals(rng, count, 1.0);
        let (first, centre) = (values[0], stats::mean(&values));
        match level {
            Level::Sample => {}
            Level::Rare => values.fill(f64::from(samples[0].is_multiple_of(5))),
            Level::Donor => values.fill(first),
            Level::WithinDonor => values.iter_mut().for_each(|value| {
                *value = (*value - centre) * (count as f64 / (count - 1).max(1) as f64).sqrt()
            }),
        }
        values
    };
    donors.chunk_by(|a, b| a == b).flat_map(of_donor).collect()
}
