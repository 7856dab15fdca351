//! Every layout gives the same panels, and broken matrices are refused.

use mcp_core::{
    Error, Expression, Matrix, Packed, Seed,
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
            let expected: Vec<_> = (0..dense.len()).filter(|&at| dense[at] != 0.0 && at / genes >= cells / 3).map(|at| (at / genes, at % genes, dense[at])).collect();
            prop_assert_eq!(&by_cell(&matrix, cells / 3), &expected);
            prop_assert_eq!(&by_cell(&Packed::new(&matrix)?, cells / 3), &expected);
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

/// Every value from a cell on, with its cell and gene.
fn by_cell(matrix: &dyn Expression, first: usize) -> Vec<(usize, usize, f32)> {
    let mut all = Vec::new();
    matrix.block(first..matrix.cells()).unwrap().for_each_cell(
        |cell| Some((0, cell)),
        |cell, genes, values| {
            all.extend(genes.iter().zip(values).map(|(&gene, &value)| (cell, gene as usize, value)))
        },
    );
    all
}

#[test]
fn packing_keeps_numbers_that_two_bytes_do_not_hold() {
    let entries = [
        (5, 65_535.0),
        (65_536, 1.0),
        (7, 65_536.0),
        (8, 0.5),
        (9, -3.0),
        (10, f32::INFINITY),
        (11, 16_777_218.0),
    ];
    let cell = |(gene, value): (u32, f32)| {
        Packed::new(&Matrix::csr(1, 70_000, vec![0, 1], vec![gene], vec![value]).unwrap()).unwrap()
    };
    let packed =
        entries.into_iter().map(cell).reduce(|all, next| all.followed_by(next).unwrap()).unwrap();
    let expected: Vec<_> = entries
        .iter()
        .enumerate()
        .map(|(cell, &(gene, value))| (cell, gene as usize, value))
        .collect();
    assert_eq!(by_cell(&packed, 0), expected);
    assert_eq!(by_cell(&packed, 3), expected[3..]);
}
