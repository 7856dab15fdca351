use crate::{Point, bounds, compare};

/// Splits `items` into `parts` compact groups of nearly equal size, by cutting across the longest
/// side again and again. Returns fewer groups if there are fewer items.
pub(crate) fn split(points: &[Point], mut items: Vec<usize>, parts: usize) -> Vec<Vec<usize>> {
    let parts = parts.min(items.len());
    if parts <= 1 {
        return Vec::from_iter((!items.is_empty()).then_some(items));
    }
    let [low, high] = bounds(items.iter().map(|&item| points[item]));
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
