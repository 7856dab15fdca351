//! Cohorts whose modules overlap, with heavy tails, subtypes and overdispersed counts.

use std::collections::BTreeMap;

use mcp_core::{
    Cells, Factor, Matrix, Rng, Seed,
    linalg::add_scaled,
    rand::{RngExt, seq::IndexedRandom},
    stats,
};
use rand_distr::{Exp1, StandardNormal};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    Simulated, Truth, counts::SampleCells, latent::normals, names, planting::own_activity,
};
use crate::Error;

/// The size of the negative binomial, and the shape of the loadings' gamma distribution.
const SHAPE: i32 = 4;

/// The design of a rough cohort with one program in all types.
///
/// Modules are drawn independently from the better expressed half of a type's genes, so they overlap.
/// Three fifths of their genes go up, with gamma loadings of shape 4.
///
/// | Part | Size |
/// | --- | --- |
/// | Log base rate of a gene | SD 1.3 shared by the types, plus SD 0.6 per type |
/// | The program | A type's activity is 0.92 of the sample's, plus SD 0.39 |
/// | Private to each type | 6 modules of samples (t with 4 degrees of freedom) and 4 of cells, of 40 to 250 genes and loading 0.35 |
/// | Subtypes | 3 for each type, of 150 genes and loading 0.6, in Dirichlet(2) shares by sample |
/// | Noise per gene, type and sample | SD 0.15 |
/// | Counts | Negative binomial of size 4; depth has log SD 0.35 by cell and 0.2 by sample |
///
/// ```
/// let mut design = mcp_expr::simulate::Rough::default();
/// (design.samples, design.cells) = (6, 10);
/// assert_eq!(design.run()?.truth[0].genes["type1"].len(), 80);
/// # Ok::<(), mcp_expr::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Rough {
    /// The number of cell types, named `type1`, `type2`, ...; 3.
    pub cell_types: usize,
    /// The number of samples; 30.
    pub samples: usize,
    /// The median cells of a type in a sample, which vary with log SD 0.5; 60.
    pub cells: usize,
    /// The number of genes; 1,500, and at least 500.
    pub genes: usize,
    /// The median counts per cell; 1,800.
    pub depth: f64,
    /// The program's genes in each type; 80. Zero plants none.
    pub program_genes: usize,
    /// Their mean loading; 0.35.
    pub loading: f64,
    /// The SD of the program's activity between the cells of a sample; 0.6.
    pub cell_sd: f64,
    /// The SD of noise on every gene of the first sample, the same in all types; 0.
    pub bad_sample: f64,
    /// The seed.
    pub seed: Seed,
}

impl Default for Rough {
    fn default() -> Self {
        Self {
            cell_types: 3,
            samples: 30,
            cells: 60,
            genes: 1500,
            depth: 1800.0,
            program_genes: 80,
            loading: 0.35,
            cell_sd: 0.6,
            bad_sample: 0.0,
            seed: Seed(0),
        }
    }
}

/// Genes with their loadings.
type Module = Vec<(usize, f64)>;

struct RoughType {
    log_rates: Vec<f64>,
    program: Module,
    of_samples: Vec<Module>,
    of_cells: Vec<Module>,
    subtypes: Vec<Module>,
}

/// What a sample's types share.
struct Sample {
    activity: f64,
    depth: f64,
    noise: Vec<f64>,
}

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

/// A gamma variable of a whole shape, with mean one.
fn gamma(rng: &mut Rng, shape: i32) -> f64 {
    (0..shape).map(|_| rng.sample::<f64, _>(Exp1)).sum::<f64>() / f64::from(shape)
}

/// By inversion, which costs one step for each count.
fn negative_binomial(rng: &mut Rng, mean: f64) -> f64 {
    let size = f64::from(SHAPE);
    let odds = mean / (mean + size);
    let mut probability = (1.0 - odds).powi(SHAPE);
    let mut left = rng.random::<f64>() - probability;
    let mut count = 0.0;
    while left > 0.0 && probability > 0.0 {
        probability *= odds * (count + size) / (count + 1.0);
        left -= probability;
        count += 1.0;
    }
    count
}

fn activate(rates: &mut [f64], module: &Module, activity: f64) {
    for &(gene, loading) in module {
        rates[gene] += loading * activity;
    }
}

impl Rough {
    fn check(&self) -> Result<(), mcp_core::Error> {
        let counts = [
            ("cell_types", self.cell_types, 1..=200, "from 1 to 200"),
            ("samples", self.samples, 1..=100_000, "from 1 to 100,000"),
            ("cells", self.cells, 1..=100_000, "from 1 to 100,000"),
            ("genes", self.genes, 500..=100_000, "from 500 to 100,000"),
            ("program_genes", self.program_genes, 0..=self.genes / 2, "at most half of the genes"),
        ];
        for (name, value, range, requirement) in counts {
            mcp_core::Error::check_setting(name, value, range.contains(&value), requirement)?;
        }
        for (name, value) in
            [("loading", self.loading), ("cell_sd", self.cell_sd), ("bad_sample", self.bad_sample)]
        {
            mcp_core::Error::check_setting(
                name,
                value,
                (0.0..=3.0).contains(&value),
                "from 0 to 3",
            )?;
        }
        mcp_core::Error::check_setting(
            "depth",
            self.depth,
            self.depth > 0.0 && self.depth <= 1e6,
            "above 0 and at most 1,000,000",
        )?;
        mcp_core::Error::check_limit(
            "cells to simulate",
            self.cell_types * self.samples * self.cells,
            10_000_000,
        )
    }

