//! One pass that adds up each gene by cell type and unit.
//!
//! The table is too large to have one for each block of cells, so threads add into a shared one.
//! Its entries are whole multiples of a power of two, which makes the sums the same in any order.

use std::sync::{Mutex, PoisonError};

use mcp_core::{
    Block,
    elementary::exp_single,
    linalg::{add_scaled, vectorised},
    scatter, stats,
};

use crate::{CellType, Cohort, Error, Scale};

/// A cell has about this many counts for each gene that it detects. Values that were counts before they
/// were normalised are scaled back by this, which sets only how precise they are taken to be.
const COUNTS_PER_GENE: f64 = 2.0;

/// How a type's normalised values of one gene vary over its cells.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moments {
    pub sum: f64,
    pub squares: f64,
    /// The sum of their products with centred quality.
    pub with_quality: f64,
}

/// One type's sums of counts and of normalised values, by unit and gene.
pub(crate) struct Totals {
    units: Vec<UnitSums>,
    pub moments: Vec<Moments>,
}

struct UnitSums {
    /// For each gene, and a spare one at the end that takes those that are not wanted.
    sums: Vec<[i32; 2]>,
    /// The steps in one count, and in one normalised unit.
    steps: [f64; 2],
}

/// What the pass needs to know of a cell.
#[derive(Clone, Copy, Default)]
struct Place {
    unit: usize,
    quality: f64,
}

/// A run of cells: for each type and gene the [`Moments`] and a spare lane, and room for one cell's terms.
struct Run {
    moments: Vec<Vec<[f64; 4]>>,
    normalised: Vec<f32>,
    counts: Vec<f32>,
    terms: Vec<[i32; 2]>,
    slots: Vec<u32>,
}

/// The base of the logarithms that undo to counts, and the total that each cell was scaled to.
fn logs(cohort: &Cohort<'_>) -> Option<crate::Logs> {
    cohort
        .understanding()
        .encoding
        .logs
        .filter(|_| !cohort.has_negatives && !cohort.is_pseudobulk())
}

/// Whether the values are counts, or can be turned back into something like them.
pub(crate) fn has_counts(cohort: &Cohort<'_>) -> bool {
    cohort.scale() == Scale::Counts || logs(cohort).is_some()
}

/// The largest power of two by which a sum up to `bound` can be multiplied in 31 bits, with room to spare.
fn steps_for(bound: f64) -> f64 {
    if bound > 0.0 { (29.0 - bound.log2().ceil()).exp2() } else { 0.0 }
}

impl Totals {
    /// Those of each of the cohort's types, for which `genes` has the columns to add up.
    pub fn read(cohort: &Cohort<'_>, genes: &[Vec<usize>]) -> Result<Vec<Self>, Error> {
        let places = places(cohort);
        let slots: Vec<Vec<u32>> = genes.iter().map(|genes| slots(cohort, genes)).collect();
        let tables: Vec<Vec<Mutex<UnitSums>>> =
            cohort.types().iter().map(|own| empty_units(cohort, own)).collect();
        let start = || Run {
            moments: genes
                .iter()
                .map(|genes| crate::scatter::table([0.0; 4], genes.len() + 1))
                .collect(),
            normalised: Vec::new(),
            counts: Vec::new(),
            terms: Vec::new(),
            slots: Vec::new(),
        };
        let add = |run: &mut Run, block: &Block<'_>| {
            let select =
                |row: usize| cohort.type_of[row].map(|index| (index, (row, index as usize)));
            block.for_each_cell(select, |(row, index), indices, values| {
                let slots = &slots[index][..];
                run.slots.clear();
                run.slots.extend(indices.iter().map(|&gene| slots[gene as usize]));
                run.measure(cohort, row, values);
                let unit = &tables[index][places[row].unit];
                run.add(
                    index,
                    places[row].quality,
                    &mut unit.lock().unwrap_or_else(PoisonError::into_inner),
                );
            });
        };
        let merge = |mut run: Run, later: Run| {
            for (sums, more) in run.moments.iter_mut().zip(later.moments) {
                add_scaled(sums.as_flattened_mut(), 1.0, more.as_flattened());
            }
            run
        };
        let all = cohort.accumulate_blocks("sums", start, add, merge)?;

        let of_type = |(units, mut moments): (Vec<Mutex<UnitSums>>, Vec<[f64; 4]>)| {
            moments.pop();
            Self {
                units: units
                    .into_iter()
                    .map(|unit| unit.into_inner().unwrap_or_else(PoisonError::into_inner))
                    .collect(),
                moments: moments
                    .iter()
                    .map(|&[sum, squares, with_quality, _]| Moments { sum, squares, with_quality })
                    .collect(),
            }
        };
        Ok(tables.into_iter().zip(all.moments).map(of_type).collect())
    }

    fn entry(&self, unit: usize, gene: usize, kind: usize) -> f64 {
        let UnitSums { sums, steps } = &self.units[unit];
        match sums.get(gene) {
            Some(entry) if steps[kind] > 0.0 => f64::from(entry[kind]) / steps[kind],
            _ => 0.0,
        }
    }

    /// A gene's summed counts in a unit, if the cohort [has counts](has_counts).
    pub fn count(&self, unit: usize, gene: usize) -> f64 {
        self.entry(unit, gene, 0)
    }

    /// A gene's summed normalised values in a unit.
    pub fn normalised(&self, unit: usize, gene: usize) -> f64 {
        self.entry(unit, gene, 1)
    }
}

