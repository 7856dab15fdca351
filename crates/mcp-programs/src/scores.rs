use mcp_core::{Factor, Table, linalg::column};
use mcp_expr::Cohort;
use nalgebra::DMatrix;

use crate::{Error, Note};

/// Each cell's score in each program, for the cells of a cohort in their input order.
///
/// A score is NaN where the cell's type is not a member of the program.
#[derive(Clone, Debug)]
pub struct Scores {
    cells: Vec<String>,
    rows: Vec<usize>,
    cell_types: Factor,
    samples: Factor,
    programs: Vec<String>,
    values: DMatrix<f64>,
    pub(crate) notes: Vec<Note>,
}

impl Scores {
    pub(crate) fn new(cohort: &Cohort<'_>, programs: Vec<String>) -> Result<Self, Error> {
        let of_type = |index: usize| {
            cohort.types()[index]
                .rows()
                .iter()
                .zip(cohort.types()[index].units())
                .map(move |(&row, &unit)| (row, index, unit))
        };
        let mut cells: Vec<_> = (0..cohort.types().len()).flat_map(of_type).collect();
        cells.sort();
        let type_names: Vec<String> =
            cohort.types().iter().map(|cell_type| cell_type.name().into()).collect();
        Ok(Self {
            cells: cells.iter().map(|cell| cohort.cells().names()[cell.0].clone()).collect(),
            rows: cells.iter().map(|cell| cell.0).collect(),
            cell_types: Factor::from_codes(&type_names, cells.iter().map(|cell| Some(cell.1)))?,
            samples: Factor::from_codes(
                cohort.units().names(),
                cells.iter().map(|cell| Some(cell.2)),
            )?,
            values: DMatrix::from_element(cells.len(), programs.len(), f64::NAN),
            programs,
            notes: Vec::new(),
        })
    }

    /// Stores the scores of all the cells of one type.
    pub(crate) fn set(&mut self, program: usize, cell_type: &str, scores: &[f64]) {
        let code = self.cell_types.position(cell_type);
        let cells = (0..self.cells.len()).filter(|&cell| self.cell_types.code(cell) == code);
        cells.zip(scores).for_each(|(cell, &score)| self.values[(cell, program)] = score);
    }

    /// The cells' names.
    pub fn cells(&self) -> &[String] {
        &self.cells
    }

    /// The cells' rows in the input.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// The cells' types.
    pub fn cell_types(&self) -> &Factor {
        &self.cell_types
    }

    /// The cells' samples.
    pub fn samples(&self) -> &Factor {
        &self.samples
    }

    /// Every cell's score in a program, such as `"MCP1"`.
    pub fn program(&self, name: &str) -> Result<&[f64], mcp_core::Error> {
        let index = self.programs.iter().position(|known| known == name);
        Ok(column(
            &self.values,
            index.ok_or_else(|| {
                mcp_core::Error::unknown("reported program", name, &self.programs)
            })?,
        ))
    }

    /// The mean score of a type's cells in each sample, in the order of the levels of
    /// [`samples`](Self::samples). NaN where there are none.
    pub fn sample_means(
        &self,
        program: &str,
        cell_type: &str,
    ) -> Result<Vec<f64>, mcp_core::Error> {
        let scores = self.program(program)?;
        let code = self.cell_types.position(cell_type).ok_or_else(|| {
            mcp_core::Error::unknown("cell type", cell_type, self.cell_types.levels())
        })?;
        let of_type = |cells: Vec<usize>| {
            cells
                .into_iter()
                .filter(|&cell| self.cell_types.code(cell) == Some(code))
                .map(|cell| scores[cell])
                .collect::<Vec<_>>()
        };
        Ok(self
            .samples
            .groups()
            .into_iter()
            .map(|cells| mcp_core::stats::mean(&of_type(cells)))
            .collect())
    }

    /// Each cell's environment score: minus the summed distance between its z-scored program scores
    /// and the average of the other member types' means in its sample. Low means out of place. NaN
    /// where no program gives a comparison.
    pub fn environment(&self) -> Vec<f64> {
        let (mut distances, samples) = (vec![f64::NAN; self.cells.len()], self.samples.groups());
        for scores in self.programs.iter().flat_map(|program| self.standardised(program)) {
            for cells in &samples {
                let mut sums = vec![(0.0, 0.0); self.cell_types.levels().len()];
                let scored = || {
                    cells
                        .iter()
                        .filter(|&&cell| !scores[cell].is_nan())
                        .filter_map(|&cell| Some((cell, self.cell_types.code(cell)?)))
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
        &self.notes
    }

    /// The table `scores`: cell, cell_type, sample, then one column per program.
    pub fn table(&self) -> Table<'_> {
        let header = ["cell", "cell_type", "sample"]
            .map(String::from)
            .into_iter()
            .chain(self.programs.iter().cloned());
        Table::from_fn("scores", header.collect(), self.cells.len(), |cell, column| match column {
            0 => (&self.cells[cell]).into(),
            1 => self.cell_types.label(cell).unwrap_or_default().into(),
            2 => self.samples.label(cell).unwrap_or_default().into(),
            _ => self.values[(cell, column - 3)].into(),
        })
    }
}
