//! The ways to group a slide's cells.

use std::{collections::HashMap, fmt::Debug};

use crate::{Error, Slide, bounds, check_length, partition::split};

/// Groups the cells of one slide into niches. As it sees one slide at a time, no niche crosses slides.
pub trait NicheBuilder: Debug + Send + Sync {
    /// A number for each of the slide's cells. Cells with the same number form a niche.
    fn niches(&self, slide: &Slide) -> Result<Vec<usize>, Error>;
}

/// Square patches, or cubes in three dimensions, that are this far across.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Diameter(pub f64);

impl NicheBuilder for Diameter {
    fn niches(&self, slide: &Slide) -> Result<Vec<usize>, Error> {
        check_length("diameter", self.0)?;
        let ([corner, _], mut numbers) = (bounds(slide.positions.iter().copied()), HashMap::new());
        let number = |point: &crate::Point| {
            let (patch, next) = (
                [0, 1, 2].map(|axis| ((point[axis] - corner[axis]) / self.0).floor().to_bits()),
                numbers.len(),
            );
            *numbers.entry(patch).or_insert(next)
        };
        Ok(slide.positions.iter().map(number).collect())
    }
}

/// Compact patches of about this many cells, which are smaller where cells are denser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CellCount(pub usize);

impl NicheBuilder for CellCount {
    fn niches(&self, slide: &Slide) -> Result<Vec<usize>, Error> {
        mcp_core::Error::check_setting("cells", self.0, self.0 >= 2, "at least 2")?;
        let count = slide.positions.len();
        let mut numbers = vec![0; count];
        let patches =
            split(&slide.positions, Vec::from_iter(0..count), (count + self.0 / 2) / self.0);
        for (number, patch) in patches.into_iter().enumerate() {
            patch.into_iter().for_each(|cell| numbers[cell] = number);
        }
        Ok(numbers)
    }
}

/// The [pairs](Slide::nearest_pairs) of each cell with its nearest neighbour of another type, up to
/// this distance: the paper's d_max.
///
/// Pairs that share a cell are one niche, so that no cell counts twice. A cell without such a
/// neighbour is a niche on its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NearestPairs(pub f64);

impl NicheBuilder for NearestPairs {
    fn niches(&self, slide: &Slide) -> Result<Vec<usize>, Error> {
        check_length("max_distance", self.0)?;
        // Disjoint sets, with path halving.
        let mut parents = Vec::from_iter(0..slide.positions.len());
        let root = |parents: &mut [usize], mut cell: usize| {
            while parents[cell] != cell {
                parents[cell] = parents[parents[cell]];
                cell = parents[cell];
            }
            cell
        };
        for pair in slide.nearest_pairs(self.0) {
            let [first, second] = pair.map(|cell| root(&mut parents, cell));
            parents[first] = second;
        }
        Ok((0..parents.len()).map(|cell| root(&mut parents, cell)).collect())
    }
}
