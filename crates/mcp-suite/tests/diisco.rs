//! DIISCO on tables and cells as users bring them.
#![cfg(feature = "io")]

use mcp_suite::{
    Cells, Factor, Matrix, Seed,
    core::{Annotations, rand::RngExt},
    diisco::{self, Error, LigandReceptor, Networks, Note, Pipeline, Prior, Settings},
    gp::Stationary,
    io::TextTable,
};

const COUNTS: [(f64, [u32; 3]); 8] = [
    (-1.0, [900, 60, 40]),
    (0.0, [840, 110, 50]),
    (1.0, [700, 220, 80]),
    (1.0, [720, 190, 90]),
    (3.0, [450, 350, 200]),
    (5.0, [280, 300, 420]),
    (8.0, [190, 170, 640]),
    (12.0, [160, 90, 750]),
];

fn wide(header: &str, row: impl Fn(f64, [u32; 3]) -> String) -> String {
    COUNTS
        .iter()
        .fold(header.to_owned(), |text, &(time, counts)| format!("{text}\n{}", row(time, counts)))
}

fn clean() -> String {
    wide("time,A,B,C", |time, [a, b, c]| format!("{time},{a},{b},{c}"))
}

fn columns(text: &str) -> Annotations {
    TextTable::from_reader("test", text.as_bytes()).unwrap().columns().unwrap()
}

fn fit_with(text: &str, settings: &str) -> Result<Networks, Error> {
    diisco::fit(&columns(text), None, &toml::from_str(settings).unwrap())
}

fn fit(text: &str) -> Networks {
    fit_with(text, "").unwrap()
}

fn means(fit: &Networks) -> Vec<f64> {
    fit.networks()[0].edges().iter().map(|edge| edge.mean).collect()
}

/// Every table, spelled so that missing values are equal.
fn text(fit: &Networks) -> String {
    format!("{:?}", fit.tables())
}

fn distance(a: &Networks, b: &Networks) -> f64 {
    assert_eq!(a.networks()[0].names(), b.networks()[0].names());
    means(a).iter().zip(means(b)).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

#[test]
fn units_order_layout_and_threads_change_nothing() {
    let on_threads = |count| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(count)
            .build()
            .unwrap()
            .install(|| fit(&clean()))
    };
    let expected = on_threads(1);
    assert_eq!(text(&expected), text(&on_threads(2)));

    let minutes =
        fit(&wide("time,A,B,C", |time, [a, b, c]| format!("{},{a},{b},{c}", 60.0 * time + 1000.0)));
    assert!(distance(&minutes, &expected) < 1e-5);
    assert_eq!(
        (minutes.networks()[0].times()[0], minutes.networks()[0].times().len()),
        (940.0, expected.networks()[0].times().len())
    );
    let shuffled = wide("C,Time,B,A", |time, [a, b, c]| format!("{c},{time},{b},{a}"));
    let reversed: Vec<&str> =
        shuffled.lines().take(1).chain(shuffled.lines().rev().take(8)).collect();
    assert_eq!(text(&fit(&reversed.join("\n"))), text(&expected));
    let long = wide("sample,time,Cell type,n", |time, [a, b, c]| {
        format!("s{a},{time},C,{c}\ns{a},{time},A,{a}\ns{a},{time},B,{b}")
    });
    assert_eq!(text(&fit(&long)), text(&expected));
}

#[test]
fn dynamics_come_back_in_the_users_units() {
    for (factor, kind) in [(1e-3, "proportions"), (0.0999, "percentages"), (2.345, "abundances")] {
        let fit = fit(&wide("time,A,B,C", |time, counts| {
            format!(
                "{time},{}",
                counts.map(|count| (f64::from(count) * factor).to_string()).join(",")
            )
        }));
        assert!(fit.to_string().contains(kind));
        assert!(
            (fit.networks()[0].dynamics("A").unwrap().mean[0] / (900.0 * factor) - 1.0).abs() < 0.1,
            "{kind}"
        );
    }
    let unclosed = fit_with(&clean(), "values = 'abundances'").unwrap();
    assert!(unclosed.networks()[0].dynamics("A").unwrap().mean[0] > 800.0);
    assert_eq!(
        fit_with(&clean(), "scale = 'none'").unwrap().networks()[0]
            .posterior()
            .model()
            .data()
            .values()[0],
        900.0
    );
}

