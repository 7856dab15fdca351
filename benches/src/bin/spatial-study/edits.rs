//! Faults and labels that are added to a simulated tissue.

use std::f64::consts::TAU;

use mcp_benches::Outcome;
use mcp_suite::{Cells, Factor, Matrix, Seed, core::rand::RngExt, spatial::Tissue};

fn labels(cells: &Cells<'_>, column: &str) -> Outcome<Factor> {
    Ok(cells.annotations().factor(column)?.into_owned())
}

pub fn none(cells: Cells<'static>, _: Seed) -> Outcome<Cells<'static>> {
    Ok(cells)
}

pub fn far_off_cell(cells: Cells<'static>, _: Seed) -> Outcome<Cells<'static>> {
    let mut positions = cells.embedding("spatial")?.clone();
    positions[(0, 0)] = 9_999_999.0;
    Ok(cells.with_embedding("spatial", positions)?)
}

/// Lays the slides side by side, well apart, and calls them one.
pub fn one_slide(cells: Cells<'static>, _: Seed) -> Outcome<Cells<'static>> {
    let mut positions = cells.embedding("spatial")?.clone();
    for (cell, slide) in labels(&cells, "sample")?.codes().flatten().enumerate() {
        positions[(cell, 0)] += 7000.0 * slide as f64;
    }
    let slide = Factor::from_labels(vec!["slide"; cells.len()]);
    Ok(cells.with_embedding("spatial", positions)?.with_column("sample", slide)?)
}

/// Leaves a third of the types with 3% of their cells.
pub fn rare_types(cells: Cells<'static>, seed: Seed) -> Outcome<Cells<'static>> {
    let (types, rng) = (labels(&cells, "cell_type")?, &mut seed.rng());
    let kept: Vec<usize> = (0..cells.len())
        .filter(|&cell| types.code(cell).is_some_and(|code| code % 3 > 0) || rng.random_bool(0.03))
        .collect();
    Ok(cells.select(&kept, &Vec::from_iter(0..cells.genes().len()))?)
}

/// Gives each cell 30% of the transcripts of its nearest neighbour of another type, within 40.
pub fn spill_over(cells: Cells<'static>, seed: Seed) -> Outcome<Cells<'static>> {
    let (genes, positions, rng) =
        (cells.genes().len(), cells.embedding("spatial")?, &mut seed.rng());
    let mut clean = vec![0.0; cells.len() * genes];
    cells
        .expression()
        .block(0..cells.len())?
        .for_each(Some, |cell, gene, count| clean[cell * genes + gene] = count);
    let mut values = clean.clone();
    for slide in
        Tissue::new(positions, labels(&cells, "sample")?, labels(&cells, "cell_type")?)?.slides()
    {
        for pair in slide.nearest_pairs(40.0) {
            let [to, from] = pair.map(|cell| genes * slide.rows[cell]);
            for gene in 0..genes {
                values[to + gene] += (0..clean[from + gene] as usize)
                    .filter(|_| rng.random_bool(0.3))
                    .count() as f32;
            }
        }
    }
    Ok(Cells::new(Matrix::dense(cells.len(), genes, values)?, cells.genes())?
        .with_annotations(cells.annotations().clone())?
        .with_embedding("spatial", positions.clone())?)
}

/// Two classes by the sign of a random smooth field, whose length scale is from 100 to 600.
pub fn zones(cells: &Cells<'_>, seed: Seed) -> Outcome<Vec<&'static str>> {
    let (positions, slides, rng) =
        (cells.embedding("spatial")?, labels(cells, "sample")?, &mut seed.rng());
    let length = rng.random_range(100.0..600.0);
    let wave = |_| {
        let frequency = (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt() / length;
        let (sine, cosine) = rng.random_range(0.0..TAU).sin_cos();
        [frequency * sine, frequency * cosine, rng.random_range(0.0..TAU)]
    };
    let waves: Vec<[f64; 3]> = (0..12 * slides.levels().len()).map(wave).collect();
    let zone = |(cell, slide): (usize, usize)| {
        let height: f64 = waves[12 * slide..][..12]
            .iter()
            .map(|[a, b, phase]| {
                (a * positions[(cell, 0)] + b * positions[(cell, 1)] + phase).cos()
            })
            .sum();
        if height > 0.0 { "in" } else { "out" }
    };
    Ok(slides.codes().flatten().enumerate().map(zone).collect())
}
