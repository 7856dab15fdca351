//! DIALOGUE in niches, against planted fields.

use mcp_suite::{
    Cells, Factor, Matrix, Seed,
    core::{
        rand::{RngExt, seq::SliceRandom},
        stats::pearson,
    },
    dialogue::{self, Flag, NicheSettings, Pipeline, RegionModel, Settings},
    expr::simulate::Simulation,
    nalgebra::DMatrix,
    spatial::Tissue,
};

fn design() -> Simulation {
    let mut design = Simulation::tissue();
    (design.genes, design.factor_genes, design.depth, design.cells) = (200, 20, 600.0, 12_000);
    design
}

fn settings() -> Settings {
    let mut settings = Settings::default();
    (settings.niches, settings.programs, settings.permutations) =
        (Some(NicheSettings::diameter(75.0)), 2, Some(199));
    settings
}

fn dense(cells: &Cells<'_>) -> Vec<f32> {
    let (genes, mut values) = (cells.genes().len(), vec![0.0; cells.len() * cells.genes().len()]);
    cells
        .expression()
        .block(0..cells.len())
        .unwrap()
        .for_each(Some, |cell, gene, value| values[cell * genes + gene] = value);
    values
}

/// Some rows of `cells` with other values, and the coordinates as columns.
fn rebuilt(cells: &Cells<'_>, values: &[f32], rows: &[usize]) -> Cells<'static> {
    let (genes, positions) = (cells.genes().len(), cells.embedding("spatial").unwrap());
    let values: Vec<f32> =
        rows.iter().flat_map(|row| &values[row * genes..][..genes]).copied().collect();
    let mut new =
        Cells::new(Matrix::dense(rows.len(), genes, values).unwrap(), cells.genes()).unwrap();
    for (name, column) in cells.annotations().iter() {
        new = new.with_column(name, column.select(rows)).unwrap();
    }
    for (axis, name) in ["X", "Y"].into_iter().enumerate() {
        new = new
            .with_column(name, Vec::from_iter(rows.iter().map(|&row| positions[(row, axis)])))
            .unwrap();
    }
    new
}

#[test]
fn a_shared_field_is_found_and_holds_on_another_slide() {
    let (simulated, mut settings) = (design().run().unwrap(), settings());
    settings.held_out = vec!["sample3".into()];
    let (pipeline, truth) = (Pipeline::new(&settings).unwrap(), &simulated.truth[0]);
    let fit = pipeline.fit(&simulated.cells).unwrap();
    assert_eq!(
        (fit.programs().len(), fit.scores().samples().levels()),
        (1, &["sample1", "sample2"].map(String::from)[..])
    );
    let program = &fit.programs()[0];
    assert!(
        program.flags.is_empty()
            && program.held_out_correlation.unwrap() > 0.6
            && program.between_slides.unwrap() < 0.2
    );
    for part in &program.parts {
        let hits = part
            .signature()
            .filter(|gene| truth.genes[&part.cell_type].contains_key(&gene.name))
            .count();
        assert!(hits >= 19 && part.signature().all(|gene| gene.stability.is_some()), "{hits}");
    }

    assert!(program.replication.unwrap() > 0.5);
    let checks = pipeline.validate(&fit, &simulated.cells).unwrap();
    assert_eq!(checks.len(), 3);
    for pair in checks {
        let one = &pair.programs[0];
        for baseline in [&pair.gene_correlations, &pair.nmf_correlations] {
            assert!(
                baseline.iter().all(|&r| r < one.correlation) && baseline.len() >= 10,
                "{pair:?}"
            );
        }
        assert!(one.correlation > 0.5 && one.micro > 0.7 && one.macro_ > 0.7, "{one:?}");
        assert!(pair.adjacency > pair.adjacency_pcs.max(pair.adjacency_genes) + 0.03, "{pair:?}");
    }

    let scores = fit.apply(&simulated.cells).unwrap();
    assert!(pearson(scores.program("MCP1").unwrap(), &truth.activity).abs() > 0.7);
    let regions = Factor::from_labels(
        truth.activity.iter().map(|&value| if value > 0.0 { "high" } else { "low" }),
    );
    let labelled = simulated.cells.clone().with_column("region", regions.clone()).unwrap();
    let alike =
        |column| scores.same_region_auroc(&labelled, column, ["type1", "type2"], Seed(0)).unwrap();
    assert!(alike("region") > 0.6 && (alike("sample") - 0.5).abs() < 0.04);
    let predicted = RegionModel::train(fit.scores(), &labelled, "region", Seed(0))
        .unwrap()
        .predict(&scores)
        .unwrap();
    let unseen = fit.scores().cells().len()..regions.len();
    assert!(
        unseen.clone().filter(|&cell| predicted.label(cell) == regions.label(cell)).count() * 10
            > unseen.len() * 7
    );
}

#[test]
fn the_order_of_cells_and_the_source_of_coordinates_do_not_matter() {
    let cells = design().run().unwrap().cells;
    let mut rows = Vec::from_iter(0..cells.len());
    rows.shuffle(&mut Seed(1).rng());
    let [plain, shuffled] = [&cells, &rebuilt(&cells, &dense(&cells), &rows)]
        .map(|cells| dialogue::fit(cells, &settings()).unwrap());
    assert_eq!(plain.candidates()[1].p_value, shuffled.candidates()[1].p_value);
    let [plain, shuffled] = [&plain, &shuffled].map(|fit| fit.scores().program("MCP1").unwrap());
    assert!(rows.iter().zip(shuffled).all(|(&row, score)| (plain[row] - score).abs() < 1e-4));
}

#[test]
fn transcripts_of_neighbouring_cells_are_flagged() {
    let mut design = design();
    design.programs.clear();
    let cells = design.run().unwrap().cells;
    assert!(dialogue::fit(&cells, &settings()).unwrap().programs().is_empty());

    let label = |name| cells.annotations().factor(name).unwrap().into_owned();
    let tissue =
        Tissue::new(cells.embedding("spatial").unwrap(), label("sample"), label("cell_type"))
            .unwrap();
    let (clean, rng) = (dense(&cells), &mut Seed(2).rng());
    let mut values = clean.clone();
    for slide in tissue.slides() {
        for [to, from] in slide
            .nearest_pairs(40.0)
            .into_iter()
            .map(|pair| pair.map(|cell| 200 * slide.rows[cell]))
        {
            for gene in 0..200 {
                values[to + gene] += (0..clean[from + gene] as usize)
                    .filter(|_| rng.random_bool(0.3))
                    .count() as f32;
            }
        }
    }
    let fit =
        dialogue::fit(&rebuilt(&cells, &values, &Vec::from_iter(0..cells.len())), &settings())
            .unwrap();
    assert!(!fit.programs().is_empty());
    assert!(
        fit.programs().iter().all(|program| program.flags.contains(&Flag::Ambient)),
        "{:?}",
        fit.programs().iter().flat_map(|p| &p.parts).map(|p| p.contamination).collect::<Vec<_>>()
    );
}

#[test]
fn a_third_dimension_separates_niches() {
    let (cells, pipeline) = (design().run().unwrap().cells, Pipeline::new(&settings()).unwrap());
    let flat = cells.embedding("spatial").unwrap();
    let layered = DMatrix::from_fn(cells.len(), 3, |cell, axis| {
        flat.get((cell, axis)).copied().unwrap_or(100.0 * (cell % 2) as f64)
    });
    let layered = cells.clone().with_embedding("spatial", layered).unwrap();
    let [flat, deep] =
        [&cells, &layered].map(|cells| pipeline.cohort(cells).unwrap().units().len());
    assert!(flat <= 3 * 27 * 27 && deep > flat * 3 / 2, "{flat} {deep}");
    assert_eq!(pipeline.fit(&layered).unwrap().programs().len(), 1);
}

#[test]
fn missing_coordinates_and_sizes_are_named() {
    let cohort = Simulation::small().run().unwrap().cells;
    assert!(
        dialogue::fit(&cohort, &settings()).unwrap_err().to_string().contains("niches.coordinates")
    );
    let settings: Settings = toml::from_str("[niches]\ndiameter = 75\ncells = 10").unwrap();
    assert!(
        dialogue::fit(&design().run().unwrap().cells, &settings)
            .unwrap_err()
            .to_string()
            .contains("one of `diameter`")
    );
}

#[test]
fn a_phenotype_within_slides_counts_regions_and_not_cells() {
    let cells = design().run().unwrap().cells;
    let fit = dialogue::fit(&cells, &settings()).unwrap();
    let positions = cells.embedding("spatial").unwrap();
    let mut found = 0;
    for trial in 0..40 {
        // Broad stripes in any direction, which have nothing to do with the planted field.
        let (sine, cosine) = (0.37 * f64::from(trial)).sin_cos();
        let side = |cell: usize| {
            let along = sine * positions[(cell, 0)] + cosine * positions[(cell, 1)];
            if (along / 90.0 + f64::from(trial)).sin() > 0.0 { "in" } else { "out" }
        };
        let striped = cells
            .clone()
            .with_column("zone", Factor::from_labels((0..cells.len()).map(side)))
            .unwrap();
        let tests = fit.associations(fit.scores(), &striped, "zone").unwrap();
        found += usize::from(tests[0].test.unwrap().p_value <= 0.05);
    }
    assert!(found <= 6, "{found} of 40");
}

#[test]
fn a_far_off_cell_and_separate_pieces_make_no_program() {
    let mut reported = [0; 2];
    for seed in 0..6 {
        let mut design = design();
        (design.programs, design.cells, design.seed) = (Vec::new(), 6000, Seed(seed));
        let cells = design.run().unwrap().cells;
        let mut far = cells.embedding("spatial").unwrap().clone();
        let mut apart = far.clone();
        far[(0, 0)] = 9_999_999.0;
        for (cell, slide) in
            cells.annotations().factor("sample").unwrap().codes().flatten().enumerate()
        {
            apart[(cell, 1)] += 4000.0 * slide as f64;
        }
        let one_slide = cells
            .clone()
            .with_column("sample", Factor::from_labels(vec!["slide"; cells.len()]))
            .unwrap();
        let both = [
            cells.with_embedding("spatial", far).unwrap(),
            one_slide.with_embedding("spatial", apart).unwrap(),
        ];
        for (count, cells) in reported.iter_mut().zip(&both) {
            *count += dialogue::fit(cells, &settings()).unwrap().programs().len().min(1);
        }
        let cohort = Pipeline::new(&settings()).unwrap().cohort(&both[1]).unwrap();
        assert_eq!(
            [
                cohort.units().strata().unwrap().levels().len(),
                cohort.slides().unwrap().levels().len()
            ],
            [3, 1]
        );
    }
    assert!(reported.iter().all(|&count| count <= 1), "{reported:?}");
}

#[test]
fn types_that_never_meet_make_no_program() {
    let mut design = design();
    (design.cell_types, design.programs) = (4, Vec::new());
    let cells = design.run().unwrap().cells;
    let (types, x) = (
        cells.annotations().factor("cell_type").unwrap(),
        cells.embedding("spatial").unwrap().column(0),
    );
    let is_kept = |&cell: &usize| match types.code(cell) {
        Some(0) => x[cell] < 1000.0,
        Some(1) => x[cell] > 995.0,
        _ => true,
    };
    let kept = Vec::from_iter((0..cells.len()).filter(is_kept));
    let fit =
        dialogue::fit(&cells.select(&kept, &Vec::from_iter(0..200)).unwrap(), &settings()).unwrap();
    assert!(
        fit.programs().is_empty()
            && fit.candidates().iter().all(|candidate| candidate.correlation > 0.0),
        "{fit}"
    );
}

#[test]
fn a_program_that_fails_on_a_held_out_slide_is_flagged() {
    let cells = design().run().unwrap().cells;
    let mut positions = cells.embedding("spatial").unwrap().clone();
    let rng = &mut Seed(5).rng();
    for cell in cells.annotations().factor("sample").unwrap().groups().remove(2) {
        positions.row_mut(cell).apply(|value| *value = rng.random_range(0.0..2000.0));
    }
    let mut settings = settings();
    settings.held_out = vec!["sample3".into()];
    let fit =
        dialogue::fit(&cells.with_embedding("spatial", positions).unwrap(), &settings).unwrap();
    assert_eq!(fit.programs()[0].flags, [Flag::NotReplicated], "{fit}");
}

#[test]
fn overlapping_modules_give_the_planted_genes_and_dissociated_patches_the_program() {
    let mut design = design();
    design.overlapping = true;
    let (simulated, mut settings) = (design.run().unwrap(), settings());
    settings.held_out = vec!["sample3".into()];
    let pipeline = Pipeline::new(&settings).unwrap();
    for part in &pipeline.fit(&simulated.cells).unwrap().programs()[0].parts {
        let hits = part
            .signature()
            .filter(|gene| simulated.truth[0].genes[&part.cell_type].contains_key(&gene.name))
            .count();
        assert!(
            hits >= 19 && part.signature().count() <= hits + 5,
            "{hits} of {}",
            part.signature().count()
        );
    }

    settings.niches = Some(NicheSettings::diameter(400.0));
    let cells = mcp_suite::programs::dissociated(
        &Pipeline::new(&settings).unwrap().cohort(&simulated.cells).unwrap(),
    )
    .unwrap();
    settings.niches = None;
    let fit = dialogue::fit(&cells, &settings).unwrap();
    assert_eq!(fit.scores().samples().levels().len(), 50);
    assert!(pipeline.validate(&fit, &cells).unwrap()[0].programs[0].correlation > 0.5);
}
