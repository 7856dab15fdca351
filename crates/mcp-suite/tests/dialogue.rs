//! The situations in which users of other DIALOGUE tools get stuck.

use mcp_suite::{
    Cells, Factor, Matrix, Seed,
    core::{
        rand::{RngExt, seq::SliceRandom},
        stats::pearson,
    },
    dialogue::{self, Error, FeatureKind, Fit, Note, Settings},
    expr::{Scale, simulate::Simulation},
    nalgebra::DMatrix,
};

/// A cohort that is easy to edit.
#[derive(Clone)]
struct Editable {
    cells: Vec<Cell>,
    genes: Vec<String>,
}

#[derive(Clone)]
struct Cell {
    name: String,
    cell_type: String,
    sample: String,
    values: Vec<f32>,
}

impl Editable {
    fn of(design: &Simulation) -> Self {
        let source = design.run().unwrap().cells;
        let [types, samples] =
            ["cell_type", "sample"].map(|name| source.annotations().factor(name).unwrap());
        let cell = |row: usize| Cell {
            name: source.names()[row].clone(),
            cell_type: types.label(row).unwrap().into(),
            sample: samples.label(row).unwrap().into(),
            values: vec![0.0; source.genes().len()],
        };
        let mut cells: Vec<Cell> = (0..source.len()).map(cell).collect();
        source
            .expression()
            .block(0..source.len())
            .unwrap()
            .for_each(Some, |row, gene, value| cells[row].values[gene] = value);
        Self { cells, genes: source.genes().to_vec() }
    }

    fn small() -> Self {
        Self::of(&Simulation::small())
    }

    fn edit(mut self, change: impl FnMut(&mut Cell)) -> Self {
        self.cells.iter_mut().for_each(change);
        self
    }

    fn keep(mut self, wanted: impl FnMut(&Cell) -> bool) -> Self {
        self.cells.retain(wanted);
        self
    }

    fn labelled(&self, matrix: Matrix<'static>) -> Cells<'static> {
        let cells = Cells::new(matrix, &self.genes)
            .unwrap()
            .with_names(self.cells.iter().map(|cell| &cell.name))
            .unwrap();
        let cells = cells
            .with_column(
                "cell_type",
                Factor::from_labels(self.cells.iter().map(|cell| &cell.cell_type)),
            )
            .unwrap();
        cells
            .with_column("sample", Factor::from_labels(self.cells.iter().map(|cell| &cell.sample)))
            .unwrap()
    }

    fn dense(&self) -> Cells<'static> {
        let values: Vec<f32> = self.cells.iter().flat_map(|cell| cell.values.clone()).collect();
        self.labelled(Matrix::dense(self.cells.len(), self.genes.len(), values).unwrap())
    }

    /// Sparse, with each line's indices in falling order.
    fn unsorted(&self, by_cell: bool) -> Cells<'static> {
        let (cells, genes) = (self.cells.len(), self.genes.len());
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for line in 0..if by_cell { cells } else { genes } {
            for index in (0..if by_cell { genes } else { cells }).rev() {
                let value = if by_cell {
                    self.cells[line].values[index]
                } else {
                    self.cells[index].values[line]
                };
                indices.extend((value != 0.0).then_some(index as u32));
                values.extend((value != 0.0).then_some(value));
            }
            offsets.push(values.len());
        }
        self.labelled(
            if by_cell { Matrix::csr } else { Matrix::csc }(cells, genes, offsets, indices, values)
                .unwrap(),
        )
    }

    fn fit(&self) -> Result<Fit, Error> {
        fit_with(&self.dense(), |_| {})
    }
}

fn fit_with(cells: &Cells<'_>, change: impl FnOnce(&mut Settings)) -> Result<Fit, Error> {
    let mut settings = Settings::default();
    settings.programs = 2;
    change(&mut settings);
    dialogue::fit(cells, &settings)
}

fn signature(fit: &Fit, cell_type: &str) -> Vec<String> {
    let mut genes: Vec<_> = fit.programs()[0]
        .genes(cell_type)
        .unwrap()
        .iter()
        .map(|gene| format!("{} {}", gene.name, gene.direction))
        .collect();
    genes.sort();
    genes
}

fn scores(fit: &Fit) -> &[f64] {
    fit.scores().program("MCP1").unwrap()
}

fn says(fit: &Fit, text: &str) -> bool {
    fit.notes().iter().any(|note| note.to_string().contains(text))
}

/// NaN differs from itself, so tables are compared as text.
fn text(fit: &Fit) -> String {
    format!("{:?}", fit.tables())
}

