//! Which genes each cell type takes forward for each of its programs.

use mcp_core::{linalg::column, robust::Trend};
use mcp_expr::{Conversion, ScaledGenes, WeightedSum, features::ModuleFeatures, screen::Query};
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::{ambient::Sources, contact, effects::Tester, in_niches, outcome::Effects};
use crate::{Discovery, Error, Rules, Screened, Swaps, index::CandidateIndex, rules::EffectRules};

/// One view's programs, with its cells' variate scores and its chosen genes in each.
pub(crate) struct Member<'a> {
    pub programs: Vec<CandidateIndex>,
    pub scores: Vec<Vec<f64>>,
    pub screened: Screened,
    /// The test of all its genes in each program, if that decides. The first chosen genes are then its leads.
    pub effects: Vec<Effects>,
    pub by_modules: Option<ByModules<'a>>,
    /// For modules: the weights of each program's leads if its signature is the usual one, and the cells' sums by those.
    pub usual_weights: Vec<Vec<f64>>,
    pub usual_sums: Vec<Vec<f64>>,
}

/// What the test of a type's genes against its modules needs.
pub(crate) struct ByModules<'a> {
    pub features: &'a ModuleFeatures,
    pub sources: Sources,
    pub trend: Trend,
    pub rules: &'a EffectRules,
}

impl<'a> Member<'a> {
    /// Without its cells' scores.
    fn new(
        discovery: &'a Discovery<'_>,
        view: usize,
        rules: Option<&'a EffectRules>,
    ) -> Result<Self, Error> {
        let own = &discovery.views.types()[view];
        let mut programs = discovery.reported();
        programs.retain(|&candidate| discovery.component(candidate).members.contains(&view));
        let mut member = Self {
            screened: Screened {
                chosen: Vec::new(),
                correlations: DMatrix::zeros(0, programs.len()),
            },
            programs,
            scores: Vec::new(),
            effects: Vec::new(),
            by_modules: None,
            usual_weights: Vec::new(),
            usual_sums: Vec::new(),
        };
        let Some((features, rules)) = own.features.as_modules().zip(rules) else {
            return Ok(member);
        };

        let genes = features.expression.genes();
        let sources =
            Sources::new(&discovery.views.cohort, own.cell_type.name(), genes, &[], rules);
        let trend = Trend::along(features.expression.gene_roots());
        let by_modules = ByModules { features, sources, trend, rules };
        let tester = Tester::new(&by_modules, &features.modules);
        let test = |&candidate: &CandidateIndex| {
            tester.effects(&discovery.feature_weights(discovery.component(candidate), view))
        };
        member.effects = member.programs.par_iter().map(test).collect::<Result<_, _>>()?;
        for effects in &member.effects {
            let leads = effects.leads.iter().map(|&lead| (genes[lead], effects.correlation(lead)));
            member.screened.chosen.push(leads.collect());
            member.usual_weights.push(tester.weights(effects, &effects.leads));
        }
        Ok(Self { by_modules: Some(by_modules), ..member })
    }

    /// The terms of a program's score: its leads' normalised values, each with its factor at these weights.
    pub fn terms(&self, part: usize, weights: &[f64]) -> Vec<(usize, f64)> {
        let Some(ByModules { features, .. }) = &self.by_modules else { return Vec::new() };
        let (effects, expression) = (&self.effects[part], &features.expression);
        let term = |(&lead, weight): (&usize, &f64)| {
            (
                expression.genes()[lead],
                effects.statistics[lead].signum() * weight / expression.sds()[lead],
            )
        };
        effects.leads.iter().zip(weights).map(term).collect()
    }
}

