//! Accuracy, coverage and edge calls of DIISCO on ordinary studies, on real series and on the paper's simulation.

mod paper;
mod real;
mod scenarios;

use clap::Parser;
use mcp_benches::Outcome;
use mcp_suite::{
    Seed,
    diisco::{Inference, Response, Settings},
};

#[derive(Parser)]
struct Arguments {
    /// The rows to run, by the start of their names; all if none is given
    rows: Vec<String>,
    /// Tables per row
    #[arg(long, default_value_t = 200)]
    runs: usize,
    /// The root of all seeds. Defaults were chosen on 1; the documentation reports 2027
    #[arg(long, default_value_t = 2027)]
    seed: u64,
}

impl Arguments {
    fn wants(&self, row: &str) -> bool {
        mcp_benches::wants(&self.rows, row)
    }
}

/// The default settings but for the inference and the grid, on which the tests do not depend.
fn for_tests(seed: Seed, response: Response) -> Settings {
    let mut settings = Settings::default();
    settings.seed = seed;
    settings.response = response;
    settings.inference = Some(Inference::PerEdge);
    settings.grid = 0;
    settings
}

fn main() -> Outcome {
    let arguments = Arguments::parse();
    scenarios::run(&arguments)?;
    real::run(&arguments)?;
    paper::run(&arguments)
}
