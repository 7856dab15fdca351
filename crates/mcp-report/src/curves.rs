//! Plots over time, which both methods draw.

use mcp_dynamics::{Curve, gprn};
use mcp_plot::{Colour, Plot};

/// Times crowd if half of them lie in this first share of their span.
const CROWDED: f64 = 0.12;

/// An empty plot whose time axis is logarithmic if the sampled times crowd at the start.
pub(crate) fn time_plot(
    title: impl Into<String>,
    time: &str,
    label: &str,
    sampled: &[f64],
) -> Plot {
    let times = gprn::distinct(sampled);
    if times.len() < 6 || times[times.len() / 2] - times[0] > CROWDED * gprn::span(&times) {
        return Plot::new(title, time, label);
    }
    Plot::new(title, format!("{time} (log scale)"), label).with_log_x(times[2] - times[0])
}

pub(crate) fn with_curve(plot: Plot, times: &[f64], curve: &Curve, colour: Colour) -> Plot {
    let edges: Vec<_> =
        (0..times.len()).map(|at| [times[at], curve.lower[at], curve.upper[at]]).collect();
    let line: Vec<_> = times.iter().zip(&curve.mean).map(|(&time, &mean)| [time, mean]).collect();
    plot.band(&edges, colour).line(&line, colour)
}
