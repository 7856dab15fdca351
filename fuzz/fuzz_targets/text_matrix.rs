#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = mcp_fuzz::files(&["matrix.csv", "cells.csv"], input);
    let [matrix, cells] = ["matrix.csv", "cells.csv"].map(|name| folder.path().join(name));
    mcp_fuzz::read_and_fit(mcp_suite::io::CellFile::new(matrix).cell_table(cells));
});
