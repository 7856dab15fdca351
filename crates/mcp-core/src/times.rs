//! Times as people write them: `3`, `D0`, `Day 3`, `4h` or `2024-03-01`.

use crate::{Annotations, Column, Error, names};

/// Each unit's name, its other spellings, and its length in seconds.
const UNITS: [(&str, &[&str], f64); 7] = [
    ("seconds", &["s", "sec", "secs", "second"], 1.0),
    ("minutes", &["min", "mins", "minute"], 60.0),
    ("hours", &["h", "hr", "hrs", "hour", "hpi", "hpf"], 3600.0),
    ("days", &["d", "day", "dpi", "dpf"], DAY),
    ("weeks", &["w", "wk", "wks", "week"], 7.0 * DAY),
    ("months", &["mo", "month"], 30.4375 * DAY),
    ("years", &["y", "yr", "yrs", "year"], 365.25 * DAY),
];
const DAY: f64 = 86_400.0;

/// A column of times, as numbers.
///
/// ```
/// use mcp_core::{Annotations, Factor, times::Times};
///
/// let mut table = Annotations::new(3);
/// table.insert("Time (h)", Factor::from_labels(["0", "30 min", "Day 2"]))?;
/// let column = mcp_core::times::find(&table)?.unwrap();
/// assert_eq!(Times::read(&table, column)?.values, [0.0, 0.5, 48.0]);
/// # Ok::<(), mcp_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Times {
    /// Each row's time, or NaN.
    pub values: Vec<f64>,
    /// What the numbers count, such as `hours`, if they were converted.
    pub unit: Option<String>,
}

fn unit(word: &str) -> Option<(&'static str, f64)> {
    UNITS
        .iter()
        .find(|(name, others, _)| *name == word || others.contains(&word))
        .map(|&(name, _, length)| (name, length))
}

fn words(text: &str) -> Vec<String> {
    text.split(|letter: char| !letter.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// The column `time` or else the only one with a name such as `Time (h)`, `timepoint`, `Day` or `Date`.
pub fn find(table: &Annotations) -> Result<Option<&str>, Error> {
    let names_time = |name: &&str| match &words(name)[..] {
        _ if name.contains(|letter: char| letter.is_ascii_digit()) => false,
        [first, rest @ ..] if ["time", "timepoint", "date"].contains(&&**first) => {
            rest.iter().all(|word| ["in", "point"].contains(&&**word) || unit(word).is_some())
        }
        // A single letter may as well name a cell type.
        [only] => only.len() > 2 && unit(only).is_some(),
        _ => false,
    };
    if let Some(plain) = table.resolve("time") {
        return Ok(Some(plain));
    }
    let found: Vec<&str> = table.names().filter(names_time).collect();
    Error::check_setting("time", &found, found.len() < 2, "the name of one of these columns")?;
    Ok(found.first().copied())
}

impl Times {
    /// Reads a column. Mixed units become that of the header, or else the shortest. Dates become days since the
    /// first. A bare number among mixed units, and a date whose day and month could be swapped, are errors.
    pub fn read(table: &Annotations, name: &str) -> Result<Self, Error> {
        if let Ok(numbers) = table.numbers(name) {
            return Ok(Self { values: numbers.into_owned(), unit: None });
        }
        let Column::Categorical(labels) = table.column(name)? else {
            return Err(Error::unknown("column", name, table.names()));
        };
        let labels = labels.without(names::is_missing);
        let wrong = |label: &str, requirement| Error::Setting {
            name: "time",
            value: format!("{label:?}, in column {name:?}"),
            requirement,
        };
        let (of_levels, unit) = match labels
            .levels()
            .iter()
            .map(|label| date_fields(label))
            .collect::<Option<Vec<_>>>()
        {
            Some(fields) => {
                let days = days(&fields).ok_or_else(|| {
                    wrong(
                        &labels.levels()[0],
                        "a real date whose day and month cannot be swapped, such as 2024-03-31",
                    )
                })?;
                let first = crate::stats::order(&days)[0];
                (
                    days.iter().map(|day| day - days[first]).collect(),
                    Some(format!("days since {}", labels.levels()[first])),
                )
            }
            None => durations(labels.levels(), name)
                .map_err(|(label, requirement)| wrong(label, requirement))?,
        };
        Ok(Self {
            values: labels
                .codes()
                .map(|code| code.map_or(f64::NAN, |code| of_levels[code]))
                .collect(),
            unit,
        })
    }
}

type Refusal<'a> = (&'a str, &'static str);

fn durations<'a>(
    labels: &'a [String],
    header: &str,
) -> Result<(Vec<f64>, Option<String>), Refusal<'a>> {
    let mut read = Vec::new();
    for label in labels {
        read.push(duration(label).ok_or((
            label.as_str(),
            "a number with at most one unit, such as 3, D3 or 4h, or a date in every row",
        ))?);
    }
    let of_header = words(header).iter().rev().find_map(|word| unit(word));
    let used: Vec<_> = read.iter().filter_map(|one| one.1).collect();
    let Some((name, length)) =
        of_header.or(used.iter().copied().min_by(|a, b| a.1.total_cmp(&b.1)))
    else {
        return Ok((read.iter().map(|one| one.0).collect(), None));
    };
    let is_clear = of_header.is_some() || used.iter().all(|other| other.0 == name);
    let mut values = Vec::new();
    for (label, (number, own)) in labels.iter().zip(read) {
        if own.is_none() && number != 0.0 && !is_clear {
            return Err((label, "given with its unit, as the others have different ones"));
        }
        values.push(number * own.map_or(1.0, |own| own.1 / length));
    }
    Ok((values, Some(name.into())))
}

