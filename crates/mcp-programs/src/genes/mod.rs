//! Takes each reported program in each member type through screen, test, selection and scoring.
//!
//! In a type whose features are modules, the [`effects`] of all its genes decide the screen, the selection
//! and the scoring, and the mixed models only describe the genes. [In niches](in_niches) they decide the selection.

mod absorbed;
pub(crate) mod ambient;
mod contact;
pub(crate) mod effects;
mod in_niches;
pub(crate) mod outcome;
mod plan;
pub(crate) mod score;
pub(crate) mod screen;
pub(crate) mod select;
pub(crate) mod shown;
pub(crate) mod test;

use std::collections::{BTreeSet, HashMap};

use mcp_core::{Progress, linalg::column};
use mcp_expr::{CellType, ScaledGenes, unit_expression::UnitExpression};
use outcome::Effects;
pub(crate) use plan::{ByModules, Member};
use rayon::prelude::*;
use select::PartnerEffects;

use crate::{
    Discovery, Error, Gene, MixedModel, Note, Pairing, Part, PartnerTest, Rules, Swaps, Target,
    evidence::{flags, resampling::Resampling},
    fit::all_genes::AllGenes,
    index::{CandidateIndex, PartIndex, ProgramIndex},
};

/// A program's part in one cell type, with its cells' scores.
pub(crate) struct Found {
    pub candidate: CandidateIndex,
    pub part: Part,
    pub scores: Vec<f64>,
}

/// One part to make.
#[derive(Clone, Copy)]
struct Job<'a> {
    view: usize,
    part: PartIndex,
    candidate: CandidateIndex,
    values: Values<'a>,
}

/// Where a part's genes have their values.
#[derive(Clone, Copy)]
enum Values<'a> {
    /// In single cells, for some columns of the matrix, which rise.
    Cells { genes: &'a [usize], scaled: &'a ScaledGenes },
    /// In the sums of units. That will do if the signature and its weights are the usual ones.
    Units(&'a UnitExpression),
}

impl Values<'_> {
    /// The position here of a column of the matrix.
    fn slot(&self, gene: usize) -> usize {
        let genes = match self {
            Self::Cells { genes, .. } => genes,
            Self::Units(expression) => expression.genes(),
        };
        genes.partition_point(|&other| other < gene)
    }

    fn mean_and_sd(&self, slot: usize) -> (f64, f64) {
        match self {
            Self::Cells { scaled, .. } => scaled.mean_and_sd(slot),
            Self::Units(expression) => (expression.means()[slot], expression.sds()[slot]),
        }
    }

    fn unit_means(&self, cell_type: &CellType, slots: &[usize]) -> Vec<Vec<f64>> {
        match self {
            Self::Cells { scaled, .. } => cell_type.gene_means(scaled.panel(), slots),
            Self::Units(expression) => {
                slots.iter().map(|&slot| expression.unit_means(slot)).collect()
            }
        }
    }
}

/// The search for genes, after the screen. Lists are by view.
pub(crate) struct GeneSearch<'a> {
    discovery: &'a Discovery<'a>,
    rules: &'a Rules,
    swaps: &'a Swaps<'a>,
    members: Vec<Member<'a>>,
    occurrences: Vec<usize>,
    /// For each candidate, its units as figures show them.
    pub groups: Vec<Vec<Vec<usize>>>,
    pub resampling: Option<Resampling<'a>>,
}

impl<'a> GeneSearch<'a> {
    pub fn new(
        discovery: &'a Discovery<'a>,
        rules: &'a Rules,
        swaps: &'a Swaps<'a>,
    ) -> Result<Self, Error> {
        let views = &discovery.views;
        let members = plan::members(discovery, rules, swaps)?;
        Ok(Self {
            resampling: Resampling::new(discovery, rules, &members)?,
            groups: discovery
                .components()
                .par_iter()
                .map(|component| shown::ordered_groups(views, component))
                .collect(),
            occurrences: occurrences(views.cohort.cells().genes()),
            discovery,
            rules,
            swaps,
            members,
        })
    }

