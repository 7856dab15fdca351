//! The sufficient statistics of a model.
//!
//! The columns are the dense random levels, the intercept, the centred regressors, a spare column
//! if a batch needs one, and the centred response. Symmetric matrices over them are packed lower
//! triangles, row after row.

use std::collections::BTreeMap;

use mcp_stats::{linalg::add_scaled, stats::mean};

use crate::{
    Error, Model,
    grouping::{Grouping, Parameter},
};

/// A column is redundant when earlier ones leave less than this share of its sum of squares.
pub(crate) const REDUNDANT: f64 = 1e-11;

/// The position of an element in a packed triangle, for `column <= row`.
#[inline(always)]
pub(crate) const fn at(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

/// Inner groups of the same size, which enter the likelihood with the same weight.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SizeClass {
    pub size: f64,
    pub groups: f64,
}

/// The inner groups of one size class within one outer group.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stratum {
    pub outer: usize,
    pub class: usize,
    pub groups: f64,
}

/// What the likelihood needs from the inner groups' mean rows.
#[derive(Clone, Debug)]
pub(crate) struct Between {
    /// For each size class, the packed sum of the rows' outer products.
    pub products: Vec<f64>,
    /// For each stratum, the sum of the rows.
    pub totals: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Sums {
    pub rows: usize,
    pub width: usize,
    pub dense_columns: usize,
    pub parameters: Vec<Parameter>,
    /// The regressors that are not redundant, with their means.
    pub kept: Vec<(usize, f64)>,
    pub response_mean: f64,
    /// Packed cross-products of the deviations from the inner groups' means.
    pub within: Vec<f64>,
    pub classes: Vec<SizeClass>,
    /// Sorted by outer group; empty without an outer factor.
    pub strata: Vec<Stratum>,
    pub above: Vec<Vec<usize>>,
    pub between: Between,
    /// For each inner group: its mean row, size class and stratum.
    pub group_means: Vec<f64>,
    pub group_class: Vec<usize>,
    pub group_stratum: Vec<usize>,
}

impl Sums {
    pub fn new(model: &Model, grouping: &Grouping, spare_column: bool) -> Result<Self, Error> {
        let rows = model.response.len();
        let fixed = FixedColumns::new(model, spare_column)?;
        let dense_columns = grouping.dense_columns;
        let width = dense_columns + fixed.columns.len();
        let packed = at(width, 0);

        let mut within = vec![0.0; packed];
        let mut group_means = vec![0.0; grouping.inner_groups * width];
        let mut sizes = vec![0usize; grouping.inner_groups];
        grouping.inner.iter().for_each(|&group| sizes[group] += 1);
        for (i, column) in fixed.columns.iter().enumerate() {
            let target = &mut within[at(dense_columns + i, 0)..];
            for (j, other) in fixed.columns[..=i].iter().enumerate() {
                target[dense_columns + j] = mcp_stats::linalg::dot(column, other);
            }
            for levels in &grouping.dense {
                levels.iter().zip(column).for_each(|(&level, value)| target[level] += value);
            }
            grouping.inner.iter().zip(column).for_each(|(&group, value)| {
                group_means[group * width + dense_columns + i] += value
            });
        }
        for (i, levels) in grouping.dense.iter().enumerate() {
            for earlier in &grouping.dense[..=i] {
                levels
                    .iter()
                    .zip(earlier)
                    .for_each(|(&level, &other)| within[at(level, other)] += 1.0);
            }
            grouping
                .inner
                .iter()
                .zip(levels)
                .for_each(|(&group, &level)| group_means[group * width + level] += 1.0);
        }

        let (class_sizes, group_class) = tally(sizes.iter().copied());
        let classes: Vec<_> = class_sizes
            .into_iter()
            .map(|(size, groups)| SizeClass { size: size as f64, groups })
            .collect();
        let (keys, group_stratum) =
            tally(grouping.outer.iter().copied().zip(group_class.iter().copied()));
        let strata: Vec<_> = keys
            .into_iter()
            .map(|((outer, class), groups)| Stratum { outer, class, groups })
            .collect();

        let mut between = Between {
            products: vec![0.0; classes.len() * packed],
            totals: vec![0.0; strata.len() * width],
        };
        for (group, means) in group_means.chunks_mut(width).enumerate() {
            means.iter_mut().for_each(|sum| *sum /= sizes[group] as f64);
            let products = &mut between.products[group_class[group] * packed..];
            for (i, &value) in means.iter().enumerate().filter(|&(_, &value)| value != 0.0) {
                add_scaled(&mut products[at(i, 0)..=at(i, i)], value, means);
            }
            if let Some(stratum) = group_stratum.get(group) {
                add_scaled(&mut between.totals[stratum * width..][..width], 1.0, means);
            }
        }
        for (class, products) in classes.iter().zip(between.products.chunks(packed)) {
            add_scaled(&mut within, -class.size, products);
        }
        let FixedColumns { kept, response_mean, .. } = fixed;
        let parameters = grouping.parameters.clone();
        Ok(Self {
            rows,
            width,
            dense_columns,
            parameters,
            kept,
            response_mean,
            within,
            classes,
            strata,
            above: grouping.above.clone(),
            between,
            group_means,
            group_class,
            group_stratum,
        })
    }

