#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;

/// A sound HDF5 file of 24 cells and 4 genes, with any values, and then any damage to its shape,
/// offsets and indices.
fn write(
    path: &std::path::Path,
    input: &mut Unstructured<'_>,
) -> Result<(), Box<dyn std::error::Error>> {
    let (is_csr, file): (bool, _) = (input.arbitrary()?, rust_hdf5::H5File::create(path)?);
    let width = if is_csr { 4 } else { 24 };
    let mut arrays = [
        vec![24, 4],
        Vec::from_iter((0..=96).step_by(width as usize)),
        Vec::from_iter((0..96).map(|at| at % width)),
    ];
    let mut data =
        (0..96).map(|_| input.arbitrary::<u8>().map(f32::from)).collect::<Result<Vec<_>, _>>()?;
    for (array, at, value) in input.arbitrary::<Vec<(u8, u8, i64)>>()? {
        match arrays.get_mut(usize::from(array % 4)) {
            Some(array) if usize::from(at) < array.len() => {
                array[usize::from(at)] = value >> (value & 63)
            }
            Some(array) => _ = array.pop(),
            None => data[usize::from(at % 96)] = f32::from_bits(value as u32),
        }
    }
    let matrix = file.create_group("X")?;
    matrix.set_attr_string("encoding-type", if is_csr { "csr_matrix" } else { "csc_matrix" })?;
    matrix.set_attr_array_numeric("shape", &arrays[0])?;
    matrix.new_dataset::<f32>().shape([96]).create("data")?.write_raw(&data)?;
    for (name, values) in ["indptr", "indices"].into_iter().zip(&arrays[1..]) {
        matrix.new_dataset::<i64>().shape([values.len() as u64]).create(name)?.write_raw(values)?;
    }
    for (name, rows) in [("obs", 24), ("var", 4)] {
        let frame = file.create_group(name)?;
        frame.set_attr_string("_index", "_index")?;
        frame.set_attr_string_array("column-order", &["cell_type", "sample"])?;
        for (column, period) in [("_index", 1), ("cell_type", 12), ("sample", 2)] {
            let labels = Vec::from_iter(
                (0..rows).map(|row| row / period % if period == 2 { 6 } else { rows }),
            );
            frame.new_dataset::<i32>().shape([rows as u64]).create(column)?.write_raw(&labels)?;
        }
    }
    Ok(file.close_no_sync()?)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cells.h5ad");
    if write(&path, &mut Unstructured::new(input)).is_ok() {
        mcp_fuzz::read_and_fit(mcp_suite::io::CellFile::new(path).streamed(input.len() % 2 == 0));
    }
});
