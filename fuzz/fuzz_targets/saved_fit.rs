#![no_main]

use std::sync::LazyLock;

use mcp_suite::{Cells, Seed, dialogue, diisco, expr::simulate::Simulation, io::load};

/// With the genes and types of the fixture.
static CELLS: LazyLock<Cells<'static>> = LazyLock::new(|| {
    let mut design = Simulation::small();
    (design.cells, design.cell_types, design.samples, design.genes, design.factor_genes) =
        (40, 2, 5, 90, 10);
    design.run().unwrap().cells
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = mcp_fuzz::files(&["fit.cbor"], input);
    if let Ok(dialogue::Saved { settings, fit, .. }) = load(folder.path().join("fit.cbor")) {
        _ = (fit.to_string(), fit.tables(), fit.apply(&CELLS), fit.scores().to_cells());
        _ = dialogue::Pipeline::new(&settings)
            .and_then(|pipeline| pipeline.results(&fit, &CELLS)?.report());
    }
    if let Ok(diisco::Saved { settings, fit, .. }) = load(folder.path().join("fit.cbor")) {
        _ = (fit.to_string(), fit.tables());
        _ = diisco::Pipeline::new(&settings)
            .and_then(|pipeline| pipeline.results(&fit, None)?.report());
        for network in fit.networks() {
            _ = network
                .posterior()
                .at(&[0.0, 2.5])
                .and_then(|prediction| prediction.draws(2, Seed(0)));
        }
    }
});