#[test]
fn the_planted_program_is_found() {
    let simulated = Simulation::small().run().unwrap();
    for features in [FeatureKind::RotatedPcs, FeatureKind::Pcs, FeatureKind::Genes] {
        let fit =
            fit_with(&simulated.cells, |settings| settings.features = Some(features)).unwrap();
        // This cohort has a second candidate at p = 0.03 by chance, which must not pass as sound.
        assert!(
            fit.programs()[0].flags.is_empty()
                && fit.programs()[1..].iter().all(|other| !other.flags.is_empty()),
            "{features:?}: {fit}"
        );
        for (cell_type, planted) in &simulated.truth[0].genes {
            let genes = fit.programs()[0].genes(cell_type).unwrap();
            let hits = genes.iter().filter(|gene| planted.contains_key(&gene.name)).count();
            assert!(
                hits >= 16 && 5 * hits >= 4 * genes.len(),
                "{hits} of {} in {cell_type}",
                genes.len()
            );
            let r = pearson(
                &fit.scores().unit_means("MCP1", cell_type).unwrap(),
                &simulated.truth[0].activity,
            );
            assert!(
                r.abs() > if features == FeatureKind::RotatedPcs { 0.8 } else { 0.75 },
                "{r} in {cell_type} with {features:?}"
            );
        }
    }
}

