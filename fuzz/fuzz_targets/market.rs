#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = mcp_fuzz::files(&["matrix.mtx", "barcodes.tsv", "features.tsv"], input);
    mcp_fuzz::read_and_fit(mcp_suite::io::CellFile::new(folder.path()));
});
