#![no_main]

//! A valid store, in which the input replaces the description and the first chunk of the matrix.

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = mcp_fuzz::files(&["description", "chunk"], input);
    let store = folder.path().join("cells.zarr");
    let write = |name: &str, text: &str| {
        std::fs::create_dir_all(store.join(name).parent().unwrap()).unwrap();
        std::fs::write(store.join(name), text).unwrap();
    };
    write(".zgroup", "{}");
    for frame in ["obs", "var"] {
        write(&format!("{frame}/.zgroup"), "{}");
        write(&format!("{frame}/.zattrs"), r#"{"_index": "i", "column-order": ["column"]}"#);
        write(
            &format!("{frame}/i/.zarray"),
            r#"{"zarr_format": 2, "shape": [2], "chunks": [2], "dtype": "|O"}"#,
        );
    }
    for array in ["X", "obs/column"] {
        write(&format!("{array}/c/0/0"), "");
        for (part, name) in
            [("description", "zarr.json"), ("chunk", "0"), ("chunk", "0.0"), ("chunk", "c/0/0")]
        {
            _ = std::fs::copy(folder.path().join(part), store.join(array).join(name));
        }
    }
    _ = mcp_suite::io::CellFile::new(store).read();
});
