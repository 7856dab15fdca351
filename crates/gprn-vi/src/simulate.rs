//! The paper's simulation.
//!
//! Times are uniform on [0, 10]. Half of the series, rounded down, are draws of a Gaussian process
//! with length scale 1. Each other series mixes a random non-empty subset of those, with effects of
//! length scale 5. Noise is added to all.
//!
//! ```
//! let simulated = gprn_vi::simulate::Simulation::default().run()?;
//! assert_eq!(simulated.effects.len(), simulated.mask.edges().count());
//! # Ok::<(), gprn_vi::Error>(())
//! ```

use gp_core::{Cholesky, Kernel, Stationary, standard_normals};
use mcp_stats::{
    Annotations, Seed,
    rand::{RngExt, seq::SliceRandom},
};
use nalgebra::DMatrix;

use crate::{Data, Edge, Error, Mask};

/// The design of a simulation.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Simulation {
    /// The number of series; 5.
    pub series: usize,
    /// The number of times; 40.
    pub times: usize,
    /// The standard deviation of the noise; 0.1.
    pub noise: f64,
    /// Makes every series an independent draw, with no edges; false.
    pub independent: bool,
    /// The seed.
    pub seed: Seed,
}

impl Default for Simulation {
    fn default() -> Self {
        Self { series: 5, times: 40, noise: 0.1, independent: false, seed: Seed(0) }
    }
}

/// Simulated series and their truth.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simulated {
    /// The noisy series, at rising times.
    pub data: Data,
    /// The series without noise.
    pub outputs: DMatrix<f64>,
    /// The true edges.
    pub mask: Mask,
    /// The true effects at the samples.
    pub effects: Vec<(Edge, Vec<f64>)>,
}

impl Simulation {
    /// Draws the series.
    pub fn run(&self) -> Result<Simulated, Error> {
        mcp_stats::Error::check_setting("series", self.series, self.series >= 2, "at least 2")?;
        Data::check_size(self.times, self.series)?;
        let rng = &mut self.seed.named("simulation").rng();
        let mut times: Vec<f64> = (0..self.times).map(|_| rng.random_range(0.0..10.0)).collect();
        times.sort_by(f64::total_cmp);
        let root =
            |length| Ok::<_, Error>(Cholesky::new(&Stationary::rbf(length, 1.0)?.matrix(&times))?);
        let (fast, slow) = (root(1.0)?, root(5.0)?);
        let free = if self.independent { self.series } else { self.series / 2 };
        let mut outputs = fast
            .colour(&standard_normals(self.times, free, rng))
            .resize_horizontally(self.series, 0.0);
        let mut effects = Vec::new();
        for target in free..self.series {
            let mut sources: Vec<usize> = (0..free).collect();
            sources.shuffle(rng);
            sources.truncate(rng.random_range(1..=free));
            sources.sort_unstable();
            for source in sources {
                let effect = slow.colour(&standard_normals(self.times, 1, rng));
                let term = outputs.column(source).component_mul(&effect.column(0));
                outputs.column_mut(target).axpy(1.0, &term, 1.0);
                effects.push((Edge { source, target }, Vec::from(effect.data)));
            }
        }
        let edges: std::collections::HashSet<Edge> =
            effects.iter().map(|(edge, _)| *edge).collect();
        let data = Data::new(
            times,
            &outputs + standard_normals(self.times, self.series, rng) * self.noise,
        )?;
        Ok(Simulated {
            data,
            outputs,
            mask: Mask::new(self.series, |edge| edges.contains(&edge)),
            effects,
        })
    }
}

impl Simulated {
    /// The series' names in [`table`](Self::table): `type1`, `type2`, ..., padded to sort in order.
    pub fn names(&self) -> Vec<String> {
        let count = self.mask.series();
        (1..=count)
            .map(|number| format!("type{number:0width$}", width = count.to_string().len()))
            .collect()
    }

    /// The noisy series as a wide table with a column `time`.
    pub fn table(&self) -> Result<Annotations, Error> {
        let mut table =
            Annotations::new(self.data.times.len()).with_source(mcp_stats::Source::Simulated);
        table.insert("time", self.data.times.clone())?;
        self.names()
            .into_iter()
            .enumerate()
            .try_for_each(|(index, name)| table.insert(name, self.data.series(index).to_vec()))?;
        Ok(table)
    }
}
