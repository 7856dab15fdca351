//! What both example programs need: shared arguments, a progress bar and an exit status.

use std::{
    fmt::Display,
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mcp_suite::{
    Monitor,
    core::LigandReceptor,
    io::{CellFile, Output, PairFile},
};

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

/// Puts the input's name before an error.
pub fn about<E: Display>(input: &Option<PathBuf>) -> impl Fn(E) -> String {
    move |error| {
        input.as_ref().map_or(error.to_string(), |path| format!("{}: {error}", path.display()))
    }
}

#[derive(clap::Args)]
#[group(id = "common")]
pub struct Arguments {
    /// A table of the cells' barcodes and labels, for an input that has none
    #[arg(long, requires = "input")]
    cells: Option<PathBuf>,
    /// A table with a row for each sample, whose columns the cells get
    #[arg(long, requires = "input")]
    samples: Option<PathBuf>,
    /// A TOML file of settings; the guides in docs/ list them
    #[arg(long)]
    settings: Option<PathBuf>,
    /// A table of ligand-receptor pairs, or CellPhoneDB's folder
    #[arg(long)]
    pairs: Option<PathBuf>,
    /// The columns of the pairs' genes, if they are not recognised
    #[arg(long, requires = "pairs", num_args = 2, value_names = ["LIGAND", "RECEPTOR"])]
    pair_columns: Vec<String>,
    /// Keeps the pairs of one resource, in a table of several
    #[arg(long, requires = "pairs")]
    resource: Option<String>,
}

impl Arguments {
    /// The settings in the TOML file, or else the usual ones.
    pub fn settings<S: serde::de::DeserializeOwned>(&self, usual: S) -> Outcome<S> {
        let Some(path) = &self.settings else { return Ok(usual) };
        let read = || -> Outcome<S> { Ok(toml::from_str(&std::fs::read_to_string(path)?)?) };
        Ok(read()
            .map_err(|error| about(&self.settings)(error.to_string().trim_end().to_owned()))?)
    }

    pub fn with_tables(&self, file: CellFile) -> CellFile {
        self.samples
            .iter()
            .fold(self.cells.iter().fold(file, CellFile::cell_table), CellFile::sample_table)
    }

    pub fn pairs(&self) -> Outcome<Option<Vec<LigandReceptor>>> {
        let Some(path) = &self.pairs else { return Ok(None) };
        let file = self.resource.iter().fold(PairFile::new(path), PairFile::resource);
        Ok(Some(
            self.pair_columns
                .chunks(2)
                .fold(file, |file, names| file.columns(&names[0], &names[1]))
                .read()?,
        ))
    }

    /// The output folder, in which no input is replaced.
    pub fn output(&self, folder: &Path, inputs: &[&Option<PathBuf>]) -> Outcome<Output> {
        let mut output = Output::new(folder)?;
        inputs
            .iter()
            .copied()
            .chain([&self.cells, &self.samples, &self.settings, &self.pairs])
            .flatten()
            .for_each(|input| output.protect(input));
        Ok(output)
    }
}

/// Shows progress on a terminal, and clears it when dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Outcome<Self> {
        let style = ProgressStyle::with_template("{msg:32} {wide_bar} {pos}/{len}")?;
        Ok(Self(ProgressBar::new(1).with_style(style).with_finish(ProgressFinish::AndClear)))
    }

    /// Clears the bar, and prints the summary.
    pub fn finish(&self, summary: &impl Display, folder: &Path) {
        self.0.finish_and_clear();
        // The results are saved, so a closed pipe (as after `| head`) is no failure.
        let _ = writeln!(
            std::io::stdout(),
            "{summary}\nThe results are in {}; start with report.html",
            folder.display()
        );
    }
}

impl Monitor for Bar {
    fn progress(&self, stage: &str, done: usize, total: usize) {
        self.0.set_message(stage.to_owned());
        self.0.set_length(total as u64);
        self.0.set_position(done as u64);
    }
}
