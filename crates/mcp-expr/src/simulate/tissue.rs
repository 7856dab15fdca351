//! Cells on slides, whose factors are smooth fields.

use mcp_core::{Rng, Seed, rand::RngExt};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

/// Plane waves per field. Their sum is close to a Gaussian process with a radial kernel.
const WAVES: usize = 64;

/// Makes each simulated sample a square slide. Programs and the private sample-level factors become
/// smooth fields, drawn anew on each slide.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Slides {
    /// The side of a slide; 2,000.
    pub side: f64,
    /// The length scale of the fields; 150.
    pub length_scale: f64,
    /// The log SD of each cell type's density, which follows a field of its own; 0.
    pub segregation: f64,
}

impl Default for Slides {
    fn default() -> Self {
        Self { side: 2000.0, length_scale: 150.0, segregation: 0.0 }
    }
}

/// A random smooth function with mean 0 and variance 1.
pub(super) struct Field(Vec<[f64; 3]>);

impl Field {
    pub fn at(&self, [x, y]: [f64; 2]) -> f64 {
        let waves = self
            .0
            .iter()
            .map(|wave| f64::from(((wave[0] * x + wave[1] * y + wave[2]) as f32).cos()));
        waves.sum::<f64>() * (2.0 / WAVES as f64).sqrt()
    }
}

impl Slides {
    pub(super) fn check(&self) -> Result<(), mcp_core::Error> {
        for (name, value) in [("side", self.side), ("length_scale", self.length_scale)] {
            mcp_core::Error::check_setting(
                name,
                value,
                (1e-6..=1e9).contains(&value),
                "from 1e-6 to 1e9",
            )?;
        }
        mcp_core::Error::check_setting(
            "segregation",
            self.segregation,
            (0.0..=2.0).contains(&self.segregation),
            "from 0 to 2",
        )
    }

    pub(super) fn field(&self, seed: Seed) -> Field {
        let rng = &mut seed.rng();
        let frequency = |rng: &mut Rng| rng.sample::<f64, _>(StandardNormal) / self.length_scale;
        Field(
            (0..WAVES)
                .map(|_| {
                    [frequency(rng), frequency(rng), rng.random_range(0.0..std::f64::consts::TAU)]
                })
                .collect(),
        )
    }

    /// The positions of a slide's cells, given their types.
    pub(super) fn positions(&self, types: &[usize], seed: Seed) -> Vec<[f64; 2]> {
        let count = types.iter().max().map_or(0, |last| last + 1);
        let densities: Vec<Field> = (0..count).map(|index| self.field(seed.nth(index))).collect();
        let rng = &mut seed.rng();
        let place = |&index: &usize| loop {
            let position = [(); 2].map(|()| rng.random_range(0.0..self.side));
            // Rejection sampling, with the density capped at two standard deviations.
            if self.segregation == 0.0
                || rng.random::<f64>().ln()
                    < self.segregation * (densities[index].at(position) - 2.0)
            {
                break position;
            }
        };
        types.iter().map(place).collect()
    }
}
