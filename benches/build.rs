//! Tests that need public data are reported as ignored unless `MCP_DATA` names its folder.

fn main() {
    println!("cargo::rerun-if-env-changed=MCP_DATA");
    println!("cargo::rustc-check-cfg=cfg(mcp_data)");
    if let Some(folder) = std::env::var_os("MCP_DATA") {
        // Tests run in this package's folder, while a relative path starts from the workspace's.
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder);
        println!("cargo::rustc-cfg=mcp_data");
        println!("cargo::rustc-env=MCP_DATA_FOLDER={}", folder.display());
    }
}
