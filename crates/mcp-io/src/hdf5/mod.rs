//! The only module that knows the HDF5 library.

mod file;
mod records;
mod writer;

pub(crate) use file::File;
pub(crate) use records::Member;
pub(crate) use writer::{Group, Writer};

/// Undoes zstd or blosc, whose decoders the library has. More than `limit` bytes are an error.
#[cfg(feature = "zarr")]
pub(crate) fn decompress(bytes: &[u8], is_blosc: bool, limit: usize) -> Result<Vec<u8>, String> {
    use rust_hdf5::format::messages::filter::{
        FILTER_BLOSC, FILTER_ZSTD, Filter, FilterPipeline, reverse_filters_masked_bounded,
    };

    let filter = Filter {
        id: if is_blosc { FILTER_BLOSC } else { FILTER_ZSTD },
        flags: 0,
        cd_values: Vec::new(),
        name: None,
    };
    reverse_filters_masked_bounded(&FilterPipeline { filters: vec![filter] }, bytes, 0, limit)
        .map_err(|cause| cause.to_string())
}
