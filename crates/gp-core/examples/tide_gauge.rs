//! Fills a gap in the record of a tide gauge, and says how far to trust it.

use gp_core::{LogNormal, Regression, Series, Stationary, learn};

fn main() -> Result<(), gp_core::Error> {
    let tide = |hour: f64| 1.5 * (hour / 1.98).sin();
    // The gauge rounds to a tenth of a metre, and was off from hour 20 to hour 24.
    let hours = Vec::from_iter((0..20).chain(25..48).map(f64::from));
    let metres = Vec::from_iter(hours.iter().map(|&hour| (10.0 * tide(hour)).round() / 10.0));

    let about = |median| LogNormal { median, log_sd: 1.0 };
    let (start, series) = (Stationary::rbf(1.0, 1.0)?, [Series::new(metres.clone())]);
    let learned = learn(&start, &[about(3.0), about(1.0)], about(0.1), &hours, &series)?;
    let noise = vec![learned.noise_sd.powi(2); hours.len()];
    let gap = Regression::new(learned.kernel, &hours, &metres, &noise)?.predict(&[22.0])?;

    let (mean, sd) = (gap.mean[0], gap.variances()[0].sqrt());
    println!("At hour 22 the water stood at {mean:.2} ± {sd:.2} m; the truth is {:.2}", tide(22.0));
    assert!((mean - tide(22.0)).abs() < 3.0 * sd && sd < 0.2);
    Ok(())
}
