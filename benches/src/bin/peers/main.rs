//! Times this library beside other tools, on the same inputs, and prints the ratios.

mod arrays;
mod dialogue;
mod diisco;
mod mixed;

use std::path::PathBuf;

use clap::Parser;
use mcp_benches::Outcome;

#[derive(Parser)]
struct Arguments {
    /// Any of: small, kang, wide, deep, medium, large, tall, broad, tissue-CELLS, mixed, diisco; all if none is given
    rows: Vec<String>,
    /// Runs of ours and of MOFA; the median is shown. The slower peers run once
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// Leaves out scanpy, and with it the comparison from file to report
    #[arg(long)]
    no_scanpy: bool,
    /// Also runs pertpy, which takes minutes
    #[arg(long)]
    pertpy: bool,
    /// Keeps the exported inputs in this folder, and reuses those that are there
    #[arg(long)]
    keep: Option<PathBuf>,
    /// Times one exported input in this process: FOLDER csc|csr|cells|file
    #[arg(long, num_args = 2, hide = true)]
    only: Vec<String>,
    /// Exports one input in this process: NAME FOLDER
    #[arg(long, num_args = 2, hide = true)]
    export: Vec<String>,
}

fn main() -> Outcome {
    let arguments = Arguments::parse();
    if let [folder, way] = &arguments.only[..] {
        return dialogue::time_ours(folder.as_ref(), way);
    }
    if let [name, folder] = &arguments.export[..] {
        return dialogue::export(name, folder.as_ref());
    }
    let scratch = tempfile::tempdir()?;
    let root = arguments.keep.as_deref().unwrap_or(scratch.path());
    let usual =
        ["small", "kang", "wide", "large", "tissue-100000", "mixed", "diisco"].map(String::from);
    let slow = dialogue::Slow { scanpy: !arguments.no_scanpy, pertpy: arguments.pertpy };
    for name in if arguments.rows.is_empty() { &usual[..] } else { &arguments.rows } {
        match name.as_str() {
            "mixed" => mixed::run()?,
            "diisco" => diisco::run()?,
            _ => dialogue::compare(name, &root.join(name), arguments.runs, slow)?,
        }
    }
    Ok(())
}
