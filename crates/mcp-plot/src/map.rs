use std::collections::BTreeMap;

use crate::{
    Figure,
    axis::{Axis, is_drawable},
    canvas::{Anchor, Canvas, FAINT, INK, text_width, wrapped},
    colour::{colour_bar, diverging},
    rounded,
};

const SIDE: f64 = 215.0;
/// Squares along the longer side of a map.
const SQUARES: std::ops::RangeInclusive<f64> = 30.0..=60.0;

/// More values than this are averaged in squares.
const MOST_POINTS: usize = 3000;

/// Values at positions on one slide.
#[derive(Clone, Debug)]
pub struct Map {
    title: String,
    /// The side of a square, in the unit of the positions, and how many span the map.
    square: f64,
    squares: f64,
    sums: BTreeMap<[usize; 2], (f64, f64)>,
    /// Each value at its place, in squares, if there are few enough to draw one by one.
    points: Vec<[f64; 3]>,
}

impl Map {
    /// The lowest and the highest corner of some positions.
    pub fn frame(positions: impl Iterator<Item = [f64; 2]>) -> [[f64; 2]; 2] {
        positions.fold([[f64::NAN; 2]; 2], |[low, high], [x, y]| {
            [[low[0].min(x), low[1].min(y)], [high[0].max(x), high[1].max(y)]]
        })
    }

    /// Values, each given as x, y and value. Over 3,000 are averaged in squares. The map spans the two corners in
    /// `frame`, so that the maps of one slide line up.
    pub fn new(title: impl Into<String>, [low, high]: [[f64; 2]; 2], values: &[[f64; 3]]) -> Self {
        let squares = (values.len() as f64).sqrt().round().clamp(*SQUARES.start(), *SQUARES.end());
        let square = Some((high[0] - low[0]).max(high[1] - low[1]) / squares)
            .filter(|&side| is_drawable(side) && side > 1e-200)
            .unwrap_or(1.0);
        let mut sums = BTreeMap::<_, (f64, f64)>::new();
        for &[x, y, value] in values.iter().filter(|values| values.iter().copied().all(is_drawable))
        {
            let sum = sums
                .entry(
                    [x - low[0], high[1] - y]
                        .map(|offset| (offset / square).min(squares - 1.0) as usize),
                )
                .or_default();
            *sum = (sum.0 + value, sum.1 + 1.0);
        }
        let mut points = Vec::new();
        if values.len() <= MOST_POINTS {
            points.extend(
                values
                    .iter()
                    .map(|&[x, y, value]| [(x - low[0]) / square, (high[1] - y) / square, value]),
            );
            points.retain(|point| {
                is_drawable(point[2])
                    && point[..2].iter().all(|place| (0.0..=squares + 1e-6).contains(place))
            });
            sums.clear();
        }
        Self { title: title.into(), square, squares, sums, points }
    }
}

impl Figure {
    /// Maps in rows of `columns`, with one colour scale from `-limit` to `limit`, and a scale bar each.
    pub fn maps(maps: &[Map], columns: usize, limit: f64, colour_label: &str) -> Self {
        let (columns, mut canvas) = (columns.clamp(1, 4), Canvas::default());
        let top = 10.0
            + 13.0
                * maps.iter().map(|map| wrapped(&map.title, SIDE - 20.0).len()).max().unwrap_or(0)
                    as f64;
        let size = [SIDE + 16.0, top + SIDE + 24.0];
        colour_bar(&mut canvas, [12.0, 4.0], limit, colour_label);
        for (at, map) in maps.iter().enumerate() {
            let (x, y) = (
                8.0 + size[0] * (at % columns) as f64,
                46.0 + top + size[1] * (at / columns) as f64,
            );
            canvas.title([x + SIDE / 2.0, y - 9.0], &wrapped(&map.title, SIDE - 20.0));
            canvas.tiles(
                [x, y],
                [SIDE / map.squares; 2],
                map.sums.iter().map(|(&at, (sum, count))| (at, diverging(sum / count, limit))),
            );
            let mut by_colour = BTreeMap::<&str, Vec<[f64; 2]>>::new();
            for &[across, down, value] in &map.points {
                by_colour
                    .entry(diverging(value, limit))
                    .or_default()
                    .push([x + SIDE * across / map.squares, y + SIDE * down / map.squares]);
            }
            let diameter = (130.0 / (map.points.len() as f64).sqrt()).clamp(2.5, 5.0).round();
            by_colour
                .iter()
                .for_each(|(colour, points)| canvas.dots(points, colour, diameter, 0.9));
            canvas.line(
                &[[x, y], [x + SIDE, y], [x + SIDE, y + SIDE], [x, y + SIDE], [x, y]],
                FAINT,
                0.7,
            );
            let (span, below) = (map.square * map.squares, y + SIDE + 10.0);
            let length = Axis::round_step(span / 3.0);
            canvas.line(&[[x, below], [x + SIDE * length / span, below]], INK, 2.5);
            canvas.text(
                [x + SIDE * length / span + 5.0, below],
                Anchor::Start,
                &format!("{} coordinate units", rounded(length)),
            );
        }
        canvas.finish([
            (size[0] * columns as f64).max(24.0 + text_width(colour_label)),
            46.0 + size[1] * maps.len().div_ceil(columns) as f64,
        ])
    }
}
