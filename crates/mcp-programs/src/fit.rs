use mcp_core::Cells;
use mcp_expr::{Design, Scale, Understanding};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::{
    Candidate, Discovery, Error, GeneTest, Note, Preset, Program, Scores,
    gene_search::{Found, GeneSearch},
};

/// Programs with their gene signatures, and the scores of the cells they were found in.
///
/// It displays as a summary in words. The [crate's example](crate) makes one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Contents")]
pub struct Fit(pub(crate) Contents);

/// Saved fits hold this, so its fields are a file format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Contents {
    candidates: Vec<Candidate>,
    programs: Vec<Program>,
    scores: Scores,
    scale: Scale,
    notes: Vec<Note>,
    pub design: Design,
    /// Format version 1 lacks these two.
    #[serde(default)]
    understanding: Option<Understanding>,
    #[serde(default)]
    positions_digest: Option<u64>,
    /// The matrix's genes, and those that each cell type expresses.
    pub genes: Vec<String>,
    pub detected: std::collections::BTreeMap<String, Vec<usize>>,
}

impl TryFrom<Contents> for Fit {
    type Error = mcp_core::Error;

    fn try_from(contents: Contents) -> Result<Self, Self::Error> {
        let names: Vec<String> =
            contents.programs.iter().map(|program| program.name.clone()).collect();
        Self::Error::check_unique("program", &names)?;
        Self::Error::check_setting(
            "programs",
            &names,
            names == contents.scores.programs(),
            "those of the scores",
        )?;
        match contents.detected.values().flatten().find(|&&gene| gene >= contents.genes.len()) {
            Some(&index) => {
                Err(Self::Error::OutOfRange { what: "gene", index, len: contents.genes.len() })
            }
            None => Ok(Self(contents)),
        }
    }
}

impl Fit {
    /// Finds the genes of each reported program. It reads the matrix twice, if the panels fit the
    /// cohort's memory budget.
    ///
    /// `test` is usually [`MixedModel`](crate::MixedModel). `resamples` refits measure the genes' stability; zero skips them, and the cross-validation.
    ///
    /// By default a program's sign is chosen so that its strongest genes go up: the sum of the
    /// cubes of its candidates' correlations is positive.
    pub fn new(
        discovery: &Discovery<'_>,
        test: &dyn GeneTest,
        resamples: usize,
    ) -> Result<Self, Error> {
        let monitor = discovery.search.monitor();
        let (views, components) = (discovery.views, discovery.components());
        let cohort = views.cohort;
        let search = GeneSearch::new(discovery, test, resamples)?;
        let mut found = search.parts(monitor)?;

        let candidates = components.iter().enumerate().map(|(index, component)| Candidate {
            name: format!("MCP{}", index + 1),
            p_value: component.p_value,
            verdict: component.verdict,
            correlation: component.correlation,
            null_correlation: component.null_correlation,
            cell_types: component
                .members
                .iter()
                .map(|&view| views.types()[view].cell_type.name().into())
                .collect(),
            origin: component.origin,
            statistic: component.statistic,
            null_statistics: component.null_statistics.clone(),
        });
        let candidates: Vec<_> = candidates.collect();
        let reported: Vec<usize> =
            (0..components.len()).filter(|&index| components[index].is_reported()).collect();
        let mut scores = Scores::new(
            cohort,
            reported.iter().map(|&index| candidates[index].name.clone()).collect(),
        )?;
        let remarks = Vec::from_iter(
            cohort
                .cells()
                .remarks()
                .iter()
                .map(|sentence| Note::FromInput { sentence: sentence.clone() }),
        );
        let mut notes = [&remarks[..], &views.notes, &discovery.notes, &search.notes()].concat();
        let mut programs = Vec::new();
        for (position, &index) in reported.iter().enumerate() {
            let mut parts: Vec<Found> =
                found.extract_if(.., |found| found.candidate == index).collect();
            let skew: f64 = parts
                .iter()
                .flat_map(|found| &found.part.candidates)
                .map(|gene| gene.correlation.powi(3))
                .sum();
            let (name, is_flipped) =
                (&candidates[index].name, views.preset == Preset::Default && skew < 0.0);
            let groups = &search.groups[index];
            let mut ordered_units: Vec<String> =
                groups.iter().map(|units| cohort.units().names()[units[0]].clone()).collect();
            if is_flipped {
                ordered_units.reverse();
            }
            if scores.has_niches() {
                let percent = |group: usize| 100 * group / groups.len();
                ordered_units = (0..groups.len())
                    .map(|group| format!("{} to {}", percent(group), percent(group + 1)))
                    .collect();
            }
            for Found { part, scores: values, .. } in &mut parts {
                if is_flipped {
                    part.flip();
                    values.iter_mut().for_each(|value| *value = -*value);
                }
                match part.weighted().next() {
                    Some(_) => {
                        scores.set(position, &part.cell_type, values);
                        notes.extend(part.signature().next().is_none().then(|| {
                            Note::NoSignature {
                                program: name.clone(),
                                cell_type: part.cell_type.clone(),
                            }
                        }));
                    }
                    None => notes.push(Note::NoScore {
                        program: name.clone(),
                        cell_type: part.cell_type.clone(),
                    }),
                }
            }
            let parts: Vec<_> = parts.into_iter().map(|found| found.part).collect();
            let members: Vec<&str> = parts.iter().map(|part| part.cell_type.as_str()).collect();
            programs.push(Program {
                ordered_units,
                between_slides: scores
                    .has_niches()
                    .then(|| scores.between_slides(name, &members))
                    .transpose()?,
                name: name.clone(),
                flags: crate::flags::flags(
                    &parts,
                    crate::flags::follows_batches(views, &components[index]),
                ),
                held_out_correlation: search
                    .resampling
                    .as_ref()
                    .and_then(|resampling| resampling.held_out_correlation(position)),
                parts,
            });
        }

        let tests = || {
            programs
                .iter()
                .flat_map(|program| &program.parts)
                .flat_map(|part| &part.candidates)
                .flat_map(|gene| &gene.partners)
        };
        let singular = tests().filter(|test| test.effect.is_singular).count();
        notes
            .extend((singular > 0).then(|| Note::SingularFits { singular, fits: tests().count() }));
        let unmatched = cohort.unmatched_exclusions();
        notes.extend(
            (!unmatched.is_empty())
                .then(|| Note::UnmatchedExclusions { names: unmatched.to_vec() }),
        );
        Ok(Self(Contents {
            candidates,
            programs,
            scores,
            scale: cohort.scale(),
            notes,
            design: cohort.design().clone(),
            understanding: Some(cohort.understanding().clone()),
            positions_digest: cohort.positions_digest(),
            genes: cohort.cells().genes().to_vec(),
            detected: views
                .types()
                .iter()
                .map(|view| (view.cell_type.name().into(), view.cell_type.genes().to_vec()))
                .collect(),
        }))
    }

