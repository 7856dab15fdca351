use mcp_core::{Cells, Factor, Matrix, Table, stats};
use mcp_expr::Cohort;
use serde::{Deserialize, Serialize};

use crate::{Error, Note, index::ProgramIndex};

/// Each cell's score in each program, for the cells of a cohort in their input order.
///
/// A score is NaN where the cell's type is not a member of the program.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Lists")]
pub struct Scores(Lists);

/// Saved fits hold this, so its fields are a file format.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Lists {
    cells: Vec<String>,
    rows: Vec<usize>,
    cell_types: Factor,
    samples: Factor,
    niches: Option<Factor>,
    /// Format version 1 lacks this.
    #[serde(default)]
    places: Option<Places>,
    programs: Vec<String>,
    /// For each program, every cell's score.
    #[serde(deserialize_with = "mcp_core::nullable::lists")]
    values: Vec<Vec<f64>>,
    notes: Vec<Note>,
    /// Each sample's mean quality, if that was measured. Format version 1 lacks this and what follows.
    #[serde(default)]
    depths: Vec<f64>,
    /// The cells that each row stands for, if the rows are sums.
    #[serde(default)]
    sizes: Vec<f64>,
    /// The digest of the coordinates that the niches were made from.
    #[serde(default)]
    positions_digest: Option<u64>,
}

/// Where each niche lies.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Places {
    pieces: Factor,
    centres: Vec<[f64; 3]>,
}

impl TryFrom<Lists> for Scores {
    type Error = mcp_core::Error;

    fn try_from(lists: Lists) -> Result<Self, Self::Error> {
        let factors = [&lists.cell_types, &lists.samples].into_iter().chain(&lists.niches);
        let lengths = factors
            .flat_map(|labels| [labels.len(), labels.codes().flatten().count()])
            .chain(lists.values.iter().map(Vec::len));
        for length in lengths.chain([lists.rows.len()]) {
            Self::Error::check_length("a list of the scored cells", length, lists.cells.len())?;
        }
        if let Some(Places { pieces, centres }) = &lists.places {
            let niches = lists.niches.as_ref().map_or(0, |niches| niches.levels().len());
            Self::Error::check_intact("places", pieces.len() == niches && centres.len() == niches)?;
        }
        Self::Error::check_intact(
            "depths",
            [0, lists.samples.levels().len()].contains(&lists.depths.len()),
        )?;
        Self::Error::check_intact("sizes", [0, lists.cells.len()].contains(&lists.sizes.len()))?;
        Self::Error::check_length("the list of scores", lists.values.len(), lists.programs.len())?;
        Self::Error::check_limit(
            "rows",
            lists.rows.iter().copied().max().unwrap_or(0),
            mcp_core::Matrix::MOST_LINES,
        )?;
        Ok(Self(lists))
    }
}

/// The numbers of cells, types and units, in words.
impl std::fmt::Display for Scores {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [types, samples, units] =
            [self.cell_types(), self.samples(), self.units()].map(|labels| labels.levels().len());
        let cells: f64 = (0..self.cells().len()).map(|cell| self.size(cell)).sum();
        let lead = if self.0.sizes.is_empty() { "" } else { "sums over " };
        write!(f, "{lead}{cells:.0} cells of {types} types in ")?;
        match (self.has_niches(), samples) {
            (true, 1) => write!(f, "{units} niches on one slide"),
            (true, _) => write!(f, "{units} niches on {samples} slides"),
            (false, _) => write!(f, "{samples} samples"),
        }
    }
}

impl Scores {
    pub(crate) fn new(cohort: &Cohort<'_>, programs: Vec<String>) -> Result<Self, Error> {
        let (types, units) = cohort.labels()?;
        let rows: Vec<usize> = (0..types.len()).filter(|&row| types.code(row).is_some()).collect();
        let units = units.select(rows.iter().copied());
        let (samples, niches) = match cohort.slides() {
            Some(slides) => (slides.select(units.codes().flatten()), Some(units)),
            None => (units, None),
        };
        let groups = samples.groups();
        let mut quality = vec![0.0; types.len()];
        for cell_type in cohort.types() {
            cell_type
                .rows()
                .iter()
                .zip(cell_type.quality())
                .for_each(|(&row, &value)| quality[row] = value);
        }
        let depth = |cells: &Vec<usize>| {
            cells.iter().map(|&cell| quality[rows[cell]]).sum::<f64>() / cells.len() as f64
        };
        let are_sums = cohort
            .types()
            .iter()
            .all(|cell_type| cell_type.counts().iter().all(|&count| count <= 1));
        let columns = cohort.cells().annotations();
        let counted = mcp_core::Role::CellCount
            .candidates(columns.names())
            .first()
            .and_then(|name| columns.numbers(name).ok());
        let sizes = counted.filter(|sizes| {
            are_sums && rows.iter().all(|&row| sizes[row] > 0.0 && sizes[row].is_finite())
        });
        Ok(Self(Lists {
            positions_digest: cohort.positions_digest(),
            depths: groups.iter().map(depth).collect(),
            sizes: sizes.map_or(Vec::new(), |sizes| rows.iter().map(|&row| sizes[row]).collect()),
            cells: rows.iter().map(|&row| cohort.cells().names()[row].clone()).collect(),
            cell_types: types.select(rows.iter().copied()),
            samples,
            places: cohort.units().strata().zip(cohort.units().positions()).map(
                |(pieces, positions)| Places {
                    pieces: pieces.clone(),
                    centres: positions
                        .row_iter()
                        .map(|centre| {
                            [0, 1, 2].map(|axis| centre.get(axis).copied().unwrap_or(0.0))
                        })
                        .collect(),
                },
            ),
            niches,
            values: vec![vec![f64::NAN; rows.len()]; programs.len()],
            rows,
            programs,
            notes: Vec::new(),
        }))
    }

