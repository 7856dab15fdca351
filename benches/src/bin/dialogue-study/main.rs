//! Error rates and power of DIALOGUE on simulated cohorts, and on programs planted in real ones.

mod checks;
mod findings;
mod hard;
mod null;
mod recovery;
mod spelling;

use clap::Parser;
use mcp_benches::Outcome;
use mcp_suite::{
    Seed,
    dialogue::{Discovery, Error, Fit, Pipeline, Preset, Settings},
    expr::simulate::{Simulated, Simulation},
    programs::Rules,
    programs::Swaps,
};
use rayon::prelude::*;

#[derive(Parser)]
struct Arguments {
    /// The rows to run, by the start of their names; all if none is given
    rows: Vec<String>,
    /// Cohorts per null design
    #[arg(long, default_value_t = 500)]
    null_cohorts: usize,
    /// Cohorts per design with programs
    #[arg(long, default_value_t = 200)]
    cohorts: usize,
    /// Cohorts per design of which only the power is measured
    #[arg(long, default_value_t = 20)]
    power_cohorts: usize,
    /// Cohorts per rough or planted design
    #[arg(long, default_value_t = 50)]
    hard_cohorts: usize,
    /// Runs the published method on the plain simulator, in place of the default
    #[arg(long)]
    published: bool,
    /// Also runs MOFA and Tucker on those, with the interpreter that PYTHON names
    #[arg(long)]
    peers: bool,
    /// The root of all seeds. Defaults were chosen on 1; the documentation reports 2027
    #[arg(long, default_value_t = 2027)]
    seed: u64,
}

impl Arguments {
    fn wants(&self, row: &str) -> bool {
        mcp_benches::wants(&self.rows, row)
    }

    /// Measures `count` cohorts of one design, in parallel. There is no search where too little is left to fit.
    fn simulate<T: Send>(
        &self,
        row: &str,
        count: usize,
        design: &Simulation,
        settings: &Settings,
        measure: impl Fn(&Simulated, Option<&Discovery<'_>>) -> Outcome<T> + Sync,
    ) -> Outcome<Vec<T>> {
        let cohort = |index| {
            let (mut design, mut settings) = (design.clone(), settings.clone());
            design.seed = Seed(self.seed).named(row).nth(index);
            let simulated = design.run()?;
            settings.seed = design.seed.named("fit");
            if self.published {
                settings.preset = Preset::Published;
            }
            let pipeline = Pipeline::new(&settings)?;
            let cohort = pipeline.cohort(&simulated.cells)?;
            match pipeline.views(&cohort, &pipeline.features(&cohort)?) {
                Err(Error::TooFewTypes { .. } | Error::TooFewUnits { .. }) => {
                    measure(&simulated, None)
                }
                views => measure(&simulated, Some(&pipeline.discover(&views?)?)),
            }
        };
        (0..count).into_par_iter().with_max_len(1).map(cohort).collect()
    }

    fn fit(&self, discovery: Option<&Discovery<'_>>) -> Outcome<Option<Fit>> {
        let Some(discovery) = discovery else { return Ok(None) };
        let mut rules = if self.published { Rules::published() } else { Rules::default() };
        rules.resampling.halves = 0;
        Ok(Some(Fit::new(discovery, &rules, &Swaps::default())?))
    }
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
    hard::run(&arguments)?;
    findings::run(&arguments)?;
    checks::run(&arguments)
}
