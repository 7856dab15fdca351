//! Chooses each cell type's signature your own way: here, its best few genes that every partner supports.

use mcp_suite::{
    dialogue::{Gene, Pipeline, Settings},
    expr::simulate::Simulation,
    programs::SignatureRule,
};

/// As many genes as a targeted panel has room for.
#[derive(Debug)]
struct Panel(usize);

impl SignatureRule for Panel {
    fn select(&self, genes: &[Gene], _expressed: usize) -> Vec<bool> {
        let mut supported: Vec<usize> =
            (0..genes.len()).filter(|&at| genes[at].support == 1.0).collect();
        supported.sort_by(|&a, &b| genes[b].rank_score.total_cmp(&genes[a].rank_score));
        supported.truncate(self.0);
        (0..genes.len()).map(|at| supported.contains(&at)).collect()
    }
}

fn main() -> Result<(), mcp_suite::Error> {
    let simulated = Simulation::small().run()?;
    let fit = Pipeline::new(&Settings::default())?
        .with_signature_rule(&Panel(8))
        .fit(&simulated.cells)?;
    let genes = fit.program("MCP1")?.genes("type1")?;
    for gene in &genes {
        println!("{} {}", gene.name, gene.direction);
    }
    let planted = &simulated.truth[0].genes["type1"];
    assert!(genes.len() == 8 && genes.iter().all(|gene| planted.contains_key(&gene.name)));
    Ok(())
}
