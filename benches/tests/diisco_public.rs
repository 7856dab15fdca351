//! DIISCO on public data, and against the reference posterior.

mod common;

use common::{path, rows};
use mcp_suite::{
    core::Silent,
    diisco::{self, Inference, Network, Networks, Pipeline, Settings},
    gprn::{Diagnostics, Edge, Gibbs, Posterior},
    io::{CellFile, TextTable},
};

fn open(name: &str) -> TextTable {
    TextTable::open(path(&format!("data/time/{name}.csv"))).unwrap()
}

fn fit(counts: &str, prior: Option<&str>, settings: &Settings) -> Networks {
    diisco::fit(
        &open(counts).columns().unwrap(),
        prior.map(|prior| open(prior).prior().unwrap()).as_ref(),
        settings,
    )
    .unwrap()
}

fn published(inference: Inference) -> mcp_suite::dynamics::GroupFit {
    let mut settings = Settings::published();
    settings.inference = Some(inference);
    fit("cart_c_counts", Some("cart_c_prior"), &settings).networks()[0].clone()
}

/// The largest difference from the reference's means and deviations.
fn distance(network: &Network, posterior: &Posterior, columns: &str) -> f64 {
    let position = |name: &str| network.names().iter().position(|known| known == name).unwrap();
    let difference = |row: common::Row| {
        let edge =
            Edge { source: position(row.text("source")), target: position(row.text("target")) };
        let band = posterior.at(&[row.number("time")]).unwrap().effect(edge).unwrap();
        (band.mean[0] - row.number(&format!("{columns}_mean")))
            .abs()
            .max((band.sd[0] - row.number(&format!("{columns}_sd"))).abs())
    };
    rows("reference/diisco/cart_c_posterior.csv").into_iter().map(difference).fold(0.0, f64::max)
}

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn published_fits_match_the_reference() {
    for (family, columns, expected) in [
        (Inference::PerEdge, Some("per_edge"), -72.42844),
        (Inference::PerTarget, Some("per_target"), -71.38788),
        (Inference::Factorised, None, -137.38782),
    ] {
        let network = published(family);
        let Diagnostics::Variational { elbo, converged: true } = network.posterior().diagnostics()
        else {
            panic!("{family:?} did not converge")
        };
        assert!((elbo[elbo.len() - 1] - expected).abs() < 1e-4, "{family:?}: {elbo:?}");
        assert!(elbo.is_sorted_by(|before, after| *after >= before - 1e-9));
        let distance =
            columns.map_or(0.0, |columns| distance(&network, network.posterior(), columns));
        assert!(distance < 1e-4, "{family:?}: {distance}");
    }
}

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn the_sampler_and_adam_match_within_their_noise() {
    let network = published(Inference::Adam);
    let Diagnostics::Adam { elbo, .. } = network.posterior().diagnostics() else {
        panic!("not Adam")
    };
    let adam = distance(&network, network.posterior(), "per_edge");
    assert!((elbo + 72.42844).abs() < 0.1 && adam < 0.03, "{elbo} {adam}");

    let mut sampler = Gibbs::default();
    sampler.draws = 15_000;
    let exact = distance(
        &network,
        &sampler.run(network.posterior().model(), mcp_suite::Seed(0), &Silent).unwrap(),
        "exact",
    );
    assert!(exact < 0.02, "{exact}");
}

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn car_t_effects_have_the_papers_signs_in_any_unit_and_order() {
    let hours = fit("cart_c_counts", Some("cart_c_prior"), &Settings::default());
    for source in ["MEC1 cells", "Activated T cells"] {
        assert!(hours.only().unwrap().edge(source, "Exhausted T cells").unwrap().mean < 0.0);
    }
    let table = open("cart_c_counts").columns().unwrap();
    let mut changed = mcp_suite::core::Annotations::new(10);
    for (name, column) in table.iter().collect::<Vec<_>>().into_iter().rev() {
        changed.insert(name, column.select(&[3, 9, 0, 5, 1, 8, 2, 7, 4, 6])).unwrap();
    }
    changed
        .insert(
            "time",
            changed.numbers("time").unwrap().iter().map(|hours| hours * 60.0).collect::<Vec<_>>(),
        )
        .unwrap();
    let minutes =
        diisco::fit(&changed, Some(&open("cart_c_prior").prior().unwrap()), &Settings::default())
            .unwrap();
    for (a, b) in hours.networks()[0].edges().iter().zip(minutes.networks()[0].edges()) {
        assert!((a.mean - b.mean).abs() < 1e-5 && a.p_value == b.p_value, "{a:?} {b:?}");
    }
}

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn every_time_course_runs() {
    let settings = Settings::default();
    assert_eq!(fit("cart_a_counts", None, &settings).networks()[0].edges().len(), 12);
    // The sixteenth column, `unassigned`, is no cell type.
    assert_eq!(fit("lung_counts", None, &settings).networks()[0].names().len(), 15);
    assert!(
        fit("cml_proportions", Some("cml_prior"), &settings)
            .to_string()
            .contains("no temporal signal")
    );
    let (pipeline, cells) = (
        Pipeline::new(&settings).unwrap(),
        CellFile::new(path("data/time/worm.h5ad")).read().unwrap(),
    );
    assert_eq!(
        pipeline.fit(&pipeline.count_cells(cells.annotations()).unwrap(), None).unwrap().networks()
            [0]
        .names()
        .len(),
        9
    );
}

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn a_prior_is_built_from_kang_with_a_real_table() {
    let cells = CellFile::new(path("data/cohorts/kang.h5ad")).read().unwrap();
    let times: Vec<f64> = cells
        .annotations()
        .factor("phenotype")
        .unwrap()
        .codes()
        .flatten()
        .map(|code| code as f64)
        .collect();
    let (cells, pipeline) =
        (cells.with_column("time", times).unwrap(), Pipeline::new(&Settings::default()).unwrap());
    let pairs = |name: &str| {
        mcp_suite::io::PairFile::new(path(&format!("data/ligand_receptor/{name}.csv")))
            .read()
            .unwrap()
    };
    let prior = pipeline
        .prior(&pipeline.signalling(&cells, &pairs("liana_omni_resource")).unwrap())
        .unwrap();
    // Myeloid cells express by far the most ligands and receptors.
    assert!(
        prior.allows("CD16+ Monocytes", "CD14+ Monocytes")
            && !prior.allows("B", "T")
            && prior.edges().count() < 28
    );
    assert!(
        pipeline
            .signalling(&cells, &pairs("Mouse-2022-Dimitrov-LR-pairs"))
            .unwrap_err()
            .to_string()
            .contains("same species")
    );
}
