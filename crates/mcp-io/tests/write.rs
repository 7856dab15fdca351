//! Result tables on disk.

use mcp_core::Table;
use mcp_io::{write_csv, write_tables};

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

#[test]
fn a_failed_write_leaves_the_earlier_tables() {
    let folder = tempfile::tempdir().unwrap();
    let table = |name, value: f64| Table::from_rows(name, ["value"], [[value.into()]]);
    write_tables(&folder, &[table("first", 1.0)]).unwrap();
    std::fs::create_dir(folder.path().join("second.csv")).unwrap();
    let error = write_tables(&folder, &[table("first", 2.0), table("second", 2.0)]).unwrap_err();
    assert!(error.path.ends_with("second.csv"));
    assert_eq!(std::fs::read_to_string(folder.path().join("first.csv")).unwrap(), "value\n1\n");
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 2);
}
