//! Error rates and power of DIALOGUE on simulated cohorts, with `published` beside the default.

mod null;
mod recovery;

use clap::Parser;
use mcp_benches::Outcome;
use mcp_suite::{
    Cells, Seed,
    dialogue::{Error, FeatureKind, Fit, Pipeline, Preset, Settings},
    expr::simulate::{Simulated, Simulation},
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
    /// The root of all seeds. Defaults were chosen on 1; the documentation reports 2027
    #[arg(long, default_value_t = 2027)]
    seed: u64,
}

impl Arguments {
    fn wants(&self, row: &str) -> bool {
        self.rows.is_empty() || self.rows.iter().any(|start| row.starts_with(start))
    }

    /// Measures `count` cohorts of one design, in parallel. The result is by preset, then by cohort.
    fn simulate<T: Send>(
        &self,
        row: &str,
        count: usize,
        design: &Simulation,
        settings: &Settings,
        measure: impl Fn(&Simulated, Option<&Fit>) -> T + Sync,
    ) -> Outcome<[Vec<T>; 2]> {
        let cohort = |index| {
            let mut design = design.clone();
            design.seed = Seed(self.seed).named(row).nth(index);
            let simulated = design.run()?;
            let [default, published] = fit_both(&simulated.cells, settings, design.seed)?
                .map(|fit| measure(&simulated, fit.as_ref()));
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

/// The default and the published fit, on the same PCs. `None` where too little is left to fit.
fn fit_both(cells: &Cells<'_>, settings: &Settings, seed: Seed) -> Outcome<[Option<Fit>; 2]> {
    let cohort = Pipeline::new(settings)?.cohort(cells)?;
    let pcs = Pipeline::new(&Settings::published())?.features(&cohort)?;
    let fit = |preset| -> Outcome<Option<Fit>> {
        let rotate = preset == Preset::Default && settings.features != Some(FeatureKind::Pcs);
        let features = pcs
            .iter()
            .cloned()
            .map(|pcs| if rotate { pcs.rotated() } else { Ok(pcs) })
            .collect::<Result<Vec<_>, _>>()?;
        let mut settings = settings.clone();
        (settings.preset, settings.seed) = (preset, seed.named("fit"));
        let pipeline = Pipeline::new(&settings)?;
        match pipeline.views(&cohort, &features) {
            Err(Error::TooFewTypes { .. } | Error::TooFewUnits { .. }) => Ok(None),
            views => Ok(Some(pipeline.signatures(&pipeline.discover(&views?)?)?)),
        }
    };
    Ok([fit(Preset::Default)?, fit(Preset::Published)?])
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
    recovery::run(&arguments)
}
