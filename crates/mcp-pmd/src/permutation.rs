use mcp_stats::{
    Error, NullModel, Rng, Surrogates, Units, View, linalg::columns, rand::seq::SliceRandom,
};
use nalgebra::DMatrix;

/// The default null model: each view's rows are permuted on their own, among the units it has.
///
/// With clusters, whole clusters that have equally many units swap places, and the units within each
/// cluster are shuffled. Cluster effects then stay in the null, and components at either level can
/// be found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Permutation;

impl NullModel for Permutation {
    fn prepare<'a>(&'a self, units: &'a Units, views: &'a [View]) -> Result<Surrogates<'a>, Error> {
        views.iter().try_for_each(|view| {
            Error::check_length("each column of a view", view.values().nrows(), units.len())
        })?;
        let clusters: Vec<_> = views.iter().map(|view| by_cluster(units, view)).collect();
        Ok(Surrogates::views(move |rng| {
            let permute = |(view, clusters): (&View, &Vec<Vec<usize>>)| {
                let sources = source_rows(units.len(), clusters, rng);
                let mut values = Vec::with_capacity(view.values().len());
                for column in columns(view.values()) {
                    values.extend(sources.iter().map(|&row| column[row]));
                }
                View::weighted(
                    DMatrix::from_vec(units.len(), view.values().ncols(), values),
                    view.weights().to_vec(),
                )
            };
            views.iter().zip(&clusters).map(permute).collect()
        }))
    }
}

/// Each cluster's units in a view, the clusters with the fewest first.
fn by_cluster(units: &Units, view: &View) -> Vec<Vec<usize>> {
    let cluster = |&unit: &usize| units.clusters().and_then(|clusters| clusters.code(unit));
    let mut present: Vec<usize> = view.present().collect();
    present.sort_by_key(cluster);
    let mut blocks: Vec<_> =
        present.chunk_by(|a, b| cluster(a) == cluster(b)).map(<[usize]>::to_vec).collect();
    blocks.sort_by_key(Vec::len);
    blocks
}

/// For each unit, the row that it receives.
fn source_rows(units: usize, clusters: &[Vec<usize>], rng: &mut Rng) -> Vec<usize> {
    let mut sources: Vec<usize> = (0..units).collect();
    let (mut drawn_clusters, mut drawn) = (Vec::new(), Vec::new());
    for alike in clusters.chunk_by(|a, b| a.len() == b.len()) {
        drawn_clusters.clear();
        drawn_clusters.extend(alike);
        drawn_clusters.shuffle(rng);
        for (targets, &cluster) in alike.iter().zip(&drawn_clusters) {
            drawn.clone_from(cluster);
            drawn.shuffle(rng);
            targets.iter().zip(&drawn).for_each(|(&target, &source)| sources[target] = source);
        }
    }
    sources
}
