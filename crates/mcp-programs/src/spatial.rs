//! Fits to niches: placing a cohort, and the paper's validation on other slides.

use mcp_core::{Cells, Factor, Monitor, Seed, Table, stats};
use mcp_expr::{Cohort, features};
use mcp_spatial::{
    NicheBuilder, Niches, Svm, Tissue,
    validation::{Adjacency, neighbour_auroc},
};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{Error, Fit, Scores};

/// The radii of a micro- and a macro-environment, and the reach of adjacency, in niche diameters.
/// With the paper's 75 micrometres they are about its 37, 220 and 50.
const MICRO: f64 = 0.5;
const MACRO: f64 = 3.0;
const ADJACENT: f64 = 2.0 / 3.0;
/// What programs are compared with at adjacency.
const PCS: usize = 20;
const GENES: usize = 2000;

/// A cohort's cells at their positions, with its samples as the slides.
fn tissue(cohort: &Cohort<'_>, positions: &DMatrix<f64>) -> Result<Tissue, Error> {
    let (types, units) = cohort.labels()?;
    let slides = cohort
        .units()
        .slides()
        .map(|slides| slides.select(units.codes().map(|unit| unit.unwrap_or(usize::MAX))));
    Ok(Tissue::new(positions, slides.unwrap_or(units), types)?)
}

/// Makes niches the units of a cohort, whose samples are slides. `positions` has a row for each of
/// the input's cells, and two or three columns.
pub fn in_niches<'a>(
    cohort: Cohort<'a>,
    positions: &DMatrix<f64>,
    builder: &dyn NicheBuilder,
) -> Result<Cohort<'a>, Error> {
    let tissue = tissue(&cohort, positions)?;
    let (niches, contacts) = rayon::join(|| Niches::new(&tissue, builder), || tissue.contacts());
    let niches = niches?;
    Ok(cohort
        .regrouped(niches.units().clone(), niches.of_cells())?
        .with_contacts(contacts)
        .with_positions(positions))
}

/// How well a fit describes two cell types on slides that it has not seen.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Validation {
    /// The two types.
    pub cell_types: [String; 2],
    /// The programs that both take part in.
    pub programs: Vec<HeldOut>,
    /// The AUROC with which distance between the cells' z-scores in those programs tells adjacent
    /// pairs from distant ones. Programs weigh more the better they correlated in the fit.
    pub adjacency: f64,
    /// The same for the first 20 PCs of all the cells together.
    pub adjacency_pcs: f64,
    /// The same for the z-scored variable genes.
    pub adjacency_genes: f64,
}

/// One program of a [`Validation`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HeldOut {
    /// Its name.
    pub program: String,
    /// The correlation of the two types' mean scores over the niches that have both, within slides.
    pub correlation: f64,
    /// The AUROC with which the other type's cells within half a diameter predict that a cell's score
    /// is in the top fifth; the mean of both directions.
    pub micro: f64,
    /// The same within three diameters.
    pub macro_: f64,
}

impl Validation {
    /// The table `validation`, with a row for each pair of types and each of its programs.
    pub fn table(all: &[Self]) -> Table<'_> {
        let rows = all.iter().flat_map(|pair| {
            pair.programs.iter().map(move |one| {
                let [r, micro, macro_, programs, pcs, genes] = [
                    one.correlation,
                    one.micro,
                    one.macro_,
                    pair.adjacency,
                    pair.adjacency_pcs,
                    pair.adjacency_genes,
                ]
                .map(Into::into);
                let [first, second] = pair.cell_types.each_ref().map(Into::into);
                [first, second, (&one.program).into(), r, micro, macro_, programs, pcs, genes]
            })
        });
        let header = [
            "cell_type",
            "partner",
            "program",
            "correlation",
            "micro_auroc",
            "macro_auroc",
            "adjacency_auroc",
            "adjacency_pcs",
            "adjacency_genes",
        ];
        Table::from_rows("validation", header, rows)
    }
}

