use mcp_core::{
    Error, NullModel, Rng, Surrogates, Units, View, linalg::columns, rand::seq::SliceRandom,
};
use nalgebra::DMatrix;

/// The default null model: each view's rows are permuted on their own, among the units it has.
///
/// With donors, whole donors that have equally many units swap places, and the units within each
/// donor are shuffled. Donor effects then stay in the null, and components at either level can
/// be found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Permutation;

impl NullModel for Permutation {
    fn prepare<'a>(&'a self, units: &'a Units, views: &'a [View]) -> Result<Surrogates<'a>, Error> {
        views.iter().try_for_each(|view| {
            Error::check_length("each column of a view", view.values().nrows(), units.len())
        })?;
        let donors: Vec<_> = views.iter().map(|view| by_donor(units, view)).collect();
        Ok(Surrogates::views(move |rng| {
            let permute = |(view, donors): (&View, &Vec<Vec<usize>>)| {
                let sources = source_rows(units.len(), donors, rng);
                let mut values = Vec::with_capacity(view.values().len());
                columns(view.values())
                    .for_each(|column| values.extend(sources.iter().map(|&row| column[row])));
                View::weighted(
                    DMatrix::from_vec(units.len(), view.values().ncols(), values),
                    view.weights().to_vec(),
                )
            };
            views.iter().zip(&donors).map(permute).collect()
        }))
    }
}

/// Each donor's units in a view, the donors with the fewest first.
fn by_donor(units: &Units, view: &View) -> Vec<Vec<usize>> {
    let donor = |&unit: &usize| units.donors().and_then(|donors| donors.code(unit));
    let mut present: Vec<usize> = view.present().collect();
    present.sort_by_key(donor);
    let mut blocks: Vec<_> =
        present.chunk_by(|a, b| donor(a) == donor(b)).map(<[usize]>::to_vec).collect();
    blocks.sort_by_key(Vec::len);
    blocks
}

/// For each unit, the row that it receives.
fn source_rows(units: usize, donors: &[Vec<usize>], rng: &mut Rng) -> Vec<usize> {
    let mut sources: Vec<usize> = (0..units).collect();
    let (mut drawn_donors, mut drawn) = (Vec::new(), Vec::new());
    for alike in donors.chunk_by(|a, b| a.len() == b.len()) {
        drawn_donors.clear();
        drawn_donors.extend(alike);
        drawn_donors.shuffle(rng);
        for (targets, &donor) in alike.iter().zip(&drawn_donors) {
            drawn.clone_from(donor);
            drawn.shuffle(rng);
            targets.iter().zip(&drawn).for_each(|(&target, &source)| sources[target] = source);
        }
    }
    sources
}
