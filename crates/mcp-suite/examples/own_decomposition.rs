//! Replaces sparse multi-CCA by a dense method. Tests, members, genes and scores follow as usual.

use mcp_suite::{
    core::Error,
    dialogue::{Pipeline, Settings},
    expr::simulate::Simulation,
    nalgebra::{DMatrix, DVector},
    pmd::Decomposition,
};

/// Multi-block partial least squares: each view's weights follow the sum of the other variates.
#[derive(Debug)]
struct DensePls;

impl Decomposition for DensePls {
    fn weights(&self, views: &[DMatrix<f64>]) -> Result<Vec<DVector<f64>>, Error> {
        let mut weights =
            Vec::from_iter(views.iter().map(|view| DVector::repeat(view.ncols(), 1.0)));
        for own in (0..views.len()).cycle().take(20 * views.len()) {
            let others = (0..views.len()).filter(|&other| other != own);
            let sum: DVector<f64> = others.map(|other| &views[other] * &weights[other]).sum();
            let followed = views[own].tr_mul(&sum);
            weights[own] = followed.try_normalize(0.0).unwrap_or(followed);
        }
        Ok(weights)
    }
}

fn main() -> Result<(), mcp_suite::Error> {
    let mut design = Simulation::small();
    design.samples = 60;
    let cells = design.run()?.cells;
    let fit = Pipeline::new(&Settings::default())?.with_decomposition(&DensePls).fit(&cells)?;
    println!("{fit}");
    assert!(fit.candidates()[0].p_value < 0.05);
    Ok(())
}
