//! The figures and reports of DIALOGUE and DIISCO. `mcp-suite` makes them from its results.
//!
//! Each method has a module of single figures, and a `Report` that puts them into one page with
//! what was found and what was assumed.

mod curves;
pub mod dialogue;
pub mod diisco;