#[test]
fn too_few_samples_are_counted_and_the_costly_types_named() {
    let one = Editable::small().edit(|cell| cell.sample = "only".into()).fit().unwrap_err();
    assert_eq!(one.to_string(), "5 samples that share cell types are needed, but 1 were found");
    let rare = Editable::small()
        .keep(|cell| cell.cell_type != "type2" || cell.sample.as_str() <= "sample03");
    let published = fit_with(&rare.dense(), |settings| {
        (*settings, settings.filter_features) = (Settings::published(), false)
    })
    .unwrap_err();
    assert!(
        published.to_string().ends_with(r#"but 3 were found; "type2" is missing from 27"#),
        "{published}"
    );
    let pair = fit_with(&rare.dense(), |settings| {
        settings.cell_types = vec!["type1".into(), "type2".into()]
    })
    .unwrap_err();
    assert_eq!(pair.to_string(), published.to_string());
    let fit = rare.fit().unwrap();
    assert!(says(&fit, r#""type2" was left out: 3 samples have it"#));
    assert_eq!(fit.candidates()[0].cell_types, ["type1", "type3"]);
}

#[test]
fn missing_types_and_single_cells_are_reported() {
    let mut seen = 0;
    let cohort =
        Editable::small().keep(|cell| match (cell.cell_type.as_str(), cell.sample.as_str()) {
            ("type1", "sample02" | "sample05") => false,
            ("type3", "sample07") => std::mem::replace(&mut seen, 1) == 0,
            _ => true,
        });
    let (fit, published) =
        (cohort.fit().unwrap(), dialogue::fit(&cohort.dense(), &Settings::published()).unwrap());
    assert_eq!(fit.candidates()[0].cell_types.len(), 3);
    assert!(
        says(&fit, r#""type1" is missing from samples "sample02", "sample05""#)
            && says(&fit, r#"one cell of "type3": "sample07""#)
    );
    assert!(
        !says(&fit, "left out of the search")
            && says(&published, r#"left out of the search: "sample02", "sample05""#)
    );
}

#[test]
fn useless_types_features_and_genes_are_left_out_and_named() {
    let cohort = Editable::small();
    let rng = &mut Seed(1).rng();
    let activity = Simulation::small().run().unwrap().truth.remove(0).activity;
    let embedding = DMatrix::from_fn(cohort.cells.len(), 3, |row, dimension| {
        match (dimension, &cohort.cells[row]) {
            (0, cell) if cell.cell_type != "type2" => {
                activity[cell.sample[6..].parse::<usize>().unwrap() - 1] + rng.random::<f64>()
            }
            (2, _) => 7.0,
            _ => rng.random(),
        }
    });
    let logged = cohort.edit(|cell| {
        cell.values.iter_mut().for_each(|value| *value = value.ln_1p());
        cell.values[0] = 1.5;
    });
    let cells = logged.dense().with_embedding("own", embedding).unwrap();
    let fit = fit_with(&cells, |settings| settings.embedding = Some("own".into())).unwrap();
    assert_eq!(fit.candidates()[0].cell_types, ["type1", "type3"]);
    assert!(fit.notes().contains(&Note::NoFeatures { cell_type: "type2".into() }));
    assert!(
        says(&fit, r#"features of "type1" were left out: "own[3]""#)
            && says(&fit, r#"genes of "type1" were left out: "gene001""#)
    );
    assert!(fit.notes().contains(&Note::FewerCandidates { asked: 2, found: 1 }));

    let error = fit_with(&cells, |settings| {
        (settings.embedding, settings.cell_types) =
            (Some("own".into()), vec!["type1".into(), "type2".into()])
    });
    assert!(
        error.unwrap_err().to_string().contains(r#""type2" was left out: none of its features"#)
    );
}

#[test]
fn small_null_cohorts_give_an_empty_result_with_reasons() {
    for samples in [6, 9] {
        let mut design = Simulation::small();
        (design.samples, design.programs) = (samples, Vec::new());
        let fit =
            fit_with(&design.run().unwrap().cells, |settings| settings.programs = 20).unwrap();
        assert!(fit.programs().is_empty());
        let found = fit.candidates().len();
        assert!(
            (1..samples).contains(&found)
                && fit.notes().contains(&Note::FewerCandidates { asked: 20, found })
        );
        let first = &fit.candidates()[0];
        assert!(first.p_value > 0.05 && first.reason().starts_with("not significant"));
        assert!(
            first.null_correlation > 0.6
                && (first.correlation - first.null_correlation).abs() < 0.25
        );
    }
}

#[test]
fn singular_fits_are_valid_flagged_and_counted_once() {
    let mut design = Simulation::small();
    design.samples_per_donor = 3;
    let by_mixed_models =
        |settings: &mut Settings| settings.features = Some(dialogue::FeatureKind::RotatedPcs);
    let fit = fit_with(&design.run().unwrap().cells, by_mixed_models).unwrap();
    let tests: Vec<_> = fit
        .programs()
        .iter()
        .flat_map(|program| &program.parts)
        .flat_map(|part| &part.tested)
        .flat_map(|gene| &gene.partners)
        .collect();
    assert!(
        tests
            .iter()
            .all(|test| test.effect.estimate.is_finite()
                && (0.0..=1.0).contains(&test.effect.p_value))
    );
    let singular = tests.iter().filter(|test| test.effect.is_singular).count();
    let notes: Vec<_> =
        fit.notes().iter().filter(|note| matches!(note, Note::SingularFits { .. })).collect();
    assert_eq!(notes, [&Note::SingularFits { singular, fits: tests.len() }]);
}

#[test]
fn layout_threads_and_memory_change_nothing() {
    let mut design = Simulation::small();
    design.genes = 450;
    let cohort = Editable::of(&design);
    let on_threads = |count| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(count)
            .build()
            .unwrap()
            .install(|| text(&cohort.fit().unwrap()))
    };
    let expected = on_threads(1);
    assert!(expected.contains("gene0") && on_threads(2) == expected);
    assert!(
        text(&fit_with(&cohort.unsorted(true), |settings| settings.memory_mb = Some(1)).unwrap())
            == expected
    );
    assert!(text(&fit_with(&cohort.unsorted(false), |_| {}).unwrap()) == expected);
}

#[test]
fn counts_tpm_and_logs_agree() {
    let rescaled = |transform: fn(f32) -> f32| {
        Editable::small().edit(|cell| {
            let total: f32 = cell.values.iter().sum();
            cell.values.iter_mut().for_each(|value| *value = transform(*value / total));
        })
    };
    let counts = Editable::small().fit().unwrap();
    assert_eq!(counts.scale(), Scale::Counts);
    for (cohort, scale) in [
        (rescaled(|share| share * 1e6), Scale::Linear),
        (rescaled(|share| (share * 1e4).ln_1p()), Scale::AsGiven),
    ] {
        let fit = cohort.fit().unwrap();
        assert_eq!(fit.scale(), scale);
        assert!(pearson(scores(&fit), scores(&counts)) > 0.95);
    }
}

#[test]
fn order_and_odd_names_change_nothing() {
    let names = ["CD4+ T.reg", "NK_cells 2", "mono.CD14_hi"];
    let mut design = Simulation::small();
    design.genes = 450;
    let mut cohort = Editable::of(&design).edit(|cell| {
        cell.cell_type = names[cell.cell_type[4..].parse::<usize>().unwrap() - 1].into()
    });
    let expected = cohort.fit().unwrap();
    cohort.cells.shuffle(&mut Seed(2).rng());
    cohort.genes.reverse();
    let cohort = cohort.edit(|cell| cell.values.reverse());
    let fit = fit_with(&cohort.dense(), |settings| {
        settings.cell_types = names.iter().rev().map(|&name| name.into()).collect()
    })
    .unwrap();
    assert_eq!(fit.candidates()[0].cell_types, names);
    assert_eq!(fit.candidates()[1].p_value, expected.candidates()[1].p_value);
    assert!(names.iter().all(|name| signature(&fit, name) == signature(&expected, name)));
    for (cell, score) in fit.scores().cells().iter().zip(scores(&fit)) {
        assert!(
            (score - scores(&expected)[expected.scores().cells().binary_search(cell).unwrap()])
                .abs()
                < 1e-4
        );
    }
}

#[test]
fn applying_a_fit_to_its_input_gives_its_scores() {
    let mut cohort = Editable::small();
    for settings in [Settings::default(), Settings::published()] {
        let fit = dialogue::fit(&cohort.dense(), &settings).unwrap();
        cohort.genes.reverse();
        cohort = cohort.edit(|cell| cell.values.reverse());
        let applied = fit.apply(&cohort.dense()).unwrap();
        assert!(
            applied
                .program("MCP1")
                .unwrap()
                .iter()
                .zip(scores(&fit))
                .all(|(a, b)| (a - b).abs() < 1e-9)
        );

        let (mut renamed, top) =
            (cohort.clone(), fit.programs()[0].parts[0].weighted().next().unwrap().name.clone());
        renamed.genes.iter_mut().filter(|gene| **gene == top).for_each(String::clear);
        assert_eq!(
            fit.apply(&renamed.dense()).unwrap().notes(),
            [Note::MissingGenes { genes: vec![top] }]
        );
        renamed.genes.iter_mut().for_each(|gene| gene.make_ascii_uppercase());
        assert!(matches!(fit.apply(&renamed.dense()), Err(Error::TooFewGenes { found: 0, .. })));
    }
}

#[test]
fn genes_can_be_excluded_and_types_merged() {
    let fit = fit_with(&Editable::small().dense(), |settings| {
        settings.exclude_genes = vec!["gene0*".into(), "XIST".into()];
        settings.merge.insert("both".into(), vec!["type2".into(), "type3".into()]);
    });
    let fit = fit.unwrap();
    assert_eq!(fit.scores().cell_types().levels(), ["both", "type1"]);
    assert!(
        fit.programs()[0]
            .parts
            .iter()
            .flat_map(|part| &part.tested)
            .all(|gene| !gene.name.starts_with("gene0"))
    );
    assert!(says(&fit, r#"match no gene: "XIST""#));
}

#[test]
fn bad_input_names_its_cause() {
    let message = |change: fn(&mut Cell)| {
        Editable::small()
            .edit(|cell| {
                if cell.name == "cell0700" {
                    change(cell)
                }
            })
            .fit()
            .unwrap_err()
            .to_string()
    };
    assert!(
        message(|cell| cell.values[4] = f32::NAN)
            .starts_with(r#"cell "cell0700" has the value NaN for "gene005""#)
    );
    assert!(message(|cell| cell.values[4] = f32::INFINITY).contains("the value inf"));
    let unlabelled = Editable::small().edit(|cell| cell.sample.clear()).fit().unwrap_err();
    assert!(unlabelled.to_string().starts_with(r#"column "sample" is missing"#));

    let cells = Editable::small().dense();
    let message = |settings: &str| {
        dialogue::fit(&cells, &toml::from_str(settings).unwrap()).unwrap_err().to_string()
    };
    assert_eq!(
        message("sample = 'patient'"),
        r#"there is no column named "patient"; present: "cell_type", "sample""#
    );
    assert!(
        message("cell_types = ['type1', 'T']").ends_with(r#"present: "type1", "type2", "type3""#)
    );
    assert!(message("donor = 'cell_type'").contains("has cells of donors"));
    assert!(message("quality = 'sample'").contains("must hold numbers"));
    for setting in
        ["programs = 0", "permutations = 5", "sparsity = 3", "alpha = nan", "layer = 'counts'"]
    {
        assert!(
            message(setting)
                .starts_with(&format!("setting `{}`", setting.split(' ').next().unwrap())),
            "{setting}"
        );
    }
    assert!(toml::from_str::<Settings>("program = 3").is_err());
}

#[test]
fn a_type_without_any_gene_is_left_out() {
    let fit = Editable::small()
        .edit(|cell| {
            if cell.cell_type == "type2" {
                cell.values.fill(0.0)
            }
        })
        .fit()
        .unwrap();
    assert!(fit.notes().contains(&Note::NoFeatures { cell_type: "type2".into() }));
    let none =
        fit_with(&Editable::small().dense(), |settings| settings.exclude_genes = vec!["*".into()]);
    assert!(matches!(none, Err(Error::TooFewTypes { .. })));
}
