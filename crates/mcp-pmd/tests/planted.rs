//! The default method against planted truths.

use mcp_pmd::{
    Component, Error, Monitor, NullModel, Origin, Permutation, Search, Seed, Settings, Sparsity,
    Surrogates, Units, View,
};
use mcp_stats::{Factor, Rng, rand::RngExt, stats::pearson};
use nalgebra::DMatrix;
use rand_distr::StandardNormal;

fn normal(rng: &mut Rng, rows: usize, columns: usize) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns, |_, _| rng.sample(StandardNormal))
}

/// Noise views; signal k is added to feature k of the views in `members[k]`.
fn views(seed: u64, count: usize, units: usize, members: &[&[usize]]) -> (Vec<View>, DMatrix<f64>) {
    let rng = &mut Seed(seed).rng();
    let signals = normal(rng, units, members.len());
    let view = |view: usize| {
        let mut values = normal(rng, units, 8);
        for k in (0..members.len()).filter(|&k| members[k].contains(&view)) {
            values.column_mut(k).axpy(3.0 - k as f64, &signals.column(k), 1.0);
        }
        View::new(values).unwrap()
    };
    ((0..count).map(view).collect(), signals)
}

fn run(views: &[View], units: &Units, change: impl FnOnce(&mut Settings)) -> Vec<Component> {
    let mut settings = Settings::default();
    (settings.components, settings.permutations) = (3, 199);
    change(&mut settings);
    Search::new(&settings).unwrap().run(views, units).unwrap()
}

#[test]
fn finds_each_signal_with_its_members() {
    let (views, signals) = views(1, 6, 60, &[&[0, 1, 2], &[3, 4]]);
    let found = run(&views, &Units::numbered(60), |settings| settings.alpha = 0.01);
    assert_eq!(
        found.iter().map(|component| component.members.clone()).collect::<Vec<_>>(),
        [vec![0, 1, 2], vec![3, 4], vec![]]
    );
    assert!(
        pearson(found[1].variates.column(3).as_slice(), signals.column(1).as_slice()).abs() > 0.8
    );
}

#[test]
fn later_weights_apply_to_the_original_features() {
    let (views, _) = views(2, 3, 200, &[&[0, 1, 2], &[0, 1, 2]]);
    let found = run(&views, &Units::numbered(200), |_| {});
    for component in &found {
        let scores = views[1].values() * &component.weights[1];
        assert!(pearson(scores.as_slice(), component.variates.column(1).as_slice()) > 1.0 - 1e-10);
    }
    assert!(found[0].variates.column(1).dot(&found[1].variates.column(1)).abs() < 1e-10);
    assert_eq!(run(&views, &Units::numbered(200), |settings| settings.components = 1)[0], found[0]);
}

#[test]
fn without_a_bound_two_views_give_the_singular_vectors() {
    let (views, _) = views(3, 2, 25, &[&[0, 1]]);
    let found =
        run(&views, &Units::numbered(25), |settings| settings.sparsity = Sparsity::Fraction(1.0));
    let centred = |view: &View| {
        view.values().map_with_location(|_, j, value| value - view.values().column(j).mean())
    };
    let left = centred(&views[0]).tr_mul(&centred(&views[1])).svd(true, false).u.unwrap();
    assert!(left.column(0).dot(&found[0].weights[0]).abs() > 1.0 - 1e-9);
}

#[test]
fn p_values_are_uniform_without_a_signal() {
    for sparsity in [Sparsity::default(), Sparsity::Tuned] {
        let p_value = |seed| {
            run(&views(seed, 3, 15, &[]).0, &Units::numbered(15), |s| {
                (s.components, s.permutations, s.sparsity) = (1, 39, sparsity)
            })[0]
                .p_value
        };
        let p_values: Vec<f64> = (0..400).map(p_value).collect();
        let below = |level: f64| p_values.iter().filter(|&&p| p <= level).count();
        // Three standard deviations around 20 and 200.
        assert!(
            (7..=33).contains(&below(0.05)) && (170..=230).contains(&below(0.5)),
            "{} {}",
            below(0.05),
            below(0.5)
        );
    }
}

