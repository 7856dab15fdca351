//! anndata's data frames, in their three layouts: records with the categories in `uns` (before
//! 0.7), a group with `__categories` (0.7), and a group of self-describing columns.

use mcp_core::{Annotations, Column, Factor};

use crate::{
    Problem,
    hdf5::Member,
    store::{Kind, Store},
};

/// The row names of a data frame.
pub(super) fn index(store: &Store, frame: &str) -> Result<Vec<String>, Problem> {
    let wrong = || Problem::Layout { element: frame.into(), expected: "an anndata data frame" };
    if !store.is_dataset(frame) {
        return labels(
            store,
            &format!("{frame}/{}", store.text_of(frame, "_index").ok_or_else(wrong)?),
        );
    }
    match store.with_records(frame)?.records(frame)?(0)? {
        Member::Texts(names) => Ok(names),
        Member::Numbers(numbers, 1) => Ok(numbers.iter().map(f64::to_string).collect()),
        _ => Err(wrong()),
    }
}

/// The columns of a data frame with this many rows. One that cannot be read fails only when it is used.
pub(super) fn columns(store: &Store, frame: &str, rows: usize) -> Result<Annotations, Problem> {
    let mut table = Annotations::new(rows);
    let mut add = |name: &str, column: Result<Column, Problem>| {
        if let Err(cause) = column.and_then(|column| Ok(table.insert(name, column)?)) {
            table.insert_unreadable(name, cause.to_string());
        }
    };
    let names = if store.is_dataset(frame) {
        store.with_records(frame)?.member_names(frame)
    } else {
        store.texts_of(frame, "column-order").unwrap_or_default()
    };
    mcp_core::Error::check_limit(&format!("columns in {frame:?}"), names.len(), 10_000)?;
    if store.is_dataset(frame) {
        let member = store.with_records(frame)?.records(frame)?;
        for (position, name) in names.iter().enumerate().skip(1) {
            add(name, member(position).and_then(|member| record_column(store, name, member)));
        }
        return Ok(table);
    }
    for name in names {
        let (path, categories) =
            (format!("{frame}/{name}"), format!("{frame}/__categories/{name}"));
        add(
            &name,
            if store.is_dataset(&categories) {
                categorical(store, &path, &categories, false)
            } else {
                column(store, &path)
            },
        );
    }
    Ok(table)
}

fn record_column(store: &Store, name: &str, member: Member) -> Result<Column, Problem> {
    let categories = format!("uns/{name}_categories");
    match member {
        Member::Numbers(codes, 1) if store.is_dataset(&categories) => {
            let (levels, positions) = (
                plain_labels(store, &categories)?,
                codes.iter().map(|&code| (code >= 0.0).then_some(code as usize)),
            );
            // As in anndata: categories that do not fit belong to the column of this name in `var`.
            Ok(Factor::from_codes(&levels, positions)
                .map_or_else(|_| codes.clone().into(), Column::from))
        }
        Member::Numbers(values, 1) => Ok(numbers(values)),
        Member::Texts(texts) => Ok(Factor::from_labels(texts).into()),
        Member::Booleans(flags) => Ok(booleans(flags)),
        Member::Numbers(..) => {
            Err(Problem::Layout { element: name.into(), expected: "one value per row" })
        }
    }
}

fn booleans(flags: Vec<Option<bool>>) -> Column {
    let spell = |flag| match flag {
        Some(true) => "True",
        Some(false) => "False",
        None => "",
    };
    Factor::from_labels(flags.into_iter().map(spell)).into()
}

/// R's integer NA keeps its value when pandas turns the column into floats.
fn numbers(mut values: Vec<f64>) -> Column {
    for value in values.iter_mut().filter(|value| **value == f64::from(i32::MIN)) {
        *value = f64::NAN;
    }
    values.into()
}

fn whole_numbers(values: Vec<Option<i128>>) -> Column {
    if values.iter().flatten().any(|value| value.unsigned_abs() > crate::MOST_EXACT) {
        let spell = |value: Option<i128>| value.map_or(String::new(), |value| value.to_string());
        return Factor::from_labels(values.into_iter().map(spell)).into();
    }
    Column::Numeric(
        values.into_iter().map(|value| value.map_or(f64::NAN, |value| value as f64)).collect(),
    )
}

pub(super) fn as_text(column: &Column) -> Vec<String> {
    let factor = column.to_factor();
    (0..factor.len()).map(|row| factor.label(row).unwrap_or_default().into()).collect()
}

/// Any column as text; missing values are empty.
fn labels(store: &Store, path: &str) -> Result<Vec<String>, Problem> {
    match store.text_of(path, "encoding-type").as_deref() {
        Some("categorical") => Ok(as_text(&column(store, path)?)),
        _ => plain_labels(store, path),
    }
}

/// The same for a column that is not itself categorical, so that a damaged file cannot nest them.
fn plain_labels(store: &Store, path: &str) -> Result<Vec<String>, Problem> {
    match store.is_dataset(path) {
        true if store.kind(path)? == Kind::Text => store.texts(path),
        true => Ok(as_text(&array(store, path)?)),
        false => Ok(as_text(&nullable(store, path)?)),
    }
}

fn column(store: &Store, path: &str) -> Result<Column, Problem> {
    match store.text_of(path, "encoding-type").as_deref() {
        Some("categorical") => categorical(
            store,
            &format!("{path}/codes"),
            &format!("{path}/categories"),
            store.flag_of(path, "ordered"),
        ),
        Some(_) => nullable(store, path),
        None => array(store, path),
    }
}

fn array(store: &Store, path: &str) -> Result<Column, Problem> {
    match store.kind(path)? {
        Kind::Number => match store.whole_numbers(path)? {
            Some(values) => Ok(whole_numbers(values)),
            None => Ok(numbers(store.doubles(path)?)),
        },
        Kind::Text => Ok(Factor::from_labels(store.texts(path)?).into()),
        Kind::Boolean => Ok(booleans(store.booleans(path)?)),
        Kind::Other => {
            Err(Problem::Layout { element: path.into(), expected: "numbers, text or booleans" })
        }
    }
}

fn categorical(
    store: &Store,
    codes: &str,
    categories: &str,
    is_ordered: bool,
) -> Result<Column, Problem> {
    let codes = store.integers(codes)?.into_iter().map(|code| usize::try_from(code).ok());
    let labels = plain_labels(store, categories)?;
    let factor = Factor::from_codes(&labels, codes)?;
    Ok(if is_ordered { factor.with_order(&labels) } else { factor }.into())
}

fn nullable(store: &Store, path: &str) -> Result<Column, Problem> {
    let (values, missing) =
        (array(store, &format!("{path}/values"))?, store.booleans(&format!("{path}/mask"))?);
    mcp_core::Error::check_length(&format!("{path}/mask"), missing.len(), values.len())?;
    Ok(values.select(&Vec::from_iter(
        missing
            .iter()
            .enumerate()
            .map(|(row, &missing)| if missing == Some(false) { row } else { usize::MAX }),
    )))
}
