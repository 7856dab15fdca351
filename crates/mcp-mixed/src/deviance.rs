//! The profiled deviance and its exact derivatives.
//!
//! A factor's parameter is t = ln(1 + mean group size x variance ratio), with the outer factor's
//! ratio taken relative to the variance of an inner mean. In balanced designs the deviance is
//! convex in these parameters, and t = 0 is variance zero.

use mcp_stats::linalg::{add_scaled, vectorised};

use crate::{
    grouping::Role,
    jet::Jet,
    sums::{Between, REDUNDANT, Sums, at},
};

/// What a fit maximises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Criterion {
    /// Restricted maximum likelihood, whose variances allow for the fixed effects.
    #[default]
    Reml,
    /// Maximum likelihood, whose deviances compare models with different fixed effects.
    Ml,
}

/// Evaluates the deviance, and keeps the factorisation of the last point.
pub(crate) struct Deviance<'a, const K: usize> {
    sums: &'a Sums,
    between: &'a Between,
    criterion: Criterion,
    /// Packed L D L' of the generalised cross-products, with D on the diagonal.
    factor: Vec<Jet<K>>,
    /// The same cross-products and their two derivatives in the inner ratio, before elimination.
    inner_products: Vec<f64>,
    weights: Vec<Jet<K>>,
    row: Vec<Jet<K>>,
    /// For each group of the factor eliminated last: its precision and weighted row, once its own
    /// intercept is integrated out. Kept only if a factor lies above.
    below: Vec<Jet<K>>,
}

impl<'a, const K: usize> Deviance<'a, K> {
    pub fn new(sums: &'a Sums, between: &'a Between, criterion: Criterion) -> Self {
        let packed = sums.within.len();
        let (factor, row) = (vec![Jet::ZERO; packed], vec![Jet::ZERO; sums.width]);
        Self {
            sums,
            between,
            criterion,
            factor,
            inner_products: vec![0.0; 3 * packed],
            weights: Vec::new(),
            below: Vec::new(),
            row,
        }
    }

    /// The divisor of the residual sum of squares.
    pub fn residual_df(&self) -> f64 {
        match self.criterion {
            Criterion::Reml => (self.sums.rows - self.sums.coefficients()) as f64,
            Criterion::Ml => self.sums.rows as f64,
        }
    }

    /// An element of the factorisation, counted from the intercept; the response comes last.
    pub fn element(&self, row: usize, column: usize) -> Jet<K> {
        self.factor[at(self.sums.dense_columns + row, self.sums.dense_columns + column)]
    }

    pub fn residual_variance(&self) -> Jet<K> {
        let response = self.sums.coefficients();
        self.element(response, response) * self.residual_df().recip()
    }

    /// Each factor's variance over the residual variance.
    pub fn ratios(&self, point: [f64; K]) -> [Jet<K>; K] {
        std::array::from_fn(|index| {
            let parameter = self.sums.parameters[index];
            let ratio =
                (Jet::exp_of_parameter(index, point[index]) + -1.0) * parameter.mean_size.recip();
            let relative =
                parameter.role == Role::Outer && self.sums.parameters[0].role == Role::Inner;
            if relative { ratio * Jet::exp_of_parameter(0, point[0]) } else { ratio }
        })
    }

    /// Minus twice the log-likelihood; `None` if a fixed column, or the response, is redundant.
    pub fn at(&mut self, point: [f64; K]) -> Option<Jet<K>> {
        vectorised(
            #[inline(always)]
            || {
                let ratios = self.ratios(point);
                let parameters =
                    || self.sums.parameters.iter().map(|parameter| parameter.role).zip(ratios);
                let ratio_of = |role| {
                    parameters()
                        .find(|&(known, _)| known == role)
                        .map_or(Jet::ZERO, |(_, ratio)| ratio)
                };
                let (inner, outer) = (ratio_of(Role::Inner), ratio_of(Role::Outer));
                let mut deviance = self.eliminate_inner(inner) + self.eliminate_outer(outer);
                for depth in 0..self.sums.above.len() {
                    deviance = deviance + self.eliminate_above(depth, ratio_of(Role::Above(depth)));
                }

                let mut column = 0;
                for (parameter, ratio) in self.sums.parameters.iter().zip(ratios) {
                    let Role::Dense(levels) = parameter.role else { continue };
                    for _ in 0..levels {
                        let inflation = ratio * self.factor[at(column, column)] + 1.0;
                        deviance = deviance + inflation.ln();
                        self.eliminate_column(column, ratio * inflation.recip());
                        column += 1;
                    }
                }
                for column in column..self.sums.width {
                    let pivot = self.factor[at(column, column)];
                    let is_new =
                        pivot.value > REDUNDANT * self.inner_products[at(column, column)].abs();
                    if !is_new {
                        return None;
                    }
                    if self.criterion == Criterion::Reml && column + 1 < self.sums.width {
                        deviance = deviance + pivot.ln();
                    }
                    self.eliminate_column(column, pivot.recip());
                }
                Some(
                    deviance
                        + ((self.residual_variance() * std::f64::consts::TAU).ln() + 1.0)
                            * self.residual_df(),
                )
            },
        )
    }

