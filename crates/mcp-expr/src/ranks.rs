//! Ranks of a sparse gene.

use mcp_core::panel::Panel;

/// Scratch space for ranking one gene after another.
#[derive(Default)]
pub(crate) struct Ranker {
    /// The value's sortable bits above the cell.
    keys: Vec<u64>,
    spare: Vec<u64>,
    counts: Vec<u32>,
}

const SIGN: u32 = 1 << 31;

impl Ranker {
    /// Appends each non-zero value's cell with its average rank, less the rank of the zeros.
    pub fn rank_above_zero(&mut self, panel: &Panel, gene: usize, ranks: &mut Vec<(u32, f64)>) {
        self.keys.clear();
        for tile in panel.tiles() {
            self.keys.extend(tile.gene(gene).iter().map(|entry| {
                let bits = entry.value.to_bits();
                u64::from(if bits & SIGN == 0 { bits | SIGN } else { !bits }) << 32
                    | u64::from(entry.cell)
            }));
        }
        self.sort();
        let keys = &self.keys[..];
        let negatives = keys.partition_point(|key| key >> 63 == 0);
        let half_zeros = (panel.cells() - keys.len()) as f64 / 2.0;

        // Ties are too irregular to branch on. One sweep notes where each value's run starts, and
        // one in reverse where it ends.
        let (mut start, mut previous) = (0, u64::MAX);
        self.counts.clear();
        self.counts.extend(keys.iter().enumerate().map(|(at, key)| {
            start = std::hint::select_unpredictable(key >> 32 == previous, start, at as u32);
            previous = key >> 32;
            start
        }));
        let (mut end, mut previous) = (0, u64::MAX);
        ranks.extend(keys.iter().zip(&self.counts).enumerate().rev().map(
            |(at, (&key, &start))| {
                end = std::hint::select_unpredictable(key >> 32 == previous, end, at as u32 + 1);
                previous = key >> 32;
                let past_zeros = if at < negatives { -half_zeros } else { half_zeros };
                (key as u32, f64::from(start + end) / 2.0 - negatives as f64 + past_zeros)
            },
        ));
    }

    /// Sorts the keys by value: a radix sort in three passes over the bits in which they differ.
    fn sort(&mut self) {
        if self.keys.len() < 256 {
            return self.keys.sort_unstable();
        }
        let value = |key: u64| (key >> 32) as u32;
        let (low, high) = self
            .keys
            .iter()
            .fold((u32::MAX, 0), |(low, high), &key| (low.min(value(key)), high.max(value(key))));
        let bits = (u32::BITS - (high - low).leading_zeros()).div_ceil(3);
        let digit = |key: u64, pass: usize| {
            ((value(key) - low) >> (pass as u32 * bits)) as usize & ((1 << bits) - 1)
        };
        self.counts.clear();
        self.counts.resize(3 << bits, 0);
        for &key in &self.keys {
            (0..3).for_each(|pass| self.counts[(pass << bits) + digit(key, pass)] += 1);
        }
        self.spare.resize(self.keys.len(), 0);
        for (pass, cursors) in self.counts.chunks_exact_mut(1 << bits).enumerate() {
            cursors.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
            for &key in &self.keys {
                let cursor = &mut cursors[digit(key, pass)];
                self.spare[*cursor as usize] = key;
                *cursor += 1;
            }
            std::mem::swap(&mut self.keys, &mut self.spare);
        }
    }
}