    /// Stores the scores of all the cells of one type.
    pub(crate) fn set(&mut self, program: ProgramIndex, cell_type: &str, scores: &[f64]) {
        let code = self.0.cell_types.position(cell_type);
        let cells = (0..self.0.cells.len()).filter(|&cell| self.0.cell_types.code(cell) == code);
        cells.zip(scores).for_each(|(cell, &score)| self.0.values[program.0][cell] = score);
    }

    /// Fails unless the scored rows of `cells` have the names and the samples that were scored.
    pub(crate) fn check_cells(
        &self,
        cells: &mcp_core::Cells<'_>,
        design: &mcp_expr::Design,
    ) -> Result<(), Error> {
        // Cells may have been scored without a column of samples.
        let samples = design.samples(cells).ok();
        for (cell, (&row, name)) in self.rows().iter().zip(self.cells()).enumerate() {
            let is_same = cells.names().get(row) == Some(name)
                && samples
                    .as_ref()
                    .is_none_or(|samples| samples.label(row) == self.samples().label(cell));
            if !is_same {
                let sample = self.samples().label(cell).unwrap_or_default();
                let difference = format!("row {row} is not cell {name:?} of sample {sample:?}");
                return Err(Error::NotFitted { what: "cells", difference });
            }
        }
        Ok(())
    }

    pub(crate) fn add_note(&mut self, note: Option<Note>) {
        self.0.notes.extend(note);
    }

    /// Fails if these are not the coordinates that the niches were made from, or are too few.
    pub fn check_positions(&self, positions: &nalgebra::DMatrix<f64>) -> Result<(), Error> {
        let are_others = self
            .0
            .positions_digest
            .is_some_and(|digest| digest != mcp_core::linalg::digest(positions));
        if are_others || self.rows().last().is_some_and(|&last| last >= positions.nrows()) {
            return Err(Error::NotFitted {
                what: "coordinates",
                difference: "the niches were made from others".into(),
            });
        }
        Ok(())
    }

    pub(crate) fn depths(&self) -> &[f64] {
        &self.0.depths
    }

    /// The cells that a row stands for.
    pub(crate) fn size(&self, cell: usize) -> f64 {
        self.0.sizes.get(cell).copied().unwrap_or(1.0)
    }

    /// The cells' names.
    pub fn cells(&self) -> &[String] {
        &self.0.cells
    }

    /// The cells' rows in the input.
    pub fn rows(&self) -> &[usize] {
        &self.0.rows
    }

    /// The cells' types.
    pub fn cell_types(&self) -> &Factor {
        &self.0.cell_types
    }

    /// The cells' samples.
    pub fn samples(&self) -> &Factor {
        &self.0.samples
    }

    /// Whether the cells were grouped into niches, in which case their samples are slides.
    pub fn has_niches(&self) -> bool {
        self.0.niches.is_some()
    }

    /// The cells' niches if they have any, else their samples.
    pub fn units(&self) -> &Factor {
        self.0.niches.as_ref().unwrap_or(&self.0.samples)
    }

    /// Some of the niches, with their places; `None` if those are not known.
    pub(crate) fn placed(&self, niches: &[usize]) -> Result<Option<mcp_core::Units>, Error> {
        let Some(Places { pieces, centres }) = &self.0.places else { return Ok(None) };
        let positions =
            nalgebra::DMatrix::from_fn(niches.len(), 3, |at, axis| centres[niches[at]][axis]);
        Ok(Some(
            mcp_core::Units::numbered(niches.len())
                .with_places(pieces.select(niches.iter().copied()), positions)?,
        ))
    }

    /// The programs' names.
    pub fn programs(&self) -> &[String] {
        &self.0.programs
    }

    /// Every cell's score in a program, such as `"MCP1"`.
    pub fn program(&self, name: &str) -> Result<&[f64], mcp_core::Error> {
        let index = self.0.programs.iter().position(|known| known == name);
        Ok(&self.0.values[index
            .ok_or_else(|| mcp_core::Error::unknown("reported program", name, &self.0.programs))?])
    }

