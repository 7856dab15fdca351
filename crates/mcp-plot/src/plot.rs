use mcp_stats::stats;

use crate::{
    Colour, Figure,
    axis::{Axis, is_drawable},
    canvas::{Anchor, Canvas, FAINT, INK, shortened, text_width, through, widest, wrapped},
};

/// More points than this are thinned evenly.
pub const MOST_POINTS: usize = 800;
const BINS: usize = 30;
const MOST_COLUMNS: usize = 4;
/// The inside of a panel.
const WIDTH: f64 = 172.0;
const HEIGHT: f64 = 135.0;

/// One panel with two axes. The [crate's example](crate) draws one.
#[derive(Clone, Debug)]
pub struct Plot {
    title: String,
    labels: [String; 2],
    categories: Vec<String>,
    layers: Vec<(Shape, Vec<[f64; 2]>, Colour)>,
    /// Each with its axis, value and label.
    marks: Vec<(usize, f64, String)>,
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    Points,
    Line,
    Area,
}

impl Plot {
    /// An empty panel, with the labels of its axes.
    pub fn new(title: impl Into<String>, x: impl Into<String>, y: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            labels: [x.into(), y.into()],
            categories: Vec::new(),
            layers: Vec::new(),
            marks: Vec::new(),
        }
    }

    fn layer(
        mut self,
        shape: Shape,
        points: impl IntoIterator<Item = [f64; 2]>,
        colour: Colour,
    ) -> Self {
        let points: Vec<_> =
            points.into_iter().filter(|point| point.iter().copied().all(is_drawable)).collect();
        let step = points.len().div_ceil(MOST_POINTS).max(1);
        self.layers.push((shape, points.into_iter().step_by(step).collect(), colour));
        self
    }

    /// Adds dots; of over 800, an even selection.
    pub fn points(self, points: &[[f64; 2]], colour: Colour) -> Self {
        self.layer(Shape::Points, points.iter().copied(), colour)
    }

    /// Adds a line through points.
    pub fn line(self, points: &[[f64; 2]], colour: Colour) -> Self {
        self.layer(Shape::Line, points.iter().copied(), colour)
    }

    /// Adds a shaded band, from each x with its lower and upper edge.
    pub fn band(self, edges: &[[f64; 3]], colour: Colour) -> Self {
        let outline = edges
            .iter()
            .map(|&[x, low, _]| [x, low])
            .chain(edges.iter().rev().map(|&[x, _, high]| [x, high]));
        self.layer(Shape::Area, outline, colour)
    }

    /// Adds the counts of values in 30 bins.
    pub fn histogram(self, values: &[f64], colour: Colour) -> Self {
        let values: Vec<f64> = values.iter().copied().filter(|&value| is_drawable(value)).collect();
        let [low, high] = [0.0, 1.0].map(|share| stats::quantile(&mut values.clone(), share));
        let (step, mut counts) =
            ((high - low).max(1e-3 * high.abs().max(1e-9)) / BINS as f64, [0.0; BINS]);
        values
            .iter()
            .for_each(|value| counts[(((value - low) / step) as usize).min(BINS - 1)] += 1.0);
        let tops = (0..BINS)
            .flat_map(|bin| [bin, bin + 1].map(|edge| [low + step * edge as f64, counts[bin]]));
        self.layer(
            Shape::Area,
            [[low, 0.0]].into_iter().chain(tops).chain([[low + step * BINS as f64, 0.0]]),
            colour,
        )
    }

    /// Adds each group's values as a strip of dots with a line at their median. The groups become the x axis.
    pub fn strips(mut self, groups: &[(String, Vec<f64>)], colour: Colour) -> Self {
        self.categories = groups.iter().map(|group| shortened(&group.0)).collect();
        for (at, (_, values)) in groups.iter().enumerate() {
            // Steps of the golden ratio spread the dots evenly, without a seed.
            let spread = |(index, &value): (usize, &f64)| {
                [at as f64 + 0.5 * ((0.5 + 0.618_034 * index as f64).fract() - 0.5), value]
            };
            let median = stats::quantile(
                &mut values.iter().copied().filter(|value| !value.is_nan()).collect::<Vec<_>>(),
                0.5,
            );
            self = self.layer(Shape::Points, values.iter().enumerate().map(spread), colour);
            self = self.layer(
                Shape::Line,
                [-0.35, 0.35].map(|side| [at as f64 + side, median]),
                Colour::Black,
            );
        }
        self
    }

    /// Adds a vertical line, with a label that may be empty.
    pub fn mark_x(mut self, x: f64, label: impl Into<String>) -> Self {
        self.marks.extend(is_drawable(x).then(|| (0, x, label.into())));
        self
    }

    /// Adds a horizontal line, with a label that may be empty.
    pub fn mark_y(mut self, y: f64, label: impl Into<String>) -> Self {
        self.marks.extend(is_drawable(y).then(|| (1, y, label.into())));
        self
    }

    fn axis(&self, axis: usize, pixels: [f64; 2]) -> Axis {
        let drawn = self.layers.iter().flat_map(|layer| &layer.1).map(|point| point[axis]);
        let marked = self.marks.iter().filter(|mark| mark.0 == axis).map(|mark| mark.1);
        let groups = [-0.5, self.categories.len() as f64 - 0.5]
            .into_iter()
            .filter(|_| axis == 0 && !self.categories.is_empty());
        Axis::new(drawn.chain(marked).chain(groups), pixels)
    }

    /// The height of the x axis's tick labels, and whether they must stand upright.
    fn tick_room(&self, width: f64) -> (f64, bool) {
        let is_crowded = (widest(&self.categories) + 6.0) * self.categories.len() as f64 > width;
        (if is_crowded { widest(&self.categories) + 10.0 } else { 20.0 }, is_crowded)
    }

    fn draw(&self, canvas: &mut Canvas, [left, top]: [f64; 2], width: f64, margin: f64) {
        let (right, bottom) = (left + width, top + HEIGHT);
        let [x, y] = [self.axis(0, [left, right]), self.axis(1, [bottom, top])];
        for (axis, value, label) in &self.marks {
            let (colour, [across, up]) = (
                if label.is_empty() { FAINT } else { Colour::Vermilion.code() },
                [x.place(*value), y.place(*value)],
            );
            let ends = if *axis == 0 {
                [[across, bottom], [across, top]]
            } else {
                [[left, up], [right, up]]
            };
            canvas.line(&ends, colour, if label.is_empty() { 0.7 } else { 1.5 });
            match axis {
                0 if across > left + width / 2.0 => {
                    canvas.text([across - 4.0, top + 6.0], Anchor::End, label)
                }
                0 => canvas.text([across + 4.0, top + 6.0], Anchor::Start, label),
                _ => canvas.text([right, up - 8.0], Anchor::End, label),
            }
        }
        for (shape, points, colour) in &self.layers {
            let (placed, colour) = (
                Vec::from_iter(points.iter().map(|point| [x.place(point[0]), y.place(point[1])])),
                colour.code(),
            );
            match shape {
                Shape::Points if placed.len() > 150 => canvas.dots(&placed, colour, 2.4, 0.6),
                Shape::Points => canvas.dots(&placed, colour, 4.6, 0.85),
                Shape::Line => canvas.line(&placed, colour, 1.6),
                Shape::Area => canvas.path(
                    &through(&placed),
                    &format!(
                        r#"fill="{colour}" fill-opacity="{}""#,
                        if colour == Colour::Grey.code() { 1.0 } else { 0.22 }
                    ),
                ),
            }
        }
        canvas.line(&[[left, top], [left, bottom], [right, bottom]], INK, 1.0);
        let (room, is_upright) = self.tick_room(width);
        let groups =
            self.categories.iter().enumerate().map(|(at, name)| (x.place(at as f64), name.clone()));
        let mut ticks = if self.categories.is_empty() { x.ticks() } else { groups.collect() };
        if self.categories.is_empty()
            && ticks.iter().map(|tick| text_width(&tick.1) + 6.0).sum::<f64>() > width
        {
            ticks = ticks.into_iter().step_by(2).collect();
        }
        for (at, label) in ticks {
            canvas.line(&[[at, bottom], [at, bottom + 3.0]], INK, 1.0);
            match is_upright {
                true => canvas.turned([at, bottom + 6.0], Anchor::End, 90.0, &label),
                false => canvas.text([at, bottom + 11.0], Anchor::Middle, &label),
            }
        }
        for (at, label) in y.ticks() {
            canvas.line(&[[left - 3.0, at], [left, at]], INK, 1.0);
            canvas.text([left - 5.0, at], Anchor::End, &label);
        }
        canvas.title([left + width / 2.0, top - 10.0], &wrapped(&self.title, width));
        for (row, line) in wrapped(&self.labels[0], width + 20.0).iter().enumerate() {
            canvas.text(
                [left + width / 2.0, bottom + room + 6.0 + 13.0 * row as f64],
                Anchor::Middle,
                line,
            );
        }
        for (row, line) in wrapped(&self.labels[1], HEIGHT + 20.0).iter().rev().enumerate() {
            canvas.turned(
                [left - margin - 16.0 - 13.0 * row as f64, top + HEIGHT / 2.0],
                Anchor::Middle,
                90.0,
                line,
            );
        }
    }
}

