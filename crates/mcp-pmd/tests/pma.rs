//! The published method against PMA's weights, from `fixtures/make.R`.

use mcp_pmd::{Settings, Silent, View, published};
use nalgebra::{DMatrix, DVector};

#[test]
fn weights_match() {
    let lines: Vec<Vec<f64>> = include_str!("fixtures/pma.csv")
        .lines()
        .map(|line| line.split(',').map(|field| field.parse().unwrap()).collect())
        .collect();
    let by_view: Vec<_> = lines.chunk_by(|a, b| a[0] == b[0]).collect();
    let views: Vec<View> = by_view
        .iter()
        .map(|lines| {
            View::new(DMatrix::from_fn(15, lines.len(), |unit, feature| lines[feature][4 + unit]))
                .unwrap()
        })
        .collect();
    let mut settings = Settings::published();
    settings.components = 3;
    let components = published::decompose(&views, &settings, &Silent).unwrap();
    assert_eq!(components.len(), 3);
    for (index, component) in components.iter().enumerate() {
        for (weights, lines) in component.weights.iter().zip(&by_view) {
            let expected = DVector::from_fn(lines.len(), |feature, _| lines[feature][1 + index]);
            assert!((weights - expected).amax() < 1e-5, "component {index}");
        }
    }
    assert_eq!(components[0].members, [0, 1, 2]);
}