#[test]
fn a_sample_of_three_cells_weighs_little() {
    let at_six = |extra: &str| {
        let fit = fit(&format!("{}\n{extra}", clean()));
        fit.networks()[0].dynamics("A").unwrap().mean
            [fit.networks()[0].times().iter().position(|&time| time == 6.0).unwrap()]
    };
    // The neighbours put A near 0.25 then; both extra samples say 0.67.
    let (few, many) = (at_six("6,2,1,0"), at_six("6,2000,1000,0"));
    assert!(few < 0.33 && many > few + 0.15, "{few} {many}");
}

#[test]
fn other_columns_are_never_taken_for_cell_types_in_silence() {
    let fit = fit(&wide("mouse_id,time,Age,A,B,C,all,site", |time, [a, b, c]| {
        format!("{a},{time},{},{a},{b},{c},{},left", a % 7, a + b + c)
    }));
    assert_eq!(fit.networks()[0].names(), ["A", "B", "C"]);
    assert_eq!(
        fit.networks()[0].notes(),
        [
            Note::ColumnsLeftOut { columns: ["Age", "site", "all"].map(Into::into).into() },
            Note::TooFewShares
        ]
    );
    let odd = wide("time,A,B,C,viability", |time, [a, b, c]| format!("{time},{a},{b},{c},0.{a}"));
    assert!(
        fit_with(&odd, "")
            .unwrap_err()
            .to_string()
            .starts_with("column \"viability\" does not hold counts")
    );
    assert_eq!(
        fit_with(&odd, "cell_types = ['C', 'A', 'B']").unwrap().networks()[0].names(),
        ["A", "B", "C"]
    );
}

#[test]
fn differences_between_subjects_are_no_interaction() {
    // A and B are both high in the subjects sampled late, and otherwise only noise.
    let rng = &mut Seed(1).rng();
    let mut text = "subject,time,A,B".to_owned();
    for (subject, time) in
        (0..4).flat_map(|subject| (0..8).map(move |step| (subject, 6 * subject + step)))
    {
        let [a, b] = [0; 2].map(|_| 50.0 + 10.0 * f64::from(subject) + rng.random::<f64>());
        text += &format!("\ns{subject},{time},{a},{b}");
    }
    assert!(means(&fit_with(&text, "subject = ''").unwrap()).iter().all(|&mean| mean > 0.5));
    for as_given in ["preset = 'published'", "scale = 'none'"] {
        let fit = fit_with(&text, as_given).unwrap();
        let last = *fit.only().unwrap().observed("A").unwrap().last().unwrap();
        assert!((80.0..81.0).contains(&last[1]), "{as_given}");
    }
    let aligned = fit(&text);
    assert!(aligned.networks()[0].notes().contains(&Note::SubjectsAligned { subjects: 4 }));
    assert!(
        aligned.networks()[0]
            .edges()
            .iter()
            .all(|edge| !edge.called && edge.mean.abs() < 1.96 * edge.sd),
        "{aligned}"
    );
}

#[test]
fn groups_are_fitted_apart_and_compared() {
    let text = wide("run,time,A,B,C", |time, [a, b, c]| {
        format!("x,{time},{a},{b},{c}\ny,{time},{},{b},{}", a + 5, c - 5)
    });
    let both = fit_with(&text, "group = 'run'").unwrap();
    assert_eq!(both.group("x").unwrap().edges(), fit(&clean()).networks()[0].edges());
    assert!(both.group("x").unwrap().agreement(both.group("y").unwrap()).pearson > 0.99);
    let tables = both.tables();
    assert_eq!((tables[1].column("group").unwrap().count(), tables[4].rows().len()), (12, 6));
    assert!(
        fit_with(&(text + "\nz,1,1,2,3"), "group = 'run'")
            .unwrap_err()
            .to_string()
            .starts_with("in group \"z\": at least 3")
    );
}

