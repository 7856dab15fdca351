//! Sparse shortcuts against dense definitions, and the simulator against its description.

use mcp_core::{Cells, Factor, Matrix, Seed, rand::RngExt, stats};
use mcp_expr::{
    Cohort, Design, Scale, averages::UnitMoments, features::Features, nnls, screen,
    simulate::Simulation,
};
use nalgebra::{DMatrix, DVector};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

fn labelled(values: Vec<f32>, genes: usize, sample: impl Fn(usize) -> usize) -> Cells<'static> {
    let count = values.len() / genes;
    let cells = Cells::new(
        Matrix::dense(count, genes, values).unwrap(),
        (0..genes).map(|gene| gene.to_string()),
    )
    .unwrap();
    let cells = cells.with_column("cell_type", Factor::from_labels(vec!["a"; count])).unwrap();
    cells
        .with_column("sample", Factor::from_labels((0..count).map(|cell| sample(cell).to_string())))
        .unwrap()
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn screens_equal_their_dense_definitions(seed: u64, count in 30..1500usize, levels in 2..2000i32, density in 0.3..1.0) {
        let mut rng = Seed(seed).rng();
        let values: Vec<f32> = (0..3 * count).map(|_| if rng.random_bool(density) { rng.random_range(-levels..=levels) as f32 / 7.0 } else { 0.0 }).collect();
        let [score, quality] = [0; 2].map(|_| (0..count).map(|_| rng.random_range(0..50).into()).collect::<Vec<f64>>());
        let cells = labelled(values.clone(), 3, |_| 0).with_column("q", quality.clone())?;
        let mut design = Design::default();
        (design.quality, design.scale, design.memory_mb) = (Some("q".into()), Some(Scale::AsGiven), Some(0));
        let cohort = Cohort::new(&cells, &design)?;
        let request = [screen::Query { cell_type: &cohort.types()[0], genes: &[2, 0], scores: std::slice::from_ref(&score) }];
        let (linear, ranked) = (screen::pearson(&cohort, &request)?, screen::partial_spearman(&cohort, &request)?);
        for (row, gene) in [2, 0].into_iter().enumerate() {
            let gene: Vec<f64> = values.iter().skip(gene).step_by(3).map(|&value| value.into()).collect();
            prop_assert!((linear[0].values[row] - stats::pearson(&gene, &score)).abs() < 1e-10);
            let rho = |a: &[f64], b: &[f64]| stats::pearson(&stats::ranks(a), &stats::ranks(b));
            let (gs, gq, sq) = (rho(&gene, &score), rho(&gene, &quality), rho(&score, &quality));
            prop_assert!((ranked[0].values[row] - (gs - gq * sq) / ((1.0 - gq * gq) * (1.0 - sq * sq)).sqrt()).abs() < 1e-10);
        }
    }

    #[test]
    fn nnls_meets_the_optimality_conditions(seed: u64, rows in 1..40usize, columns in 1..40usize) {
        let mut rng = Seed(seed).rng();
        let mut a = DMatrix::from_fn(rows, columns, |_, _| rng.random::<f64>() - 0.3);
        a.set_column(0, &a.column(columns - 1).clone_owned());
        let b = DVector::from_fn(rows, |_, _| rng.random::<f64>() - 0.2);
        let x = DVector::from_vec(nnls(&a.tr_mul(&a), a.tr_mul(&b).as_slice())?);
        for (&weight, &slope) in x.iter().zip(&a.tr_mul(&(&b - &a * &x))) {
            prop_assert!(weight >= 0.0 && slope < 1e-6 && (weight * slope).abs() < 1e-6);
        }
    }
}

#[test]
fn the_scale_is_recognised() {
    for (values, scale) in [
        ([1.0, 70.0], Scale::Counts),
        ([0.5, 70.0], Scale::Linear),
        ([0.5, 7.0], Scale::AsGiven),
        ([-1.0, 70.0], Scale::AsGiven),
    ] {
        assert_eq!(
            Cohort::new(&labelled(values.to_vec(), 2, |_| 0), &Design::default()).unwrap().scale(),
            scale
        );
    }
}

#[test]
fn anova_matches_a_worked_example() {
    // Groups (1, 2, 3), (2, 3, 4) and (6, 7, 8) have F = 21 on 2 and 6 degrees of freedom, whose
    // tail is (1 + F / 3)^-3. The last cell's sample is too small to count.
    let cells = labelled(vec![1.0; 10], 1, |cell| cell / 3);
    let cohort = Cohort::new(&cells, &Design::default()).unwrap();
    let features = Features::new(
        vec!["f".into()],
        DMatrix::from_vec(10, 1, vec![1.0, 2.0, 3.0, 2.0, 3.0, 4.0, 6.0, 7.0, 8.0, 90.0]),
    )
    .unwrap();
    let moments = UnitMoments::new(&cohort.types()[0], &features).unwrap();
    assert_eq!(moments.relaxed_minimum(15), 3);
    assert!((moments.anova_p_values(3)[0] - 1.0 / 512.0).abs() < 1e-12);
}

