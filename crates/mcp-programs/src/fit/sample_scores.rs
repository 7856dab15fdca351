//! Samples x programs.

use mcp_core::{Column, Table, stats};
use nalgebra::DMatrix;

use crate::Scores;

/// The mean scores of each sample or slide, in each cell type and in all members together.
///
/// ```
/// # use mcp_expr::{Cohort, Design, simulate::Simulation};
/// # use mcp_programs::{Discovery, Fit, Views};
/// # let (cells, rules, swaps) = (Simulation::small().run()?.cells, Default::default(), Default::default());
/// # let cohort = Cohort::new(&cells, &Design::default())?;
/// # let views = Views::new(&cohort, &mcp_programs::features(&cohort, &rules, &swaps)?, &rules)?;
/// # let fit = Fit::new(&Discovery::new(&views, &rules, &swaps)?, &rules, &swaps)?;
/// let by_sample = fit.scores().by_sample();
/// assert_eq!(by_sample.program("MCP1", None)?.len(), by_sample.samples().len());
/// # Ok::<(), mcp_programs::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SampleScores {
    samples: Vec<String>,
    cell_types: Vec<String>,
    programs: Vec<String>,
    /// Samples x types.
    cells: DMatrix<f64>,
    /// Samples x programs for each type, and last for all together.
    means: Vec<DMatrix<f64>>,
}

impl Scores {
    /// The mean scores of the samples.
    pub fn by_sample(&self) -> SampleScores {
        let (samples, types) = (self.samples().levels(), self.cell_types().levels());
        let places: Vec<(usize, usize)> =
            self.samples().codes().flatten().zip(self.cell_types().codes().flatten()).collect();
        let mut cells = DMatrix::zeros(samples.len(), types.len());
        for (cell, &place) in places.iter().enumerate() {
            cells[place] += self.size(cell);
        }
        let mut means = vec![DMatrix::zeros(samples.len(), self.programs().len()); types.len()];
        for (program, scores) in
            self.programs().iter().flat_map(|name| self.program(name)).enumerate()
        {
            for (cell, &(sample, cell_type)) in places.iter().enumerate() {
                means[cell_type][(sample, program)] += self.size(cell) * scores[cell];
            }
        }
        for (cell_type, sums) in means.iter_mut().enumerate() {
            sums.column_iter_mut()
                .for_each(|mut program| program.component_div_assign(&cells.column(cell_type)));
        }
        let together = DMatrix::from_fn(samples.len(), self.programs().len(), |sample, program| {
            stats::mean(&Vec::from_iter(
                means.iter().map(|own| own[(sample, program)]).filter(|mean: &f64| !mean.is_nan()),
            ))
        });
        means.push(together);
        SampleScores {
            samples: samples.to_vec(),
            cell_types: types.to_vec(),
            programs: self.programs().to_vec(),
            cells,
            means,
        }
    }

    /// A column over the scored cells as one value for each sample; `None` if it varies within a sample.
    pub fn of_samples(&self, column: &Column) -> Option<Column> {
        let mut examples = vec![usize::MAX; self.samples().levels().len()];
        for (cell, sample) in self.samples().codes().flatten().enumerate().take(column.len()) {
            if !column.is_present(cell) {
                continue;
            }
            let example = &mut examples[sample];
            *example = cell.min(*example);
            let is_same = match column {
                Column::Numeric(values) => values[cell] == values[*example],
                Column::Categorical(labels) => labels.code(cell) == labels.code(*example),
            };
            if !is_same {
                return None;
            }
        }
        Some(column.select(&examples))
    }
}

impl SampleScores {
    /// The samples, sorted.
    pub fn samples(&self) -> &[String] {
        &self.samples
    }

    /// The cell types, sorted.
    pub fn cell_types(&self) -> &[String] {
        &self.cell_types
    }

    /// The programs.
    pub fn programs(&self) -> &[String] {
        &self.programs
    }

    /// The number of cells, as samples x cell types.
    pub fn cells(&self) -> &DMatrix<f64> {
        &self.cells
    }

    /// Samples x programs in one cell type or, for `None`, the average over the members that a sample has.
    /// NaN where a sample has no such cells, or the type is no member.
    pub fn matrix(&self, cell_type: Option<&str>) -> Result<&DMatrix<f64>, mcp_core::Error> {
        let position = match cell_type {
            Some(name) => position("cell type", name, &self.cell_types)?,
            None => self.cell_types.len(),
        };
        Ok(&self.means[position])
    }

    /// One program's column of that [`matrix`](Self::matrix).
    pub fn program(&self, name: &str, cell_type: Option<&str>) -> Result<&[f64], mcp_core::Error> {
        Ok(mcp_core::linalg::column(
            self.matrix(cell_type)?,
            position("reported program", name, &self.programs)?,
        ))
    }

    /// The table `sample_scores`: sample, cell_type, cells, then the programs. An empty type is all members together.
    pub fn table(&self) -> Table<'_> {
        let types = self.cell_types.len();
        let mut rows = Vec::new();
        for sample in 0..self.samples.len() {
            rows.push((sample, types));
            rows.extend(
                (0..types).filter(|&own| self.cells[(sample, own)] > 0.0).map(|own| (sample, own)),
            );
        }
        let header = ["sample", "cell_type", "cells"]
            .map(String::from)
            .into_iter()
            .chain(self.programs.iter().cloned());
        Table::from_fn("sample_scores", header.collect(), rows.len(), |row, column| {
            let (sample, own) = rows[row];
            match column {
                0 => (&self.samples[sample]).into(),
                1 => self.cell_types.get(own).map_or("", String::as_str).into(),
                2 if own == types => self.cells.row(sample).sum().into(),
                2 => self.cells[(sample, own)].into(),
                _ => self.means[own][(sample, column - 3)].into(),
            }
        })
    }
}

fn position(kind: &'static str, name: &str, names: &[String]) -> Result<usize, mcp_core::Error> {
    names
        .iter()
        .position(|known| known == name)
        .ok_or_else(|| mcp_core::Error::unknown(kind, name, names))
}
