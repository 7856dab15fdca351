//! Borrowed and joined matrices against the plain one, and times as people write them.

use mcp_core::{Annotations, Borrowed, Cells, Expression, Factor, Matrix, times::Times};
use proptest::prelude::*;

/// Every value, read in blocks of two cells.
fn values(expression: &dyn Expression) -> Vec<f64> {
    let mut all = vec![0.0; expression.cells() * expression.genes()];
    for start in (0..expression.cells()).step_by(2) {
        let block = expression.block(start..expression.cells().min(start + 2)).unwrap();
        block.for_each(Some, |cell, gene, value| {
            all[cell * expression.genes() + gene] = value.into()
        });
    }
    all
}

/// Compressed lines of a 5 x 4 matrix.
fn compressed(dense: &[f64], by_cell: bool) -> (Vec<usize>, Vec<usize>, Vec<f64>) {
    let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    let (lines, width) = if by_cell { (5, 4) } else { (4, 5) };
    for line in 0..lines {
        for index in 0..width {
            let value = dense[if by_cell { line * 4 + index } else { index * 4 + line }];
            if value != 0.0 {
                indices.push(index);
                values.push(value);
            }
        }
        offsets.push(values.len());
    }
    (offsets, indices, values)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), cases: 32, ..Default::default() })]

    #[test]
    fn every_borrowed_form_has_the_same_values(counts in prop::collection::vec(0u8..3, 20)) {
        let dense: Vec<f64> = counts.iter().map(|&count| count.into()).collect();
        let (rows, columns) = (compressed(&dense, true), compressed(&dense, false));
        let narrow = |all: &[usize]| Vec::from_iter(all.iter().map(|&index| index as i32));
        prop_assert_eq!(&values(&Borrowed::dense([5, 4], &counts).unwrap()), &dense);
        prop_assert_eq!(&values(&Borrowed::csr([5, 4], &rows.0, &narrow(&rows.1), &rows.2).unwrap()), &dense);
        prop_assert_eq!(&values(&Borrowed::csc([5, 4], &narrow(&columns.0), &columns.1, &columns.2).unwrap()), &dense);
        #[cfg(feature = "ndarray")]
        {
            let turned = ndarray::Array2::from_shape_fn((4, 5), |(gene, cell)| dense[cell * 4 + gene]);
            prop_assert_eq!(&values(&turned.t()), &dense);
        }
        #[cfg(feature = "sprs")]
        {
            let matrix = sprs::CsMatI::new((5, 4), narrow(&rows.0), narrow(&rows.1), rows.2.clone());
            prop_assert_eq!(&values(&matrix.view()), &dense);
            prop_assert_eq!(&values(&matrix.to_csc().view()), &dense);
            prop_assert_eq!(&values(&matrix.slice_outer(2..5))[..], &dense[8..]);
        }
        #[cfg(feature = "nalgebra-sparse")]
        {
            let matrix = nalgebra_sparse::CsrMatrix::try_from_csr_data(5, 4, rows.0, rows.1, rows.2).unwrap();
            prop_assert_eq!(&values(&&matrix), &dense);
            prop_assert_eq!(&values(&&nalgebra_sparse::CscMatrix::from(&matrix)), &dense);
        }
    }
}

#[test]
fn bad_borrowed_indices_are_errors() {
    assert!(Borrowed::csc([2, 1], &[0, 2], &[1, 0], &[1.0, 1.0]).is_err());
    assert!(Borrowed::csr([1, 2], &[0, 1], &[-1], &[1.0]).unwrap().block(0..1).is_err());
}

#[test]
fn parts_are_joined_on_the_genes_that_all_have() {
    let part = |genes: [&str; 3], values: [f32; 3]| {
        Cells::new(Matrix::dense(1, 3, values.to_vec()).unwrap(), genes).unwrap()
    };
    let first = part(["A", "B", "C"], [1.0, 2.0, 3.0])
        .with_column("kind", Factor::from_labels(["T"]))
        .unwrap();
    let whole = Cells::joined(&[first.clone(), part(["C", "X", "A"], [6.0, 5.0, 4.0])]).unwrap();
    assert_eq!(
        (whole.genes(), values(whole.expression())),
        (&["A", "C"].map(String::from)[..], vec![1.0, 3.0, 4.0, 6.0])
    );
    assert!(whole.remarks()[0].starts_with("2 genes"));
    assert_eq!(
        values(
            whole.select_cells("kind", ["T"]).unwrap().select_genes(["C"]).unwrap().expression()
        ),
        [3.0]
    );
    assert!(whole.select_genes(["B"]).is_err() && whole.select_cells("kind", ["B"]).is_err());
    assert!(Cells::joined(&[first, part(["a", "b", "C"], [1.0; 3])]).is_err());
}

#[test]
fn times_are_read_as_they_are_written() {
    let read = |header: &str, labels: &[&str]| {
        let mut table = Annotations::new(labels.len());
        table.insert(header, Factor::from_labels(labels)).unwrap();
        Times::read(&table, mcp_core::times::find(&table).unwrap().unwrap())
            .map(|times| times.values)
            .ok()
    };
    assert_eq!(read("Day", &["D0", "Day 3", "day_-1", "12 h"]), Some(vec![0.0, 3.0, -1.0, 0.5]));
    assert_eq!(read("timepoint", &["0", "4h", "2d", "1wk"]), Some(vec![0.0, 4.0, 48.0, 168.0]));
    assert_eq!(read("time", &["T1", "T2"]), Some(vec![1.0, 2.0]));
    assert_eq!(
        read("Date", &["2024-03-01", "2024-02-28", "2025-02-28T12:00"]),
        Some(vec![2.0, 0.0, 366.5])
    );
    assert_eq!(read("date", &["31.01.2023", "01.03.2023"]), Some(vec![0.0, 29.0]));
    for refused in [
        &["03/04/2024", "05/04/2024"][..],
        &["3", "4h", "2d"],
        &["2023-02-29"],
        &["early"],
        &["5m"],
        &["1d 4h"],
    ] {
        assert_eq!(read("time", refused), None, "{refused:?}");
    }
}

#[cfg(feature = "arrow")]
#[test]
fn a_table_goes_to_arrow_with_its_types() {
    let rows = [["a".into(), 1.5.into(), true.into()], ["b".into(), f64::NAN.into(), false.into()]];
    let batch = mcp_core::Table::from_rows("t", ["name", "p", "called"], rows).to_arrow().unwrap();
    assert_eq!(
        Vec::from_iter(batch.columns().iter().map(|column| column.data_type().to_string())),
        ["Utf8", "Float64", "Boolean"]
    );
    assert_eq!((batch.num_rows(), batch.column(1).null_count()), (2, 1));
}
