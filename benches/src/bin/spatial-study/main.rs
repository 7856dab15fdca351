//! Error rates and power of DIALOGUE in niches on simulated tissues, and its validation on MERFISH.

mod edits;
mod merfish;

use clap::Parser;
use mcp_benches::{Outcome, rate};
use mcp_suite::{
    Cells, Factor, Seed,
    core::stats::{mean, pearson},
    dialogue::{Fit, NicheSettings, Pipeline, Settings},
    expr::simulate::{Simulated, Simulation},
    pmd::Permutation,
};
use rayon::prelude::*;

/// Unrelated phenotypes per tissue.
const PHENOTYPES: usize = 10;

#[derive(Parser)]
struct Arguments {
    /// The rows to run, by the start of their names; all if none is given
    rows: Vec<String>,
    /// Tissues per design without a program
    #[arg(long, default_value_t = 300)]
    null_tissues: usize,
    /// Tissues per other design
    #[arg(long, default_value_t = 40)]
    tissues: usize,
    /// The table `[niches]` of the settings
    #[arg(long, default_value = "diameter = 75")]
    niches: String,
    /// Shuffles the niches freely, as the paper does
    #[arg(long)]
    shuffle: bool,
    /// Gives every design a panel of 240 genes, which is quicker
    #[arg(long)]
    panel: bool,
    /// The root of all seeds. Defaults were chosen on 1; the documentation reports 2027
    #[arg(long, default_value_t = 2027)]
    seed: u64,
}

