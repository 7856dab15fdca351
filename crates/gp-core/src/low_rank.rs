use nalgebra::DMatrix;

/// The leading columns of a covariance matrix's pivoted Cholesky factor. Smooth kernels need few, however many the points.
///
/// ```
/// let entry = |i: usize, j: usize| (-(i.abs_diff(j) as f64 / 100.0).powi(2)).exp();
/// let columns = gp_core::LowRank::new(200, entry, 1e-6, 50).within(1e-6).expect("it is smooth");
/// assert!(columns.ncols() < 12 && (columns.row(3).dot(&columns.row(90)) - entry(3, 90)).abs() < 1e-6);
/// ```
#[derive(Clone, Debug)]
pub struct LowRank {
    size: usize,
    columns: Vec<f64>,
    /// The largest variance that each number of columns leaves out, from none up.
    left: Vec<f64>,
}

impl LowRank {
    /// It stops at `most` columns, or when no variance that is left out exceeds `tolerance`.
    pub fn new(
        size: usize,
        entry: impl Fn(usize, usize) -> f64,
        tolerance: f64,
        most: usize,
    ) -> Self {
        let mut variances: Vec<f64> = (0..size).map(|at| entry(at, at)).collect();
        let mut found = Self { size, columns: Vec::new(), left: Vec::new() };
        loop {
            let largest = variances.iter().copied().fold(0.0, f64::max);
            found.left.push(largest);
            // Near ties go to the first point, so that rounding does not choose.
            let pivot = variances.iter().position(|&variance| variance >= (1.0 - 1e-4) * largest);
            let Some(pivot) =
                pivot.filter(|_| largest > tolerance.max(0.0) && found.left.len() <= most)
            else {
                return found;
            };
            let mut column: Vec<f64> = (0..size).map(|at| entry(at, pivot)).collect();
            for earlier in found.columns.chunks_exact(size) {
                let factor = earlier[pivot];
                column
                    .iter_mut()
                    .zip(earlier)
                    .for_each(|(value, earlier)| *value -= factor * earlier);
            }
            let factor = variances[pivot].sqrt().recip();
            for (value, variance) in column.iter_mut().zip(&mut variances) {
                *value *= factor;
                *variance -= *value * *value;
            }
            found.columns.extend(column);
        }
    }

    /// The fewest columns U with which U U' misses no entry by more than `tolerance`; `None` if it has too few.
    pub fn within(&self, tolerance: f64) -> Option<DMatrix<f64>> {
        let rank = self.left.iter().position(|&left| left <= tolerance)?;
        Some(DMatrix::from_column_slice(self.size, rank, &self.columns[..self.size * rank]))
    }
}

/// Each column of `regressors` times each of `columns`, row by row. If those give a process's covariance,
/// these give that of the regressors' sum with a draw of the process as each one's coefficient.
pub fn modulated(columns: &DMatrix<f64>, regressors: &DMatrix<f64>) -> DMatrix<f64> {
    let rows = columns.nrows().min(regressors.nrows());
    let count = columns.ncols() * regressors.ncols();
    let mut values = Vec::with_capacity(rows * count);
    for regressor in regressors.as_slice().chunks_exact(regressors.nrows().max(1)) {
        for column in columns.as_slice().chunks_exact(columns.nrows().max(1)) {
            values.extend(column.iter().zip(regressor).map(|(value, factor)| value * factor));
        }
    }
    DMatrix::from_vec(rows, count, values)
}
