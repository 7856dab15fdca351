//! Simulated cohorts with planted programs, and the nuisances that make them hard to find.
//!
//! [`Rough`] cohorts are harder, and [`Planting`] puts a program into real counts. In a [`Simulation`],
//! counts are Poisson, with log-linear rates rescaled to each cell's depth.
//!
//! | Part | Size |
//! | --- | --- |
//! | Log base rate of a gene | SD 1.3 shared by the types, plus SD 0.6 per type |
//! | A factor's genes | 60% up and 40% down, disjoint between a type's factors, drawn from its best expressed genes (as many as the factors need, and at least a quarter); loadings within 40% of the factor's strength |
//! | Programs | Strength 0.45, times 0.85 for each later one. A sample's activity has SD 1 and correlates 0.85 between members; cells add SD 0.6 |
//! | Private to each type | 4 sample-level factors like the programs and 4 cell-level ones, strength 0.35 |
//! | Noise per gene, type and sample | SD 0.12 |
//! | Depth | Log SD 0.35 by cell and 0.2 by sample, shared by the types |
//! | Cells per sample | Dirichlet(6) shares, drawn per type |
//!
//! ```
//! let simulated = mcp_expr::simulate::Simulation::small().run()?;
//! assert_eq!(simulated.truth[0].genes["type1"].len(), 20);
//! # Ok::<(), mcp_expr::Error>(())
//! ```

mod counts;
mod latent;
mod lazy;
mod planting;
mod rough;
mod tissue;

use std::collections::BTreeMap;

use mcp_core::{Cells, Factor, Seed};
use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Error;
use latent::{Latent, PRIVATE_FACTORS};
use lazy::Counts;
pub use planting::Planting;
pub use rough::Rough;
pub use tissue::Slides;

/// The design of a simulated cohort.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Simulation {
    /// The number of cell types, named `type1`, `type2`, ...; 3.
    pub cell_types: usize,
    /// The number of samples; 30.
    pub samples: usize,
    /// About this many cells in all; 4,500.
    pub cells: usize,
    /// The number of genes; 1,200.
    pub genes: usize,
    /// The genes of each factor in each type; 100.
    pub factor_genes: usize,
    /// Whether factors draw their genes independently from the better expressed half, and so overlap; no.
    pub overlapping: bool,
    /// The median counts per cell; 1,500.
    pub depth: f64,
    /// The planted programs, strongest first; two in all types.
    pub programs: Vec<Planted>,
    /// The ratio of the largest to the smallest expected sample, in all types together; 1.
    pub size_ratio: f64,
    /// Donors have 1, 2, ... up to this many samples in turn; 1. With more than 1 there is a
    /// `donor` column, and half the variance of each type's private factors and noise is the donor's.
    pub samples_per_donor: usize,
    /// The number of batches; 0. They have sizes in the ratio 1 : 2 : ..., shift each gene by SD 0.3
    /// in all types alike, and are named in a `batch` column.
    pub batches: usize,
    /// The chance that a sample lacks a given type; 0.
    pub missing: f64,
    /// The range of each sample's share of ambient RNA, the average of its cells; 0 to 0.
    pub ambient: (f64, f64),
    /// Whether the samples are slides, with the cells' positions in the embedding `spatial`; no.
    pub slides: Option<Slides>,
    /// The seed.
    pub seed: Seed,
}

/// A program to plant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Planted {
    /// The positions of its cell types, from 0; all of them if empty.
    pub members: Vec<usize>,
    /// Where its shared activity varies.
    pub level: Level,
}

impl Planted {
    /// A program in the cell types at these positions, or in all if none is given.
    pub fn new(members: &[usize], level: Level) -> Self {
        Self { members: members.into(), level }
    }
}

/// Where a program's shared activity varies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Level {
    /// Independently in each sample.
    #[default]
    Sample,
    /// Between donors only.
    Donor,
    /// Between the samples of a donor only.
    WithinDonor,
    /// A rare state: in every fifth sample, a tenth of the members' cells have activity 6, and all others none.
    Rare,
}

/// A simulated cohort.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simulated {
    /// Counts, with the columns `cell_type` and `sample`, and `donor` and `batch` if there are any.
    pub cells: Cells<'static>,
    /// What was planted, program by program.
    pub truth: Vec<Truth>,
}

/// One planted program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Truth {
    /// For each member type, its genes with their signed loadings.
    pub genes: BTreeMap<String, BTreeMap<String, f64>>,
    /// The activity that the members share, for the samples in the order of their names. On slides,
    /// it is given at each cell.
    pub activity: Vec<f64>,
}

impl Default for Simulation {
    fn default() -> Self {
        Self {
            cell_types: 3,
            samples: 30,
            cells: 4500,
            genes: 1200,
            factor_genes: 100,
            overlapping: false,
            depth: 1500.0,
            programs: vec![Planted::default(); 2],
            size_ratio: 1.0,
            samples_per_donor: 1,
            batches: 0,
            missing: 0.0,
            ambient: (0.0, 0.0),
            slides: None,
            seed: Seed(0),
        }
    }
}

impl Simulation {
    /// A quick cohort for examples and tests: 1,800 cells, 240 genes and one program of 20 genes.
    pub fn small() -> Self {
        Self {
            cells: 1800,
            genes: 240,
            factor_genes: 20,
            depth: 800.0,
            programs: vec![Planted::default()],
            ..Self::default()
        }
    }

    /// Three [`Slides`] of 6,000 cells each, with one program.
    pub fn tissue() -> Self {
        Self {
            samples: 3,
            cells: 18_000,
            programs: vec![Planted::default()],
            slides: Some(Slides::default()),
            ..Self::default()
        }
    }

