//! Ordinary studies whose design must be understood without help.

mod common;

use common::{codes, dense, fit, rebuilt, samples, simulate};
use mcp_suite::{
    Cells, Factor, Seed,
    core::{rand::RngExt, stats},
    dialogue::{self, Error, Fit, Flag, Note, Pipeline, Settings},
    expr::{Batching, Cohort, Design, Quality, Reading, Scale, Understanding},
};

fn renamed(cells: &Cells<'_>, old: &str, new: &str) -> Cells<'static> {
    let mut columns = cells.annotations().clone();
    columns.insert(new, columns.column(old).unwrap().clone()).unwrap();
    columns.remove(old);
    let matrix = mcp_suite::Matrix::dense(cells.len(), cells.genes().len(), dense(cells).concat());
    Cells::new(matrix.unwrap(), cells.genes()).unwrap().with_annotations(columns).unwrap()
}

fn understood(
    cells: &Cells<'_>,
    change: impl FnOnce(&mut Design),
) -> Result<Understanding, String> {
    let mut design = Design::default();
    change(&mut design);
    let cohort = Cohort::new(cells, &design).map_err(|error| error.to_string())?;
    Ok(cohort.understanding().clone())
}

fn by_sample<T>(cells: &Cells<'_>, value: impl Fn(usize) -> T) -> Vec<T> {
    samples(cells).into_iter().map(value).collect()
}

fn transformed(cells: &Cells<'_>, change: impl Fn(f32, f32) -> f32) -> Cells<'static> {
    let mut rows = dense(cells);
    for row in &mut rows {
        let total = row.iter().sum();
        row.iter_mut().for_each(|value| *value = change(*value, total));
    }
    rebuilt(cells, &rows, cells.genes().to_vec())
}

fn z_scored(cells: &Cells<'_>) -> Cells<'static> {
    let mut rows = dense(&transformed(cells, |value, total| (1e4 * value / total).ln_1p()));
    for gene in 0..cells.genes().len() {
        let mut values: Vec<f64> = rows.iter().map(|row| row[gene].into()).collect();
        stats::standardise(&mut values);
        rows.iter_mut().zip(values).for_each(|(row, value)| row[gene] = value as f32);
    }
    rebuilt(cells, &rows, cells.genes().to_vec())
}

fn overall_p(fit: &Fit, cells: &Cells<'_>, phenotype: &str) -> f64 {
    let all = fit.associations(fit.scores(), cells, phenotype).unwrap();
    all.last().unwrap().test.unwrap().p_value
}

#[test]
fn donors_and_samples_are_found_under_their_usual_names() {
    let cells = simulate(|design| design.samples_per_donor = 3).cells;
    let expected = fit(&cells, |_| {}).candidates().to_vec();
    assert_ne!(fit(&cells, |settings| settings.donor = Some(String::new())).candidates(), expected);
    for (old, new) in [
        ("donor", "donor_id"),
        ("donor", "PatientID"),
        ("sample", "Sample Name"),
        ("sample", "orig.ident"),
    ] {
        let fit = fit(&renamed(&cells, old, new), |_| {});
        assert!(
            fit.candidates() == expected && fit.to_string().contains(&format!("column {new:?}")),
            "{new}"
        );
    }

    let alike =
        Factor::from_labels(codes(&cells, "donor").iter().map(|donor| format!("p{}", 99 - donor)));
    assert!(understood(&cells.clone().with_column("patient", alike).unwrap(), |_| {}).is_ok());
    let both = cells
        .clone()
        .with_column("patient", by_sample(&cells, |sample| (sample / 5) as f64))
        .unwrap();
    assert!(
        understood(&both, |_| {})
            .unwrap_err()
            .contains(r#""donor" and "patient" could each name the donor"#)
    );
    let chosen = understood(&both, |design| {
        design.donor = mcp_suite::core::ColumnChoice::Named("patient".into())
    })
    .unwrap();
    assert_eq!(chosen.donors.unwrap().groups, 6);
}

#[test]
fn a_batch_is_no_program_whether_it_is_declared_or_found() {
    let cells = simulate(|design| (design.batches, design.programs) = (6, Vec::new())).cells;
    assert_eq!(fit(&cells, |settings| settings.batch = Some(String::new())).programs().len(), 1);
    let found = fit(&cells, |_| {});
    let says_what_went = |note: &Note| matches!(note, Note::BatchVariation { share, by_chance, cell_types } if *share > 2.0 * by_chance && cell_types.len() == 3);
    assert!(found.programs().is_empty() && found.notes().iter().any(says_what_went), "{found}");

    let numbers: Vec<f64> =
        codes(&cells, "batch").into_iter().map(|batch| batch as f64 + 1.0).collect();
    let numbered = renamed(&cells, "batch", "chip").with_column("chip", numbers).unwrap();
    assert!(
        fit(&numbered, |settings| settings.covariates = vec!["chip".into()]).programs().is_empty()
    );
    let linear = fit(&numbered, |settings| {
        (settings.covariates, settings.numbers) = (vec!["chip".into()], vec!["chip".into()])
    });
    assert_eq!(linear.programs().len(), 1);

    let one_each =
        cells.clone().with_column("batch", by_sample(&cells, |sample| sample as f64)).unwrap();
    assert!(matches!(understood(&one_each, |_| {}).unwrap().batches, Batching::TooFine(_)));
}

#[test]
fn a_program_that_is_both_batch_and_phenotype_is_kept_and_flagged() {
    let simulated = simulate(|_| {});
    let is_case = |sample: usize| simulated.truth[0].activity[sample] > 0.0;
    let cells = &simulated.cells;
    let classes = Factor::from_labels(by_sample(cells, |sample| is_case(sample).to_string()));
    let batches = Factor::from_labels(by_sample(cells, |sample| {
        format!("{}{}", is_case(sample), sample % 2)
    }));
    let cells =
        cells.clone().with_column("case", classes).unwrap().with_column("batch", batches).unwrap();
    let kept = fit(&cells, |settings| settings.phenotype = Some("case".into()));
    assert_eq!(kept.programs()[0].flags, [Flag::Batch], "{kept}");
    assert!(
        overall_p(&kept, &cells, "case") < 1e-4
            && kept.to_string().contains("cannot be told apart")
    );
}

#[test]
fn few_whole_numbers_are_classes_in_their_own_order() {
    let simulated = simulate(|_| {});
    let (cells, ranks) = (&simulated.cells, stats::ranks(&simulated.truth[0].activity));
    let third = |sample: usize| (ranks[sample] as usize - 1) / 10;
    let stages = ["mild", "moderate", "critical"].map(String::from);
    let ordered =
        Factor::from_labels(by_sample(cells, |sample| &stages[third(sample)])).with_order(&stages);
    let scores = by_sample(cells, |sample| {
        if sample == 3 { "pending".into() } else { simulated.truth[0].activity[sample].to_string() }
    });
    let cells = cells
        .clone()
        .with_column("code", by_sample(cells, |sample| [10.0, 2.0, 18.0][third(sample)]))
        .unwrap();
    let cells = cells
        .with_column("stage", ordered)
        .unwrap()
        .with_column("score", Factor::from_labels(scores))
        .unwrap();

    let usual = fit(&cells, |_| {});
    let overall =
        |name: &str| usual.associations(usual.scores(), &cells, name).unwrap().pop().unwrap();
    let terms =
        |name: &str| overall(name).effects.into_iter().map(|(term, _)| term).collect::<Vec<_>>();
    assert_eq!(terms("code"), ["code[10]", "code[18]"]);
    assert_eq!(terms("stage"), ["stage[moderate]", "stage[critical]"]);
    assert_eq!(overall("stage").reference.unwrap(), "mild");
    assert!(terms("score") == ["score"] && overall("score").cells < cells.len());
    assert!(overall_p(&usual, &cells, "code") < 1e-6 && overall_p(&usual, &cells, "score") < 1e-6);
    let linear = fit(&cells, |settings| settings.numbers = vec!["code".into()]);
    assert!(overall_p(&linear, &cells, "code") > 1e-3);

    let ages =
        cells.clone().with_column("age", by_sample(&cells, |sample| 30.0 + sample as f64)).unwrap();
    let reading = |change: fn(&mut Design)| {
        understood(&ages, |design| {
            design.phenotype = Some("age".into());
            change(design);
        })
    };
    assert_eq!(reading(|_| {}).unwrap().phenotype.unwrap().1, Reading::Number);
    assert!(matches!(
        reading(|design| design.classes = vec!["age".into()]).unwrap().phenotype.unwrap().1,
        Reading::Classes { count: 30, .. }
    ));
}

#[test]
fn quality_is_a_real_measure_or_is_said_to_be_none() {
    let counts = simulate(|design| (design.programs, design.depth) = (Vec::new(), 150.0)).cells;
    let totals: Vec<f64> =
        dense(&counts).iter().map(|row| row.iter().sum::<f32>().into()).collect();
    let scaled = z_scored(&counts);
    let quality = |cells: &Cells<'_>| understood(cells, |_| {}).unwrap().quality;
    assert_eq!(quality(&scaled), Quality::MeanValue);
    assert_eq!(
        quality(&scaled.clone().with_raw_detected(totals.clone()).unwrap()),
        Quality::RawDetected
    );
    let with_totals = scaled.clone().with_column("nCount_RNA", totals).unwrap();
    assert_eq!(quality(&with_totals), Quality::Depth("nCount_RNA".into()));
    assert!(fit(&with_totals, |_| {}).programs().is_empty());

    let flat = scaled.with_column("flat", vec![1.0; counts.len()]).unwrap();
    let unadjusted = fit(&flat, |settings| settings.quality = Some("flat".into()));
    assert!(unadjusted.to_string().contains("Cell quality: not adjusted"));
    assert!(unadjusted.programs()[0].parts.iter().all(|part| part.contamination.is_nan()));
}

#[test]
fn low_fractional_counts_are_not_logs() {
    let counts = simulate(|design| design.depth = 60.0).cells;
    let scale = |change: fn(f32, f32) -> f32| {
        Cohort::new(&transformed(&counts, change), &Design::default()).unwrap().scale()
    };
    assert_eq!(
        scale(|value, total| (value * (0.8 + 0.02 * (total % 9.0))).min(45.0)),
        Scale::Counts
    );
    assert_eq!(scale(|value, _| value.ln_1p()), Scale::AsGiven);
    assert_eq!(scale(|value, total| (60.0 * value / total).ln_1p()), Scale::AsGiven);
    assert_eq!(scale(|value, total| (1e6 * value / total + 1.0).log2()), Scale::AsGiven);
}

#[test]
fn unlabelled_cells_and_tiny_types_leave_the_programs_alone() {
    let cells = simulate(|_| {}).cells;
    let (types, sample_of) = (cells.annotations().factor("cell_type").unwrap(), samples(&cells));
    let is_first = |cell: usize| cell == 0 || sample_of[cell] != sample_of[cell - 1];
    let label = |cell: usize| match sample_of[cell] {
        0..3 if is_first(cell) => "",
        3..12 if is_first(cell) => "Doublet",
        12 if is_first(cell) => "nan",
        13..21 if is_first(cell) => "mast",
        _ => types.label(cell).unwrap(),
    };
    let cells = cells
        .clone()
        .with_column("cell_type", Factor::from_labels((0..cells.len()).map(label)))
        .unwrap();
    let all = fit(&cells, |_| {});
    let chosen = fit(&cells, |settings| settings.cell_types = types.levels().to_vec());
    assert_eq!(all.candidates(), chosen.candidates());
    let summary = all.to_string();
    assert!(summary.contains(r#"13 cells have no type or no sample, and were left out: 3 without a label, 9 labelled "Doublet""#));
    assert!(summary.contains(r#""mast" was left out: it has 8 cells"#), "{summary}");
    let named =
        understood(&cells, |design| design.cell_types = vec!["type1".into(), "Doublet".into()]);
    assert_eq!(named.unwrap().unassigned, [(String::new(), 3), ("nan".into(), 1)]);
}

#[test]
fn a_fit_converts_other_scales_or_refuses_them() {
    let counts = simulate(|_| {}).cells;
    let log2_cpm = transformed(&counts, |value, total| (1e6 * value / total + 1.0).log2());
    for (fitted, other) in [(&counts, &log2_cpm), (&log2_cpm, &counts)] {
        let fit = fit(fitted, |_| {});
        let (own, applied) = (fit.scores().program("MCP1").unwrap(), fit.apply(other).unwrap());
        let errors: Vec<f64> =
            own.iter().zip(applied.program("MCP1").unwrap()).map(|(a, b)| (a - b).abs()).collect();
        assert!(stats::mean(&errors) < 0.05 * stats::mean_and_sd(own).1);
        assert!(matches!(applied.notes()[0], Note::Converted { .. }));
        assert!(matches!(fit.apply(&z_scored(&counts)), Err(Error::OtherScale { .. })));
    }
}

#[test]
fn one_tiny_value_makes_no_gene_constant() {
    let narrow = transformed(&simulate(|_| {}).cells, |value, total| {
        9.0 + 0.05 * (1e4 * value / total).ln_1p()
    });
    let mut rows = dense(&narrow);
    rows[0][0] = 1e-6;
    let genes = |cells: &Cells<'_>| {
        let fit = fit(cells, |settings| {
            settings.cell_types = vec!["type1".into(), "type2".into(), "type3".into()]
        });
        let mut names: Vec<String> = fit.programs()[0]
            .parts
            .iter()
            .flat_map(|part| part.signature())
            .map(|gene| gene.name.clone())
            .collect();
        names.sort();
        (
            names,
            fit.notes()
                .iter()
                .filter(|note| matches!(note, Note::ConstantGenes { .. }))
                .cloned()
                .collect::<Vec<_>>(),
        )
    };
    let ((found, constant), (expected, truly_constant)) =
        (genes(&rebuilt(&narrow, &rows, narrow.genes().to_vec())), genes(&narrow));
    assert_eq!(constant, truly_constant);
    assert!(
        expected.len() > 40
            && found.iter().filter(|gene| expected.contains(gene)).count() + 3 >= expected.len()
    );
}

#[test]
fn thousands_of_donors_with_two_samples_run() {
    let cells = simulate(|design| {
        (design.samples, design.cells, design.cell_types) = (5200, 41_600, 2);
        (design.genes, design.factor_genes) = (45, 5);
    })
    .cells;
    let rng = &mut Seed(1).rng();
    let ages: Vec<f64> = (0..2600).map(|_| rng.random()).collect();
    let cells = cells
        .clone()
        .with_column("donor", by_sample(&cells, |sample| (sample / 2) as f64))
        .unwrap();
    let cells =
        cells.clone().with_column("age", by_sample(&cells, |sample| ages[sample / 2])).unwrap();
    let fit = fit(&cells, |settings| (settings.permutations, settings.resamples) = (Some(19), 0));
    assert!(overall_p(&fit, &cells, "age") > 0.001);
}

#[test]
fn what_would_fail_after_the_fit_fails_before_it() {
    let mut design = mcp_suite::expr::simulate::Simulation::tissue();
    (design.cells, design.genes, design.factor_genes) = (3000, 90, 10);
    let cells = design.run().unwrap().cells;
    let slides =
        Factor::from_labels((0..cells.len()).map(|cell| if cell < 5 { "scrap" } else { "whole" }));
    let cells = cells
        .clone()
        .with_column("sample", slides)
        .unwrap()
        .with_column("empty", vec![f64::NAN; cells.len()])
        .unwrap();
    let refusal = |settings: &str| {
        Pipeline::new(&toml::from_str(settings).unwrap())
            .unwrap()
            .cohort(&cells)
            .unwrap_err()
            .to_string()
    };
    assert!(
        refusal("held_out = ['scrap']\nniches.diameter = 100")
            .starts_with("in the samples of `held_out`")
    );
    assert!(refusal("phenotype = 'empty'").starts_with(r#"column "empty" is missing"#));
}

#[test]
fn results_and_figures_refuse_another_slide() {
    let slide = |seed: u64| {
        let mut design = mcp_suite::expr::simulate::Simulation::tissue();
        (design.samples, design.cells, design.genes, design.factor_genes, design.seed) =
            (1, 6000, 180, 20, Seed(seed));
        design.run().unwrap().cells
    };
    let (cells, other) = (slide(0), slide(1));
    let settings: Settings = toml::from_str("programs = 1\nniches.diameter = 100").unwrap();
    let pipeline = Pipeline::new(&settings).unwrap();
    let fit = pipeline.fit(&cells).unwrap();
    let (own, moved) = (cells.embedding("spatial").unwrap(), other.embedding("spatial").unwrap());
    assert!(
        pipeline.results(&fit, &cells).is_ok()
            && dialogue::figures::maps(&fit, &fit.programs()[0], own).is_ok()
    );
    assert!(matches!(pipeline.results(&fit, &other), Err(Error::NotFitted { .. })));
    assert!(matches!(
        dialogue::figures::maps(&fit, &fit.programs()[0], moved),
        Err(Error::NotFitted { .. })
    ));
    let short = vec![1.0; 10].into();
    assert!(matches!(
        dialogue::figures::phenotype(&fit, &fit.programs()[0], "age", &short),
        Err(Error::NotFitted { .. })
    ));
}

#[test]
fn types_without_markers_do_not_contaminate_each_other() {
    use mcp_suite::{Factor, Matrix, Seed, core::rand::RngExt};
    let (mut rng, mut values) = (Seed(1).rng(), Vec::new());
    for cell in 0..480 {
        let activity = f32::sin((cell / 20) as f32) + 0.3;
        for gene in 0..50 {
            let effect = if gene / 12 == cell % 2 { 0.1 * activity } else { 0.0 };
            values.push(9.0 + effect + 0.15 * rng.random::<f32>());
        }
    }
    let labels =
        |of: fn(usize) -> usize| Factor::from_labels((0..480).map(|cell| format!("x{}", of(cell))));
    let cells =
        Cells::new(Matrix::dense(480, 50, values).unwrap(), (0..50).map(|gene| format!("G{gene}")))
            .and_then(|cells| cells.with_column("cell_type", labels(|cell| cell % 2)))
            .and_then(|cells| cells.with_column("sample", labels(|cell| cell / 20)))
            .unwrap();
    assert_eq!(fit(&cells, |_| {}).programs()[0].flags, []);
}
