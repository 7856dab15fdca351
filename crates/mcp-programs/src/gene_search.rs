//! Takes each reported program in each member type through screen, support and scoring.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering},
};

use mcp_core::{Monitor, panel::Panel};
use mcp_expr::{ScaledGenes, screen::Request};
use rayon::prelude::*;

use crate::{
    Direction, Discovery, Error, Gene, Note, Part,
    candidates::{self, Screened},
    resampling::Resampling,
    scoring,
    support::{self, PartnerModel},
};

/// A program's part in one cell type, with its cells' scores.
pub(crate) struct Found {
    pub candidate: usize,
    pub part: Part,
    pub scores: Vec<f64>,
}

/// The search for genes, after the screen. Lists are by view, then by the view's programs.
pub(crate) struct GeneSearch<'a> {
    discovery: &'a Discovery<'a>,
    programs: Vec<Vec<usize>>,
    variate_scores: Vec<Vec<Vec<f64>>>,
    screened: Vec<Screened>,
    occurrences: Vec<usize>,
    pub resampling: Resampling<'a>,
}

impl<'a> GeneSearch<'a> {
    pub fn new(
        discovery: &'a Discovery<'a>,
        resamples: usize,
        monitor: &dyn Monitor,
    ) -> Result<Self, Error> {
        let (views, components) = (discovery.views, discovery.components());
        let of_view = |view: usize| {
            let programs: Vec<usize> = (0..components.len())
                .filter(|&index| components[index].members.contains(&view))
                .collect();
            let name = views.types()[view].cell_type.name();
            let scores: Vec<_> = programs
                .iter()
                .filter_map(|&index| discovery.variate_scores(index, name))
                .collect();
            (programs, scores)
        };
        let (programs, variate_scores): (Vec<_>, Vec<_>) =
            (0..views.types().len()).into_par_iter().map(of_view).unzip();
        let requests = views.types().iter().zip(&variate_scores).map(|(view, scores)| Request {
            cell_type: view.cell_type,
            genes: view.cell_type.genes(),
            scores,
        });
        let screened =
            candidates::screen(views.cohort, &requests.collect::<Vec<_>>(), views.preset, monitor)?;
        Ok(Self {
            resampling: Resampling::new(discovery, resamples, discovery.seed.named("resampling"))?,
            discovery,
            programs,
            variate_scores,
            screened,
            occurrences: occurrences(views.cohort.cells().genes()),
        })
    }

    pub fn notes(&self) -> Vec<Note> {
        let views = self.discovery.views;
        let names = |genes: &[usize]| {
            genes.iter().map(|&gene| views.cohort.cells().genes()[gene].clone()).collect()
        };
        let constant = views
            .types()
            .iter()
            .zip(&self.screened)
            .filter(|(_, screened)| !screened.constant.is_empty());
        constant
            .map(|(view, screened)| Note::ConstantGenes {
                cell_type: view.cell_type.name().into(),
                genes: names(&screened.constant),
            })
            .collect()
    }

