use mcp_core::{
    Error, NullModel, Surrogates, Units, View,
    linalg::{Operand, columns, mirror_lower, vectorised},
    rand::RngExt,
};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::Regions;

/// The null model of niches: each view gets a random sign in each of the slides' [`Regions`].
///
/// Every niche stays where it is, so the tissue's outline, the slides, and all autocorrelation
/// within a region are kept. The variance that the cuts between regions lose is measured for each
/// pair of features and put back. The cross-products of each region are computed once, so a
/// surrogate costs O(regions x features²), whatever the number of niches.
#[derive(Clone, Copy, Debug, Default)]
pub struct RegionFlips;

impl NullModel for RegionFlips {
    fn prepare<'a>(&'a self, units: &'a Units, views: &'a [View]) -> Result<Surrogates<'a>, Error> {
        views.iter().try_for_each(|view| {
            Error::check_length("each column of a view", view.values().nrows(), units.len())
        })?;
        let regions = Regions::new(units)?;
        let mut members = vec![Vec::new(); regions.count()];
        regions
            .of_units()
            .iter()
            .enumerate()
            .for_each(|(unit, &region)| members[region].push(unit));
        let mut starts = vec![0];
        views.iter().for_each(|view| starts.push(starts[starts.len() - 1] + view.values().ncols()));
        let size = starts[views.len()];
        Error::check_limit("features to test in niches", size, 2500)?;

        let gram = |units: &Vec<usize>| {
            let features = views.iter().flat_map(|view| columns(view.values()));
            let mut values = Vec::with_capacity(units.len() * size);
            features.for_each(|feature| values.extend(units.iter().map(|&unit| feature[unit])));
            Operand::from_columns(&values, units.len(), size).gram()
        };
        let grams: Vec<_> = members.par_iter().map(gram).collect();
        let total = grams.iter().fold(DMatrix::zeros(size, size), |total, gram| total + gram);
        let correlograms: Vec<_> = views.par_iter().map(|view| regions.correlogram(view)).collect();

        // For each pair of views: its products x regions, to be summed with signs. Reading them is most of a
        // surrogate's cost, so they are in single precision.
        let terms = |[a, b]: [usize; 2]| {
            let factors = regions
                .border_factors([&views[a], &views[b]], [&correlograms[a], &correlograms[b]]);
            let shared = |units: &Vec<usize>| {
                units
                    .iter()
                    .map(|&unit| views[a].weights()[unit] * views[b].weights()[unit])
                    .sum::<f64>()
            };
            let (shares, corner): (Vec<f64>, _) =
                (members.iter().map(shared).collect(), (starts[a], starts[b]));
            let (whole, all) =
                (total.view(corner, factors.shape()), shares.iter().sum::<f64>().max(1e-300));
            let mut terms = Vec::with_capacity(factors.len() * grams.len());
            for (gram, share) in grams.iter().zip(&shares) {
                // Only a region's deviation is scaled up. Scaling what all regions agree on would
                // make a real program its own noise.
                let own = gram.view(corner, factors.shape());
                terms.extend(own.iter().zip(&whole).zip(&factors).map(|((own, whole), factor)| {
                    (own + (factor.sqrt() - 1.0) * (own - whole * share / all)) as f32
                }));
            }
            ([a, b], terms)
        };
        let pairs: Vec<_> = (0..views.len()).flat_map(|a| (0..a).map(move |b| [a, b])).collect();
        let pairs: Vec<_> = pairs.into_par_iter().map(terms).collect();

        Ok(Surrogates::products(move |rng| {
            let signs = DMatrix::from_fn(members.len(), views.len(), |_, _| rng.random::<bool>());
            let mut products = total.clone();
            let mut sums = Vec::new();
            for &([a, b], ref terms) in &pairs {
                // The terms add up to the real products, so only those of the rarer sign are read.
                let agrees = |region: usize| signs[(region, a)] == signs[(region, b)];
                let most_agree = 2 * (0..members.len()).filter(|&region| agrees(region)).count()
                    >= members.len();
                let height = starts[a + 1] - starts[a];
                sums.clear();
                sums.resize(height * (starts[b + 1] - starts[b]), 0.0f32);
                add_terms(&mut sums, terms, |region| agrees(region) != most_agree);
                let sign = if most_agree { 1.0 } else { -1.0 };
                for (feature, sums) in (starts[b]..).zip(sums.chunks_exact(height.max(1))) {
                    let own = &mut products.as_mut_slice()[feature * size + starts[a]..];
                    for (product, &sum) in own.iter_mut().zip(sums) {
                        *product = sign * (*product - 2.0 * f64::from(sum));
                    }
                }
            }
            mirror_lower(&mut products);
            Ok(products)
        }))
    }
}

/// Adds the wanted regions' stretches of `terms`.
fn add_terms(sums: &mut [f32], terms: &[f32], is_wanted: impl Fn(usize) -> bool) {
    vectorised(
        #[inline(always)]
        || {
            for (region, term) in terms.chunks_exact(sums.len().max(1)).enumerate() {
                if is_wanted(region) {
                    sums.iter_mut().zip(term).for_each(|(sum, term)| *sum += term);
                }
            }
        },
    );
}
