//! Real cohorts of sums: blood in COVID-19, and heart after infarction.

use mcp_benches::{data, sample_scores};
use mcp_suite::{
    Cells,
    core::stats,
    dialogue::{self, Fit, Flag, Program, Settings},
};

fn fit(name: &str, change: impl FnOnce(&mut Settings)) -> (Cells<'static>, Fit) {
    let mut settings = Settings::default();
    change(&mut settings);
    let cells =
        dialogue::read(data(&format!("data/cohorts/{name}.h5ad")).unwrap(), &settings).unwrap();
    let fit = dialogue::fit(&cells, &settings).unwrap();
    (cells, fit)
}

/// The mean of a value of the rows in each sample.
fn by_sample(cells: &Cells<'_>, values: &[f64]) -> Vec<f64> {
    let groups = cells.annotations().factor("sample").unwrap().groups();
    groups
        .iter()
        .map(|rows| stats::mean(&Vec::from_iter(rows.iter().map(|&row| values[row]))))
        .collect()
}

/// The mean log counts per million of Hallmark's interferon alpha genes, z-scored within each type.
fn interferon_scores(cells: &Cells<'_>) -> Vec<f64> {
    let sets = mcp_suite::io::read_gmt(data("data/gene_sets/hallmark.gmt").unwrap()).unwrap();
    let set =
        &sets.iter().find(|set| set.name == "HALLMARK_INTERFERON_ALPHA_RESPONSE").unwrap().genes;
    let block = cells.expression().block(0..cells.len()).unwrap();
    let (mut totals, mut scores) = (vec![0.0; cells.len()], vec![0.0; cells.len()]);
    block.for_each(Some, |row, _, count| totals[row] += f64::from(count));
    let is_in_set: Vec<bool> = cells.genes().iter().map(|gene| set.contains(gene)).collect();
    block.for_each(Some, |row, gene, count| {
        if is_in_set[gene] {
            scores[row] += (1e6 * f64::from(count) / totals[row]).ln_1p();
        }
    });
    for rows in cells.annotations().factor("cell_type").unwrap().groups() {
        let mut own: Vec<f64> = rows.iter().map(|&row| scores[row]).collect();
        stats::standardise(&mut own);
        rows.iter().zip(own).for_each(|(&row, score)| scores[row] = score);
    }
    by_sample(cells, &scores)
}

fn has(program: &Program, cell_type: &str, name: &str) -> bool {
    program.genes(cell_type).is_ok_and(|genes| genes.iter().any(|gene| gene.name == name))
}

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn covid_has_an_interferon_program_and_none_of_its_sites() {
    let (cells, fit) = fit("covid", |_| {});
    let follows = |program: &Program, values: &[f64]| {
        stats::pearson(&sample_scores(&fit, program).unwrap(), values).abs()
    };
    let interferon = interferon_scores(&cells);
    let program = fit
        .programs()
        .iter()
        .max_by(|a, b| follows(a, &interferon).total_cmp(&follows(b, &interferon)))
        .unwrap();
    println!("{} follows interferon at {:.2}", program.name, follows(program, &interferon));
    assert!(follows(program, &interferon) >= 0.85 && !program.flags.contains(&Flag::Ambient));
    let has_all = |part: &&dialogue::Part| {
        ["ISG15", "MX1", "IFI44L"].iter().all(|gene| has(program, &part.cell_type, gene))
    };
    assert!(program.parts.iter().filter(has_all).count() >= 4);

    let sites: Vec<f64> = cells
        .annotations()
        .factor("cohort")
        .unwrap()
        .codes()
        .flatten()
        .map(|site| site as f64)
        .collect();
    for program in fit.programs().iter().filter(|program| program.flags.is_empty()) {
        println!(
            "{} follows the sites at {:.2}",
            program.name,
            follows(program, &by_sample(&cells, &sites))
        );
        assert!(follows(program, &by_sample(&cells, &sites)) < 0.7, "{}", program.name);
    }
}

#[test]
#[cfg_attr(not(mcp_data), ignore = "needs MCP_DATA")]
fn the_heart_has_a_program_of_ischaemia_without_muscle_genes_in_other_types() {
    let (cells, fit) = fit("heart_infarct", |_| {});
    let tests = fit.associations(fit.scores(), &cells, "phenotype").unwrap();
    let overall =
        tests.iter().find(|one| one.program == "MCP1" && one.cell_type.is_none()).unwrap();
    assert!(overall.test.unwrap().p_value < 0.005 && fit.programs()[0].flags.is_empty(), "{fit}");
    let markers = [
        "RBM20", "MLIP", "DMD", "TTN", "RYR2", "MYH7", "TNNT2", "ANKRD1", "CTNNA3", "FHL2", "MYL2",
        "NPPB",
    ];
    for program in fit.programs() {
        for marker in markers {
            assert!(
                !has(program, "Fib", marker) && !has(program, "Endo", marker),
                "{marker} in {}",
                program.name
            );
        }
    }
}
