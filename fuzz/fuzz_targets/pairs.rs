#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder =
        mcp_fuzz::files(&["interaction_input.csv", "gene_input.csv", "complex_input.csv"], input);
    let file = mcp_suite::io::PairFile::new(folder.path());
    _ = (file.read(), file.resource("consensus").read());
});
