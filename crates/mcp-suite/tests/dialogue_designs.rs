//! Real study designs, the evidence for a program, and what is done with a fit.

mod common;

use common::{dense, fit, rebuilt, samples, simulate};
use mcp_suite::{
    Factor, Seed,
    core::{
        GeneSet, LigandReceptor, SignedGenes,
        rand::{RngExt, seq::SliceRandom},
        stats,
    },
    dialogue::{self, Direction, Error, Flag},
    expr::{Cohort, Design, overall_expression, simulate::Simulated},
};

fn planted(simulated: &Simulated, cell_type: &str) -> SignedGenes {
    let side = |sign: f64| {
        simulated.truth[0].genes[cell_type]
            .iter()
            .filter(|gene| gene.1 * sign > 0.0)
            .map(|gene| gene.0.clone())
            .collect()
    };
    SignedGenes { up: side(1.0), down: side(-1.0) }
}

#[test]
fn a_shuffled_cell_type_is_left_out() {
    let cells = simulate(|design| (design.cell_types, design.cells) = (4, 2400)).cells;
    let (types, mut order) =
        (cells.annotations().factor("cell_type").unwrap().into_owned(), Vec::from_iter(0..30));
    order.shuffle(&mut Seed(1).rng());
    let labels = samples(&cells).into_iter().enumerate().map(|(cell, sample)| {
        if types.label(cell) == Some("type2") { order[sample] } else { sample }.to_string()
    });
    let shuffled = cells.clone().with_column("sample", Factor::from_labels(labels)).unwrap();
    assert_eq!(fit(&cells, |_| {}).candidates()[0].cell_types.len(), 4);
    assert_eq!(fit(&shuffled, |_| {}).candidates()[0].cell_types, ["type1", "type3", "type4"]);
}

#[test]
fn min_types_leaves_out_incomplete_samples() {
    let cells = simulate(|design| design.missing = 0.1).cells;
    let left_out = |least| {
        fit(&cells, |settings| settings.min_types = least).notes().iter().find_map(
            |note| match note {
                dialogue::Note::SamplesLeftOut { samples } => Some(samples.len()),
                _ => None,
            },
        )
    };
    let cohort = Cohort::new(&cells, &Design::default()).unwrap();
    let incomplete = (0..cohort.units().len())
        .filter(|&unit| cohort.types().iter().any(|cell_type| cell_type.counts()[unit] == 0))
        .count();
    let sparse =
        fit(&simulate(|design| (design.missing, design.samples) = (0.4, 60)).cells, |_| {});
    assert!(
        (sparse.candidates()[0].correlation - sparse.programs()[0].held_out_correlation.unwrap())
            .abs()
            < 0.15,
        "{sparse}"
    );
    assert!(left_out(Some(3)) == Some(incomplete) && left_out(None) < Some(incomplete));
}

#[test]
fn evidence_tells_a_program_from_an_overfit() {
    let simulated = simulate(|_| {});
    let real = fit(&simulated.cells, |_| {});
    let program = &real.programs()[0];
    assert!(program.held_out_correlation.unwrap() > 0.7 && program.flags.is_empty(), "{real}");
    for part in &program.parts {
        assert!(
            part.links.len() == 2
                && part
                    .links
                    .iter()
                    .all(|link| link.effect.estimate > 0.0 && link.effect.p_value < 1e-4)
        );
        assert!((0.03..0.4).contains(&part.variance_explained));
        assert!(
            stats::mean(&part.signature().map(|gene| gene.stability.unwrap()).collect::<Vec<_>>())
                > 0.8
        );
    }
    // A lax level reports a chance program, which does not hold out.
    let held_out = |seed| {
        let cells =
            simulate(|design| (design.programs, design.seed) = (Vec::new(), Seed(seed))).cells;
        let chance = fit(&cells, |settings| settings.alpha = Some(0.999));
        Some((
            chance.candidates()[0].correlation,
            chance.programs().first()?.held_out_correlation.unwrap(),
        ))
    };
    let (fitted, held_out): (Vec<_>, Vec<_>) = (1..20).filter_map(held_out).unzip();
    assert!(
        stats::mean(&fitted) > 0.3 && stats::mean(&held_out).abs() < 0.2,
        "{fitted:?} {held_out:?}"
    );
}

