use std::{
    borrow::{Borrow, Cow},
    fmt::Write as _,
    io::{self, Write},
};

use mcp_core::{Table, Value};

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
    writer: impl Write,
    parts: impl Iterator<Item = impl Borrow<Table<'a>>>,
) -> io::Result<()> {
    let mut csv = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(writer);
    for (index, part) in parts.enumerate() {
        if index == 0 {
            csv.write_record(part.borrow().header().iter().map(|name| escaped(name).into_owned()))?;
        }
        write_rows(&mut csv, part.borrow())?;
    }
    csv.flush()
}

fn write_rows(csv: &mut csv::Writer<impl Write>, table: &Table<'_>) -> io::Result<()> {
    let mut digits = String::new();
    for row in table.rows() {
        for value in row {
            match value {
                Value::Text(text) => csv.write_field(&*escaped(text))?,
                Value::Flag(flag) => csv.write_field(if *flag { "true" } else { "false" })?,
                Value::Number(number) => {
                    digits.clear();
                    // Debug formatting switches to an exponent where digits would run long.
                    write!(digits, "{number:?}").map_err(io::Error::other)?;
                    csv.write_field(if number.is_nan() {
                        ""
                    } else {
                        digits.strip_suffix(".0").unwrap_or(&digits)
                    })?;
                }
            }
        }
        csv.write_record(None::<&[u8]>)?;
    }
    Ok(())
}

fn escaped(text: &str) -> Cow<'_, str> {
    if looks_like_formula(text) { format!("'{text}").into() } else { text.into() }
}

pub(crate) fn looks_like_formula(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    bare.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && !bare.parse::<f64>().is_ok_and(f64::is_finite)
}