    /// The number of fixed coefficients, the spare one included.
    pub fn coefficients(&self) -> usize {
        self.width - self.dense_columns - 1
    }
}

/// The distinct keys in order, each with its count, and every item's position among them.
fn tally<K: Ord + Copy>(keys: impl Iterator<Item = K> + Clone) -> (Vec<(K, f64)>, Vec<usize>) {
    let mut counts = BTreeMap::new();
    keys.clone().for_each(|key| *counts.entry(key).or_insert(0.0) += 1.0);
    let counts: Vec<(K, f64)> = counts.into_iter().collect();
    let positions = keys.map(|key| counts.partition_point(|&(known, _)| known < key)).collect();
    (counts, positions)
}

/// The intercept, the regressors that are not redundant, the spare column and the response.
struct FixedColumns {
    columns: Vec<Vec<f64>>,
    kept: Vec<(usize, f64)>,
    response_mean: f64,
}

impl FixedColumns {
    fn new(model: &Model, spare_column: bool) -> Result<Self, Error> {
        let rows = model.response.len();
        let mut columns = vec![vec![1.0; rows]];
        // Rows of the Cholesky factor of the centred columns kept so far.
        let mut factor: Vec<Vec<f64>> = Vec::new();
        let mut add_if_new = |values: &[f64]| {
            use mcp_stats::linalg::dot;
            let centre = mean(values);
            let centred: Vec<f64> = values.iter().map(|value| value - centre).collect();
            let mut row = Vec::new();
            for (earlier, column) in factor.iter().zip(&columns[1..]) {
                let (diagonal, before) = (earlier[row.len()], &earlier[..row.len()]);
                row.push((dot(column, &centred) - dot(before, &row)) / diagonal);
            }
            let squares = dot(&centred, &centred);
            let left = squares - dot(&row, &row);
            let varies = squares > 1e-24 * rows as f64 * centre * centre;
            (varies && left > REDUNDANT * squares).then(|| {
                row.push(left.sqrt());
                factor.push(row);
                columns.push(centred);
                centre
            })
        };
        let kept: Vec<_> = model
            .regressors
            .iter()
            .enumerate()
            .filter_map(|(index, regressor)| Some((index, add_if_new(&regressor.values)?)))
            .collect();
        let coefficients = 1 + kept.len() + usize::from(spare_column);
        if rows <= coefficients {
            return Err(Error::TooFewRows { rows, coefficients });
        }
        let response_mean = add_if_new(&model.response).ok_or(Error::ExactFit)?;
        if spare_column {
            columns.insert(columns.len() - 1, vec![0.0; rows]);
        }
        Ok(Self { columns, kept, response_mean })
    }
}
