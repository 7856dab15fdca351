//! What a panel is asked for, and the pieces that it is made of.

use std::ops::Range;

/// The cells and genes of one panel.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Rows of the matrix, in rising order.
    pub cells: &'a [usize],
    /// Distinct columns of the matrix, in any order.
    pub genes: &'a [usize],
}

/// A non-zero value of a gene.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Entry {
    /// The cell's position in [`Request::cells`].
    pub cell: u32,
    /// The value.
    pub value: f32,
}

/// A panel's genes for a run of its cells.
#[derive(Clone, Debug)]
pub struct Tile {
    pub(crate) cells: Range<usize>,
    /// Each gene's stretch of `entries`.
    pub(crate) genes: Vec<Range<usize>>,
    pub(crate) entries: Vec<Entry>,
}

impl Tile {
    /// The positions of the tile's cells in the panel.
    pub fn cells(&self) -> Range<usize> {
        self.cells.clone()
    }

    /// The non-zero values of the panel's `gene`-th gene, by rising cell; none if there is no such gene.
    #[inline]
    pub fn gene(&self, gene: usize) -> &[Entry] {
        self.genes.get(gene).map_or(&[], |stretch| &self.entries[stretch.clone()])
    }
}