#[test]
fn artefacts_are_flagged() {
    let cells = simulate(|design| design.programs.clear()).cells;
    let sample_of = samples(&cells);
    for (names, flag) in [
        (["XIST", "RPS4Y1", "DDX3Y", "KDM5D", "UTY", "EIF1AY"], Flag::Sex),
        (["mt-Nd1", "mt-Nd2", "mt-Co1", "mt-Co2", "mt-Co3", "mt-Cytb"], Flag::Mitochondrial),
    ] {
        let (mut rows, rng) = (dense(&cells), &mut Seed(2).rng());
        rows.iter_mut().zip(&sample_of).for_each(|(row, sample)| {
            row.extend(names.map(|_| rng.random_range(0..2 + 8 * (sample % 2)) as f32))
        });
        let genes = cells.genes().iter().cloned().chain(names.map(Into::into)).collect();
        assert_eq!(fit(&rebuilt(&cells, &rows, genes), |_| {}).programs()[0].flags, [flag]);
    }
    let soup =
        simulate(|design| (design.programs, design.ambient) = (Vec::new(), (0.0, 0.7))).cells;
    assert_eq!(fit(&soup, |_| {}).programs()[0].flags[0], Flag::Ambient);
}

#[test]
fn given_genes_start_a_program_or_are_tested_as_one() {
    let simulated = simulate(|_| {});
    let anchored = fit(&simulated.cells, |settings| {
        _ = settings.signatures.insert("type1".into(), planted(&simulated, "type1"))
    });
    assert_eq!(anchored.candidates()[0].cell_types.len(), 3);
    assert!(
        anchored.programs()[0]
            .parts
            .iter()
            .flat_map(|part| part.weighted())
            .all(|gene| gene.in_signature)
    );
    let typo = fit(&simulated.cells, |settings| {
        _ = settings.signatures.insert(
            "type1".into(),
            SignedGenes { down: vec!["typo".into()], ..planted(&simulated, "type1") },
        )
    });
    assert!(typo.to_string().contains("these genes of `signatures`: \"typo\""));
    let tested = |of: fn(&str) -> &str| {
        fit(&simulated.cells, |settings| {
            settings.signatures = ["type1", "type2", "type3"]
                .map(|name| (name.into(), planted(&simulated, of(name))))
                .into()
        })
    };
    assert!(tested(|name| name).candidates()[0].correlation > 0.7);
    // Each type's genes do nothing in the next type.
    assert!(
        tested(|name| if name == "type1" { "type2" } else { "type1" }).candidates()[0].correlation
            < 0.5
    );
}

#[test]
fn phenotypes_of_every_kind_take_one_call() {
    let simulated = simulate(|_| {});
    let (fit, activity) = (fit(&simulated.cells, |_| {}), &simulated.truth[0].activity);
    let per_cell: Vec<f64> =
        samples(&simulated.cells).into_iter().map(|sample| activity[sample]).collect();
    let class = |value: &f64| {
        if *value < -0.4 {
            "low"
        } else if *value < 0.4 {
            "mid"
        } else {
            "top"
        }
    };
    let cells = simulated.cells.clone().with_column("continuous", per_cell.clone()).unwrap();
    let cells =
        cells.with_column("three", Factor::from_labels(per_cell.iter().map(class))).unwrap();
    let cells = cells
        .with_column(
            "gaps",
            Factor::from_labels(
                per_cell.iter().map(|value| class(value).trim_start_matches("mid")),
            ),
        )
        .unwrap();
    let cells = cells.with_column("constant", vec![1.0; per_cell.len()]).unwrap();
    for (name, coefficients) in [("continuous", 1), ("three", 2), ("gaps", 1)] {
        let found = fit.associations(fit.scores(), &cells, name).unwrap();
        assert_eq!(
            (found.len(), found[3].cell_type.clone(), found[3].cells < cells.len()),
            (4, None, name == "gaps")
        );
        // Samples, not cells, give the degrees of freedom.
        assert!(
            found.iter().all(|one| one.effects.len() == coefficients
                && one.test.is_some_and(|test| test.p_value < 1e-4
                    && test.denominator_df < if one.cell_type.is_some() { 31.0 } else { 91.0 })),
            "{found:?}"
        );
    }
    assert!(
        fit.associations(fit.scores(), &cells, "constant")
            .unwrap()
            .iter()
            .all(|one| one.test.is_none())
    );
}

