//! The paper's validation, on MERFISH.

use mcp_benches::{MAIN_TYPES, Outcome, merfish};
use mcp_suite::dialogue::{self, NicheSettings, Pipeline};

/// Tests on the slices of one animal, after training on the other.
pub fn held_out_animal(slices: &[&str]) -> Outcome {
    let Some((cells, mut settings)) = merfish()? else { return Ok(()) };
    settings.held_out = slices.iter().map(|&slice| slice.into()).collect();
    println!("\nHeld out: {slices:?}");
    println!(
        "\n| Cell types | First p | Programs | Flagged | Held-out correlation | Best gene, PC and NMF | Micro AUROC | Macro AUROC | Adjacency: programs | PCs | Genes |\n| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- |"
    );
    for (at, first) in MAIN_TYPES.into_iter().enumerate() {
        for second in &MAIN_TYPES[at + 1..] {
            settings.cell_types = vec![first.into(), (*second).into()];
            let pipeline = Pipeline::new(&settings)?;
            let fit = pipeline.fit(&cells)?;
            let flagged = fit.programs().iter().filter(|program| !program.flags.is_empty()).count();
            print!(
                "| {first}, {second} | {:.3} | {} | {flagged} |",
                fit.candidates()[0].p_value,
                fit.programs().len()
            );
            match pipeline.validate(&fit, &cells)?.first() {
                None => println!(" | | | | | | |"),
                Some(pair) => println!(
                    " {} | {} | {:.2} | {:.2} | {:.3} | {:.3} | {:.3} |",
                    Vec::from_iter(
                        pair.programs.iter().map(|one| format!("{:.2}", one.correlation))
                    )
                    .join(", "),
                    [&pair.gene_correlations, &pair.pc_correlations, &pair.nmf_correlations]
                        .map(|all| format!("{:.2}", all.iter().copied().fold(f64::NAN, f64::max)))
                        .join(", "),
                    pair.programs[0].micro,
                    pair.programs[0].macro_,
                    pair.adjacency,
                    pair.adjacency_pcs,
                    pair.adjacency_genes
                ),
            }
        }
    }
    Ok(())
}

/// Trains on the neurons of one animal as dissociated patches of 220 micrometres, and tests in the other's tissue.
pub fn dissociated() -> Outcome {
    let Some((cells, mut settings)) = merfish()? else { return Ok(()) };
    settings.cell_types.truncate(2);
    settings.held_out = vec!["animal1_bregma-0.09".into()];
    let mut in_patches = settings.clone();
    in_patches.niches = Some(NicheSettings::diameter(220.0));
    let cells = mcp_suite::programs::dissociated(&Pipeline::new(&in_patches)?.cohort(&cells)?)?;
    in_patches.niches = None;
    let fit = dialogue::fit(&cells, &in_patches)?;
    println!("\nTrained on {}:", fit.scores());
    for one in
        Pipeline::new(&settings)?.validate(&fit, &cells)?.iter().flat_map(|pair| &pair.programs)
    {
        println!(
            "{}: correlation {:.2}, micro AUROC {:.2}, macro AUROC {:.2}",
            one.program, one.correlation, one.micro, one.macro_
        );
    }
    Ok(())
}
