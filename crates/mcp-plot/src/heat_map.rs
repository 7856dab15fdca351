use mcp_stats::stats;

use crate::{
    Colour, Figure, Key,
    axis::is_drawable,
    canvas::{Anchor, Canvas, INK, shortened, text_width, widest},
    colour::{colour_bar, diverging},
};

/// More columns than this are averaged in runs, and lose their labels.
const MOST_COLUMNS: usize = 120;

/// A labelled matrix of signed values.
///
/// ```
/// let mut map = mcp_plot::HeatMap::new(vec!["day 1".into(), "day 2".into()], ["Sample", "Gene", "z-score"]);
/// map.row("B cells", "MX1", &[-1.0, 1.0]);
/// assert!(map.figure().svg.contains("MX1"));
/// ```
#[derive(Clone, Debug)]
pub struct HeatMap {
    columns: Vec<String>,
    labels: [String; 3],
    /// Each with its group and its label.
    rows: Vec<(String, String, Vec<f64>)>,
    dots: Vec<[usize; 2]>,
    /// A key, and each column's colour in it.
    bar: Option<(Key, Vec<Option<Colour>>)>,
    least_limit: f64,
}

impl HeatMap {
    /// No rows yet. `labels` say what the columns, the rows and the colours are.
    pub fn new(columns: Vec<String>, labels: [&str; 3]) -> Self {
        Self {
            columns,
            labels: labels.map(Into::into),
            rows: Vec::new(),
            dots: Vec::new(),
            bar: None,
            least_limit: 0.0,
        }
    }

    /// Adds a row. Consecutive rows of one group, unless that is empty, are bracketed and named.
    pub fn row(&mut self, group: &str, label: &str, values: &[f64]) {
        self.rows.push((
            group.into(),
            label.into(),
            values.iter().copied().take(self.columns.len()).collect(),
        ));
    }

    /// Puts a dot in a column of the last row.
    pub fn dot(&mut self, column: usize) {
        self.dots.extend(
            self.rows
                .len()
                .checked_sub(1)
                .filter(|_| column < self.columns.len())
                .map(|row| [column, row]),
        );
    }

    /// Adds a bar above the columns, with a colour for each that has a class.
    pub fn bar(&mut self, key: Key, colours: Vec<Option<Colour>>) {
        self.bar = Some((key, colours));
    }

    /// Keeps the darkest colours for values of at least this size, so that small ones look small.
    pub fn cover(&mut self, limit: f64) {
        self.least_limit = if is_drawable(limit) { limit } else { 0.0 };
    }

    /// Draws it. The colours cover all but the most extreme values.
    pub fn figure(&self) -> Figure {
        let run = self.columns.len().div_ceil(MOST_COLUMNS).max(1);
        let average = |values: &[f64]| {
            stats::mean(&Vec::from_iter(values.iter().copied().filter(|&value| is_drawable(value))))
        };
        let cells = self.rows.iter().enumerate().flat_map(|(y, row)| {
            row.2.chunks(run).enumerate().map(move |(x, run)| ([x, y], average(run)))
        });
        let cells: Vec<_> = cells.filter(|cell| !cell.1.is_nan()).collect();
        let limit =
            stats::quantile(&mut Vec::from_iter(cells.iter().map(|cell| cell.1.abs())), 0.98);
        let limit = format!("{:.1e}", limit.max(self.least_limit))
            .parse()
            .ok()
            .filter(|&limit| limit > 0.0)
            .unwrap_or(1.0);

        let count = self.columns.len().div_ceil(run);
        let is_square = self.columns.len() == self.rows.len();
        let width = if run == 1 { (420.0 / count as f64).clamp(12.0, 30.0) } else { 6.0 };
        let (size, mut canvas) = ([width, if is_square { width } else { 13.0 }], Canvas::default());
        let (left, top) = (
            28.0 + widest(self.rows.iter().map(|row| &row.1)),
            if self.bar.is_some() { 84.0 } else { 52.0 },
        );
        let (right, bottom) = (left + width * count as f64, top + size[1] * self.rows.len() as f64);
        colour_bar(&mut canvas, [left, 4.0], limit, &self.labels[2]);
        canvas.tiles(
            [left, top],
            size,
            cells.iter().map(|&(at, value)| (at, diverging(value, limit))),
        );
        let mut key_width = 0.0;
        if let Some((key, colours)) = &self.bar {
            key_width = canvas.key([left, 58.0], key);
            let classes = colours.iter().step_by(run).take(count).enumerate();
            canvas.tiles(
                [left, 70.0],
                [width, 10.0],
                classes.filter_map(|(x, colour)| Some(([x, 0], (*colour)?.code()))),
            );
        }
        let dots = Vec::from_iter(self.dots.iter().map(|&[x, y]| {
            [left + width * ((x / run) as f64 + 0.5), top + size[1] * (y as f64 + 0.5)]
        }));
        canvas.dots(&dots, "#fff", 8.0, 1.0);
        canvas.dots(&dots, INK, 5.0, 1.0);
        canvas.line(
            &[[left, top], [right, top], [right, bottom], [left, bottom], [left, top]],
            INK,
            0.6,
        );

        let mut y = top;
        for group in self.rows.chunk_by(|a, b| a.0 == b.0) {
            let start = y;
            for row in group {
                canvas.text([left - 4.0, y + size[1] / 2.0], Anchor::End, &shortened(&row.1));
                y += size[1];
            }
            if !group[0].0.is_empty() {
                canvas.line(&[[left, y], [right, y]], INK, 0.6);
                canvas.line(&[[right + 5.0, start + 2.0], [right + 5.0, y - 2.0]], INK, 1.5);
                canvas.text(
                    [right + 10.0, (start + y) / 2.0],
                    Anchor::Start,
                    &shortened(&group[0].0),
                );
            }
        }
        let named = if run == 1 { &self.columns[..] } else { &[] };
        for (x, name) in named.iter().enumerate() {
            canvas.turned(
                [left + width * (x as f64 + 0.5), bottom + 4.0],
                Anchor::End,
                90.0,
                &shortened(name),
            );
        }
        let (below, centre) = (
            bottom + widest(named) + 16.0,
            ((left + right) / 2.0).max(text_width(&self.labels[0]) / 2.0),
        );
        canvas.text([centre, below], Anchor::Middle, &self.labels[0]);
        canvas.turned([9.0, (top + bottom) / 2.0], Anchor::Middle, 90.0, &self.labels[1]);
        let ends = [
            right + 18.0 + widest(self.rows.iter().map(|row| &row.0)),
            left + text_width(&self.labels[2]).max(150.0),
            2.0 * centre,
            left + key_width,
        ];
        canvas.finish([ends.into_iter().fold(0.0, f64::max), below + 12.0])
    }
}
