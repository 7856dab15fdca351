//! Nodes and the links between them.

use std::{
    collections::{BTreeMap, BTreeSet},
    f64::consts::TAU,
};

use crate::{
    Colour, Figure,
    axis::is_drawable,
    canvas::{Anchor, Canvas, FAINT, INK, shortened, text_width, through, widest},
    rounded,
};

/// A signed effect of one node on another.
#[derive(Clone, Debug, PartialEq)]
pub struct Arrow {
    /// The node that acts.
    pub source: String,
    /// The node that responds.
    pub target: String,
    /// The effect, which gives its colour and width.
    pub effect: f64,
    /// Whether it is drawn solid, not dashed.
    pub is_solid: bool,
}

/// A network at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// What moment it is.
    pub title: String,
    /// The effects.
    pub arrows: Vec<Arrow>,
    /// The nodes' sizes, from 0 to 1. A node that is not listed has a middling one.
    pub sizes: BTreeMap<String, f64>,
}

impl Figure {
    /// The arrows' nodes on a circle. `solid` and `dashed` say what each style means.
    pub fn network(arrows: &[Arrow], styles: [&str; 2]) -> Self {
        Self::networks(&[Snapshot { arrows: arrows.to_vec(), ..Snapshot::default() }], styles)
    }

    /// Networks in rows of two, with one scale of widths.
    pub fn networks(snapshots: &[Snapshot], [solid, dashed]: [&str; 2]) -> Self {
        let effects =
            snapshots.iter().flat_map(|snapshot| &snapshot.arrows).map(|arrow| arrow.effect.abs());
        let largest = effects.filter(|&effect| is_drawable(effect)).fold(1e-300, f64::max);
        let mut canvas = Canvas::default();
        canvas.legend(
            [10.0, 12.0],
            &[
                ("positive effect", Colour::Vermilion.code()),
                ("negative effect", Colour::Blue.code()),
            ],
        );
        let key =
            format!("Solid: {solid}. Dashed: {dashed}. The widest arrow is {}.", rounded(largest));
        canvas.text([10.0, 29.0], Anchor::Start, &key);
        let (mut right, mut top) = (20.0 + text_width(&key), 44.0);
        for row in snapshots.chunks(2) {
            let (mut left, mut height) = (0.0, 0.0f64);
            for snapshot in row {
                let size = canvas.shifted([left, top], |canvas| snapshot.draw(canvas, largest));
                left += size[0];
                height = height.max(size[1]);
            }
            right = right.max(left);
            top += height;
        }
        canvas.finish([right, top])
    }
}

