use crate::linalg::{add_scaled, dot, normalise};

/// With this many indicators of classes, taking out class means is faster than one projection for each.
const MANY_CLASSES: usize = 8;

/// An orthonormal basis of some regressors, for taking residuals. Redundant regressors are skipped.
///
/// ```
/// let mut basis = mcp_stats::linalg::Basis::intercept(3);
/// assert!(!basis.push(vec![5.0; 3]));
/// let mut values = [1.0, 2.0, 6.0];
/// basis.remove_from(&mut values);
/// assert!((values[2] - 3.0).abs() < 1e-12);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Basis {
    vectors: Vec<Vec<f64>>,
    /// The first vectors, if those stand for classes.
    classes: Classes,
}

impl Basis {
    /// The basis of a constant regressor with this many rows.
    pub fn intercept(rows: usize) -> Self {
        let mut basis = Self::default();
        basis.push(vec![1.0; rows]);
        basis
    }

    /// The basis of an intercept and some regressors, with each row times its entry of `roots`. Indicators
    /// of many classes, such as batches, then cost no more than one regressor.
    pub fn spanning<'a>(roots: &[f64], regressors: impl IntoIterator<Item = &'a [f64]>) -> Self {
        let mut rest: Vec<&[f64]> = regressors.into_iter().collect();
        let mut basis = Self::of_classes(roots, &mut rest);
        basis.push(roots.to_vec());
        for regressor in rest {
            basis.push(regressor.iter().zip(roots).map(|(value, root)| value * root).collect());
        }
        basis
    }

    /// Takes the indicators of classes that do not overlap out of `regressors`, if they are many.
    fn of_classes(roots: &[f64], regressors: &mut Vec<&[f64]>) -> Self {
        if regressors.len() < MANY_CLASSES {
            return Self::default();
        }
        let marked = |at: usize| {
            let rows = regressors[at].iter().take(roots.len()).enumerate();
            let rows: Vec<usize> =
                rows.filter(|(_, value)| **value != 0.0).map(|(row, _)| row).collect();
            rows.iter().all(|&row| regressors[at][row] == 1.0).then_some((at, rows))
        };
        let mut indicators: Vec<_> = (0..regressors.len()).filter_map(marked).collect();
        // The small classes of a factor with many levels go before the large ones of another.
        indicators.sort_by_key(|(_, rows)| rows.len());
        let mut of_rows = vec![0; roots.len()];
        let mut taken = Vec::new();
        for (at, rows) in indicators {
            if rows.iter().all(|&row| of_rows[row] == 0) {
                taken.push(at);
                rows.iter().for_each(|&row| of_rows[row] = taken.len());
            }
        }
        if taken.len() < MANY_CLASSES {
            return Self::default();
        }
        let rest = (0..regressors.len()).filter(|at| !taken.contains(at));
        *regressors = rest.map(|at| regressors[at]).collect();
        let classes = Classes::new(&of_rows, taken.len() + 1, roots);
        let vectors = (0..classes.members.len()).map(|class| classes.vector(class)).collect();
        Self { vectors, classes }
    }

    /// Adds a regressor, and says whether it was new to the span.
    pub fn push(&mut self, mut regressor: Vec<f64>) -> bool {
        normalise(&mut regressor);
        // The second pass restores the orthogonality that cancellation costs the first.
        self.remove_from(&mut regressor);
        self.remove_from(&mut regressor);
        let is_new = normalise(&mut regressor) > 1e-9;
        if is_new {
            self.vectors.push(regressor);
        }
        is_new
    }

    /// Replaces `values` by their least-squares residuals.
    #[inline(always)]
    pub fn remove_from(&self, values: &mut [f64]) {
        self.remove_from_each(values, values.len());
    }

    /// The same for a matrix with this many rows, stored column after column.
    #[inline(always)]
    pub fn remove_from_each(&self, matrix: &mut [f64], rows: usize) {
        let classes = self.classes.members.len();
        for values in matrix.chunks_exact_mut(rows.max(1)).filter(|_| classes > 0) {
            self.classes.remove_from(values);
        }
        // In this order no step waits for the one before it.
        for vector in &self.vectors[classes..] {
            for values in matrix.chunks_exact_mut(rows.max(1)) {
                add_scaled(values, -dot(vector, values), vector);
            }
        }
    }

    /// The orthonormal vectors, in the order they were added.
    pub fn vectors(&self) -> &[Vec<f64>] {
        &self.vectors
    }
}

/// Rows in classes. Each class has a vector of length one, which is zero outside it.
#[derive(Clone, Debug, Default)]
struct Classes {
    /// Each class's rows, with its vector's entries there.
    members: Vec<Vec<(usize, f64)>>,
    /// Each row's class and entry.
    of_rows: Vec<(usize, f64)>,
}

impl Classes {
    /// Classes are numbered from 0 in `of_rows`, and may be empty.
    fn new(of_rows: &[usize], count: usize, roots: &[f64]) -> Self {
        let mut members = vec![Vec::new(); count];
        for (row, (&class, &root)) in of_rows.iter().zip(roots).enumerate() {
            if root != 0.0 {
                members[class].push((row, root));
            }
        }
        members.retain(|rows| !rows.is_empty());
        let mut of_rows = vec![(0, 0.0); roots.len()];
        for (class, rows) in members.iter_mut().enumerate() {
            let length = rows.iter().map(|(_, root)| root * root).sum::<f64>().sqrt();
            for (row, entry) in rows {
                *entry /= length;
                of_rows[*row] = (class, *entry);
            }
        }
        Self { members, of_rows }
    }

    fn vector(&self, class: usize) -> Vec<f64> {
        self.of_rows.iter().map(|&(own, entry)| if own == class { entry } else { 0.0 }).collect()
    }

    fn remove_from(&self, values: &mut [f64]) {
        let product = |rows: &Vec<(usize, f64)>| {
            rows.iter().map(|&(row, entry)| entry * values.get(row).unwrap_or(&0.0)).sum()
        };
        let products: Vec<f64> = self.members.iter().map(product).collect();
        for (value, &(class, entry)) in values.iter_mut().zip(&self.of_rows) {
            *value -= entry * products[class];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn class_means_give_the_same_residuals_as_projections() {
        let column = |value: &dyn Fn(usize) -> f64| Vec::from_iter((0..90).map(value));
        let roots = column(&|row| (row % 7) as f64);
        let mut regressors = vec![column(&|row| f64::from(row < 40))];
        regressors.extend((1..14).map(|class| column(&|row| f64::from(row % 14 == class))));
        regressors.push(column(&|row| (row as f64).cos()));

        let fast = Basis::spanning(&roots, regressors.iter().map(Vec::as_slice));
        assert!(!fast.classes.members.is_empty());
        let mut plain = Basis::default();
        plain.push(roots.clone());
        for regressor in &regressors {
            plain.push(column(&|row| regressor[row] * roots[row]));
        }
        assert_eq!(fast.vectors().len(), plain.vectors().len());
        let [fast, plain] = [fast, plain].map(|basis| {
            let mut values = column(&|row| (row as f64).powi(2).sin());
            basis.remove_from(&mut values);
            values
        });
        assert!(fast.iter().zip(plain).all(|(a, b)| (a - b).abs() < 1e-12));
    }
}
