//! Reads the reference tables.

use std::{collections::HashMap, path::PathBuf};

pub struct Row(HashMap<String, String>);

impl Row {
    pub fn text(&self, column: &str) -> &str {
        &self.0[column]
    }

    pub fn number(&self, column: &str) -> f64 {
        self.text(column).parse().unwrap()
    }
}

pub fn path(file: &str) -> PathBuf {
    mcp_benches::data(file).expect("MCP_DATA must name the folder of public data")
}

pub fn rows(file: &str) -> Vec<Row> {
    let rows: Vec<Row> = csv::Reader::from_path(path(file))
        .unwrap()
        .deserialize()
        .map(|row| Row(row.unwrap()))
        .collect();
    assert!(!rows.is_empty());
    rows
}
