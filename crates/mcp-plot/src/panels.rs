//! Draws plots, in rows.

use crate::{
    Colour, Figure, Plot,
    axis::Axis,
    canvas::{Anchor, Canvas, FAINT, INK, text_width, through, widest, wrapped},
    plot::Shape,
};

const MOST_COLUMNS: usize = 4;
/// The inside of a panel.
const WIDTH: f64 = 172.0;
const HEIGHT: f64 = 135.0;

impl Plot {
    fn axis(&self, axis: usize, pixels: [f64; 2]) -> Axis {
        let drawn = self
            .layers
            .iter()
            .flat_map(|layer| &layer.1)
            .chain(self.dots.iter().map(|dot| &dot.at))
            .map(|point| point[axis]);
        let marked = self.marks.iter().filter(|mark| mark.0 == axis).map(|mark| mark.1);
        let groups = [-0.5, self.categories.len() as f64 - 0.5]
            .into_iter()
            .filter(|_| axis == 0 && !self.categories.is_empty());
        let values = drawn.chain(marked).chain(groups);
        match self.knee {
            Some(knee) if axis == 0 => Axis::logarithmic(values, knee, pixels),
            _ => Axis::new(values, pixels),
        }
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
                Shape::Hairline => canvas.line(&placed, colour, 0.7),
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
        for dot in &self.dots {
            let diameter =
                if self.dots.len() > 150 { 3.0 } else { 5.0 } * dot.size.clamp(0.2, 4.0).sqrt();
            canvas.labelled_dot(
                [x.place(dot.at[0]), y.place(dot.at[1])],
                dot.colour.code(),
                diameter,
                &dot.label,
            );
        }
        self.draw_axes(canvas, [&x, &y], [left, top], width, margin);
    }

    fn draw_axes(
        &self,
        canvas: &mut Canvas,
        [x, y]: [&Axis; 2],
        [left, top]: [f64; 2],
        width: f64,
        margin: f64,
    ) {
        let (right, bottom) = (left + width, top + HEIGHT);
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
        let width = most(&|plot| if plots.len() == 1 { (900.0 / plot.categories.len() as f64).clamp(14.0, 60.0) } else { 14.0 } * plot.categories.len() as f64).max(if plots.len() == 1 {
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
        let key = plots.iter().find_map(|plot| plot.key.as_ref());
        let [key_width, above] =
            key.map_or([0.0; 2], |key| [left + canvas.key([left, 10.0], key), 22.0]);
        for (at, plot) in plots.iter().enumerate() {
            plot.draw(
                &mut canvas,
                [
                    left + size[0] * (at % columns) as f64,
                    above + top + size[1] * (at / columns) as f64,
                ],
                width,
                numbers,
            );
        }
        canvas.finish([(size[0] * columns as f64).max(key_width), above + size[1] * rows as f64])
    }
}
