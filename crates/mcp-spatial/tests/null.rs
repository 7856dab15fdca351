//! The spatial null against the true distribution of products of independent smooth fields.

use mcp_core::{Factor, NullModel, Rng, Seed, Surrogates, Units, View, rand::RngExt, stats};
use mcp_spatial::RegionFlips;
use nalgebra::DMatrix;
use rand_distr::StandardNormal;

/// The null's variance of the product over its true variance, on two slides with holes.
fn variance_ratio(length: f64) -> f64 {
    let rng = &mut Seed(1).rng();
    let places: Vec<[usize; 3]> = (0..1800)
        .map(|at| [at % 30, at / 30 % 30, at / 900])
        .filter(|[x, y, _]| x + y > 12 && rng.random_bool(0.7))
        .collect();
    let slides: Vec<usize> = places.iter().map(|place| place[2]).collect();
    let positions = DMatrix::from_fn(places.len(), 2, |unit, axis| places[unit][axis] as f64);
    let units = Units::numbered(places.len())
        .with_places(Factor::from_labels(slides.iter().map(usize::to_string)), positions)
        .unwrap();
    let field = |rng: &mut Rng| {
        let mut wave = |_| {
            [
                rng.sample::<f64, _>(StandardNormal) / length,
                rng.sample::<f64, _>(StandardNormal) / length,
                rng.random_range(0.0..6.3),
            ]
        };
        let waves: Vec<[f64; 3]> = (0..80).map(&mut wave).collect();
        let at = |&[x, y, slide]: &[usize; 3]| {
            waves[40 * slide..][..40]
                .iter()
                .map(|w| (w[0] * x as f64 + w[1] * y as f64 + w[2]).cos())
                .sum()
        };
        let mut values: Vec<f64> = places.iter().map(at).collect();
        stats::centre_within(&mut values, &slides, &vec![1.0; slides.len()]);
        View::new(DMatrix::from_vec(places.len(), 1, values)).unwrap()
    };
    let (mut real, mut null) = (0.0, 0.0);
    for _ in 0..400 {
        let views = [field(rng), field(rng)];
        real += views[0].values().dot(views[1].values()).powi(2);
        let Surrogates::Products(draw) = RegionFlips.prepare(&units, &views).unwrap() else {
            panic!()
        };
        null += (0..20).map(|_| draw(rng).unwrap()[(0, 1)].powi(2)).sum::<f64>() / 20.0;
    }
    null / real
}

#[test]
fn surrogates_vary_as_much_as_independent_fields_do() {
    for length in [0.3, 2.0, 5.0] {
        let ratio = variance_ratio(length);
        // 400 squares estimate the true variance to about 8%.
        assert!((0.8..1.35).contains(&ratio), "{length}: {ratio}");
    }
}
