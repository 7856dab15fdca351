//! The paper's checks of a fit to niches, on other slides.

use mcp_core::{Cells, Table, stats};
use mcp_expr::{
    Cohort,
    features::{self, Features},
};
use mcp_spatial::{
    Tissue,
    validation::{Adjacency, neighbour_auroc},
};
use rayon::prelude::*;

use crate::{Error, Fit, Placement, Program, Rules, Scores, in_niches, niches::tissue};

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
    /// For each variable gene: the correlation of the two types' means over niches, to compare with
    /// [`HeldOut::correlation`]. NaN for one that does not vary.
    pub gene_correlations: Vec<f64>,
    /// The same for each of the PCs.
    pub pc_correlations: Vec<f64>,
    /// The same for each of 10 non-negative factors of all the cells together.
    pub nmf_correlations: Vec<f64>,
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
                let best = |all: &Vec<f64>| all.iter().copied().fold(f64::NAN, f64::max).into();
                let [gene, pc, nmf] =
                    [&pair.gene_correlations, &pair.pc_correlations, &pair.nmf_correlations]
                        .map(best);
                [
                    first,
                    second,
                    (&one.program).into(),
                    r,
                    micro,
                    macro_,
                    programs,
                    pcs,
                    genes,
                    gene,
                    pc,
                    nmf,
                ]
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
            "best_gene",
            "best_pc",
            "best_nmf",
        ];
        Table::from_rows("validation", header, rows)
    }
}

impl Fit {
    /// The paper's checks on the slides of `cells` that are not among the fitted samples, for each
    /// pair of types that share a program.
    pub fn validate(
        &self,
        cells: &Cells<'_>,
        placement: Placement<'_>,
        rules: &Rules,
    ) -> Result<Vec<Validation>, Error> {
        let mut design = self.design_for_unseen(cells)?;
        let cohort = in_niches(self.cohort_for(cells, &design)?, placement)?;
        let tissue = tissue(&cohort, placement.positions)?;
        design.merge_all(&cohort);
        let together = Cohort::new(cells, &design)?;
        let (genes, pcs) = (rules.replication.genes, rules.replication.pcs);
        let slides = Unseen {
            fit: self,
            rules,
            scores: self.score(&cohort)?,
            diameter: placement
                .diameter
                .unwrap_or_else(|| rules.replication.spacings * tissue.spacing()),
            tissue,
            pcs: features::principal_components(&together, genes, pcs)?.remove(0),
            genes: features::scaled_genes(&together, genes)?.remove(0),
            factors: features::non_negative_factors(&together, genes, rules.replication.factors)?
                .remove(0),
            together,
        };

        let names: Vec<&str> = cohort.types().iter().map(|cell_type| cell_type.name()).collect();
        let progress = mcp_core::Progress::new(
            cells.monitor(),
            "validation",
            names.len() * (names.len() - 1) / 2,
        );
        let mut all = Vec::new();
        for (at, first) in names.iter().enumerate() {
            for second in &names[at + 1..] {
                progress.step()?;
                all.extend(slides.validate([first, second])?);
            }
        }
        Ok(all)
    }
}

/// Slides that a fit has not seen, with their scores and the features that those are compared with.
struct Unseen<'a> {
    fit: &'a Fit,
    rules: &'a Rules,
    scores: Scores,
    tissue: Tissue,
    diameter: f64,
    /// The same cells as one type, whose features follow.
    together: Cohort<'a>,
    pcs: Features,
    genes: Features,
    factors: Features,
}

