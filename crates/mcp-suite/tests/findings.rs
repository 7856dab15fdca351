//! From a fit to what a paper reports: sample scores, metadata, other cohorts and time.
#![cfg(all(feature = "io", feature = "plot"))]

use std::sync::OnceLock;

use mcp_suite::{
    Cells, Factor, Seed,
    core::{GeneSet, LigandReceptor, SignedGenes, stats},
    dialogue::{self, Direction, Fit, Pipeline, Settings, figures},
    expr::{
        pseudobulk,
        simulate::{Planting, Simulated, Simulation},
    },
    lr::{Signals, Trend},
};

/// A cohort in which the program's activity sets each sample's `class` (three), `arm` (two) and `time`, and its fit.
fn cohort() -> &'static (Simulated, Fit) {
    static COHORT: OnceLock<(Simulated, Fit)> = OnceLock::new();
    COHORT.get_or_init(|| {
        let mut design = Simulation::default();
        design.programs.truncate(1);
        design.samples_per_donor = 2;
        let mut simulated = design.run().unwrap();
        let samples = simulated.cells.annotations().factor("sample").unwrap().into_owned();
        let ranks = stats::ranks(&simulated.truth[0].activity);
        let rank = |cell: usize| ranks[samples.code(cell).unwrap()] as usize - 1;
        let cells = 0..samples.len();
        let class = Factor::from_labels(
            cells.clone().map(|cell| ["low", "middle", "top"][rank(cell) / 10]),
        );
        let arm = Factor::from_labels(cells.clone().map(|cell| ["a", "b"][rank(cell) / 15]));
        let time: Vec<f64> = cells.clone().map(|cell| rank(cell) as f64 + 0.5).collect();
        let unrelated: Vec<f64> =
            cells.map(|cell| (samples.code(cell).unwrap() as f64 * 2.4).sin()).collect();
        simulated.cells =
            simulated.cells.with_column("class", class).unwrap().with_column("arm", arm).unwrap();
        simulated.cells = simulated
            .cells
            .with_column("time", time)
            .unwrap()
            .with_column("unrelated", unrelated)
            .unwrap();
        let fit = dialogue::fit(&simulated.cells, &settings("")).unwrap();
        (simulated, fit)
    })
}

fn settings(text: &str) -> Settings {
    toml::from_str(&format!("programs = 1\nresamples = 0\n{text}")).unwrap()
}

fn pipeline(text: &str) -> Pipeline<'static> {
    Pipeline::new(&settings(text)).unwrap()
}

fn planted_genes(cell_type: &str) -> Vec<String> {
    cohort().0.truth[0].genes[cell_type].keys().cloned().collect()
}

#[test]
fn sample_scores_are_the_means_of_their_cells() {
    let (simulated, fit) = cohort();
    let by_sample = fit.scores().by_sample();
    for (own, expected) in by_sample
        .program("MCP1", Some("type2"))
        .unwrap()
        .iter()
        .zip(fit.scores().unit_means("MCP1", "type2").unwrap())
    {
        assert!((own - expected).abs() < 1e-9);
    }
    assert_eq!(by_sample.cells().sum(), simulated.cells.len() as f64);
    assert!(
        stats::pearson(by_sample.program("MCP1", None).unwrap(), &simulated.truth[0].activity)
            .abs()
            > 0.9
    );
    assert_eq!(by_sample.table().header(), ["sample", "cell_type", "cells", "MCP1"]);
    assert_eq!(by_sample.table().rows().len(), 30 * 4);
}

#[test]
fn the_survey_ranks_what_was_planted_first() {
    let (simulated, fit) = cohort();
    let pipeline = pipeline("");
    let results = pipeline.results(fit, &simulated.cells).unwrap();
    let mut found: Vec<&str> =
        results.findings().correlates("MCP1").iter().map(|one| &*one.column).collect();
    assert!(!found.contains(&"unrelated"));
    found[..3].sort_unstable();
    assert_eq!(found[..3], ["arm", "class", "time"]);
    let tested: Vec<&str> = results.findings().survey.iter().map(|one| &*one.column).collect();
    assert!(
        ["unrelated", "(depth)", "(share of type3)"].iter().all(|name| tested.contains(name))
            && !tested.contains(&"donor")
    );

    let course = &results.over_time()[0];
    let curve = &course.together.curves()[0];
    let slope = results.findings().survey.iter().find(|one| one.column == "time").unwrap().effect;
    assert!(
        course.change.q_value < 0.05 && (curve.mean.last().unwrap() - curve.mean[0]) * slope > 0.0
    );
    assert!(
        self::pipeline("time = ''").results(fit, &simulated.cells).unwrap().over_time().is_empty()
    );
}

