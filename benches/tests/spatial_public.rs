//! DIALOGUE in niches, on public spatial data.

use mcp_benches::{data, merfish};
use mcp_suite::{
    Seed,
    dialogue::{self, NicheSettings, Pipeline, RegionModel, Settings},
};

fn check_neurons(fit: &dialogue::Fit, fewest_genes: usize) {
    let program = &fit.programs()[0];
    for part in &program.parts {
        assert!(
            part.signature().count() >= fewest_genes
                && part.signature().any(|gene| gene.name == "Esr1"),
            "{fit}"
        );
    }
    let delivered = fit.scores().correlation(program).unwrap().unwrap();
    println!("reported at {:.3}, and delivered at {delivered:.3}", fit.candidates()[0].correlation);
    assert!((delivered - fit.candidates()[0].correlation).abs() <= 0.05);
}

fn check_correlations(fit: &dialogue::Fit) {
    for candidate in &fit.candidates()[..fit.programs().len()] {
        assert!(candidate.correlation > candidate.null_correlation, "{fit}");
    }
}

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn the_embryo_has_its_hox_axis_and_no_empty_program() {
    let mut settings: Settings = toml::from_str("programs = 3\n[niches]\ncells = 15").unwrap();
    settings.permutations = Some(199);
    let fit = dialogue::fit(
        &dialogue::read(data("data/spatial/seqfish_embryo.h5ad").unwrap(), &settings).unwrap(),
        &settings,
    )
    .unwrap();
    check_correlations(&fit);
    let hox_genes = |program: &dialogue::Program| {
        program
            .genes("Spinal cord")
            .map_or(0, |genes| genes.iter().filter(|gene| gene.name.starts_with("Hox")).count())
    };
    assert!(
        fit.programs().iter().any(|program| hox_genes(program) >= 4 && program.flags.is_empty()),
        "{fit}"
    );
}

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn neurons_give_a_program_that_holds_in_another_animal() {
    let (cells, mut settings) = merfish().unwrap().unwrap();
    let all_six = dialogue::fit(&cells, &settings).unwrap();
    assert!(all_six.programs().iter().any(|program| program.parts.len() > 2));
    assert!(all_six.programs().iter().any(|program| program.flags.is_empty()), "{all_six}");
    check_correlations(&all_six);

    settings.cell_types.truncate(2);
    check_neurons(&dialogue::fit(&cells, &settings).unwrap(), 15);
    settings.held_out = vec!["animal1_bregma-0.09".into()];
    let pipeline = Pipeline::new(&settings).unwrap();
    let fit = pipeline.fit(&cells).unwrap();
    let pair = &pipeline.validate(&fit, &cells).unwrap()[0];
    assert!(pair.programs[0].correlation >= 0.6 && fit.programs()[0].flags.is_empty(), "{fit}");
    assert!((fit.programs()[0].replication.unwrap() - pair.programs[0].correlation).abs() < 1e-9);
    check_neurons(&fit, 8);
    assert!(pair.adjacency > pair.adjacency_pcs, "{pair:?}");
}

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn proteins_and_a_single_small_panel_need_only_a_diameter_and_types() {
    let run = |file: &str, diameter, types: &[&str]| {
        let mut settings = Settings::default();
        (settings.niches, settings.cell_types) = (
            Some(NicheSettings::diameter(diameter)),
            types.iter().map(|&name| name.into()).collect(),
        );
        let cells = dialogue::read(data(file).unwrap(), &settings).unwrap();
        let fit = dialogue::fit(&cells, &settings).unwrap();
        check_correlations(&fit);
        (fit, cells)
    };
    let (mibi, _) = run(
        "data/spatial/mibi.h5ad",
        300.0,
        &["Keratin-positive tumor", "Macrophages", "CD8", "CD4"],
    );
    assert!(mibi.to_string().contains("adjusted for each cell's mean value"));

    let (fit, cells) = run(
        "data/spatial/osmfish.h5ad",
        1500.0,
        &[
            "pyramidal L4",
            "Pyramidal L6",
            "Oligodendrocyte Mature",
            "Endothelial",
            "Pyramidal L2-3 L5",
        ],
    );
    assert_eq!(fit.candidates().len(), 5);
    let model = RegionModel::train(fit.scores(), &cells, "region", Seed(0)).unwrap();
    assert_eq!(model.predict(fit.scores()).unwrap().len(), fit.scores().cells().len());
}
