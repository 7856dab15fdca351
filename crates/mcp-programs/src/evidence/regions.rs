//! Predicts where a cell lies from its scores.

use mcp_core::{Cells, Factor, Seed, rand::seq::IndexedRandom, stats};
use mcp_spatial::Svm;
use nalgebra::DMatrix;

use crate::{Error, Scores};

/// The pairs of cells behind an AUROC, which is then good to about 0.005.
const PAIRS: usize = 40_000;

impl Scores {
    /// How well a small distance between the z-scored programs of two cells, one of each type, tells that they
    /// have the same label in a column, such as their region. It needs no coordinates. The AUROC is NaN if the
    /// types share no program, or if all pairs or none are alike.
    pub fn same_region_auroc(
        &self,
        cells: &Cells<'_>,
        column: &str,
        types: [&str; 2],
        seed: Seed,
    ) -> Result<f64, Error> {
        let regions = cells.annotations().factor(column)?;
        let region = |cell: usize| regions.code(self.rows()[cell]);
        let labelled = |name: &str| {
            let code = self.cell_types().position(name).ok_or_else(|| {
                mcp_core::Error::unknown("cell type", name, self.cell_types().levels())
            })?;
            Ok::<_, Error>(Vec::from_iter((0..self.cells().len()).filter(|&cell| {
                self.cell_types().code(cell) == Some(code) && region(cell).is_some()
            })))
        };
        let (first, second, rng) = (labelled(types[0])?, labelled(types[1])?, &mut seed.rng());
        let pairs: Vec<[usize; 2]> = (0..PAIRS)
            .filter_map(|_| Some([*first.choose(rng)?, *second.choose(rng)?]))
            .filter(|[a, b]| a != b)
            .collect();
        let (mut closeness, mut is_shared) = (vec![0.0; pairs.len()], false);
        for program in self.programs() {
            let scores = self.standardised(program)?;
            if pairs.first().is_some_and(|&[a, b]| !(scores[a] + scores[b]).is_nan()) {
                is_shared = true;
                for (sum, &[a, b]) in closeness.iter_mut().zip(&pairs) {
                    *sum -= (scores[a] - scores[b]).powi(2);
                }
            }
        }
        let is_alike: Vec<bool> = pairs.iter().map(|&[a, b]| region(a) == region(b)).collect();
        Ok(if is_shared { stats::auroc(&closeness, &is_alike) } else { f64::NAN })
    }

    /// A type's cells, and their scores in the given programs.
    fn of_type(
        &self,
        cell_type: &str,
        programs: &[String],
    ) -> Result<(Vec<usize>, DMatrix<f64>), Error> {
        let cells: Vec<usize> = (0..self.cells().len())
            .filter(|&cell| self.cell_types().label(cell) == Some(cell_type))
            .collect();
        let columns =
            programs.iter().map(|name| self.program(name)).collect::<Result<Vec<_>, _>>()?;
        let values =
            DMatrix::from_fn(cells.len(), columns.len(), |at, program| columns[program][cells[at]]);
        Ok((cells, values))
    }
}

/// DIALOGUE-SVM: predicts a cell's region from its program scores, with one [`Svm`] per cell type.
#[derive(Clone, Debug)]
pub struct RegionModel(Vec<(String, Vec<String>, Svm)>);

impl RegionModel {
    /// Learns the labels in a column of the cells that were scored. Unlabelled cells are left out.
    pub fn train(
        scores: &Scores,
        cells: &Cells<'_>,
        column: &str,
        seed: Seed,
    ) -> Result<Self, Error> {
        let (regions, needed) =
            (cells.annotations().factor(column)?, scores.rows().last().map_or(0, |last| last + 1));
        mcp_core::Error::check_length("the list of cells", cells.len(), needed.max(cells.len()))?;
        let mut machines = Vec::new();
        for (name, cells) in scores.cell_types().levels().iter().zip(scores.cell_types().groups()) {
            let is_scored = |program: &&String| {
                scores.program(program).is_ok_and(|values| !values[cells[0]].is_nan())
            };
            let programs: Vec<String> =
                scores.programs().iter().filter(is_scored).cloned().collect();
            if !programs.is_empty() {
                let labels = regions.select(cells.iter().map(|&cell| scores.rows()[cell]));
                let svm =
                    Svm::train(&scores.of_type(name, &programs)?.1, &labels, seed.named(name))?;
                machines.push((name.clone(), programs, svm));
            }
        }
        Ok(Self(machines))
    }

    /// The region of each scored cell, in the order of [`Scores::cells`]; none for a type without a program.
    pub fn predict(&self, scores: &Scores) -> Result<Factor, Error> {
        let mut labels = vec![String::new(); scores.cells().len()];
        for (name, programs, svm) in &self.0 {
            let (cells, values) = scores.of_type(name, programs)?;
            let predicted = svm.predict(&values)?;
            cells.into_iter().enumerate().for_each(|(at, cell)| {
                labels[cell] = predicted.label(at).unwrap_or_default().into()
            });
        }
        Ok(Factor::from_labels(labels))
    }
}
