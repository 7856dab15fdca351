//! Infers DIISCO's effects your own way: here in one step, with each f fixed at its smoothed series.

use mcp_suite::{
    Monitor, Seed,
    diisco::{Pipeline, Settings, Values},
    gp::{Cholesky, Gaussian},
    gprn::{Error, InferenceMethod, Model, Posterior, simulate::Simulation},
    nalgebra::DMatrix,
};

#[derive(Debug)]
struct PlugIn;

impl InferenceMethod for PlugIn {
    fn infer(&self, model: &Model, _: Seed, _: &dyn Monitor) -> Result<Posterior, Error> {
        let features: Vec<Gaussian> = model.feature_priors().cloned().collect();
        let prior = &model.effect_prior().covariance;
        // The source after the last series is the bias.
        let ones = model.noise().map(|_| 1.0);
        let diagonal =
            |source: usize| DMatrix::from_diagonal(features.get(source).map_or(&ones, |f| &f.mean));
        let mut effects = Vec::new();
        for (target, observed) in model.data().values().column_iter().enumerate() {
            let sources = model.mask().sources(target);
            let mut covariance = DMatrix::from_diagonal(model.noise());
            for &source in sources {
                covariance += diagonal(source) * prior * diagonal(source);
            }
            let inverse = Cholesky::new(&covariance)?.inverse();
            let effect = |&source: &usize| {
                let gain = prior * diagonal(source) * &inverse;
                Gaussian {
                    mean: &gain * observed,
                    covariance: prior - gain * diagonal(source) * prior,
                }
            };
            effects.push(sources.iter().map(effect).collect());
        }
        Posterior::independent(model, effects, features, true)
    }
}

fn main() -> Result<(), mcp_suite::Error> {
    let mut settings = Settings::default();
    settings.values = Some(Values::Abundances);
    let usual = Pipeline::new(&settings)?;
    let courses = usual.courses(&Simulation::default().run()?.table()?)?;
    let own = usual.clone().with_inference(&PlugIn).fit(&courses, None)?;
    let agreement = own.only()?.agreement(usual.fit(&courses, None)?.only()?);
    println!("The mean effects correlate {:.2} with the sampler's", agreement.pearson);
    assert!(agreement.pearson > 0.9);
    Ok(())
}