    pub fn notes(&self) -> Vec<Note> {
        let views = &self.discovery.views;
        let mut notes = Vec::new();
        for (own, member) in views.types().iter().zip(&self.members) {
            let constant = match &member.by_modules {
                Some(by_modules) => by_modules.features.expression.constant_genes().to_vec(),
                None => member.screened.constant(own.cell_type.genes()),
            };
            let genes: Vec<String> = constant
                .into_iter()
                .map(|gene| views.cohort.cells().genes()[gene].clone())
                .collect();
            if !genes.is_empty() {
                notes.push(Note::ConstantGenes { cell_type: own.cell_type.name().into(), genes });
            }
        }
        notes
    }

    /// Every part, in the order of the views. A type that needs single cells gets one panel for all its programs.
    pub fn parts(&self) -> Result<Vec<Found>, Error> {
        let views = &self.discovery.views;
        let is_usual = self.swaps.signature_rule.is_none() && self.swaps.scoring.is_none();
        let in_units = |view: usize| {
            let by_modules = self.members[view].by_modules.as_ref().filter(|_| is_usual)?;
            Some(Values::Units(&by_modules.features.expression))
        };
        let active: Vec<usize> = (0..self.members.len())
            .filter(|&view| !self.members[view].programs.is_empty() && in_units(view).is_none())
            .collect();
        let pool = |&view: &usize| {
            let genes: BTreeSet<usize> = self.members[view]
                .screened
                .chosen
                .iter()
                .flatten()
                .map(|&(gene, _)| gene)
                .collect();
            Vec::from_iter(genes)
        };
        let pools: Vec<Vec<usize>> = active.iter().map(pool).collect();
        let requests: Vec<_> = active
            .iter()
            .zip(&pools)
            .map(|(&view, pool)| (&views.types()[view].cell_type, &pool[..]))
            .collect();
        let total = self.members.iter().map(|member| member.programs.len()).sum();
        let progress = Progress::new(views.cohort.monitor(), "signatures", total);
        let parts_of = |view: usize, values: Values<'_>| {
            let parts =
                self.members[view].programs.par_iter().enumerate().map(|(at, &candidate)| {
                    progress.step()?;
                    self.part(Job { view, part: PartIndex(at), candidate, values })
                });
            Ok((view, parts.collect::<Result<Vec<_>, Error>>()?))
        };
        let mut found: Vec<_> = (0..self.members.len())
            .into_par_iter()
            .filter_map(|view| Some(parts_of(view, in_units(view)?)))
            .collect::<Result<_, Error>>()?;
        found.extend(views.cohort.map_panels(&requests, |request, panel| {
            parts_of(
                active[request],
                Values::Cells { genes: &pools[request], scaled: &ScaledGenes::new(panel) },
            )
        })?);
        found.sort_by_key(|&(view, _)| view);
        Ok(found.into_iter().flat_map(|(_, parts)| parts).collect())
    }

    fn part(&self, job: Job<'_>) -> Result<Found, Error> {
        let views = &self.discovery.views;
        let own = &views.types()[job.view];
        let chosen = &self.members[job.view].screened.chosen[job.part.0];
        let slots: Vec<usize> = chosen.iter().map(|&(gene, _)| job.values.slot(gene)).collect();
        let mut genes = Vec::new();
        for (&(gene, correlation), &slot) in chosen.iter().zip(&slots) {
            let name = views.cohort.cells().genes()[gene].clone();
            genes.push(Gene::untested(
                name,
                self.occurrences[gene],
                correlation,
                job.values.mean_and_sd(slot),
            ));
        }
        let mut means = job.values.unit_means(&own.cell_type, &slots);
        let links = self.test(job, &mut genes, &mut means)?;
        let effects = self.effects(job);
        if let Some(effects) = effects {
            for (gene, &(column, _)) in genes.iter_mut().zip(chosen) {
                let at = self.expressed(job.view).partition_point(|&other| other < column);
                gene.rank_score = -effects.p_value(at).max(f64::MIN_POSITIVE).log10();
            }
        }
        self.select(job, &mut genes, &means)?;
        let mut scores = self.score(job, &mut genes, &slots)?;
        let (offset, quality_slope) = score::quality_line(&scores, own.cell_type.quality());
        score::remove_quality(&mut scores, own.cell_type.quality(), (offset, quality_slope));

        // Adjusted p-values tie often; the correlation then decides.
        let mut ranked: Vec<_> = genes.into_iter().zip(means).collect();
        ranked.sort_by(|(a, _), (b, _)| {
            (b.rank_score as f32)
                .total_cmp(&(a.rank_score as f32))
                .then(b.correlation.abs().total_cmp(&a.correlation.abs()))
        });
        let mut is_shown = shown::is_shown();
        let top = ranked.iter().filter(|(gene, _)| gene.in_signature && is_shown(gene));
        let part = Part {
            cell_type: own.cell_type.name().into(),
            top_gene_means: top
                .map(|(_, means)| shown::group_z_scores(means, &self.groups[job.candidate.0]))
                .collect(),
            tested: ranked.into_iter().map(|(gene, _)| gene).collect(),
            offset,
            quality_slope,
            links,
            variance_explained: effects.map_or_else(
                || own.features.variance_explained(&scores),
                |effects| effects.variance_explained,
            ),
            contamination: effects
                .map_or_else(|| self.contamination(job), |effects| effects.contamination),
            all_genes: effects.map(|effects| AllGenes::new(self.expressed(job.view), effects)),
        };
        Ok(Found { candidate: job.candidate, part, scores })
    }

    /// The tests of all of a part's genes, if they decide. Its first tested genes are then their leads, in order.
    fn effects(&self, job: Job<'_>) -> Option<&Effects> {
        self.members[job.view].effects.get(job.part.0)
    }

    /// The columns of the matrix that those tests are of.
    fn expressed(&self, view: usize) -> &[usize] {
        match &self.members[view].by_modules {
            Some(by_modules) => by_modules.features.expression.genes(),
            None => self.discovery.views.types()[view].cell_type.genes(),
        }
    }

    fn part_index(&self, candidate: CandidateIndex, view: usize) -> PartIndex {
        PartIndex(self.members[view].programs.partition_point(|&other| other < candidate))
    }

    fn variate_scores(&self, candidate: CandidateIndex, view: usize) -> &[f64] {
        &self.members[view].scores[self.part_index(candidate, view).0]
    }

    fn partners(&self, job: Job<'_>) -> Vec<usize> {
        self.discovery
            .component(job.candidate)
            .members
            .iter()
            .copied()
            .filter(|&view| view != job.view)
            .collect()
    }

    /// Tests the genes, given their unit means, against each other member. Returns the same tests of the variate score.
    fn test(
        &self,
        job: Job<'_>,
        genes: &mut [Gene],
        means: &mut Vec<Vec<f64>>,
    ) -> Result<Vec<PartnerTest>, Error> {
        let views = &self.discovery.views;
        let own_scores = self.variate_scores(job.candidate, job.view);
        means.push(
            views.types()[job.view].cell_type.unit_means(own_scores.iter().copied().enumerate()),
        );
        let (mut all, mut links) = (Vec::new(), Vec::new());
        for partner in self.partners(job) {
            let names = [job.view, partner].map(|view| views.types()[view].cell_type.name());
            let pairing = Pairing::new(
                views,
                names,
                [own_scores, self.variate_scores(job.candidate, partner)],
                &self.rules.test,
            )?;
            let mut effects = self.swaps.gene_test.unwrap_or(&MixedModel).test(&pairing, means)?;
            mcp_core::Error::check_length(
                "the gene test's list of outcomes",
                effects.len(),
                means.len(),
            )?;
            if let Some(effect) = effects.pop().flatten() {
                links.push(PartnerTest { cell_type: names[1].into(), effect });
            }
            all.push(PartnerEffects { cell_type: names[1].into(), effects });
        }
        means.pop();
        select::weigh(genes, &all, &self.rules.signature);
        Ok(links)
    }

    /// Marks the signature, and gives its genes their stability.
    fn select(&self, job: Job<'_>, genes: &mut [Gene], means: &[Vec<f64>]) -> Result<(), Error> {
        let expressed = self.discovery.views.types()[job.view].cell_type.genes().len();
        let selected = match (self.swaps.signature_rule, self.effects(job)) {
            (None, Some(effects)) => {
                (0..genes.len()).map(|at| at < effects.signature.len()).collect()
            }
            (rule, _) => rule.unwrap_or(&self.rules.signature).select(genes, expressed),
        };
        mcp_core::Error::check_length(
            "the signature rule's list of verdicts",
            selected.len(),
            genes.len(),
        )?;
        let mut signature = Vec::new();
        for ((gene, means), is_selected) in genes.iter_mut().zip(means).zip(selected) {
            gene.in_signature = is_selected;
            if is_selected {
                signature.push((gene.direction.sign(), &means[..]));
            }
        }
        if let Some(resampling) = &self.resampling {
            let program = ProgramIndex(
                self.discovery.reported().partition_point(|&other| other < job.candidate),
            );
            let stabilities = resampling.stabilities(program, job.view, &signature);
            for (gene, stability) in
                genes.iter_mut().filter(|gene| gene.in_signature).zip(stabilities)
            {
                gene.stability = Some(stability);
            }
        }
        Ok(())
    }

    /// Gives the genes their weights, and returns each cell's weighted sum.
    fn score(&self, job: Job<'_>, genes: &mut [Gene], slots: &[usize]) -> Result<Vec<f64>, Error> {
        let member = &self.members[job.view];
        let Values::Cells { scaled, .. } = job.values else {
            let mut shift = 0.0;
            for (gene, &weight) in genes.iter_mut().zip(&member.usual_weights[job.part.0]) {
                gene.weight = weight;
                shift += gene.direction.sign() * weight / gene.sd * gene.mean;
            }
            return Ok(member.usual_sums[job.part.0].iter().map(|sum| sum - shift).collect());
        };
        let weights = match (self.swaps.scoring, member.by_modules.as_ref().zip(self.effects(job)))
        {
            (None, Some((by_modules, effects))) => {
                let tester = effects::Tester::new(by_modules, &by_modules.features.modules);
                let is_enough = genes.iter().filter(|gene| gene.in_signature).count()
                    >= self.rules.effects.fewest_scored;
                let scored: Vec<usize> = (0..genes.len())
                    .filter(|&at| {
                        genes[at].in_signature
                            || (!is_enough && at < self.rules.effects.fewest_scored)
                    })
                    .collect();
                let leads: Vec<usize> = scored.iter().map(|&at| effects.leads[at]).collect();
                let mut weights = vec![0.0; genes.len()];
                for (at, weight) in scored.into_iter().zip(tester.weights(effects, &leads)) {
                    weights[at] = weight;
                }
                weights
            }
            (scoring, _) => {
                let scores =
                    self.discovery.raw_scores(self.discovery.component(job.candidate), job.view)?;
                scoring
                    .unwrap_or(&self.rules.score)
                    .weights(genes, &Target { scores: &scores, values: scaled, slots })?
            }
        };
        mcp_core::Error::check_length("the scoring's list of weights", weights.len(), genes.len())?;
        for (gene, weight) in genes.iter_mut().zip(weights) {
            mcp_core::Error::check_argument(
                "a gene's weight",
                weight,
                weight >= 0.0 && weight.is_finite(),
                "finite and not negative",
            )?;
            gene.weight = if gene.sd > 0.0 { weight } else { 0.0 };
        }
        Ok(scaled.combine(
            genes
                .iter()
                .zip(slots)
                .map(|(gene, &slot)| (slot, gene.direction.sign() * gene.weight)),
        ))
    }

    fn contamination(&self, job: Job<'_>) -> f64 {
        let views = &self.discovery.views;
        let pattern = flags::Pattern {
            cell_type: &views.types()[job.view].cell_type,
            correlations: column(&self.members[job.view].screened.correlations, job.part.0),
        };
        flags::marker_share(&views.cohort, &pattern, self.rules)
    }
}

/// For each gene, how many earlier ones have its name.
pub(crate) fn occurrences(names: &[String]) -> Vec<usize> {
    let mut seen = HashMap::new();
    names
        .iter()
        .map(|name| *seen.entry(name).and_modify(|count| *count += 1).or_insert(0))
        .collect()
}
