//! Tests candidate genes your own way, in place of mixed models.

use mcp_suite::{
    core::stats,
    dialogue::{Error, Pipeline, Settings},
    expr::simulate::Simulation,
    programs::{Effect, GeneTest, Pairing},
};

/// Spearman's correlation, over samples, of a gene's mean with the partner's mean score.
#[derive(Debug)]
struct RankCorrelation;

impl GeneTest for RankCorrelation {
    fn test(
        &self,
        pairing: &Pairing<'_>,
        genes: &[Vec<f64>],
    ) -> Result<Vec<Option<Effect>>, Error> {
        let ranks = |means: &[f64]| {
            stats::ranks(&Vec::from_iter(pairing.units.iter().map(|&unit| means[unit])))
        };
        let scores = pairing.partner_scores.iter().copied().enumerate();
        let (partner, df) =
            (ranks(&pairing.partner.unit_means(scores)), pairing.units.len() as f64 - 2.0);
        let test = |gene: &Vec<f64>| {
            let r = stats::pearson(&ranks(gene), &partner);
            let p_value = stats::t_two_sided(r * (df / (1.0 - r * r)).sqrt(), df);
            p_value.is_finite().then(|| Effect::new(r, p_value))
        };
        Ok(genes.iter().map(test).collect())
    }
}

fn main() -> Result<(), mcp_suite::Error> {
    let simulated = Simulation::small().run()?;
    let pipeline = Pipeline::new(&Settings::default())?.with_gene_test(&RankCorrelation);
    let (fit, planted) = (pipeline.fit(&simulated.cells)?, &simulated.truth[0].genes["type1"]);
    let genes = fit.program("MCP1")?.part("type1")?.signature();
    let found = genes.filter(|gene| planted.contains_key(&gene.name)).count();
    println!("{found} of {} planted genes were found", planted.len());
    assert!(found >= 15);
    Ok(())
}
