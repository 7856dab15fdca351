use mcp_core::{
    Error,
    linalg::{add_scaled, column, dot, vectorised},
};
use nalgebra::DMatrix;

/// Non-negative least squares: the `x >= 0` that minimises |A x - b|, from `gram` = A'A and
/// `products` = A'b.
///
/// This is Lawson and Hanson's active-set method on an updated Cholesky factor, so it costs
/// O(columns³) whatever the number of rows. Collinear columns are allowed.
///
/// ```
/// let gram = nalgebra::DMatrix::identity(2, 2);
/// assert_eq!(mcp_expr::nnls(&gram, &[3.0, -1.0])?, [3.0, 0.0]);
/// # Ok::<(), mcp_core::Error>(())
/// ```
pub fn nnls(gram: &DMatrix<f64>, products: &[f64]) -> Result<Vec<f64>, Error> {
    let size = products.len();
    Error::check_length("each row of the Gram matrix", gram.ncols(), size)?;
    Error::check_length("each column of the Gram matrix", gram.nrows(), size)?;
    Error::check_finite("the Gram matrix", gram)?;
    Error::check_finite("the vector of products", &DMatrix::from_column_slice(size, 1, products))?;
    Ok(vectorised(
        #[inline(always)]
        || solve(gram, products),
    ))
}

#[inline(always)]
fn solve(gram: &DMatrix<f64>, products: &[f64]) -> Vec<f64> {
    let size = products.len();
    let tolerance = 1e-11 * products.iter().fold(0.0f64, |most, product| most.max(product.abs()));
    let mut free = FreeSet { gram, members: Vec::new(), factor: Vec::new() };
    let mut x = vec![0.0; size];
    let mut gradient = products.to_vec();
    // Every step lowers the residual, so the limit only guards against cycling by rounding.
    for _ in 0..10 * size {
        let candidates = (0..size).filter(|&j| x[j] == 0.0 && gradient[j] > tolerance);
        let Some(entering) = candidates.max_by(|&a, &b| gradient[a].total_cmp(&gradient[b])) else {
            break;
        };
        gradient[entering] = 0.0;
        if !free.insert(entering) {
            continue;
        }
        let mut target = free.solve(products);
        if target[target.len() - 1] <= 0.0 {
            free.remove(target.len() - 1);
            continue;
        }
        // Walk towards the unconstrained optimum, dropping each coefficient that reaches zero.
        loop {
            let blocked =
                free.members.iter().zip(&target).enumerate().filter(|(_, (_, z))| **z <= 0.0);
            let Some((leaving, step)) = blocked
                .map(|(at, (&j, z))| (at, x[j] / (x[j] - z)))
                .min_by(|a, b| a.1.total_cmp(&b.1))
            else {
                break;
            };
            free.members
                .iter()
                .zip(&target)
                .for_each(|(&j, z)| x[j] = (x[j] + step * (z - x[j])).max(f64::MIN_POSITIVE));
            x[free.members[leaving]] = 0.0;
            free.remove(leaving);
            target = free.solve(products);
        }
        gradient.copy_from_slice(products);
        for (&j, &z) in free.members.iter().zip(&target) {
            x[j] = z;
            add_scaled(&mut gradient, -z, column(gram, j));
        }
    }
    x
}

/// The coefficients that may be positive, and the Cholesky factor of their Gram matrix.
struct FreeSet<'a> {
    gram: &'a DMatrix<f64>,
    members: Vec<usize>,
    /// The rows of the lower triangle.
    factor: Vec<Vec<f64>>,
}

impl FreeSet<'_> {
    #[inline(always)]
    fn forward(&self, right: &[f64]) -> Vec<f64> {
        let mut solved = Vec::with_capacity(self.members.len() + 1);
        for (i, (row, &member)) in self.factor.iter().zip(&self.members).enumerate() {
            solved.push((right[member] - dot(&row[..i], &solved)) / row[i]);
        }
        solved
    }

    #[inline(always)]
    fn solve(&self, right: &[f64]) -> Vec<f64> {
        let mut solved = self.forward(right);
        for (i, row) in self.factor.iter().enumerate().rev() {
            solved[i] /= row[i];
            let value = solved[i];
            add_scaled(&mut solved[..i], -value, row);
        }
        solved
    }

    /// Adds a column, unless it depends on those present.
    #[inline(always)]
    fn insert(&mut self, index: usize) -> bool {
        let mut row = self.forward(column(self.gram, index));
        let left = self.gram[(index, index)] - dot(&row, &row);
        let is_new = left > 1e-11 * self.gram[(index, index)].abs();
        if is_new {
            row.push(left.sqrt());
            self.factor.push(row);
            self.members.push(index);
        }
        is_new
    }

    /// Deletes a row, and rotates the later ones back into a triangle.
    fn remove(&mut self, position: usize) {
        self.members.remove(position);
        self.factor.remove(position);
        for i in position..self.factor.len() {
            let (a, b) = (self.factor[i][i], self.factor[i][i + 1]);
            let (cos, sin) = (a / a.hypot(b), b / a.hypot(b));
            for row in &mut self.factor[i..] {
                (row[i], row[i + 1]) =
                    (cos * row[i] + sin * row[i + 1], cos * row[i + 1] - sin * row[i]);
            }
            self.factor[i].pop();
        }
    }
}
