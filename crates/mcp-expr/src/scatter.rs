//! Adds a gene's values into a table.

use std::cell::Cell;

use mcp_core::panel::Entry;

/// Replaces `table[place(cell)]` by `update(it, value)` for each entry, in order.
///
/// A few places are found before any is written, for the reason that
/// [`Block::for_each_staged`](mcp_core::Block::for_each_staged) gives.
#[inline(always)]
pub(crate) fn scatter<T: Copy>(
    entries: &[Entry],
    table: &mut [T],
    place: impl Fn(usize) -> usize,
    update: impl Fn(T, f64) -> T,
) {
    let (table, (runs, rest)) =
        (Cell::from_mut(table).as_slice_of_cells(), entries.as_chunks::<8>());
    macro_rules! places {
        ($run:ident: $($at:literal)*) => { [$(&table[place($run[$at].cell as usize)]),*] };
    }
    for run in runs {
        let targets = places!(run: 0 1 2 3 4 5 6 7);
        for at in 0..8 {
            targets[at].set(update(targets[at].get(), run[at].value.into()));
        }
    }
    for entry in rest {
        let target = &table[place(entry.cell as usize)];
        target.set(update(target.get(), entry.value.into()));
    }
}

/// A table of zeros to add into. They are written out, because a fresh page that is read before it
/// is written faults twice.
pub(crate) fn table<T: Copy>(zero: T, len: usize) -> Vec<T> {
    std::iter::repeat_n(std::hint::black_box(zero), len).collect()
}
