//! Counts and rankings on a worked example.

use lr_prior::{Error, GeneState, LigandReceptor, Signalling, Snapshot};

fn pair(ligand: &[&str], receptor: &[&str]) -> LigandReceptor {
    let names = |genes: &[&str]| genes.iter().map(|&gene| gene.into()).collect();
    LigandReceptor { ligand: names(ligand), receptor: names(receptor) }
}

/// A sends L and M throughout. B has R1 always and R2 from time 6. C has R1, and exists only at time 0.
fn snapshots() -> Vec<Snapshot> {
    let at = |time: f64| {
        let genes = |up: &[&str]| {
            let mean = |gene| if gene == "M" { 2.0 + (3.0 * time).sin() } else { 1.0 + time };
            ["L", "M", "R1", "R2"]
                .map(|gene| {
                    (gene.to_owned(), GeneState { mean: mean(gene), is_up: up.contains(&gene) })
                })
                .into()
        };
        let mut snapshot = Snapshot { time, ..Snapshot::default() };
        snapshot.cell_types.insert("A".into(), genes(&["L", "M"]));
        snapshot
            .cell_types
            .insert("B".into(), genes(if time >= 6.0 { &["R1", "R2"] } else { &["R1"] }));
        snapshot.cell_types.extend((time == 0.0).then(|| ("C".into(), genes(&["R1"]))));
        snapshot
    };
    (0..8).map(f64::from).map(at).collect()
}

fn signalling() -> Signalling {
    let pairs = [
        pair(&["L"], &["R1"]),
        pair(&["L"], &["R1"]),
        pair(&["M"], &["R1", "R2"]),
        pair(&["X"], &["R1"]),
    ];
    Signalling::new(snapshots(), &pairs).unwrap()
}

#[test]
fn complexes_need_every_subunit_and_absent_types_do_not_dilute() {
    let signalling = signalling();
    assert_eq!(
        signalling.counts().filter(|count| count.2 > 0.0).collect::<Vec<_>>(),
        [("A", "B", 1.25), ("A", "C", 1.0)]
    );
    assert_eq!(
        signalling.prior(None).unwrap().edges().collect::<Vec<_>>(),
        [("A", "B"), ("A", "C")]
    );
    assert_eq!(signalling.prior(Some(1.1)).unwrap().edges().count(), 1);
    assert!(matches!(signalling.prior(Some(2.0)), Err(Error::NoEdges { .. })));
    assert_eq!(signalling.with_fewer_pairs(0.5, mcp_core::Seed(0)).unwrap().pairs().len(), 1);
}

#[test]
fn the_pair_that_follows_the_effect_ranks_first() {
    let signalling = signalling();
    let falling: Vec<f64> = signalling.times().iter().map(|time| -time).collect();
    let ranked = signalling.rank_pairs("A", "B", &falling).unwrap();
    assert_eq!(ranked[0].pair.ligand, ["L"]);
    let best = ranked[0].both;
    assert!(
        best.pearson < -0.999_999
            && best.spearman == -1.0
            && (best.mutual_information - 2f64.ln()).abs() < 1e-12
    );
    assert!(ranked[1].ligand.pearson.abs() < 0.5);
    assert!(signalling.rank_pairs("A", "C", &falling).unwrap().is_empty());
}

#[test]
fn pairs_of_another_species_are_refused() {
    assert!(matches!(
        Signalling::new(snapshots(), &[pair(&["l"], &["r1"])]),
        Err(Error::NoSharedGenes { usable: 0, pairs: 1 })
    ));
}