    /// Weighs each inner group's mean by n / (1 + n ratio). Returns the log-determinant.
    #[inline(always)]
    fn eliminate_inner(&mut self, ratio: Jet<K>) -> Jet<K> {
        let packed = self.factor.len();
        let (values, derivatives) = self.inner_products.split_at_mut(packed);
        values.copy_from_slice(&self.sums.within);
        derivatives.fill(0.0);
        let (firsts, seconds) = derivatives.split_at_mut(packed);
        let (mut log_determinant, mut deferred) = ([0.0; 3], 1.0);
        self.weights.clear();
        for (class, products) in
            self.sums.classes.iter().zip(self.between.products.chunks_exact(packed))
        {
            let inflation = 1.0 + class.size * ratio.value;
            let weight = class.size / inflation;
            let (first, second) = (-weight * weight, 2.0 * weight * weight * weight);
            for (((value, d1), d2), product) in
                values.iter_mut().zip(&mut *firsts).zip(&mut *seconds).zip(products)
            {
                (*value, *d1, *d2) =
                    (*value + weight * product, *d1 + first * product, *d2 + second * product);
            }
            // Most classes hold one group, and multiplying is cheaper than adding logarithms.
            let is_deferred = class.groups == 1.0 && deferred < 1e250;
            deferred *= if is_deferred { inflation } else { 1.0 };
            add_scaled(
                &mut log_determinant,
                class.groups,
                &[if is_deferred { 0.0 } else { inflation.ln() }, weight, first],
            );
            if !self.sums.strata.is_empty() {
                self.weights.push(ratio.compose(weight, first, second));
            }
        }
        for (i, element) in self.factor.iter_mut().enumerate() {
            *element = ratio.compose(values[i], firsts[i], seconds[i]);
        }
        ratio.compose(log_determinant[0] + deferred.ln(), log_determinant[1], log_determinant[2])
    }

    /// One Sherman-Morrison update per outer group. Returns the log-determinant.
    #[inline(always)]
    fn eliminate_outer(&mut self, ratio: Jet<K>) -> Jet<K> {
        let width = self.sums.width;
        let mut log_determinant = Jet::ZERO;
        let mut totals = self.between.totals.chunks_exact(width);
        self.below.clear();
        for strata in self.sums.strata.chunk_by(|a, b| a.outer == b.outer) {
            let mut precision = Jet::ZERO;
            self.row.fill(Jet::ZERO);
            for (stratum, total) in strata.iter().zip(&mut totals) {
                let weight = self.weights[stratum.class];
                precision = precision + weight * stratum.groups;
                self.row
                    .iter_mut()
                    .zip(total)
                    .for_each(|(sum, &value)| *sum = *sum + weight * value);
            }
            log_determinant = log_determinant + self.eliminate_group(ratio, precision);
        }
        log_determinant
    }

    /// The same for a factor that the last one is nested in.
    fn eliminate_above(&mut self, depth: usize, ratio: Jet<K>) -> Jet<K> {
        let (parents, stride) = (&self.sums.above[depth], self.sums.width + 1);
        let groups = parents.iter().max().map_or(0, |last| last + 1);
        let mut totals = vec![Jet::ZERO; groups * stride];
        for (&parent, child) in parents.iter().zip(self.below.chunks_exact(stride)) {
            for (total, &term) in totals[parent * stride..].iter_mut().zip(child) {
                *total = *total + term;
            }
        }
        self.below.clear();
        let mut log_determinant = Jet::ZERO;
        for total in totals.chunks_exact(stride) {
            self.row.copy_from_slice(&total[1..]);
            log_determinant = log_determinant + self.eliminate_group(ratio, total[0]);
        }
        log_determinant
    }

    /// Integrates out the intercept of the group whose weighted row is `self.row`.
    #[inline(always)]
    fn eliminate_group(&mut self, ratio: Jet<K>, precision: Jet<K>) -> Jet<K> {
        let inflation = ratio * precision + 1.0;
        let shrinkage = inflation.recip();
        self.subtract_outer_product(0, ratio * shrinkage);
        if !self.sums.above.is_empty() {
            self.below.push(precision * shrinkage);
            self.below.extend(self.row.iter().map(|&sum| sum * shrinkage));
        }
        inflation.ln()
    }

    /// One step of the L D L' factorisation, with the pivot's inverse given.
    #[inline(always)]
    fn eliminate_column(&mut self, column: usize, inverse: Jet<K>) {
        for i in column + 1..self.sums.width {
            self.row[i] = self.factor[at(i, column)];
            self.factor[at(i, column)] = self.row[i] * inverse;
        }
        self.subtract_outer_product(column + 1, inverse);
    }

    /// Subtracts `scale * row * row'` from the columns from `first` on.
    #[inline(always)]
    fn subtract_outer_product(&mut self, first: usize, scale: Jet<K>) {
        for i in first..self.sums.width {
            let scaled = self.row[i] * scale;
            for (element, &other) in
                self.factor[at(i, first)..=at(i, i)].iter_mut().zip(&self.row[first..])
            {
                *element = *element - scaled * other;
            }
        }
    }
}
