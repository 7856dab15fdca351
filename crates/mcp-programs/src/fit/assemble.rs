//! Puts a discovery's programs, genes and scores together.

use super::{Contents, Fit};
use crate::{
    Candidate, Discovery, Error, Note, Part, Program, Rules, Scores, Swaps,
    evidence::{flags, subtypes},
    genes::{Found, GeneSearch},
    index::{CandidateIndex, ProgramIndex},
};

impl Fit {
    /// Finds the genes of each reported program, and scores the cells.
    pub fn new(discovery: &Discovery<'_>, rules: &Rules, swaps: &Swaps<'_>) -> Result<Self, Error> {
        let views = &discovery.views;
        rules.check_for(&views.dependence)?;
        let cohort = &views.cohort;
        let search = GeneSearch::new(discovery, rules, swaps)?;
        let mut found = search.parts()?;

        let reported = discovery.reported();
        let scores =
            Scores::new(cohort, reported.iter().map(|candidate| candidate.name()).collect())?;
        let mut notes: Vec<Note> = cohort
            .cells()
            .remarks()
            .iter()
            .map(|sentence| Note::FromInput { sentence: sentence.clone() })
            .collect();
        notes.extend([views.notes(), &discovery.notes, &search.notes()].concat());
        let mut assembly = Assembly { discovery, rules, scores, notes };
        let mut programs = Vec::new();
        for (position, &candidate) in reported.iter().enumerate() {
            let index = ProgramIndex(position);
            let parts = found.extract_if(.., |found| found.candidate == candidate).collect();
            let mut program =
                assembly.program(index, candidate, parts, &search.groups[candidate.0])?;
            program.held_out_correlation = search
                .resampling
                .as_ref()
                .and_then(|resampling| resampling.held_out_correlation(index));
            program.judge(program.held_out_correlation, &rules.flags);
            programs.push(program);
        }

        let Assembly { scores, mut notes, .. } = assembly;
        notes.extend(test_notes(&programs));
        if !cohort.unmatched_exclusions().is_empty() {
            notes.push(Note::UnmatchedExclusions { names: cohort.unmatched_exclusions().to_vec() });
        }
        Ok(Self(Contents {
            candidates: (0..discovery.components().len())
                .map(|index| candidate(discovery, CandidateIndex(index)))
                .collect(),
            programs,
            scores,
            scale: cohort.scale(),
            notes,
            design: cohort.design().clone(),
            understanding: Some(cohort.understanding().clone()),
            gene_ids: cohort.cells().gene_ids().unwrap_or_default().to_vec(),
            expressed: super::signals::expressed(cohort, &rules.signals),
            genes: cohort.cells().genes().to_vec(),
            detected: views
                .types()
                .iter()
                .map(|own| (own.cell_type.name().into(), own.cell_type.genes().to_vec()))
                .collect(),
        }))
    }
}

/// The scores and notes so far.
struct Assembly<'a> {
    discovery: &'a Discovery<'a>,
    rules: &'a Rules,
    scores: Scores,
    notes: Vec<Note>,
}

