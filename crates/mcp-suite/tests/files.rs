//! Both pipelines from files to files.

use std::{fmt::Write as _, path::PathBuf, sync::Arc};

use mcp_suite::{
    Cells, Factor, Seed, dialogue, diisco,
    expr::simulate::Simulation,
    gp::{self, Kernel},
    gprn,
    io::{CellFile, Output, load, save, write_h5ad},
};

fn cohort() -> (Cells<'static>, dialogue::Settings) {
    let (mut design, mut settings) = (Simulation::small(), dialogue::Settings::default());
    (design.cells, design.cell_types, design.samples, design.genes, design.factor_genes) =
        (400, 2, 20, 90, 10);
    (settings.programs, settings.permutations, settings.seed) = (2, Some(39), Seed(7));
    (design.run().unwrap().cells, settings)
}

fn series(inference: diisco::Inference) -> (Vec<diisco::Course>, diisco::Settings) {
    let (mut design, mut settings) =
        (gprn::simulate::Simulation::default(), diisco::Settings::default());
    (design.series, design.times) = (3, 6);
    (settings.values, settings.inference, settings.grid) =
        (Some(diisco::Values::Abundances), Some(inference), 5);
    (settings.surrogates, settings.bias) = (0, true);
    (
        diisco::Pipeline::new(&settings)
            .unwrap()
            .courses(&design.run().unwrap().table().unwrap())
            .unwrap(),
        settings,
    )
}

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "fixtures", name].iter().collect()
}

/// Makes the fixtures of the current format: `cargo test --test files -- --ignored`. Earlier versions' files stay.
#[test]
#[ignore = "writes fixtures"]
fn write_fixtures() {
    let (cells, settings) = cohort();
    save(
        fixture("dialogue-v2.cbor"),
        &dialogue::Saved::new(&settings, &dialogue::fit(&cells, &settings).unwrap()),
    )
    .unwrap();
    let (courses, settings) = series(diisco::Inference::PerTarget);
    save(
        fixture("diisco-v2.cbor"),
        &diisco::Saved::new(
            &settings,
            &diisco::Pipeline::new(&settings).unwrap().fit(&courses, None).unwrap(),
        ),
    )
    .unwrap();
    assert!(load::<diisco::Saved>(fixture("diisco-v2.cbor")).is_ok());
}

#[test]
fn files_of_every_version_load_and_predict_what_they_hold() {
    check_fixtures(1);
    check_fixtures(2);
}

#[test]
fn any_flipped_bit_is_refused() {
    let (bytes, folder) =
        (std::fs::read(fixture("diisco-v2.cbor")).unwrap(), tempfile::tempdir().unwrap());
    let path = folder.path().join("fit.cbor");
    for at in (0..bytes.len()).step_by(37).chain(bytes.len() - 16..bytes.len()) {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1 << (at % 8);
        std::fs::write(&path, damaged).unwrap();
        assert!(load::<diisco::Saved>(&path).unwrap_err().to_string().contains("damaged"), "{at}");
    }
}

fn check_fixtures(version: u32) {
    let saved: dialogue::Saved = load(fixture(&format!("dialogue-v{version}.cbor"))).unwrap();
    let applied = saved.fit.apply(&cohort().0).unwrap();
    let pairs =
        applied.program("MCP1").unwrap().iter().zip(saved.fit.scores().program("MCP1").unwrap());
    assert!(saved.settings.seed == Seed(7) && pairs.into_iter().all(|(a, b)| (a - b).abs() < 1e-5));

    let saved: diisco::Saved = load(fixture(&format!("diisco-v{version}.cbor"))).unwrap();
    let network = saved.fit.only().unwrap();
    let again = network.effect_at("type1", "type2", network.times()).unwrap();
    assert!(
        again
            .mean
            .iter()
            .zip(&network.effect("type1", "type2").unwrap().mean)
            .all(|(a, b)| (a - b).abs() < 1e-9)
    );
}

