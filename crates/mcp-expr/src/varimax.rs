//! Kaiser's varimax rotation.

use mcp_core::{
    Error,
    linalg::{Operand, dot, symmetric_eigen},
};
use nalgebra::DMatrix;

/// The orthogonal matrix that turns orthonormal `loadings` (genes x components) so that each
/// component loads on few genes. Each turned component's loadings are skewed to the right.
pub(crate) fn varimax(loadings: &DMatrix<f64>, most_steps: usize) -> Result<DMatrix<f64>, Error> {
    let (genes, count) = loadings.shape();
    let mut rotation = DMatrix::identity(count, count);
    for _ in 0..if count > 1 { most_steps } else { 0 } {
        // The gradient of the summed fourth powers; the columns' lengths are fixed, so that is the
        // varimax criterion. The next rotation is the gradient's polar factor.
        let mut cubes = Operand::of(loadings).times(Operand::of(&rotation));
        cubes
            .as_mut_slice()
            .iter_mut()
            .for_each(|loading| *loading = loading.powi(3) * genes as f64);
        let gradient = Operand::of(loadings).t().times(Operand::of(&cubes));
        let (squares, axes) = symmetric_eigen(&Operand::of(&gradient).gram())?;
        if squares[count - 1] <= 1e-12 * squares[0] {
            break;
        }
        let shrunk = axes.map_with_location(|_, axis, value| value / squares[axis].sqrt());
        let next = Operand::of(&gradient)
            .times(Operand::of(&Operand::of(&shrunk).times(Operand::of(&axes).t())));
        if (std::mem::replace(&mut rotation, next) - &rotation).amax() < 1e-7 {
            break;
        }
    }
    let turned = Operand::of(loadings).times(Operand::of(&rotation));
    for (mut column, turned) in rotation.column_iter_mut().zip(mcp_core::linalg::columns(&turned)) {
        column *= dot(&turned.iter().map(|loading| loading * loading).collect::<Vec<_>>(), turned)
            .signum();
    }
    Ok(rotation)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mixed_modules_come_apart() {
        let modules = DMatrix::from_fn(40, 2, |gene, module| f64::from(gene / 9 == module) / 3.0);
        let mixed = &modules * DMatrix::from_row_slice(2, 2, &[0.8, 0.6, 0.6, -0.8]);
        assert!((&mixed * varimax(&mixed, 500).unwrap() - modules).amax() < 1e-6);
    }
}