impl Snapshot {
    /// Returns the width and the height.
    fn draw(&self, canvas: &mut Canvas, largest: f64) -> [f64; 2] {
        let arrows: Vec<_> = self
            .arrows
            .iter()
            .filter(|arrow| is_drawable(arrow.effect) && arrow.source != arrow.target)
            .collect();
        let nodes = Vec::from_iter(BTreeSet::from_iter(
            arrows.iter().flat_map(|arrow| [&arrow.source, &arrow.target]),
        ));
        let (radius, labels) =
            ((9.0 * nodes.len() as f64).max(90.0), widest(nodes.iter().copied()) + 28.0);
        // Few labels lie flat; many point outwards, so that neighbours do not collide.
        let is_radial = nodes.len() > 10;
        let centre = [radius + labels, 20.0 + radius + if is_radial { labels } else { 16.0 }];
        let angle = |name: &String| {
            TAU * (nodes.partition_point(|node| *node < name) as f64 + 0.5) / nodes.len() as f64
        };
        let place = |name: &String, radius: f64| {
            [centre[0] + radius * angle(name).sin(), centre[1] - radius * angle(name).cos()]
        };
        canvas.title([centre[0], 10.0], std::slice::from_ref(&self.title));
        for arrow in &arrows {
            let [from, to] = [&arrow.source, &arrow.target].map(|name| place(name, radius));
            // Each arrow bends to its right, so an edge and its reverse do not overlap.
            let bend = [0, 1].map(|axis| {
                0.4 * (from[axis] + to[axis])
                    + 0.2 * centre[axis]
                    + 0.13 * [from[1] - to[1], to[0] - from[0]][axis]
            });
            let length = (to[0] - bend[0]).hypot(to[1] - bend[1]).max(1e-9);
            let (along, width) = (
                [0, 1].map(|axis| (to[axis] - bend[axis]) / length),
                0.7 + 4.0 * arrow.effect.abs() / largest,
            );
            let back = |distance: f64, aside: f64| {
                [
                    to[0] - distance * along[0] - aside * along[1],
                    to[1] - distance * along[1] + aside * along[0],
                ]
            };
            let (colour, [x, y]) = (
                if arrow.effect > 0.0 { Colour::Vermilion } else { Colour::Blue }.code(),
                back(16.0, 0.0),
            );
            let dashes = if arrow.is_solid { "none" } else { "6 4" };
            canvas.path(
                &format!("M{:.1} {:.1}Q{:.1} {:.1} {x:.1} {y:.1}", from[0], from[1], bend[0], bend[1]),
                &format!(r#"fill="none" stroke="{colour}" stroke-width="{width:.1}" stroke-dasharray="{dashes}" stroke-opacity=".8""#),
            );
            canvas.path(
                &through(&[
                    back(7.0, 0.0),
                    back(18.0, 2.5 + width * 0.7),
                    back(18.0, -2.5 - width * 0.7),
                ]),
                &format!(r#"fill="{colour}""#),
            );
        }
        for &name in &nodes {
            let (is_right, outwards) = (angle(name) < TAU / 2.0, 90.0 - angle(name).to_degrees());
            let turn = if is_radial { outwards + if is_right { 0.0 } else { 180.0 } } else { 0.0 };
            let size =
                self.sizes.get(name).filter(|size| (0.0..=1.0).contains(*size)).unwrap_or(&0.2);
            canvas.dots(&[place(name, radius)], INK, (3.0 + 19.0 * size.sqrt()).round(), 0.8);
            canvas.turned(
                place(name, radius + 16.0),
                if is_right { Anchor::Start } else { Anchor::End },
                turn,
                &shortened(name),
            );
        }
        [2.0 * centre[0], 2.0 * centre[1] - 10.0]
    }
}

impl Figure {
    /// Columns of names under `headers`. Each link joins a name in the column that it gives to a name in
    /// the next.
    pub fn layers(headers: &[&str], links: &[(usize, String, String)]) -> Self {
        let links = BTreeSet::from_iter(
            links.iter().filter(|link| link.0 < headers.len().saturating_sub(1)),
        );
        let mut columns = vec![BTreeSet::new(); headers.len()];
        links.iter().for_each(|(column, from, to)| {
            _ = (columns[*column].insert(from), columns[column + 1].insert(to))
        });
        let mut columns: Vec<Vec<&String>> = columns.into_iter().map(Vec::from_iter).collect();
        let rank = |column: &[&String], name: &String| {
            column.iter().position(|known| *known == name).unwrap_or(0) as f64
        };
        // Names sit near the mean of those they are linked to, which undoes most crossings.
        for at in 1..columns.len() {
            let (earlier, later) = columns.split_at_mut(at);
            later[0].sort_by_cached_key(|&name| {
                let sources = links
                    .iter()
                    .filter(|link| link.0 == at - 1 && link.2 == *name)
                    .map(|link| rank(&earlier[at - 1], &link.1));
                mcp_stats::stats::mean(&Vec::from_iter(sources)).abs().to_bits()
            });
        }
        let height = 17.0 * columns.iter().map(Vec::len).max().unwrap_or(0).max(2) as f64;
        let (mut spans, mut left, mut canvas) = (Vec::new(), 10.0, Canvas::default());
        let y = |column: usize, name: &String| {
            30.0 + height * (rank(&columns[column], name) + 0.5) / columns[column].len() as f64
        };
        for (at, (names, &header)) in columns.iter().zip(headers).enumerate() {
            let width = widest(names.iter().copied()).max(1.1 * text_width(header)) + 10.0;
            canvas.title([left + width / 2.0, 14.0], &[header.into()]);
            for &name in names {
                canvas.rect([left, y(at, name) - 7.0], [width, 14.0], "#e8eef3");
                canvas.text([left + width / 2.0, y(at, name)], Anchor::Middle, &shortened(name));
            }
            spans.push([left, left + width]);
            left += width + 90.0;
        }
        for (column, from, to) in links {
            canvas.line(
                &[[spans[*column][1], y(*column, from)], [spans[column + 1][0], y(column + 1, to)]],
                FAINT,
                1.0,
            );
        }
        canvas.finish([(left - 80.0).max(20.0), height + 40.0])
    }
}
