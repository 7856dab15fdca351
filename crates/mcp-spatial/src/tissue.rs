use mcp_core::{Factor, stats};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{Error, Neighbours, Point, compare, is_usable, points};

/// Typed cells at positions on slides. The [crate's example](crate) builds one.
#[derive(Clone, Debug)]
pub struct Tissue {
    rows: usize,
    pub(crate) dimensions: usize,
    type_names: Vec<String>,
    slides: Vec<Slide>,
}

/// The cells of one slide. Its lists have one entry per cell.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Slide {
    /// Its label.
    pub name: String,
    /// The cells' rows in the input, rising.
    pub rows: Vec<usize>,
    /// Their positions.
    pub positions: Vec<Point>,
    /// Their types, as positions in [`Tissue::type_names`].
    pub types: Vec<usize>,
}

impl Tissue {
    /// `positions` is cells x 2 or cells x 3, in any unit. Cells without a slide or a type are left out.
    pub fn new(positions: &DMatrix<f64>, slides: Factor, types: Factor) -> Result<Self, Error> {
        let points = points(positions)?;
        mcp_core::Error::check_length("the list of slides", slides.len(), points.len())?;
        mcp_core::Error::check_length("the list of cell types", types.len(), points.len())?;
        let mut unusable = Vec::new();
        let slide = |(name, mut rows): (&String, Vec<usize>)| {
            rows.retain(|&row| types.code(row).is_some());
            unusable.extend(rows.extract_if(.., |row| !is_usable(&points[*row])));
            (!rows.is_empty()).then(|| Slide {
                name: name.clone(),
                positions: rows.iter().map(|&row| points[row]).collect(),
                types: rows.iter().filter_map(|&row| types.code(row)).collect(),
                rows,
            })
        };
        let tissue = Self {
            rows: points.len(),
            dimensions: positions.ncols(),
            type_names: types.levels().to_vec(),
            slides: slides.levels().iter().zip(slides.groups()).filter_map(slide).collect(),
        };
        let Some(&row) = unusable.iter().min() else { return Ok(tissue) };
        Err(Error::Position {
            row,
            slide: slides.label(row).unwrap_or_default().into(),
            count: unusable.len(),
            typical_spacing: tissue.spacing(),
        })
    }

    /// The number of rows in the input, with the cells that were left out.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The slides, sorted by name.
    pub fn slides(&self) -> &[Slide] {
        &self.slides
    }

    /// The cell types, sorted.
    pub fn type_names(&self) -> &[String] {
        &self.type_names
    }

    pub(crate) fn type_position(&self, name: &str) -> Result<usize, mcp_core::Error> {
        let position = self.type_names.iter().position(|known| known == name);
        position.ok_or_else(|| mcp_core::Error::unknown("cell type", name, &self.type_names))
    }

    /// The median distance from a position to the nearest other one, on the largest slide. NaN if
    /// there is no other.
    pub fn spacing(&self) -> f64 {
        let largest = self.slides.iter().max_by_key(|slide| slide.rows.len());
        let mut distinct = largest.map_or(Vec::new(), |slide| slide.positions.clone());
        distinct.sort_by(|a, b| compare(a, b, 0));
        distinct.dedup();
        let index = Neighbours::of_usable(distinct.iter().copied().enumerate());
        let sampled = distinct.iter().step_by(distinct.len() / 2000 + 1);
        let mut distances: Vec<f64> =
            sampled.filter_map(|&point| Some(index.by_distance(point).nth(1)?.1)).collect();
        stats::quantile(&mut distances, 0.5)
    }

    /// Rows of the input: a cell, its nearest neighbour of another type, and the next nearest of that
    /// type. What a cell shares with the first and not with the second needs contact. About 50,000 cells
    /// of the first slides stand for more.
    pub fn contacts(&self) -> Vec<[usize; 3]> {
        const CELLS: usize = 50_000;
        /// A cell with no such neighbours among this many is passed over.
        const SEARCHED: usize = 40;
        let mut covered = 0;
        let first = self.slides.iter().take_while(|slide| {
            covered += slide.rows.len();
            covered - slide.rows.len() < CELLS
        });
        let of_slide = |slide: &Slide| {
            let (index, mut cells) =
                (slide.neighbours(|_| true), Vec::from_iter(0..slide.rows.len()));
            cells.sort_by(|&a, &b| compare(&slide.positions[a], &slide.positions[b], 0));
            let contact = |&cell: &usize| {
                let mut near =
                    index.by_distance(slide.positions[cell]).take(SEARCHED).map(|(other, _)| other);
                let first = near.find(|&other| slide.types[other] != slide.types[cell])?;
                let second = near.find(|&other| slide.types[other] == slide.types[first])?;
                Some([cell, first, second].map(|cell| slide.rows[cell]))
            };
            cells
                .par_iter()
                .step_by(cells.len() / CELLS + 1)
                .filter_map(contact)
                .collect::<Vec<_>>()
        };
        Vec::from_iter(first).into_par_iter().flat_map(of_slide).collect()
    }
}

impl Slide {
    /// The index of the cells whose type `is_wanted`. Its items are positions in this slide's lists.
    pub fn neighbours(&self, is_wanted: impl Fn(usize) -> bool) -> Neighbours {
        let cells = self.positions.iter().copied().enumerate().zip(&self.types);
        Neighbours::of_usable(
            cells.filter(|&(_, &cell_type)| is_wanted(cell_type)).map(|(cell, _)| cell),
        )
    }

    /// The paper's pairs: each cell with its nearest neighbour of another type, if that is at most
    /// `max_distance` away. Cells are positions in this slide's lists.
    pub fn nearest_pairs(&self, max_distance: f64) -> Vec<[usize; 2]> {
        let types = std::collections::BTreeSet::from_iter(&self.types);
        let indices: Vec<_> =
            types.into_iter().map(|&own| (own, self.neighbours(|other| other == own))).collect();
        let pair = |(cell, (&point, &own)): (usize, (&Point, &usize))| {
            let others = indices.iter().filter(|(other, _)| *other != own);
            let nearest = others
                .filter_map(|(_, index)| index.nearest(point))
                .min_by(|a, b| a.1.total_cmp(&b.1))?;
            (nearest.1 <= max_distance).then_some([cell, nearest.0])
        };
        self.positions.iter().zip(&self.types).enumerate().filter_map(pair).collect()
    }
}