#[test]
fn loaded_fits_predict_identically() {
    let file = tempfile::tempdir().unwrap();
    let (path, (cells, settings)) = (file.path().join("fit.cbor"), cohort());
    let saved = dialogue::Saved::new(&settings, &dialogue::fit(&cells, &settings).unwrap());
    save(&path, &saved).unwrap();
    for loaded in [
        load::<dialogue::Saved>(&path).unwrap(),
        serde_json::from_str(&serde_json::to_string(&saved).unwrap()).unwrap(),
    ] {
        assert_eq!(
            (&loaded.settings, format!("{:?}", loaded.fit)),
            (&settings, format!("{:?}", saved.fit))
        );
        assert_eq!(
            loaded.fit.apply(&cells).unwrap().table(),
            saved.fit.apply(&cells).unwrap().table()
        );
    }
    for inference in
        [diisco::Inference::Gibbs, diisco::Inference::PerTarget, diisco::Inference::PerEdge]
    {
        let (courses, settings) = series(inference);
        let saved = diisco::Saved::new(
            &settings,
            &diisco::Pipeline::new(&settings).unwrap().fit(&courses, None).unwrap(),
        );
        save(&path, &saved).unwrap();
        let draws = |saved: &diisco::Saved| {
            format!(
                "{:?}",
                saved
                    .fit
                    .only()
                    .unwrap()
                    .posterior()
                    .at(&[0.5, 11.0])
                    .unwrap()
                    .draws(5, Seed(1))
                    .unwrap()
            )
        };
        for loaded in [
            load(&path).unwrap(),
            serde_json::from_str(&serde_json::to_string(&saved).unwrap()).unwrap(),
        ] {
            assert_eq!(draws(&loaded), draws(&saved));
        }
    }
}

