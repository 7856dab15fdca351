//! Variable genes and PCs against scanpy, partial correlations against ppcor, and NNLS against
//! nnls, from `fixtures/make.py` and `fixtures/make.R`.

use approx::assert_relative_eq;
use mcp_core::{Cells, Factor, Matrix, stats};
use mcp_expr::{
    Cohort, Design, Error, ScaledGenes, features, markers, nnls, screen, variable_genes,
};
use nalgebra::DMatrix;

fn matrix(text: &str) -> DMatrix<f64> {
    let values: Vec<f64> =
        text.lines().flat_map(|line| line.split(',')).map(|field| field.parse().unwrap()).collect();
    DMatrix::from_row_slice(text.lines().count(), values.len() / text.lines().count(), &values)
}

fn cells(logged: bool) -> Cells<'static> {
    let counts = matrix(include_str!("fixtures/counts.csv"));
    let totals = counts.column_sum();
    let values = counts.map_with_location(
        |cell, _, count| if logged { (count / totals[cell] * 1e4).ln_1p() } else { count } as f32,
    );
    let dense =
        Matrix::dense(counts.nrows(), counts.ncols(), values.transpose().as_slice().to_vec())
            .unwrap();
    let one = Factor::from_labels(vec!["one"; counts.nrows()]);
    let cells = Cells::new(dense, (0..counts.ncols()).map(|gene| format!("g{gene:03}"))).unwrap();
    cells.with_column("cell_type", one.clone()).unwrap().with_column("sample", one).unwrap()
}

fn scanpy_variable(flavour: usize) -> Vec<usize> {
    let flags = matrix(include_str!("fixtures/variable.csv"));
    (0..flags.nrows()).filter(|&gene| flags[(gene, flavour)] == 1.0).collect()
}

#[test]
fn variable_genes_match_scanpy() {
    for (flavour, logged) in [false, true].into_iter().enumerate() {
        let cells = cells(logged);
        let ours = variable_genes(&Cohort::new(&cells, &Design::default()).unwrap(), 450).unwrap();
        let expected = scanpy_variable(flavour);
        // Tied means move the vertices of the vst trend a little, which can swap a gene at the cut.
        let allowed = if logged { 0 } else { 1 };
        assert!(
            ours[0].len() == 450
                && ours[0].iter().filter(|gene| !expected.contains(gene)).count() <= allowed,
            "flavour {flavour}"
        );
    }
}

#[test]
fn principal_components_match_scanpy() {
    let cells = cells(false);
    let (mut design, chosen) = (Design::default(), scanpy_variable(0));
    design.exclude_genes = (0..640)
        .filter(|gene| !chosen.contains(gene))
        .map(|gene| cells.genes()[gene].clone())
        .collect();
    let ours =
        features::principal_components(&Cohort::new(&cells, &design).unwrap(), 450, 10).unwrap();
    for (index, expected) in matrix(include_str!("fixtures/pcs.csv")).column_iter().enumerate() {
        let found = nalgebra::DVector::from_vec(ours[0].column(index));
        assert!((&found * found.dot(&expected).signum() - expected).amax() < 1e-4, "PC {index}");
    }
}

#[test]
fn components_stop_at_the_rank() {
    let cells = cells(false);
    let cohort = Cohort::new(&cells, &Design::default()).unwrap();
    let count =
        |genes| features::principal_components(&cohort, genes, 200).unwrap()[0].names().len();
    assert_eq!((count(2000), count(50)), (119, 50));
}

#[test]
fn partial_spearman_matches_ppcor() {
    let cells = cells(false);
    let cohort = Cohort::new(&cells, &Design::default()).unwrap();
    let score = matrix(include_str!("fixtures/pcs.csv")).column(0).as_slice().to_vec();
    let request = screen::Query {
        cell_type: &cohort.types()[0],
        genes: &Vec::from_iter(0..60),
        scores: &[score],
    };
    let ours = screen::partial_spearman(&cohort, &[request]).unwrap().remove(0);
    for (&rho, expected) in
        ours.values.iter().zip(matrix(include_str!("fixtures/ppcor.csv")).row_iter())
    {
        assert_relative_eq!(rho, expected[0], epsilon = 1e-10);
        assert_relative_eq!(
            stats::t_two_sided(ours.statistic(rho), ours.df),
            expected[1],
            max_relative = 1e-7,
            epsilon = 0.0
        );
    }
}

#[test]
fn weights_match_nnls() {
    let cells = cells(false);
    let cohort = Cohort::new(&cells, &Design::default()).unwrap();
    let genes = Vec::from_iter(0..60);
    let scaled = cohort
        .map_panels(&[(&cohort.types()[0], &genes)], |_, panel| {
            Ok::<_, Error>(ScaledGenes::new(panel))
        })
        .unwrap()
        .remove(0);
    let products = scaled
        .products(&genes, matrix(include_str!("fixtures/pcs.csv")).column(0).as_slice())
        .unwrap();
    let weights = nnls(&scaled.gram(&genes), &products).unwrap();
    assert_relative_eq!(
        &weights[..],
        matrix(include_str!("fixtures/nnls.csv")).as_slice(),
        epsilon = 1e-5
    );
}

#[test]
fn rank_sum_tests_match_scanpy() {
    let cells = cells(false)
        .with_column(
            "cell_type",
            Factor::from_labels((0..120).map(|cell| if cell % 3 == 0 { "a" } else { "b" })),
        )
        .unwrap();
    let cohort = Cohort::new(&cells, &Design::default()).unwrap();
    for (expected, tie_correction) in
        matrix(include_str!("fixtures/wilcoxon.csv")).column_iter().zip([false, true])
    {
        let z =
            markers::rank_sum_tests(&cohort, tie_correction, |_, tests| tests.z).unwrap().remove(0);
        assert!((z.column(0) - expected).amax() < 1e-5 && (z.column(1) + expected).amax() < 1e-5);
    }
}
