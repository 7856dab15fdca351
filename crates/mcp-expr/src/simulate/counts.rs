//! The counts of one simulated sample.

use std::ops::Range;

use mcp_core::{
    Rng, Seed,
    linalg::add_scaled,
    rand::{RngExt, seq::SliceRandom},
};
use rand_distr::{Exp1, StandardNormal};

use super::{
    Simulation,
    latent::{Latent, LatentFactor, MEMBER_CORRELATION, mix, normals},
    tissue::Field,
};

/// A sample's cells before their counts are drawn.
pub(super) struct Plan {
    pub types: Vec<usize>,
    /// Empty unless the sample is a slide.
    pub positions: Vec<[f64; 2]>,
    rng: Rng,
}

impl Plan {
    pub fn new(design: &Simulation, latent: &Latent, sample: usize) -> Self {
        let mut rng = design.seed.named("counts").nth(sample).rng();
        let sizes = latent.types.iter().map(|cell_type| cell_type.cells_per_sample[sample]);
        let mut types: Vec<usize> =
            sizes.enumerate().flat_map(|(index, size)| std::iter::repeat_n(index, size)).collect();
        types.shuffle(&mut rng);
        let positions = design
            .slides
            .map(|slides| slides.positions(&types, design.seed.named("positions").nth(sample)));
        Self { types, positions: positions.unwrap_or_default(), rng }
    }
}

/// The seed of the field that a program's members share on a slide.
pub(super) fn shared_field(design: &Simulation, program: usize, sample: usize) -> Seed {
    design.seed.named("shared field").nth(program).nth(sample)
}

/// For each of a type's factors, the fields that make up its activity on a slide, with their weights.
fn fields(
    design: &Simulation,
    latent: &Latent,
    index: usize,
    sample: usize,
) -> Vec<Vec<(f64, Field)>> {
    let of_factor = |(at, factor): (usize, &LatentFactor)| {
        let Some(slides) = design.slides.filter(|_| factor.follows_units) else {
            return Vec::new();
        };
        let own = slides.field(design.seed.named("own field").nth(index).nth(at).nth(sample));
        match factor.program {
            None => vec![(1.0, own)],
            Some(program) => vec![
                (MEMBER_CORRELATION.sqrt(), slides.field(shared_field(design, program, sample))),
                ((1.0 - MEMBER_CORRELATION).sqrt(), own),
            ],
        }
    };
    latent.types[index].factors.iter().enumerate().map(of_factor).collect()
}

/// Cells as compressed rows.
#[derive(Default)]
pub(super) struct SampleCells {
    pub ends: Vec<usize>,
    pub genes: Vec<u32>,
    pub counts: Vec<f32>,
}

/// The `wanted` cells of a sample. The ones before them are drawn too, to keep one random stream.
pub(super) fn draw(
    design: &Simulation,
    latent: &Latent,
    sample: usize,
    wanted: Range<usize>,
) -> SampleCells {
    let Plan { types, positions, mut rng } = Plan::new(design, latent, sample);
    let (rng, mut cells) = (&mut rng, SampleCells::default());
    let profiles: Vec<_> =
        (0..design.cell_types).map(|index| profile(design, latent, index, sample)).collect();
    let fields: Vec<_> =
        (0..design.cell_types).map(|index| fields(design, latent, index, sample)).collect();

    let ambient_share = rng.random_range(design.ambient.0..=design.ambient.1);
    let mut ambient = vec![0.0; design.genes];
    for (profile, cell_type) in profiles.iter().zip(&latent.types) {
        let share = cell_type.cells_per_sample[sample] as f64 / types.len().max(1) as f64;
        add_scaled(&mut ambient, ambient_share * share / profile.iter().sum::<f64>(), profile);
    }
    let sample_depth = design.depth * (0.2 * rng.sample::<f64, _>(StandardNormal)).exp();
    let mut rates = Vec::new();
    for (cell, &index) in types.iter().enumerate().take(wanted.end) {
        rates.clone_from(&profiles[index]);
        for (factor, fields) in latent.types[index].factors.iter().zip(&fields[index]) {
            let activity = if factor.is_rare {
                6.0 * factor.sample_activity[sample] * f64::from(rng.random_bool(0.1))
            } else {
                factor.cell_sd * rng.sample::<f64, _>(StandardNormal)
                    + fields
                        .iter()
                        .map(|(weight, field)| weight * field.at(positions[cell]))
                        .sum::<f64>()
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
            if count > 0 && cell >= wanted.start {
                cells.genes.push(gene as u32);
                cells.counts.push(count as f32);
            }
        }
        cells.ends.extend((cell >= wanted.start).then_some(cells.genes.len()));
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
    for factor in latent.types[index]
        .factors
        .iter()
        .filter(|factor| factor.follows_units && design.slides.is_none())
    {
        factor.loadings.iter().for_each(|&(gene, loading)| {
            log_rates[gene] += loading * factor.sample_activity[sample]
        });
    }
    log_rates.into_iter().map(f64::exp).collect()
}
