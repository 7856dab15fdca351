//! Public types can be shared between threads, and a run can be followed and cancelled from another.

use std::{collections::BTreeSet, fmt::Debug, sync::Mutex};

use mcp_suite::{
    Monitor, core, dialogue, diisco, expr, gp, gprn, io, lr, mixed, plot, pmd, programs, spatial,
};

#[test]
fn public_types_are_send_sync_and_debug() {
    fn check<T: Send + Sync + Debug + ?Sized>() {}
    macro_rules! check {
        ($($name:ty),* $(,)?) => { $(check::<$name>();)* };
    }
    // These hold nearly all the other types.
    check!(
        mcp_suite::Error,
        core::Cells,
        core::Block,
        core::Table,
        core::Surrogates,
        core::Progress,
        core::panel::Panel
    );
    check!(
        dialogue::Pipeline,
        dialogue::Discovery,
        dialogue::Results,
        dialogue::Saved,
        dialogue::RegionModel,
        programs::Pairing
    );
    check!(
        diisco::Pipeline,
        diisco::Results,
        diisco::Saved,
        diisco::Course,
        diisco::Check,
        diisco::RankedPair,
        lr::ProgramNetwork
    );
    check!(
        expr::simulate::Simulated,
        expr::screen::Correlations,
        gprn::simulate::Simulated,
        gprn::Prediction,
        gprn::Draws
    );
    check!(gp::Regression, gp::Learned, mixed::Model, mixed::MixedFit, mixed::Batch, pmd::Search);
    check!(spatial::Tissue, spatial::Niches, spatial::Neighbours, spatial::validation::Adjacency);
    check!(
        io::CellFile,
        io::PairFile,
        io::TextTable,
        io::Output,
        plot::Page,
        plot::Plot,
        plot::HeatMap,
        plot::Map
    );
    check!(
        dyn Monitor,
        dyn core::NullModel,
        dyn pmd::Decomposition,
        dyn programs::GeneTest,
        dyn gprn::Likelihood
    );
    check!(
        dyn expr::features::FeatureExtractor,
        dyn spatial::NicheBuilder,
        dyn gp::Kernel,
        dyn core::Expression
    );
}

/// Notes the stages, and cancels once one of them has begun.
#[derive(Default)]
struct Stages {
    seen: Mutex<BTreeSet<String>>,
    cancels: String,
}

impl Monitor for Stages {
    fn progress(&self, stage: &str, done: usize, total: usize) {
        assert!(done <= total, "{stage}");
        self.seen.lock().unwrap().insert(stage.into());
    }

    fn is_cancelled(&self) -> bool {
        self.seen.lock().unwrap().contains(&self.cancels)
    }
}

#[test]
fn a_fit_from_disk_equals_one_in_memory_and_stops_in_any_stage() {
    let (folder, cells) =
        (tempfile::tempdir().unwrap(), expr::simulate::Simulation::small().run().unwrap().cells);
    let path = folder.path().join("cells.h5ad");
    io::write_h5ad(&path, &cells, &[]).unwrap();
    let (on_disk, mut settings) =
        (io::CellFile::new(path).streamed(true).read().unwrap(), dialogue::Settings::default());
    (settings.programs, settings.variable_genes) = (1, 200);
    let run = |monitor: &Stages| {
        dialogue::Pipeline::new(&settings).unwrap().with_monitor(monitor).fit(&on_disk)
    };

    let followed = Stages::default();
    let named = cells.clone().with_source(on_disk.source().clone());
    assert_eq!(
        format!("{:?}", run(&followed).unwrap()),
        format!("{:?}", dialogue::fit(&named, &settings).unwrap())
    );
    let stages = followed.seen.into_inner().unwrap();
    for stage in [
        "checking values",
        "sums",
        "features",
        "scoring cells",
        "significance of component 1",
        "membership of component 1",
        "resampling",
        "signatures",
    ] {
        assert!(stages.contains(stage), "{stages:?}");
    }
    for cancels in stages {
        let stopped = run(&Stages { cancels: cancels.clone(), ..Stages::default() }).map(drop);
        assert!(
            stopped.is_err_and(|error| mcp_suite::Error::from(error).is_cancelled()),
            "{cancels}"
        );
    }
}
