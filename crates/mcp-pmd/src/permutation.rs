use mcp_core::{Error, NullModel, Rng, Units, View, linalg::columns, rand::seq::SliceRandom};
use nalgebra::DMatrix;

/// The default null model: each view's rows are permuted on their own, among the units it has.
///
/// With donors, whole donors that have equally many units swap places, and the units within each
/// donor are shuffled. Donor effects then stay in the null, and components at either level can
/// be found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Permutation;

impl NullModel for Permutation {
    fn surrogates(&self, units: &Units, views: &[View], rng: &mut Rng) -> Result<Vec<View>, Error> {
        views
            .iter()
            .map(|view| {
                Error::check_length("each column of a view", view.values().nrows(), units.len())?;
                let sources = source_rows(units, view, rng);
                let mut values = Vec::with_capacity(view.values().len());
                columns(view.values())
                    .for_each(|column| values.extend(sources.iter().map(|&row| column[row])));
                View::weighted(
                    DMatrix::from_vec(units.len(), view.values().ncols(), values),
                    view.weights().to_vec(),
                )
            })
            .collect()
    }
}

/// For each unit, the row that it receives.
fn source_rows(units: &Units, view: &View, rng: &mut Rng) -> Vec<usize> {
    let donor = |&unit: &usize| units.donors().and_then(|donors| donors.code(unit));
    let mut present: Vec<usize> = view.present().collect();
    present.sort_by_key(donor);
    let mut blocks: Vec<&[usize]> = present.chunk_by(|a, b| donor(a) == donor(b)).collect();
    blocks.sort_by_key(|block| block.len());

    let mut sources: Vec<usize> = (0..units.len()).collect();
    let (mut drawn_blocks, mut drawn) = (Vec::new(), Vec::new());
    for alike in blocks.chunk_by(|a, b| a.len() == b.len()) {
        alike.clone_into(&mut drawn_blocks);
        drawn_blocks.shuffle(rng);
        for (targets, &block) in alike.iter().zip(&drawn_blocks) {
            block.clone_into(&mut drawn);
            drawn.shuffle(rng);
            targets.iter().zip(&drawn).for_each(|(&target, &source)| sources[target] = source);
        }
    }
    sources
}
