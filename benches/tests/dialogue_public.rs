//! DIALOGUE on public data, and against the authors' R package.

mod common;

use std::collections::{BTreeSet, HashMap};

use common::{Row, path};
use mcp_suite::{
    Cells, Factor, Matrix, Seed,
    core::{
        rand::{RngExt, seq::SliceRandom},
        stats,
    },
    dialogue::{self, Gene, Pipeline, Settings},
    expr::screen,
};

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn the_first_program_of_kang_is_interferon() {
    let settings = Settings::default();
    let fit = dialogue::fit(
        &dialogue::read(path("data/cohorts/kang.h5ad"), &settings).unwrap(),
        &settings,
    )
    .unwrap();
    let program = fit.program("MCP1").unwrap();
    let with_both = program.parts.iter().filter(|part| {
        ["ISG15", "ISG20"].iter().all(|name| part.signature().any(|gene| gene.name == *name))
    });
    assert!(with_both.count() >= 5);
    for part in &program.parts {
        let means = fit.scores().unit_means("MCP1", &part.cell_type).unwrap();
        let group = |prefix| {
            means
                .iter()
                .zip(fit.scores().samples().levels())
                .filter(move |(_, name)| name.starts_with(prefix))
                .map(|(&mean, _)| mean)
        };
        assert!(
            group("ctrl").reduce(f64::max).unwrap() < group("stim").reduce(f64::min).unwrap(),
            "{}",
            part.cell_type
        );
    }
}

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn a_thin_cohort_runs_and_says_how_thin_it_is() {
    let settings = Settings::default();
    let fit = dialogue::fit(
        &dialogue::read(path("data/cohorts/melanoma.h5ad"), &settings).unwrap(),
        &settings,
    )
    .unwrap();
    assert!(fit.to_string().contains("A typical sample has only"));
}

fn close(found: f64, expected: f64, what: &str) {
    assert!((found - expected).abs() <= 1e-4, "{what}: {found} against {expected}");
}