impl Assembly<'_> {
    /// `groups` are the program's units, as figures show them.
    fn program(
        &mut self,
        index: ProgramIndex,
        candidate: CandidateIndex,
        found: Vec<Found>,
        groups: &[Vec<usize>],
    ) -> Result<Program, Error> {
        let views = &self.discovery.views;
        // The strongest genes go up if the cubes of the correlations have a positive sum.
        let skew: f64 = found
            .iter()
            .flat_map(|found| &found.part.tested)
            .map(|gene| gene.correlation.powi(3))
            .sum();
        let is_flipped = self.rules.search.orients_by_genes && skew < 0.0;
        let name = candidate.name();
        let (mut parts, mut without_genes) = (Vec::new(), Vec::new());
        for Found { mut part, mut scores, .. } in found {
            if is_flipped {
                part.flip();
                scores.iter_mut().for_each(|score| *score = -*score);
            }
            let (program, cell_type) = (name.clone(), part.cell_type.clone());
            if !part.is_scored() {
                self.notes.push(Note::NoScore { program, cell_type });
            } else {
                self.scores.set(index, &part.cell_type, &scores);
                self.notes.extend(subtypes::shift(
                    views,
                    &program,
                    &cell_type,
                    &scores,
                    &self.rules.flags,
                )?);
                if part.signature().next().is_none() {
                    without_genes.push(cell_type);
                }
            }
            parts.push(part);
        }

        if !without_genes.is_empty() {
            self.notes
                .push(Note::NoSignatures { program: name.clone(), cell_types: without_genes });
        }
        let ambient =
            |part: &Part| Some((part.cell_type.clone(), part.all_genes.as_ref()?.ambient.len()));
        let counts: Vec<_> =
            parts.iter().filter_map(ambient).filter(|&(_, count)| count > 0).collect();
        if !counts.is_empty() {
            self.notes.push(Note::AmbientGenes { program: name.clone(), counts });
        }

        let mut ordered_units: Vec<String> =
            groups.iter().map(|units| views.cohort.units().names()[units[0]].clone()).collect();
        let mut between_slides = None;
        if views.dependence.has_niches() {
            let percent = |group: usize| 100 * group / groups.len();
            ordered_units = (0..groups.len())
                .map(|group| format!("{} to {}", percent(group), percent(group + 1)))
                .collect();
            let members: Vec<&str> = parts.iter().map(|part| part.cell_type.as_str()).collect();
            between_slides = Some(self.scores.between_slides(&name, &members)?);
        } else if is_flipped {
            ordered_units.reverse();
        }
        let flags =
            flags::flags(views, self.discovery.component(candidate), &parts, &self.rules.flags);
        Ok(Program {
            name,
            parts,
            held_out_correlation: None,
            replication: None,
            between_slides,
            ordered_units,
            flags,
        })
    }
}

fn candidate(discovery: &Discovery<'_>, index: CandidateIndex) -> Candidate {
    let component = discovery.component(index);
    Candidate {
        name: index.name(),
        p_value: component.p_value,
        verdict: component.verdict,
        correlation: component.correlation,
        null_correlation: component.null_correlation,
        cell_types: component
            .members
            .iter()
            .map(|&view| discovery.views.types()[view].cell_type.name().into())
            .collect(),
        origin: component.origin,
        statistic: component.statistic,
        null_statistics: component.null_statistics.clone(),
        leading_genes: leading_genes(discovery, component),
    }
}

fn leading_genes(
    discovery: &Discovery<'_>,
    component: &mcp_pmd::Component,
) -> Vec<(String, Vec<String>)> {
    let names = discovery.views.cohort.cells().genes();
    let mut all = Vec::new();
    for (own, weights) in discovery.views.types().iter().zip(&component.weights) {
        let Some(found) = own.features.as_modules().filter(|_| weights.amax() > 0.0) else {
            continue;
        };
        let genes = found
            .modules
            .leading_genes(own.kept[weights.iamax()], crate::genes::shown::SHOWN_GENES);
        all.push((
            own.cell_type.name().into(),
            genes.into_iter().map(|gene| names[found.expression.genes()[gene]].clone()).collect(),
        ));
    }
    all
}

/// How the mixed models went, where they decide the signature.
fn test_notes(programs: &[Program]) -> Vec<Note> {
    let (mut fits, mut singular, mut failed) = (0, 0, 0);
    let deciding =
        programs.iter().flat_map(|program| &program.parts).filter(|part| part.all_genes.is_none());
    for gene in deciding.flat_map(|part| &part.tested) {
        for test in &gene.partners {
            fits += 1;
            singular += usize::from(test.effect.is_singular);
            failed += usize::from(test.effect.is_unconverged);
        }
    }
    let mut notes = Vec::new();
    if singular > 0 {
        notes.push(Note::SingularFits { singular, fits });
    }
    if failed > 0 {
        notes.push(Note::TestsNotConverged { failed, fits });
    }
    notes
}
