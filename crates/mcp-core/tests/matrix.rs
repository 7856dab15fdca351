//! Every layout gives the same panels, and broken matrices are refused.

use mcp_core::{
    Error, Matrix, Seed,
    panel::{Request, batches, gather},
    rand::{RngExt, seq::SliceRandom},
};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn panels_equal_the_dense_values(seed: u64, cells in 0..900usize, genes in 1..12usize) {
        let mut rng = Seed(seed).rng();
        let dense: Vec<f32> = (0..cells * genes).map(|_| rng.random_range(-2..4).max(0) as f32).collect();
        // Each value is stored as two halves, zeros too, in random order.
        let mut compress = |lines: usize, width: usize, at: &dyn Fn(usize, usize) -> usize| {
            let (mut indices, mut values) = (Vec::new(), Vec::new());
            for line in 0..lines {
                let mut order: Vec<usize> = (0..width).chain(0..width).collect();
                order.shuffle(&mut rng);
                values.extend(order.iter().map(|&index| dense[at(line, index)] / 2.0));
                indices.extend(order.iter().map(|&index| index as u32));
            }
            ((0..=lines).map(|line| 2 * width * line).collect::<Vec<_>>(), indices, values)
        };
        let (rows, columns) = (compress(cells, genes, &|cell, gene| cell * genes + gene), compress(genes, cells, &|gene, cell| cell * genes + gene));
        let chosen: Vec<usize> = (0..cells).filter(|_| rng.random_bool(0.4)).collect();
        let rest: Vec<usize> = (0..cells).step_by(2).filter(|cell| !chosen.contains(cell)).collect();
        let overlapping = Vec::from_iter(cells / 2..cells);
        let wanted: Vec<usize> = (0..genes).rev().step_by(2).collect();
        for matrix in [
            Matrix::dense(cells, genes, &dense[..])?,
            Matrix::csr(cells, genes, rows.0, rows.1, rows.2)?,
            Matrix::csc(cells, genes, &columns.0[..], &columns.1[..], &columns.2[..])?,
        ] {
            let requests = [&chosen, &rest, &overlapping].map(|cells| Request { cells, genes: &wanted });
            let panels = gather(&matrix, &requests, |row, value| value + row as f32, &mcp_core::Silent)?;
            for ((panel, request), (slot, gene)) in panels.iter().zip(requests).flat_map(|pair| wanted.iter().enumerate().map(move |gene| (pair, gene))) {
                let expected = (0..).zip(request.cells).filter(|&(_, row)| dense[row * genes + gene] != 0.0).map(|(cell, row)| (cell, dense[row * genes + gene] + *row as f32));
                prop_assert!(panel.gene(slot).map(|entry| (entry.cell, entry.value)).eq(expected));
            }
        }
    }
}

#[test]
fn broken_structure_is_refused() {
    let csr = |offsets: [usize; 3], indices: [u32; 2]| {
        Matrix::csr(2, 3, offsets.to_vec(), indices.to_vec(), vec![1.0, 1.0]).unwrap_err()
    };
    assert!(matches!(csr([0, 1, 2], [0, 3]), Error::OutOfRange { index: 3, len: 3, .. }));
    assert!(matches!(csr([0, 9, 2], [0, 1]), Error::Offsets { position: 1, .. }));
    assert!(matches!(csr([1, 1, 2], [0, 1]), Error::Offsets { position: 0, .. }));
    assert!(matches!(csr([0, 1, 1], [0, 1]), Error::Offsets { position: 2, .. }));
    assert!(matches!(Matrix::dense(usize::MAX, 0, vec![]), Err(Error::Limit { .. })));
}

#[test]
fn batches_stay_under_the_budget() {
    assert_eq!(batches([4, 6, 1, 50, 2], 80), [0..2, 2..3, 3..4, 4..5]);
}