type Change = fn(&mut Simulation);
type Edit = fn(Cells<'static>, Seed) -> Outcome<Cells<'static>>;

fn panel(design: &mut Simulation) {
    (design.genes, design.factor_genes, design.depth) = (240, 20, 600.0);
}

fn one_slide(design: &mut Simulation) {
    (design.samples, design.cells) = (1, 6000);
}

impl Arguments {
    fn wants(&self, row: &str) -> bool {
        mcp_benches::wants(&self.rows, row)
    }

    /// Fits and measures `count` tissues, with one candidate more than they have programs.
    fn run<T: Send>(
        &self,
        row: &str,
        count: usize,
        (change, edit): (impl Fn(&mut Simulation) + Sync, Edit),
        measure: impl Fn(&Simulated, &Fit, Seed) -> Outcome<T> + Sync,
    ) -> Outcome<Vec<T>> {
        let tissue = |index| {
            let mut design = Simulation::tissue();
            change(&mut design);
            if self.panel {
                panel(&mut design);
            }
            design.seed = Seed(self.seed).named(row).nth(index);
            let mut simulated = design.run()?;
            simulated.cells = edit(simulated.cells, design.seed.named("edit"))?;
            let mut settings = Settings::default();
            settings.niches = Some(toml::from_str::<NicheSettings>(&self.niches)?);
            (settings.programs, settings.resamples, settings.seed) =
                (design.programs.len() + 1, 0, design.seed.named("fit"));
            let mut pipeline = Pipeline::new(&settings)?;
            if self.shuffle {
                pipeline = pipeline.with_null_model(&Permutation);
            }
            measure(&simulated, &pipeline.fit(&simulated.cells)?, design.seed)
        };
        (0..count).into_par_iter().with_max_len(1).map(tissue).collect()
    }
}

fn nulls(arguments: &Arguments) -> Outcome {
    let patchy: Change = |design| {
        design.batches = 3;
        design.slides.iter_mut().for_each(|slides| slides.segregation = 1.0);
    };
    let broad: Change = |design| {
        one_slide(design);
        design.slides.iter_mut().for_each(|slides| slides.length_scale = 400.0);
    };
    let many: Change = |design| {
        panel(design);
        design.cell_types = 20;
    };
    let designs: [(&str, Change, Edit); _] = [
        ("null: own fields", |_| {}, edits::none),
        ("null: slide effects, patchy types", patchy, edits::none),
        ("null: one slide, fields of 400", broad, edits::none),
        ("null: a far-off cell", panel, edits::far_off_cell),
        ("null: three pieces on one slide", panel, edits::one_slide),
        ("null: 20 types, 7 of them rare", many, edits::rare_types),
        ("spill-over", panel, edits::spill_over),
    ];
    println!("| Tissues | A program | An unflagged one |\n| --- | --- | --- |");
    for (row, change, edit) in designs.into_iter().filter(|(row, ..)| arguments.wants(row)) {
        let without_program = |design: &mut Simulation| {
            design.programs.clear();
            change(design);
        };
        let count = if row == "spill-over" { arguments.tissues } else { arguments.null_tissues };
        let all = arguments.run(row, count, (without_program, edit), |_, fit, _| {
            Ok(fit.programs().first().map(|program| program.flags.is_empty()))
        })?;
        println!(
            "| {row} | {} | {} |",
            rate(all.iter().map(Option::is_some)),
            rate(all.iter().map(|one| *one == Some(true)))
        );
    }
    Ok(())
}

/// What was found in one tissue.
#[derive(Default)]
struct Found {
    reported: usize,
    /// The correlation of the first program's cell scores with the planted field.
    correlation: f64,
    genes: f64,
    true_genes: f64,
    f1: f64,
    /// Whether each unrelated smooth phenotype is significant.
    phenotypes: Vec<bool>,
}

fn measure(simulated: &Simulated, fit: &Fit, seed: Seed) -> Outcome<Found> {
    let mut found = Found { reported: fit.programs().len(), ..Found::default() };
    let (truth, Some(first)) = (&simulated.truth[0], fit.programs().first()) else {
        return Ok(found);
    };
    let pairs = fit.scores().program(&first.name)?.iter().zip(&truth.activity);
    let (scores, field): (Vec<f64>, Vec<f64>) = pairs.filter(|(score, _)| !score.is_nan()).unzip();
    found.correlation = pearson(&scores, &field).abs();
    for part in &first.parts {
        found.genes += part.signature().count() as f64;
        found.true_genes += part
            .signature()
            .filter(|gene| truth.genes[&part.cell_type].contains_key(&gene.name))
            .count() as f64;
    }
    found.f1 = 2.0 * found.true_genes
        / (found.genes + truth.genes.values().map(|genes| genes.len() as f64).sum::<f64>());
    for draw in 0..PHENOTYPES {
        let zones =
            Factor::from_labels(edits::zones(&simulated.cells, seed.named("zones").nth(draw))?);
        let tests = fit.associations(
            fit.scores(),
            &simulated.cells.clone().with_column("zone", zones)?,
            "zone",
        )?;
        let overall = tests.iter().find(|one| one.cell_type.is_none()).and_then(|one| one.test);
        found.phenotypes.extend(overall.map(|test| test.p_value <= 0.05));
    }
    Ok(found)
}

fn shared(arguments: &Arguments) -> Outcome {
    let designs: [(&str, Change); _] = [
        ("shared: three slides", |_| {}),
        ("shared: overlapping modules, three slides", |design| design.overlapping = true),
        ("shared: overlapping modules, one slide", |design| {
            one_slide(design);
            design.overlapping = true;
        }),
    ];
    println!(
        "\n| A shared field | Found | A second program | Gene F1 | False genes | Unrelated phenotypes that are significant |\n| --- | --- | --- | --- | --- | --- |"
    );
    for (row, change) in designs.into_iter().filter(|(row, _)| arguments.wants(row)) {
        let all = arguments.run(row, arguments.tissues, (change, edits::none), measure)?;
        let average = |value: fn(&Found) -> f64| mean(&Vec::from_iter(all.iter().map(value)));
        // A cell's own noise keeps its score's correlation with the field under 0.8.
        println!(
            "| {row} | {} | {} | {:.2} | {:.1}% | {} |",
            rate(all.iter().map(|one| one.correlation >= 0.6)),
            rate(all.iter().map(|one| one.reported > 1)),
            average(|one| one.f1),
            100.0 * (1.0 - average(|one| one.true_genes) / average(|one| one.genes)),
            rate(all.iter().flat_map(|one| one.phenotypes.iter().copied())),
        );
    }
    Ok(())
}

fn main() -> Outcome {
    let arguments = Arguments::parse();
    nulls(&arguments)?;
    shared(&arguments)?;
    if arguments.wants("merfish") {
        merfish::held_out_animal(&["animal1_bregma-0.09"])?;
        merfish::dissociated()?;
    }
    Ok(())
}
