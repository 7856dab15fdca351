use std::{f64::consts::PI, fmt::Debug, sync::Arc};

use nalgebra::DMatrix;

use crate::{Description, Error, check_length, check_values};

/// A covariance function of one variable, with positive parameters.
///
/// `same_point` tells a point from another point with an equal input. Only white noise cares.
///
/// ```
/// use std::sync::Arc;
/// use gp_core::{Kernel, Stationary, Sum, White};
///
/// let kernel = Sum(Arc::new(Stationary::matern32(2.0, 1.0)?), Arc::new(White::new(0.5)?));
/// assert_eq!(kernel.matrix(&[3.0, 3.0]).as_slice(), [1.5, 1.0, 1.0, 1.5]);
/// # Ok::<(), gp_core::Error>(())
/// ```
pub trait Kernel: Debug + Send + Sync {
    /// The covariance of two points.
    fn covariance(&self, a: f64, b: f64, same_point: bool) -> f64;

    /// Appends the covariance's derivative in the logarithm of each parameter.
    fn gradient(&self, a: f64, b: f64, same_point: bool, gradient: &mut Vec<f64>);

    /// The parameters.
    fn parameters(&self) -> Vec<f64>;

    /// The same kind of kernel with other parameters.
    fn with_parameters(&self, parameters: &[f64]) -> Result<Arc<dyn Kernel>, Error>;

    /// Whether the first parameter is a length in the unit of the inputs, and not a pure number.
    fn length_has_unit(&self) -> bool {
        true
    }

    /// The kernel as data, if it is made of this crate's own. A fit with any other cannot be saved.
    fn description(&self) -> Option<Description> {
        None
    }

    /// The covariance matrix of some points.
    fn matrix(&self, inputs: &[f64]) -> DMatrix<f64> {
        let lower = |i: usize, j: usize| {
            if j <= i { self.covariance(inputs[i], inputs[j], i == j) } else { 0.0 }
        };
        let mut matrix = DMatrix::from_fn(inputs.len(), inputs.len(), lower);
        matrix.fill_upper_triangle_with_lower_triangle();
        matrix
    }

    /// The covariances between two distinct sets of points.
    fn cross(&self, rows: &[f64], columns: &[f64]) -> DMatrix<f64> {
        DMatrix::from_fn(rows.len(), columns.len(), |i, j| {
            self.covariance(rows[i], columns[j], false)
        })
    }
}

fn positive<const N: usize>(parameters: &[f64]) -> Result<[f64; N], Error> {
    check_length("kernel parameters", parameters.len(), N)?;
    check_values("kernel parameters", parameters, "positive and finite", |value| value > 0.0)?;
    Ok(std::array::from_fn(|index| parameters[index]))
}

/// A kernel that decays with distance. Its parameters are a length scale and a variance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stationary {
    shape: Shape,
    length: f64,
    variance: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Rbf,
    Matern32,
    Matern52,
}

impl Stationary {
    /// `variance x exp(-d² / (2 length²))`: infinitely smooth functions.
    pub fn rbf(length: f64, variance: f64) -> Result<Self, Error> {
        Self::new(Shape::Rbf, &[length, variance])
    }

    /// Matérn 3/2: once differentiable functions.
    pub fn matern32(length: f64, variance: f64) -> Result<Self, Error> {
        Self::new(Shape::Matern32, &[length, variance])
    }

    /// Matérn 5/2: twice differentiable functions.
    pub fn matern52(length: f64, variance: f64) -> Result<Self, Error> {
        Self::new(Shape::Matern52, &[length, variance])
    }

    fn new(shape: Shape, parameters: &[f64]) -> Result<Self, Error> {
        positive(parameters).map(|[length, variance]| Self { shape, length, variance })
    }

    /// The covariance, and its derivative in the log of the length.
    fn evaluate(&self, a: f64, b: f64) -> (f64, f64) {
        let distance = (a - b).abs() / self.length;
        let (exponent, value, slope) = match self.shape {
            Shape::Rbf => (distance * distance / 2.0, 1.0, distance * distance),
            Shape::Matern32 => {
                let r = 3f64.sqrt() * distance;
                (r, 1.0 + r, r * r)
            }
            Shape::Matern52 => {
                let r = 5f64.sqrt() * distance;
                (r, 1.0 + r + r * r / 3.0, r * r * (1.0 + r) / 3.0)
            }
        };
        // Cutting the tail keeps subnormal numbers, which are slow, out of every later product.
        let decay = self.variance * (-exponent).exp();
        if exponent < 80.0 { (decay * value, decay * slope) } else { (0.0, 0.0) }
    }
}

impl Kernel for Stationary {
    fn description(&self) -> Option<Description> {
        let kind = match self.shape {
            Shape::Rbf => Description::Rbf,
            Shape::Matern32 => Description::Matern32,
            Shape::Matern52 => Description::Matern52,
        };
        Some(kind(self.length, self.variance))
    }

    fn covariance(&self, a: f64, b: f64, _: bool) -> f64 {
        self.evaluate(a, b).0
    }

    fn gradient(&self, a: f64, b: f64, _: bool, gradient: &mut Vec<f64>) {
        let (value, slope) = self.evaluate(a, b);
        gradient.extend([slope, value]);
    }

    fn parameters(&self) -> Vec<f64> {
        vec![self.length, self.variance]
    }

    fn with_parameters(&self, parameters: &[f64]) -> Result<Arc<dyn Kernel>, Error> {
        Ok(Arc::new(Self::new(self.shape, parameters)?))
    }
}

