//! Seeks programs in your own features: here, the mean z-score of each pathway's genes.

use mcp_suite::{
    core::GeneSet,
    dialogue::{Pipeline, Settings},
    expr::{
        CellType, Cohort, Error, ScaledGenes,
        features::{FeatureExtractor, Features},
        simulate::Simulation,
    },
    nalgebra::DMatrix,
};

#[derive(Debug)]
struct Pathways(Vec<GeneSet>);

impl FeatureExtractor for Pathways {
    fn features(&self, cohort: &Cohort<'_>, own: &CellType) -> Result<Features, Error> {
        let (names, genes) = (cohort.cells().genes(), own.genes());
        let scores = cohort.map_panels(&[(own, genes)], |_, panel| {
            let scaled = ScaledGenes::new(panel);
            let score = |set: &GeneSet| {
                let members = (0..genes.len()).filter(|&at| set.genes.contains(&names[genes[at]]));
                scaled.combine(members.map(|at| (at, 1.0 / set.genes.len() as f64)))
            };
            Ok::<_, Error>(Vec::from_iter(self.0.iter().flat_map(score)))
        })?;
        let values = DMatrix::from_vec(own.rows().len(), self.0.len(), scores.concat());
        Features::new(self.0.iter().map(|set| set.name.clone()).collect(), values)
    }
}

fn main() -> Result<(), mcp_suite::Error> {
    let simulated = Simulation::small().run()?;
    // Real pathways come from `io::read_gmt`. These are the planted genes that go up in each type.
    let sets = simulated.truth[0].genes.iter().map(|(name, genes)| GeneSet {
        name: name.clone(),
        genes: genes.keys().filter(|&gene| genes[gene] > 0.0).cloned().collect(),
    });
    let pathways = Pathways(sets.collect());
    let fit =
        Pipeline::new(&Settings::default())?.with_features(&pathways).fit(&simulated.cells)?;
    println!("{fit}");
    assert_eq!(fit.program("MCP1")?.parts.len(), 3);
    Ok(())
}