    /// The mean score of a type's cells in each unit, in the order of the levels of
    /// [`units`](Self::units). NaN where there are none.
    pub fn unit_means(&self, program: &str, cell_type: &str) -> Result<Vec<f64>, mcp_core::Error> {
        self.means_by_unit(self.program(program)?, cell_type)
    }

    /// The same for any value of each cell, such as its [standardised](Self::standardised) score.
    pub fn means_by_unit(
        &self,
        scores: &[f64],
        cell_type: &str,
    ) -> Result<Vec<f64>, mcp_core::Error> {
        let code = self.0.cell_types.position(cell_type).ok_or_else(|| {
            mcp_core::Error::unknown("cell type", cell_type, self.0.cell_types.levels())
        })?;
        mcp_core::Error::check_length("the list of values", scores.len(), self.0.cells.len())?;
        let mut sums = vec![(0.0, 0.0); self.units().levels().len()];
        for (cell, unit) in self
            .units()
            .codes()
            .flatten()
            .enumerate()
            .filter(|&(cell, _)| self.0.cell_types.code(cell) == Some(code))
        {
            sums[unit] = (sums[unit].0 + scores[cell], sums[unit].1 + 1.0);
        }
        Ok(sums.into_iter().map(|(sum, count)| sum / count).collect())
    }

    /// Each cell's environment score: minus the summed distance between its z-scored program scores
    /// and the average of the other member types' means in its unit. Low means out of place. NaN
    /// where no program gives a comparison.
    pub fn environment(&self) -> Vec<f64> {
        let (mut distances, samples) = (vec![f64::NAN; self.0.cells.len()], self.units().groups());
        for scores in self.0.programs.iter().flat_map(|program| self.standardised(program)) {
            for cells in &samples {
                let mut sums = vec![(0.0, 0.0); self.0.cell_types.levels().len()];
                let scored = || {
                    cells
                        .iter()
                        .filter(|&&cell| !scores[cell].is_nan())
                        .filter_map(|&cell| Some((cell, self.0.cell_types.code(cell)?)))
                };
                scored().for_each(|(cell, own)| {
                    sums[own] = (sums[own].0 + scores[cell], sums[own].1 + 1.0)
                });
                let means = || sums.iter().filter(|sum| sum.1 > 0.0).map(|sum| sum.0 / sum.1);
                let (total, others) = (means().sum::<f64>(), means().count() as f64 - 1.0);
                for (cell, own) in scored().filter(|_| others > 0.0) {
                    let expected = (total - sums[own].0 / sums[own].1) / others;
                    distances[cell] = distances[cell].min(0.0) - (scores[cell] - expected).abs();
                }
            }
        }
        distances
    }

    /// What was missing when a fit was applied to these cells.
    pub fn notes(&self) -> &[Note] {
        &self.0.notes
    }

    /// The table `scores`: cell, cell_type, sample, then one column per program.
    pub fn table(&self) -> Table<'_> {
        let header = ["cell", "cell_type", "sample"]
            .map(String::from)
            .into_iter()
            .chain(self.0.programs.iter().cloned());
        Table::from_fn(
            "scores",
            header.collect(),
            self.0.cells.len(),
            |cell, column| match column {
                0 => (&self.0.cells[cell]).into(),
                1 => self.0.cell_types.label(cell).unwrap_or_default().into(),
                2 => self.0.samples.label(cell).unwrap_or_default().into(),
                _ => self.0.values[column - 3][cell].into(),
            },
        )
    }

    /// The scores as a cells x programs matrix, with the columns `cell_type`, `sample`, `environment_score`
    /// and, if there are any, `niche`.
    pub fn to_cells(&self) -> Result<Cells<'static>, Error> {
        let columns =
            self.programs().iter().map(|name| self.program(name)).collect::<Result<Vec<_>, _>>()?;
        let values: Vec<f32> = (0..self.cells().len())
            .flat_map(|cell| columns.iter().map(move |column| column[cell] as f32))
            .collect();
        let cells =
            Cells::new(Matrix::dense(self.cells().len(), columns.len(), values)?, self.programs())?
                .with_names(self.cells())?
                .with_column("cell_type", self.cell_types().clone())?
                .with_column("sample", self.samples().clone())?
                .with_column("environment_score", self.environment())?;
        Ok(if self.has_niches() {
            cells.with_column("niche", self.units().clone())?
        } else {
            cells
        })
    }

    /// A program's scores as z-scores within each cell type.
    pub fn standardised(&self, program: &str) -> Result<Vec<f64>, mcp_core::Error> {
        let mut scores = self.program(program)?.to_vec();
        for cells in self.cell_types().groups() {
            let (centre, sd) =
                stats::mean_and_sd(&cells.iter().map(|&cell| scores[cell]).collect::<Vec<_>>());
            cells.iter().for_each(|&cell| scores[cell] = (scores[cell] - centre) / sd);
        }
        Ok(scores)
    }
}
