//! The simulated inputs of the timings.

use mcp_suite::{
    dialogue::{NicheSettings, Settings},
    expr::simulate::{Planted, Simulation},
};

use crate::Outcome;

/// A named cohort or tissue, with the settings that look for as many programs as it has.
pub fn cohort(name: &str) -> Outcome<(Simulation, Settings)> {
    // Cells, genes, cell types, samples and programs.
    let shape = match name {
        "small" => [6000, 2000, 3, 30, 3],
        "usual" => [10_000, 10_000, 5, 60, 5],
        "large" => [100_000, 10_000, 5, 60, 5],
        "wide" => [40_000, 25_000, 8, 120, 4],
        "many" => [200_000, 2000, 20, 1000, 5],
        "atlas-tenth" => [100_000, 20_000, 10, 200, 5],
        "atlas" => [1_000_000, 20_000, 10, 200, 5],
        "atlas-shallow" | "atlas-shallow-triple" => {
            let (mut design, settings) = cohort("atlas")?;
            (design.genes, design.depth) = (5000, 500.0);
            design.cells *= if name.ends_with("triple") { 3 } else { 1 };
            return Ok((design, settings));
        }
        "medium" => [60_000, 8000, 4, 45, 5],
        "deep" => [50_000, 15_000, 6, 24, 5],
        "tall" => [150_000, 4000, 7, 80, 3],
        "broad" => [45_000, 18_000, 3, 36, 2],
        "types-6" => [60_000, 2000, 6, 50, 5],
        "types-60" => [60_000, 2000, 60, 50, 5],
        "thousand" | "thousand-sites" => [60_000, 2000, 3, 1000, 5],
        "niches-4" | "niches-24" => {
            let (mut design, mut settings) = tissue(15_000)?;
            design.cell_types = name["niches-".len()..].parse()?;
            settings.programs = 5;
            return Ok((design, settings));
        }
        _ => return tissue(name.strip_prefix("tissue-").ok_or("no such input")?.parse()?),
    };
    let (mut design, mut settings) = (Simulation::default(), Settings::default());
    [design.cells, design.genes, design.cell_types, design.samples, settings.programs] = shape;
    design.programs = vec![Planted::default(); settings.programs];
    Ok((design, settings))
}

/// Slides like the paper's MERFISH data: 6,250 cells of six types on each, and 155 genes.
fn tissue(cells: usize) -> Outcome<(Simulation, Settings)> {
    let (mut design, mut settings) = (Simulation::tissue(), Settings::default());
    (design.cells, design.samples, design.cell_types) = (cells, cells.div_ceil(6250), 6);
    (design.genes, design.factor_genes, design.depth) = (155, 15, 300.0);
    design.programs = vec![Planted::default(); 2];
    (settings.programs, settings.niches) = (2, Some(NicheSettings::diameter(75.0)));
    Ok((design, settings))
}
