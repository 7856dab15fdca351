//! For `#[serde(deserialize_with)]` on numbers that may be NaN, which JSON writes as `null`.

use serde::{Deserialize, Deserializer};

/// One number.
pub fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(f64::NAN))
}

/// A list of lists of numbers.
pub fn lists<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Vec<f64>>, D::Error> {
    let lists = Vec::<Vec<Option<f64>>>::deserialize(deserializer)?;
    Ok(lists
        .into_iter()
        .map(|list| list.into_iter().map(|number| number.unwrap_or(f64::NAN)).collect())
        .collect())
}
