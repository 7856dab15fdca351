use mcp_core::stats;

use crate::{Point, bounds, compare};

/// The box around some items, less stragglers. One far-off point would otherwise make every cut go one way.
fn bulk(points: &[Point], items: &[usize]) -> [Point; 2] {
    let [mut low, mut high] = bounds(items.iter().map(|&item| points[item]));
    for axis in (0..3).filter(|_| items.len() >= 8) {
        if high[axis] > low[axis] {
            let mut values: Vec<f64> = items.iter().map(|&item| points[item][axis]).collect();
            let [lower, upper] = [0.25, 0.75].map(|share| stats::quantile(&mut values, share));
            low[axis] = low[axis].max(lower - (upper - lower));
            high[axis] = high[axis].min(upper + (upper - lower));
        }
    }
    [low, high]
}

/// The median of each coordinate.
pub(crate) fn centre(points: &[Point], items: &[usize]) -> Point {
    [0, 1, 2].map(|axis| {
        stats::quantile(&mut Vec::from_iter(items.iter().map(|&item| points[item][axis])), 0.5)
    })
}

/// The class of a distance among `count`, in steps of √2 up from half of a typical `spacing`.
pub(crate) fn distance_class(distance: f64, spacing: f64, count: usize) -> usize {
    ((2.0 * (2.0 * distance / spacing).log2()) as usize).min(count - 1)
}

/// The median distance from a point to the nearest other of its group, given the distances of all pairs in groups.
pub(crate) fn typical_spacing(
    points: usize,
    pairs: impl Iterator<Item = ([usize; 2], f64)>,
) -> f64 {
    let mut nearest = vec![f64::INFINITY; points];
    for ([a, b], length) in pairs.filter(|&(_, length)| length > 0.0) {
        nearest[a] = nearest[a].min(length);
        nearest[b] = nearest[b].min(length);
    }
    nearest.retain(|length| length.is_finite());
    stats::quantile(&mut nearest, 0.5)
}

/// Splits `items` into `parts` compact groups of nearly equal size, by cutting across the longest
/// side again and again. Returns fewer groups if there are fewer items.
pub(crate) fn split(points: &[Point], mut items: Vec<usize>, parts: usize) -> Vec<Vec<usize>> {
    let parts = parts.min(items.len());
    if parts <= 1 {
        return Vec::from_iter((!items.is_empty()).then_some(items));
    }
    let [low, high] = bulk(points, &items);
    let longest =
        (0..3).max_by(|&a, &b| (high[a] - low[a]).total_cmp(&(high[b] - low[b]))).unwrap_or(0);
    let cut = items.len() * (parts / 2) / parts;
    items.select_nth_unstable_by(cut, |&a, &b| {
        compare(&points[a], &points[b], longest).then(a.cmp(&b))
    });
    let upper = items.split_off(cut);
    items.shrink_to_fit();
    let mut groups = split(points, items, parts / 2);
    groups.extend(split(points, upper, parts - parts / 2));
    groups
}
