use mcp_stats::{Table, Value};

use crate::{Figure, canvas::escaped};

const STYLE: &str = "body{font:16px/1.5 Helvetica,Arial,sans-serif;color:#222;max-width:1020px;margin:2em auto;padding:0 1em}\
p,li,figcaption{max-width:50em;overflow-wrap:anywhere}h2{margin-top:1.8em;border-bottom:1px solid #ccc}\
figure{margin:1.8em 0;break-inside:avoid}figure div,.wide{overflow-x:auto}svg{display:block;max-width:100%;height:auto}figcaption{font-size:14px;color:#444}\
table{border-collapse:collapse;font-size:14px;margin:1em 0}th,td{padding:.25em .7em;border-bottom:1px solid #ddd;text-align:left;vertical-align:top}\
.number{text-align:right;white-space:nowrap}.warning{border-left:4px solid #d55e00;background:#fdf1e8;padding:.5em .8em}\
details{margin:.6em 0}summary{cursor:pointer}li details{margin:0}";

/// An item with a list of names that is longer than this shows its start, and unfolds.
const LONGEST_ITEM: usize = 260;

/// A number for a reader: whole numbers in full, others to about two significant digits.
///
/// ```
/// assert_eq!([12.0, 0.987, 0.0042, 3.1e-9].map(mcp_plot::rounded), ["12", "0.99", "0.0042", "3.1e-9"]);
/// ```
pub fn rounded(number: f64) -> String {
    match number.abs() {
        size if size.is_nan() => String::new(),
        size if size < 1e9 && number.fract() == 0.0 => (number + 0.0).to_string(),
        1e-4..1e9 => {
            let decimals = (1.0 - number.abs().log10().floor()).max(0.0) as usize;
            let digits = format!("{number:.decimals$}");
            if decimals > 2 { digits.trim_end_matches('0').into() } else { digits }
        }
        _ => format!("{number:.1e}"),
    }
}

/// An HTML page that needs no other file. The [crate's example](crate) builds one.
#[derive(Clone, Debug)]
pub struct Page {
    title: String,
    body: String,
    figures: Vec<Figure>,
}

impl Page {
    /// An empty page.
    pub fn new(title: &str) -> Self {
        Self { title: escaped(title), body: String::new(), figures: Vec::new() }
    }

    /// Starts a section.
    pub fn heading(&mut self, text: &str) {
        self.body += &format!("<h2>{}</h2>\n", escaped(text));
    }

    /// Adds a paragraph.
    pub fn paragraph(&mut self, text: &str) {
        self.body += &format!("<p>{}</p>\n", escaped(text));
    }

    /// Adds a paragraph that stands out.
    pub fn warning(&mut self, text: &str) {
        self.body += &format!("<p class=\"warning\">{}</p>\n", escaped(text));
    }

    /// Adds what `fill` adds, folded away under a title.
    pub fn folded<T>(&mut self, title: &str, fill: impl FnOnce(&mut Self) -> T) -> T {
        self.body += &format!("<details><summary>{}</summary>\n", escaped(title));
        let filled = fill(self);
        self.body += "</details>\n";
        filled
    }

    /// Adds a list. Long items fold away.
    pub fn list(&mut self, items: impl IntoIterator<Item: ToString>) {
        let items = items.into_iter().map(|item| {
            let text = item.to_string();
            let has_names = text.matches("\", \"").count() > 8;
            if text.chars().count() <= LONGEST_ITEM || !has_names {
                return format!("<li>{}</li>", escaped(&text));
            }
            let start: String = text.chars().take(LONGEST_ITEM / 2).collect();
            format!(
                "<li><details><summary>{}…</summary>{}</details></li>",
                escaped(&start),
                escaped(&text)
            )
        });
        self.body += &format!("<ul>{}</ul>\n", String::from_iter(items));
    }

    /// Adds a table, with its numbers [`rounded`]. One without rows is left out.
    pub fn table(&mut self, table: &Table<'_>) {
        let Some(first) = table.rows().next() else { return };
        let class = |value: &Value<'_>| {
            if matches!(value, Value::Number(_)) { " class=\"number\"" } else { "" }
        };
        let cell = |value: &Value<'_>| {
            let text = match value {
                Value::Number(number) => rounded(*number),
                Value::Flag(flag) => if *flag { "yes" } else { "no" }.into(),
                Value::Text(text) => escaped(text),
            };
            format!("<td{}>{text}</td>", class(value))
        };
        let header = table
            .header()
            .iter()
            .zip(first)
            .map(|(name, value)| format!("<th{}>{}</th>", class(value), escaped(name)));
        let rows = table
            .rows()
            .map(|row| format!("<tr>{}</tr>\n", String::from_iter(row.iter().map(cell))));
        self.body += &format!(
            "<div class=\"wide\"><table><tr>{}</tr>\n{}</table></div>\n",
            String::from_iter(header),
            String::from_iter(rows)
        );
    }

    /// Adds a figure with its caption.
    pub fn figure(&mut self, figure: &Figure) {
        self.body += &format!(
            "<figure><div>{}</div><figcaption>{}</figcaption></figure>\n",
            figure.svg,
            escaped(&figure.caption)
        );
        self.figures.push(figure.clone());
    }

    /// The figures so far.
    pub fn figures(&self) -> &[Figure] {
        &self.figures
    }

    /// The whole document.
    pub fn html(&self) -> String {
        let Self { title, body, .. } = self;
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"/><meta name=\"viewport\" content=\"width=device-width\"/>\
             <title>{title}</title><style>{STYLE}</style></head>\n<body><h1>{title}</h1>\n{body}</body></html>\n"
        )
    }
}
