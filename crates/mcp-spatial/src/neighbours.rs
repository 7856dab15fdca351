use rstar::{RTree, primitives::GeomWithData};

use crate::{Error, Point, compare, is_usable};

/// An index of numbered points. Positions may repeat.
///
/// ```
/// let index = mcp_spatial::Neighbours::new(&[[0.0, 0.0, 0.0], [3.0, 4.0, 0.0], [3.0, 4.0, 0.0]])?;
/// assert_eq!(index.nearest([3.0, 5.0, 0.0]), Some((1, 1.0)));
/// assert_eq!(index.within([0.0; 3], 5.0).count(), 3);
/// # Ok::<(), mcp_spatial::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Neighbours {
    /// Each distinct position, with its run of `items`. A pile of equal points is then one entry.
    tree: RTree<GeomWithData<Point, [usize; 2]>>,
    items: Vec<usize>,
}

impl Neighbours {
    /// Indexes points by their position in the list.
    pub fn new(points: &[Point]) -> Result<Self, Error> {
        match points.iter().find(|point| !is_usable(point)) {
            None => Ok(Self::of_usable(points.iter().copied().enumerate())),
            Some(point) => Err(mcp_core::Error::Setting {
                name: "points",
                value: format!("{point:?}"),
                requirement: "finite and at most 1e15",
            }
            .into()),
        }
    }

    pub(crate) fn of_usable(points: impl Iterator<Item = (usize, Point)>) -> Self {
        let mut points: Vec<_> = points.collect();
        points.sort_by(|a, b| compare(&a.1, &b.1, 0));
        let mut end = 0;
        let entries = points.chunk_by(|a, b| a.1 == b.1).map(|equal| {
            end += equal.len();
            GeomWithData::new(equal[0].1, [end - equal.len(), end])
        });
        Self {
            tree: RTree::bulk_load(entries.collect()),
            items: points.iter().map(|point| point.0).collect(),
        }
    }

    /// Each distinct position's first point with its distance, nearest first.
    pub(crate) fn by_distance(&self, from: Point) -> impl Iterator<Item = (usize, f64)> {
        let found = self.tree.nearest_neighbor_iter_with_distance_2(from);
        found.map(|(entry, squared)| (self.items[entry.data[0]], squared.sqrt()))
    }

    /// A nearest point, and its distance. `None` if there are no points, or `from` is not finite.
    pub fn nearest(&self, from: Point) -> Option<(usize, f64)> {
        let entry = self.tree.nearest_neighbor(Some(from).filter(is_usable)?)?;
        Some((self.items[entry.data[0]], crate::distance(from, *entry.geom())))
    }

    /// The points that are at most `radius` away, in no particular order.
    pub fn within(&self, from: Point, radius: f64) -> impl Iterator<Item = usize> {
        let found = (is_usable(&from) && radius >= 0.0)
            .then(|| self.tree.locate_within_distance(from, radius * radius));
        found
            .into_iter()
            .flatten()
            .flat_map(|entry| &self.items[entry.data[0]..entry.data[1]])
            .copied()
    }
}
