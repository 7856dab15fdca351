//! Which machines of a factory share a fault, and which of their sensors show it?

use mcp_pmd::{Search, Seed, Settings, Units, View, core::rand::RngExt, nalgebra::DMatrix};

const DAYS: usize = 60;

fn main() -> Result<(), mcp_pmd::Error> {
    let rng = &mut Seed(1).rng();
    let voltage_dips = Vec::from_iter((0..DAYS).map(|_| rng.random_range(-1.5..1.5)));
    // Each machine has ten sensors. One of them feels the dips, except on the lathe.
    let machines = [("press", Some(2)), ("lathe", None), ("kiln", Some(7))];
    let mut views = Vec::new();
    for (_, affected) in machines {
        views.push(View::new(DMatrix::from_fn(DAYS, 10, |day, sensor| {
            rng.random_range(-1.0..1.0)
                + if Some(sensor) == affected { voltage_dips[day] } else { 0.0 }
        }))?);
    }

    let found = &Search::new(&Settings::default())?.run(&views, &Units::numbered(DAYS))?[0];
    println!("p = {:.3}", found.p_value);
    for &member in &found.members {
        println!("{}: sensor {}", machines[member].0, found.weights[member].iamax());
    }
    assert_eq!((&found.members[..], found.weights[2].iamax()), (&[0, 2][..], 7));
    Ok(())
}
