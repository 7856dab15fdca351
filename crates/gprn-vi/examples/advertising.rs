//! How does the effect of advertising on sales wear off over a year?

use gprn_vi::{
    Data, Edge, Hyperparameters, Inference, Mask, Model, Seed, Silent, nalgebra::DMatrix,
};

fn main() -> Result<(), gprn_vi::Error> {
    let effect = |week: f64| 2.0 - week / 30.0;
    // Both series are deviations from their usual levels.
    let values = DMatrix::from_fn(52, 2, |week, series| {
        let (week, spending) = (week as f64, (week as f64 / 2.0).sin());
        [spending, effect(week) * spending + 0.05 * (week * week).sin()][series]
    });
    let (data, edge) =
        (Data::new((0..52).map(f64::from).collect(), values)?, Edge { source: 0, target: 1 });

    let mask = Mask::new(2, |allowed| allowed == edge);
    let model = Model::new(&data, &mask, &Hyperparameters::learn(&data, &mask)?)?;
    let (posterior, weeks) = (model.infer(Inference::Gibbs, Seed(0), &Silent)?, [4.0, 22.0, 47.0]);
    let band = posterior.at(&weeks)?.effect(edge).expect("the mask allows this edge");
    for (week, (lower, upper)) in weeks.into_iter().zip(band.intervals()) {
        println!("week {week}: {lower:.2} to {upper:.2}; the truth is {:.2}", effect(week));
        assert!(lower < effect(week) && effect(week) < upper && upper - lower < 0.8);
    }
    Ok(())
}