#[test]
fn simulated_genes_follow_their_loadings() {
    let simulated = Simulation::small().run().unwrap();
    let cohort = Cohort::new(&simulated.cells, &Design::default()).unwrap();
    let (cell_type, truth) = (&cohort.types()[0], &simulated.truth[0]);
    let activity: Vec<f64> = cell_type.units().iter().map(|&unit| truth.activity[unit]).collect();
    let request = screen::Query { cell_type, genes: cell_type.genes(), scores: &[activity] };
    let correlations = screen::pearson(&cohort, &[request]).unwrap().remove(0).values;
    let planted = cell_type.genes().iter().zip(&correlations).filter_map(|(&gene, r)| {
        Some(r * truth.genes["type1"].get(&simulated.cells.genes()[gene])?.signum())
    });
    assert_eq!(planted.filter(|&signed| signed > 0.05).count(), 20);
    assert!(
        (stats::quantile(&mut cell_type.quality().to_vec(), 0.5).exp() / 800.0 - 1.0).abs() < 0.15
    );
}

#[test]
fn quick_ranks_give_nearly_the_exact_correlations() {
    use mcp_expr::{Scale, screen, simulate::Simulation};
    let cells = Simulation::small().run().unwrap().cells;
    for scale in [Scale::Counts, Scale::AsGiven] {
        let mut design = Design::default();
        (design.scale, design.cell_types) = (Some(scale), vec!["type3".into(), "type1".into()]);
        let cohort = Cohort::new(&cells, &design).unwrap();
        // Nine scores need two groups of lanes.
        let scores =
            |pcs: &mcp_expr::features::Features| Vec::from_iter((0..9).map(|pc| pcs.column(pc)));
        let scores: Vec<_> = mcp_expr::features::principal_components(&cohort, 200, 9)
            .unwrap()
            .iter()
            .map(scores)
            .collect();
        let requests = cohort.types().iter().zip(&scores).map(|(cell_type, scores)| {
            screen::Query { cell_type, genes: cell_type.genes(), scores }
        });
        let requests: Vec<_> = requests.collect();
        let [exact, quick] = [screen::partial_spearman, screen::quick_partial_spearman]
            .map(|screen| screen(&cohort, &requests).unwrap());
        for (exact, quick) in exact.iter().zip(&quick) {
            let errors = (&exact.values - &quick.values).abs();

            assert!(
                errors.mean() < 0.002 && errors.max() < 0.02 && errors.max() > 0.0,
                "{scale:?}: {} {}",
                errors.mean(),
                errors.max()
            );
        }
    }
}

#[test]
fn sums_and_score_terms_agree_with_the_plain_way() {
    use mcp_expr::{
        Cohort, Design, ScaledGenes, simulate::Simulation, unit_expression::UnitExpression,
    };
    let cells = Simulation::small().run().unwrap().cells;
    let cohort = Cohort::new(&cells, &Design::default()).unwrap();
    let (own, units) = (&cohort.types()[1], cohort.units().len());
    let mut expected = vec![vec![0.0; cells.genes().len()]; units];
    let unit_of = |row: usize| own.rows().binary_search(&row).ok().map(|cell| own.units()[cell]);
    cells
        .expression()
        .block(0..cells.len())
        .unwrap()
        .for_each(unit_of, |unit, gene, count| expected[unit][gene] += count);
    let sums = mcp_expr::pseudobulk(&cohort).unwrap();
    let mut found = vec![vec![0.0; cells.genes().len()]; units];
    sums.expression()
        .block(units..2 * units)
        .unwrap()
        .for_each(Some, |row, gene, count| found[row - units][gene] = count);
    assert_eq!(found, expected);

    let expression = &UnitExpression::of(&cohort, &Default::default()).unwrap()[1];
    let scaled = cohort
        .map_panels(&[(own, expression.genes())], |_, panel| {
            Ok::<_, mcp_expr::Error>(ScaledGenes::new(panel))
        })
        .unwrap();
    for gene in (0..expression.genes().len()).step_by(17) {
        let mut values = scaled[0].combine([(gene, 1.0)]);
        own.confounder_basis().remove_from(&mut values);
        for (unit, mean) in own.unit_means(values.into_iter().enumerate()).into_iter().enumerate() {
            assert!((expression.score_term(unit, gene) - mean).abs() < 1e-4);
        }
    }
}
