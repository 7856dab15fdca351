//! Times one REML fit by mixeff-rs, on the cells that `peers mixed` exported.
//!
//! Usage: `mixeff-peer FILE FORMULA`. Prints the median seconds and the last fixed coefficient.

use std::time::Instant;

use mixeff_rs::model::{FitOptions, LinearMixedModelBuilder};
use mixeff_rs::prelude::{DataFrame, MixedModelFit, parse_formula};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, file, formula] = arguments.as_slice() else {
        return Err("usage: mixeff-peer FILE FORMULA".into());
    };
    let text = std::fs::read_to_string(file)?;
    let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split(',').collect()).collect();
    let mut frame = DataFrame::new();
    for (column, &name) in rows[0].iter().enumerate() {
        let fields = rows[1..].iter().map(|row| row[column]);
        if ["sample", "donor", "lane"].contains(&name) {
            frame.add_categorical(name, fields.map(String::from).collect())?;
        } else {
            frame.add_numeric(name, fields.map(str::parse).collect::<Result<_, _>>()?)?;
        }
    }
    let (mut times, mut estimate) = (Vec::new(), f64::NAN);
    for _ in 0..21 {
        let start = Instant::now();
        let fit = LinearMixedModelBuilder::new(parse_formula(formula)?, &frame).fit(FitOptions::reml())?;
        times.push(start.elapsed().as_secs_f64());
        estimate = fit.coef().iter().copied().next_back().unwrap_or(f64::NAN);
    }
    times.sort_by(f64::total_cmp);
    println!("{} {estimate}", times[10]);
    Ok(())
}