impl Figure {
    /// Plots in rows of up to four, each with its own axes.
    pub fn panels(plots: &[Plot]) -> Self {
        let most = |measure: &dyn Fn(&Plot) -> f64| plots.iter().map(measure).fold(0.0, f64::max);
        let lines = |text: &str, width: f64| 13.0 * wrapped(text, width).len() as f64;
        let width = most(&|plot| 14.0 * plot.categories.len() as f64).max(if plots.len() == 1 {
            260.0
        } else {
            WIDTH
        });
        let numbers =
            most(&|plot| widest(plot.axis(1, [0.0; 2]).ticks().iter().map(|tick| &tick.1)));
        let left = numbers + 14.0 + most(&|plot| lines(&plot.labels[1], HEIGHT + 20.0));
        let top = 10.0 + most(&|plot| lines(&plot.title, width));
        let bottom =
            8.0 + most(&|plot| plot.tick_room(width).0 + lines(&plot.labels[0], width + 20.0));
        let size = [left + width + 14.0, top + HEIGHT + bottom];
        let fitting = ((1000.0 / size[0]) as usize).clamp(1, MOST_COLUMNS);
        let rows = plots.len().div_ceil(fitting).max(1);
        let (columns, mut canvas) = (plots.len().div_ceil(rows).max(1), Canvas::default());
        for (at, plot) in plots.iter().enumerate() {
            plot.draw(
                &mut canvas,
                [left + size[0] * (at % columns) as f64, top + size[1] * (at / columns) as f64],
                width,
                numbers,
            );
        }
        canvas.finish([size[0] * columns as f64, size[1] * rows as f64])
    }
}
