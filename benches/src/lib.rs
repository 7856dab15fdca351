//! What the benchmarks and studies share.

pub mod inputs;

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use mcp_suite::{
    Cells,
    core::stats,
    dialogue::{self, Fit, NicheSettings, Program, Settings},
};

/// A result whose error is only ever printed.
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A file under the folder of public data that `MCP_DATA` names, if that is set.
pub fn data(path: &str) -> Option<PathBuf> {
    option_env!("MCP_DATA_FOLDER").map(|root| Path::new(root).join(path))
}

/// The six main cell types of the MERFISH data.
pub const MAIN_TYPES: [&str; 6] =
    ["Excitatory", "Inhibitory", "Astrocyte", "Oligodendrocyte", "Endothelial", "Microglia"];

/// The MERFISH slices if the public data are there, with settings for the main types in 75 micrometre niches.
pub fn merfish() -> Outcome<Option<(Cells<'static>, Settings)>> {
    let Some(path) = data("data/spatial/merfish.h5ad") else { return Ok(None) };
    let mut settings = Settings::default();
    settings.niches = Some(NicheSettings::diameter(75.0));
    settings.merge.insert("Oligodendrocyte".into(), vec!["OD Mature".into(), "OD Immature".into()]);
    settings.cell_types = MAIN_TYPES.map(Into::into).into();
    Ok(Some((dialogue::read(path, &settings)?, settings)))
}

/// The mean over a program's members of their standardised sample scores.
pub fn sample_scores(fit: &Fit, program: &Program) -> Outcome<Vec<f64>> {
    let mut all = vec![Vec::new(); fit.scores().units().levels().len()];
    for part in program.parts.iter().filter(|part| part.is_scored()) {
        let means = fit.scores().unit_means(&program.name, &part.cell_type)?;
        let (centre, sd) = stats::mean_and_sd(&Vec::from_iter(
            means.iter().copied().filter(|mean| !mean.is_nan()),
        ));
        for (scores, mean) in all.iter_mut().zip(means).filter(|(_, mean)| !mean.is_nan()) {
            scores.push((mean - centre) / sd);
        }
    }
    Ok(all.iter().map(|scores| if scores.is_empty() { 0.0 } else { stats::mean(scores) }).collect())
}

/// A file under `benches/peers`.
pub fn peer(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(path)
}

/// Writes tables for a peer to read.
pub fn write_tables(folder: impl AsRef<Path>, tables: &[mcp_suite::Table<'_>]) -> Outcome {
    let mut output = mcp_suite::io::Output::new(folder.as_ref())?;
    output.tables(tables)?;
    Ok(output.commit()?)
}

/// Runs a command that prints numbers, and returns them.
pub fn numbers_from(command: &mut Command) -> Outcome<Vec<f64>> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    if !output.status.success() {
        return Err(
            format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)).into()
        );
    }
    Ok(String::from_utf8(output.stdout)?
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<_, _>>()?)
}

/// The median seconds of `runs` calls.
pub fn seconds<T>(runs: usize, mut work: impl FnMut() -> Outcome<T>) -> Outcome<f64> {
    let mut time = |_| {
        let start = Instant::now();
        std::hint::black_box(work()?);
        Ok(start.elapsed().as_secs_f64())
    };
    let mut times = (0..runs).map(&mut time).collect::<Outcome<Vec<_>>>()?;
    Ok(stats::quantile(&mut times, 0.5))
}

/// This process's peak resident megabytes, on Linux.
pub fn peak_megabytes() -> Outcome<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(peak.trim().trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

/// Whether a row was asked for, by the start of its name. Asking for none means all.
pub fn wants(starts: &[String], row: &str) -> bool {
    starts.is_empty() || starts.iter().any(|start| row.starts_with(start))
}

/// The share of true outcomes as a percentage, with its 95% Wilson interval.
pub fn rate(outcomes: impl IntoIterator<Item = bool>) -> String {
    let (hits, total) = outcomes
        .into_iter()
        .fold((0.0, 0.0), |(hits, total), hit| (hits + f64::from(hit), total + 1.0));
    let z_squared = 1.96f64 * 1.96;
    let centre = (hits + z_squared / 2.0) / (total + z_squared);
    let half = (z_squared * (hits * (total - hits) / total + z_squared / 4.0)).sqrt()
        / (total + z_squared);
    format!(
        "{:.1}% ({:.1} to {:.1})",
        100.0 * hits / total,
        100.0 * (centre - half).max(0.0),
        100.0 * (centre + half)
    )
}

/// A command that runs a script under `benches/peers` with the interpreter that `PYTHON` names.
pub fn python(script: &str) -> Command {
    let mut command = Command::new(std::env::var_os("PYTHON").unwrap_or_else(|| "python3".into()));
    command.arg(peer(script));
    command
}

/// A command that builds and runs a Rust peer under `benches/peers`.
pub fn rust_peer(name: &str) -> Command {
    let mut command = Command::new("cargo");
    command
        .args(["run", "--quiet", "--release", "--manifest-path"])
        .arg(peer(name).join("Cargo.toml"));
    command
}

/// Compiles the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/dialogue.md")]
#[doc = include_str!("../../docs/diisco.md")]
#[doc = include_str!("../../docs/spatial.md")]
#[doc = include_str!("../../docs/extending.md")]
#[doc = include_str!("../../docs/formats.md")]
struct Manual;