impl Unseen<'_> {
    /// Values of some rows, laid out over all of the input's.
    fn by_row(&self, rows: &[usize], values: Vec<f64>) -> Vec<f64> {
        let mut all = vec![f64::NAN; self.together.cells().len()];
        for (&row, value) in rows.iter().zip(values) {
            all[row] = value;
        }
        all
    }

    /// `None` if the types share no program.
    fn validate(&self, types: [&str; 2]) -> Result<Option<Validation>, Error> {
        let (mut programs, mut space) = (Vec::new(), Vec::new());
        for program in self.fit.programs() {
            if types.iter().all(|name| program.part(name).is_ok_and(|part| part.is_scored())) {
                let values =
                    self.by_row(self.scores.rows(), self.scores.standardised(&program.name)?);
                programs.push(self.held_out(program, types, &values)?);
                let weight = self.weight(program);
                space.push(values.iter().map(|value| value * weight).collect());
            }
        }
        if programs.is_empty() {
            return Ok(None);
        }
        let reach = self.rules.replication.adjacent * self.diameter;
        let pairs = Adjacency::new(&self.tissue, types, reach, self.rules.search.settings.seed)?;
        let baseline = |features: &Features| {
            pairs.auroc(
                (0..features.names().len())
                    .map(|at| self.by_row(self.together.types()[0].rows(), features.column(at))),
            )
        };
        Ok(Some(Validation {
            cell_types: types.map(Into::into),
            programs,
            adjacency: pairs.auroc(space)?,
            adjacency_pcs: baseline(&self.pcs)?,
            adjacency_genes: baseline(&self.genes)?,
            gene_correlations: self.correlations(&self.genes, types)?,
            pc_correlations: self.correlations(&self.pcs, types)?,
            nmf_correlations: self.correlations(&self.factors, types)?,
        }))
    }

    /// For each feature, the correlation of two types' means over niches, within slides.
    fn correlations(&self, features: &Features, types: [&str; 2]) -> Result<Vec<f64>, Error> {
        let slides = self.scores.slide_of_units();
        let of_feature = |feature: usize| {
            let by_row = self.by_row(self.together.types()[0].rows(), features.column(feature));
            let values: Vec<f64> = self.scores.rows().iter().map(|&row| by_row[row]).collect();
            let [first, second] = types.map(|name| self.scores.means_by_unit(&values, name));
            let (_, [first, second]) = paired([&first?, &second?], &slides);
            Ok(stats::pearson(&first, &second))
        };
        (0..features.names().len()).into_par_iter().map(of_feature).collect()
    }

    fn held_out(
        &self,
        program: &Program,
        [first, second]: [&str; 2],
        values: &[f64],
    ) -> Result<HeldOut, Error> {
        let auroc = |radius: f64| {
            let one_way = |source, target| {
                neighbour_auroc(&self.tissue, source, target, values, radius * self.diameter)
            };
            Ok::<_, Error>((one_way(first, second)? + one_way(second, first)?) / 2.0)
        };
        let means = |name: &str| self.scores.unit_means(&program.name, name);
        let (_, [own, other]) =
            paired([&means(first)?, &means(second)?], &self.scores.slide_of_units());
        Ok(HeldOut {
            program: program.name.clone(),
            correlation: stats::pearson(&own, &other),
            micro: auroc(self.rules.replication.micro)?,
            macro_: auroc(self.rules.replication.macro_)?,
        })
    }

    /// Two normal scores with correlation r have a log-likelihood ratio in which their squared
    /// difference has the weight r / (1 - r²). This is its root.
    fn weight(&self, program: &Program) -> f64 {
        let candidate =
            self.fit.candidates().iter().find(|candidate| candidate.name == program.name);
        let fitted = candidate.map_or(0.0, |candidate| candidate.correlation);
        let r = program.held_out_correlation.unwrap_or(fitted).clamp(0.01, 0.99);
        (r / (1.0 - r * r)).sqrt()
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

    /// The correlation of a program's scores between its cell types over niches, within slides. Pairs of
    /// types count by the niches that they share. `None` if there are none, or if the units are samples.
    pub fn correlation(&self, program: &Program) -> Result<Option<f64>, Error> {
        let scored = program.parts.iter().filter(|part| {
            self.has_niches() && self.cell_types().position(&part.cell_type).is_some()
        });
        let means = scored
            .map(|part| self.unit_means(&program.name, &part.cell_type))
            .collect::<Result<Vec<_>, _>>()?;
        let (mut sum, mut niches, slides) = (0.0, 0.0, self.slide_of_units());
        for pair in (0..means.len()).flat_map(|a| (0..a).map(move |b| [a, b])) {
            let (_, [a, b]) = paired(pair.map(|at| &means[at][..]), &slides);
            let correlation = stats::pearson(&a, &b);
            if !correlation.is_nan() {
                sum += correlation * a.len() as f64;
                niches += a.len() as f64;
            }
        }
        Ok((niches > 0.0).then(|| sum / niches))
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
}
