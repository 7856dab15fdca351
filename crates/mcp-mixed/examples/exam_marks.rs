//! What is an hour of homework worth, when pupils are grouped in classes within schools?

use mcp_mixed::{
    Criterion, Factor, Model,
    core::{Seed, rand::RngExt},
};

const PUPILS: usize = 600;

fn main() -> Result<(), mcp_mixed::Error> {
    let rng = &mut Seed(1).rng();
    let mut draw =
        |count, most: f64| Vec::from_iter((0..count).map(|_| rng.random_range(0.0..most)));
    let (hours, schools, classes, luck) =
        (draw(PUPILS, 5.0), draw(10, 20.0), draw(30, 10.0), draw(PUPILS, 15.0));
    let mark =
        |pupil: usize| 2.0 * hours[pupil] + schools[pupil / 60] + classes[pupil / 20] + luck[pupil];
    let groups_of =
        |size: usize| Factor::from_labels((0..PUPILS).map(|pupil| (pupil / size).to_string()));

    let fit = Model::new(Vec::from_iter((0..PUPILS).map(mark)))?
        .fixed("hours", hours.clone())?
        .random("school", groups_of(60))?
        .random("class", groups_of(20))?
        .fit(Criterion::Reml)?;
    let slope = fit.coefficient("hours")?;
    println!(
        "{:.2} ± {:.2} marks an hour, on {:.0} degrees of freedom",
        slope.estimate, slope.std_error, slope.df
    );
    println!("Schools differ with variance {:.1}", fit.variance("school")?);
    assert!((slope.estimate - 2.0).abs() < 3.0 * slope.std_error);
    Ok(())
}