#[test]
fn degenerate_tables_give_a_result_or_a_clear_error() {
    let expected = fit(&clean());
    let constant = fit(&wide("time,A,B,C,D", |time, [a, b, c]| format!("{time},{a},{b},{c},0")));
    assert!(
        constant.networks()[0].notes()
            == [Note::ConstantSeries { names: vec!["D".into()] }, Note::TooFewShares]
            && distance(&constant, &expected) == 0.0
    );
    let empty = fit(&(clean() + "\n2,0,0,0"));
    assert!(
        empty.networks()[0].notes()
            == [Note::EmptySamples { times: vec![2.0] }, Note::TooFewShares]
            && distance(&empty, &expected) == 0.0
    );

    let message = |text: &str| fit_with(text, "").unwrap_err().to_string();
    assert!(
        message("time,A,B\n1,2,3").ends_with("needed, but 1 were found")
            && message("time,A,B\n1,2,3\n2,4,1\n2,3,3").ends_with("but 2 were found")
    );
    assert!(
        message(&(clean() + "\n2,5,-1,3"))
            .starts_with("\"B\" is -1 at time 2, but counts and shares cannot be negative")
    );
    let without_day = clean().replacen("time", "Day", 1) + "\n,5,4,3";
    assert!(message(&without_day).starts_with("column \"Day\" has no value in data row 9"));
    assert!(
        message(&(clean() + "\n2,5,,3")).starts_with("column \"B\" has no value in data row 9")
    );
    assert!(
        message(&(clean() + "\n2,5,1o,3")).contains("\"B\" must hold numbers, but holds \"1o\"")
    );
    assert!(
        message(&clean().replace("time", "when"))
            .ends_with("present: \"when\", \"A\", \"B\", \"C\"")
    );
    assert!(
        message("time,cell_type,count\n1,A,2\n1,A,3").contains("\"A\" is given twice at time 1")
    );
    assert!(message("time,A\n1,2\n2,3\n3,4").contains("at least 2 series"));
}

#[test]
fn a_prior_is_matched_by_label() {
    let with = |prior: Prior| diisco::fit(&columns(&clean()), Some(&prior), &Settings::default());
    let fit = with(Prior::from_edges([("C", "A"), ("A", "A")])).unwrap();
    assert_eq!(
        fit.networks()[0]
            .edges()
            .iter()
            .map(|edge| (&*edge.source, &*edge.target))
            .collect::<Vec<_>>(),
        [("C", "A")]
    );
    assert!(fit.networks()[0].effect("A", "C").is_err());
    assert!(
        with(Prior::from_edges([("c", "A")]))
            .unwrap_err()
            .to_string()
            .contains("\"c\", which the data lack; they have \"A\", \"B\", \"C\"")
    );
    assert!(
        with(Prior::from_edges([("B", "A")]).covering(vec!["A".into(), "B".into()]))
            .unwrap_err()
            .to_string()
            .contains("\"C\"")
    );
}

#[test]
fn noise_is_said_to_have_no_temporal_signal() {
    let rng = &mut Seed(2).rng();
    let text = (0..30).fold("time,A,B".to_owned(), |text, time| {
        format!("{text}\n{time},{},{}", 9.0 * rng.random::<f64>(), 9.0 * rng.random::<f64>())
    });
    assert!(
        fit(&text).to_string().contains("no temporal signal")
            && !fit(&clean()).to_string().contains("no temporal signal")
    );
}

