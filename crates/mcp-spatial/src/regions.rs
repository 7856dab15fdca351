//! Large patches of niches, which are nearly independent of each other.
//!
//! A sum of products over niches is treated as a sum over regions, so any dependence within a region
//! is allowed for, whatever its cause. What crosses the borders is added back from the features'
//! correlograms, as in Clifford and Richardson's correction. Those are measured on tiles, a fixed
//! number per region, so their cost does not grow with the niches.

use mcp_core::{
    Error, Units, View,
    linalg::{column, columns},
};
use nalgebra::DMatrix;

use crate::{
    Point, distance,
    partition::{centre, distance_class, split, typical_spacing},
    points,
};

/// Slides are cut into about this many regions in all. Fewer would leave a test too few degrees of
/// freedom, and more would leave more to the correlograms.
const REGIONS: usize = 48;
/// Further slides share the regions of earlier ones.
const MOST_REGIONS: usize = 96;
const TILES_PER_REGION: usize = 16;
/// Classes of distance: a tile with itself, then steps of √2 up from the spacing of tiles.
const CLASSES: usize = 24;

/// The regions of some niches.
///
/// ```
/// use mcp_core::{Factor, Units};
///
/// let grid = nalgebra::DMatrix::from_fn(900, 2, |niche, axis| [niche % 30, niche / 30][axis] as f64);
/// let units = Units::numbered(900).with_places(Factor::from_labels(["slide"; 900]), grid)?;
/// assert_eq!(mcp_spatial::Regions::new(&units)?.count(), 48);
/// # Ok::<(), mcp_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Regions {
    count: usize,
    of_units: Vec<usize>,
    tile_of_units: Vec<usize>,
    tiles: usize,
    /// The pairs of tiles on the slides that were cut, by class: within regions, and across their borders.
    links: [[Vec<[u32; 2]>; CLASSES]; 2],
}

/// Classes x features: the covariance of two units that are so far apart.
pub(crate) struct Correlogram(DMatrix<f64>);

impl Regions {
    /// Cuts each slide into compact regions with equally many units. Where slides are many, each is
    /// one region. The units must have [places](Units::with_places).
    pub fn new(units: &Units) -> Result<Self, Error> {
        let (slides, positions) = crate::places(units)?;
        let points = points(positions)?;
        let (mut of_units, mut tile_of_units) = (vec![0; units.len()], vec![0; units.len()]);
        let (mut count, mut centres, mut pairs) = (0, Vec::<(Point, usize)>::new(), Vec::new());
        for members in slides.groups() {
            let (parts, first) =
                ((REGIONS * members.len() + units.len() / 2) / units.len(), centres.len());
            for region in split(&points, members, parts) {
                for tile in split(&points, region, if parts > 1 { TILES_PER_REGION } else { 1 }) {
                    let centre = centre(&points, &tile);
                    tile.iter().for_each(|&unit| {
                        (of_units[unit], tile_of_units[unit]) =
                            (count % MOST_REGIONS, centres.len())
                    });
                    centres.push((centre, count));
                }
                count += 1;
            }
            pairs.extend((first..centres.len()).flat_map(|a| (first..=a).map(move |b| [a, b])));
        }
        let length = |[a, b]: [usize; 2]| distance(centres[a].0, centres[b].0);
        let spacing =
            typical_spacing(centres.len(), pairs.iter().map(|&pair| (pair, length(pair))));
        let mut links: [[Vec<[u32; 2]>; CLASSES]; 2] = Default::default();
        for [a, b] in pairs {
            let class =
                if a == b { 0 } else { 1 + distance_class(length([a, b]), spacing, CLASSES - 1) };
            links[usize::from(centres[a].1 != centres[b].1)][class].push([a as u32, b as u32]);
        }
        Ok(Self {
            count: count.min(MOST_REGIONS),
            of_units,
            tile_of_units,
            tiles: centres.len(),
            links,
        })
    }

    /// The number of regions.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Each unit's region.
    pub fn of_units(&self) -> &[usize] {
        &self.of_units
    }

