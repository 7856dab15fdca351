use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Error, Kernel, Periodic, Product, Stationary, Sum, White};

/// One of this crate's kernels as plain data, to be stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Description {
    /// [`Stationary::rbf`], with its length and variance.
    Rbf(f64, f64),
    /// [`Stationary::matern32`].
    Matern32(f64, f64),
    /// [`Stationary::matern52`].
    Matern52(f64, f64),
    /// [`Periodic`], with its length, variance and period.
    Periodic(f64, f64, f64),
    /// [`White`].
    White(f64),
    /// [`Sum`].
    Sum(Box<[Self; 2]>),
    /// [`Product`].
    Product(Box<[Self; 2]>),
}

impl Description {
    /// The kernel.
    pub fn kernel(&self) -> Result<Arc<dyn Kernel>, Error> {
        Ok(match *self {
            Self::Rbf(length, variance) => Arc::new(Stationary::rbf(length, variance)?),
            Self::Matern32(length, variance) => Arc::new(Stationary::matern32(length, variance)?),
            Self::Matern52(length, variance) => Arc::new(Stationary::matern52(length, variance)?),
            Self::Periodic(length, variance, period) => {
                Arc::new(Periodic::new(length, variance, period)?)
            }
            Self::White(variance) => Arc::new(White::new(variance)?),
            Self::Sum(ref parts) => Arc::new(Sum(parts[0].kernel()?, parts[1].kernel()?)),
            Self::Product(ref parts) => Arc::new(Product(parts[0].kernel()?, parts[1].kernel()?)),
        })
    }
}
