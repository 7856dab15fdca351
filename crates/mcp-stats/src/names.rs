//! Names and labels as people spell them.
//!
//! ```
//! use mcp_stats::names;
//!
//! assert_eq!(names::plain("Day of.Week"), names::plain("dayOfWeek"));
//! assert!(names::is_missing("<NA>") && names::is_gap("#DIV/0!") && !names::is_missing("unknown"));
//! ```

/// What R, pandas and spreadsheets write where there is no value.
const MISSING: [&str; 7] = ["", "NA", "N/A", "#N/A", "<NA>", "NaN", "null"];
/// What people type where they have no number.
const GAPS: [&str; 14] = [
    "",
    "?",
    "missing",
    "nd",
    "nk",
    "notapplicable",
    "notavailable",
    "notcollected",
    "notdone",
    "notmeasured",
    "notreported",
    "unavailable",
    "unk",
    "unknown",
];

/// A name in lower case and without separators, so that its spellings are equal. A hyphen
/// separates only between two letters or digits: elsewhere it is a minus sign.
pub fn plain(name: &str) -> String {
    let letters: Vec<char> = name.trim().chars().collect();
    let mut plain = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        let joins = at > 0
            && letters[at - 1].is_alphanumeric()
            && letters.get(at + 1).is_some_and(|next| next.is_alphanumeric());
        let separates = matches!(letter, ' ' | '.' | '_') || (letter == '-' && joins);
        if !separates {
            plain.extend(letter.to_lowercase());
        }
    }
    plain
}

/// The position of `name` among `known`: itself, else the only one with the same [`plain`] form.
pub fn find<'a>(known: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    if let Some(exact) = known.clone().position(|other| other == name) {
        return Some(exact);
    }
    let wanted = plain(name);
    let mut alike = known.enumerate().filter(|(_, other)| plain(other) == wanted);
    match (alike.next(), alike.next()) {
        (Some((position, _)), None) => Some(position),
        _ => None,
    }
}

/// Whether a label stands for no value in any column.
pub fn is_missing(label: &str) -> bool {
    MISSING.iter().any(|missing| label.trim().eq_ignore_ascii_case(missing))
}

/// Whether a label stands for no value in a column of numbers: a [missing](is_missing) one, a
/// dash, a spreadsheet's error, or a word such as `unknown`.
pub fn is_gap(label: &str) -> bool {
    let label = label.trim();
    let is_dash = label.chars().all(|letter| matches!(letter, '-' | '\u{2013}' | '\u{2014}'));
    let is_error = label.starts_with('#') && label.ends_with(['!', '?']);
    is_missing(label) || is_dash || is_error || GAPS.contains(&plain(label).as_str())
}
