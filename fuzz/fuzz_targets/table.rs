#![no_main]

use mcp_suite::{diisco, io::TextTable};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(table) = TextTable::from_reader("table.csv", input) else { return };
    _ = table.prior();
    if let Ok(columns) = table.columns() {
        _ = diisco::Pipeline::new(&diisco::Settings::default()).unwrap().courses(&columns);
    }
});
