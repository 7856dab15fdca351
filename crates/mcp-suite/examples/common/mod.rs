//! What both example programs need: a settings file, a progress bar and an exit status.

use std::{fmt::Display, io::Write, path::Path, process::ExitCode};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mcp_suite::{Monitor, Table};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Runs a program. Any error, a wrong argument included, is one message and status 1.
pub fn main<A: clap::Parser>(run: impl FnOnce(A) -> Outcome) -> ExitCode {
    match A::try_parse().map(run) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
        Err(usage) => {
            let _ = usage.print();
            ExitCode::from(u8::from(usage.use_stderr()))
        }
    }
}

/// The settings in a TOML file, or the defaults.
pub fn settings<S: serde::de::DeserializeOwned + Default>(path: Option<&Path>) -> Outcome<S> {
    let Some(path) = path else { return Ok(S::default()) };
    let read = || -> Outcome<S> { Ok(toml::from_str(&std::fs::read_to_string(path)?)?) };
    read().map_err(|error| format!("{}: {}", path.display(), error.to_string().trim_end()).into())
}

/// Writes the tables, then prints the summary.
pub fn finish(summary: &impl Display, tables: &[Table<'_>], folder: &Path) -> Outcome {
    mcp_suite::io::write_tables(folder, tables)?;
    // The results are saved, so a closed pipe (as after `| head`) is no failure.
    let _ = writeln!(std::io::stdout(), "{summary}\nThe tables are in {}", folder.display());
    Ok(())
}

/// Shows progress on a terminal, and clears it when dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Outcome<Self> {
        let style = ProgressStyle::with_template("{msg:32} {wide_bar} {pos}/{len}")?;
        Ok(Self(ProgressBar::new(1).with_style(style).with_finish(ProgressFinish::AndClear)))
    }
}

impl Monitor for Bar {
    fn progress(&self, stage: &str, done: usize, total: usize) {
        self.0.set_message(stage.to_owned());
        self.0.set_length(total as u64);
        self.0.set_position(done as u64);
    }
}