/// `variance x exp(-2 sin²(π d / period) / length²)`: functions that repeat.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Periodic([f64; 3]);

impl Periodic {
    /// The parameters, in their order.
    pub fn new(length: f64, variance: f64, period: f64) -> Result<Self, Error> {
        positive(&[length, variance, period]).map(Self)
    }
}

impl Kernel for Periodic {
    fn length_has_unit(&self) -> bool {
        false
    }

    fn description(&self) -> Option<Description> {
        Some(Description::Periodic(self.0[0], self.0[1], self.0[2]))
    }

    fn covariance(&self, a: f64, b: f64, _: bool) -> f64 {
        let [length, variance, period] = self.0;
        variance * (-2.0 * ((PI * (a - b) / period).sin() / length).powi(2)).exp()
    }

    fn gradient(&self, a: f64, b: f64, same_point: bool, gradient: &mut Vec<f64>) {
        let ([length, _, period], value) = (self.0, self.covariance(a, b, same_point));
        let (phase, scaled) = (PI * (a - b) / period, value / (length * length));
        gradient.extend([
            4.0 * scaled * phase.sin().powi(2),
            value,
            2.0 * scaled * phase * (2.0 * phase).sin(),
        ]);
    }

    fn parameters(&self) -> Vec<f64> {
        self.0.into()
    }

    fn with_parameters(&self, parameters: &[f64]) -> Result<Arc<dyn Kernel>, Error> {
        Ok(Arc::new(Self(positive(parameters)?)))
    }
}

/// Variance that is independent at each point, even at equal inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct White([f64; 1]);

impl White {
    /// Its one parameter.
    pub fn new(variance: f64) -> Result<Self, Error> {
        positive(&[variance]).map(Self)
    }
}

impl Kernel for White {
    fn description(&self) -> Option<Description> {
        Some(Description::White(self.0[0]))
    }

    fn covariance(&self, _: f64, _: f64, same_point: bool) -> f64 {
        if same_point { self.0[0] } else { 0.0 }
    }

    fn gradient(&self, a: f64, b: f64, same_point: bool, gradient: &mut Vec<f64>) {
        gradient.push(self.covariance(a, b, same_point));
    }

    fn parameters(&self) -> Vec<f64> {
        self.0.into()
    }

    fn with_parameters(&self, parameters: &[f64]) -> Result<Arc<dyn Kernel>, Error> {
        Ok(Arc::new(Self(positive(parameters)?)))
    }
}

/// The sum of two kernels. Its parameters are the first's, then the second's.
#[derive(Clone, Debug)]
pub struct Sum(pub Arc<dyn Kernel>, pub Arc<dyn Kernel>);

/// The product of two kernels. Its parameters are the first's, then the second's.
#[derive(Clone, Debug)]
pub struct Product(pub Arc<dyn Kernel>, pub Arc<dyn Kernel>);

fn share_parameters(
    first: &dyn Kernel,
    second: &dyn Kernel,
    parameters: &[f64],
) -> Result<[Arc<dyn Kernel>; 2], Error> {
    let (of_first, of_second) = parameters.split_at(first.parameters().len().min(parameters.len()));
    Ok([first.with_parameters(of_first)?, second.with_parameters(of_second)?])
}

impl Kernel for Sum {
    fn length_has_unit(&self) -> bool {
        self.0.length_has_unit()
    }

    fn description(&self) -> Option<Description> {
        Some(Description::Sum([self.0.description()?, self.1.description()?].into()))
    }

    fn covariance(&self, a: f64, b: f64, same_point: bool) -> f64 {
        self.0.covariance(a, b, same_point) + self.1.covariance(a, b, same_point)
    }

    fn gradient(&self, a: f64, b: f64, same_point: bool, gradient: &mut Vec<f64>) {
        self.0.gradient(a, b, same_point, gradient);
        self.1.gradient(a, b, same_point, gradient);
    }

    fn parameters(&self) -> Vec<f64> {
        [self.0.parameters(), self.1.parameters()].concat()
    }

    fn with_parameters(&self, parameters: &[f64]) -> Result<Arc<dyn Kernel>, Error> {
        share_parameters(&*self.0, &*self.1, parameters)
            .map(|[first, second]| Arc::new(Self(first, second)) as _)
    }
}

impl Kernel for Product {
    fn length_has_unit(&self) -> bool {
        self.0.length_has_unit()
    }

    fn description(&self) -> Option<Description> {
        Some(Description::Product([self.0.description()?, self.1.description()?].into()))
    }

    fn covariance(&self, a: f64, b: f64, same_point: bool) -> f64 {
        self.0.covariance(a, b, same_point) * self.1.covariance(a, b, same_point)
    }

    fn gradient(&self, a: f64, b: f64, same_point: bool, gradient: &mut Vec<f64>) {
        for (varied, fixed) in [(&self.0, &self.1), (&self.1, &self.0)] {
            let (start, factor) = (gradient.len(), fixed.covariance(a, b, same_point));
            varied.gradient(a, b, same_point, gradient);
            gradient[start..].iter_mut().for_each(|slope| *slope *= factor);
        }
    }

    fn parameters(&self) -> Vec<f64> {
        [self.0.parameters(), self.1.parameters()].concat()
    }

    fn with_parameters(&self, parameters: &[f64]) -> Result<Arc<dyn Kernel>, Error> {
        share_parameters(&*self.0, &*self.1, parameters)
            .map(|[first, second]| Arc::new(Self(first, second)) as _)
    }
}
