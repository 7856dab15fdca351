//! Compares Wilcoxon tests, variable genes and PCs with scanpy's, on the Kang cohort.

use mcp_benches::{Outcome, data, numbers_from, python};
use mcp_suite::{
    core::stats::pearson,
    expr::{Cohort, Design, features, markers, variable_genes},
    io::{CellFile, TextTable},
};

const CELL_TYPE: &str = "CD14+ Monocytes";

fn main() -> Outcome {
    let (path, folder) =
        (data("data/cohorts/kang.h5ad").ok_or("set MCP_DATA")?, tempfile::tempdir()?);
    numbers_from(python("scanpy_results.py").arg(&path).arg(CELL_TYPE).arg(folder.path()))?;
    let [genes, pcs] =
        ["genes.csv", "pcs.csv"].map(|name| TextTable::open(folder.path().join(name))?.columns());
    let (genes, pcs, cells) = (genes?, pcs?, CellFile::new(path).read()?);
    let flagged = |name: &str| -> Outcome<Vec<usize>> {
        Ok(genes
            .numbers(name)?
            .iter()
            .enumerate()
            .filter(|flag| *flag.1 == 1.0)
            .map(|flag| flag.0)
            .collect())
    };
    let shared = |ours: &[usize], theirs: &[usize]| {
        ours.iter().filter(|gene| theirs.binary_search(gene).is_ok()).count()
    };

    let mut design = Design::default();
    design.sample = mcp_suite::core::ColumnChoice::Unused;
    design.donor = mcp_suite::core::ColumnChoice::Unused;
    let cohort = Cohort::new(&cells, &design)?;
    let tests = markers::rank_sum_tests(&cohort, false, |_, tests| tests)?.remove(0);
    for (index, name) in cohort.types().iter().map(|cell_type| cell_type.name()).enumerate() {
        let difference = tests
            .z
            .column(index)
            .iter()
            .zip(&*genes.numbers(&format!("z {name}"))?)
            .map(|(a, b)| (a - b).abs())
            .fold(0.0, f64::max);
        let (ours, theirs) = (tests.up_regulated(index, 0.01), flagged(&format!("up {name}"))?);
        println!(
            "{name}: z differs by at most {difference:.1e}; up: ours {}, scanpy's {}, shared {}",
            ours.len(),
            theirs.len(),
            shared(&ours, &theirs)
        );
    }

    design.cell_types = vec![CELL_TYPE.into()];
    let theirs = flagged("variable")?;
    println!(
        "Variable genes of {CELL_TYPE}: {} of 2000 shared",
        shared(&variable_genes(&Cohort::new(&cells, &design)?, 2000)?[0], &theirs)
    );
    design.exclude_genes = (0..cells.genes().len())
        .filter(|gene| theirs.binary_search(gene).is_err())
        .map(|gene| cells.genes()[gene].clone())
        .collect();
    let ours = features::principal_components(&Cohort::new(&cells, &design)?, 2000, 30)?.remove(0);
    let correlations = (0..30)
        .map(|pc| Ok(pearson(&ours.column(pc), &pcs.numbers(&format!("PC{pc}"))?).abs()))
        .collect::<Outcome<Vec<f64>>>()?;
    println!(
        "Lowest correlation of 30 PCs on scanpy's genes: {:.8}",
        correlations.into_iter().fold(1.0, f64::min)
    );
    Ok(())
}
