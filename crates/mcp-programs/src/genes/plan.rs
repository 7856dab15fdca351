//! Which genes each cell type takes forward for each of its programs.

use mcp_expr::{features::ModuleFeatures, modules::Modules, screen::Query};
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::{
    ambient::Sources,
    effects::{Effects, Tester},
};
use crate::{Discovery, Error, Rules, Screened, Swaps, index::CandidateIndex, rules::EffectRules};

/// One view's programs, with its cells' variate scores and its chosen genes in each.
pub(crate) struct Member<'a> {
    pub programs: Vec<CandidateIndex>,
    pub scores: Vec<Vec<f64>>,
    pub screened: Screened,
    pub by_effects: Option<ByEffects<'a>>,
}

/// The effects of all of a type's genes in each of its programs.
pub(crate) struct ByEffects<'a> {
    pub features: &'a ModuleFeatures,
    pub effects: Vec<Effects>,
    sources: Sources,
    rules: &'a EffectRules,
}

impl ByEffects<'_> {
    /// The test in the samples that these modules were found in.
    pub fn tester<'t>(&'t self, modules: &'t Modules) -> Tester<'t> {
        Tester {
            expression: &self.features.expression,
            modules,
            sources: &self.sources,
            rules: self.rules,
        }
    }
}

impl<'a> Member<'a> {
    fn new(
        discovery: &'a Discovery<'_>,
        view: usize,
        rules: Option<&'a EffectRules>,
    ) -> Result<Self, Error> {
        let own = &discovery.views.types()[view];
        let mut programs = discovery.reported();
        programs.retain(|&candidate| discovery.component(candidate).members.contains(&view));
        let scores = programs
            .iter()
            .filter_map(|candidate| discovery.variate_scores(candidate.0, own.cell_type.name()))
            .collect();
        let mut screened =
            Screened { chosen: Vec::new(), correlations: DMatrix::zeros(0, programs.len()) };
        let Some((features, rules)) = own.features.as_modules().zip(rules) else {
            return Ok(Self { programs, scores, screened, by_effects: None });
        };

        let genes = features.expression.genes();
        let sources = Sources::new(&discovery.views.cohort, own.cell_type.name(), genes, rules);
        let mut by_effects = ByEffects { features, effects: Vec::new(), sources, rules };
        let test = |&candidate: &CandidateIndex| {
            let mut weights = vec![0.0; own.features.names().len()];
            for (&module, &weight) in
                own.kept.iter().zip(&discovery.component(candidate).weights[view])
            {
                weights[module] = weight;
            }
            by_effects.tester(&features.modules).effects(&weights)
        };
        by_effects.effects = programs.par_iter().map(test).collect::<Result<_, _>>()?;
        for effects in &by_effects.effects {
            screened.chosen.push(
                effects
                    .leads
                    .iter()
                    .map(|&lead| (genes[lead], effects.correlation(lead)))
                    .collect(),
            );
        }
        Ok(Self { programs, scores, screened, by_effects: Some(by_effects) })
    }
}

/// One for each view.
pub(super) fn members<'a>(
    discovery: &'a Discovery<'_>,
    rules: &'a Rules,
    swaps: &Swaps<'_>,
) -> Result<Vec<Member<'a>>, Error> {
    let views = &discovery.views;
    let uses_effects = rules.effects.enabled && swaps.screen.is_none() && swaps.gene_test.is_none();
    let mut members: Vec<Member<'a>> = (0..views.types().len())
        .into_par_iter()
        .map(|view| Member::new(discovery, view, uses_effects.then_some(&rules.effects)))
        .collect::<Result<_, _>>()?;

    let to_screen: Vec<usize> =
        (0..members.len()).filter(|&view| members[view].by_effects.is_none()).collect();
    if to_screen.is_empty() {
        return Ok(members);
    }
    let query = |&view: &usize| {
        let cell_type = &views.types()[view].cell_type;
        Query { cell_type, genes: cell_type.genes(), scores: &members[view].scores }
    };
    let queries: Vec<Query<'_>> = to_screen.iter().map(query).collect();
    let screened = swaps.screen.unwrap_or(&rules.screen).screen(&views.cohort, &queries)?;
    mcp_core::Error::check_length("the screen's list of outcomes", screened.len(), queries.len())?;
    for (screened, query) in screened.iter().zip(&queries) {
        screened.check(query)?;
    }
    for (view, screened) in to_screen.into_iter().zip(screened) {
        members[view].screened = screened;
    }
    Ok(members)
}
