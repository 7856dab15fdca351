use std::{
    borrow::{Borrow, Cow},
    io::{self, Write},
};

use mcp_core::{Table, Value};
use rayon::prelude::*;

const ROWS_PER_TASK: usize = 1024;
const TASKS_PER_WRITE: usize = 32;

/// Writes a table as UTF-8 CSV. Numbers keep every digit, and NaN is an empty field.
///
/// Text that a spreadsheet would run as a formula gets a leading apostrophe: text that starts with
/// `=`, `+`, `-`, `@`, a tab or a carriage return, after any apostrophes, and is not a number.
///
/// ```
/// let mut text = Vec::new();
/// mcp_io::write_csv(&mut text, &mcp_core::Table::from_rows("t", ["a", "b"], [["=1+1".into(), 1e-20.into()]]))?;
/// assert_eq!(text, b"a,b\n'=1+1,1e-20\n");
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn write_csv(writer: impl Write, table: &Table<'_>) -> io::Result<()> {
    write_csv_parts(writer, std::iter::once(table))
}

/// Writes the rows of several tables under the first one's header.
pub(crate) fn write_csv_parts<'a>(
    mut writer: impl Write,
    parts: impl Iterator<Item = impl Borrow<Table<'a>>>,
) -> io::Result<()> {
    for (index, part) in parts.enumerate() {
        let table = part.borrow();
        if index == 0 {
            let header: Vec<Value<'_>> = table.header().iter().map(Value::from).collect();
            writer.write_all(&encoded(&[&header])?)?;
        }
        let rows: Vec<_> = table.rows().collect();
        for batch in rows.chunks(ROWS_PER_TASK * TASKS_PER_WRITE) {
            let texts: Vec<_> = batch.par_chunks(ROWS_PER_TASK).map(encoded).collect();
            for text in texts {
                writer.write_all(&text?)?;
            }
        }
    }
    writer.flush()
}

fn encoded(rows: &[&[Value<'_>]]) -> io::Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    let mut digits = ryu::Buffer::new();
    for row in rows {
        for value in *row {
            match value {
                Value::Text(text) => csv.write_field(&*escaped(text))?,
                Value::Flag(flag) => csv.write_field(if *flag { "true" } else { "false" })?,
                Value::Number(number) if number.is_nan() => csv.write_field("")?,
                Value::Number(number) => {
                    let text = digits.format(*number);
                    csv.write_field(text.strip_suffix(".0").unwrap_or(text))?;
                }
            }
        }
        csv.write_record(None::<&[u8]>)?;
    }
    csv.into_inner().map_err(csv::IntoInnerError::into_error)
}

fn escaped(text: &str) -> Cow<'_, str> {
    if looks_like_formula(text) { format!("'{text}").into() } else { text.into() }
}

pub(crate) fn looks_like_formula(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    bare.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && !bare.parse::<f64>().is_ok_and(f64::is_finite)
}
