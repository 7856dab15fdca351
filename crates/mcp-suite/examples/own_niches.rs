//! Groups cells into niches your own way: here, around anchor cells.

use mcp_suite::{
    dialogue::{Pipeline, Settings},
    expr::simulate::Simulation,
    spatial::{Error, NicheBuilder, Slide},
};

/// Every twentieth cell is an anchor, as a vessel or a plaque might be. The others join the nearest.
#[derive(Debug)]
struct Territories;

impl NicheBuilder for Territories {
    fn niches(&self, slide: &Slide) -> Result<Vec<usize>, Error> {
        let anchors = slide.neighbours(|cell| cell % 20 == 0);
        Ok(slide
            .positions
            .iter()
            .map(|&position| anchors.nearest(position).map_or(0, |(cell, _)| cell))
            .collect())
    }
}

fn main() -> Result<(), mcp_suite::Error> {
    let mut design = Simulation::tissue();
    (design.genes, design.factor_genes) = (240, 20);
    let cells = design.run()?.cells;
    let fit = Pipeline::new(&Settings::default())?.with_niche_builder(&Territories).fit(&cells)?;
    println!("{fit}");
    assert!(fit.scores().has_niches() && fit.candidates()[0].p_value < 0.05);
    Ok(())
}
