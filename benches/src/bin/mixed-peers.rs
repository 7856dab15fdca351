//! Times batched mixed models beside lmerTest, both on one thread.

use std::process::Command;

use mcp_benches::{Outcome, numbers_from, peer, seconds};
use mcp_suite::{Factor, Seed, Table, core::rand::RngExt, mixed::Model};

/// The most candidate genes of a program in one cell type, which is what one batch serves.
const GENES: usize = 500;
const PEER_GENES: usize = 30;

fn main() -> Outcome {
    println!(
        "| Cells, samples | lmerTest per fit | Ours per fit | Ratio | Largest difference |\n| --- | --- | --- | --- | --- |"
    );
    for (cells, samples) in [(1300, 16), (1500, 30), (20_000, 60)] {
        let mut rng = Seed(1).rng();
        let mut noise =
            |count: usize| (0..count).map(|_| rng.random::<f64>() - 0.5).collect::<Vec<_>>();
        let sample: Vec<usize> =
            noise(cells).iter().map(|u| ((u + 0.5).powf(1.3) * samples as f64) as usize).collect();
        let (activity, other, quality) = (noise(samples), noise(samples), noise(cells));
        let score: Vec<f64> =
            noise(cells).iter().zip(&sample).map(|(error, &unit)| activity[unit] + error).collect();
        let gene = |_| {
            noise(samples).iter().zip(&activity).map(|(error, signal)| signal + error).collect()
        };
        let genes: Vec<Vec<f64>> = (0..GENES).map(gene).collect();
        let groups = Factor::from_labels(sample.iter().map(|unit| format!("{unit:03}")));

        let fit_all = || -> Outcome<Vec<f64>> {
            let model = Model::new(&score[..])?
                .fixed("quality", quality.clone())?
                .fixed("other", sample.iter().map(|&unit| other[unit]).collect::<Vec<_>>())?;
            let batch = model.random("sample", groups.clone())?.batch("sample")?;
            genes.iter().map(|gene| Ok(batch.test(gene)?.ok_or("no test")?.test.estimate)).collect()
        };
        let ours = seconds(21, fit_all)? / GENES as f64;

        let header = ["score", "quality", "other", "sample"]
            .map(String::from)
            .into_iter()
            .chain((0..PEER_GENES).map(|gene| format!("gene{gene}")));
        let table = Table::from_fn("cells", header.collect(), cells, |cell, column| match column {
            0..4 => [score[cell], quality[cell], other[sample[cell]], sample[cell] as f64][column]
                .into(),
            _ => genes[column - 4][sample[cell]].into(),
        });
        let folder = tempfile::tempdir()?;
        mcp_suite::io::write_tables(folder.path(), &[table])?;
        let theirs = numbers_from(
            Command::new("Rscript").arg(peer("lmertest.R")).arg(folder.path().join("cells.csv")),
        )?;
        let difference =
            fit_all()?.iter().zip(&theirs[1..]).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        println!(
            "| {cells}, {samples} | {:.1} ms | {:.1} µs | {:.0}x | {difference:.0e} |",
            theirs[0] * 1e3,
            ours * 1e6,
            theirs[0] / ours
        );
    }
    Ok(())
}
