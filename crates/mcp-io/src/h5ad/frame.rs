//! anndata's data frames.

use mcp_core::{Column, Factor};

use super::store::{Kind, Store};
use crate::Problem;

/// The row names of a data frame.
pub(super) fn index(store: &Store, frame: &str) -> Result<Vec<String>, Problem> {
    let name = store
        .text_of(frame, "_index")
        .ok_or(Problem::Layout { element: frame.into(), expected: "an anndata data frame" })?;
    labels(store, &format!("{frame}/{name}"))
}

/// The columns of a data frame, in order. Those of a kind that has no use here are passed over.
pub(super) fn columns(store: &Store, frame: &str) -> Result<Vec<(String, Column)>, Problem> {
    if store.children(frame).iter().any(|name| name == "__categories") {
        // Its categorical columns would read as bare codes.
        return Err(Problem::Layout {
            element: frame.into(),
            expected: "a data frame with categories beside their codes",
        });
    }
    let mut columns = Vec::new();
    for name in store.texts_of(frame, "column-order").unwrap_or_default() {
        columns.extend(column(store, &format!("{frame}/{name}"))?.map(|column| (name, column)));
    }
    Ok(columns)
}

/// Any column as text; missing values are empty.
fn labels(store: &Store, path: &str) -> Result<Vec<String>, Problem> {
    if store.is_dataset(path) && store.kind(path)? == Kind::Text {
        return store.texts(path);
    }
    let column = column(store, path)?
        .ok_or(Problem::Layout { element: path.into(), expected: "a list of labels" })?;
    let factor = column.to_factor();
    Ok((0..factor.len()).map(|row| factor.label(row).unwrap_or_default().into()).collect())
}

fn column(store: &Store, path: &str) -> Result<Option<Column>, Problem> {
    if store.is_dataset(path) {
        return Ok(match store.kind(path)? {
            Kind::Number => Some(store.reals(path, |value| value)?.into()),
            Kind::Text => Some(Factor::from_labels(store.texts(path)?).into()),
            Kind::Boolean => Some(
                Factor::from_labels(
                    store
                        .booleans(path)?
                        .into_iter()
                        .map(|flag| if flag { "True" } else { "False" }),
                )
                .into(),
            ),
            Kind::Other => None,
        });
    }
    let part = |name: &str| format!("{path}/{name}");
    match store.text_of(path, "encoding-type").as_deref() {
        Some("categorical") => {
            let codes = store
                .integers::<i64>(&part("codes"))?
                .into_iter()
                .map(|code| usize::try_from(code).ok());
            Ok(Some(Factor::from_codes(&labels(store, &part("categories"))?, codes)?.into()))
        }
        Some("nullable-integer" | "nullable-boolean" | "nullable-string-array")
            if store.is_dataset(&part("values")) =>
        {
            let Some(values) = column(store, &part("values"))? else { return Ok(None) };
            let missing = store.booleans(&part("mask"))?;
            mcp_core::Error::check_length(&part("mask"), missing.len(), values.len())?;
            let rows: Vec<usize> = missing
                .iter()
                .enumerate()
                .map(|(row, &missing)| if missing { usize::MAX } else { row })
                .collect();
            Ok(Some(values.select(&rows)))
        }
        _ => Ok(None),
    }
}
