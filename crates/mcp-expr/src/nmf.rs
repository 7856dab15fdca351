//! Non-negative matrix factorisation of sparse genes, by Lee and Seung's multiplicative updates.

use mcp_core::{Seed, linalg::Operand, panel::Panel, rand::RngExt};
use nalgebra::DMatrix;

const STEPS: usize = 60;

/// The cells x factors usages that, times non-negative loadings, come closest to the panel's positive values.
pub(crate) fn usages(panel: &Panel, factors: usize) -> DMatrix<f64> {
    let rng = &mut Seed(0).rng();
    // Both have a row for each factor, so that a cell's or a gene's values lie together.
    let mut usages = DMatrix::from_element(factors, panel.cells(), 1.0);
    let mut loadings = DMatrix::from_fn(factors, panel.genes(), |_, _| 0.1 + rng.random::<f64>());
    for _ in 0..STEPS {
        let mut products = DMatrix::zeros(factors, panel.cells());
        for_each_value(panel, |cell, gene, value| {
            products.column_mut(cell).axpy(value, &loadings.column(gene), 1.0)
        });
        update(&mut usages, &products, &loadings);
        let mut products = DMatrix::zeros(factors, panel.genes());
        for_each_value(panel, |cell, gene, value| {
            products.column_mut(gene).axpy(value, &usages.column(cell), 1.0)
        });
        update(&mut loadings, &products, &usages);
    }
    usages.transpose()
}

fn for_each_value(panel: &Panel, mut visit: impl FnMut(usize, usize, f64)) {
    for gene in 0..panel.genes() {
        for entry in panel.gene(gene).filter(|entry| entry.value > 0.0) {
            visit(entry.cell as usize, gene, entry.value.into());
        }
    }
}

fn update(own: &mut DMatrix<f64>, products: &DMatrix<f64>, other: &DMatrix<f64>) {
    let fitted = Operand::of(&Operand::of(other).t().gram()).times(Operand::of(own));
    own.zip_zip_apply(products, &fitted, |value, product, fitted| {
        *value *= product / (fitted + 1e-12)
    });
}
