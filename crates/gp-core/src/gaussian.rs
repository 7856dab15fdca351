use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};

use crate::{Cholesky, Error};

/// A joint Gaussian distribution.
#[derive(Clone, Debug, PartialEq)]
pub struct Gaussian {
    /// The mean.
    pub mean: DVector<f64>,
    /// The covariance, which may be singular.
    pub covariance: DMatrix<f64>,
}

impl Gaussian {
    /// The marginal variances.
    pub fn variances(&self) -> DVector<f64> {
        DVector::from_fn(self.covariance.nrows().min(self.covariance.ncols()), |i, _| {
            self.covariance[(i, i)].max(0.0)
        })
    }

    /// `count` joint draws, as columns.
    pub fn sample(&self, count: usize, rng: &mut impl Rng) -> Result<DMatrix<f64>, Error> {
        crate::check_length("rows in the covariance", self.covariance.nrows(), self.mean.len())?;
        let mut draws =
            Cholesky::new(&self.covariance)?.colour(&standard_normals(self.mean.len(), count, rng));
        draws.column_iter_mut().for_each(|mut draw| draw += &self.mean);
        Ok(draws)
    }
}

/// A matrix of independent standard normal draws.
pub fn standard_normals(rows: usize, columns: usize, rng: &mut impl Rng) -> DMatrix<f64> {
    DMatrix::from_vec(
        rows,
        columns,
        (0..rows * columns).map(|_| rng.sample(rand_distr::StandardNormal)).collect(),
    )
}