    /// One panel per cell type holds the candidates of all its programs.
    pub fn parts(&self, monitor: &dyn Monitor) -> Result<Vec<Found>, Error> {
        let views = self.discovery.views;
        let members: Vec<usize> =
            (0..self.programs.len()).filter(|&view| !self.programs[view].is_empty()).collect();
        let pool = |&view: &usize| {
            Vec::from_iter(
                self.screened[view]
                    .candidates
                    .iter()
                    .flatten()
                    .map(|&(gene, _)| gene)
                    .collect::<std::collections::BTreeSet<_>>(),
            )
        };
        let pools: Vec<Vec<usize>> = members.iter().map(pool).collect();
        let requests: Vec<_> = members
            .iter()
            .zip(&pools)
            .map(|(&view, pool)| (views.types()[view].cell_type, &pool[..]))
            .collect();
        let (done, total) = (AtomicUsize::new(0), self.programs.iter().map(Vec::len).sum());
        let found = views.cohort.map_panels(&requests, |request, panel: Panel| {
            let (cell_type, pool) = requests[request];
            let unit_means = cell_type.gene_means(&panel);
            let scaled = ScaledGenes::new(panel);
            let view = members[request];
            let parts = (0..self.programs[view].len()).into_par_iter().map(|at| {
                monitor.checkpoint("signatures", done.fetch_add(1, Ordering::Relaxed), total)?;
                self.part(view, at, pool, &scaled, &unit_means)
            });
            parts.collect::<Result<Vec<_>, Error>>()
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    fn part(
        &self,
        view: usize,
        at: usize,
        pool: &[usize],
        scaled: &ScaledGenes,
        unit_means: &[Vec<f64>],
    ) -> Result<Found, Error> {
        let views = self.discovery.views;
        let (cohort, own) = (views.cohort, views.types()[view].cell_type);
        let candidate = self.programs[view][at];
        let component = &self.discovery.components()[candidate];
        let chosen = &self.screened[view].candidates[at];
        let slots: Vec<usize> =
            chosen.iter().map(|&(gene, _)| pool.partition_point(|&other| other < gene)).collect();
        let genes = chosen.iter().zip(&slots).map(|(&(gene, correlation), &slot)| Gene {
            name: cohort.cells().genes()[gene].clone(),
            occurrence: self.occurrences[gene],
            direction: Direction::of(correlation),
            correlation,
            partners: Vec::new(),
            support: 0.0,
            rank_score: 0.0,
            in_signature: false,
            stability: None,
            weight: 0.0,
            mean: scaled.mean_and_sd(slot).0,
            sd: scaled.mean_and_sd(slot).1,
        });
        let mut genes: Vec<Gene> = genes.collect();

        let models = component.members.iter().filter(|&&partner| partner != view).map(|&partner| {
            let scores = &self.variate_scores[partner]
                [self.programs[partner].partition_point(|&other| other < candidate)];
            PartnerModel::new(cohort, own, views.types()[partner].cell_type, scores, views.preset)
        });
        let means: Vec<&[f64]> = slots.iter().map(|&slot| &unit_means[slot][..]).collect();
        let models = models.collect::<Result<Vec<_>, _>>()?;
        support::weigh(&mut genes, &means, &models, own.genes().len(), views.preset)?;
        let own_means = own.unit_means(self.variate_scores[view][at].iter().copied().enumerate());
        let links = models
            .iter()
            .filter_map(|model| model.test(&own_means, Direction::Up).transpose())
            .map(|link| Ok(link?.0))
            .collect::<Result<_, Error>>()?;

        let signature: Vec<_> = genes
            .iter()
            .zip(means)
            .filter(|(gene, _)| gene.in_signature)
            .map(|(gene, means)| (gene.direction.sign(), means))
            .collect();
        let position = self.discovery.components()[..candidate]
            .iter()
            .filter(|earlier| earlier.is_reported())
            .count();
        let stabilities =
            self.resampling.stabilities(position, view, &signature).unwrap_or_default();
        genes
            .iter_mut()
            .filter(|gene| gene.in_signature)
            .zip(stabilities)
            .for_each(|(gene, stability)| gene.stability = Some(stability));

        let mut scores = scoring::fit_weights(
            &mut genes,
            &slots,
            scaled,
            &self.discovery.raw_scores(component, view),
            views.preset,
        )?;
        let (offset, quality_slope) = scoring::quality_line(&scores, own.quality());
        scoring::remove_quality(&mut scores, own.quality(), (offset, quality_slope));
        // Adjusted p-values tie often; the correlation then decides.
        genes.sort_by(|a, b| {
            (b.rank_score as f32)
                .total_cmp(&(a.rank_score as f32))
                .then(b.correlation.abs().total_cmp(&a.correlation.abs()))
        });
        Ok(Found {
            candidate,
            part: Part {
                cell_type: own.name().into(),
                candidates: genes,
                offset,
                quality_slope,
                links,
                variance_explained: views.types()[view].features.variance_explained(&scores),
                contamination: self.screened[view].contamination[at],
            },
            scores,
        })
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