#[test]
fn phenotypes_have_a_chosen_reference_and_all_contrasts() {
    let cells = &cohort().0.cells;
    let pipeline = pipeline("phenotypes = ['class', 'arm']\nreference.class = 'top'");
    let fit = pipeline.fit(cells).unwrap();
    let results = pipeline.results(&fit, cells).unwrap();
    let overall: Vec<_> =
        results.findings().associations.iter().filter(|one| one.cell_type.is_none()).collect();
    assert_eq!(overall[0].reference.as_deref(), Some("top"));
    let [low, middle, between] = &overall[0].contrasts[..] else { panic!("three pairs") };
    assert!(
        between.classes == ["middle", "low"]
            && (middle.effect - low.effect - between.effect).abs() < 1e-9
            && low.adjusted < 1e-3
    );
    assert!((overall[1].auroc.unwrap() - 0.5).abs() > 0.4);
    assert!(results.report().unwrap().html().contains("<title>sample"));

    assert!(self::pipeline("phenotypes = ['clas']").cohort(cells).is_err());
    let misspelled = self::pipeline("phenotype = 'class'\nreference.class = 'Top'").cohort(cells);
    assert!(misspelled.unwrap_err().to_string().contains("\"top\""));
}

#[test]
fn a_program_replicates_in_held_out_donors_and_not_in_relabelled_cells() {
    let (simulated, fit) = cohort();
    let donors = simulated.cells.annotations().factor("donor").unwrap();
    let held_out = pipeline(&format!("held_out = {:?}\nphenotype = 'arm'", &donors.levels()[..7]));
    let part = held_out.fit(&simulated.cells).unwrap();
    let results = held_out.results(&part, &simulated.cells).unwrap();
    let unseen = results.held_out().unwrap();
    let donor_of =
        |scores: &dialogue::Scores| donors.select(scores.rows().iter().copied()).levels().to_vec();
    assert_eq!([donor_of(&unseen.scores), donor_of(part.scores())].concat(), donors.levels());
    assert!(unseen.replication[0].p_value < 0.01 && unseen.replication[0].correlation > 0.6);
    assert!(
        results.report().unwrap().figures().iter().any(|figure| figure.name == "held-out-MCP1-roc")
    );
    assert!(fit.counterparts(&part)[0].correlation.abs() > 0.7);

    let pipeline = pipeline("");
    let sums = pseudobulk(&pipeline.cohort(&simulated.cells).unwrap()).unwrap();
    let mut replicated = 0;
    for seed in 0..30 {
        let mut relabelling = Planting::default();
        (relabelling.genes, relabelling.seed) = (0, Seed(seed));
        let cells = relabelling.run(&pipeline.cohort(&sums).unwrap()).unwrap().cells;
        replicated += usize::from(
            pipeline.apply(fit, &cells).unwrap().findings().replication[0].p_value <= 0.05,
        );
    }
    assert!(replicated <= 4, "{replicated} of 30");
}

#[test]
fn an_applied_fit_is_written_apart_from_a_fit() {
    let (simulated, fit) = cohort();
    let (pipeline, folder) = (pipeline("phenotype = 'arm'"), tempfile::tempdir().unwrap());
    let output = |name: &str| mcp_suite::io::Output::new(folder.path().join(name)).unwrap();
    let applied = pipeline.apply(fit, &simulated.cells).unwrap();
    applied.write(output("applied")).unwrap();
    let has = |name: &str| folder.path().join("applied").join(name).exists();
    assert!(
        ["replication.csv", "sample_scores.csv", "associations.csv", "figure-MCP1-roc.svg"]
            .into_iter()
            .all(has)
            && !has("fit.cbor")
    );
    pipeline.results(fit, &simulated.cells).unwrap().write(output("fit")).unwrap();
    assert!(applied.write(output("fit")).is_err() && folder.path().join("fit/fit.cbor").exists());

    let program = &fit.programs()[0];
    assert_eq!(
        figures::components(&*applied.findings().scores, program).unwrap(),
        figures::components(fit, program).unwrap()
    );
}

#[test]
fn bulk_samples_are_scored_and_tested() {
    let (simulated, fit) = cohort();
    let merged = pipeline("cell_types = ['all']\nmerge.all = ['type1', 'type2', 'type3']");
    let bulk: Cells<'_> = pseudobulk(&merged.cohort(&simulated.cells).unwrap()).unwrap();
    let bulk = bulk.with_column("activity", simulated.truth[0].activity.clone()).unwrap();
    let pipeline = pipeline("cell_type = ''\nphenotype = 'activity'");
    let results = pipeline.apply(fit, &bulk).unwrap();
    assert!(
        results.findings().associations[0].test.unwrap().p_value < 1e-4
            && results.findings().replication.is_empty()
    );
    assert!(
        results.report().unwrap().figures().iter().any(|figure| figure.name == "MCP1-phenotype")
    );
}

