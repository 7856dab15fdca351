//! Which cell types and units can be compared, and what to say about the rest.

use mcp_expr::{CellType, Cohort};

use super::TypeView;
use crate::{Dependence, Error, Note, rules::ViewRules};

pub(super) struct Coverage<'a> {
    pub cohort: &'a Cohort<'a>,
    pub dependence: &'a Dependence,
    pub rules: &'a ViewRules,
}

impl Coverage<'_> {
    /// The units that have at least `least` of the types, if they are enough.
    pub fn shared_units(&self, types: &[&CellType], least: usize) -> Result<Vec<usize>, Error> {
        let has =
            |unit: usize| types.iter().filter(|cell_type| cell_type.counts()[unit] > 0).count();
        let shared: Vec<usize> =
            (0..self.cohort.units().len()).filter(|&unit| has(unit) >= least).collect();
        if shared.len() < self.rules.fewest_units {
            return Err(self.too_few_units(types, shared.len()));
        }
        Ok(shared)
    }

    fn too_few_units(&self, types: &[&CellType], found: usize) -> Error {
        let mut costly = Vec::new();
        for cell_type in types {
            let lacking = cell_type.counts().iter().filter(|&&count| count == 0).count();
            if lacking > 0 {
                costly.push((cell_type.name().to_owned(), lacking));
            }
        }
        costly.sort_by_key(|&(_, lacking)| std::cmp::Reverse(lacking));
        Error::TooFewUnits { found, needed: self.rules.fewest_units, costly }
    }

    /// Leaves out the types that share too few units with any other, or have a handful of cells.
    pub fn drop_rare(&self, types: &mut Vec<&CellType>) -> Result<Vec<Note>, Error> {
        let shared = self.shared_units(types, 2)?;
        let mut notes = Vec::new();
        if !self.rules.drops_rare_types {
            return Ok(notes);
        }
        let needed = self.rules.fewest_units;
        let with_at_least = |cells: usize, cell_type: &CellType| {
            shared.iter().filter(|&&unit| cell_type.counts()[unit] >= cells).count()
        };
        let mut coverage: Vec<usize> =
            types.iter().map(|cell_type| with_at_least(1, cell_type)).collect();
        coverage.sort_unstable();
        let second_best = coverage[coverage.len() - 2];
        if second_best < needed {
            return Err(self.too_few_units(types, second_best));
        }
        let rare: Vec<&CellType> =
            types.extract_if(.., |cell_type| with_at_least(1, cell_type) < needed).collect();
        if self.dependence.has_niches() {
            let cell_types: Vec<String> =
                rare.iter().map(|cell_type| cell_type.name().into()).collect();
            return Ok(Vec::from_iter(
                (!rare.is_empty()).then_some(Note::RareInNiches { cell_types, needed }),
            ));
        }
        for cell_type in rare {
            notes.push(Note::RareType {
                cell_type: cell_type.name().into(),
                samples: with_at_least(1, cell_type),
                needed,
            });
        }

        let is_tiny =
            |cell_type: &CellType| with_at_least(self.rules.fewest_cells, cell_type) < needed;
        // If nearly all are so small, none is at a disadvantage.
        if !self.cohort.is_pseudobulk()
            && types.iter().filter(|cell_type| !is_tiny(cell_type)).count() >= 2
        {
            for cell_type in types.extract_if(.., |cell_type| is_tiny(cell_type)) {
                let cells = cell_type.rows().len();
                notes.push(Note::TinyType {
                    cell_type: cell_type.name().into(),
                    cells,
                    samples: needed,
                    needed: self.rules.fewest_cells,
                });
            }
        }
        Ok(notes)
    }

    /// What the types lack, and which units are not `used`.
    pub fn notes(&self, types: &[TypeView], used: &[usize]) -> Vec<Note> {
        let names = self.cohort.units().names();
        if self.dependence.has_niches() {
            return vec![Note::Niches { used: used.len(), niches: names.len() }];
        }
        let named = |is_wanted: &dyn Fn(usize) -> bool| {
            let samples: Vec<String> = (0..names.len())
                .filter(|&unit| is_wanted(unit))
                .map(|unit| names[unit].clone())
                .collect();
            (!samples.is_empty()).then_some(samples)
        };
        let mut notes = Vec::new();
        for TypeView { cell_type: own, .. } in types {
            let counts = own.counts();
            if let Some(samples) = named(&|unit| counts[unit] == 0) {
                notes.push(Note::TypeMissing { cell_type: own.name().into(), samples });
            }
            let Some(cells) = self.cohort.cells_behind(own) else { continue };

            if let Some(samples) = named(&|unit| counts[unit] == 1 && !self.cohort.is_pseudobulk())
            {
                notes.push(Note::SingleCells { cell_type: own.name().into(), samples });
            }
            let mut sizes: Vec<usize> =
                cells.iter().filter(|&&count| count > 0.0).map(|&count| count as usize).collect();
            sizes.sort_unstable();
            let Some(&median) = sizes.get(sizes.len() / 2) else { continue };
            if median < self.rules.filter_cells {
                notes.push(Note::FewCells { cell_type: own.name().into(), median });
            }
        }
        if let Some(samples) = named(&|unit| used.binary_search(&unit).is_err()) {
            notes.push(Note::SamplesLeftOut { samples });
        }
        notes
    }
}