impl Run {
    /// Finds a cell's normalised values and counts.
    fn measure(&mut self, cohort: &Cohort<'_>, row: usize, values: &[f32]) {
        cohort.normalise(row, values, &mut self.normalised);
        self.counts.clear();
        self.counts.extend_from_slice(values);
        let Some(logs) = logs(cohort).filter(|_| cohort.scale() != Scale::Counts) else { return };
        let (to_natural, factor) =
            (logs.base.ln() as f32, (depth(cohort, row) / logs.total) as f32);
        vectorised(
            #[inline(always)]
            || {
                for (count, value) in self.counts.iter_mut().zip(&self.normalised) {
                    *count = (exp_single(value * to_natural) - 1.0).min(logs.total as f32) * factor;
                }
            },
        );
    }

    /// Adds the cell that was measured to its unit's sums and its type's moments.
    fn add(&mut self, cell_type: usize, quality: f64, unit: &mut UnitSums) {
        let Self { moments, normalised, counts, terms, slots } = self;
        let moments = &mut moments[cell_type][..];
        unit.sums.resize(moments.len(), [0; 2]);
        terms.resize(terms.len().max(slots.len()), [0; 2]);
        let (terms, normalised, steps) =
            (&mut terms[..slots.len()], &normalised[..slots.len()], unit.steps);
        vectorised(
            #[inline(always)]
            || {
                for ((term, &count), &value) in terms.iter_mut().zip(&*counts).zip(normalised) {
                    *term = [
                        rounded(f64::from(count) * steps[0]),
                        rounded(f64::from(value) * steps[1]),
                    ];
                }
                scatter::update(
                    &mut unit.sums,
                    slots,
                    |slot| slot as usize,
                    |sums, at| {
                        [sums[0].wrapping_add(terms[at][0]), sums[1].wrapping_add(terms[at][1])]
                    },
                );
                scatter::update(
                    moments,
                    slots,
                    |slot| slot as usize,
                    |sums, at| {
                        let value = f64::from(normalised[at]);
                        let factors = [1.0, value, quality, 0.0];
                        std::array::from_fn(|lane| sums[lane] + value * factors[lane])
                    },
                );
            },
        );
    }
}

/// For each column of the matrix, its position among `genes`, or one past their end.
pub(crate) fn slots(cohort: &Cohort<'_>, genes: &[usize]) -> Vec<u32> {
    let mut slots = vec![genes.len() as u32; cohort.cells().genes().len()];
    for (&gene, slot) in genes.iter().zip(0..) {
        slots[gene] = slot;
    }
    slots
}

/// For each row of the matrix that is analysed.
fn places(cohort: &Cohort<'_>) -> Vec<Place> {
    let mut places = vec![Place::default(); cohort.cells().len()];
    for own in cohort.types() {
        let centre = stats::mean(own.quality());
        for ((&row, &unit), quality) in own.rows().iter().zip(own.units()).zip(own.quality()) {
            places[row] = Place { unit, quality: quality - centre };
        }
    }
    places
}

/// A unit's sums are allocated when its first cell comes.
fn empty_units(cohort: &Cohort<'_>, cell_type: &CellType) -> Vec<Mutex<UnitSums>> {
    let [smallest, largest] = cohort.scaled_range.map(f64::from);
    let largest =
        if cohort.scale() == Scale::AsGiven { largest.max(-smallest) } else { largest.ln_1p() };
    let mut depths = vec![0.0; cohort.units().len()];
    for (&row, &unit) in cell_type.rows().iter().zip(cell_type.units()) {
        depths[unit] += depth(cohort, row);
    }
    let of_unit = |(&depth, &cells): (&f64, &usize)| {
        Mutex::new(UnitSums {
            sums: Vec::new(),
            steps: [steps_for(depth), steps_for(largest * cells as f64)],
        })
    };
    depths.iter().zip(cell_type.counts()).map(of_unit).collect()
}

/// A cell's total count, or what stands for it.
fn depth(cohort: &Cohort<'_>, row: usize) -> f64 {
    match cohort.size_factors[row] {
        _ if cohort.scale() != Scale::Counts => COUNTS_PER_GENE * f64::from(cohort.detected[row]),
        0.0 => 0.0,
        factor => 1e4 / factor,
    }
}

/// The nearest whole number, for a value that has one. Unlike a cast, this vectorises.
#[inline(always)]
fn rounded(value: f64) -> i32 {
    /// Adding this leaves the rounded value in the lowest bits.
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    (value + ROUNDER).to_bits() as i32
}
