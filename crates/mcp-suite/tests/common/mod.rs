//! Simulated cohorts, and edits of them.
#![allow(dead_code, reason = "each test binary uses some of these")]

use mcp_suite::{
    Cells, Matrix,
    dialogue::{self, Fit, Settings},
    expr::simulate::{Simulated, Simulation},
};

pub fn simulate(change: impl FnOnce(&mut Simulation)) -> Simulated {
    let mut design = Simulation::small();
    change(&mut design);
    design.run().unwrap()
}

/// A search for one program.
pub fn fit(cells: &Cells<'_>, change: impl FnOnce(&mut Settings)) -> Fit {
    let mut settings = Settings::default();
    settings.programs = 1;
    change(&mut settings);
    dialogue::fit(cells, &settings).unwrap()
}

pub fn dense(cells: &Cells<'_>) -> Vec<Vec<f32>> {
    let mut rows = vec![vec![0.0; cells.genes().len()]; cells.len()];
    let all = cells.expression().block(0..cells.len()).unwrap();
    all.for_each(Some, |row, gene, value| rows[row][gene] = value);
    rows
}

/// Other values and genes, with the same columns.
pub fn rebuilt(cells: &Cells<'_>, rows: &[Vec<f32>], genes: Vec<String>) -> Cells<'static> {
    let matrix = Matrix::dense(rows.len(), genes.len(), rows.concat()).unwrap();
    Cells::new(matrix, genes).unwrap().with_annotations(cells.annotations().clone()).unwrap()
}

/// Each cell's position among the labels of a column.
pub fn codes(cells: &Cells<'_>, column: &str) -> Vec<usize> {
    cells.annotations().factor(column).unwrap().codes().flatten().collect()
}

pub fn samples(cells: &Cells<'_>) -> Vec<usize> {
    codes(cells, "sample")
}
