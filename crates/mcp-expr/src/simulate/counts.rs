//! The counts of one simulated sample.

use mcp_core::{
    linalg::add_scaled,
    rand::{RngExt, seq::SliceRandom},
};
use rand_distr::{Exp1, StandardNormal};

use super::{
    Simulation,
    latent::{Latent, mix, normals},
};

/// A sample's cells as compressed rows.
#[derive(Default)]
pub(super) struct SampleCells {
    pub types: Vec<usize>,
    pub ends: Vec<usize>,
    pub genes: Vec<u32>,
    pub counts: Vec<f32>,
}

pub(super) fn draw(design: &Simulation, latent: &Latent, sample: usize) -> SampleCells {
    let rng = &mut design.seed.named("counts").nth(sample).rng();
    let profiles: Vec<Vec<f64>> =
        (0..design.cell_types).map(|index| profile(design, latent, index, sample)).collect();
    let mut cells = SampleCells::default();
    cells.types.extend(latent.types.iter().enumerate().flat_map(|(index, cell_type)| {
        std::iter::repeat_n(index, cell_type.cells_per_sample[sample])
    }));
    cells.types.shuffle(rng);

    let ambient_share = rng.random_range(design.ambient.0..=design.ambient.1);
    let mut ambient = vec![0.0; design.genes];
    for (profile, cell_type) in profiles.iter().zip(&latent.types) {
        let share = cell_type.cells_per_sample[sample] as f64 / cells.types.len().max(1) as f64;
        add_scaled(&mut ambient, ambient_share * share / profile.iter().sum::<f64>(), profile);
    }
    let sample_depth = design.depth * (0.2 * rng.sample::<f64, _>(StandardNormal)).exp();
    let mut rates = Vec::new();
    for &index in &cells.types {
        rates.clone_from(&profiles[index]);
        for factor in &latent.types[index].factors {
            let activity = if factor.is_rare {
                6.0 * factor.sample_activity[sample] * f64::from(rng.random_bool(0.1))
            } else {
                factor.cell_sd * rng.sample::<f64, _>(StandardNormal)
            };
            factor
                .loadings
                .iter()
                .for_each(|&(gene, loading)| rates[gene] *= (loading * activity).exp());
        }
        let depth = sample_depth * (0.35 * rng.sample::<f64, _>(StandardNormal)).exp();
        let own = (1.0 - ambient_share) / rates.iter().sum::<f64>();
        // One Poisson process laid along the genes gives independent Poisson counts, at the cost
        // of one draw per count, not per gene.
        let mut wait: f64 = rng.sample(Exp1);
        for (gene, (rate, ambient)) in rates.iter().zip(&ambient).enumerate() {
            wait -= depth * (own * rate + ambient);
            let mut count = 0;
            while wait < 0.0 {
                wait += rng.sample::<f64, _>(Exp1);
                count += 1;
            }
            if count > 0 {
                cells.genes.push(gene as u32);
                cells.counts.push(count as f32);
            }
        }
        cells.ends.push(cells.genes.len());
    }
    cells
}

/// The relative rates of a type's genes in a sample, before the cells' own variation.
fn profile(design: &Simulation, latent: &Latent, index: usize, sample: usize) -> Vec<f64> {
    let noise = |level: &str, at: usize| {
        normals(&mut design.seed.named(level).nth(index).nth(at).rng(), design.genes, 0.12)
    };
    let mut log_rates = mix(&noise("donor", latent.donors[sample]), &noise("sample", sample), 0.5);
    add_scaled(&mut log_rates, 1.0, &latent.types[index].log_rates);
    if let Some(shifts) = latent.batch_shifts.get(latent.batches[sample]) {
        add_scaled(&mut log_rates, 1.0, shifts);
    }
    for factor in latent.types[index].factors.iter().filter(|factor| !factor.is_rare) {
        factor.loadings.iter().for_each(|&(gene, loading)| {
            log_rates[gene] += loading * factor.sample_activity[sample]
        });
    }
    log_rates.into_iter().map(f64::exp).collect()
}
