use mcp_stats::stats;

use crate::{Colour, Key, axis::is_drawable, canvas::shortened};

/// More points than this are thinned evenly.
pub const MOST_POINTS: usize = 800;
const BINS: usize = 30;

/// A point with a size, and a label that shows when the pointer is on it.
#[derive(Clone, Debug, PartialEq)]
pub struct Dot {
    /// Its place.
    pub at: [f64; 2],
    /// Its label.
    pub label: String,
    /// Its colour.
    pub colour: Colour,
    /// Its area, relative to a usual dot's.
    pub size: f64,
}

/// One panel with two axes. The [crate's example](crate) draws one.
#[derive(Clone, Debug)]
pub struct Plot {
    pub(crate) title: String,
    pub(crate) labels: [String; 2],
    pub(crate) categories: Vec<String>,
    pub(crate) layers: Vec<(Shape, Vec<[f64; 2]>, Colour)>,
    pub(crate) dots: Vec<Dot>,
    /// Each with its axis, value and label.
    pub(crate) marks: Vec<(usize, f64, String)>,
    pub(crate) key: Option<Key>,
    /// For a logarithmic x axis, the distance within which it is nearly linear.
    pub(crate) knee: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    Points,
    Line,
    Hairline,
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
            dots: Vec::new(),
            key: None,
            knee: None,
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

    /// Adds labelled dots; of over 800, an even selection.
    pub fn dots(mut self, dots: Vec<Dot>) -> Self {
        let step = dots.len().div_ceil(MOST_POINTS).max(1);
        self.dots.extend(
            dots.into_iter().filter(|dot| dot.at.into_iter().all(is_drawable)).step_by(step),
        );
        self
    }

    /// Adds a faint line, such as one that joins the samples of a donor.
    pub fn join(self, points: &[[f64; 2]]) -> Self {
        self.layer(Shape::Hairline, points.iter().copied(), Colour::Grey)
    }

    /// Says what the colours mean. A figure shows the first key of its panels.
    pub fn with_key(self, key: Option<Key>) -> Self {
        Self { key, ..self }
    }

    /// Names the places 0, 1, ... on the x axis.
    pub fn with_categories(self, names: &[String]) -> Self {
        Self { categories: names.iter().map(|name| shortened(name)).collect(), ..self }
    }

    /// Makes the x axis logarithmic from its lowest value, and nearly linear within `knee` of that.
    pub fn with_log_x(self, knee: f64) -> Self {
        Self { knee: Some(knee).filter(|&knee| is_drawable(knee) && knee > 1e-100), ..self }
    }

    /// Adds half a violin: the values' density, from `x` to at most `reach` beside it.
    pub fn violin(self, x: f64, reach: f64, values: &[f64], colour: Colour) -> Self {
        let mut values: Vec<f64> =
            values.iter().copied().filter(|&value| is_drawable(value)).collect();
        let [low, median, high] =
            [0.005, 0.5, 0.995].map(|share| stats::quantile(&mut values, share));
        let step = (high - low) / (BINS - 1) as f64;
        let mut counts = [0.0; BINS + 2];
        for value in values.iter().filter(|value| (low..=high).contains(value)) {
            counts[1 + (((value - low) / step).round() as usize).min(BINS - 1)] += 1.0;
        }
        let density: Vec<f64> =
            counts.windows(3).map(|near| near[0] + 2.0 * near[1] + near[2]).collect();
        let most = density.iter().copied().fold(1.0, f64::max);
        let edge = density
            .iter()
            .enumerate()
            .map(|(bin, density)| [x + reach * density / most, low + step * bin as f64]);
        let outline: Vec<[f64; 2]> =
            [[x, low]].into_iter().chain(edge).chain([[x, high]]).collect();
        let with_area = self.layer(Shape::Area, outline.iter().copied(), colour);
        with_area
            .layer(Shape::Hairline, outline, colour)
            .line(&[[x, median], [x + reach, median]], colour)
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
}