#[test]
fn newer_foreign_damaged_and_custom_fits_are_refused() {
    let newer = serde_json::from_str::<dialogue::Saved>(
        r#"{"format": {"version": 3, "method": "DIALOGUE"}, "settings": 5}"#,
    );
    assert!(newer.unwrap_err().to_string().contains("format version 3"));
    assert!(
        load::<dialogue::Saved>(fixture("diisco-v1.cbor"))
            .unwrap_err()
            .to_string()
            .contains(r#"a fit of "DIISCO""#)
    );
    let json =
        serde_json::to_string(&load::<diisco::Saved>(fixture("diisco-v1.cbor")).unwrap()).unwrap();
    assert!(
        serde_json::from_str::<diisco::Saved>(&json.replace(r#""noise":["#, r#""noise":[1,"#))
            .is_err()
    );

    #[derive(Debug)]
    struct Wrapped(Arc<dyn Kernel>);
    impl Kernel for Wrapped {
        fn covariance(&self, a: f64, b: f64, same: bool) -> f64 {
            self.0.covariance(a, b, same)
        }
        fn gradient(&self, a: f64, b: f64, same: bool, gradient: &mut Vec<f64>) {
            self.0.gradient(a, b, same, gradient);
        }
        fn parameters(&self) -> Vec<f64> {
            self.0.parameters()
        }
        fn with_parameters(&self, parameters: &[f64]) -> Result<Arc<dyn Kernel>, gp::Error> {
            Ok(Arc::new(Self(self.0.with_parameters(parameters)?)))
        }
    }
    let ((courses, settings), folder) =
        (series(diisco::Inference::PerEdge), tempfile::tempdir().unwrap());
    let kernel = Wrapped(Arc::new(gp::Stationary::rbf(1.0, 1.0).unwrap()));
    let fit =
        diisco::Pipeline::new(&settings).unwrap().with_kernel(&kernel).fit(&courses, None).unwrap();
    let error =
        save(folder.path().join("fit.cbor"), &diisco::Saved::new(&settings, &fit)).unwrap_err();
    assert!(
        error.to_string().contains("custom kernel")
            && folder.path().read_dir().unwrap().next().is_none()
    );
}

#[test]
fn every_format_gives_the_same_programs_in_memory_and_from_disk() {
    let ((cells, settings), folder) = (cohort(), tempfile::tempdir().unwrap());
    let write = |name: &str, text: String| std::fs::write(folder.path().join(name), text).unwrap();
    let (mut dense, mut entries) = (vec![vec![String::from("0"); cells.len()]; 90], Vec::new());
    cells.expression().block(0..cells.len()).unwrap().for_each(Some, |cell, gene, value| {
        dense[gene][cell] = value.to_string();
        entries.push(format!("{} {} {value}", gene + 1, cell + 1));
    });
    write(
        "matrix.mtx",
        format!(
            "%%MatrixMarket matrix coordinate integer general\n90 {} {}\n{}",
            cells.len(),
            entries.len(),
            entries.join("\n")
        ),
    );
    write("barcodes.tsv", cells.names().join("\n"));
    write("genes.tsv", cells.genes().join("\n"));
    let rows = cells
        .genes()
        .iter()
        .zip(&dense)
        .map(|(gene, values)| format!("{gene},{}\n", values.join(",")));
    write("by_gene.csv", format!(",{}\n{}", cells.names().join(","), String::from_iter(rows)));
    let (mut by_cell, mut table) =
        (format!("{}\n", cells.genes().join("\t")), String::from("sample;cell_type;barcode\n"));
    let [samples, types] =
        ["sample", "cell_type"].map(|name| cells.annotations().factor(name).unwrap());
    for (cell, name) in cells.names().iter().enumerate() {
        writeln!(
            by_cell,
            "{name}\t{}",
            Vec::from_iter(dense.iter().map(|values| &*values[cell])).join("\t")
        )
        .unwrap();
        writeln!(table, "{};{};{name}", samples.label(cell).unwrap(), types.label(cell).unwrap())
            .unwrap();
    }
    write("by_cell.tsv", by_cell);
    write("cells.csv", table);
    write_h5ad(folder.path().join("cells.h5ad"), &cells, &[]).unwrap();

    let file = |name: &str| CellFile::new(folder.path().join(name));
    let joined = ["", "by_gene.csv", "by_cell.tsv"]
        .map(|name| file(name).cell_table(folder.path().join("cells.csv")));
    let expected = format!("{:?}", dialogue::fit(&cells, &settings).unwrap());
    assert!(expected.contains("in_signature: true"));
    for file in joined.into_iter().chain([file("cells.h5ad"), file("cells.h5ad").streamed(true)]) {
        assert!(
            format!(
                "{:?}",
                dialogue::fit(&file.read().unwrap().with_source(cells.source().clone()), &settings)
                    .unwrap()
            ) == expected,
            "{file:?}"
        );
    }
}

#[test]
fn a_run_writes_scores_that_read_back_and_a_report_that_keeps_labels_as_text() {
    let ((cells, mut settings), folder) = (cohort(), tempfile::tempdir().unwrap());
    let types = cells
        .annotations()
        .factor("cell_type")
        .unwrap()
        .relabel(|name| if name == "type1" { "<script>" } else { "=1+1" }.into());
    let classes =
        Factor::from_labels((0..cells.len()).map(|cell| ["<b>", "ok"][cell * 2 / cells.len()]));
    let cells =
        cells.with_column("cell_type", types).unwrap().with_column("class", classes).unwrap();
    let run = |settings: &dialogue::Settings| {
        let pipeline = dialogue::Pipeline::new(settings).unwrap();
        let fit = pipeline.fit(&cells).unwrap();
        pipeline.results(&fit, &cells).unwrap().write(Output::new(folder.path()).unwrap()).unwrap();
        fit
    };
    settings.phenotype = Some("class".into());
    let (fit, text) =
        (run(&settings), |name: &str| std::fs::read_to_string(folder.path().join(name)));
    for name in ["report.html", "figure-MCP1-genes.svg", "figure-MCP1-phenotype.svg"] {
        assert!(
            text(name).is_ok_and(|text| text.contains("&lt;script&gt;")
                && !text.contains("<script")
                && !text.contains("<b>")),
            "{name}"
        );
    }
    assert!(text("genes.csv").unwrap().contains(",'=1+1,") && text("phenotype.csv").is_ok());
    let scores = CellFile::new(folder.path().join("scores.h5ad")).read().unwrap();
    let expected = fit.scores().program("MCP1").unwrap();
    assert_eq!((scores.names(), &scores.genes()[0]), (cells.names(), &fit.programs()[0].name));
    scores
        .expression()
        .block(0..1)
        .unwrap()
        .for_each(Some, |_, program, value| assert!(program > 0 || value == expected[0] as f32));

    // Without a program or a phenotype, their files go.
    (settings.phenotype, settings.covariates) = (None, vec!["class".into()]);
    settings.signatures =
        toml::from_str("'<script>' = { up = ['gene01'] }\n'=1+1' = { up = ['gene02'] }").unwrap();
    settings.filter_features = false;
    assert!(
        run(&settings).programs().is_empty()
            && text("report.html").unwrap().contains("No program was found")
    );
    assert!(text("phenotype.csv").is_err() && text("figure-MCP1-genes.svg").is_err());
}

#[test]
fn diisco_writes_its_report() {
    let ((courses, settings), folder) =
        (series(diisco::Inference::PerEdge), tempfile::tempdir().unwrap());
    let pipeline = diisco::Pipeline::new(&settings).unwrap();
    let fit = pipeline.fit(&courses, None).unwrap();
    pipeline.results(&fit, None).unwrap().write(Output::new(folder.path()).unwrap()).unwrap();
    let report = std::fs::read_to_string(folder.path().join("report.html")).unwrap();
    assert!(report.contains("were not tested") && report.matches("<svg").count() == 5);
    let observed = fit.only().unwrap().observed("type2").unwrap();
    assert!(
        observed
            .iter()
            .zip(courses[0].values().column(1))
            .all(|(point, value)| (point[1] - value).abs() < 1e-12)
    );
}