/// The reference's smaller p-values underflow.
fn close_log_p(found: f64, expected: f64, what: &str) {
    assert!(
        expected <= 1e-13
            || (found.ln() - expected.ln()).abs() <= 1e-2 * expected.ln().abs() + 1e-9,
        "{what}: {found} against {expected}"
    );
}

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn published_matches_the_r_package_at_every_stage() {
    let rows = |file: &str| common::rows(&format!("reference/dialogue/{file}.csv"));
    let mut settings = Settings::published();
    (settings.programs, settings.embedding, settings.quality) =
        (2, Some("X_pca".into()), Some("cellQ".into()));
    let cells = dialogue::read(path("reference/dialogue/input.h5ad"), &settings).unwrap();
    let pipeline = Pipeline::new(&settings).unwrap();
    let cohort = pipeline.cohort(&cells).unwrap();
    let features = pipeline.features(&cohort).unwrap();
    let views = pipeline.views(&cohort, &features).unwrap();
    let discovery = pipeline.discover(&views).unwrap();
    let fit = pipeline.signatures(&discovery).unwrap();

    let view_of = |row: &Row| {
        views
            .types()
            .iter()
            .position(|view| view.cell_type.name() == row.text("cell_type"))
            .unwrap()
    };
    let feature_of = |row: &Row| {
        views.types()[view_of(row)]
            .kept
            .binary_search(&(row.text("feature")[2..].parse::<usize>().unwrap() - 1))
            .unwrap()
    };
    let program_of = |row: &Row| usize::from(row.text("program") == "MCP2");
    let matrices = rows("1_sample_matrices");
    assert_eq!(
        matrices.len(),
        views.types().iter().map(|view| view.view.values().len()).sum::<usize>()
    );
    for row in &matrices {
        let unit =
            views.units().names().iter().position(|name| name == row.text("sample")).unwrap();
        close(
            views.types()[view_of(row)].view.values()[(unit, feature_of(row))],
            row.number("value"),
            "sample matrix",
        );
    }

    let weights = rows("2_weights");
    let weight =
        |row: &Row| discovery.components()[program_of(row)].weights[view_of(row)][feature_of(row)];
    let signs = [0, 1].map(|program| {
        weights
            .iter()
            .filter(|row| program_of(row) == program)
            .map(|row| weight(row) * row.number("value"))
            .sum::<f64>()
            .signum()
    });
    weights
        .iter()
        .for_each(|row| close(signs[program_of(row)] * weight(row), row.number("value"), "weight"));
    assert!(discovery.components().iter().all(|component| component.members == [0, 1, 2]));

    let position: HashMap<&str, usize> =
        cells.names().iter().map(String::as_str).zip(0..).collect();
    let variates: Vec<_> = views
        .types()
        .iter()
        .map(|view| {
            [0, 1].map(|program| discovery.variate_scores(program, view.cell_type.name()).unwrap())
        })
        .collect();
    for (program, name) in ["MCP1", "MCP2"].into_iter().enumerate() {
        for row in rows("3_variate_scores") {
            let cell = views.types()[view_of(&row)]
                .cell_type
                .rows()
                .binary_search(&position[row.text("cell")])
                .unwrap();
            close(
                signs[program] * variates[view_of(&row)][program][cell],
                row.number(name),
                "variate score",
            );
        }
        for row in rows("7_final_scores") {
            close(
                signs[program] * fit.scores().program(name).unwrap()[position[row.text("cell")]],
                row.number(name),
                "final score",
            );
        }
    }

    let all = Vec::from_iter(0..cells.genes().len());
    let requests: Vec<_> = views
        .types()
        .iter()
        .zip(&variates)
        .map(|(view, scores)| screen::Query { cell_type: &view.cell_type, genes: &all, scores })
        .collect();
    let screened = screen::partial_spearman(&cohort, &requests).unwrap();
    for row in rows("4_partial_spearman") {
        let (of_type, gene) = (
            &screened[view_of(&row)],
            cells.genes().iter().position(|name| name == row.text("gene")).unwrap(),
        );
        let rho = of_type.values[(gene, program_of(&row))];
        close(signs[program_of(&row)] * rho, row.number("rho"), "partial correlation");
        // From the reference's own correlation: near p = 1, one swapped rank moves log p by percents.
        close_log_p(
            2.0 * stats::normal_tail(of_type.statistic(row.number("rho")).abs()),
            row.number("p_value"),
            "its p-value",
        );
    }

    let part =
        |row: &Row| fit.program(row.text("program")).unwrap().part(row.text("cell_type")).unwrap();
    let gene = |row: &Row| -> &Gene {
        part(row).tested.iter().find(|gene| gene.name == row.text("gene")).unwrap()
    };
    for row in rows("5_mixed_models") {
        let test =
            gene(&row).partners.iter().find(|test| test.cell_type == row.text("partner")).unwrap();
        close(
            signs[program_of(&row)] * test.effect.estimate / row.number("estimate"),
            1.0,
            "mixed-model estimate",
        );
        close_log_p(test.effect.p_value, row.number("p_value"), "mixed-model p-value");
    }

    for rows in rows("6_genes").chunk_by(|a, b| std::ptr::eq(part(a), part(b))) {
        assert_eq!(part(&rows[0]).tested.len(), rows.len());
        for row in rows {
            assert_eq!(
                gene(row).direction.sign() * signs[program_of(row)] > 0.0,
                row.text("direction") == "up"
            );
            close(gene(row).support, row.number("support"), "support");
            close(gene(row).weight, row.number("weight"), "gene weight");
            close_log_p(
                10f64.powf(-gene(row).rank_score),
                row.number("combined_p"),
                "combined p-value",
            );
        }
        let expected: BTreeSet<_> = rows
            .iter()
            .filter(|row| row.text("in_signature") == "TRUE")
            .map(|row| row.text("gene"))
            .collect();
        assert_eq!(
            part(&rows[0]).signature().map(|gene| gene.name.as_str()).collect::<BTreeSet<_>>(),
            expected
        );
    }
}

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn kangs_program_holds_out_follows_stimulation_and_is_interferon() {
    let settings = Settings::default();
    let cells = dialogue::read(path("data/cohorts/kang.h5ad"), &settings).unwrap();
    let fit = dialogue::fit(&cells, &settings).unwrap();
    let program = fit.program("MCP1").unwrap();
    assert!(program.held_out_correlation.unwrap() >= 0.95 && program.flags.is_empty(), "{fit}");
    let associations = fit.associations(fit.scores(), &cells, "phenotype").unwrap();
    for one in associations.iter().filter(|one| one.program == "MCP1") {
        // One type's test has two degrees of freedom, so F says more than p.
        let test = one.test.unwrap();
        assert!(test.f > 300.0 && test.p_value < 1e-3, "{one:?}");
    }
    assert_eq!(program.parts.len(), 8);
    let in_cd4 = fit.all_genes("MCP1", "CD4+ T cells").unwrap();
    for gene in in_cd4.iter().filter(|gene| ["CCL2", "CCL7", "CCL8"].contains(&gene.gene)) {
        assert!(!gene.in_signature && (gene.is_ambient || gene.q_value > 0.05), "{gene:?}");
    }
    let sets = mcp_suite::io::read_gmt(path("data/gene_sets/hallmark.gmt")).unwrap();
    for cell_type in program.parts.iter().map(|part| Some(part.cell_type.as_str())).chain([None]) {
        assert!(
            fit.enrichment("MCP1", cell_type, dialogue::Direction::Up, &sets).unwrap()[0]
                .set
                .starts_with("HALLMARK_INTERFERON")
        );
    }
}

