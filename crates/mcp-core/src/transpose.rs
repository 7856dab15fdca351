//! Turns one block into the tiles of several panels.

use std::{cell::Cell, ops::Range};

use rayon::prelude::*;

use crate::{
    Block,
    matrix::{Compressed, Storage},
    tile::{Entry, Request, Tile},
};

/// The slot of a gene, or the position of a cell, that a request does not want.
pub(crate) const UNWANTED: u32 = u32::MAX;

/// A request, with each gene's position in it.
pub(crate) type Wanted<'a> = (&'a Request<'a>, Vec<u32>);

/// One tile per request, which may have no cells.
pub(crate) fn tiles(block: &Block<'_>, wanted: &[Wanted<'_>]) -> Vec<Tile> {
    let rows = block.cells();
    let cells = |(request, _): &Wanted<'_>| {
        let [first, end] =
            [rows.start, rows.end].map(|row| request.cells.partition_point(|&cell| cell < row));
        first..end
    };
    let mut tiles: Vec<Tile> = wanted
        .iter()
        .map(|wanted| Tile { cells: cells(wanted), genes: Vec::new(), entries: Vec::new() })
        .collect();
    let mut pending: Vec<_> =
        wanted.iter().zip(&mut tiles).filter(|(_, tile)| !tile.cells.is_empty()).collect();
    let Storage::Columns(columns) = &block.matrix.storage else {
        pending.into_par_iter().for_each(|(wanted, tile)| transpose_rows(block, wanted, tile));
        return tiles;
    };
    // Requests for different cells share one scan of the columns.
    while !pending.is_empty() {
        let (mut owners, mut count) = (vec![(UNWANTED, 0); rows.len()], 0);
        let claim = |((request, _), tile): &mut (&Wanted<'_>, &mut Tile)| {
            let own = || {
                tile.cells().map(|position| (position as u32, request.cells[position] - rows.start))
            };
            let is_free = own().all(|(_, row)| owners[row].0 == UNWANTED);
            own().filter(|_| is_free).for_each(|(position, row)| owners[row] = (count, position));
            count += u32::from(is_free);
            is_free
        };
        let mut sharing: Vec<_> = pending.extract_if(.., claim).collect();
        split_columns(columns, &block.rows, &owners, &mut sharing);
    }
    tiles
}

/// `owners` has each row's request and its position there.
fn split_columns(
    columns: &Compressed<'_>,
    rows: &Range<usize>,
    owners: &[(u32, u32)],
    sharing: &mut [(&Wanted<'_>, &mut Tile)],
) {
    // Finding all the parts first lets their cache misses overlap.
    let genes = (0..sharing[0].0.1.len())
        .filter(|&gene| sharing.iter().any(|((_, slots), _)| slots[gene] != UNWANTED));
    let parts: Vec<_> = genes.map(|gene| (gene, columns.part_of_line(gene, rows))).collect();
    let values: usize = parts.iter().map(|(_, (indices, _))| indices.len()).sum();
    // Each request has a stretch of `column`. A last one takes the other rows, because whether a
    // row is wanted is too irregular to branch on.
    let mut starts = vec![0];
    for ((request, _), tile) in &mut *sharing {
        starts.push(starts[starts.len() - 1] + tile.cells.len());
        tile.genes = vec![0..0; request.genes.len()];
        tile.entries.reserve(values.min(2 * values * tile.cells.len() / rows.len()));
    }
    let (mut column, mut cursors) = (vec![Entry::default(); 2 * rows.len()], starts.clone());
    for (gene, (indices, values)) in parts {
        cursors.copy_from_slice(&starts);
        distribute(indices, values, rows.start, owners, &mut cursors, &mut column);
        for (index, ((_, slots), tile)) in
            sharing.iter_mut().enumerate().filter(|(_, ((_, slots), _))| slots[gene] != UNWANTED)
        {
            let start = tile.entries.len();
            tile.entries.extend_from_slice(&column[starts[index]..cursors[index]]);
            tile.genes[slots[gene] as usize] = start..tile.entries.len();
        }
    }
    sharing.iter_mut().for_each(|(_, tile)| tile.entries.shrink_to_fit());
}

#[inline(never)]
fn distribute(
    indices: &[u32],
    values: &[f32],
    first_row: usize,
    owners: &[(u32, u32)],
    cursors: &mut [usize],
    column: &mut [Entry],
) {
    let last = cursors.len() - 1;
    let owner = |row: u32, value: f32| {
        let (owner, cell) = owners[row as usize - first_row];
        (if value == 0.0 { last } else { last.min(owner as usize) }, Entry { cell, value })
    };
    let mut advance = |owner: usize| {
        cursors[owner] += 1;
        cursors[owner] - 1
    };
    // Reads, then cursors, then writes, for the reason that `Block::for_each_staged` gives.
    let ((index_runs, index_rest), (value_runs, value_rest)) =
        (indices.as_chunks::<8>(), values.as_chunks::<8>());
    for (rows, values) in index_runs.iter().zip(value_runs) {
        let owned: [_; 8] = std::array::from_fn(|at| owner(rows[at], values[at]));
        let places: [_; 8] = std::array::from_fn(|at| advance(owned[at].0));
        (0..8).for_each(|at| column[places[at]] = owned[at].1);
    }
    for (owner, entry) in index_rest.iter().zip(value_rest).map(|(&row, &value)| owner(row, value))
    {
        column[advance(owner)] = entry;
    }
}

/// A counting sort by gene.
fn transpose_rows(block: &Block<'_>, (request, slots): &Wanted<'_>, tile: &mut Tile) {
    let (first, mut positions) = (block.cells().start, vec![None; block.cells().len()]);
    tile.cells()
        .for_each(|position| positions[request.cells[position] - first] = Some(position as u32));
    let select = |row: usize| positions[row - first];
    let mut counts = vec![0u32; slots.len()];
    block.for_each(select, |_, gene, _| counts[gene] += 1);
    let mut total = 0;
    let stretch = |&gene: &usize| {
        total += counts[gene] as usize;
        total - counts[gene] as usize..total
    };
    tile.genes = request.genes.iter().map(stretch).collect();

    // Unwanted genes' cursors stay on one spare entry, which is faster than an irregular branch.
    let mut entries = vec![Entry::default(); total + 1];
    let mut cursors: Vec<usize> = slots
        .iter()
        .map(|&slot| tile.genes.get(slot as usize).map_or(total, |stretch| stretch.start))
        .collect();
    // Values that are prepared together are of one cell, so their cursors are distinct.
    let (cursors, spare) = (Cell::from_mut(&mut cursors[..]).as_slice_of_cells(), &mut entries[..]);
    block.for_each_staged(
        |row| Some((0, select(row)?)),
        |cell, gene, value| (&cursors[gene], cursors[gene].get(), Entry { cell, value }),
        |(cursor, at, entry)| {
            spare[at] = entry;
            cursor.set(at + usize::from(at != total));
        },
    );
    entries.pop();
    tile.entries = entries;
}
