//! What the targets share. Errors are fine; panics, hangs and large allocations are not.

use mcp_suite::{dialogue, io::CellFile};
use tempfile::TempDir;

/// A folder with the input cut into these files at its bytes 0x1c, ASCII's file separator.
pub fn files(names: &[&str], input: &[u8]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in names.iter().zip(input.splitn(names.len(), |&byte| byte == 0x1c)) {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

/// Reads cells, and takes them through a short fit.
pub fn read_and_fit(file: CellFile) {
    let Ok(cells) = file.read() else { return };
    _ = cells.expression().block(0..cells.len());
    let mut settings = dialogue::Settings::default();
    (settings.programs, settings.permutations, settings.resamples) = (1, Some(19), 2);
    (settings.filter_features, settings.components) = (false, 3);
    let pipeline = dialogue::Pipeline::new(&settings).unwrap();
    if let Ok(fit) = pipeline.fit(&cells) {
        _ = pipeline.results(&fit, &cells).and_then(|results| results.report());
    }
}
