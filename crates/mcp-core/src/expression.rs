use std::{fmt::Debug, ops::Range};

use crate::{Error, Matrix, matrix::Storage};

/// A cells x genes matrix that can be read in blocks of cells, any number of times and from
/// several threads.
///
/// [`Matrix`] implements it for data in memory. A source that decodes on demand returns each
/// block with [`Block::new`]. The libraries choose the blocks, so results do not depend on how
/// the source stores its values. [`panel`](crate::panel) turns blocks into whole genes.
pub trait Expression: Debug + Send + Sync {
    /// The number of cells.
    fn cells(&self) -> usize;

    /// The number of genes.
    fn genes(&self) -> usize;

    /// Whether reading again is cheap; true by default. If not, more memory is spent to save passes.
    fn is_in_memory(&self) -> bool {
        true
    }

    /// How many cells a pass should ask for at once; by default as many as it likes. A source that
    /// decodes its blocks is fastest if they stay in the processor's cache.
    fn cells_per_block(&self) -> usize {
        usize::MAX
    }

    /// The values of a range of cells.
    fn block(&self, cells: Range<usize>) -> Result<Block<'_>, Error>;
}

/// The values of consecutive cells.
#[derive(Debug)]
pub struct Block<'a> {
    pub(crate) matrix: Matrix<'a>,
    pub(crate) rows: Range<usize>,
    pub(crate) first_cell: usize,
}

impl<'a> Block<'a> {
    /// A block whose first row is cell `first_cell` of the whole matrix.
    pub fn new(first_cell: usize, matrix: Matrix<'a>) -> Self {
        Self { rows: 0..matrix.cells(), matrix, first_cell }
    }

    /// The cells in the block.
    pub fn cells(&self) -> Range<usize> {
        self.first_cell..self.first_cell + self.rows.len()
    }

    /// Calls `visit(context, gene, value)` for each non-zero value of the cells for which `select`
    /// gives a context. Whatever the layout, a gene's cells and a cell's genes come in rising order.
    #[inline(always)]
    pub fn for_each<C: Copy>(
        &self,
        mut select: impl FnMut(usize) -> Option<C>,
        mut visit: impl FnMut(C, usize, f32),
    ) {
        self.for_each_staged(
            |cell| Some((0, select(cell)?)),
            #[inline(always)]
            |context, gene, value| (context, gene, value),
            #[inline(always)]
            |(context, gene, value)| visit(context, gene, value),
        );
    }

    /// [`for_each`](Self::for_each) for loops that update a table, which it makes several times faster.
    ///
    /// `prepare` reads what a value needs, and `commit` writes. A few values are prepared before any is
    /// committed, because many virtual machines let no read start before the address of every earlier
    /// write is known. `select` also gives each cell a group. Cells may be visited group by group, to keep
    /// that group's part of a table in cache; within a group the order is as usual.
    #[inline(always)]
    pub fn for_each_staged<C: Copy, P: Copy>(
        &self,
        select: impl FnMut(usize) -> Option<(u32, C)>,
        prepare: impl Fn(C, usize, f32) -> P,
        mut commit: impl FnMut(P),
    ) {
        let (genes, contexts) = (self.matrix.genes(), self.cells().map(select));
        if let Storage::Columns(columns) = &self.matrix.storage {
            let contexts: Vec<_> = contexts.map(|selected| Some(selected?.1)).collect();
            // Finding all the parts first lets their cache misses overlap.
            let parts: Vec<_> =
                (0..genes).map(|gene| columns.part_of_line(gene, &self.rows)).collect();
            let (all, first) =
                (contexts.iter().copied().collect::<Option<Vec<C>>>(), self.rows.start);
            let (mut kept_rows, mut kept_values) =
                (vec![0; contexts.len() + 1], vec![0.0; contexts.len() + 1]);
            let Some(spare) = contexts.iter().copied().flatten().next() else { return };
            let filled =
                &Vec::from_iter(contexts.iter().map(|context| context.unwrap_or(spare)))[..];
            for (gene, mut part) in parts.into_iter().enumerate() {
                if all.is_none() {
                    // Whether a cell is wanted is too irregular to branch on.
                    let mut count = 0;
                    for (&row, &value) in part.0.iter().zip(part.1) {
                        (kept_rows[count], kept_values[count]) = (row, value);
                        count += usize::from(contexts[row as usize - first].is_some());
                    }
                    part = (&kept_rows[..count], &kept_values[..count]);
                }
                staged(
                    part,
                    #[inline(always)]
                    |row, value| prepare(filled[row as usize - first], gene, value),
                    &mut commit,
                );
            }
            return;
        }
        let mut rows: Vec<_> = self
            .rows
            .clone()
            .zip(contexts)
            .filter_map(|(row, selected)| Some((row, selected?)))
            .collect();
        rows.sort_by_key(|(_, (group, _))| *group);
        let every_gene = Vec::from_iter(
            (0..genes as u32).take_while(|_| matches!(self.matrix.storage, Storage::Dense(_))),
        );
        for (row, (_, context)) in rows {
            let line = match &self.matrix.storage {
                Storage::Dense(values) => (&every_gene[..], &values[row * genes..][..genes]),
                Storage::Rows(lines) | Storage::Columns(lines) => lines.line(row),
            };
            staged(
                line,
                #[inline(always)]
                |gene, value| prepare(context, gene as usize, value),
                &mut commit,
            );
        }
    }

