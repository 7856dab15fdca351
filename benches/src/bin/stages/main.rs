//! Times every stage of both pipelines, and every reader, writer and figure, with peak memory.
//!
//! Each input runs in a process of its own, which prints a line per stage. This one makes the table.

mod dialogue;
mod diisco;
mod files;
mod machine;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    process::{Command, Stdio},
    time::Instant,
};

use clap::Parser;
use mcp_benches::{Outcome, peak_megabytes};
use mcp_suite::Table;

#[derive(Parser)]
struct Arguments {
    /// Any of: small, usual, large (all stages); any other in `inputs.rs` (the fit of DIALOGUE;
    /// the atlases from disk); series-TYPES-TIMES[-SUBJECTS] (the fit of DIISCO); machine (its limits)
    #[arg(default_values = ["small", "usual", "large"])]
    inputs: Vec<String>,
    /// Also runs each input on one thread, shows the gain, and checks that the results are identical
    #[arg(long)]
    threads: bool,
    /// Keeps the input files in this folder, and reuses those that are there. The atlas takes 10 GB
    #[arg(long)]
    keep: Option<PathBuf>,
    /// Runs the one input in this process
    #[arg(long, hide = true)]
    here: bool,
}

/// Runs one stage, and prints its name, seconds and peak megabytes.
fn stage<T, E: Into<Box<dyn std::error::Error + Send + Sync>>>(
    name: &str,
    work: impl FnOnce() -> Result<T, E>,
) -> Outcome<T> {
    // Linux resets the peak to what is resident now.
    std::fs::write("/proc/self/clear_refs", "5")?;
    let start = Instant::now();
    let value = std::hint::black_box(work().map_err(Into::into)?);
    println!("{name}\t{}\t{:.0}", start.elapsed().as_secs_f64(), peak_megabytes()?);
    Ok(value)
}

/// The same, for what cannot fail.
fn sure_stage<T>(name: &str, work: impl FnOnce() -> T) -> Outcome<T> {
    stage(name, || Outcome::Ok(work()))
}

/// Prints a hash of every digit of some results, as a line without a tab.
fn print_digest(tables: &[Table<'_>]) {
    let mut hasher = DefaultHasher::new();
    tables
        .iter()
        .flat_map(Table::rows)
        .flatten()
        .for_each(|value| value.to_string().hash(&mut hasher));
    println!("{:x}", hasher.finish());
}

/// What one process printed.
#[derive(Default)]
struct Run {
    stages: Vec<(String, f64, String)>,
    digests: Vec<String>,
}

impl Run {
    fn of(command: &mut Command) -> Outcome<Self> {
        let (output, mut run) = (command.stderr(Stdio::inherit()).output()?, Self::default());
        output.status.success().then_some(()).ok_or("a stage failed")?;
        for line in String::from_utf8(output.stdout)?.lines() {
            match Vec::from_iter(line.split('\t'))[..] {
                [name, seconds, peak] => {
                    run.stages.push((name.into(), seconds.parse()?, peak.into()))
                }
                _ => run.digests.push(line.into()),
            }
        }
        Ok(run)
    }
}

fn main() -> Outcome {
    let (arguments, scratch) = (Arguments::parse(), tempfile::tempdir()?);
    let folder = arguments.keep.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(folder)?;
    if arguments.here {
        let name = &arguments.inputs[0];
        return match ["small", "usual", "large"].iter().position(|size| size == name) {
            Some(size) => {
                dialogue::everything(name, folder).and_then(|()| diisco::everything(size, folder))
            }
            None if name == "machine" => machine::limits(),
            None if name.starts_with("series-") => diisco::fit_only(name),
            None => dialogue::fit_only(name, folder),
        };
    }
    let mut rows: Vec<(String, Vec<String>)> = Vec::new();
    for (column, input) in arguments.inputs.iter().enumerate() {
        let mut command = Command::new(std::env::current_exe()?);
        let run = Run::of(command.args(["--here", input, "--keep"]).arg(folder))?;
        let alone = arguments
            .threads
            .then(|| Run::of(command.env("RAYON_NUM_THREADS", "1")))
            .transpose()?;
        if alone.as_ref().is_some_and(|alone| alone.digests != run.digests) {
            return Err(format!("{input}: one thread gives other results").into());
        }
        for (at, (name, seconds, peak)) in run.stages.iter().enumerate() {
            let gain = alone
                .as_ref()
                .map_or(String::new(), |alone| format!(", {:.2}x", alone.stages[at].1 / seconds));
            let row = rows.iter().position(|row| row.0 == *name).unwrap_or(rows.len());
            rows.extend(
                (row == rows.len())
                    .then(|| (name.clone(), vec![String::new(); arguments.inputs.len()])),
            );
            rows[row].1[column] = format!("{seconds:.3} s, {peak} MB{gain}");
        }
    }
    println!(
        "| Stage | {} |\n|{}",
        arguments.inputs.join(" | "),
        " --- |".repeat(arguments.inputs.len() + 1)
    );
    rows.iter().for_each(|(name, cells)| println!("| {name} | {} |", cells.join(" | ")));
    Ok(())
}
