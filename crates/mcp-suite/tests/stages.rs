//! Stages as tools and researchers use them.

mod common;

use mcp_suite::{
    dialogue::{Discovery, Pipeline, Settings, Views},
    expr::Cohort,
    programs::{Dependence, TypeView},
};

/// What a tool keeps between two requests.
struct Kept {
    cohort: Cohort<'static>,
    views: Views<'static>,
    discovery: Discovery<'static>,
}

fn keep(pipeline: &Pipeline<'static>) -> Kept {
    let cells = common::simulate(|_| {}).cells;
    let cohort = pipeline.cohort(&cells).unwrap();
    let views = pipeline.views(&cohort, &pipeline.features(&cohort).unwrap()).unwrap();
    let discovery = pipeline.discover(&views).unwrap();
    Kept { cohort, views, discovery }
}

#[test]
fn stages_outlive_their_inputs_in_one_struct() {
    let pipeline = Pipeline::new(&Settings::default()).unwrap();
    let kept = keep(&pipeline);
    assert!(matches!(kept.views.dependence(), Dependence::Samples));
    let whole = pipeline.fit(kept.cohort.cells()).unwrap();
    assert_eq!(
        format!("{:?}", pipeline.signatures(&kept.discovery).unwrap()),
        format!("{whole:?}")
    );
}

#[test]
fn own_views_and_an_own_discovery_carry_on_to_genes() {
    let pipeline = Pipeline::new(&Settings::default()).unwrap();
    let kept = keep(&pipeline);
    let genes = |discovery: &Discovery<'_>| {
        let fit = pipeline.signatures(discovery).unwrap();
        let signature = fit.programs()[0].genes("type1").unwrap();
        signature.iter().map(|gene| gene.name.clone()).collect::<Vec<_>>()
    };
    let usual = genes(&kept.discovery);
    assert!(usual.len() > 10);

    let first = &kept.discovery.components()[0];
    let given = Discovery::given(&kept.views, vec![(first.weights.clone(), 0.01)]).unwrap();
    assert_eq!(genes(&given), usual);

    let mut types = Vec::new();
    for own in kept.views.types() {
        let moments =
            mcp_suite::expr::averages::UnitMoments::new(&own.cell_type, &own.features).unwrap();
        let unweighted = mcp_suite::core::View::new(moments.means().clone()).unwrap();
        types.push(TypeView::given(&own.cell_type, &own.features, unweighted).unwrap());
    }
    let views = Views::given(&kept.cohort, types).unwrap();
    let found = genes(&pipeline.discover(&views).unwrap());
    assert!(usual.iter().filter(|gene| found.contains(gene)).count() * 10 >= usual.len() * 9);
}
