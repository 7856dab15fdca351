//! Reads compressed columns row by row.

use std::ops::Range;

use crate::{matrix::Compressed, scatter};

/// A band has about this many values, so that it is sorted within the processor's cache.
const VALUES_PER_BAND: usize = 1 << 18;

/// Some rows of compressed columns, as each row's genes and values.
pub(crate) struct Rows {
    bands: Vec<Band>,
}

/// Consecutive genes, sorted by row.
struct Band {
    offsets: Vec<usize>,
    entries: Vec<(u32, f32)>,
}

/// One gene's rows and values.
type Part<'a> = (&'a [u32], &'a [f32]);

impl Rows {
    pub fn new(columns: &Compressed<'_>, genes: usize, rows: &Range<usize>) -> Self {
        // Finding all the parts first lets their cache misses overlap.
        let parts: Vec<_> = (0..genes).map(|gene| columns.part_of_line(gene, rows)).collect();
        // A band's offsets must not outweigh its values.
        let least = VALUES_PER_BAND.max(8 * rows.len());
        let mut bands = Vec::new();
        let (mut first, mut values) = (0, 0);
        for (gene, part) in parts.iter().enumerate() {
            values += part.0.len();
            if values >= least || gene + 1 == genes {
                bands.push(Band::new(&parts[first..=gene], first as u32, rows));
                (first, values) = (gene + 1, 0);
            }
        }
        Self { bands }
    }

    /// Replaces `genes` and `values` by those of a row.
    pub fn read(&self, row: usize, genes: &mut Vec<u32>, values: &mut Vec<f32>) {
        genes.clear();
        values.clear();
        for band in &self.bands {
            let entries = &band.entries[band.offsets[row]..band.offsets[row + 1]];
            genes.extend(entries.iter().map(|entry| entry.0));
            values.extend(entries.iter().map(|entry| entry.1));
        }
    }
}

impl Band {
    /// A counting sort.
    fn new(parts: &[Part<'_>], first_gene: u32, rows: &Range<usize>) -> Self {
        let place = |row: u32| row as usize - rows.start;
        let mut offsets = vec![0; rows.len() + 1];
        for (own, _) in parts {
            scatter::update(&mut offsets[1..], own, place, |count, _| count + 1);
        }
        for row in 0..rows.len() {
            offsets[row + 1] += offsets[row];
        }
        let mut entries = vec![(0, 0.0); offsets[rows.len()]];
        let mut cursors = offsets.clone();
        for (gene, (own, values)) in (first_gene..).zip(parts) {
            // Reads, then writes, for the reason that `Block::for_each_staged` gives. A column's rows are distinct.
            let (runs, rest) = own.as_chunks::<8>();
            for (run, values) in runs.iter().zip(values.as_chunks::<8>().0) {
                let (rows, values) = (run.map(place), *values);
                let places = rows.map(|row| cursors[row]);
                for at in 0..8 {
                    entries[places[at]] = (gene, values[at]);
                    cursors[rows[at]] = places[at] + 1;
                }
            }
            for (&row, &value) in rest.iter().zip(&values[8 * runs.len()..]) {
                entries[cursors[place(row)]] = (gene, value);
                cursors[place(row)] += 1;
            }
        }
        Self { offsets, entries }
    }
}
