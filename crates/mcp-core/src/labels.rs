//! Lists of labels in settings.

use serde::{Deserialize, Deserializer};

/// Deserialises labels of which some may be written as numbers, as numbered clusters are.
pub fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a label must be text or a whole number")]
    enum Label {
        Text(String),
        Number(i64),
    }
    let spell = |label| match label {
        Label::Text(text) => text,
        Label::Number(number) => number.to_string(),
    };
    Ok(Vec::<Label>::deserialize(deserializer)?.into_iter().map(spell).collect())
}
