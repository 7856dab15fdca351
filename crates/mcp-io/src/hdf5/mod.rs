//! The only module that knows the HDF5 library.

mod records;
mod store;
mod writer;

pub(crate) use records::Member;
pub(crate) use store::{Kind, Store};
pub(crate) use writer::{Group, Writer};
