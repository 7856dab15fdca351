use mcp_core::{Factor, Units};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{Error, NicheBuilder, Point, Slide, Tissue, bounds, compare};

/// The fewest niches with two cell types, and the fewest beyond one per slide.
const FEWEST: usize = 10;

/// A tissue's cells, grouped. The [crate's example](crate) builds them.
#[derive(Clone, Debug)]
pub struct Niches {
    units: Units,
    of_cells: Vec<Option<usize>>,
}

impl Niches {
    /// Groups each slide. Niches may lack cell types, and hold a single cell. It is an error if they
    /// hardly divide the slides, or if hardly any holds two types, as with a size in the wrong unit.
    pub fn new(tissue: &Tissue, builder: &dyn NicheBuilder) -> Result<Self, Error> {
        let slides = tissue.slides();
        let grouped =
            slides.par_iter().map(|slide| group(slide, builder)).collect::<Result<Vec<_>, _>>()?;
        let all = || {
            grouped
                .iter()
                .enumerate()
                .flat_map(|(slide, niches)| niches.iter().map(move |niche| (slide, niche)))
        };
        let (niches, mut mixed) = (all().count(), 0);
        let mut of_cells = vec![None; tissue.rows()];
        for (number, (slide, (_, cells))) in all().enumerate() {
            let Slide { rows, types, .. } = &slides[slide];
            cells.iter().for_each(|&cell| of_cells[rows[cell]] = Some(number));
            mixed += usize::from(cells.iter().any(|&cell| types[cell] != types[cells[0]]));
        }
        if niches < slides.len() + FEWEST {
            return Err(Error::NichesTooLarge {
                niches,
                slides: slides.len(),
                typical_spacing: tissue.spacing(),
            });
        }
        if tissue.type_names().len() > 1 && mixed < FEWEST {
            return Err(Error::NichesTooSmall { mixed, niches, typical_spacing: tissue.spacing() });
        }
        let (centres, width) =
            (Vec::from_iter(all().map(|(_, niche)| niche.0)), niches.to_string().len());
        let of_slide = |(slide, niches): (&Slide, &Vec<(Point, Vec<usize>)>)| {
            let label = |piece: usize| {
                if piece == 0 {
                    slide.name.clone()
                } else {
                    format!("{}, piece {}", slide.name, piece + 1)
                }
            };
            Vec::from_iter(
                crate::pieces::pieces(&Vec::from_iter(niches.iter().map(|niche| niche.0)))
                    .into_iter()
                    .map(label),
            )
        };
        let strata = Factor::from_labels(
            slides.par_iter().zip(&grouped).flat_map_iter(of_slide).collect::<Vec<_>>(),
        );
        let units = Units::new((1..=niches).map(|number| format!("niche{number:0width$}")))
            .with_places(
                strata,
                DMatrix::from_fn(niches, tissue.dimensions, |niche, axis| centres[niche][axis]),
            )?;
        Ok(Self { units, of_cells })
    }

    /// The niches, each with the centre of the box around its cells, ordered by slide and then by position.
    /// Their strata are the separate pieces of tissue: like slides, those differ in ways that are no pattern in space.
    pub fn units(&self) -> &Units {
        &self.units
    }

    /// For each row of the tissue's input, its niche; `None` for a cell that was left out.
    pub fn of_cells(&self) -> &[Option<usize>] {
        &self.of_cells
    }
}

/// Each niche's centre and cells, in an order that does not depend on that of the cells.
fn group(slide: &Slide, builder: &dyn NicheBuilder) -> Result<Vec<(Point, Vec<usize>)>, Error> {
    let numbers = builder.niches(slide)?;
    mcp_core::Error::check_length(
        "the niche builder's list of niches",
        numbers.len(),
        slide.rows.len(),
    )?;
    let mut cells = Vec::from_iter(0..numbers.len());
    cells.sort_unstable_by_key(|&cell| numbers[cell]);
    let niche = |cells: &[usize]| {
        let [low, high] = bounds(cells.iter().map(|&cell| slide.positions[cell]));
        ([0, 1, 2].map(|axis| (low[axis] + high[axis]) / 2.0), cells.to_vec())
    };
    let mut niches: Vec<_> = cells.chunk_by(|&a, &b| numbers[a] == numbers[b]).map(niche).collect();
    niches.sort_by(|a, b| compare(&a.0, &b.0, 0));
    Ok(niches)
}
