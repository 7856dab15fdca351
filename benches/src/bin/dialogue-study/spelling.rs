//! Null cohorts whose design is stored as users store it.

use mcp_benches::{Outcome, rate};
use mcp_suite::{
    Cells, Matrix, Seed,
    core::{Annotations, stats},
    dialogue,
    expr::simulate::Simulation,
};
use rayon::prelude::*;

use crate::{Arguments, design, settings};

/// A cohort's values and columns.
struct Stored {
    rows: Vec<Vec<f32>>,
    columns: Annotations,
}

pub fn run(arguments: &Arguments) -> Outcome {
    type Design = (&'static str, fn(&mut Simulation), fn(&mut Stored) -> Outcome);
    let designs: [Design; _] = [
        ("stored: donors as `donor_id`", |design| design.samples_per_donor = 4, rename_donors),
        ("stored: a declared batch coded 1 to 6", |design| design.batches = 6, number_batches),
        ("stored: an undeclared `batch`", |design| design.batches = 6, |_| Ok(())),
        ("stored: z-scores with `total_counts`", |_| {}, z_score),
    ];
    println!("\n| Cohorts that report a program | Default |\n| --- | --- |");
    for (row, change, store) in designs.into_iter().filter(|(row, ..)| arguments.wants(row)) {
        let reports = |index: usize| -> Outcome<bool> {
            let mut design = design(change);
            (design.programs, design.seed) =
                (Vec::new(), Seed(arguments.seed).named(row).nth(index));
            let cells = design.run()?.cells;
            let mut stored = Stored {
                rows: vec![vec![0.0; design.genes]; cells.len()],
                columns: cells.annotations().clone(),
            };
            cells
                .expression()
                .block(0..cells.len())?
                .for_each(Some, |cell, gene, value| stored.rows[cell][gene] = value);
            store(&mut stored)?;
            let mut settings = settings(1);
            settings.covariates.extend(stored.columns.resolve("chip").map(Into::into));
            let matrix = Matrix::dense(cells.len(), design.genes, stored.rows.concat())?;
            let cells = Cells::new(matrix, cells.genes())?.with_annotations(stored.columns)?;
            Ok(!dialogue::fit(&cells, &settings)?.programs().is_empty())
        };
        let all =
            (0..arguments.cohorts).into_par_iter().map(reports).collect::<Outcome<Vec<_>>>()?;
        println!("| {row} | {} |", rate(all));
    }
    Ok(())
}

fn rename_donors(Stored { columns, .. }: &mut Stored) -> Outcome {
    columns.insert("donor_id", columns.column("donor")?.clone())?;
    columns.remove("donor");
    Ok(())
}

fn number_batches(Stored { columns, .. }: &mut Stored) -> Outcome {
    let numbers: Vec<f64> =
        columns.factor("batch")?.codes().flatten().map(|code| code as f64 + 1.0).collect();
    columns.insert("chip", numbers)?;
    columns.remove("batch");
    Ok(())
}

/// As scanpy's normalize_total, log1p and scale.
fn z_score(Stored { rows, columns }: &mut Stored) -> Outcome {
    let totals: Vec<f64> = rows.iter().map(|row| row.iter().sum::<f32>().into()).collect();
    for gene in 0..rows[0].len() {
        let normalised = rows
            .iter()
            .zip(&totals)
            .map(|(row, total)| (1e4 * f64::from(row[gene]) / total).ln_1p());
        let mut values: Vec<f64> = normalised.collect();
        stats::standardise(&mut values);
        for (row, value) in rows.iter_mut().zip(values) {
            row[gene] = value.min(10.0) as f32;
        }
    }
    Ok(columns.insert("total_counts", totals)?)
}
