//! One pass that gives every cell some weighted sums of its normalised values.

use mcp_core::{Block, linalg::vectorised};

use crate::{CellType, Cohort, Conversion, Error};

/// The sums that are added up together, in one or two SIMD registers.
const LANES: usize = 8;

/// A weighted sum of a cell's normalised values.
#[derive(Clone, Debug)]
pub struct WeightedSum<'a> {
    /// The type whose cells get it.
    pub cell_type: &'a CellType,
    /// Columns of the matrix, each with its factor.
    pub terms: Vec<(usize, f64)>,
}

/// The sums of one cell type.
struct Plan {
    /// Their positions among all that were asked for.
    sums: Vec<usize>,
    /// For each column of the matrix, its row of factors. Unused ones share a last row of zeros.
    slots: Vec<u32>,
    /// A table for every eight sums.
    factors: Vec<Vec<[f64; LANES]>>,
}

impl Plan {
    fn new(cohort: &Cohort<'_>, cell_type: &CellType, all: &[WeightedSum<'_>]) -> Self {
        let sums: Vec<usize> =
            (0..all.len()).filter(|&at| all[at].cell_type.name() == cell_type.name()).collect();
        let mut genes: Vec<usize> =
            sums.iter().flat_map(|&at| &all[at].terms).map(|term| term.0).collect();
        genes.sort_unstable();
        genes.dedup();
        let slots = crate::sums::slots(cohort, &genes);
        let mut factors = vec![vec![[0.0; LANES]; genes.len() + 1]; sums.len().div_ceil(LANES)];
        for (position, &at) in sums.iter().enumerate() {
            for &(gene, factor) in &all[at].terms {
                factors[position / LANES][slots[gene] as usize][position % LANES] += factor;
            }
        }
        Self { sums, slots, factors }
    }

    /// Appends one cell's value of each sum to that sum's list.
    fn score(&self, genes: &[u32], values: &[f32], conversion: Conversion, lists: &mut [Vec<f64>]) {
        for (factors, sums) in self.factors.iter().zip(self.sums.chunks(LANES)) {
            let totals = if conversion == Conversion::NONE {
                self.totals(factors, genes, values, |_, value| value)
            } else {
                let unused = factors.len() - 1;
                self.totals(factors, genes, values, |slot, value| {
                    if slot == unused { 0.0 } else { conversion.apply(value) }
                })
            };
            for (&sum, total) in sums.iter().zip(totals) {
                lists[sum].push(total);
            }
        }
    }

    fn totals(
        &self,
        factors: &[[f64; LANES]],
        genes: &[u32],
        values: &[f32],
        convert: impl Fn(usize, f64) -> f64,
    ) -> [f64; LANES] {
        let slots = &self.slots[..];
        vectorised(
            #[inline(always)]
            || {
                let mut totals = [0.0; LANES];
                for (&gene, &value) in genes.iter().zip(values) {
                    let slot = slots[gene as usize] as usize;
                    let (factors, value) = (&factors[slot], convert(slot, value.into()));
                    for lane in 0..LANES {
                        totals[lane] += factors[lane] * value;
                    }
                }
                totals
            },
        )
    }
}

impl Cohort<'_> {
    /// For each sum, its value in each cell of its type, after `conversion` of the normalised values. All take one pass over the matrix.
    pub fn weighted_sums(
        &self,
        sums: &[WeightedSum<'_>],
        conversion: Conversion,
    ) -> Result<Vec<Vec<f64>>, Error> {
        if sums.is_empty() {
            return Ok(Vec::new());
        }
        let len = self.cells().genes().len();
        for sum in sums {
            self.position(sum.cell_type.name())?;
            if let Some(&(index, _)) = sum.terms.iter().find(|term| term.0 >= len) {
                return Err(mcp_core::Error::OutOfRange { what: "gene", index, len }.into());
            }
        }
        let plans: Vec<Plan> = self.types().iter().map(|own| Plan::new(self, own, sums)).collect();
        let add = |lists: &mut Vec<Vec<f64>>, block: &Block<'_>| {
            let select = |row: usize| {
                let index = self.type_of[row]?;
                let plan = &plans[index as usize];
                (!plan.sums.is_empty()).then_some((index, (row, plan)))
            };
            let mut normalised = Vec::new();
            block.for_each_cell(select, |(row, plan), genes, values| {
                self.normalise(row, values, &mut normalised);
                plan.score(genes, &normalised, conversion, lists);
            });
        };
        let merge = |mut lists: Vec<Vec<f64>>, later: Vec<Vec<f64>>| {
            lists.iter_mut().zip(later).for_each(|(list, more)| list.extend(more));
            lists
        };
        Ok(self.accumulate_blocks("scoring cells", || vec![Vec::new(); sums.len()], add, merge)?)
    }
}