#[test]
fn programs_are_compared_with_gene_sets_and_subtypes() {
    let (simulated, fit) = cohort();
    let SignedGenes { up, down } = fit.programs()[0].signed_genes(Some("type1")).unwrap();
    let others: Vec<String> = simulated.cells.genes().iter().step_by(12).cloned().collect();
    let sets = [("up", &up), ("down", &down), ("others", &others)]
        .map(|(name, genes)| GeneSet { name: name.into(), genes: genes.clone() });
    let ranked = fit.ranked_enrichment("MCP1", Some("type1"), &sets).unwrap();
    let of = |name: &str| ranked.iter().find(|one| one.set == name).unwrap();
    assert!(
        of("up").auroc > 0.95
            && of("down").auroc < 0.05
            && of("down").q_value < 1e-6
            && of("others").p_value > 0.05
    );
    assert_eq!(
        fit.best_set("MCP1", &sets).map(|best| (best.0, best.1)),
        Some(("up", Direction::Up))
    );

    let likeness =
        fit.likeness(fit.scores(), &simulated.cells, "MCP1", &SignedGenes { up, down }).unwrap();
    assert!(likeness[0].in_cells > 0.8 && likeness[0].in_units > 0.95);
    let changed = GeneSet { name: "changed".into(), genes: planted_genes("type1") };
    let share = fit.multicellular("type1", &changed).unwrap().unwrap();
    assert!(share.overlap.len() as f64 > 0.8 * share.size as f64);

    let table = fit.subtype_table(fit.scores(), &simulated.cells, "arm").unwrap();
    let shares: Vec<f64> = table.rows().next().unwrap()[3..]
        .iter()
        .map(|value| value.to_string().parse().unwrap())
        .collect();
    assert!((shares[0] - shares[1]).abs() > 0.7);
}

#[test]
fn features_can_come_from_chosen_genes() {
    let (simulated, _) = cohort();
    let mut settings = settings("");
    settings.feature_genes = ["type1", "type2", "type3"]
        .into_iter()
        .flat_map(|name| planted_genes(name).into_iter().take(30))
        .collect();
    let fit = dialogue::fit(&simulated.cells, &settings).unwrap();
    assert!(
        fit.programs()[0]
            .genes("type1")
            .unwrap()
            .iter()
            .any(|gene| !settings.feature_genes.contains(&gene.name))
    );
    settings.feature_genes = vec!["no such gene".into()];
    assert!(
        dialogue::fit(&simulated.cells, &settings)
            .unwrap_err()
            .to_string()
            .contains("feature_genes")
    );
}

#[test]
fn a_signal_needs_every_subunit_expressed_and_keeps_its_signs() {
    let pair = |ligand: &str, receptor: &[&str]| LigandReceptor {
        ligand: vec![ligand.into()],
        receptor: receptor.iter().map(|&gene| gene.into()).collect(),
    };
    let pairs = [
        pair("falls", &["R1"]),
        pair("rises", &["R1", "absent"]),
        pair("rises", &["R1", "R2"]),
        pair("absent", &["R1"]),
        pair("R2", &["R2"]),
    ];
    let sender = [("rises", Trend::Up), ("falls", Trend::Down), ("R1", Trend::Expressed)];
    let types = [
        ("A", sender.into()),
        ("B", [("R1", Trend::Up), ("R2", Trend::Expressed), ("rises", Trend::Expressed)].into()),
    ];
    let found = Signals::new(&types, &pairs);
    let ends: Vec<_> = found
        .signals
        .iter()
        .map(|one| {
            (
                one.ligand.trend,
                one.ligand.cell_types.clone(),
                one.receptor.genes.len(),
                one.receptor.cell_types.clone(),
            )
        })
        .collect();
    assert_eq!(
        ends,
        [(Trend::Up, vec!["A"], 2, vec!["B"]), (Trend::Down, vec!["A"], 1, vec!["B"])]
    );
    assert!(found.mediators.iter().all(|mediator| mediator.gene != "absent"));
}

#[test]
fn a_fit_applies_across_symbols_and_ids() {
    let cells = &cohort().0.cells;
    let renamed = |genes: &[String]| {
        let block = cells.expression().block(0..cells.len()).unwrap();
        let (offsets, indices, values) =
            mcp_suite::Matrix::rows_of(&block, |_| true, |gene| Some(gene as u32));
        let matrix =
            mcp_suite::Matrix::csr(cells.len(), genes.len(), offsets, indices, values).unwrap();
        Cells::new(matrix, genes).unwrap().with_annotations(cells.annotations().clone()).unwrap()
    };
    let ids: Vec<String> = (0..cells.genes().len()).map(|gene| format!("ENSG{gene:011}")).collect();
    let first =
        |fit: &Fit, cells: &Cells<'_>| fit.apply(cells).unwrap().program("MCP1").unwrap()[0];
    let expected = first(&cohort().1, cells);
    assert_eq!(first(&cohort().1, &renamed(&ids).with_gene_ids(cells.genes()).unwrap()), expected);

    let with_both =
        dialogue::fit(&cells.clone().with_gene_ids(&ids).unwrap(), &settings("")).unwrap();
    assert_eq!(first(&with_both, &renamed(&ids)), expected);
    let genes = serde_json::to_value(&with_both.tables()[1]).unwrap();
    assert!(
        genes["gene_id"][0].as_str().unwrap().starts_with("ENSG") && genes["weight"][0].is_f64()
    );
}
