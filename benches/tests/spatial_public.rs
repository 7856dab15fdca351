//! DIALOGUE in niches, on public spatial data.

use mcp_benches::{data, merfish};
use mcp_suite::{
    Seed,
    dialogue::{self, NicheSettings, Pipeline, RegionModel, Settings},
};

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn neurons_give_a_program_that_holds_in_another_animal() {
    let (cells, mut settings) = merfish().unwrap().unwrap();
    let all_six = dialogue::fit(&cells, &settings).unwrap();
    assert!(all_six.programs().iter().any(|program| program.parts.len() > 2));

    settings.cell_types.truncate(2);
    settings.held_out = vec!["animal1_bregma-0.09".into()];
    let pipeline = Pipeline::new(&settings).unwrap();
    let fit = pipeline.fit(&cells).unwrap();
    let pair = &pipeline.validate(&fit, &cells).unwrap()[0];
    assert!(
        pair.programs[0].correlation >= 0.5
            && !fit.programs()[0].flags.contains(&mcp_suite::dialogue::Flag::Ambient)
    );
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
        println!("{fit}");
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