#[test]
fn cells_give_proportions_a_prior_and_robustness_checks() {
    // Each type has its own two genes; A's ligand rises with time.
    let rng = &mut Seed(3).rng();
    let labels: Vec<(f64, usize)> = COUNTS
        .iter()
        .flat_map(|&(time, counts)| {
            (0..3).flat_map(move |kind| vec![(time, kind); counts[kind] as usize / 2])
        })
        .collect();
    let mut value = |&(time, kind): &(f64, usize), gene: usize| {
        rng.random_range(1..4) as f32
            + if gene / 2 != kind {
                0.0
            } else if gene == 0 {
                20.0 + time as f32
            } else {
                20.0
            }
    };
    let values: Vec<f32> =
        labels.iter().flat_map(|cell| [0, 1, 2, 3, 4, 5].map(|gene| value(cell, gene))).collect();
    let cells = Cells::new(
        Matrix::dense(labels.len(), 6, values).unwrap(),
        ["a1", "a2", "b1", "b2", "c1", "c2"],
    )
    .unwrap();
    let cells =
        cells.with_column("time", labels.iter().map(|cell| cell.0).collect::<Vec<_>>()).unwrap();
    let cells = cells
        .with_column(
            "cell_type",
            Factor::from_labels(labels.iter().map(|cell| ["A", "B", "C"][cell.1])),
        )
        .unwrap();
    let pairs =
        [("a1", "c1"), ("a2", "c2"), ("b1", "c1"), ("b2", "c2"), ("c1", "a2"), ("c2", "a1")]
            .map(|(a, b)| LigandReceptor { ligand: vec![a.into()], receptor: vec![b.into()] });

    let kernel = Stationary::matern52(1.0, 1.0).unwrap();
    let pipeline = Pipeline::new(&Settings::default()).unwrap().with_kernel(&kernel);
    let (courses, signalling) = (
        pipeline.count_cells(cells.annotations()).unwrap(),
        pipeline.signalling(&cells, &pairs).unwrap(),
    );
    assert_eq!(
        courses[0].values().row(2).iter().copied().collect::<Vec<_>>(),
        [710.0, 205.0, 85.0]
    );
    let prior = pipeline.prior(&signalling).unwrap();
    assert_eq!(prior.edges().collect::<Vec<_>>(), [("A", "C"), ("B", "C"), ("C", "A")]);
    let fit = pipeline.fit(&courses, Some(&prior)).unwrap();
    assert!(
        format!("{:?}", fit.networks()[0].posterior().model().hyperparameters())
            .contains("Matern52")
    );
    assert_eq!(pipeline.rank_pairs(&signalling, &fit.networks()[0], "A", "C").unwrap().len(), 6);

    let fewer_cells = pipeline.check_fewer_cells(&courses[0], None, &[1.0, 0.3]).unwrap();
    assert!(
        fewer_cells[0].agreement.pearson > 1.0 - 1e-12
            && (0.9..1.0).contains(&fewer_cells[1].agreement.pearson)
    );
    assert_eq!(
        pipeline.check_fewer_times(&courses[0], None, &[0.7]).unwrap()[0]
            .network
            .posterior()
            .model()
            .data()
            .times()
            .len(),
        5
    );
    assert!(
        pipeline.check_fewer_pairs(&courses[0], &signalling, &[0.2]).unwrap()[0].agreement.overlap
            < 1.0
    );
    assert_eq!(
        pipeline.check_thresholds(&courses[0], &signalling, &[1.0]).unwrap()[0].agreement.overlap,
        1.0
    );
}

/// Independent wandering log abundances of four types, closed to 1, for 20 samples.
fn independent_shares(seed: u64) -> Vec<Vec<f64>> {
    let mut design = mcp_suite::gprn::simulate::Simulation::default();
    (design.series, design.times, design.independent, design.seed) = (4, 20, true, Seed(seed));
    let abundances = design.run().unwrap().data.values().map(|value| (0.3 * value).exp());
    abundances.row_iter().map(|row| row.iter().map(|value| value / row.sum()).collect()).collect()
}

#[test]
fn awkward_null_tables_have_few_calls() {
    let share_called = |header: &str, settings: &str, row: &dyn Fn(usize, &[f64]) -> String| {
        let calls = |seed: u64| {
            let text = independent_shares(seed)
                .iter()
                .enumerate()
                .fold(header.to_owned(), |text, (sample, shares)| {
                    format!("{text}\n{}", row(sample, shares))
                });
            fit_with(&text, &format!("inference = 'per-edge'\nsurrogates = 399\n{settings}"))
                .unwrap()
                .networks()[0]
                .edges()
                .iter()
                .map(|edge| f64::from(edge.called))
                .collect::<Vec<_>>()
        };
        mcp_suite::core::stats::mean(&(0..20).flat_map(calls).collect::<Vec<_>>())
    };
    let join = |shares: &[f64], scale: f64, round: fn(f64) -> f64| {
        shares.iter().map(|share| round(share * scale).to_string()).collect::<Vec<_>>().join(",")
    };
    let shares = [
        // Each mouse is seen at one time, in two libraries.
        share_called("mouse,time,A,B,C,D", "", &|sample, shares| {
            [900.0, 1100.0]
                .map(|size| format!("m{sample},{sample},{}", join(shares, size, f64::round)))
                .join("\n")
        }),
        share_called("time,A,B,C,D", "cell_types = ['A', 'B', 'C']", &|sample, shares| {
            format!("{sample},{}", join(shares, 100.0, |share| share))
        }),
        // One type drops out of one sample.
        share_called("time,A,B,C,D", "", &|sample, shares| {
            format!(
                "{sample},{},{}",
                if sample == 9 { 0.0 } else { (shares[0] * 4000.0).round() },
                join(&shares[1..], 1000.0, f64::round)
            )
        }),
    ];
    assert!(shares.iter().all(|&share| share <= 0.02), "{shares:?}");
}

