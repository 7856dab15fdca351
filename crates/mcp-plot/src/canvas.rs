//! SVG elements, and text that stays text.

use crate::Figure;

pub(crate) const FONT: f64 = 11.0;
pub(crate) const INK: &str = "#222";
pub(crate) const FAINT: &str = "#999";
/// Longer labels lose their middle, as names tend to differ at their ends.
const LONGEST_LABEL: usize = 44;

/// Text for an element or an attribute, in XML or HTML.
pub(crate) fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '&' => safe.push_str("&amp;"),
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '"' => safe.push_str("&quot;"),
            // XML has no way to write these.
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => safe.push(' '),
            letter => safe.push(letter),
        }
    }
    safe
}

pub(crate) fn shortened(text: &str) -> String {
    let letters: Vec<char> = text.chars().collect();
    if letters.len() <= LONGEST_LABEL {
        return text.into();
    }
    letters[..LONGEST_LABEL - 17]
        .iter()
        .chain(&['…'])
        .chain(&letters[letters.len() - 16..])
        .collect()
}

/// About how wide a text is in Helvetica, erring on the wide side.
pub(crate) fn text_width(text: &str) -> f64 {
    let width = |letter: char| match letter {
        'i' | 'l' | 'j' | 't' | 'f' | 'r' | 'I' | ' ' | '.' | ',' | ':' | '/' | '-' | '(' | ')' => {
            0.34
        }
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 0.92,
        'A'..='Z' | '&' => 0.73,
        '!'..='~' => 0.59,
        _ => 1.0,
    };
    FONT * text.chars().map(width).sum::<f64>()
}

/// The width of the widest label.
pub(crate) fn widest<'a>(labels: impl IntoIterator<Item = &'a String>) -> f64 {
    labels.into_iter().map(|label| text_width(&shortened(label))).fold(0.0, f64::max)
}

/// At most three lines that fit `width`, broken at spaces where there are any.
pub(crate) fn wrapped(text: &str, width: f64) -> Vec<String> {
    let mut lines = vec![String::new()];
    for word in text.split_inclusive(' ') {
        let pieces = if text_width(word) > width {
            word.chars().map(String::from).collect()
        } else {
            vec![word.to_owned()]
        };
        for piece in pieces {
            match lines.last_mut() {
                Some(line) if text_width(line) + text_width(piece.trim_end()) <= width => {
                    line.push_str(&piece)
                }
                _ => lines.push(piece),
            }
        }
    }
    if lines.len() > 3 {
        lines.drain(2..lines.len() - 1);
        lines[1].push('…');
    }
    lines
}

#[derive(Clone, Copy)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

#[derive(Default)]
pub(crate) struct Canvas(String);

