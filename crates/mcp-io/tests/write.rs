//! Result tables on disk.

use std::path::Path;

use mcp_core::Table;
use mcp_io::{Output, write_csv};

#[test]
fn labels_stay_text_and_numbers_keep_their_digits() {
    let labels = ["@x", "CD4+ T", "-1", "-cmd", "'=1", "a,\"b\""];
    let table = Table::from_rows(
        "t",
        ["=label", "value"],
        labels
            .into_iter()
            .zip([0.1 + 0.2, 3.0, f64::NAN, -1e300, 0.0, 1.5])
            .map(|(a, b)| [a.into(), b.into()]),
    );
    let mut text = Vec::new();
    write_csv(&mut text, &table).unwrap();
    let expected = "'=label,value\n'@x,0.30000000000000004\nCD4+ T,3\n-1,\n'-cmd,-1e300\n''=1,0\n\"a,\"\"b\"\"\",1.5\n";
    assert_eq!(String::from_utf8(text).unwrap(), expected);
}

fn staged(folder: &Path, names: &[&str], value: f64) -> Output {
    let mut output = Output::new(folder).unwrap();
    output
        .tables(&Vec::from_iter(
            names.iter().map(|name| Table::from_rows(name, ["value"], [[value.into()]])),
        ))
        .unwrap();
    output
}

/// Every entry but the list of our files, with its last line.
fn contents(folder: &Path) -> String {
    let describe = |entry: std::fs::DirEntry| {
        let text = std::fs::read_to_string(entry.path()).unwrap_or_default();
        format!("{}={}", entry.file_name().display(), text.lines().last().unwrap_or(""))
    };
    let mut all: Vec<_> = std::fs::read_dir(folder)
        .unwrap()
        .flatten()
        .filter(|entry| entry.file_name() != ".mcp-files")
        .map(describe)
        .collect();
    all.sort();
    all.join(" ")
}

#[test]
fn a_failed_or_interrupted_run_leaves_the_earlier_one() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    staged(folder, &["a"], 1.0).commit().unwrap();
    drop(staged(folder, &["a", "b"], 2.0));
    assert_eq!(contents(folder), "a.csv=1");

    std::fs::create_dir(folder.join("b.csv")).unwrap();
    assert!(staged(folder, &["a", "b"], 2.0).commit().unwrap_err().path.ends_with("b.csv"));
    // A killed process runs no destructor, and loses its lock.
    std::mem::forget(staged(folder, &["a"], 3.0));
    std::fs::read_dir(folder)
        .unwrap()
        .for_each(|entry| _ = std::fs::remove_file(entry.unwrap().path().join(".alive")));
    assert!(contents(folder).ends_with(" a.csv=1 b.csv="));
    staged(folder, &["a"], 4.0).commit().unwrap();
    assert_eq!(contents(folder), "a.csv=4 b.csv=");
}

#[test]
fn a_rerun_removes_only_our_own_stale_files() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    std::fs::write(folder.join("mine.csv"), "notes\nkeep").unwrap();
    staged(folder, &["edited", "input", "kept", "stale"], 1.0).commit().unwrap();
    std::fs::write(folder.join("edited.csv"), "value\n7").unwrap();
    let mut output = staged(folder, &["kept"], 2.0);
    output.protect(folder.join("input.csv"));
    output.commit().unwrap();
    let expected = "edited.csv=7 input.csv=1 kept.csv=2 mine.csv=keep";
    assert_eq!(contents(folder), expected);

    assert!(
        staged(folder, &["kept", "mine"], 3.0).commit().unwrap_err().path.ends_with("mine.csv")
    );
    let mut output = staged(folder, &["input"], 3.0);
    output.protect(folder.join("input.csv"));
    assert!(
        output.commit().is_err() && Output::new(folder).unwrap().text("../escape", "").is_err()
    );
    assert_eq!(contents(folder), expected);
}

#[test]
fn a_commit_spares_another_run_in_the_same_folder() {
    let folder = tempfile::tempdir().unwrap();
    let runs = ["first", "second"].map(|text| {
        let mut output = mcp_io::Output::new(folder.path()).unwrap();
        output.text("report.html", text).unwrap();
        output
    });
    runs.into_iter().for_each(|output| output.commit().unwrap());
    assert_eq!(std::fs::read_to_string(folder.path().join("report.html")).unwrap(), "second");
}

#[test]
fn a_selection_from_disk_stays_there() {
    let folder = tempfile::tempdir().unwrap();
    let matrix =
        mcp_core::Matrix::dense(4, 3, Vec::from_iter((0..12).map(|value| value as f32))).unwrap();
    let path = folder.path().join("cells.h5ad");
    mcp_io::write_h5ad(&path, &mcp_core::Cells::new(matrix, ["A", "B", "C"]).unwrap(), &[])
        .unwrap();
    for streamed in [false, true] {
        let cells = mcp_io::CellFile::new(&path)
            .streamed(streamed)
            .read()
            .unwrap()
            .select(&[0, 1, 3], &[0, 2])
            .unwrap();
        let mut values = Vec::new();
        cells
            .expression()
            .block(1..3)
            .unwrap()
            .for_each(Some, |cell, gene, value| values.push((cell, gene, value)));
        assert_eq!(values, [(1, 0, 3.0), (1, 1, 5.0), (2, 0, 9.0), (2, 1, 11.0)]);
        assert_eq!(cells.expression().is_in_memory(), !streamed);
    }
}
