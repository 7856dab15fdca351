//! One pass that scores every cell in its type's modules.

use mcp_core::{Block, stats};
use nalgebra::DMatrix;

use crate::{Cohort, Error, features::ModuleFeatures};

/// For each type, its cells x modules scores, centred.
pub(crate) fn cell_scores(
    cohort: &Cohort<'_>,
    types: &[ModuleFeatures],
) -> Result<Vec<DMatrix<f64>>, Error> {
    // A gene is in few modules, so each type and gene gets a short list of them.
    let genes = cohort.cells().genes().len();
    let mut terms: Vec<(u32, f32)> = Vec::new();
    let mut ranges = vec![[0; 2]; types.len() * genes];
    for (index, ModuleFeatures { expression, modules, .. }) in types.iter().enumerate() {
        for (slot, (&gene, sd)) in expression.genes().iter().zip(expression.sds()).enumerate() {
            let start = terms.len() as u32;
            let loadings = modules.loadings.row(slot);
            let listed = (0..).zip(loadings.iter()).filter(|&(_, &loading)| loading != 0.0);
            terms.extend(listed.map(|(module, loading)| (module, (loading / sd) as f32)));
            ranges[index * genes + gene] = [start, terms.len() as u32];
        }
    }
    let width = types.iter().map(|own| own.modules.loadings.ncols()).max().unwrap_or(0);
    let of_block = |block: &Block<'_>| {
        let first = block.cells().start;
        let mut sums = vec![0.0f64; block.cells().len() * width];
        block.for_each(
            |row| cohort.type_of[row].map(|index| (row, index as usize * genes)),
            |(row, offset), gene, value| {
                let [start, end] = ranges[offset + gene];
                if start < end {
                    let value = cohort.normalised(row, value);
                    for &(module, factor) in &terms[start as usize..end as usize] {
                        sums[(row - first) * width + module as usize] += f64::from(factor * value);
                    }
                }
            },
        );
        Ok(sums)
    };
    let sums = cohort.fold_blocks("scoring modules", of_block, |mut earlier, later| {
        earlier.extend(later);
        earlier
    })?;
    let of_type = |(cell_type, own): (&crate::CellType, &ModuleFeatures)| {
        let rows = cell_type.rows();
        let mut scores =
            DMatrix::from_fn(rows.len(), own.modules.loadings.ncols(), |cell, module| {
                sums[rows[cell] * width + module]
            });
        for mut module in scores.column_iter_mut() {
            let centre = stats::mean(module.as_slice());
            module.add_scalar_mut(-centre);
        }
        scores
    };
    Ok(cohort.types().iter().zip(types).map(of_type).collect())
}