impl Fit {
    /// The paper's checks on the slides of `cells` that are not among the fitted samples, for each
    /// pair of types that share a program. Distances are scaled to `diameter`, that of a niche; by
    /// default it is eight times the cells' [spacing](Tissue::spacing), which holds about 15 of them.
    pub fn validate(
        &self,
        cells: &Cells<'_>,
        positions: &DMatrix<f64>,
        builder: &dyn NicheBuilder,
        diameter: Option<f64>,
        seed: Seed,
        monitor: &dyn Monitor,
    ) -> Result<Vec<Validation>, Error> {
        let mut design = self.design_for_unseen(cells)?;
        let cohort = in_niches(self.cohort_for(cells, &design, monitor)?, positions, builder)?;
        let (tissue, scores) = (tissue(&cohort, positions)?, self.score(&cohort)?);
        let diameter = diameter.unwrap_or_else(|| 8.0 * tissue.spacing());
        let by_row = |rows: &[usize], values: Vec<f64>| {
            let mut all = vec![f64::NAN; cells.len()];
            rows.iter().zip(values).for_each(|(&row, value)| all[row] = value);
            all
        };
        design.merge_all(&cohort);
        let together = Cohort::monitored(cells, &design, monitor)?;
        let baselines = [
            features::principal_components(&together, GENES, PCS)?,
            features::scaled_genes(&together, GENES)?,
        ];

        let names: Vec<&str> = cohort.types().iter().map(|cell_type| cell_type.name()).collect();
        let mut all = Vec::new();
        for types in (0..names.len())
            .flat_map(|a| (a + 1..names.len()).map(move |b| [a, b]))
            .map(|pair| pair.map(|at| names[at]))
        {
            monitor.checkpoint("validation", all.len(), names.len() * (names.len() - 1) / 2)?;
            let (mut programs, mut space) = (Vec::new(), Vec::new());
            for program in self.programs().iter().filter(|program| {
                types.iter().all(|name| program.part(name).is_ok_and(|part| part.is_scored()))
            }) {
                let values = by_row(scores.rows(), scores.standardised(&program.name)?);
                let auroc = |radius: f64| {
                    let one_way = |source, target| {
                        neighbour_auroc(&tissue, source, target, &values, radius * diameter)
                    };
                    Ok::<_, Error>(
                        (one_way(types[0], types[1])? + one_way(types[1], types[0])?) / 2.0,
                    )
                };
                let [first, second] = types.map(|name| scores.unit_means(&program.name, name));
                let (_, [first, second]) = paired([&first?, &second?], &scores.slide_of_units());
                programs.push(HeldOut {
                    program: program.name.clone(),
                    correlation: stats::pearson(&first, &second),
                    micro: auroc(MICRO)?,
                    macro_: auroc(MACRO)?,
                });
                // The weight that the likelihood ratio of correlated normal scores gives their squared difference.
                let fitted =
                    self.candidates().iter().find(|candidate| candidate.name == program.name);
                let r = program
                    .held_out_correlation
                    .or(fitted.map(|fitted| fitted.correlation))
                    .unwrap_or(0.0)
                    .clamp(0.01, 0.99);
                space.push(values.iter().map(|value| value * (r / (1.0 - r * r)).sqrt()).collect());
            }
            if programs.is_empty() {
                continue;
            }
            let pairs = Adjacency::new(&tissue, types, ADJACENT * diameter, seed)?;
            let [pcs, genes] = baselines.each_ref().map(|features| {
                pairs.auroc(
                    (0..features[0].names().len())
                        .map(|at| by_row(together.types()[0].rows(), features[0].column(at))),
                )
            });
            all.push(Validation {
                cell_types: types.map(Into::into),
                programs,
                adjacency: pairs.auroc(space)?,
                adjacency_pcs: pcs?,
                adjacency_genes: genes?,
            });
        }
        Ok(all)
    }
}

/// Two types' means in the niches that have both: as they are, and centred within slides.
fn paired(means: [&[f64]; 2], slides: &[usize]) -> ([Vec<f64>; 2], [Vec<f64>; 2]) {
    let shared = Vec::from_iter(
        (0..slides.len()).filter(|&unit| !(means[0][unit] + means[1][unit]).is_nan()),
    );
    let slides = Vec::from_iter(shared.iter().map(|&unit| slides[unit]));
    let plain = means.map(|means| Vec::from_iter(shared.iter().map(|&unit| means[unit])));
    let mut within = plain.clone();
    within
        .iter_mut()
        .for_each(|means| stats::centre_within(means, &slides, &vec![1.0; slides.len()]));
    (plain, within)
}

