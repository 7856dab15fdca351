//! Every figure is well-formed, bounded in size, and keeps its labels as text.

use mcp_plot::{Arrow, Colour, Figure, HeatMap, Map, Page, Plot};
use mcp_stats::Table;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

fn every_figure(label: &str, values: &[f64]) -> Vec<Figure> {
    let points: Vec<[f64; 2]> = values.windows(2).map(|pair| [pair[0], pair[1]]).collect();
    let triples: Vec<[f64; 3]> =
        values.windows(3).map(|three| [three[0], three[1], three[2]]).collect();
    let plot = || Plot::new(label, label, label);
    let mut heat = HeatMap::new(vec![label.into(); values.len()], [label; 3]);
    heat.row(label, label, values);
    heat.dot(0);
    let first = values.first().copied().unwrap_or(0.0);
    vec![
        Figure::panels(&[
            plot()
                .points(&points, Colour::Blue)
                .line(&points, Colour::Black)
                .band(&triples, Colour::Blue)
                .mark_y(first, label),
            plot().histogram(values, Colour::Grey).mark_x(first, label),
            plot().strips(&[(label.into(), values.to_vec())], Colour::Blue),
        ]),
        heat.figure(),
        Figure::maps(&[Map::new(label, [[-1.0; 2], [first; 2]], &triples)], 1, 2.0, label),
        Figure::bars(&[(label.into(), [values.len()])], [(label, Colour::Green)], label),
        Figure::network(
            &[Arrow {
                source: label.into(),
                target: "other".into(),
                effect: first,
                is_solid: true,
            }],
            [label; 2],
        ),
        Figure::layers(&[label, label], &[(0, label.into(), label.into())]),
    ]
}

#[test]
fn markup_in_labels_stays_text() {
    let (label, mut page) = ("<script>&\"=1+1", Page::new("</title><script>"));
    for figure in every_figure(label, &[1.0, 2.0, 4.0]) {
        let document = roxmltree::Document::parse(&figure.svg).unwrap();
        assert!(document.descendants().any(|node| node.text() == Some(label)));
        page.figure(&figure.named("figure", label));
    }
    page.table(&Table::from_rows("table", [label], [[label.into()]]));
    page.list([label]);
    let html = page.html();
    let document = roxmltree::Document::parse(html.trim_start_matches("<!DOCTYPE html>")).unwrap();
    assert!(document.descendants().all(|node| !node.has_tag_name("script")));
}

#[test]
fn a_million_values_make_small_figures() {
    let values = Vec::from_iter((0..1_000_000).map(|at| f64::from(at).powi(2).sin()));
    assert!(every_figure("label", &values).iter().all(|figure| figure.svg.len() < 60_000));
}

#[test]
fn a_point_sits_at_its_ticks() {
    let svg =
        Figure::panels(&[Plot::new("", "", "")
            .points(&[[0.0, 100.0], [20.0, 500.0], [50.0, 800.0]], Colour::Blue)])
        .svg;
    let document = roxmltree::Document::parse(&svg).unwrap();
    let tick = |label, axis| {
        document
            .descendants()
            .find(|node| node.text() == Some(label))
            .unwrap()
            .attribute(axis)
            .unwrap()
            .to_owned()
    };
    let [low, high]: [f64; 2] = ["400", "600"].map(|label| tick(label, "y").parse().unwrap());
    assert!(
        high < low && svg.contains(&format!("M{} {:.1}h0", tick("20", "x"), (low + high) / 2.0))
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_labels_and_numbers_give_valid_svg(label in "[\\x00-\\x7f漢é]{0,90}", values in prop::collection::vec(prop::num::f64::ANY, 0..12)) {
        for figure in every_figure(&label, &values) {
            let document = roxmltree::Document::parse(&figure.svg).unwrap();
            let mut attributes = document.descendants().flat_map(|node| node.attributes());
            prop_assert!(attributes.all(|one| !one.value().contains("NaN") && !one.value().contains("inf")), "{}", figure.svg);
        }
    }
}
