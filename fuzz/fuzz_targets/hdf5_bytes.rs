#![no_main]

use mcp_suite::io::CellFile;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = mcp_fuzz::files(&["cells.h5ad"], input);
    let file = CellFile::new(folder.path().join("cells.h5ad"));
    mcp_fuzz::read_and_fit(match input.len() % 3 {
        0 => file.embedding_if_present("X_pca").embedding_if_present("frame"),
        1 => file.layer("raw"),
        _ => file.streamed(true),
    });
});
