//! A known program in real counts.

use std::collections::BTreeMap;

use mcp_core::{
    Block, Cells, Factor, Matrix, Rng, Seed,
    rand::{
        RngExt,
        seq::{IndexedRandom, SliceRandom},
    },
};
use rand_distr::{Binomial, StandardNormal};
use serde::{Deserialize, Serialize};

use super::{Simulated, Truth, counts::SampleCells, latent::normals};
use crate::{CellType, Cohort, Error, Rows, Scale};

/// A cell's activity is clipped to this, so that every count can be thinned.
const MOST_ACTIVE: f64 = 2.0;

/// Plants a program in any cohort of counts, of cells or of sums, by thinning them.
///
/// Whole samples are first relabelled in each type on its own, so that the types share nothing. A type's
/// activity is 0.92 of its sample's plus SD 0.39; a cell adds SD 0.4, and is clipped to ±2. A count of a
/// planted gene is kept with probability exp(effect × (±activity − 2)). Running this at several sizes
/// shows what a study like a given one can find.
///
/// ```
/// use mcp_expr::{Cohort, Design, simulate::{Planting, Simulation}};
///
/// let cohort = Cohort::new(&Simulation::small().run()?.cells, &Design::default())?;
/// let mut planting = Planting::default();
/// planting.genes = 30;
/// assert_eq!(planting.run(&cohort)?.truth[0].genes["type1"].len(), 30);
/// # Ok::<(), mcp_expr::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Planting {
    /// The program's genes in each type, of which two thirds go up; 150. Zero only relabels the samples.
    pub genes: usize,
    /// They are chosen among this many of a type's most detected; 1,500.
    pub among: usize,
    /// The change in a gene's log level for one unit of activity, within 40%; 0.6.
    pub effect: f64,
    /// The share of all counts to keep besides; 1.
    pub depth: f64,
    /// The seed.
    pub seed: Seed,
}

impl Default for Planting {
    fn default() -> Self {
        Self { genes: 150, among: 1500, effect: 0.6, depth: 1.0, seed: Seed(0) }
    }
}

/// One type's activity in a sample.
pub(super) fn own_activity(shared: f64, rng: &mut Rng) -> f64 {
    0.92 * shared + 0.39 * rng.sample::<f64, _>(StandardNormal)
}

/// A cell of the result.
#[derive(Clone, Copy)]
struct Relabelled {
    cell_type: usize,
    unit: usize,
    activity: f64,
}

impl Planting {
    /// The cohort's cells, with the columns `cell_type` and `sample`. They take the `donor` of their
    /// new sample, and sums keep their `n_cells`.
    pub fn run(&self, cohort: &Cohort<'_>) -> Result<Simulated, Error> {
        if cohort.scale() != Scale::Counts {
            return Err(Error::NotCounts { work: "planting", scale: cohort.scale() });
        }
        mcp_core::Error::check_setting(
            "effect",
            self.effect,
            (0.0..=3.0).contains(&self.effect),
            "from 0 to 3",
        )?;
        mcp_core::Error::check_setting(
            "depth",
            self.depth,
            self.depth > 0.0 && self.depth <= 1.0,
            "above 0 and at most 1",
        )?;
        let (source, units) = (cohort.cells(), cohort.units());
        let rng = &mut self.seed.named("planting").rng();
        let mut truth = Truth { genes: BTreeMap::new(), activity: normals(rng, units.len(), 1.0) };
        let mut cells = vec![None; source.len()];
        let mut effects = Vec::new();
        for (index, cell_type) in cohort.types().iter().enumerate() {
            let present: Vec<usize> =
                (0..units.len()).filter(|&unit| cell_type.counts()[unit] > 0).collect();
            let mut labels = present.clone();
            labels.shuffle(rng);
            let own: Vec<f64> =
                truth.activity.iter().map(|&shared| own_activity(shared, rng)).collect();
            let behind = cohort.cells_behind(cell_type);
            for (&row, &old) in cell_type.rows().iter().zip(cell_type.units()) {
                let unit = labels[present.partition_point(|&other| other < old)];
                let in_row = behind.as_ref().map_or(f64::INFINITY, |behind| {
                    (behind[old] / cell_type.counts()[old] as f64).max(1.0)
                });
                let activity =
                    own[unit] + 0.4 * rng.sample::<f64, _>(StandardNormal) / in_row.sqrt();
                cells[row] = Some(Relabelled {
                    cell_type: index,
                    unit,
                    activity: activity.clamp(-MOST_ACTIVE, MOST_ACTIVE),
                });
            }
            let of_genes = self.effects(cohort, cell_type, rng)?;
            let planted = source
                .genes()
                .iter()
                .cloned()
                .zip(of_genes.iter().copied())
                .filter(|&(_, effect)| effect != 0.0);
            truth.genes.insert(cell_type.name().into(), planted.collect());
            effects.push(of_genes);
        }

        let matrix = self.thin(cohort, &cells, &effects)?;
        let rows: Vec<usize> = (0..cells.len()).filter(|&row| cells[row].is_some()).collect();
        let kept = || cells.iter().flatten();
        let mut planted = Cells::new(matrix, source.genes())?
            .with_source(mcp_core::Source::Simulated)
            .with_names(rows.iter().map(|&row| &source.names()[row]))?
            .with_column(
                "cell_type",
                Factor::from_labels(kept().map(|cell| cohort.types()[cell.cell_type].name())),
            )?
            .with_column(
                "sample",
                Factor::from_codes(units.names(), kept().map(|cell| Some(cell.unit)))?,
            )?;
        if let Some(donors) = units.clusters() {
            planted = planted.with_column("donor", donors.select(kept().map(|cell| cell.unit)))?;
        }
        if let Rows::Sums { cell_counts: Some(name) } = &cohort.understanding().rows {
            planted =
                planted.with_column("n_cells", source.annotations().column(name)?.select(&rows))?;
        }
        Ok(Simulated { cells: planted, truth: Vec::from_iter((self.genes > 0).then_some(truth)) })
    }

