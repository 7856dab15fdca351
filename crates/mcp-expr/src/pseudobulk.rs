//! Matrices with one row for each sample and cell type: pseudobulk and sorted bulk.

use mcp_core::{Cells, Factor, Matrix, Role};
use serde::{Deserialize, Serialize};

use crate::{CellType, Cohort, Error, Scale, sums};

/// Merging types puts several rows of sums into one sample. More than this many are single cells.
const MOST_MERGED: usize = 10;

/// What the rows of a matrix are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Rows {
    /// Single cells.
    #[default]
    Cells,
    /// Sums over a sample's cells of one type.
    Sums {
        /// The column that holds the number of those cells, if there is one.
        cell_counts: Option<String>,
    },
}

impl Rows {
    pub(crate) fn recognise(cells: &Cells<'_>, types: &[CellType]) -> Result<Self, Error> {
        let most = types.iter().flat_map(CellType::counts).copied().max().unwrap_or(0);
        let column = Role::CellCount.candidates(cells.annotations().names()).first().copied();
        if most > if column.is_some() { MOST_MERGED } else { 1 } {
            return Ok(Self::Cells);
        }
        if let Some(name) = column {
            let numbers = cells.annotations().numbers(name)?;
            for CellType { rows, .. } in types {
                crate::labels::check_complete(cells, name, rows, |at| {
                    (0.0..f64::INFINITY).contains(&numbers[rows[at]])
                })?;
            }
        }
        Ok(Self::Sums { cell_counts: column.map(Into::into) })
    }
}

impl Cohort<'_> {
    /// Whether the rows are sums over cells.
    pub fn is_pseudobulk(&self) -> bool {
        self.understanding().rows != Rows::Cells && self.units().strata().is_none()
    }

    /// The number of a type's cells behind each unit; `None` for sums that do not say.
    pub fn cells_behind(&self, cell_type: &CellType) -> Option<Vec<f64>> {
        let counts = cell_type.counts().iter().map(|&count| count as f64);
        let Rows::Sums { cell_counts } = &self.understanding().rows else {
            return Some(counts.collect());
        };
        let numbers = self.cells().annotations().numbers(cell_counts.as_ref()?).ok()?;
        let mut sums = vec![0.0; counts.len()];
        for (&row, &unit) in cell_type.rows().iter().zip(cell_type.units()) {
            sums[unit] += numbers.get(row)?;
        }
        Some(sums)
    }
}

/// A cohort's counts summed by sample and cell type, with the columns `cell_type`, `sample`, `n_cells`
/// and, if it has donors, `donor`.
///
/// ```
/// use mcp_expr::{Cohort, Design, pseudobulk, simulate::Simulation};
///
/// let cohort = Cohort::new(&Simulation::small().run()?.cells, &Design::default())?;
/// assert_eq!(pseudobulk(&cohort)?.len(), 3 * 30);
/// # Ok::<(), mcp_expr::Error>(())
/// ```
pub fn pseudobulk(cohort: &Cohort<'_>) -> Result<Cells<'static>, Error> {
    if cohort.scale() != Scale::Counts {
        return Err(Error::NotCounts { work: "pseudobulk", scale: cohort.scale() });
    }
    let (mut offsets, mut genes, mut values) = (vec![0], Vec::new(), Vec::new());
    let (mut types, mut units, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
    let all: Vec<usize> = (0..cohort.cells().genes().len()).collect();
    let totals = sums::Totals::read(cohort, &vec![all; cohort.types().len()])?;
    for (index, cell_type) in cohort.types().iter().enumerate() {
        let behind = cohort.cells_behind(cell_type);
        for unit in (0..cohort.units().len()).filter(|&unit| cell_type.counts()[unit] > 0) {
            for (gene, count) in (0..cohort.cells().genes().len())
                .map(|gene| (gene, totals[index].count(unit, gene)))
                .filter(|&(_, count)| count > 0.0)
            {
                genes.push(gene as u32);
                values.push(count as f32);
            }
            offsets.push(genes.len());
            types.push(cell_type.name());
            units.push(unit);
            sizes.extend(behind.as_ref().map(|behind| behind[unit]));
        }
    }
    let names = cohort.cells().genes();
    let mut sums =
        Cells::new(Matrix::csr(units.len(), names.len(), offsets, genes, values)?, names)?
            .with_source(cohort.cells().source().clone())
            .with_column("cell_type", Factor::from_labels(types))?
            .with_column(
                "sample",
                Factor::from_labels(units.iter().map(|&unit| &cohort.units().names()[unit])),
            )?;
    if !sizes.is_empty() {
        sums = sums.with_column("n_cells", sizes)?;
    }
    if let Some(donors) = cohort.units().clusters() {
        sums = sums.with_column("donor", donors.select(units))?;
    }
    Ok(sums)
}