#[test]
fn long_tables_keep_their_samples_and_labels() {
    let long = wide("run,time,cell_type,n", |time, [a, b, c]| {
        format!("1.1,{time}{a},A,{a}\n1.1,{time}{a},B,{b}\n1.1,{time}{a},C,{c}")
    }) + "\n1.10,2,A,5";
    let courses = Pipeline::new(&toml::from_str("group = 'run'\ncell_types = ['B', 'C']").unwrap())
        .unwrap()
        .courses(&columns(&long))
        .unwrap();
    assert_eq!(
        courses
            .iter()
            .map(|course| (course.group().unwrap(), course.times().len()))
            .collect::<Vec<_>>(),
        [("1.1", 8), ("1.10", 1)]
    );
    let unique = wide("sample_id,time,cell_type,n", |time, [a, b, _]| {
        format!("a{a},{time},A,{a}\nb{a},{time},B,{b}")
    });
    assert!(
        fit_with(&unique, "").unwrap_err().to_string().contains("each row is a sample of its own")
    );
}

#[test]
fn totals_and_doublets_are_no_cell_types() {
    let expected = means(&fit(&clean()));
    for total in ["Total", "live"] {
        let long = wide("sample,time,cell_type,n", |time, [a, b, c]| {
            let counts = [("A", a), ("B", b), ("C", c), (total, a + b + c)];
            counts.map(|(name, count)| format!("s{a},{time},{name},{count}")).join("\n")
        });
        assert_eq!(means(&fit(&long)), expected, "{total}");
    }
    let sheet =
        wide("time,A,B,C,Doublets", |time, [a, b, c]| format!("{time},{a},{b},{c},{}", a % 13));
    assert_eq!(means(&fit(&(sheet + "\nTotal,4240,1490,2270,9"))), expected);
    let percent = wide("sample,time,cell_type,value", |time, [a, b, c]| {
        let shares = [("A", a), ("B", b), ("C", c), ("Total", 1000)];
        shares
            .map(|(name, count)| format!("s{a},{time},{name},{}", f64::from(count) / 10.01))
            .join("\n")
    });
    assert_eq!(
        fit_with(&percent, "cell_types = ['A', 'B']").unwrap().only().unwrap().kind(),
        diisco::Values::Percentages
    );
}

#[test]
fn the_summary_opens_with_the_input_and_its_design() {
    let prior = TextTable::from_reader("prior", "from,A,B,C\nA,0,1,0\nB,0,0,0\nC,0,0,0".as_bytes())
        .unwrap()
        .prior()
        .unwrap();
    let table =
        columns(&wide("Patient ID,time,A,B,C", |time, [a, b, c]| format!("p,{time},{a},{b},{c}")));
    let summary = diisco::fit(&table, Some(&prior), &Settings::default()).unwrap().to_string();
    let lines: Vec<&str> = summary.lines().collect();
    assert!(lines[0].starts_with("Input: \"test\"; analysed by mcp-suite 0."));
    assert!(
        lines[1].contains("\"Patient ID\"")
            && lines[2].contains("sources in rows")
            && summary.contains("A -> B")
    );
    let two = wide("donor,subject,time,A,B", |time, [a, b, _]| {
        format!("{},{},{time},{a},{b}", a % 3, b % 4)
    });
    assert!(fit_with(&two, "").unwrap_err().to_string().contains("they disagree"));
}
