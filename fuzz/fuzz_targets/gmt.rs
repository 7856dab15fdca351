#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    _ = mcp_suite::io::read_gmt(mcp_fuzz::files(&["sets.gmt"], input).path().join("sets.gmt"));
});
