use std::fmt::{self, Debug};

use nalgebra::DMatrix;

use crate::{Error, Rng, Units, View};

/// Makes data in which each view keeps its own structure, but no view is related to another.
///
/// ```
/// use mcp_stats::{Error, NullModel, Surrogates, Units, View, rand::RngExt};
///
/// /// Gives each unit of each view a random sign.
/// #[derive(Debug)]
/// struct SignFlips;
///
/// impl NullModel for SignFlips {
///     fn prepare<'a>(&'a self, _: &'a Units, views: &'a [View]) -> Result<Surrogates<'a>, Error> {
///         Ok(Surrogates::views(move |rng| {
///             views.iter().map(|view| {
///                 let mut values = view.values().clone();
///                 values.row_iter_mut().filter(|_| rng.random()).for_each(|mut row| row.neg_mut());
///                 View::weighted(values, view.weights().to_vec())
///             }).collect()
///         }))
///     }
/// }
/// ```
pub trait NullModel: Debug + Send + Sync {
    /// Does the work that all of one test's surrogates share.
    ///
    /// The rows of `views` are centred and scaled by the square roots of their weights, so that they
    /// have equal variances. The surrogates are read on the same scale.
    fn prepare<'a>(&'a self, units: &'a Units, views: &'a [View]) -> Result<Surrogates<'a>, Error>;
}

type Draw<'a, T> = Box<dyn Fn(&mut Rng) -> Result<T, Error> + Send + Sync + 'a>;

/// Draws surrogate data, from several threads at once.
pub enum Surrogates<'a> {
    /// One view for each real one, with the same shape and the same units present.
    Views(Draw<'a, Vec<View>>),
    /// The cross-products X'X of such views laid side by side. A draw then need not touch the units.
    Products(Draw<'a, DMatrix<f64>>),
}

impl<'a> Surrogates<'a> {
    /// [`Surrogates::Views`] from a closure.
    pub fn views(draw: impl Fn(&mut Rng) -> Result<Vec<View>, Error> + Send + Sync + 'a) -> Self {
        Self::Views(Box::new(draw))
    }

    /// [`Surrogates::Products`] from a closure.
    pub fn products(
        draw: impl Fn(&mut Rng) -> Result<DMatrix<f64>, Error> + Send + Sync + 'a,
    ) -> Self {
        Self::Products(Box::new(draw))
    }
}

impl Debug for Surrogates<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self, Self::Views(_)) { "Views" } else { "Products" })
    }
}
