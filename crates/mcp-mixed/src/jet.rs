//! Forward-mode differentiation to second order.

use std::{
    array::from_fn,
    ops::{Add, Mul, Sub},
};

/// A value with its gradient and Hessian in `K` parameters.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Jet<const K: usize> {
    pub value: f64,
    pub gradient: [f64; K],
    pub hessian: [[f64; K]; K],
}

impl<const K: usize> Jet<K> {
    pub const ZERO: Self = Self::constant(0.0);

    #[inline(always)]
    pub const fn constant(value: f64) -> Self {
        Self { value, gradient: [0.0; K], hessian: [[0.0; K]; K] }
    }

    /// The exponential of parameter `index`, at `value`.
    pub fn exp_of_parameter(index: usize, value: f64) -> Self {
        let mut jet = Self::constant(value.exp());
        (jet.gradient[index], jet.hessian[index][index]) = (jet.value, jet.value);
        jet
    }

    /// Applies a function whose value and two derivatives at `self.value` are given.
    #[inline(always)]
    pub fn compose(self, value: f64, first: f64, second: f64) -> Self {
        let Self { gradient, hessian, .. } = self;
        Self {
            value,
            gradient: from_fn(|i| first * gradient[i]),
            hessian: from_fn(|i| {
                from_fn(|j| first * hessian[i][j] + second * gradient[i] * gradient[j])
            }),
        }
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        let inverse = self.value.recip();
        self.compose(inverse, -inverse * inverse, 2.0 * inverse * inverse * inverse)
    }

    #[inline(always)]
    pub fn ln(self) -> Self {
        let inverse = self.value.recip();
        self.compose(self.value.ln(), inverse, -inverse * inverse)
    }

    #[inline(always)]
    fn zip(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            value: combine(self.value, other.value),
            gradient: from_fn(|i| combine(self.gradient[i], other.gradient[i])),
            hessian: from_fn(|i| from_fn(|j| combine(self.hessian[i][j], other.hessian[i][j]))),
        }
    }
}

impl<const K: usize> Add for Jet<K> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip(other, |a, b| a + b)
    }
}

impl<const K: usize> Sub for Jet<K> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a - b)
    }
}

impl<const K: usize> Add<f64> for Jet<K> {
    type Output = Self;
    #[inline(always)]
    fn add(self, constant: f64) -> Self {
        Self { value: self.value + constant, ..self }
    }
}

impl<const K: usize> Mul<f64> for Jet<K> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        self.zip(self, |a, _| a * factor)
    }
}

impl<const K: usize> Mul for Jet<K> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let (a, b) = (self, other);
        let mut product = a.zip(b, |da, db| da * b.value + a.value * db);
        product.value = a.value * b.value;
        for i in 0..K {
            for j in 0..K {
                product.hessian[i][j] +=
                    a.gradient[i] * b.gradient[j] + a.gradient[j] * b.gradient[i];
            }
        }
        product
    }
}

/// Evaluates `$body` with the constant `$k` set to `$count`, which is at most `MOST_FACTORS`.
macro_rules! with_parameter_count {
    ($count:expr, $k:ident => $body:expr) => {
        match $count {
            0 => {
                const $k: usize = 0;
                $body
            }
            1 => {
                const $k: usize = 1;
                $body
            }
            2 => {
                const $k: usize = 2;
                $body
            }
            3 => {
                const $k: usize = 3;
                $body
            }
            4 => {
                const $k: usize = 4;
                $body
            }
            5 => {
                const $k: usize = 5;
                $body
            }
            _ => {
                const $k: usize = $crate::jet::MOST_FACTORS;
                $body
            }
        }
    };
}
pub(crate) use with_parameter_count;

/// The most grouping factors that a model may have.
pub(crate) const MOST_FACTORS: usize = 6;
