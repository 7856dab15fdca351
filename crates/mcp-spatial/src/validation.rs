//! The paper's measures of how well per-cell values predict location.
//!
//! Values are given for every row of the tissue's input; those of other cell types are ignored.
//!
//! ```
//! use mcp_core::{Factor, Seed};
//! use mcp_spatial::{Tissue, validation::{Adjacency, neighbour_auroc}};
//!
//! // Two types alternate along a line, and both follow a gradient.
//! let positions = nalgebra::DMatrix::from_fn(200, 2, |cell, axis| (cell * axis) as f64);
//! let types = Factor::from_labels((0..200).map(|cell| ["a", "b"][cell % 2]));
//! let tissue = Tissue::new(&positions, Factor::from_labels(["slide"; 200]), types)?;
//! let gradient = positions.column(1).into_owned().data.as_vec().clone();
//! assert!(neighbour_auroc(&tissue, "a", "b", &gradient, 3.0)? > 0.99);
//! assert!(Adjacency::new(&tissue, ["a", "b"], 2.0, Seed(0))?.auroc([gradient])? > 0.99);
//! # Ok::<(), mcp_spatial::Error>(())
//! ```

use mcp_core::{Seed, rand::seq::IndexedRandom, stats};
use rayon::prelude::*;

use crate::{Error, Slide, Tissue, check_length, distance};

/// A score is high above this quantile, as in the paper's figures.
const HIGH: f64 = 0.8;
/// At most about this many cells are predicted, evenly chosen. The AUROC is then good to 0.005.
const MOST_CELLS: usize = 50_000;

/// How well the mean score of a cell's neighbours of type `source`, within `radius`, tells whether
/// its own score is in the top fifth of type `target`. Cells without such a neighbour are left out.
pub fn neighbour_auroc(
    tissue: &Tissue,
    source: &str,
    target: &str,
    scores: &[f64],
    radius: f64,
) -> Result<f64, Error> {
    check_length("radius", radius)?;
    mcp_core::Error::check_length("the list of scores", scores.len(), tissue.rows())?;
    let (source, target) = (tissue.type_position(source)?, tissue.type_position(target)?);
    let step = tissue.slides().iter().map(|slide| of_type(slide, target).len()).sum::<usize>()
        / MOST_CELLS
        + 1;
    let of_slide = |slide: &Slide| {
        let index = slide.neighbours(|other| other == source);
        let predict = |cell: usize| {
            let around = index.within(slide.positions[cell], radius).filter(|&other| other != cell);
            let (sum, count) = around.fold((0.0, 0.0), |(sum, count), other| {
                (sum + scores[slide.rows[other]], count + 1.0)
            });
            (sum / count, scores[slide.rows[cell]])
        };
        let cells = of_type(slide, target).into_iter().step_by(step);
        cells
            .map(predict)
            .filter(|(predicted, own)| !(predicted + own).is_nan())
            .collect::<Vec<_>>()
    };
    let (predicted, own): (Vec<f64>, Vec<f64>) =
        tissue.slides().par_iter().flat_map_iter(of_slide).unzip();
    let high = stats::quantile(&mut own.clone(), HIGH);
    Ok(stats::auroc(&predicted, &Vec::from_iter(own.iter().map(|&own| own > high))))
}

fn of_type(slide: &Slide, cell_type: usize) -> Vec<usize> {
    (0..slide.types.len()).filter(|&cell| slide.types[cell] == cell_type).collect()
}

/// Pairs of cells of two types on the same slide, half of them adjacent.
#[derive(Clone, Debug)]
pub struct Adjacency {
    rows: usize,
    pairs: Vec<[usize; 2]>,
    is_adjacent: Vec<bool>,
}

impl Adjacency {
    /// Pairs each cell of either type with its nearest cell of the other, if that is within
    /// `max_distance`, and with the partner of a random other such pair that is not.
    ///
    /// Both halves then hold the same cells. Against partners drawn from all cells, any measure wins
    /// that merely recognises which cells live among the other type.
    pub fn new(
        tissue: &Tissue,
        types: [&str; 2],
        max_distance: f64,
        seed: Seed,
    ) -> Result<Self, Error> {
        check_length("max_distance", max_distance)?;
        let [first, second] = [tissue.type_position(types[0])?, tissue.type_position(types[1])?];
        let cells = tissue
            .slides()
            .iter()
            .flat_map(|slide| &slide.types)
            .filter(|own| [first, second].contains(own));
        let step = cells.count() / MOST_CELLS + 1;
        let of_slide = |slide: &Slide| {
            let (mut rng, mut pairs) = (seed.named(&slide.name).rng(), Vec::new());
            for (own, other) in [(first, second), (second, first)] {
                let index = slide.neighbours(|cell_type| cell_type == other);
                let is_near = |[a, b]: [usize; 2]| {
                    distance(slide.positions[a], slide.positions[b]) <= max_distance
                };
                let nearest = |cell: usize| {
                    Some([cell, index.nearest(slide.positions[cell])?.0])
                        .filter(|&pair| is_near(pair))
                };
                let adjacent: Vec<_> =
                    of_type(slide, own).into_iter().step_by(step).filter_map(nearest).collect();
                for &near in &adjacent {
                    let far = (0..20)
                        .filter_map(|_| Some([near[0], adjacent.choose(&mut rng)?[1]]))
                        .find(|&far| !is_near(far));
                    pairs.extend(
                        far.into_iter()
                            .flat_map(|far| [near, far])
                            .map(|pair| pair.map(|cell| slide.rows[cell])),
                    );
                }
            }
            pairs
        };
        let pairs: Vec<_> = tissue.slides().par_iter().flat_map_iter(of_slide).collect();
        Ok(Self {
            rows: tissue.rows(),
            is_adjacent: (0..pairs.len()).map(|pair| pair % 2 == 0).collect(),
            pairs,
        })
    }

    /// How well a small Euclidean distance tells the adjacent pairs from the others, in the space with
    /// these coordinates. NaN without any.
    pub fn auroc(&self, coordinates: impl IntoIterator<Item = Vec<f64>>) -> Result<f64, Error> {
        let (mut closeness, mut dimensions) = (vec![0.0; self.pairs.len()], 0);
        for values in coordinates {
            mcp_core::Error::check_length("each coordinate", values.len(), self.rows)?;
            closeness
                .iter_mut()
                .zip(&self.pairs)
                .for_each(|(sum, &[a, b])| *sum -= (values[a] - values[b]).powi(2));
            dimensions += 1;
        }
        Ok(if dimensions == 0 { f64::NAN } else { stats::auroc(&closeness, &self.is_adjacent) })
    }
}
