//! Adds a gene's values into a table.

use mcp_core::panel::Entry;

/// Replaces `table[place(cell)]` by `update(it, value)` for each entry, in order.
#[inline(always)]
pub(crate) fn scatter<T: Copy>(
    entries: &[Entry],
    table: &mut [T],
    place: impl Fn(usize) -> usize,
    update: impl Fn(T, f64) -> T,
) {
    mcp_core::scatter::update(
        table,
        entries,
        |entry| place(entry.cell as usize),
        |old, at| update(old, entries[at].value.into()),
    );
}

/// A table of zeros to add into. They are written out, because a fresh page that is read before it
/// is written faults twice.
pub(crate) fn table<T: Copy>(zero: T, len: usize) -> Vec<T> {
    std::iter::repeat_n(std::hint::black_box(zero), len).collect()
}