    /// Calls `visit(context, genes, values)` with all the non-zero values of each cell for which `select`
    /// gives a group and a context. The groups come in turn, and within each the cells in rising order.
    pub fn for_each_cell<C: Copy>(
        &self,
        mut select: impl FnMut(usize) -> Option<(u32, C)>,
        mut visit: impl FnMut(C, &[u32], &[f32]),
    ) {
        let mut rows: Vec<_> =
            self.cells().zip(0..).filter_map(|(cell, at)| Some((at, select(cell)?))).collect();
        rows.sort_by_key(|(_, (group, _))| *group);
        let genes = self.matrix.genes();
        let transposed = match &self.matrix.storage {
            Storage::Columns(columns) => Some(crate::rows::Rows::new(columns, genes, &self.rows)),
            _ => None,
        };
        let (mut own_genes, mut own_values) = (Vec::new(), Vec::new());
        let (mut kept_genes, mut kept_values) = (Vec::new(), Vec::new());
        for (at, (_, context)) in rows {
            let row = self.rows.start + at;
            let (indices, values) = match (&transposed, &self.matrix.storage) {
                (Some(rows), _) => {
                    rows.read(at, &mut own_genes, &mut own_values);
                    (&own_genes[..], &own_values[..])
                }
                (None, Storage::Rows(lines) | Storage::Columns(lines)) => lines.line(row),
                (None, Storage::Dense(values)) => {
                    own_genes.extend(own_genes.len() as u32..genes as u32);
                    (&own_genes[..], &values[row * genes..][..genes])
                }
            };
            if !values.contains(&0.0) {
                visit(context, indices, values);
                continue;
            }
            kept_genes.resize(values.len(), 0);
            kept_values.resize(values.len(), 0.0);
            let mut count = 0;
            for (&gene, &value) in indices.iter().zip(values) {
                (kept_genes[count], kept_values[count]) = (gene, value);
                count += usize::from(value != 0.0);
            }
            visit(context, &kept_genes[..count], &kept_values[..count]);
        }
    }
}

/// Prepares and commits the non-zero values of one row or column.
#[inline(always)]
fn staged<P: Copy>(
    (indices, values): (&[u32], &[f32]),
    prepare: impl Fn(u32, f32) -> P,
    commit: &mut impl FnMut(P),
) {
    const RUN: usize = 8;
    let ((index_runs, index_rest), (value_runs, value_rest)) =
        (indices.as_chunks::<RUN>(), values.as_chunks::<RUN>());
    // Written out, because closures given to the library's loops are not compiled for the caller's SIMD.
    macro_rules! one_by_one {
        ($indices:expr, $values:expr) => {
            for (&index, &value) in $indices.iter().zip($values) {
                if value != 0.0 {
                    commit(prepare(index, value));
                }
            }
        };
    }
    for (indices, values) in index_runs.iter().zip(value_runs) {
        if values.iter().fold(false, |has_zero, &value| has_zero | (value == 0.0)) {
            one_by_one!(indices, values);
            continue;
        }
        let (i, v) = (*indices, *values);
        let prepared = [
            prepare(i[0], v[0]),
            prepare(i[1], v[1]),
            prepare(i[2], v[2]),
            prepare(i[3], v[3]),
            prepare(i[4], v[4]),
            prepare(i[5], v[5]),
            prepare(i[6], v[6]),
            prepare(i[7], v[7]),
        ];
        for one in &prepared {
            commit(*one);
        }
    }
    one_by_one!(index_rest, value_rest);
}