    /// The signed effect on each gene of the matrix.
    fn effects(
        &self,
        cohort: &Cohort<'_>,
        cell_type: &CellType,
        rng: &mut Rng,
    ) -> Result<Vec<f64>, Error> {
        // Sums detect most genes everywhere, so ties go to the more abundant.
        let share = |gene: usize| {
            cohort.profiles().get(cell_type.name()).map_or(0.0, |profile| profile.shares[gene])
        };
        let mut ranked = cell_type.genes().to_vec();
        ranked.sort_by(|&a, &b| {
            cell_type.nonzeros[b].cmp(&cell_type.nonzeros[a]).then(share(b).total_cmp(&share(a)))
        });
        ranked.truncate(self.among);
        mcp_core::Error::check_setting(
            "genes",
            self.genes,
            self.genes <= ranked.len(),
            "at most `among`, and at most the genes that each type detects",
        )?;
        let mut effects = vec![0.0; cohort.cells().genes().len()];
        let mut chosen: Vec<usize> = ranked.sample(rng, self.genes).copied().collect();
        chosen.shuffle(rng);
        for (at, gene) in chosen.into_iter().enumerate() {
            effects[gene] =
                self.effect * rng.random_range(0.6..1.4) * if at % 3 == 2 { -1.0 } else { 1.0 };
        }
        Ok(effects)
    }

    fn thin(
        &self,
        cohort: &Cohort<'_>,
        cells: &[Option<Relabelled>],
        effects: &[Vec<f64>],
    ) -> Result<Matrix<'static>, Error> {
        let seed = self.seed.named("thinning");
        let of_block = |block: &Block<'_>| {
            let first = block.cells().start;
            let mut rows = vec![Vec::new(); block.cells().len()];
            block.for_each(
                |row| cells[row].map(|_| row - first),
                |at, gene, count| rows[at].push((gene, count)),
            );
            let mut thinned = SampleCells::default();
            for (row, entries) in (first..).zip(rows) {
                let Some(cell) = cells[row] else { continue };
                let rng = &mut seed.nth(row).rng();
                for (gene, mut count) in entries {
                    let effect = effects[cell.cell_type][gene];
                    if effect != 0.0 || self.depth < 1.0 {
                        let chance = self.depth
                            * (effect * cell.activity - effect.abs() * MOST_ACTIVE).exp();
                        count = Binomial::new(count.round() as u64, chance.min(1.0))
                            .map_or(0.0, |kept| rng.sample(kept) as f32);
                    }
                    if count > 0.0 {
                        thinned.genes.push(gene as u32);
                        thinned.counts.push(count);
                    }
                }
                thinned.ends.push(thinned.genes.len());
            }
            Ok(thinned)
        };
        let all = cohort.fold_blocks("planting", of_block, |mut earlier, later| {
            earlier.ends.extend(later.ends.iter().map(|end| earlier.genes.len() + end));
            earlier.genes.extend(later.genes);
            earlier.counts.extend(later.counts);
            earlier
        })?;
        let offsets: Vec<usize> = std::iter::once(0).chain(all.ends).collect();
        Ok(Matrix::csr(
            offsets.len() - 1,
            cohort.cells().genes().len(),
            offsets,
            all.genes,
            all.counts,
        )?)
    }
}