    /// Every program that was tested.
    pub fn candidates(&self) -> &[Candidate] {
        &self.0.candidates
    }

    /// The reported programs; none is a valid result.
    pub fn programs(&self) -> &[Program] {
        &self.0.programs
    }

    /// A reported program, such as `"MCP1"`. The error lists those that there are.
    pub fn program(&self, name: &str) -> Result<&Program, mcp_core::Error> {
        let names = self.0.programs.iter().map(|program| &program.name);
        self.0
            .programs
            .iter()
            .find(|program| program.name == name)
            .ok_or_else(|| mcp_core::Error::unknown("reported program", name, names))
    }

    /// The scores of the cells that were fitted.
    pub fn scores(&self) -> &Scores {
        &self.0.scores
    }

    /// What the matrix's values were taken to be.
    pub fn scale(&self) -> Scale {
        self.0.scale
    }

    /// The design as it was understood; `None` in a fit that was saved in format version 1.
    pub fn understanding(&self) -> Option<&Understanding> {
        self.0.understanding.as_ref()
    }

    /// The input, the version, the design as it was understood and the values' scale, in sentences.
    pub fn opening(&self) -> Vec<String> {
        let mut sentences = self.understanding().map(Understanding::sentences).unwrap_or_default();
        sentences.push(format!("The values are {}.", self.scale()));
        sentences
    }

    /// Fails unless these are the cells that were fitted, with the same genes, types and samples.
    pub fn check_cells(&self, cells: &Cells<'_>) -> Result<(), Error> {
        self.check_rows("cells", cells.len())?;
        if cells.genes() != self.0.genes {
            return Err(Error::NotFitted {
                what: "cells",
                difference: "they have other genes".into(),
            });
        }
        self.scores().check_cells(cells, &self.0.design)
    }

    /// Fails unless a list has an entry for each cell of the fit's input.
    pub fn check_rows(&self, what: &'static str, rows: usize) -> Result<(), Error> {
        let fewest = self.scores().rows().last().map_or(0, |last| last + 1);
        let expected =
            self.understanding().map_or(rows.max(fewest), |understood| understood.input_cells);
        if rows == expected {
            return Ok(());
        }
        Err(Error::NotFitted {
            what,
            difference: format!("there are {rows}, and the fit's input had {expected} cells"),
        })
    }

    /// Fails unless these are the coordinates that the fit's niches were made from.
    pub fn check_positions(&self, positions: &DMatrix<f64>) -> Result<(), Error> {
        self.check_rows("coordinates", positions.nrows())?;
        if self
            .0
            .positions_digest
            .is_some_and(|digest| digest != mcp_core::linalg::digest(positions))
        {
            return Err(Error::NotFitted {
                what: "coordinates",
                difference: "the niches were made from others".into(),
            });
        }
        Ok(())
    }

    /// The fitted cells' values of a covariate or phenotype, as the fit's design reads it. Other rows are missing.
    pub fn variable(&self, cells: &Cells<'_>, name: &str) -> Result<mcp_core::Column, Error> {
        self.check_cells(cells)?;
        let scores = self.scores();
        let mut places = vec![usize::MAX; cells.len()];
        for (place, &row) in scores.rows().iter().enumerate() {
            places[row] = place;
        }
        Ok(self.0.design.variable(cells, name, scores.rows(), scores.samples())?.select(&places))
    }

    /// What was left out, and other things to know.
    pub fn notes(&self) -> &[Note] {
        &self.0.notes
    }
}
