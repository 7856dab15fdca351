/// The smallest value to keep: sorted from high to low, the knee is the value furthest from the
/// line between the first and the last. An elbow below the line starts the tail, so it is dropped;
/// a shoulder above it ends the plateau, so it is kept.
pub(crate) fn threshold(mut values: Vec<f64>) -> f64 {
    values.sort_by(|a, b| b.total_cmp(a));
    let (Some(&first), Some(&last)) = (values.first(), values.last()) else { return 0.0 };
    let height = |at: usize| {
        values[at] - (first + (last - first) * at as f64 / (values.len() - 1).max(1) as f64)
    };
    let knee =
        (0..values.len()).max_by(|&a, &b| height(a).abs().total_cmp(&height(b).abs())).unwrap_or(0);
    if height(knee) >= -1e-12 * first {
        values[knee]
    } else {
        values.iter().copied().rfind(|&value| value > values[knee]).unwrap_or(first)
    }
}

#[cfg(test)]
mod tests {
    use super::threshold;

    #[test]
    fn the_knee_separates_the_high_values_from_the_tail() {
        assert_eq!(threshold(vec![1.0, 40.0, 2.0, 35.0, 3.0, 0.0, 1.0, 2.0]), 35.0);
        assert_eq!(threshold(vec![40.0, 39.0, 38.0, 37.0, 36.0, 2.0]), 36.0);
        assert_eq!(threshold(vec![4.0; 6]), 4.0);
    }
}
