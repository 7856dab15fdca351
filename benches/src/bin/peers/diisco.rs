//! Times DIISCO beside the authors' package.

use mcp_benches::{Outcome, data, numbers_from, python, seconds};
use mcp_suite::{
    Seed, Table,
    core::{Annotations, Silent},
    diisco::{self, Inference, Prior, Settings, Values},
    gprn::{Edge, Hyperparameters, Model, simulate::Simulation},
    io::TextTable,
};

/// The package's default number of Adam steps.
const STEPS: usize = 1000;
/// Fewer steps on 100 types favour the package, and save minutes.
const LARGE_STEPS: usize = 350;

pub fn run() -> Outcome {
    println!("| Job | Authors' package | Ours | Ratio |\n| --- | --- | --- | --- |");
    if let (Some(counts), Some(prior)) =
        (data("data/time/cart_c_counts.csv"), data("data/time/cart_c_prior.csv"))
    {
        compare(
            "CAR-T C",
            &TextTable::open(counts)?.columns()?,
            &TextTable::open(prior)?.prior()?,
            None,
            STEPS,
            1000,
        )?;
    }
    let mut design = Simulation::default();
    (design.series, design.times) = (100, 20);
    let truth = design.run()?;
    let names = truth.names();
    let prior = Prior::from_edges(
        truth.mask.edges().map(|edge| (&names[edge.source], &names[edge.target])),
    );
    compare(
        "100 types at 20 times",
        &truth.table()?,
        &prior,
        Some(Values::Abundances),
        LARGE_STEPS,
        0,
    )
}

fn compare(
    name: &str,
    table: &Annotations,
    prior: &Prior,
    values: Option<Values>,
    steps: usize,
    draws: usize,
) -> Outcome {
    let (mut default, mut published) = (Settings::default(), Settings::published());
    (default.values, default.surrogates, published.values, published.surrogates) =
        (values, 0, values, 0);
    let network = diisco::fit(table, Some(prior), &published)?.networks()[0].clone();
    let (posterior, model) = (network.posterior(), network.posterior().model());
    let (data, mask) = (model.data(), model.mask());

    let (folder, count) = (tempfile::tempdir()?, mask.series());
    let header = |columns: usize| (0..columns).map(|column| column.to_string()).collect();
    let series = Table::from_fn("series", header(count + 1), data.times().len(), |row, column| {
        if column == 0 { data.times()[row] } else { data.values()[(row, column - 1)] }.into()
    });
    let allowed = Table::from_fn("mask", header(count), count, |target, source| {
        usize::from(mask.allows(Edge { source, target })).into()
    });
    mcp_benches::write_tables(folder.path(), &[series, allowed])?;
    let lengths = [&model.hyperparameters().series_kernel, &model.hyperparameters().effect_kernel]
        .map(|kernel| kernel.parameters()[0]);
    let arguments =
        [steps as f64, lengths[0], lengths[1], draws as f64].map(|number| number.to_string());
    let theirs = numbers_from(python("diisco_package.py").arg(folder.path()).args(arguments))?;

    let row = |job: &str, theirs: f64, ours: f64| {
        println!("| {name}: {job} | {theirs:.1} s | {:.1} ms | {:.0}x |", ours * 1e3, theirs / ours)
    };
    let fixed = || {
        Ok(Model::new(data, mask, &Hyperparameters::published(data, mask)?)?.infer(
            Inference::PerEdge,
            Seed(0),
            &Silent,
        )?)
    };
    row("fixed hyperparameters", theirs[0], seconds(5, fixed)?);
    if draws > 0 {
        let (first, last) = (data.times()[0], data.times()[data.times().len() - 1]);
        let times: Vec<f64> =
            (0..100).map(|step| first + (last - first) * f64::from(step) / 99.0).collect();
        row(
            "1,000 draws at 100 times",
            theirs[1],
            seconds(5, || Ok(posterior.at(&times)?.draws(draws, Seed(0))?))?,
        );
    }
    row(
        "default fit and predictions",
        theirs[0],
        seconds(3, || Ok(diisco::fit(table, Some(prior), &default)?))?,
    );
    default.surrogates = Settings::default().surrogates;
    row(
        "the same with edge tests",
        theirs[0],
        seconds(1, || Ok(diisco::fit(table, Some(prior), &default)?))?,
    );
    Ok(())
}
