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

    /// Two radix passes over the leading bits in which the values differ leave few keys out of
    /// order, and those only within short runs.
    fn sort(&mut self) {
        if self.keys.len() < 48 {
            return self.keys.sort_unstable();
        }
        let value = |key: u64| (key >> 32) as u32;
        let (low, high) = self
            .keys
            .iter()
            .fold((u32::MAX, 0), |(low, high), &key| (low.min(value(key)), high.max(value(key))));
        let bits = (self.keys.len().ilog2() / 2 + 4).min(12);
        let dropped = (u32::BITS - (high - low).leading_zeros()).saturating_sub(2 * bits);
        let bucket = |key: u64| ((value(key) - low) >> dropped) as usize;
        let mask = (1 << bits) - 1;
        self.counts.clear();
        self.counts.resize(2 << bits, 0);
        let (lower, upper) = self.counts.split_at_mut(1 << bits);
        let mut count = |bucket: usize| {
            lower[bucket & mask] += 1;
            upper[bucket >> bits] += 1;
        };
        let (chunks, rest) = self.keys.as_chunks::<8>();
        chunks.iter().for_each(|chunk| chunk.map(bucket).into_iter().for_each(&mut count));
        rest.iter().for_each(|&key| count(bucket(key)));
        self.spare.resize(self.keys.len(), 0);
        distribute(&self.keys, &mut self.spare, lower, |key| bucket(key) & mask);
        distribute(&self.spare, &mut self.keys, upper, |key| bucket(key) >> bits);

        let keys = &mut self.keys[..];
        let mut from = 0;
        while let Some(offset) =
            keys[from..].windows(2).position(|pair| value(pair[0]) > value(pair[1]))
        {
            let (at, disordered) = (from + offset, bucket(keys[from + offset]));
            let start =
                at - keys[..at].iter().rev().take_while(|&&key| bucket(key) == disordered).count();
            from = at + keys[at..].iter().take_while(|&&key| bucket(key) == disordered).count();
            keys[start..from].sort_unstable();
        }
    }
}

/// One stable pass of a radix sort, given the count of each digit.
#[inline(always)]
fn distribute(keys: &[u64], sorted: &mut [u64], counts: &mut [u32], digit: impl Fn(u64) -> usize) {
    counts.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
    let mut place = |digit: usize| {
        counts[digit] += 1;
        counts[digit] as usize - 1
    };
    // Loads, then cursors, then stores: processors that do not guess at addresses, as in most
    // virtual machines, would otherwise finish each key before starting the next.
    let (chunks, rest) = keys.as_chunks::<8>();
    for &chunk in chunks {
        let places = chunk.map(&digit).map(&mut place);
        places.into_iter().zip(chunk).for_each(|(place, key)| sorted[place] = key);
    }
    rest.iter().for_each(|&key| sorted[place(digit(key))] = key);
}
