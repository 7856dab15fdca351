//! How far a reported program can be trusted, and what it goes with.

mod delivered;
pub(crate) mod findings;
pub(crate) mod flags;
pub(crate) mod phenotype;
pub(crate) mod regions;
pub(crate) mod replication;
pub(crate) mod resampling;
pub(crate) mod splits;
pub(crate) mod subtypes;
pub(crate) mod survey;
pub(crate) mod validation;
