//! Times batched mixed models beside lmerTest, and single ones beside mixeff-rs, all on one thread.

use std::process::Command;

use mcp_benches::{Outcome, numbers_from, peer, rust_peer, seconds};
use mcp_suite::{
    Factor, Seed, Table,
    core::rand::RngExt,
    mixed::{Criterion, Model},
};

/// The most candidate genes of a program in one cell type, which is what one batch serves.
const GENES: usize = 500;
const PEER_GENES: usize = 30;
/// Lanes cross the samples; donors hold two samples each.
const LANES: usize = 20;

pub fn run() -> Outcome {
    println!(
        "| Cells, samples | Model | Peer | Peer per fit | Ours per fit | Ratio | Largest difference |\n|{}",
        " --- |".repeat(7)
    );
    [(1300, 16), (1500, 30), (20_000, 60)]
        .into_iter()
        .try_for_each(|(cells, samples)| compare(cells, samples))
}

fn compare(cells: usize, samples: usize) -> Outcome {
    let mut rng = Seed(1).rng();
    let mut noise =
        |count: usize| (0..count).map(|_| rng.random::<f64>() - 0.5).collect::<Vec<_>>();
    let sample: Vec<usize> =
        noise(cells).iter().map(|u| ((u + 0.5).powf(1.3) * samples as f64) as usize).collect();
    let (activity, other, quality, donors, lanes) =
        (noise(samples), noise(samples), noise(cells), noise(samples), noise(LANES));
    let score: Vec<f64> = noise(cells)
        .iter()
        .enumerate()
        .map(|(cell, error)| {
            activity[sample[cell]] + donors[sample[cell] / 2] + lanes[cell % LANES] + error
        })
        .collect();
    let genes: Vec<Vec<f64>> = (0..GENES)
        .map(|_| {
            noise(samples).iter().zip(&activity).map(|(error, signal)| signal + error).collect()
        })
        .collect();
    let group = |which: usize, cell: usize| [sample[cell], sample[cell] / 2, cell % LANES][which];
    let [by_sample, by_donor, by_lane] = [0, 1, 2].map(|which| {
        Factor::from_labels((0..cells).map(|cell| format!("{:03}", group(which, cell))))
    });
    let per_cell = |values: &[f64]| sample.iter().map(|&unit| values[unit]).collect::<Vec<_>>();
    let base = || {
        Model::new(&score[..])?
            .fixed("quality", quality.clone())?
            .fixed("other", per_cell(&other))?
            .random("sample", by_sample.clone())
    };

    let header = ["score", "quality", "other", "sample", "donor", "lane"]
        .map(String::from)
        .into_iter()
        .chain((0..PEER_GENES).map(|gene| format!("gene{gene}")));
    let table = Table::from_fn("cells", header.collect(), cells, |cell, column| match column {
        0..3 => [score[cell], quality[cell], other[sample[cell]]][column].into(),
        3..6 => group(column - 3, cell).into(),
        _ => genes[column - 6][sample[cell]].into(),
    });
    let folder = tempfile::tempdir()?;
    mcp_benches::write_tables(folder.path(), &[table])?;
    let file = folder.path().join("cells.csv");
    let row = |model: &str, peer: &str, theirs: Vec<f64>, ours: f64, estimates: Vec<f64>| {
        let difference =
            estimates.iter().zip(&theirs[1..]).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        println!(
            "| {cells}, {samples} | {model} | {peer} | {:.2} ms | {:.1} µs | {:.0}x | {difference:.0e} |",
            theirs[0] * 1e3,
            ours * 1e6,
            theirs[0] / ours
        );
    };

    let batched = || -> Outcome<Vec<f64>> {
        let batch = base()?.batch("sample")?;
        genes.iter().map(|gene| Ok(batch.test(gene)?.ok_or("no test")?.test.estimate)).collect()
    };
    row(
        "batch",
        "lmerTest",
        numbers_from(Command::new("Rscript").arg(peer("lmertest.R")).arg(&file))?,
        seconds(21, batched)? / GENES as f64,
        batched()?,
    );

    for (name, second) in [
        ("one factor", None),
        ("nested", Some(("donor", by_donor))),
        ("crossed", Some(("lane", by_lane))),
    ] {
        let single = || -> Outcome<Vec<f64>> {
            let model = second
                .iter()
                .try_fold(base()?, |model, (name, groups)| model.random(name, groups.clone()))?;
            Ok(vec![
                model
                    .fixed("gene", per_cell(&genes[0]))?
                    .fit(Criterion::Reml)?
                    .coefficient("gene")?
                    .estimate,
            ])
        };
        let formula = second.iter().fold(
            "score ~ 1 + quality + other + gene0 + (1 | sample)".to_owned(),
            |formula, (name, _)| format!("{formula} + (1 | {name})"),
        );
        row(
            name,
            "mixeff-rs",
            numbers_from(rust_peer("mixeff").arg(&file).arg(formula))?,
            seconds(21, single)?,
            single()?,
        );
    }
    Ok(())
}
