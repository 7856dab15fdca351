//! How far a reported program can be trusted, and what it goes with.

pub(crate) mod flags;
pub(crate) mod phenotype;
pub(crate) mod regions;
pub(crate) mod replication;
pub(crate) mod resampling;
pub(crate) mod splits;
