//! The result of DIALOGUE, and what can be done with it.

pub(crate) mod all_genes;
mod apply;
mod assemble;
pub(crate) mod compare;
mod interpret;
pub(crate) mod program;
pub(crate) mod sample_scores;
pub(crate) mod scores;
mod signals;
mod summary;
mod tables;

use mcp_core::Cells;
use mcp_expr::{Design, Scale, Understanding};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::{Candidate, Error, Note, Program, Scores};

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
    pub programs: Vec<Program>,
    scores: Scores,
    scale: Scale,
    notes: Vec<Note>,
    pub design: Design,
    /// Format version 1 lacks this.
    #[serde(default)]
    understanding: Option<Understanding>,
    /// The matrix's genes, and those that each cell type expresses.
    pub genes: Vec<String>,
    pub detected: std::collections::BTreeMap<String, Vec<usize>>,
    /// The genes' ids, if they had any. Format version 1 lacks this.
    #[serde(default)]
    gene_ids: Vec<String>,
    /// Those that each has enough of to signal with. Format version 1 lacks this.
    #[serde(default)]
    expressed: std::collections::BTreeMap<String, Vec<usize>>,
}

impl TryFrom<Contents> for Fit {
    type Error = mcp_core::Error;

    fn try_from(contents: Contents) -> Result<Self, Self::Error> {
        let names: Vec<String> =
            contents.programs.iter().map(|program| program.name.clone()).collect();
        Self::Error::check_unique("program", &names)?;
        Self::Error::check_intact("programs", names == contents.scores.programs())?;
        let are_known = contents
            .detected
            .values()
            .chain(contents.expressed.values())
            .flatten()
            .all(|&gene| gene < contents.genes.len());
        Self::Error::check_intact(
            "genes",
            are_known && [0, contents.genes.len()].contains(&contents.gene_ids.len()),
        )?;
        for all in contents
            .programs
            .iter()
            .flat_map(|program| &program.parts)
            .filter_map(|part| part.all_genes.as_ref())
        {
            Self::Error::check_intact("tests of genes", all.is_intact(contents.genes.len()))?;
        }
        Ok(Self(contents))
    }
}

impl Fit {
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

    /// The design as it was given.
    pub fn design(&self) -> &Design {
        &self.0.design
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
        if cells.genes() != self.0.genes && cells.gene_ids() != Some(&self.0.genes) {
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
        self.scores().check_positions(positions)
    }

    /// The fitted cells' values of a covariate or phenotype, as the fit's design reads it. Other rows are missing.
    pub fn variable(&self, cells: &Cells<'_>, name: &str) -> Result<mcp_core::Column, Error> {
        self.check_cells(cells)?;
        self.variable_of(self.scores(), cells, name)
    }

    pub(crate) fn variable_of(
        &self,
        scores: &Scores,
        cells: &Cells<'_>,
        name: &str,
    ) -> Result<mcp_core::Column, Error> {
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