    fn tile_sums(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut sums = vec![0.0; self.tiles];
        self.tile_of_units.iter().zip(values).for_each(|(&tile, value)| sums[tile] += value);
        sums
    }

    /// The summed products of tile sums in each class, within regions and across their borders.
    fn by_class(&self, sums: &[f64]) -> [[f64; CLASSES]; 2] {
        let total = |links: &[[u32; 2]]| {
            let product = |&[a, b]: &[u32; 2]| sums[a as usize] * sums[b as usize];
            let (runs, rest) = links.as_chunks::<4>();
            let mut lanes = [0.0; 4];
            for run in runs {
                lanes = std::array::from_fn(|lane| lanes[lane] + product(&run[lane]));
            }
            rest.iter().map(product).chain(lanes).sum::<f64>()
        };
        // Two different tiles count in both orders.
        let of_class = |class: usize, links: &[[u32; 2]]| {
            if class == 0 { total(links) } else { 2.0 * total(links) }
        };
        self.links
            .each_ref()
            .map(|links| std::array::from_fn(|class| of_class(class, &links[class])))
    }

    pub(crate) fn correlogram(&self, view: &View) -> Correlogram {
        let in_all = |sums: Vec<f64>| {
            let [within, across] = self.by_class(&sums);
            (0..CLASSES).map(move |class| within[class] + across[class])
        };
        let pairs: Vec<f64> =
            in_all(self.tile_sums(view.weights().iter().map(|weight| weight.sqrt()))).collect();
        let covariances = columns(view.values()).flat_map(|feature| {
            in_all(self.tile_sums(feature.iter().copied()))
                .zip(&pairs)
                .map(|(sum, pairs)| sum / pairs.max(1e-300))
        });
        Correlogram(DMatrix::from_iterator(CLASSES, view.values().ncols(), covariances))
    }

    /// For each feature of one view and each of another: the variance of their product's sum, over
    /// what it would be if regions were independent.
    pub(crate) fn border_factors(
        &self,
        views: [&View; 2],
        correlograms: [&Correlogram; 2],
    ) -> DMatrix<f64> {
        let shared = views[0].weights().iter().zip(views[1].weights()).map(|(a, b)| (a * b).sqrt());
        let ([within, across], [first, second]) =
            (self.by_class(&self.tile_sums(shared)), correlograms.map(|own| &own.0));
        DMatrix::from_fn(first.ncols(), second.ncols(), |a, b| {
            let products = || column(first, a).iter().zip(column(second, b)).map(|(a, b)| a * b);
            let [within, across] = [within, across].map(|pairs| {
                let terms = products().zip(pairs).map(|(product, pairs)| product * pairs);
                (terms.clone().sum::<f64>(), terms.take(1).sum::<f64>())
            });
            (1.0 + across.0 / within.0.max(within.1).max(1e-300))
                .clamp(1.0, self.count.max(1) as f64)
        })
    }

    /// How much the variance of the summed products of two views' first features exceeds what it
    /// would be if regions were independent. The rows must be centred within slides, and scaled by
    /// the square roots of their weights.
    pub fn border_factor(&self, first: &View, second: &View) -> Result<f64, Error> {
        for view in [first, second] {
            Error::check_length(
                "each column of a view",
                view.values().nrows(),
                self.of_units.len(),
            )?;
        }
        let factors = self
            .border_factors([first, second], [&self.correlogram(first), &self.correlogram(second)]);
        Ok(factors.get((0, 0)).copied().unwrap_or(1.0))
    }

    /// How much the variance of a sum exceeds what it would be if its terms were independent, at
    /// least 1. Each term is a unit with its value, and they sum to about zero, as the scores of a
    /// fitted slope do. Also gives the degrees of freedom of this estimate.
    pub fn design_effect(&self, terms: impl Iterator<Item = (usize, f64)>) -> (f64, f64) {
        let by_region = terms.filter_map(|(unit, term)| Some((*self.of_units.get(unit)?, term)));
        mcp_core::stats::design_effect(by_region, MOST_REGIONS)
    }
}
