//! How much a sum of products with one spatial pattern would vary if that pattern lay elsewhere.
//!
//! This is the variance that sliding the pattern across its slide would give, from its correlogram and
//! without the sliding. Niches are summed in tiles, so the cost for each other pattern is bounded.

use mcp_core::{
    Error, Units,
    linalg::{Operand, columns, dot},
};
use nalgebra::DMatrix;

use crate::{
    distance,
    partition::{centre, distance_class, split, typical_spacing},
    points,
};

/// Slides have about this many tiles in all, and each at least `FEWEST_TILES` if it has the niches.
const TILES: usize = 1024;
const FEWEST_TILES: usize = 64;
const CLASSES: usize = 24;

/// The covariance of a pattern between any two niches, taken to depend on their distance alone.
///
/// ```
/// use mcp_core::{Factor, Units};
/// use nalgebra::DMatrix;
///
/// let line = DMatrix::from_fn(400, 2, |niche, axis| (niche * axis) as f64);
/// let units = Units::numbered(400).with_places(Factor::from_labels(["slide"; 400]), line)?;
/// let wave: Vec<f64> = (0..400).map(|niche| (niche as f64 / 9.0).sin()).collect();
/// let others = DMatrix::from_fn(400, 2, |niche, rough| if rough == 1 { (niche as f64 * 2.4).sin() } else { (niche as f64 / 20.0).cos() });
/// let variances = mcp_spatial::Autocovariance::new(&units, &wave)?.variances(&others)?;
/// assert!(variances[0] > 10.0 * variances[1]);
/// # Ok::<(), mcp_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Autocovariance {
    /// For each slide: its tiles' niches, and the covariance between niches of two tiles.
    slides: Vec<(Vec<Vec<usize>>, DMatrix<f64>)>,
    variance: f64,
    /// The covariance of two niches in one tile.
    within_tile: f64,
    niches: usize,
}

impl Autocovariance {
    /// `pattern` has a value for each unit, and is centred within slides. The units must have [places](Units::with_places).
    pub fn new(units: &Units, pattern: &[f64]) -> Result<Self, Error> {
        let (slides, positions) = crate::places(units)?;
        Error::check_length("a pattern", pattern.len(), units.len())?;
        let points = points(positions)?;
        let tile = |members: Vec<usize>| {
            let count = (TILES * members.len() / units.len()).max(FEWEST_TILES);
            split(&points, members, count)
        };
        let tiles: Vec<Vec<Vec<usize>>> = slides.groups().into_iter().map(tile).collect();
        let distances_of = |tiles: &Vec<Vec<usize>>| {
            let centres: Vec<_> = tiles.iter().map(|tile| centre(&points, tile)).collect();
            DMatrix::from_fn(tiles.len(), tiles.len(), |a, b| distance(centres[a], centres[b]))
        };
        let distances: Vec<DMatrix<f64>> = tiles.iter().map(distances_of).collect();
        let spacing =
            distances.iter().max_by_key(|slide| slide.nrows()).map_or(f64::NAN, |slide| {
                typical_spacing(
                    slide.nrows(),
                    slide
                        .iter()
                        .enumerate()
                        .map(|(at, &length)| ([at % slide.nrows(), at / slide.nrows()], length)),
                )
            });
        let classes: Vec<DMatrix<usize>> = distances
            .iter()
            .map(|slide| {
                slide.map_with_location(|a, b, length| {
                    if a == b { 0 } else { 1 + distance_class(length, spacing, CLASSES - 1) }
                })
            })
            .collect();

        // A niche with itself is counted apart from the other pairs of its tile.
        let (mut products, mut pairs) = ([0.0; CLASSES], [0.0; CLASSES]);
        (products[0], pairs[0]) = (-dot(pattern, pattern), -(units.len() as f64));
        for (tiles, classes) in tiles.iter().zip(&classes) {
            let sums = tile_sums(tiles, pattern);
            for (at, &class) in classes.iter().enumerate() {
                let (a, b) = (at % tiles.len(), at / tiles.len());
                products[class] += sums[a] * sums[b];
                pairs[class] += (tiles[a].len() * tiles[b].len()) as f64;
            }
        }
        // Beyond its first fall to zero a correlogram is mostly noise, and the mark of centring.
        let mut covariances = [0.0; CLASSES];
        for class in (0..CLASSES).filter(|&class| pairs[class] > 0.0) {
            if products[class] <= 0.0 && pairs[..=class].iter().sum::<f64>() >= units.len() as f64 {
                break;
            }
            covariances[class] = (products[class] / pairs[class]).max(0.0);
        }
        Ok(Self {
            slides: tiles
                .into_iter()
                .zip(classes)
                .map(|(tiles, classes)| (tiles, classes.map(|class| covariances[class])))
                .collect(),
            variance: dot(pattern, pattern) / units.len() as f64,
            within_tile: covariances[0],
            niches: units.len(),
        })
    }

    /// For each column of a niches x patterns matrix, the variance of its summed products with this
    /// pattern if the two were unrelated. It is at least what independent niches would give.
    pub fn variances(&self, others: &DMatrix<f64>) -> Result<Vec<f64>, Error> {
        Error::check_length("each pattern", others.nrows(), self.niches)?;
        let squares: Vec<f64> = columns(others).map(|other| dot(other, other)).collect();
        let mut variances: Vec<f64> =
            squares.iter().map(|squares| (self.variance - self.within_tile) * squares).collect();
        for (tiles, covariances) in &self.slides {
            let sums = DMatrix::from_vec(
                tiles.len(),
                others.ncols(),
                columns(others).flat_map(|other| tile_sums(tiles, other)).collect(),
            );
            let smoothed = Operand::of(covariances).times(Operand::of(&sums));
            for ((variance, sums), smoothed) in
                variances.iter_mut().zip(columns(&sums)).zip(columns(&smoothed))
            {
                *variance += dot(sums, smoothed);
            }
        }
        Ok(variances
            .iter()
            .zip(squares)
            .map(|(variance, squares)| variance.max(self.variance * squares))
            .collect())
    }
}

fn tile_sums(tiles: &[Vec<usize>], values: &[f64]) -> Vec<f64> {
    tiles.iter().map(|tile| tile.iter().map(|&unit| values[unit]).sum()).collect()
}
