use mcp_core::{
    Error,
    linalg::{add_scaled, column, dot, vectorised},
};
use nalgebra::DMatrix;

/// Non-negative least squares: the `x >= 0` that minimises |A x - b|, from `gram` = A'A and
/// `products` = A'b.
///
/// This is Lawson and Hanson's active-set method on an updated Cholesky factor, started by coordinate
/// descent. It costs O(columns³) whatever the number of rows. Collinear columns are allowed.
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
    let mut x = rough_solution(gram, products);
    // The doubtful coefficients go last, where they are cheap to remove.
    let mut order = Vec::from_iter((0..size).filter(|&j| x[j] > 0.0));
    order.sort_by(|&a, &b| x[b].total_cmp(&x[a]));
    for j in order {
        x[j] *= f64::from(free.insert(j));
    }
    let (mut target, mut gradient) = (free.solve(products), products.to_vec());
    // Every step lowers the residual, so the limit only guards against cycling by rounding.
    for _ in 0..10 * size {
        free.walk(&mut x, target, products);
        gradient.copy_from_slice(products);
        for &j in &free.members {
            add_scaled(&mut gradient, -x[j], column(gram, j));
        }
        target = loop {
            let candidates = (0..size).filter(|&j| x[j] == 0.0 && gradient[j] > tolerance);
            let Some(entering) = candidates.max_by(|&a, &b| gradient[a].total_cmp(&gradient[b]))
            else {
                return x;
            };
            gradient[entering] = 0.0;
            if free.insert(entering) {
                match free.solve(products) {
                    target if target[target.len() - 1] > 0.0 => break target,
                    target => free.remove(target.len() - 1),
                }
            }
        };
    }
    x
}

/// A few sweeps of coordinate descent, which find nearly the right coefficients to be positive.
#[inline(always)]
fn rough_solution(gram: &DMatrix<f64>, products: &[f64]) -> Vec<f64> {
    let (mut x, mut gradient) = (vec![0.0; products.len()], products.to_vec());
    for _ in 0..40 {
        for j in (0..x.len()).filter(|&j| gram[(j, j)] > 0.0) {
            let next = (x[j] + gradient[j] / gram[(j, j)]).max(0.0);
            if next != x[j] {
                add_scaled(&mut gradient, x[j] - next, column(gram, j));
                x[j] = next;
            }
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
    /// Moves `x` towards `target`, the members' unconstrained optimum, dropping each that reaches zero.
    #[inline(always)]
    fn walk(&mut self, x: &mut [f64], mut target: Vec<f64>, products: &[f64]) {
        loop {
            let blocked =
                self.members.iter().zip(&target).enumerate().filter(|(_, (_, z))| **z <= 0.0);
            let steps = blocked.map(|(at, (&j, z))| (at, x[j] / (x[j] - z)));
            let Some((leaving, step)) = steps.min_by(|a, b| a.1.total_cmp(&b.1)) else { break };
            self.members
                .iter()
                .zip(&target)
                .for_each(|(&j, z)| x[j] = (x[j] + step * (z - x[j])).max(f64::MIN_POSITIVE));
            x[self.members[leaving]] = 0.0;
            self.remove(leaving);
            target = self.solve(products);
        }
        self.members.iter().zip(target).for_each(|(&j, z)| x[j] = z);
    }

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
