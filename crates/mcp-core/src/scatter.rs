//! Updates scattered places of a table.

use std::cell::Cell;

/// For each of `items` in order, replaces `table[place(item)]` by `change(it, the item's position)`.
///
/// A few places are found before any is written, for the reason that
/// [`Block::for_each_staged`](crate::Block::for_each_staged) gives. Like indexing, it panics on a place outside the table.
#[inline(always)]
pub fn update<I: Copy, T: Copy>(
    table: &mut [T],
    items: &[I],
    place: impl Fn(I) -> usize,
    change: impl Fn(T, usize) -> T,
) {
    let table = Cell::from_mut(table).as_slice_of_cells();
    let (runs, rest) = items.as_chunks::<8>();
    macro_rules! places {
        ($run:ident: $($at:literal)*) => { [$(&table[place($run[$at])]),*] };
    }
    for (index, run) in runs.iter().enumerate() {
        let targets = places!(run: 0 1 2 3 4 5 6 7);
        for (at, target) in targets.iter().enumerate() {
            target.set(change(target.get(), 8 * index + at));
        }
    }
    for (at, &item) in rest.iter().enumerate() {
        let target = &table[place(item)];
        target.set(change(target.get(), 8 * runs.len() + at));
    }
}