#[test]
fn a_declared_covariate_is_no_component() {
    let (views, signals) = views(4, 3, 30, &[&[0, 1, 2]]);
    assert!(run(&views, &Units::numbered(30), |_| {})[0].is_reported());
    assert!(
        !run(&views, &Units::numbered(30).with_covariates(signals).unwrap(), |_| {})[0]
            .is_reported()
    );
}

#[test]
fn surrogates_keep_clusters_whole_and_missing_units_missing() {
    let clusters = Factor::from_labels(["a", "a", "b", "c", "c", "d", "e"]);
    let units = Units::numbered(7).with_clusters(clusters.clone()).unwrap();
    let view = [View::weighted(
        DMatrix::from_fn(7, 1, |unit, _| unit as f64 + 1.0),
        vec![1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0],
    )
    .unwrap()];
    let Surrogates::Views(draw) = Permutation.prepare(&units, &view).unwrap() else { panic!() };
    let mut seen = std::collections::BTreeSet::new();
    for seed in 0..300 {
        let surrogate = draw(&mut Seed(seed).rng()).unwrap();
        let sources: Vec<usize> =
            surrogate[0].values().iter().map(|&value| value as usize).collect();
        assert_eq!(sources[6], 0);
        assert_eq!(clusters.code(sources[0] - 1), clusters.code(sources[1] - 1));
        seen.insert(sources);
    }
    // Two orders of the pairs, two within each pair, and two of the single units.
    assert_eq!(seen.len(), 16);
}

#[test]
fn components_run_out_with_the_features() {
    let rng = &mut Seed(5).rng();
    let views = [View::new(normal(rng, 12, 2)).unwrap(), View::new(normal(rng, 12, 6)).unwrap()];
    assert_eq!(run(&views, &Units::numbered(12), |_| {}).len(), 2);
    let empty = View::new(DMatrix::zeros(0, 3)).unwrap();
    assert!(run(&[empty.clone(), empty], &Units::numbered(0), |_| {}).is_empty());
}

#[test]
fn cancelling_stops_the_permutations() {
    struct Cancelled;
    impl Monitor for Cancelled {
        fn is_cancelled(&self) -> bool {
            true
        }
    }
    let search = Search::new(&Settings::default()).unwrap().with_monitor(&Cancelled);
    let result = search.run(&views(6, 2, 10, &[]).0, &Units::numbered(10));
    assert!(matches!(result, Err(Error::Input(mcp_stats::Error::Cancelled))));
}

#[test]
fn a_small_shared_feature_is_found_beside_large_private_ones() {
    let rng = &mut Seed(7).rng();
    let signal = normal(rng, 30, 1);
    let view = |view: usize| {
        let mut values = normal(rng, 30, 8) * 10.0;
        values
            .set_column(5, &(normal(rng, 30, 1) * 0.3 + &signal * f64::from(view != 1)).column(0));
        View::new(values).unwrap()
    };
    let views: Vec<View> = (0..4).map(view).collect();
    let found = &run(&views, &Units::numbered(30), |_| {})[0];
    assert_eq!((found.origin, &found.members[..]), (Origin::SingleFeatures, &[0, 2, 3][..]));
    assert_eq!(found.weights[3][5].abs(), 1.0);
    let search = Search::new(&Settings::default()).unwrap();
    assert_eq!(search.refit(&[found], &views, &Units::numbered(30)).unwrap()[0], found.weights);
}

#[test]
fn differences_between_strata_are_no_component() {
    let (rng, stratum) = (&mut Seed(8).rng(), |unit: usize| unit / 20);
    let mut view = || {
        View::new(
            normal(rng, 60, 4)
                .map_with_location(|unit, _, value| value + 3.0 * stratum(unit) as f64),
        )
        .unwrap()
    };
    let (views, strata) =
        ([view(), view()], Factor::from_labels((0..60).map(|unit| stratum(unit).to_string())));
    assert!(run(&views, &Units::numbered(60), |_| {})[0].is_reported());
    let units = Units::numbered(60).with_places(strata, DMatrix::zeros(60, 2)).unwrap();
    assert!(!run(&views, &units, |_| {})[0].is_reported());
}
