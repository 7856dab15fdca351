//! How often a program is reported where there is none.

use mcp_benches::{Outcome, data, rate};
use mcp_suite::{
    Cells, Factor, Seed,
    core::rand::seq::SliceRandom,
    dialogue::{Discovery, Fit, Flag, Pipeline, Settings},
    expr::simulate::Simulation,
    io::CellFile,
};
use rayon::prelude::*;

use crate::{Arguments, design, discover_both, fit, settings};

fn reports(discovery: Option<&Discovery<'_>>) -> bool {
    discovery.is_some_and(|discovery| {
        discovery.components().iter().any(|component| component.is_reported())
    })
}

pub fn run(arguments: &Arguments) -> Outcome {
    type Change = fn(&mut Simulation);
    let designs: [(&str, Change); _] = [
        ("null: plain", |_| {}),
        ("null: sizes vary 50-fold", |design| design.size_ratio = 50.0),
        ("null: 1 to 3 samples per donor", |design| design.samples_per_donor = 3),
        ("null: 8 unbalanced batches", |design| design.batches = 8),
        ("null: 20% missing", |design| design.missing = 0.2),
        ("null: 20 cell types", |design| design.cell_types = 20),
    ];
    println!("| Cohorts that report a program | Default | Published |\n| --- | --- | --- |");
    for (row, change) in designs.into_iter().filter(|(row, _)| arguments.wants(row)) {
        let mut design = design(change);
        design.programs.clear();
        // By default nothing is reported unless the first candidate is, so one is enough.
        let mut settings = settings(1);
        settings.covariates.extend((design.batches > 0).then(|| "batch".into()));
        let [default, published] = arguments.simulate(
            row,
            arguments.null_cohorts,
            &design,
            &settings,
            |_, discovery| Ok(reports(discovery)),
        )?;
        println!("| {row} | {} | {} |", rate(default), rate(published));
    }
    if arguments.wants(AMBIENT) {
        ambient(arguments)?;
    }
    data("data/cohorts/kang.h5ad")
        .filter(|_| arguments.wants(KANG))
        .map_or(Ok(()), |path| relabelled(arguments, &CellFile::new(path).read()?))
}

const AMBIENT: &str = "ambient: 2% to 20%";
const KANG: &str = "kang: samples relabelled in each type";

fn ambient(arguments: &Arguments) -> Outcome {
    let design = design(|design| (design.programs, design.ambient) = (Vec::new(), (0.02, 0.2)));
    let all = arguments.simulate(
        AMBIENT,
        arguments.null_cohorts,
        &design,
        &settings(2),
        |_, discovery| {
            let fit = fit(discovery.filter(|_| reports(discovery)))?;
            let any = |is_counted: fn(&[Flag]) -> bool| {
                fit.iter().flat_map(Fit::programs).any(|program| is_counted(&program.flags))
            };
            Ok([
                any(|_| true),
                any(|flags| !flags.contains(&Flag::Ambient)),
                any(<[Flag]>::is_empty),
            ])
        },
    )?;
    for (at, name) in
        ["flagged or not", "not flagged as ambient", "unflagged"].into_iter().enumerate()
    {
        println!(
            "| {AMBIENT}, {name} | {} |",
            all.each_ref().map(|preset| rate(preset.iter().map(|one| one[at]))).join(" | ")
        );
    }
    Ok(())
}

/// Real cells, with the samples' labels permuted in each cell type on its own. A sample keeps its
/// cells, and takes the donor of its new label.
fn relabelled(arguments: &Arguments, cells: &Cells<'_>) -> Outcome {
    let pipeline = Pipeline::new(&Settings::default())?;
    let cohort = pipeline.cohort(cells)?;
    let (pcs, units) = (Pipeline::new(&Settings::published())?.features(&cohort)?, cohort.units());
    let donors = units.clusters().ok_or("no donors")?;
    let replicate = |index| {
        let (seed, mut labels) =
            (Seed(arguments.seed).named(KANG).nth(index), vec![0; cells.len()]);
        for cell_type in cohort.types() {
            let mut new = Vec::from_iter(0..units.len());
            new.shuffle(&mut seed.named(cell_type.name()).rng());
            cell_type
                .rows()
                .iter()
                .zip(cell_type.units())
                .for_each(|(&row, &unit)| labels[row] = new[unit]);
        }
        let cells = cells
            .clone()
            .with_column(
                "sample",
                Factor::from_codes(units.names(), labels.iter().copied().map(Some))?,
            )?
            .with_column("donor", donors.select(labels))?;
        discover_both(&pipeline.cohort(&cells)?, &pcs, &settings(1), seed, |discovery| {
            Ok(reports(discovery))
        })
    };
    let all =
        (0..arguments.null_cohorts).into_par_iter().map(replicate).collect::<Outcome<Vec<_>>>()?;
    println!(
        "| {KANG} | {} | {} |",
        rate(all.iter().map(|one| one[0])),
        rate(all.iter().map(|one| one[1]))
    );
    Ok(())
}
