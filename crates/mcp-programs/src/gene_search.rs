//! Takes each reported program in each member type through screen, support and scoring.

use std::collections::HashMap;

use mcp_core::{Monitor, Progress, panel::Panel};
use mcp_expr::{ScaledGenes, screen::Request};
use rayon::prelude::*;

use crate::{
    Direction, Discovery, Error, Gene, GeneTest, Note, Pairing, Part, PartnerTest,
    candidates::{self, Screened},
    display_data, flags,
    resampling::Resampling,
    scoring, support,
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
    /// For each candidate, its units as figures show them.
    pub groups: Vec<Vec<Vec<usize>>>,
    test: &'a dyn GeneTest,
    pub resampling: Option<Resampling<'a>>,
}

impl<'a> GeneSearch<'a> {
    pub fn new(
        discovery: &'a Discovery<'a>,
        test: &'a dyn GeneTest,
        resamples: usize,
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
            candidates::screen(views.cohort, &requests.collect::<Vec<_>>(), views.preset)?;
        Ok(Self {
            resampling: Resampling::new(discovery, resamples)?,
            test,
            discovery,
            programs,
            variate_scores,
            screened,
            groups: components
                .par_iter()
                .map(|component| display_data::ordered_groups(views, component))
                .collect(),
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
        let progress =
            Progress::new(monitor, "signatures", self.programs.iter().map(Vec::len).sum());
        let found = views.cohort.map_panels(&requests, |request, panel: Panel| {
            let (view, scaled) = (members[request], ScaledGenes::new(panel));
            let parts = (0..self.programs[view].len()).into_par_iter().map(|at| {
                progress.step()?;
                self.part(view, at, requests[request].1, &scaled)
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

        // The variate score goes last, to be tested like a gene.
        let mut means = own.gene_means(scaled.panel(), &slots);
        means.push(own.unit_means(self.variate_scores[view][at].iter().copied().enumerate()));
        let partners = component.members.iter().filter(|&&partner| partner != view);
        let tests = partners
            .map(|&partner| self.against(candidate, [view, partner], &means))
            .collect::<Result<Vec<_>, _>>()?;
        support::weigh(&mut genes, &tests, own.genes().len(), views.preset);
        let links = tests
            .iter()
            .filter_map(|(name, effects)| {
                Some(PartnerTest { cell_type: (*name).into(), effect: effects[genes.len()]? })
            })
            .collect();

        let signature: Vec<_> = genes
            .iter()
            .zip(&means)
            .filter(|(gene, _)| gene.in_signature)
            .map(|(gene, means)| (gene.direction.sign(), &means[..]))
            .collect();
        let position = self.discovery.components()[..candidate]
            .iter()
            .filter(|earlier| earlier.is_reported())
            .count();
        let stabilities = self
            .resampling
            .as_ref()
            .and_then(|resampling| resampling.stabilities(position, view, &signature))
            .unwrap_or_default();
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
        let mut ranked: Vec<_> = genes.into_iter().zip(means).collect();
        ranked.sort_by(|(a, _), (b, _)| {
            (b.rank_score as f32)
                .total_cmp(&(a.rank_score as f32))
                .then(b.correlation.abs().total_cmp(&a.correlation.abs()))
        });
        let groups = &self.groups[candidate];
        let shown =
            ranked.iter().filter(|(gene, _)| gene.in_signature).take(display_data::SHOWN_GENES);
        Ok(Found {
            candidate,
            part: Part {
                cell_type: own.name().into(),
                top_gene_means: shown
                    .map(|(_, means)| display_data::group_z_scores(means, groups))
                    .collect(),
                candidates: ranked.into_iter().map(|(gene, _)| gene).collect(),
                offset,
                quality_slope,
                links,
                variance_explained: views.types()[view].features.variance_explained(&scores),
                contamination: self.contamination(candidate, view),
            },
            scores,
        })
    }

    /// A candidate's position among the programs of one of its members.
    fn place(&self, candidate: usize, view: usize) -> usize {
        self.programs[view].partition_point(|&other| other < candidate)
    }

    /// The second view's name, and the tests of the first one's genes against it.
    fn against(
        &self,
        candidate: usize,
        pair: [usize; 2],
        genes: &[Vec<f64>],
    ) -> Result<(&'a str, Vec<Option<crate::Effect>>), Error> {
        let views = self.discovery.views;
        let [own, partner] = pair.map(|view| views.types()[view].cell_type);
        let [own_scores, partner_scores] =
            pair.map(|view| &self.variate_scores[view][self.place(candidate, view)][..]);
        let mut pairing = Pairing::new(
            views.cohort,
            (own, own_scores),
            (partner, partner_scores),
            views.regions.as_ref(),
        )?;
        pairing.preset = views.preset;
        let effects = self.test.test(&pairing, genes)?;
        mcp_core::Error::check_length(
            "the gene test's list of outcomes",
            effects.len(),
            genes.len(),
        )?;
        Ok((partner.name(), effects))
    }

    fn contamination(&self, candidate: usize, view: usize) -> f64 {
        let views = self.discovery.views;
        let pattern = |view: usize| flags::Pattern {
            cell_type: views.types()[view].cell_type,
            correlations: mcp_core::linalg::column(
                &self.screened[view].correlations,
                self.place(candidate, view),
            ),
            scores: &self.variate_scores[view][self.place(candidate, view)],
        };
        let partners =
            self.discovery.components()[candidate].members.iter().filter(|&&other| other != view);
        let (own, partners) =
            (pattern(view), Vec::from_iter(partners.map(|&other| pattern(other))));
        flags::marker_share(views.cohort, &own).max(flags::contact_share(
            views.cohort,
            &own,
            &partners,
        ))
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