/// A number, with a unit before or after it. `T3` has none.
fn duration(label: &str) -> Option<(f64, Option<(&'static str, f64)>)> {
    let is_padding =
        |letter: char| letter.is_alphabetic() || letter.is_whitespace() || letter == '_';
    let number: f64 = label.trim_matches(is_padding).replace('−', "-").parse().ok()?;
    match &words(label)[..] {
        [] => Some((number, None)),
        [word] if ["t", "tp"].contains(&&**word) => Some((number, None)),
        [word] => Some((number, Some(unit(word)?))),
        _ => None,
    }
}

/// The three numbers of a date as they are written, and its time of day in days.
fn date_fields(label: &str) -> Option<([i64; 3], f64)> {
    let label = label.trim().trim_end_matches('Z');
    let (date, clock) = label.split_once(['T', ' ']).unwrap_or((label, "0"));
    let fields: Vec<i64> = date
        .split(['-', '/', '.'])
        .map(|field| field.parse::<u16>().ok().map(i64::from))
        .collect::<Option<_>>()?;
    let mut seconds = 0.0;
    for (field, length) in clock.split(':').zip([3600.0, 60.0, 1.0]) {
        seconds +=
            length * field.parse::<f64>().ok().filter(|value| (0.0..60.0).contains(value))?;
    }
    Some((fields.try_into().ok()?, seconds / DAY))
}

/// Day numbers, if exactly one order of year, month and day makes every date a real one.
fn days(dates: &[([i64; 3], f64)]) -> Option<Vec<f64>> {
    let in_order = |order: [usize; 3]| {
        dates
            .iter()
            .map(|(fields, clock)| Some(day_number(order.map(|at| fields[at]))? as f64 + clock))
            .collect::<Option<Vec<f64>>>()
    };
    let mut readings: Vec<_> =
        [[0, 1, 2], [2, 1, 0], [2, 0, 1]].into_iter().filter_map(in_order).collect();
    readings.dedup();
    readings.pop().filter(|_| readings.is_empty())
}

fn day_number([year, month, day]: [i64; 3]) -> Option<i64> {
    let leap_days = |year: i64| year / 4 - year / 100 + year / 400;
    let february = 28 + leap_days(year) - leap_days(year - 1);
    let lengths = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let before = usize::try_from(month - 1).ok().filter(|&before| before < 12)?;
    (year >= 1000 && (1..=lengths[before]).contains(&day))
        .then(|| 365 * year + leap_days(year - 1) + lengths[..before].iter().sum::<i64>() + day)
}
