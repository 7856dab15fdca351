//! Runs both pipelines with mcp-suite as its only dependency. `.ci/packages` builds it.

use mcp_suite::{dialogue, diisco, expr, gprn, io, nalgebra::DMatrix};

fn main() -> Result<(), mcp_suite::Error> {
    io::write_h5ad("cells.h5ad", &expr::simulate::Simulation::small().run()?.cells, &[])?;
    let settings = dialogue::Settings::default();
    let (cells, pipeline) = (dialogue::read("cells.h5ad", &settings)?, dialogue::Pipeline::new(&settings)?);
    let fit: dialogue::Fit = pipeline.fit(&cells)?;
    assert!(!fit.programs().is_empty());
    pipeline.results(&fit, &cells)?.write(io::Output::new("programs")?)?;

    let (simulated, mut settings) = (gprn::simulate::Simulation::default().run()?, diisco::Settings::default());
    let _: &DMatrix<f64> = simulated.data.values();
    settings.values = Some(diisco::Values::Abundances);
    let networks: diisco::Networks = diisco::fit(&simulated.table()?, None, &settings)?;
    assert!(networks.only()?.edges().iter().any(|edge| edge.called));
    diisco::Pipeline::new(&settings)?.results(&networks, None)?.write(io::Output::new("interactions")?)
}
