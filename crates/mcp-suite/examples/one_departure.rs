//! Runs the published method with one step changed, to see what that step alone does.

use mcp_suite::{
    dialogue::{Pipeline, Rules, Settings},
    expr::simulate::Simulation,
};

fn main() -> Result<(), mcp_suite::Error> {
    let cells = Simulation::small().run()?.cells;

    let settings = Settings::published();
    let published = Pipeline::new(&settings)?.fit(&cells)?;

    let mut rules = settings.rules()?;
    rules.signature = Rules::default().signature;
    let changed = Pipeline::new(&settings)?.with_rules(rules)?.fit(&cells)?;

    let genes = |fit: &mcp_suite::dialogue::Fit| {
        fit.programs().iter().flat_map(|program| program.members_and_genes()).count()
    };
    println!(
        "Signature genes: {} as published, and {} by the default rule",
        genes(&published),
        genes(&changed)
    );
    assert_eq!(published.candidates(), changed.candidates());
    assert_ne!(genes(&published), genes(&changed));
    Ok(())
}