    fn check(&self) -> Result<(), mcp_core::Error> {
        use mcp_core::Error as E;
        self.slides.iter().try_for_each(Slides::check)?;
        for (name, value, most) in [
            ("cell_types", self.cell_types, 200),
            ("samples", self.samples, 100_000),
            ("samples_per_donor", self.samples_per_donor, 100_000),
        ] {
            E::check_setting(name, value, value >= 1, "at least 1")?;
            E::check_limit(name, value, most)?;
        }
        E::check_limit("cells to simulate", self.cells, 10_000_000)?;
        E::check_limit("genes to simulate", self.genes, 100_000)?;
        E::check_limit("batches", self.batches, self.samples)?;
        let needed =
            (self.programs.len() + 2 * PRIVATE_FACTORS).saturating_mul(self.factor_genes).max(1);
        E::check_setting(
            "genes",
            self.genes,
            self.genes >= needed,
            "at least factor_genes x (programs + 8)",
        )?;
        E::check_setting(
            "depth",
            self.depth,
            self.depth > 0.0 && self.depth <= 1e6,
            "above 0 and at most 1,000,000",
        )?;
        E::check_setting(
            "size_ratio",
            self.size_ratio,
            (1.0..=1e6).contains(&self.size_ratio),
            "from 1 to 1,000,000",
        )?;
        E::check_setting(
            "missing",
            self.missing,
            (0.0..1.0).contains(&self.missing),
            "at least 0 and below 1",
        )?;
        let (low, high) = self.ambient;
        E::check_setting(
            "ambient",
            self.ambient,
            0.0 <= low && low <= high && high <= 1.0,
            "a rising range within 0 to 1",
        )?;
        match self
            .programs
            .iter()
            .flat_map(|program| &program.members)
            .find(|&&member| member >= self.cell_types)
        {
            Some(&index) => Err(E::OutOfRange { what: "cell type", index, len: self.cell_types }),
            None => Ok(()),
        }
    }

    /// Draws the cohort. Within a sample, the types' cells come in random order.
    pub fn run(&self) -> Result<Simulated, Error> {
        self.cohort(|counts, genes| Cells::new(counts.draw(0..counts.len())?, genes))
    }

    /// The same cohort, with a matrix that is drawn again whenever it is read. It takes next to no
    /// memory, so it can be written to a file of any size.
    pub fn stream(&self) -> Result<Simulated, Error> {
        self.cohort(|counts, genes| Cells::new(counts.clone(), genes))
    }

    fn cohort(
        &self,
        with_matrix: impl FnOnce(&Counts, &[String]) -> Result<Cells<'static>, mcp_core::Error>,
    ) -> Result<Simulated, Error> {
        self.check()?;
        let counts = Counts::new(self);
        let latent: &Latent = &counts.latent;
        let plans: Vec<_> = (0..self.samples)
            .into_par_iter()
            .map(|sample| counts::Plan::new(self, latent, sample))
            .collect();
        let types: Vec<usize> = plans.iter().flat_map(|plan| &plan.types).copied().collect();
        let samples: Vec<usize> = plans
            .iter()
            .enumerate()
            .flat_map(|(sample, plan)| std::iter::repeat_n(sample, plan.types.len()))
            .collect();
        let positions: Vec<[f64; 2]> =
            plans.iter().flat_map(|plan| &plan.positions).copied().collect();
        let genes = names("gene", self.genes);
        let type_names = names("type", self.cell_types);
        let per_sample = |stem: &str, of: &[usize]| {
            Factor::from_codes(
                &names(stem, self.samples),
                samples.iter().map(|&sample| Some(of[sample])),
            )
        };
        let mut cells = with_matrix(&counts, &genes)?
            .with_source(mcp_core::Source::Simulated)
            .with_names(names("cell", types.len()))?
            .with_column(
                "cell_type",
                Factor::from_codes(&type_names, types.into_iter().map(Some))?,
            )?
            .with_column("sample", per_sample("sample", &(0..self.samples).collect::<Vec<_>>())?)?;
        if self.samples_per_donor > 1 {
            cells = cells.with_column("donor", per_sample("donor", &latent.donors)?)?;
        }
        if self.batches > 0 {
            cells = cells.with_column("batch", per_sample("batch", &latent.batches)?)?;
        }
        if self.slides.is_some() {
            cells = cells.with_embedding(
                "spatial",
                DMatrix::from_fn(positions.len(), 2, |cell, axis| positions[cell][axis]),
            )?;
        }
        let truth = latent.activities.iter().enumerate().map(|(program, activity)| {
            let members = latent.types.iter().zip(&type_names).filter_map(|(cell_type, name)| {
                let factor =
                    cell_type.factors.iter().find(|factor| factor.program == Some(program))?;
                Some((
                    name.clone(),
                    factor
                        .loadings
                        .iter()
                        .map(|&(gene, loading)| (genes[gene].clone(), loading))
                        .collect(),
                ))
            });
            let on_slides = |slides: Slides| {
                let field = |(sample, plan): (usize, &counts::Plan)| {
                    let field = slides.field(counts::shared_field(self, program, sample));
                    Vec::from_iter(plan.positions.iter().map(|&position| field.at(position)))
                };
                plans.par_iter().enumerate().flat_map_iter(field).collect()
            };
            Truth {
                genes: members.collect(),
                activity: self.slides.map_or(activity.clone(), on_slides),
            }
        });
        Ok(Simulated { truth: truth.collect(), cells })
    }
}

/// Numbered names, padded so that they sort in order.
fn names(stem: &str, count: usize) -> Vec<String> {
    let width = count.to_string().len();
    (1..=count).map(|number| format!("{stem}{number:0width$}")).collect()
}
