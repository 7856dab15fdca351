//! A workbook's sheet as comma-separated text, so that it is read like any other table.

use std::path::{Path, PathBuf};

use crate::Problem;

const ENDINGS: [&str; 5] = ["xlsx", "xlsm", "xlsb", "xls", "ods"];

/// The workbook that a path names, and the sheet after its last `#`; `None` if it is no workbook.
pub(super) fn locate(path: &Path) -> Option<(PathBuf, Option<&str>)> {
    let is_workbook = |path: &Path| {
        path.extension()
            .is_some_and(|ending| ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
    };
    if is_workbook(path) {
        return Some((path.into(), None));
    }
    let (file, sheet) = path.to_str()?.rsplit_once('#')?;
    is_workbook(Path::new(file)).then(|| (file.into(), Some(sheet)))
}

#[cfg(not(feature = "workbooks"))]
pub(super) fn text(_: &Path, _: Option<&str>) -> Result<Vec<u8>, Problem> {
    Err(Problem::NeedsFeature { feature: "workbooks" })
}

/// The named sheet, or the only visible one with data. Formulas give their saved results, and dates are written as in ISO 8601.
#[cfg(feature = "workbooks")]
pub(super) fn text(path: &Path, sheet: Option<&str>) -> Result<Vec<u8>, Problem> {
    use calamine::{Data, Reader, SheetVisible};

    const MOST_BYTES: usize = 200 << 20;

    mcp_core::Error::check_limit(
        "bytes in a workbook",
        path.metadata()?.len() as usize,
        MOST_BYTES,
    )?;
    let failed = |cause: calamine::Error| Problem::Workbook { cause: cause.to_string() };
    let mut book = calamine::open_workbook_auto(path).map_err(failed)?;
    let mut sheets = Vec::new();
    for own in book.sheets_metadata().to_vec() {
        if sheet.map_or(
            own.visible == SheetVisible::Visible && own.typ == calamine::SheetType::WorkSheet,
            |name| name == own.name,
        ) {
            sheets.push((book.worksheet_range(&own.name).map_err(failed)?, own.name));
        }
    }
    if let (Some(name), []) = (sheet, &sheets[..]) {
        return Err(mcp_core::Error::unknown("sheet", name, book.sheet_names()).into());
    }
    sheets.retain(|(cells, _)| !cells.is_empty());
    if sheets.len() > 1 {
        return Err(Problem::SeveralSheets {
            sheets: sheets.into_iter().map(|sheet| sheet.1).collect(),
        });
    }
    let spell = |cell: &Data| match cell {
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            format!("{} h", (time.as_f64() * 86_400.0).round() / 3600.0)
        }
        Data::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
                .trim_end_matches(" 00:00:00")
                .to_owned()
        }
        cell => cell.to_string(),
    };
    let mut text = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut text);
    for row in sheets.iter().flat_map(|sheet| sheet.0.rows()) {
        writer.write_record(row.iter().map(spell)).map_err(std::io::Error::from)?;
    }
    writer.flush()?;
    drop(writer);
    Ok(text)
}