impl Canvas {
    /// Text that is centred on `y`, then turned anticlockwise by `degrees`.
    pub fn turned(&mut self, [x, y]: [f64; 2], anchor: Anchor, degrees: f64, text: &str) {
        let anchor = ["start", "middle", "end"][anchor as usize];
        let turn = if degrees == 0.0 {
            String::new()
        } else {
            format!(r#" transform="rotate({:.0} {x:.1} {y:.1})""#, -degrees)
        };
        self.0 += &format!(
            r#"<text x="{x:.1}" y="{y:.1}" dy=".35em" text-anchor="{anchor}"{turn}>{}</text>"#,
            escaped(text)
        );
    }

    pub fn text(&mut self, at: [f64; 2], anchor: Anchor, text: &str) {
        self.turned(at, anchor, 0.0, text);
    }

    /// Bold, centred lines that end at `y`.
    pub fn title(&mut self, [x, y]: [f64; 2], lines: &[String]) {
        self.0 += r#"<g font-weight="bold">"#;
        for (above, line) in lines.iter().rev().enumerate() {
            self.text([x, y - 13.0 * above as f64], Anchor::Middle, line);
        }
        self.0 += "</g>";
    }

    pub fn rect(&mut self, [x, y]: [f64; 2], [width, height]: [f64; 2], fill: &str) {
        self.0 += &format!(
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{fill}"/>"#
        );
    }

    /// `style` is the element's other attributes.
    pub fn path(&mut self, data: &str, style: &str) {
        if !data.is_empty() {
            self.0 += &format!(r#"<path d="{data}" {style}/>"#);
        }
    }

    pub fn line(&mut self, points: &[[f64; 2]], colour: &str, width: f64) {
        self.path(
            &through(points),
            &format!(r#"fill="none" stroke="{colour}" stroke-width="{width:.1}""#),
        );
    }

    pub fn dots(&mut self, points: &[[f64; 2]], colour: &str, diameter: f64, opacity: f64) {
        let data = String::from_iter(points.iter().map(|[x, y]| format!("M{x:.1} {y:.1}h0")));
        self.path(&data, &format!(r#"stroke="{colour}" stroke-width="{diameter}" stroke-linecap="round" stroke-opacity="{opacity}""#));
    }

    /// A dot whose label shows when the pointer is on it.
    pub fn labelled_dot(&mut self, [x, y]: [f64; 2], colour: &str, diameter: f64, label: &str) {
        self.0 += &format!(
            r#"<circle cx="{x:.1}" cy="{y:.1}" r="{:.1}" fill="{colour}" fill-opacity=".85"><title>{}</title></circle>"#,
            diameter / 2.0,
            escaped(label)
        );
    }

    /// Draws with the origin moved to `corner`.
    pub fn shifted<T>(&mut self, [x, y]: [f64; 2], draw: impl FnOnce(&mut Self) -> T) -> T {
        self.0 += &format!(r#"<g transform="translate({x:.1} {y:.1})">"#);
        let drawn = draw(self);
        self.0 += "</g>";
        drawn
    }

    /// A name and then its classes' colours, in one row. It returns the width.
    pub fn key(&mut self, [x, y]: [f64; 2], key: &crate::Key) -> f64 {
        let name = shortened(&key.name) + ":";
        self.text([x, y], Anchor::Start, &name);
        let labels: Vec<String> = key.classes.iter().map(|class| shortened(&class.0)).collect();
        let entries: Vec<(&str, &str)> = labels
            .iter()
            .zip(&key.classes)
            .map(|(label, class)| (label.as_str(), class.1.code()))
            .collect();
        self.legend([x + text_width(&name) + 8.0, y], &entries);
        text_width(&name) + 8.0 + labels.iter().map(|label| 30.0 + text_width(label)).sum::<f64>()
    }

    /// A grid of squares at `corner`, each `size` large, as one path per colour.
    pub fn tiles(
        &mut self,
        corner: [f64; 2],
        size: [f64; 2],
        tiles: impl IntoIterator<Item = ([usize; 2], &'static str)>,
    ) {
        let mut paths = std::collections::BTreeMap::<&str, String>::new();
        tiles.into_iter().for_each(|([x, y], colour)| {
            *paths.entry(colour).or_default() += &format!("M{x} {y}.5h1")
        });
        let ([x, y], [width, height]) = (corner, size);
        self.0 += &format!(
            r#"<g transform="translate({x:.1} {y:.1}) scale({width:.3} {height:.3})" shape-rendering="crispEdges">"#
        );
        paths.iter().for_each(|(colour, data)| self.path(data, &format!(r#"stroke="{colour}""#)));
        self.0 += "</g>";
    }

    /// A row of coloured squares with their labels.
    pub fn legend(&mut self, [mut x, y]: [f64; 2], entries: &[(&str, &str)]) {
        for (label, colour) in entries {
            self.rect([x, y - 5.0], [10.0, 10.0], colour);
            self.text([x + 14.0, y], Anchor::Start, label);
            x += 30.0 + text_width(label);
        }
    }

    pub fn finish(self, [width, height]: [f64; 2]) -> Figure {
        let svg = format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}" font-family="Helvetica,Arial,sans-serif" font-size="{FONT}" fill="{INK}"><rect width="100%" height="100%" fill="#fff"/>{}</svg>"##,
            self.0
        );
        Figure { name: "figure".into(), caption: String::new(), svg }
    }
}

/// The path data of straight lines through points.
pub(crate) fn through(points: &[[f64; 2]]) -> String {
    String::from_iter(
        points
            .iter()
            .enumerate()
            .map(|(at, [x, y])| format!("{}{x:.1} {y:.1}", if at == 0 { 'M' } else { 'L' })),
    )
}
