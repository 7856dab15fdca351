//! What is reported beside a fit.

use mcp_suite::{
    Factor, Seed,
    core::rand::seq::SliceRandom,
    dialogue::{Pipeline, Settings},
    diisco,
    expr::simulate::Simulation,
    gprn,
    io::Output,
};

#[test]
fn held_out_samples_are_scored_and_kept_from_other_results() {
    let (cells, mut settings) = (Simulation::small().run().unwrap().cells, Settings::default());
    (settings.held_out, settings.programs) = (vec!["sample29".into(), "sample30".into()], 1);
    let pipeline = Pipeline::new(&settings).unwrap();
    let fit = pipeline.fit(&cells).unwrap();
    let (fitted, unseen) = (fit.scores().cells().len(), fit.apply_to_unseen(&cells).unwrap());
    assert_eq!(
        unseen.program("MCP1").unwrap(),
        &fit.apply(&cells).unwrap().program("MCP1").unwrap()[fitted..]
    );

    let folder = tempfile::tempdir().unwrap();
    let output = || Output::new(folder.path()).unwrap();
    pipeline.results(&fit, &cells).unwrap().write(output()).unwrap();
    let mut settings = diisco::Settings::default();
    (settings.values, settings.surrogates) = (Some(diisco::Values::Abundances), 0);
    let networks = diisco::fit(
        &gprn::simulate::Simulation::default().run().unwrap().table().unwrap(),
        None,
        &settings,
    )
    .unwrap();
    let refused =
        diisco::Pipeline::new(&settings).unwrap().results(&networks, None).unwrap().write(output());
    assert!(refused.unwrap_err().to_string().contains("another method"));
    let written = std::fs::read_to_string(folder.path().join("held_out_scores.csv")).unwrap();
    assert_eq!(written.lines().count(), 1 + cells.len() - fitted);
}

#[test]
fn degrees_of_freedom_count_samples_even_when_those_do_not_differ() {
    let cells = Simulation::small().run().unwrap().cells;
    let fit = Pipeline::new(&Settings::default()).unwrap().fit(&cells).unwrap();
    // Dealing the cells to six samples leaves no variance between those, so most fits are singular.
    let dealt =
        |count: usize| Factor::from_labels((0..cells.len()).map(|cell| (cell % count).to_string()));
    let cells = cells
        .clone()
        .with_column("sample", dealt(6))
        .unwrap()
        .with_column("class", dealt(2))
        .unwrap();
    let found = fit.associations(&fit.apply(&cells).unwrap(), &cells, "class").unwrap();
    assert!(found.iter().all(|one| one.test.unwrap().denominator_df <= 4.0), "{found:?}");
    assert!(found.iter().any(|one| one.test.unwrap().denominator_df == 4.0));
}

#[test]
fn a_phenotype_of_samples_that_means_nothing_is_found_at_the_stated_rate() {
    const TRIALS: usize = 200;
    let cells = Simulation::small().run().unwrap().cells;
    let fit = Pipeline::new(&Settings::default()).unwrap().fit(&cells).unwrap();
    let samples =
        cells.annotations().factor("sample").unwrap().codes().flatten().collect::<Vec<_>>();
    let mut found = 0;
    for trial in 0..TRIALS {
        let mut classes: Vec<&str> = ["a", "b"].repeat(15);
        classes.shuffle(&mut Seed(5).nth(trial).rng());
        let labels = Factor::from_labels(samples.iter().map(|&sample| classes[sample]));
        let labelled = cells.clone().with_column("class", labels).unwrap();
        let tests = fit.associations(fit.scores(), &labelled, "class").unwrap();
        found += usize::from(tests[0].test.unwrap().p_value <= 0.05);
    }
    // Ten are expected. Counting cells as replicates would give over a hundred.
    assert!((3..=18).contains(&found), "{found} of {TRIALS}");
}

#[test]
fn simulated_results_say_so_and_never_replace_real_ones() {
    let simulated = Simulation::small().run().unwrap().cells;
    let real = simulated.clone().with_source(mcp_suite::core::Source::File("study.h5ad".into()));
    let (pipeline, folder) =
        (Pipeline::new(&Settings::default()).unwrap(), tempfile::tempdir().unwrap());
    let text = |name: &str| std::fs::read_to_string(folder.path().join(name));
    let check = |cells| {
        pipeline.check_output(&mut Output::new(folder.path()).unwrap(), cells, Default::default())
    };
    let run = |cells| {
        let fit = pipeline.fit(cells).unwrap();
        pipeline.results(&fit, cells).unwrap().write(Output::new(folder.path()).unwrap())
    };
    run(&simulated).unwrap();
    assert!(
        ["notes.csv", "report.html", "SIMULATED.txt"]
            .iter()
            .all(|name| text(name).unwrap().contains("simulated data"))
    );
    run(&real).unwrap();
    assert!(text("SIMULATED.txt").is_err() && text("report.html").unwrap().contains("study.h5ad"));
    assert!(check(&simulated).is_err() && run(&simulated).is_err() && check(&real).is_ok());

    std::fs::write(folder.path().join("notes.csv"), "note\nmine\n").unwrap();
    assert!(check(&real).unwrap_err().to_string().contains("was edited") && run(&real).is_err());
    std::fs::remove_file(folder.path().join(".mcp-files")).unwrap();
    assert!(check(&real).is_err() && run(&real).is_err());
    assert_eq!(text("notes.csv").unwrap(), "note\nmine\n");
}
