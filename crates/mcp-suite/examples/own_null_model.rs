//! Tests programs against your own permutation scheme: here, one for samples taken in a series.

use mcp_suite::{
    core::{Error, NullModel, Surrogates, Units, View, rand::RngExt},
    dialogue::{Pipeline, Settings},
    expr::simulate::Simulation,
};

/// Turns each cell type's samples, which are sorted by name, like a wheel. That keeps the likeness
/// of consecutive samples.
#[derive(Debug)]
struct CyclicShifts;

impl NullModel for CyclicShifts {
    fn prepare<'a>(&'a self, _: &'a Units, views: &'a [View]) -> Result<Surrogates<'a>, Error> {
        Ok(Surrogates::views(move |rng| {
            let turn = |view: &View| {
                let (present, mut values) = (Vec::from_iter(view.present()), view.values().clone());
                let shift = rng.random_range(0..present.len());
                for (&to, &from) in present.iter().zip(present.iter().cycle().skip(shift)) {
                    values.set_row(to, &view.values().row(from));
                }
                View::weighted(values, view.weights().to_vec())
            };
            views.iter().map(turn).collect()
        }))
    }
}

fn main() -> Result<(), mcp_suite::Error> {
    let cells = Simulation::small().run()?.cells;
    let fit = Pipeline::new(&Settings::default())?.with_null_model(&CyclicShifts).fit(&cells)?;
    println!("{fit}");
    assert!(fit.candidates()[0].p_value < 0.05);
    Ok(())
}
