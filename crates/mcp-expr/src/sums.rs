//! One pass that adds up each gene by cell type and unit.
//!
//! The table is too large to have one for each block of cells, so threads add into a few shared ones.
//! Its entries are whole multiples of a power of two, which makes the sums the same in any order.

use std::sync::{Mutex, PoisonError};

use mcp_core::{Block, stats};

use crate::{Cohort, Error, Scale};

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

/// The sums of counts and of normalised values, by type, unit and gene.
pub(crate) struct Totals {
    table: Vec<[i32; 2]>,
    /// Where each type starts in `table`, and in `moments`.
    starts: Vec<[usize; 2]>,
    widths: Vec<usize>,
    /// For each type and unit: the steps in one count, and in one normalised unit.
    steps: Vec<Vec<[f64; 2]>>,
    moments: Vec<Moments>,
}

/// What the pass needs to know of a cell.
#[derive(Clone, Copy)]
struct Place {
    cell_type: u32,
    start: usize,
    steps: [f64; 2],
    quality: f64,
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
    /// `genes` has, for each of the cohort's types, the columns to add up.
    pub fn read(cohort: &Cohort<'_>, genes: &[Vec<usize>]) -> Result<Self, Error> {
        let (mut totals, places) = Self::empty(cohort, genes);
        let all_genes = cohort.cells().genes().len();
        let mut slots = vec![u32::MAX; genes.len() * all_genes];
        for (index, genes) in genes.iter().enumerate() {
            for (&gene, slot) in genes.iter().zip(0..) {
                slots[index * all_genes + gene] = slot;
            }
        }
        let [size, moments] = totals.starts[genes.len()];
        let copies = (cohort.budget() / (8 * size).max(1)).clamp(1, rayon::current_num_threads());
        let tables: Vec<_> =
            (0..copies).map(|_| Mutex::new(crate::scatter::table([0i32; 2], size))).collect();
        let logs = logs(cohort).filter(|_| cohort.scale() != Scale::Counts);

        let add = |block: &Block<'_>| {
            let mut sums = vec![Moments::default(); moments];
            let copy = rayon::current_thread_index().unwrap_or(0) % copies;
            let table = &mut tables[copy].lock().unwrap_or_else(PoisonError::into_inner)[..];
            block.for_each_staged(
                |row| places[row].as_ref().map(|place| (place.cell_type, (row, place))),
                |(row, place), gene, value| {
                    let normalised = cohort.normalised(row, value);
                    let count = match logs {
                        None => value,
                        Some(logs) => {
                            (normalised * logs.base.ln() as f32).exp_m1().min(logs.total as f32)
                                * (depth(cohort, row) / logs.total) as f32
                        }
                    };
                    (
                        place,
                        slots[place.cell_type as usize * all_genes + gene],
                        count,
                        f64::from(normalised),
                    )
                },
                |(place, slot, count, value)| {
                    if slot == u32::MAX {
                        return;
                    }
                    let entry = &mut table[place.start + slot as usize];
                    entry[0] = entry[0].wrapping_add(rounded(f64::from(count) * place.steps[0]));
                    entry[1] = entry[1].wrapping_add(rounded(value * place.steps[1]));
                    let moments =
                        &mut sums[totals.starts[place.cell_type as usize][1] + slot as usize];
                    moments.sum += value;
                    moments.squares += value * value;
                    moments.with_quality += value * place.quality;
                },
            );
            Ok(sums)
        };
        let merge = |mut sums: Vec<Moments>, later: Vec<Moments>| {
            for (sum, more) in sums.iter_mut().zip(later) {
                sum.sum += more.sum;
                sum.squares += more.squares;
                sum.with_quality += more.with_quality;
            }
            sums
        };
        totals.moments = cohort.fold_blocks("sums", add, merge)?;

        let mut tables = tables
            .into_iter()
            .map(|table| table.into_inner().unwrap_or_else(PoisonError::into_inner));
        totals.table = tables.next().unwrap_or_default();
        for table in tables {
            for (sum, more) in totals.table.iter_mut().zip(table) {
                *sum = [sum[0].wrapping_add(more[0]), sum[1].wrapping_add(more[1])];
            }
        }
        Ok(totals)
    }

    /// The layout without sums, and each row's place in it.
    fn empty(cohort: &Cohort<'_>, genes: &[Vec<usize>]) -> (Self, Vec<Option<Place>>) {
        let units = cohort.units().len();
        let [smallest, largest] = cohort.scaled_range.map(f64::from);
        let largest =
            if cohort.scale() == Scale::AsGiven { largest.max(-smallest) } else { largest.ln_1p() };
        let mut totals = Self {
            table: Vec::new(),
            starts: vec![[0; 2]],
            widths: genes.iter().map(Vec::len).collect(),
            steps: Vec::new(),
            moments: Vec::new(),
        };
        let mut places = vec![None; cohort.cells().len()];
        for (index, cell_type) in cohort.types().iter().enumerate() {
            let (width, [start, first_moment]) = (totals.widths[index], totals.starts[index]);
            let mut depths = vec![0.0; units];
            for (&row, &unit) in cell_type.rows().iter().zip(cell_type.units()) {
                depths[unit] += depth(cohort, row);
            }
            let of_unit = |(&depth, &cells): (&f64, &usize)| {
                [steps_for(depth), steps_for(largest * cells as f64)]
            };
            let steps: Vec<[f64; 2]> = depths.iter().zip(cell_type.counts()).map(of_unit).collect();
            let centre = stats::mean(cell_type.quality());
            for ((&row, &unit), quality) in
                cell_type.rows().iter().zip(cell_type.units()).zip(cell_type.quality())
            {
                places[row] = Some(Place {
                    cell_type: index as u32,
                    start: start + unit * width,
                    steps: steps[unit],
                    quality: quality - centre,
                });
            }
            totals.starts.push([start + units * width, first_moment + width]);
            totals.steps.push(steps);
        }
        (totals, places)
    }

    fn row(&self, cell_type: usize, unit: usize, kind: usize) -> impl Iterator<Item = f64> + '_ {
        let (width, steps) = (self.widths[cell_type], self.steps[cell_type][unit][kind]);
        let step = if steps > 0.0 { steps.recip() } else { 0.0 };
        self.table[self.starts[cell_type][0] + unit * width..][..width]
            .iter()
            .map(move |entry| f64::from(entry[kind]) * step)
    }

    /// Each gene's summed counts in a unit, if the cohort [has counts](has_counts).
    pub fn counts(&self, cell_type: usize, unit: usize) -> impl Iterator<Item = f64> + '_ {
        self.row(cell_type, unit, 0)
    }

    /// Each gene's summed normalised values in a unit.
    pub fn normalised(&self, cell_type: usize, unit: usize) -> impl Iterator<Item = f64> + '_ {
        self.row(cell_type, unit, 1)
    }

    pub fn moments(&self, cell_type: usize) -> &[Moments] {
        &self.moments[self.starts[cell_type][1]..self.starts[cell_type + 1][1]]
    }
}

/// A cell's total count, or what stands for it.
fn depth(cohort: &Cohort<'_>, row: usize) -> f64 {
    match cohort.size_factors[row] {
        _ if cohort.scale() != Scale::Counts => COUNTS_PER_GENE * f64::from(cohort.detected[row]),
        0.0 => 0.0,
        factor => 1e4 / factor,
    }
}

#[inline(always)]
fn rounded(value: f64) -> i32 {
    (value + 0.5f64.copysign(value)) as i32
}
