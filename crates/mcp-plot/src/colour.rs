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
}

impl Colour {
    pub(crate) fn code(self) -> &'static str {
        ["#0072b2", "#d55e00", "#009e73", "#222", "#aaa"][self as usize]
    }
}

/// From blue through near-white to red, in steps of lightness.
const DIVERGING: [&str; 11] = [
    "#0b3f78", "#2469ab", "#4c98c6", "#97c6df", "#d0e3ee", "#f0efed", "#f9d9c6", "#f2a886",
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
