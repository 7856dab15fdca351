//! Fits DIISCO with your own distribution of the noise.

use mcp_suite::{
    core::Annotations,
    diisco::{Pipeline, Prior, Settings, Values},
    gprn::Likelihood,
};

/// Student's t with four degrees of freedom, so that an outlier pulls less.
#[derive(Debug)]
struct HeavyTails;

impl Likelihood for HeavyTails {
    fn log_density(&self, observed: f64, predicted: f64, variance: f64) -> (f64, f64) {
        let error = observed - predicted;
        let spread = 4.0 * variance + error * error;
        ((12.0 * variance * variance).ln() - 2.5 * spread.ln(), 5.0 * error / spread)
    }
}

fn main() -> Result<(), mcp_suite::Error> {
    let times = Vec::from_iter((0..16).map(f64::from));
    let wave = |sign: f64| Vec::from_iter(times.iter().map(|time| 5.0 + sign * (time / 2.0).sin()));
    let (mut table, mut tumour) = (Annotations::new(times.len()), wave(-1.0));
    tumour[3] += 3.0;
    table.insert("time", times.clone())?;
    table.insert("T", wave(1.0))?;
    table.insert("tumour", tumour)?;

    let mut settings = Settings::default();
    settings.values = Some(Values::Abundances);
    let pipeline = Pipeline::new(&settings)?.with_likelihood(&HeavyTails);
    let fit =
        pipeline.fit(&pipeline.courses(&table)?, Some(&Prior::from_edges([("T", "tumour")])))?;
    let effect = fit.only()?.edge("T", "tumour")?.mean;
    println!("The mean effect of T on the tumour is {effect:.2}");
    assert!(effect < -0.5);
    Ok(())
}
