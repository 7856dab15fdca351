//! Error rates and power of DIALOGUE on simulated cohorts, with `published` beside the default.

mod checks;
mod null;
mod recovery;
mod spelling;

use clap::Parser;
use mcp_benches::Outcome;
use mcp_suite::{
    Seed,
    dialogue::{Discovery, Error, Fit, Pipeline, Preset, Settings},
    expr::{
        Cohort,
        features::Features,
        simulate::{Simulated, Simulation},
    },
    programs::Rules,
    programs::Swaps,
};
use rayon::prelude::*;

#[derive(Parser)]
struct Arguments {
    /// The rows to run, by the start of their names; all if none is given
    rows: Vec<String>,
    /// Cohorts per null design
    #[arg(long, default_value_t = 1000)]
    null_cohorts: usize,
    /// Cohorts per design with programs
    #[arg(long, default_value_t = 200)]
    cohorts: usize,
    /// Cohorts per design of which only the power is measured
    #[arg(long, default_value_t = 20)]
    power_cohorts: usize,
    /// The root of all seeds. Defaults were chosen on 1; the documentation reports 2027
    #[arg(long, default_value_t = 2027)]
    seed: u64,
}

impl Arguments {
    fn wants(&self, row: &str) -> bool {
        mcp_benches::wants(&self.rows, row)
    }

    /// Measures `count` cohorts of one design, in parallel. The result is by preset, then by cohort.
    fn simulate<T: Send>(
        &self,
        row: &str,
        count: usize,
        design: &Simulation,
        settings: &Settings,
        measure: impl Fn(&Simulated, Option<&Discovery<'_>>) -> Outcome<T> + Sync,
    ) -> Outcome<[Vec<T>; 2]> {
        let cohort = |index| {
            let mut design = design.clone();
            design.seed = Seed(self.seed).named(row).nth(index);
            let simulated = design.run()?;
            let [default, published] = {
                let cohort = Pipeline::new(settings)?.cohort(&simulated.cells)?;
                let pcs = Pipeline::new(&Settings::published())?.features(&cohort)?;
                discover_both(&cohort, &pcs, settings, design.seed, |discovery| {
                    measure(&simulated, discovery)
                })?
            };
            Ok((default, published))
        };
        let (default, published) = (0..count)
            .into_par_iter()
            .with_max_len(1)
            .map(cohort)
            .collect::<Outcome<(Vec<T>, Vec<T>)>>()?;
        Ok([default, published])
    }
}

/// Measures the default and the published search on the same PCs. There is no search where too
/// little is left to fit.
fn discover_both<T>(
    cohort: &Cohort<'_>,
    pcs: &[Features],
    settings: &Settings,
    seed: Seed,
    measure: impl Fn(Option<&Discovery<'_>>) -> Outcome<T>,
) -> Outcome<[T; 2]> {
    let run = |preset, features: &[Features]| {
        let mut settings = settings.clone();
        (settings.preset, settings.seed) = (preset, seed.named("fit"));
        let pipeline = Pipeline::new(&settings)?;
        match pipeline.views(cohort, features) {
            Err(Error::TooFewTypes { .. } | Error::TooFewUnits { .. }) => measure(None),
            views => measure(Some(&pipeline.discover(&views?)?)),
        }
    };
    let rotated = pcs.iter().cloned().map(Features::rotated).collect::<Result<Vec<_>, _>>()?;
    Ok([run(Preset::Default, &rotated)?, run(Preset::Published, pcs)?])
}

fn fit(discovery: Option<&Discovery<'_>>) -> Outcome<Option<Fit>> {
    let Some(discovery) = discovery else { return Ok(None) };
    let mut rules = Rules::default();
    rules.resampling.halves = 0;
    Ok(Some(Fit::new(discovery, &rules, &Swaps::default())?))
}

fn settings(programs: usize) -> Settings {
    let mut settings = Settings::default();
    settings.programs = programs;
    settings
}

fn design(change: impl FnOnce(&mut Simulation)) -> Simulation {
    let mut design = Simulation::default();
    change(&mut design);
    design
}

fn main() -> Outcome {
    let arguments = Arguments::parse();
    null::run(&arguments)?;
    spelling::run(&arguments)?;
    recovery::run(&arguments)?;
    checks::run(&arguments)
}