/// Gives every member its cells' variate scores and usual sums, in at most one pass over the matrix.
fn score_cells(discovery: &Discovery<'_>, members: &mut [Member<'_>]) -> Result<(), Error> {
    let types = discovery.views.types();
    let mut sums = Vec::new();
    for (view, member) in members.iter().enumerate() {
        let cell_type = &types[view].cell_type;
        sums.extend(
            member.programs.iter().filter_map(|&candidate| {
                discovery.module_sum(discovery.component(candidate), view)
            }),
        );
        for (part, weights) in member.usual_weights.iter().enumerate() {
            sums.push(WeightedSum { cell_type, terms: member.terms(part, weights) });
        }
    }
    let mut scored = discovery.views.cohort.weighted_sums(&sums, Conversion::NONE)?.into_iter();
    for (view, member) in members.iter_mut().enumerate() {
        member.scores = match types[view].features.as_modules() {
            Some(_) => scored.by_ref().take(member.programs.len()).collect(),
            None => member
                .programs
                .iter()
                .map(|&candidate| discovery.feature_scores(discovery.component(candidate), view))
                .collect(),
        };
        member.usual_sums = scored.by_ref().take(member.usual_weights.len()).collect();
    }
    members.par_iter_mut().zip(types).for_each(|(member, own)| {
        let confounders = own.cell_type.confounder_basis();
        member.scores.iter_mut().for_each(|scores| confounders.remove_from(scores));
    });
    Ok(())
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
    score_cells(discovery, &mut members)?;

    let to_screen: Vec<usize> =
        (0..members.len()).filter(|&view| members[view].by_modules.is_none()).collect();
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
    if uses_effects && views.dependence.has_niches() {
        test_in_niches(discovery, &mut members, &rules.effects)?;
    }
    Ok(members)
}

/// Tests all genes, and puts the leads before the screen's genes, from which those of other types' RNA go.
fn test_in_niches(
    discovery: &Discovery<'_>,
    members: &mut [Member<'_>],
    rules: &EffectRules,
) -> Result<(), Error> {
    let views = &discovery.views;
    let active: Vec<usize> =
        (0..members.len()).filter(|&view| !members[view].programs.is_empty()).collect();
    let requests: Vec<_> = active
        .iter()
        .map(|&view| &views.types()[view].cell_type)
        .map(|own| (own, own.genes()))
        .collect();
    let all = views.cohort.map_panels(&requests, |request, panel| {
        let (view, values) = (active[request], ScaledGenes::new(panel));
        let test = |&candidate: &CandidateIndex| {
            let own = &views.types()[view].cell_type;
            let mut partners = Vec::new();
            for &other in
                discovery.component(candidate).members.iter().filter(|&&other| other != view)
            {
                let part = members[other].programs.partition_point(|&earlier| earlier < candidate);
                let correlations = column(&members[other].screened.correlations, part);
                partners.push(contact::Partner {
                    cell_type: &views.types()[other].cell_type,
                    scores: &members[other].scores[part],
                    correlations,
                });
            }
            // A gradient can run through two types and make one's genes look like the other's markers, so members are judged by contact.
            let names: Vec<&str> =
                partners.iter().map(|partner| partner.cell_type.name()).collect();
            let foreign =
                Sources::new(&views.cohort, own.name(), own.genes(), &names, rules).is_foreign;
            let exchanged = contact::exchanged(views, own, &values, &partners, rules)?;
            let is_ambient: Vec<bool> = foreign
                .iter()
                .zip(exchanged)
                .map(|(foreign, exchanged)| foreign | exchanged)
                .collect();
            let mut effects = in_niches::effects(discovery, candidate, view, &values, rules)?;
            effects.call(&effects.statistics.clone(), &is_ambient, rules);
            effects.measure_contamination(0.0, rules);
            Ok(effects)
        };
        members[view].programs.par_iter().map(test).collect::<Result<Vec<_>, Error>>()
    })?;

    for (view, all) in active.into_iter().zip(all) {
        let genes = views.types()[view].cell_type.genes();
        for (chosen, effects) in members[view].screened.chosen.iter_mut().zip(&all) {
            let mut first: Vec<(usize, f64)> = effects
                .leads
                .iter()
                .map(|&lead| (genes[lead], effects.correlation(lead)))
                .collect();
            let taken: std::collections::HashSet<usize> =
                effects.leads.iter().chain(&effects.ambient).map(|&at| genes[at]).collect();
            first.extend(chosen.iter().filter(|(gene, _)| !taken.contains(gene)));
            *chosen = first;
        }
        members[view].effects = all;
    }
    Ok(())
}
