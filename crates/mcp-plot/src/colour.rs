use crate::{
    canvas::{Anchor, Canvas},
    rounded,
};

/// Colours from Okabe and Ito's palette, which stay distinct under colour blindness.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Colour {
    /// The first choice; also negative.
    Blue,
    /// The second choice; also positive.
    Vermilion,
    /// The third choice.
    Green,
    /// For data beside a fit.
    Black,
    /// For a background, such as a null distribution.
    Grey,
    /// The fourth choice.
    Purple,
    /// The fifth choice.
    Orange,
    /// The sixth choice.
    Sky,
}

impl Colour {
    /// The colours of up to six classes.
    pub const CLASSES: [Self; 6] =
        [Self::Blue, Self::Vermilion, Self::Green, Self::Purple, Self::Orange, Self::Sky];

    pub(crate) fn code(self) -> &'static str {
        ["#0072b2", "#d55e00", "#009e73", "#222", "#aaa", "#cc79a7", "#e69f00", "#56b4e9"]
            [self as usize]
    }
}

/// From blue through grey to red, in steps of lightness. Zero is not white, which is where there are no data.
const DIVERGING: [&str; 11] = [
    "#0b3f78", "#2469ab", "#4c98c6", "#97c6df", "#bcd5e4", "#d9d9d9", "#f0c9b3", "#f2a886",
    "#d8684f", "#b2232f", "#740a24",
];

/// The colour of a value between `-limit` and `limit`; larger ones get the last.
pub(crate) fn diverging(value: f64, limit: f64) -> &'static str {
    DIVERGING[((value / limit).clamp(-1.0, 1.0) * 5.0 + 5.5) as usize]
}

/// Draws the diverging scale, 132 wide and 45 high.
pub(crate) fn colour_bar(canvas: &mut Canvas, [x, y]: [f64; 2], limit: f64, label: &str) {
    canvas.text([x, y + 5.0], Anchor::Start, label);
    canvas.tiles(
        [x, y + 14.0],
        [12.0, 10.0],
        DIVERGING.into_iter().enumerate().map(|(step, colour)| ([step, 0], colour)),
    );
    for side in [-1.0, 0.0, 1.0] {
        canvas.text(
            [x + 66.0 + 60.0 * side, y + 33.0],
            Anchor::Middle,
            &rounded(side * limit + 0.0),
        );
    }
}

/// What some colours mean.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// What the classes are of.
    pub name: String,
    /// Each class with its colour.
    pub classes: Vec<(String, Colour)>,
}