/// Real markers are far more specific than simulated ones, so ambient RNA matters more here.
#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn ambient_rna_added_to_kang_is_flagged() {
    let source = dialogue::read(path("data/cohorts/kang.h5ad"), &Settings::default()).unwrap();
    let [types, phenotypes] = ["cell_type", "phenotype"]
        .map(|name| source.annotations().factor(name).unwrap().into_owned());
    // Control cells are dealt into 20 samples at random, so the samples differ only by what is added.
    let rng = &mut Seed(1).rng();
    let mut rows = phenotypes.groups().remove(0);
    rows.shuffle(rng);
    let mut molecules = vec![Vec::new(); source.len()];
    source.expression().block(0..source.len()).unwrap().for_each(Some, |row, gene, count| {
        molecules[row].extend(vec![gene as u32; count as usize])
    });
    let soup: Vec<u32> = rows.iter().flat_map(|&row| molecules[row].clone()).collect();
    let (mut offsets, mut genes) = (vec![0], Vec::new());
    for (cell, &row) in rows.iter().enumerate() {
        let share = 0.02 + 0.18 * (cell % 20) as f64 / 19.0;
        genes.extend(molecules[row].iter().map(|&gene| {
            if rng.random_bool(share) { soup[rng.random_range(0..soup.len())] } else { gene }
        }));
        offsets.push(genes.len());
    }
    let matrix =
        Matrix::csr(rows.len(), source.genes().len(), offsets, &genes[..], vec![1.0; genes.len()])
            .unwrap();
    let cells = Cells::new(matrix, source.genes())
        .unwrap()
        .with_column("cell_type", types.select(rows.iter().copied()))
        .unwrap();
    let cells = cells
        .with_column(
            "sample",
            Factor::from_labels((0..rows.len()).map(|cell| (cell % 20).to_string())),
        )
        .unwrap();
    let fit = dialogue::fit(&cells, &Settings::default()).unwrap();
    let shares: Vec<f64> = fit.programs()[0].parts.iter().map(|part| part.contamination).collect();
    assert!(fit.programs()[0].flags.contains(&dialogue::Flag::Ambient), "{shares:?}");
}
