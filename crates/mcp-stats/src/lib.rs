//! The numbers that the other crates are built on, without any field of application.
//!
//! [`Units`] are the cases across which several [`View`]s are compared, and a [`NullModel`] makes
//! those views unrelated. [`Annotations`] are labelled columns on their way in, and [`Table`]s are
//! results on their way out.
//!
//! ```
//! use mcp_stats::{Seed, rand::RngExt, stats};
//!
//! let rng = &mut Seed(1).named("noise").rng();
//! let noise: Vec<f64> = (0..1000).map(|_| rng.random()).collect();
//! assert!((stats::mean(&noise) - 0.5).abs() < 0.05);
//! ```

mod annotations;
mod basis;
pub mod elementary;
mod error;
mod factor;
pub mod linalg;
mod monitor;
pub mod names;
mod null;
#[doc(hidden)]
pub mod nullable;
pub mod robust;
mod seed;
mod source;
pub mod stats;
mod table;
mod typed;
mod units;

pub use annotations::{Annotations, Column};
pub use error::{Error, quoted};
pub use factor::Factor;
pub use monitor::{Monitor, Progress, Silent};
pub use nalgebra;
pub use null::{NullModel, Surrogates};
pub use rand;
pub use seed::{Rng, Seed};
pub use source::Source;
pub use table::{Table, Value};
pub use typed::TypedColumn;
pub use units::{Units, View};