#[test]
fn overall_expression_is_the_mean_over_random_controls() {
    let simulated = simulate(|_| {});
    let (cohort, signature) = (
        Cohort::new(&simulated.cells, &Design::default()).unwrap(),
        SignedGenes { down: vec!["absent".into()], ..planted(&simulated, "type1") },
    );
    let found = overall_expression(&cohort, "type1", &signature).unwrap();
    assert_eq!(found.missing, ["absent"]);

    let (rows, own) = (dense(&simulated.cells), &cohort.types()[0]);
    let values = |gene: usize| {
        own.rows()
            .iter()
            .map(|&row| f64::from(rows[row][gene] * 1e4 / rows[row].iter().sum::<f32>()).ln_1p())
            .collect::<Vec<_>>()
    };
    let mut genes: Vec<(usize, Vec<f64>)> =
        own.genes().iter().map(|&gene| (gene, values(gene))).collect();
    genes.sort_by(|a, b| stats::mean(&a.1).total_cmp(&stats::mean(&b.1)));
    let (first_cell, bin) = (
        genes.iter().map(|gene| gene.1[0] - stats::mean(&gene.1)).collect::<Vec<_>>(),
        |rank: usize| rank * 50 / genes.len(),
    );
    let rng = &mut Seed(3).rng();
    let mut differences = Vec::new();
    for rank in (0..genes.len())
        .filter(|&rank| signature.up.contains(&simulated.cells.genes()[genes[rank].0]))
    {
        let controls: Vec<usize> =
            (0..genes.len()).filter(|&other| bin(other) == bin(rank)).collect();
        differences.extend(
            (0..20_000).map(|_| {
                first_cell[rank] - first_cell[controls[rng.random_range(0..controls.len())]]
            }),
        );
    }
    assert!((found.scores[0] - stats::mean(&differences)).abs() < 0.01);
}

#[test]
fn a_fit_is_interpreted() {
    let simulated = simulate(|_| {});
    let (cells, fit) = (&simulated.cells, fit(&simulated.cells, |_| {}));
    let (program, truth) = (&fit.programs()[0], planted(&simulated, "type1"));
    let sets =
        [("other", cells.genes()[..60].to_vec()), ("planted", [truth.up, truth.down].concat())]
            .map(|(name, genes)| GeneSet { name: name.into(), genes });
    let best = fit.enrichment("MCP1", Some("type1"), Direction::Up, &sets).unwrap().remove(0);
    assert!(best.set == "planted" && best.q_value < 1e-6);
    assert!(matches!(
        fit.enrichment(
            "MCP1",
            None,
            Direction::Up,
            &[GeneSet { name: "mouse".into(), genes: vec!["Mx1".into()] }]
        ),
        Err(Error::Input(mcp_suite::core::Error::ForeignNames { .. }))
    ));
    assert_eq!(
        program.sharing().values().map(Vec::len).sum::<usize>(),
        program.parts.iter().map(|part| part.signature().count()).sum()
    );

    let [sent, received] =
        ["type1", "type2"].map(|name| program.genes(name).unwrap()[0].name.clone());
    let pairs = [
        LigandReceptor { ligand: vec![sent.clone()], receptor: vec![received] },
        LigandReceptor { ligand: vec!["X".into()], receptor: vec!["Y".into()] },
    ];
    let links = dialogue::network(program, &pairs).links;
    assert!(
        links.len() == 1
            && links[0].sources.contains(&"type1")
            && links[0].targets.contains(&"type2")
    );

    let types = fit.scores().cell_types().groups();
    let scores: Vec<f64> =
        types[0].iter().map(|&cell| fit.scores().program("MCP1").unwrap()[cell]).collect();
    let residuals = fit.residual_expression(cells, "type1", &[&sent]).unwrap();
    assert!(
        stats::pearson(residuals.as_slice(), &scores).abs() < 1e-9
            && (residuals.mean() - program.genes("type1").unwrap()[0].mean).abs() < 1e-9
    );
}

#[test]
fn cells_moved_in_from_another_sample_are_out_of_place() {
    let simulated = simulate(|_| {});
    let (order, mut labels) =
        (stats::order(&simulated.truth[0].activity), samples(&simulated.cells));
    let moved: Vec<usize> =
        (0..labels.len()).filter(|&cell| labels[cell] == order[0]).take(8).collect();
    moved.iter().for_each(|&cell| labels[cell] = order[29]);
    let cells = simulated
        .cells
        .clone()
        .with_column("sample", Factor::from_labels(labels.iter().map(usize::to_string)))
        .unwrap();
    let ranks = stats::ranks(&fit(&cells, |_| {}).scores().environment());
    let moved: Vec<f64> = moved.iter().map(|&cell| ranks[cell] / ranks.len() as f64).collect();
    assert!(stats::mean(&moved) < 0.1, "{moved:?}");
}

#[test]
fn a_program_between_donors_gets_its_genes() {
    let simulated = simulate(|design| {
        (design.samples, design.cells, design.samples_per_donor) = (48, 2900, 3);
        design.programs[0].level = mcp_suite::expr::simulate::Level::Donor;
    });
    let fit = fit(&simulated.cells, |_| {});
    for (cell_type, planted) in &simulated.truth[0].genes {
        let hits = fit.programs()[0]
            .genes(cell_type)
            .unwrap()
            .iter()
            .filter(|gene| planted.contains_key(&gene.name))
            .count();
        assert!(hits >= 15, "{hits} in {cell_type}");
    }
}