    fn cell_type(&self, shared_rates: &[f64], rng: &mut Rng) -> RoughType {
        let mut log_rates = normals(rng, self.genes, 0.6);
        add_scaled(&mut log_rates, 1.0, shared_rates);
        let expressed = stats::order(&log_rates).split_off(self.genes / 2);
        let mut module = |sizes: std::ops::RangeInclusive<usize>, loading: f64| -> Module {
            let size = rng.random_range(sizes);
            let genes: Vec<usize> = expressed.sample(rng, size).copied().collect();
            genes
                .into_iter()
                .map(|gene| {
                    (
                        gene,
                        loading * gamma(rng, SHAPE) * if rng.random_bool(0.6) { 1.0 } else { -1.0 },
                    )
                })
                .collect()
        };
        RoughType {
            program: module(self.program_genes..=self.program_genes, self.loading),
            of_samples: (0..6).map(|_| module(40..=250, 0.35)).collect(),
            of_cells: (0..4).map(|_| module(40..=250, 0.35)).collect(),
            subtypes: (0..3).map(|_| module(150..=150, 0.6)).collect(),
            log_rates,
        }
    }

    fn draw(&self, own: &RoughType, sample: &Sample, rng: &mut Rng) -> SampleCells {
        let mut base = normals(rng, self.genes, 0.15);
        add_scaled(&mut base, 1.0, &own.log_rates);
        add_scaled(&mut base, 1.0, &sample.noise);
        for module in &own.of_samples {
            // A normal variable over the root of a gamma of shape 2 has four degrees of freedom.
            activate(&mut base, module, normal(rng) / gamma(rng, 2).sqrt());
        }
        let activity = own_activity(sample.activity, rng);
        let shares = [(); 3].map(|()| gamma(rng, 2));
        let count = (self.cells as f64 * (0.5 * normal(rng)).exp()).round().max(1.0) as usize;

        let mut cells = SampleCells::default();
        for _ in 0..count {
            let mut rates = base.clone();
            activate(&mut rates, &own.program, activity + self.cell_sd * normal(rng));
            for module in &own.of_cells {
                activate(&mut rates, module, normal(rng));
            }
            let place = rng.random::<f64>() * shares.iter().sum::<f64>();
            activate(
                &mut rates,
                &own.subtypes
                    [usize::from(place > shares[0]) + usize::from(place > shares[0] + shares[1])],
                1.0,
            );
            rates.iter_mut().for_each(|rate| *rate = rate.min(100.0).exp());
            let scale = sample.depth * (0.35 * normal(rng)).exp() / rates.iter().sum::<f64>();
            for (gene, rate) in (0..).zip(rates) {
                let count = negative_binomial(rng, scale * rate);
                if count > 0.0 {
                    cells.genes.push(gene);
                    cells.counts.push(count as f32);
                }
            }
            cells.ends.push(cells.genes.len());
        }
        cells
    }

    /// Draws the cohort, with the columns `cell_type` and `sample`.
    pub fn run(&self) -> Result<Simulated, Error> {
        self.check()?;
        let rng = &mut self.seed.named("rough").rng();
        let shared_rates = normals(rng, self.genes, 1.3);
        let types: Vec<RoughType> =
            (0..self.cell_types).map(|_| self.cell_type(&shared_rates, rng)).collect();
        let sample = |index: usize| Sample {
            activity: normal(rng),
            depth: self.depth * (0.2 * normal(rng)).exp(),
            noise: if index == 0 { normals(rng, self.genes, self.bad_sample) } else { Vec::new() },
        };
        let samples: Vec<Sample> = (0..self.samples).map(sample).collect();
        let draw = |group: usize| {
            self.draw(
                &types[group % self.cell_types],
                &samples[group / self.cell_types],
                &mut self.seed.named("counts").nth(group).rng(),
            )
        };
        let drawn: Vec<SampleCells> =
            (0..self.samples * self.cell_types).into_par_iter().map(draw).collect();

        let (mut offsets, mut indices, mut values, mut groups) =
            (vec![0], Vec::new(), Vec::new(), Vec::new());
        for (group, cells) in drawn.into_iter().enumerate() {
            offsets.extend(cells.ends.iter().map(|end| indices.len() + end));
            groups.resize(groups.len() + cells.ends.len(), group);
            indices.extend(cells.genes);
            values.extend(cells.counts);
        }
        let (genes, type_names) = (names("gene", self.genes), names("type", self.cell_types));
        let cells =
            Cells::new(Matrix::csr(groups.len(), self.genes, offsets, indices, values)?, &genes)?
                .with_source(mcp_core::Source::Simulated)
                .with_names(names("cell", groups.len()))?
                .with_column(
                    "cell_type",
                    Factor::from_codes(
                        &type_names,
                        groups.iter().map(|group| Some(group % self.cell_types)),
                    )?,
                )?
                .with_column(
                    "sample",
                    Factor::from_codes(
                        &names("sample", self.samples),
                        groups.iter().map(|group| Some(group / self.cell_types)),
                    )?,
                )?;
        let mut truth = Truth {
            genes: BTreeMap::new(),
            activity: samples.iter().map(|sample| sample.activity).collect(),
        };
        for (name, own) in type_names.into_iter().zip(&types) {
            truth.genes.insert(
                name,
                own.program.iter().map(|&(gene, loading)| (genes[gene].clone(), loading)).collect(),
            );
        }
        Ok(Simulated { cells, truth: Vec::from_iter((self.program_genes > 0).then_some(truth)) })
    }
}
