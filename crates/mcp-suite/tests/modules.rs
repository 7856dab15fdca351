//! The default method for cohorts: modules from sample sums, matched between types, with a test of every gene.

mod common;

use std::sync::atomic::{AtomicUsize, Ordering};

use common::{codes, dense, fit, rebuilt, samples, simulate};
use mcp_suite::{
    Cells, Factor, Seed,
    core::{Block, Expression, rand::RngExt, stats},
    dialogue::{self, Fit, Note, Settings},
    expr::{
        Cohort, Design, pseudobulk,
        simulate::{Planting, Rough, Simulated},
    },
};

fn rough(change: impl FnOnce(&mut Rough)) -> Simulated {
    let mut design = Rough::default();
    (design.cells, design.genes, design.program_genes) = (25, 800, 50);
    change(&mut design);
    design.run().unwrap()
}

fn signature<'a>(fit: &'a Fit, cell_type: &str) -> Vec<&'a str> {
    fit.programs()[0].genes(cell_type).unwrap().iter().map(|gene| gene.name.as_str()).collect()
}

fn sums(cells: &Cells<'_>) -> Cells<'static> {
    pseudobulk(&Cohort::new(cells, &Design::default()).unwrap()).unwrap()
}

#[test]
fn overlapping_modules_give_the_planted_genes_with_their_effects_and_honest_p_values() {
    let simulated = rough(|_| {});
    let fit = fit(&simulated.cells, |_| {});
    let (mut found, mut wrong, mut null_calls, mut estimates, mut loadings) =
        (0, 0, Vec::new(), Vec::new(), Vec::new());
    for (cell_type, planted) in &simulated.truth[0].genes {
        let all = fit.all_genes("MCP1", cell_type).unwrap();
        assert!(all.len() > 700 && all.is_sorted_by(|a, b| a.p_value <= b.p_value));
        assert_eq!(
            all.iter().filter(|gene| gene.in_signature).count(),
            signature(&fit, cell_type).len()
        );
        for gene in all {
            match planted.get(gene.gene) {
                Some(&loading) => {
                    found += usize::from(gene.in_signature);
                    estimates.push(gene.effect);
                    loadings.push(loading);
                }
                None => {
                    wrong += usize::from(gene.in_signature);
                    null_calls.push(f64::from(gene.p_value < 0.05));
                }
            }
        }
    }
    assert!(found >= 105 && wrong <= found / 8, "{found} true and {wrong} false of 150");
    assert!((0.02..0.07).contains(&stats::mean(&null_calls)));
    let size = stats::mean_and_sd(&estimates).1 / stats::mean_and_sd(&loadings).1;
    assert!(
        stats::pearson(&estimates, &loadings).abs() > 0.95 && (0.7..1.3).contains(&size),
        "{size}"
    );
}

#[test]
fn a_signature_has_no_cap() {
    let simulated = rough(|design| {
        (design.genes, design.program_genes, design.loading, design.depth) =
            (4000, 600, 0.5, 8000.0)
    });
    let fit = fit(&simulated.cells, |settings| settings.resamples = 0);
    let genes = fit.programs()[0].genes("type1").unwrap();
    assert!(genes.iter().filter(|gene| gene.direction == dialogue::Direction::Up).count() > 250);
}

#[test]
fn cells_and_their_sums_give_the_same_programs() {
    let cells = simulate(|design| design.samples_per_donor = 2).cells;
    let (of_cells, of_sums) = (fit(&cells, |_| {}), fit(&sums(&cells), |_| {}));
    assert!(of_sums.to_string().contains(r#"weighted by depth and column "n_cells""#));
    assert_eq!(of_cells.candidates(), of_sums.candidates());
    for cell_type in ["type1", "type2", "type3"] {
        assert_eq!(signature(&of_cells, cell_type), signature(&of_sums, cell_type));
        let [a, b] =
            [&of_cells, &of_sums].map(|fit| fit.scores().unit_means("MCP1", cell_type).unwrap());
        assert!(stats::pearson(&a, &b) > 0.95);
    }
}

#[test]
fn sorted_bulk_needs_no_cell_counts_and_may_be_logarithms() {
    let simulated = simulate(|_| {});
    let sums = sums(&simulated.cells);
    let mut columns = sums.annotations().clone();
    columns.remove("n_cells");
    let counts = dense(&sums);
    let log_cpm = |row: &Vec<f32>| {
        Vec::from_iter(row.iter().map(|count| (1.0 + 1e6 * count / row.iter().sum::<f32>()).log2()))
    };
    for rows in [counts.clone(), counts.iter().map(log_cpm).collect()] {
        let bulk = Cells::new(
            mcp_suite::Matrix::dense(rows.len(), rows[0].len(), rows.concat()).unwrap(),
            sums.genes(),
        )
        .unwrap();
        let fit = fit(&bulk.with_annotations(columns.clone()).unwrap(), |_| {});
        let follows = |cell_type| {
            stats::pearson(
                &fit.scores().unit_means("MCP1", cell_type).unwrap(),
                &simulated.truth[0].activity,
            )
            .abs()
        };
        assert!(stats::mean(&["type1", "type2", "type3"].map(follows)) > 0.8, "{fit}");
    }
    let damaged = sums.clone().with_column("n_cells", vec![f64::NAN; sums.len()]).unwrap();
    assert!(
        dialogue::fit(&damaged, &Settings::default()).unwrap_err().to_string().contains("n_cells")
    );
}

#[test]
fn one_bad_sample_is_named_and_makes_no_program() {
    let mut reported = 0;
    for seed in 0..8 {
        let cells = rough(|design| {
            (design.program_genes, design.bad_sample, design.seed) = (0, 1.0, Seed(seed))
        })
        .cells;
        let fit = fit(&cells, |_| {});
        assert!(
            fit.notes().contains(&Note::OutlyingSamples { samples: vec!["sample01".into()] }),
            "{fit}"
        );
        reported += fit.programs().len();
    }
    assert!(reported <= 1);
}

#[test]
fn the_seed_changes_neither_a_verdict_nor_the_cross_validation() {
    let cells = simulate(|_| {}).cells;
    let first = fit(&cells, |settings| settings.programs = 2);
    // The level is put close to the second candidate's p-value, where 999 permutations cannot decide.
    let p_value =
        fit(&cells, |settings| (settings.programs, settings.permutations) = (2, Some(50_000)))
            .candidates()[1]
            .p_value;
    let (alpha, mut most) = (p_value - 0.015, 0);
    for seed in 1..5 {
        let fit = fit(&cells, |settings| {
            (settings.programs, settings.alpha, settings.seed) = (2, Some(alpha), Seed(seed))
        });
        assert_eq!(fit.programs().len(), 1, "{fit}");
        most = most.max(fit.candidates()[1].null_statistics.len());
        assert_eq!(
            fit.programs()[0].held_out_correlation,
            first.programs()[0].held_out_correlation
        );
    }
    assert!(most > 999);
}

#[test]
fn cross_validation_foretells_the_scores_of_new_samples() {
    let cells = rough(|design| design.samples = 90).cells;
    let fit = fit(&cells, |settings| {
        settings.held_out = (31..=90).map(|sample| format!("sample{sample}")).collect()
    });
    let unseen = fit.apply_to_unseen(&cells).unwrap();
    let [a, b, c] =
        ["type1", "type2", "type3"].map(|cell_type| unseen.unit_means("MCP1", cell_type).unwrap());
    let delivered =
        (stats::pearson(&a, &b) + stats::pearson(&a, &c) + stats::pearson(&b, &c)) / 3.0;
    assert!(
        (fit.programs()[0].held_out_correlation.unwrap() - delivered).abs() < 0.12,
        "{delivered} {fit}"
    );
}

#[test]
fn candidates_can_be_inspected_and_the_cap_is_said() {
    let simulated = simulate(|_| {});
    assert!(fit(&simulated.cells, |_| {}).notes().contains(&Note::CapReached { programs: 1 }));
    let fit = fit(&simulated.cells, |settings| settings.programs = 2);
    assert!(fit.programs().len() == 1 && !fit.to_string().contains("raise `programs`"));
    assert!(fit.candidates()[1].leading_genes.len() >= 2);
    for (cell_type, genes) in &fit.candidates()[0].leading_genes {
        assert!(genes.iter().all(|gene| simulated.truth[0].genes[cell_type].contains_key(gene)));
    }
}

#[test]
fn another_types_markers_stay_out_of_a_signature() {
    let simulated = simulate(|_| {});
    let (cells, activity) = (&simulated.cells, &simulated.truth[0].activity);
    let (mut rows, rng) = (dense(cells), &mut Seed(3).rng());
    // The program induces ten markers of the first type, of which the others catch a fiftieth.
    for ((row, sample), cell_type) in
        rows.iter_mut().zip(samples(cells)).zip(codes(cells, "cell_type"))
    {
        let mean = 8.0 * (0.7 * activity[sample]).exp() * if cell_type == 0 { 1.0 } else { 0.02 };
        row.extend(
            (0..10)
                .map(|_| (2.0 * mean * rng.random::<f64>() + rng.random::<f64>()).floor() as f32),
        );
    }
    let genes =
        cells.genes().iter().cloned().chain((0..10).map(|at| format!("marker{at}"))).collect();
    let fit = fit(&rebuilt(cells, &rows, genes), |_| {});
    let markers = |cell_type| {
        signature(&fit, cell_type).iter().filter(|gene| gene.starts_with("marker")).count()
    };
    assert_eq!([markers("type1"), markers("type2"), markers("type3")], [10, 0, 0], "{fit}");
    assert!(
        fit.all_genes("MCP1", "type2")
            .unwrap()
            .iter()
            .any(|gene| gene.is_ambient && gene.gene.starts_with("marker"))
    );
    assert!(
        fit.programs()[0].flags.is_empty() && fit.to_string().contains("were kept out of MCP1")
    );
}

#[test]
fn a_shift_between_subtypes_is_said_to_be_one() {
    let cells = simulate(|design| design.programs.clear()).cells;
    let (mut rows, rng) = (dense(&cells), &mut Seed(4).rng());
    let is_active: Vec<bool> = samples(&cells)
        .iter()
        .map(|&sample| rng.random_bool(0.1 + 0.8 * sample as f64 / 29.0))
        .collect();
    for (row, &is_active) in rows.iter_mut().zip(&is_active) {
        row.extend((0..15).map(|_| rng.random_range(0..if is_active { 12 } else { 2 }) as f32));
    }
    let cells = rebuilt(
        &cells,
        &rows,
        cells.genes().iter().cloned().chain((0..15).map(|at| format!("state{at}"))).collect(),
    );
    let shifts = |labels: Vec<bool>| {
        let labelled = cells
            .clone()
            .with_column("cell_subtype", Factor::from_labels(labels.iter().map(bool::to_string)))
            .unwrap();
        fit(&labelled, |_| {})
            .notes()
            .iter()
            .filter(|note| matches!(note, Note::SubtypeShift { .. }))
            .count()
    };
    assert_eq!(
        [shifts(is_active.clone()), shifts(is_active.iter().map(|_| rng.random()).collect())],
        [3, 0]
    );
}

#[test]
fn planting_hides_what_was_shared_and_puts_its_own_program_in() {
    let cells = simulate(|_| {}).cells;
    for cells in [sums(&cells), cells] {
        let cohort = Cohort::new(&cells, &Design::default()).unwrap();
        let mut planting = Planting::default();
        (planting.genes, planting.among) = (25, 120);
        let planted = planting.run(&cohort).unwrap();
        let found = fit(&planted.cells, |settings| settings.programs = 2);
        let genes = signature(&found, "type2");
        let hits = genes
            .iter()
            .filter(|&&gene| planted.truth[0].genes["type2"].contains_key(gene))
            .count();
        assert!(found.programs().len() == 1 && hits >= 20 && genes.len() <= hits + 4, "{found}");
    }
}

/// Counts the cells that are read, and gives them a few at a time.
#[derive(Debug)]
struct Counted<'a>(&'a dyn Expression, &'a AtomicUsize);

impl Expression for Counted<'_> {
    fn cells(&self) -> usize {
        self.0.cells()
    }

    fn genes(&self) -> usize {
        self.0.genes()
    }

    fn cells_per_block(&self) -> usize {
        37
    }

    fn block(&self, cells: std::ops::Range<usize>) -> Result<Block<'_>, mcp_suite::core::Error> {
        self.1.fetch_add(cells.len(), Ordering::Relaxed);
        self.0.block(cells)
    }
}

#[test]
fn counts_are_read_three_times_up_to_the_report_and_the_size_of_blocks_changes_nothing() {
    let (cells, read) = (rough(|_| {}).cells, AtomicUsize::new(0));
    let counted = Cells::new(Counted(cells.expression(), &read), cells.genes()).unwrap();
    let counted = counted.with_annotations(cells.annotations().clone()).unwrap();
    let mut settings = Settings::default();
    settings.programs = 1;
    settings.cell_types = cells.annotations().factor("cell_type").unwrap().levels()[..2].to_vec();
    let pipeline = dialogue::Pipeline::new(&settings).unwrap();
    let found = pipeline.fit(&counted).unwrap();
    pipeline.results(&found, &counted).unwrap().report().unwrap();
    assert_eq!(read.load(Ordering::Relaxed), 3 * cells.len());
    assert_eq!(
        format!("{:?}", found.programs()),
        format!("{:?}", pipeline.fit(&cells).unwrap().programs())
    );
}

#[test]
fn many_covariates_that_are_regressed_out_first_give_the_tests_of_the_whole_model() {
    let cells = rough(|design| design.samples = 60).cells;
    let sites =
        Factor::from_labels(samples(&cells).iter().map(|sample| format!("site{}", sample % 15)));
    let cells = cells.with_column("site", sites).unwrap();
    let mut settings = Settings::default();
    (settings.programs, settings.covariates) = (1, vec!["site".into()]);
    let [absorbed, whole] = [12, 100].map(|most| {
        let mut rules = settings.rules().unwrap();
        rules.test.most_covariates = most;
        let fit = dialogue::Pipeline::new(&settings)
            .unwrap()
            .with_rules(rules)
            .unwrap()
            .fit(&cells)
            .unwrap();
        let tests = fit.programs()[0].parts[0].tested.iter().flat_map(|gene| &gene.partners);
        Vec::from_iter(tests.map(|test| stats::normal_tail_inverse(test.effect.p_value / 2.0)))
    });
    assert!(absorbed.len() > 30 && absorbed != whole);
    assert!(stats::pearson(&absorbed, &whole) > 0.97, "{}", stats::pearson(&absorbed, &whole));
    assert!((stats::mean(&absorbed) / stats::mean(&whole) - 1.0).abs() < 0.05);
}
