//! Correlations with ranks that are read off each gene's histogram.
//!
//! Exact ranks need whole genes, so the matrix must be transposed and each gene sorted. Here one pass
//! counts each gene's values in bins of equal logarithmic width, and a second gives each value
//! its bin's average rank. Neither holds more than a block of cells.

use std::sync::Mutex;

use mcp_core::{
    Block, Error,
    linalg::{add_scaled, vectorised},
};
use rayon::prelude::*;

use crate::{
    Cohort,
    targets::{LANES, Query, Targets},
};

const BINS: usize = 64;
/// The share of the variance of a gene's ranks that ties within bins may cost. The bins span the whole
/// matrix's range, so one far-off value can put all of a gene into one.
const MOST_LOST: f64 = 0.05;

/// The bytes that the tables take for each gene of each request, on one thread.
pub(crate) const BYTES_PER_GENE: usize = 8 * (BINS + LANES);

/// The bins, over the bits of positive numbers, which rise about as their logarithms do.
#[derive(Clone, Copy)]
struct Bins {
    lowest: i32,
    per_bit: f32,
}

impl Bins {
    fn new([lowest, highest]: [f32; 2]) -> Self {
        let [lowest, highest] = [lowest, highest].map(|value| value.to_bits() as i32);
        Self { lowest, per_bit: (BINS as f32 - 1.0) / (highest - lowest).max(1) as f32 }
    }

    #[inline(always)]
    fn of(self, value: f32) -> usize {
        let position = (value.to_bits() as i32).wrapping_sub(self.lowest) as f32 * self.per_bit;
        // Adding 2²³ leaves the nearest whole number in the low bits, without a slow conversion.
        (position + 8_388_608.0).to_bits() as usize % BINS
    }
}

/// A requested cell.
#[derive(Clone, Copy)]
struct Place {
    request: u32,
    /// Its position in its cell type.
    cell: u32,
    factor: f32,
}

/// One request's correlations.
pub(crate) struct Binned {
    /// Gene after gene.
    pub correlations: Vec<f64>,
    /// The positions of the request's genes for which the bins are too coarse.
    pub coarse: Vec<usize>,
}

/// The requests must be for different cell
/// types, and no value may be negative.
pub(crate) fn correlate(
    cohort: &Cohort<'_>,
    requests: &[(&Query<'_>, &Targets)],
) -> Result<Vec<Binned>, Error> {
    let (genes, bins) = (cohort.cells().genes().len(), Bins::new(cohort.scaled_range));
    let mut places = vec![None; cohort.cells().len()];
    for ((request, _), index) in requests.iter().zip(0..) {
        for (&row, cell) in request.cell_type.rows().iter().zip(0..) {
            places[row] = Some(Place { request: index, cell, factor: cohort.scaled(row, 1.0) });
        }
    }
    let (ranks, is_coarse) = bin_ranks(cohort, requests, &places, bins)?;
    let ranks = &ranks[..];
    let groups = requests.iter().map(|(_, targets)| targets.lanes.len()).max().unwrap_or(0);

    let of_block = |block: &Block<'_>| {
        let mut sums = crate::scatter::table([0.0; LANES], groups * requests.len() * genes);
        for (group, sums) in sums.chunks_mut((requests.len() * genes).max(1)).enumerate() {
            let select = |row: usize| {
                let Place { request, cell, factor } = places[row]?;
                let lanes = &requests[request as usize].1.lanes.get(group)?[cell as usize];
                Some((request, (request * genes as u32, factor, lanes)))
            };
            vectorised(
                #[inline(always)]
                || {
                    block.for_each_staged(
                        select,
                        #[inline(always)]
                        |(offset, factor, lanes), gene, value| {
                            let at = offset as usize + gene;
                            (at, f64::from(ranks[at][bins.of(value * factor)]), lanes)
                        },
                        #[inline(always)]
                        |(at, rank, lanes)| Targets::add(&mut sums[at], lanes, rank),
                    );
                },
            );
        }
        Ok(sums)
    };
    let sums = cohort.fold_blocks("correlating genes", of_block, |mut first, later| {
        add_scaled(first.as_flattened_mut(), 1.0, later.as_flattened());
        first
    })?;
    let of_request = |(index, (request, targets)): (usize, &(&Query<'_>, &Targets))| {
        let mut all = vec![f64::NAN; request.genes.len() * request.scores.len()];
        for (&gene, out) in request.genes.iter().zip(all.chunks_mut(request.scores.len())) {
            let of_gene = (0..targets.lanes.len())
                .map(|group| sums[(group * requests.len() + index) * genes + gene]);
            targets.correlations(of_gene, out);
        }
        let coarse =
            (0..request.genes.len()).filter(|&at| is_coarse[index * genes + request.genes[at]]);
        Binned { correlations: all, coarse: coarse.collect() }
    };
    Ok(requests.par_iter().enumerate().map(of_request).collect())
}

/// For each request and gene: twice the average rank in each bin, less that of the zeros; and
/// whether the bins are too coarse.
fn bin_ranks(
    cohort: &Cohort<'_>,
    requests: &[(&Query<'_>, &Targets)],
    places: &[Option<Place>],
    bins: Bins,
) -> Result<(Vec<[u32; BINS]>, Vec<bool>), Error> {
    let genes = cohort.cells().genes().len();
    // Counts add up in any order, so blocks take turns with as few tables as there are threads.
    let idle = Mutex::new(Vec::new());
    let count = |block: &Block<'_>| {
        let table = idle.lock().ok().and_then(|mut idle| idle.pop());
        let mut table = table.unwrap_or_else(|| vec![[0u32; BINS]; requests.len() * genes]);
        let counts = table.as_flattened_mut();
        vectorised(
            #[inline(always)]
            || {
                block.for_each_staged(
                    |row| {
                        places[row].map(|place| {
                            (place.request, (place.request * genes as u32, place.factor))
                        })
                    },
                    #[inline(always)]
                    |(offset, factor), gene, value| {
                        (offset as usize + gene) * BINS + bins.of(value * factor)
                    },
                    #[inline(always)]
                    |at| counts[at] += 1,
                );
            },
        );
        if let Ok(mut idle) = idle.lock() {
            idle.push(table);
        }
        Ok(())
    };
    cohort.fold_blocks("ranking genes", count, |(), ()| ())?;
    let mut tables: Vec<Vec<[u32; BINS]>> = idle.into_inner().unwrap_or_default();
    let mut first = tables.pop().unwrap_or_default();
    let rank = |(at, counts): (usize, &mut [u32; BINS])| {
        for table in &tables {
            counts.iter_mut().zip(&table[at]).for_each(|(sum, count)| *sum += count);
        }
        let cells = requests[at / genes].0.cell_type.rows().len() as u32;
        let zeros = cells - counts.iter().sum::<u32>();
        // A tie of t values takes t³ - t from twelve times the ranks' sum of squares.
        let tie = |size: u32| f64::from(size).powi(3) - f64::from(size);
        let lost: f64 = counts.iter().map(|&count| tie(count)).sum();
        let mut below = 0;
        for count in counts {
            (*count, below) = (2 * below + *count + zeros, below + *count);
        }
        lost > MOST_LOST * (tie(cells) - tie(zeros))
    };
    let is_coarse = first.par_iter_mut().enumerate().with_min_len(256).map(rank).collect();
    Ok((first, is_coarse))
}