impl Scores {
    fn slide_of_units(&self) -> Vec<usize> {
        let mut slides = vec![0; self.units().levels().len()];
        self.units()
            .codes()
            .flatten()
            .zip(self.samples().codes().flatten())
            .for_each(|(unit, slide)| slides[unit] = slide);
        slides
    }

    /// The share of the correlation between the members' niche means that lies between slides.
    pub(crate) fn between_slides(&self, program: &str, members: &[&str]) -> Result<f64, Error> {
        let means = members
            .par_iter()
            .map(|name| self.unit_means(program, name))
            .collect::<Result<Vec<_>, _>>()?;
        let (mut whole, mut within, slides) = (0.0, 0.0, self.slide_of_units());
        for pair in (0..means.len()).flat_map(|a| (0..a).map(move |b| [a, b])) {
            let ([a, b], [a_within, b_within]) = paired(pair.map(|at| &means[at][..]), &slides);
            let scale = stats::mean_and_sd(&a).1 * stats::mean_and_sd(&b).1;
            if scale > 0.0 {
                whole += stats::pearson(&a, &b) * (a.len() - 1) as f64;
                within += mcp_core::linalg::dot(&a_within, &b_within) / scale;
            }
        }
        Ok(if whole > 0.0 { (1.0 - within / whole).clamp(0.0, 1.0) } else { 0.0 })
    }

    /// A type's cells, and their scores in the given programs.
    fn of_type(
        &self,
        cell_type: &str,
        programs: &[String],
    ) -> Result<(Vec<usize>, DMatrix<f64>), Error> {
        let cells: Vec<usize> = (0..self.cells().len())
            .filter(|&cell| self.cell_types().label(cell) == Some(cell_type))
            .collect();
        let columns =
            programs.iter().map(|name| self.program(name)).collect::<Result<Vec<_>, _>>()?;
        let values =
            DMatrix::from_fn(cells.len(), columns.len(), |at, program| columns[program][cells[at]]);
        Ok((cells, values))
    }
}

/// DIALOGUE-SVM: predicts a cell's region from its program scores, with one [`Svm`] per cell type.
#[derive(Clone, Debug)]
pub struct RegionModel(Vec<(String, Vec<String>, Svm)>);

impl RegionModel {
    /// Learns the labels in a column of the cells that were scored. Unlabelled cells are left out.
    pub fn train(
        scores: &Scores,
        cells: &Cells<'_>,
        column: &str,
        seed: Seed,
    ) -> Result<Self, Error> {
        let (regions, needed) =
            (cells.annotations().factor(column)?, scores.rows().last().map_or(0, |last| last + 1));
        mcp_core::Error::check_length("the list of cells", cells.len(), needed.max(cells.len()))?;
        let mut machines = Vec::new();
        for (name, cells) in scores.cell_types().levels().iter().zip(scores.cell_types().groups()) {
            let is_scored = |program: &&String| {
                scores.program(program).is_ok_and(|values| !values[cells[0]].is_nan())
            };
            let programs: Vec<String> =
                scores.programs().iter().filter(is_scored).cloned().collect();
            if !programs.is_empty() {
                let labels = regions.select(cells.iter().map(|&cell| scores.rows()[cell]));
                let svm =
                    Svm::train(&scores.of_type(name, &programs)?.1, &labels, seed.named(name))?;
                machines.push((name.clone(), programs, svm));
            }
        }
        Ok(Self(machines))
    }

    /// The region of each scored cell, in the order of [`Scores::cells`]; none for a type without a program.
    pub fn predict(&self, scores: &Scores) -> Result<Factor, Error> {
        let mut labels = vec![String::new(); scores.cells().len()];
        for (name, programs, svm) in &self.0 {
            let (cells, values) = scores.of_type(name, programs)?;
            let predicted = svm.predict(&values)?;
            cells.into_iter().enumerate().for_each(|(at, cell)| {
                labels[cell] = predicted.label(at).unwrap_or_default().into()
            });
        }
        Ok(Factor::from_labels(labels))
    }
}
