//! Fits DIISCO with your own kernel, whose parameters are then learned.

use std::sync::Arc;

use mcp_suite::{
    diisco::{Pipeline, Settings, Values},
    gp::{Error, Kernel},
    gprn::simulate::Simulation,
};

/// `variance / (1 + (distance / length)²)`, which has a longer memory than the RBF.
#[derive(Debug)]
struct Cauchy([f64; 2]);

impl Kernel for Cauchy {
    fn covariance(&self, a: f64, b: f64, _: bool) -> f64 {
        let [length, variance] = self.0;
        variance / (1.0 + ((a - b) / length).powi(2))
    }

    fn gradient(&self, a: f64, b: f64, same_point: bool, gradient: &mut Vec<f64>) {
        let value = self.covariance(a, b, same_point);
        gradient.extend([2.0 * value * (1.0 - value / self.0[1]), value]);
    }

    fn parameters(&self) -> Vec<f64> {
        self.0.into()
    }

    fn with_parameters(&self, parameters: &[f64]) -> Result<Arc<dyn Kernel>, Error> {
        let wrong = Error::Length { what: "parameters", found: parameters.len(), expected: 2 };
        Ok(Arc::new(Self(parameters.try_into().map_err(|_| wrong)?)))
    }
}

fn main() -> Result<(), mcp_suite::Error> {
    let mut settings = Settings::default();
    settings.values = Some(Values::Abundances);
    let pipeline = Pipeline::new(&settings)?.with_kernel(&Cauchy([1.0, 1.0]));
    let fit = pipeline.fit(&pipeline.courses(&Simulation::default().run()?.table()?)?, None)?;
    println!("{fit}");
    assert!(fit.only()?.edges().iter().any(|edge| edge.called));
    Ok(())
}
