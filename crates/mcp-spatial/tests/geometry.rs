//! Neighbours and niches against brute force.

use mcp_core::{Factor, Seed};
use mcp_spatial::{
    CellCount, Diameter, NearestPairs, Neighbours, NicheBuilder, Niches, Point, Svm, Tissue,
};
use nalgebra::DMatrix;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

fn distance(a: Point, b: Point) -> f64 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum::<f64>().sqrt()
}

/// Points on a coarse grid, so that positions repeat and distances tie; flat or not.
fn points(sizes: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Point>> {
    (1..4i32).prop_flat_map(move |depth| {
        prop::collection::vec(
            (-15..15i32, -15..15i32, 0..depth).prop_map(|(x, y, z)| [x, y, z].map(f64::from)),
            sizes.clone(),
        )
    })
}

fn tissue(points: &[Point], slides: usize) -> Result<Tissue, mcp_spatial::Error> {
    let labels = |of: &dyn Fn(usize) -> usize| {
        Factor::from_labels((0..points.len()).map(|cell| of(cell).to_string()))
    };
    let positions = DMatrix::from_fn(points.len(), 3, |cell, axis| points[cell][axis]);
    Tissue::new(&positions, labels(&|cell| cell % slides), labels(&|cell| cell % 3))
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn queries_equal_brute_force(points in points(0..400), from in points(1..2), radius in 0..12i32) {
        let (index, from, radius) = (Neighbours::new(&points).unwrap(), from[0], f64::from(radius));
        let mut found: Vec<usize> = index.within(from, radius).collect();
        found.sort_unstable();
        prop_assert_eq!(found, Vec::from_iter((0..points.len()).filter(|&at| distance(from, points[at]) <= radius)));
        let least = points.iter().map(|&point| distance(from, point)).reduce(f64::min);
        prop_assert_eq!(index.nearest(from).map(|(at, reported)| (distance(from, points[at]), reported)), least.zip(least));
    }

    #[test]
    fn pairs_equal_brute_force(points in points(1..200)) {
        let tissue = tissue(&points, 1).unwrap();
        let found = tissue.slides()[0].nearest_pairs(3.0).into_iter().map(|[a, b]| (a, a % 3 != b % 3, distance(points[a], points[b])));
        let expected = (0..points.len()).filter_map(|a| {
            let others = (0..points.len()).filter(|b| a % 3 != b % 3);
            Some((a, true, others.map(|b| distance(points[a], points[b])).reduce(f64::min).filter(|&least| least <= 3.0)?))
        });
        prop_assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    }

    #[test]
    fn contacts_equal_brute_force(points in prop::collection::vec(prop::array::uniform3(0.0..1.0), 12..40)) {
        let mut found = tissue(&points, 1).unwrap().contacts();
        found.sort_unstable();
        let expected = (0..points.len()).map(|cell| {
            let mut others = Vec::from_iter((0..points.len()).filter(|other| other % 3 != cell % 3));
            others.sort_by(|&a, &b| distance(points[cell], points[a]).total_cmp(&distance(points[cell], points[b])));
            [cell, others[0], *others[1..].iter().find(|&other| other % 3 == others[0] % 3).unwrap()]
        });
        prop_assert_eq!(found, Vec::from_iter(expected));
    }

    #[test]
    fn niches_stay_on_their_slide_and_keep_their_size(points in points(300..600)) {
        let tissue = tissue(&points, 2).unwrap();
        let groups = |builder: &dyn NicheBuilder| {
            let niches = Niches::new(&tissue, builder).unwrap();
            let groups = Factor::from_codes(niches.units().names(), niches.of_cells().iter().copied()).unwrap().groups();
            assert_eq!(groups.iter().map(Vec::len).sum::<usize>(), points.len());
            for (niche, cells) in groups.iter().enumerate() {
                assert!(cells.iter().all(|cell| niches.units().strata().unwrap().code(niche) == Some(cell % 2)));
            }
            groups
        };
        for cells in groups(&Diameter(5.0)) {
            prop_assert!(cells.iter().all(|&a| cells.iter().all(|&b| (0..3).all(|axis| (points[a][axis] - points[b][axis]).abs() < 5.0))));
        }
        prop_assert!(groups(&CellCount(7)).iter().all(|cells| (6..=8).contains(&cells.len())));
        let paired = groups(&NearestPairs(2.0));
        for slide in tissue.slides() {
            for pair in slide.nearest_pairs(2.0) {
                prop_assert!(paired.iter().any(|cells| pair.iter().all(|&cell| cells.contains(&slide.rows[cell]))));
            }
        }
    }
}

#[test]
fn a_pile_of_equal_positions_is_no_obstacle() {
    let index = Neighbours::new(&vec![[1.0, 2.0, 0.0]; 100_000]).unwrap();
    assert_eq!(
        (index.nearest([1.0, 3.0, 0.0]), index.within([1.0, 2.0, 0.0], 0.0).count()),
        (Some((0, 1.0)), 100_000)
    );
    let message =
        Niches::new(&tissue(&[[0.0; 3]; 50], 1).unwrap(), &Diameter(1.0)).unwrap_err().to_string();
    assert!(message.contains("two distinct positions"), "{message}");
}

#[test]
fn wrong_units_and_missing_coordinates_state_the_spacing() {
    let mut grid: Vec<Point> =
        (0..400).map(|cell| [12.5 * (cell % 20) as f64, 12.5 * (cell / 20) as f64, 0.0]).collect();
    let whole = tissue(&grid, 1).unwrap();
    grid[7][1] = f64::NAN;
    for (error, cause) in [
        (Niches::new(&whole, &Diameter(75_000.0)).unwrap_err(), "too large"),
        (Niches::new(&whole, &Diameter(0.075)).unwrap_err(), "too small"),
        (Niches::new(&whole, &NearestPairs(0.05)).unwrap_err(), "too small"),
        (tissue(&grid, 1).unwrap_err(), "row 7"),
    ] {
        let message = error.to_string();
        assert!(
            message.contains(cause) && message.ends_with("typical cell spacing is 12.5"),
            "{message}"
        );
    }
}

#[test]
fn the_svm_predicts_as_libsvm_does() {
    let rows: Vec<Vec<&str>> =
        include_str!("fixtures/svm.csv").lines().map(|line| line.split(',').collect()).collect();
    let features =
        DMatrix::from_fn(rows.len(), 2, |row, column| rows[row][column].parse().unwrap());
    let known = Factor::from_labels(
        rows.iter().enumerate().map(|(at, row)| if at < 150 { row[2] } else { "" }),
    );
    let predicted = Svm::train(&features, &known, Seed(0)).unwrap().predict(&features).unwrap();
    assert_eq!(predicted, Factor::from_labels(rows.iter().map(|row| row[3])));
}
