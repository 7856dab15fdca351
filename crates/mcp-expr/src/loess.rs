//! Local quadratic regression in one variable (Cleveland, Devlin and Grosse, 1988).
//!
//! As in R and scikit-misc, the fit is made at a few vertices and joined by cubic pieces.

use mcp_core::{
    linalg::{Basis, dot},
    stats::order,
};

/// The smoothed `y` at each `x`, each fit using the nearest share `span` of the points.
pub(crate) fn loess(x: &[f64], y: &[f64], span: f64) -> Vec<f64> {
    let order = order(x);
    let [xs, ys] = [x, y].map(|values| order.iter().map(|&at| values[at]).collect::<Vec<_>>());
    let (Some(&low), Some(&high)) = (xs.first(), xs.last()) else { return Vec::new() };
    let margin = 0.005 * (high - low).max(1e-10);
    let mut vertices = vec![low - margin];
    split(&xs, (xs.len() as f64 * span * 0.2) as usize, &mut vertices);
    vertices.push(high + margin);
    let neighbours = ((xs.len() as f64 * span) as usize).clamp(1, xs.len());
    let fits: Vec<_> =
        vertices.iter().map(|&vertex| local_fit(&xs, &ys, vertex, neighbours)).collect();

    let interpolate = |&x: &f64| {
        let right = vertices.partition_point(|&vertex| vertex < x).clamp(1, vertices.len() - 1);
        let width = vertices[right] - vertices[right - 1];
        let u = (x - vertices[right - 1]) / width;
        let ((value0, slope0), (value1, slope1)) = (fits[right - 1], fits[right]);
        (1.0 - u).powi(2) * (value0 * (1.0 + 2.0 * u) + slope0 * width * u)
            + u * u * (value1 * (3.0 - 2.0 * u) - slope1 * width * (1.0 - u))
    };
    x.iter().map(interpolate).collect()
}

/// Cuts sorted points near their median, between distinct values, until at most `most` are left.
fn split(xs: &[f64], most: usize, cuts: &mut Vec<f64>) {
    let middle = xs.len().div_ceil(2);
    let cut =
        (1..xs.len()).filter(|&at| xs[at - 1] < xs[at]).rev().min_by_key(|at| at.abs_diff(middle));
    if let Some(cut) = cut.filter(|_| xs.len() > most.max(1)) {
        split(&xs[..cut], most, cuts);
        cuts.push((xs[cut - 1] + xs[cut]) / 2.0);
        split(&xs[cut..], most, cuts);
    }
}

/// The value and slope at `centre` of the tricube-weighted quadratic.
fn local_fit(xs: &[f64], ys: &[f64], centre: f64, neighbours: usize) -> (f64, f64) {
    let reach =
        |start: usize| (centre - xs[start]).abs().max((xs[start + neighbours - 1] - centre).abs());
    let mut radius =
        (0..=xs.len() - neighbours).map(reach).fold(f64::INFINITY, f64::min).max(1e-10);
    // Rarely detected genes share a few means, so the window may need widening to hold a parabola.
    let window = loop {
        let window = xs.partition_point(|&x| x <= centre - radius)
            ..xs.partition_point(|&x| x < centre + radius);
        if window.len() == xs.len() || xs[window.clone()].chunk_by(|a, b| a == b).nth(2).is_some() {
            break window;
        }
        radius *= 1.5;
    };
    let offsets: Vec<f64> = xs[window.clone()].iter().map(|x| (x - centre) / radius).collect();
    let roots: Vec<f64> =
        offsets.iter().map(|u| (1.0 - u.abs().powi(3)).max(0.0).powi(3).sqrt()).collect();
    let weighted = |values: &mut dyn Iterator<Item = f64>| {
        values.zip(&roots).map(|(value, root)| value * root).collect::<Vec<_>>()
    };
    let powers = [0, 1, 2].map(|power| weighted(&mut offsets.iter().map(|u| u.powi(power))));
    let mut response = weighted(&mut ys[window].iter().copied());

    let mut basis = Basis::default();
    let degree = powers.iter().take_while(|power| basis.push(power.to_vec())).count();
    let mut coefficients = [0.0; 3];
    for power in (0..degree).rev() {
        let direction = &basis.vectors()[power];
        coefficients[power] = dot(direction, &response) / dot(direction, &powers[power]);
        mcp_core::linalg::add_scaled(&mut response, -coefficients[power], &powers[power]);
    }
    (coefficients[0], coefficients[1] / radius)
}
