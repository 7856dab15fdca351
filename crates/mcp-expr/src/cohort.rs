use mcp_core::{
    Cells, Column, Factor, Units,
    linalg::{Basis, columns},
    panel::{self, Panel, Request},
};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{Design, Error, Scale, values::Survey};

/// The most cell types in a cohort. More than this is a column of something else.
const MOST_TYPES: usize = 200;

/// Checked cells, sorted into cell types and units.
///
/// The [crate's example](crate) builds one.
#[derive(Clone, Debug)]
pub struct Cohort<'a> {
    cells: &'a Cells<'a>,
    units: Units,
    types: Vec<CellType>,
    scale: Scale,
    design: Design,
    unmatched_exclusions: Vec<String>,
    /// For each row of the matrix: its type, and the factor that scales it to 10,000.
    pub(crate) type_of: Vec<Option<u32>>,
    pub(crate) size_factors: Vec<f64>,
    /// For each row: how many of its values are not zero.
    pub(crate) detected: Vec<u32>,
    pub(crate) has_negatives: bool,
}

/// The cells of one type. Every per-cell list is in the order of [`rows`](Self::rows).
#[derive(Clone, Debug)]
pub struct CellType {
    name: String,
    rows: Vec<usize>,
    units: Vec<usize>,
    counts: Vec<usize>,
    genes: Vec<usize>,
    nonzeros: Vec<u32>,
    profile: Option<Vec<f64>>,
    /// Quality, then the covariates.
    confounders: DMatrix<f64>,
}

impl<'a> Cohort<'a> {
    /// Checks the labels, and reads the matrix once to check its values and recognise their scale.
    pub fn new(cells: &'a Cells<'a>, design: &Design) -> Result<Self, Error> {
        let (names, type_of) = cell_types(cells, design)?;
        let used: Vec<usize> = (0..cells.len()).filter(|&row| type_of[row].is_some()).collect();
        let complete = |name: &str| complete_column(cells, name, &used);
        let samples = match design.sample.as_str() {
            "" => Factor::from_labels(used.iter().map(|_| "all")),
            name => complete(name)?.to_factor().into_owned(),
        };
        mcp_core::Error::check_unique("covariate", &design.covariates)?;
        let mut regressors = Vec::new();
        for name in &design.covariates {
            regressors.extend(complete(name)?.regressors(name)?);
        }
        let given_quality = design
            .quality
            .as_ref()
            .map(|name| complete(name).and_then(|_| Ok(cells.annotations().numbers(name)?)))
            .transpose()?;
        let units = units(cells, design, &used, &samples, &regressors)?;

        let survey = Survey::new(cells, &type_of, names.len())?;
        let scale = survey.scale(design.scale)?;
        let quality = |row: usize| match (&given_quality, survey.cells[row]) {
            (Some(given), _) => given[row],
            (None, (total, _)) if scale == Scale::Counts => total.max(1.0).ln(),
            (None, (_, detected)) => f64::from(detected.max(1)).ln(),
        };
        let (excluded, unmatched_exclusions) = design.exclusions(cells.genes());
        let genes = cells.genes().len();
        let types = names.into_iter().enumerate().map(|(index, name)| {
            let members: Vec<usize> =
                (0..used.len()).filter(|&at| type_of[used[at]] == Some(index as u32)).collect();
            let cell_units: Vec<usize> =
                members.iter().filter_map(|&at| samples.code(at)).collect();
            let mut counts = vec![0; units.len()];
            cell_units.iter().for_each(|&unit| counts[unit] += 1);
            let (sums, nonzeros): (Vec<f64>, Vec<u32>) =
                survey.genes[index * genes..][..genes].iter().copied().unzip();
            let linear = |sum: &f64| {
                if scale == Scale::AsGiven { (sum / members.len() as f64).exp_m1() } else { *sum }
            };
            let total: f64 = sums.iter().map(linear).sum();
            CellType {
                name,
                rows: members.iter().map(|&at| used[at]).collect(),
                units: cell_units,
                counts,
                genes: (0..genes).filter(|&gene| nonzeros[gene] > 0 && !excluded[gene]).collect(),
                nonzeros,
                profile: (survey.smallest >= 0.0 && total > 0.0)
                    .then(|| sums.iter().map(|sum| linear(sum) / total).collect()),
                confounders: DMatrix::from_fn(
                    members.len(),
                    1 + regressors.len(),
                    |cell, column| match column {
                        0 => quality(used[members[cell]]),
                        _ => regressors[column - 1].1[members[cell]],
                    },
                ),
            }
        });
        Ok(Self {
            types: types.collect(),
            cells,
            units,
            scale,
            design: design.clone(),
            unmatched_exclusions,
            size_factors: survey
                .cells
                .iter()
                .map(|&(total, _)| if total > 0.0 { 1e4 / total } else { 0.0 })
                .collect(),
            type_of,
            detected: survey.cells.iter().map(|&(_, detected)| detected).collect(),
            has_negatives: survey.smallest < 0.0,
        })
    }

    /// The cells it was made from.
    pub fn cells(&self) -> &'a Cells<'a> {
        self.cells
    }

    /// The samples, sorted by name, with their donors and the covariates that are constant in each.
    pub fn units(&self) -> &Units {
        &self.units
    }

    /// The cell types.
    pub fn types(&self) -> &[CellType] {
        &self.types
    }

    /// The position of a cell type. The error lists them.
    pub fn position(&self, cell_type: &str) -> Result<usize, mcp_core::Error> {
        let names = || self.types.iter().map(CellType::name);
        names()
            .position(|name| name == cell_type)
            .ok_or_else(|| mcp_core::Error::unknown("cell type", cell_type, names()))
    }

    /// The scale of the values.
    pub fn scale(&self) -> Scale {
        self.scale
    }

    /// The design it was made with.
    pub fn design(&self) -> &Design {
        &self.design
    }

    /// The entries of [`Design::exclude_genes`] that match no gene.
    pub fn unmatched_exclusions(&self) -> &[String] {
        &self.unmatched_exclusions
    }

    /// A value of the matrix on the linear scale, or unchanged if it is used as given. It ranks
    /// like the normalised value, and needs no logarithm.
    pub(crate) fn scaled(&self, row: usize, value: f32) -> f32 {
        if self.scale == Scale::AsGiven {
            value
        } else {
            (f64::from(value) * self.size_factors[row]) as f32
        }
    }

    pub(crate) fn normalised(&self, row: usize, value: f32) -> f32 {
        if self.scale == Scale::AsGiven { value } else { (1.0 + self.scaled(row, value)).ln() }
    }

    /// Calls `work(index, panel)` with the normalised values of each request's genes in its cell
    /// type, in parallel. As many panels as fit the memory budget share a read of the matrix.
    pub fn map_panels<T: Send, E: From<mcp_core::Error> + Send>(
        &self,
        requests: &[(&CellType, &[usize])],
        work: impl Fn(usize, Panel) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E> {
        self.map_transformed_panels(requests, |row, value| self.normalised(row, value), work)
    }

    pub(crate) fn map_transformed_panels<T: Send, E: From<mcp_core::Error> + Send>(
        &self,
        requests: &[(&CellType, &[usize])],
        transform: impl Fn(usize, f32) -> f32 + Sync,
        work: impl Fn(usize, Panel) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E> {
        let sizes = requests.iter().map(|(cell_type, genes)| cell_type.nonzeros(genes).sum());
        let mut results = Vec::new();
        for batch in panel::batches(sizes, self.budget()) {
            let wanted: Vec<_> = requests[batch.clone()]
                .iter()
                .map(|&(cell_type, genes)| Request { cells: &cell_type.rows, genes })
                .collect();
            let panels = panel::gather(self.cells.expression(), &wanted, &transform)?;
            results.extend(
                panels
                    .into_par_iter()
                    .zip(batch)
                    .map(|(panel, index)| work(index, panel))
                    .collect::<Result<Vec<_>, E>>()?,
            );
        }
        Ok(results)
    }

    pub(crate) fn budget(&self) -> usize {
        self.design.memory_mb.saturating_mul(1 << 20)
    }

    /// Splits genes into runs whose panels fit the memory budget.
    pub(crate) fn split_genes<'g>(
        &self,
        cell_type: &CellType,
        genes: &'g [usize],
    ) -> impl Iterator<Item = &'g [usize]> + use<'g> {
        panel::batches(cell_type.nonzeros(genes), self.budget())
            .into_iter()
            .map(move |run| &genes[run])
    }
}

impl CellType {
    /// The label.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The cells' rows in the matrix, rising.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// Each cell's unit.
    pub fn units(&self) -> &[usize] {
        &self.units
    }

    /// The number of cells in each unit of the cohort.
    pub fn counts(&self) -> &[usize] {
        &self.counts
    }

    /// The genes that are detected in this type and not excluded, rising.
    pub fn genes(&self) -> &[usize] {
        &self.genes
    }

    /// Each gene's share of this type's RNA, roughly if the values are logarithms. `None` if they can be negative.
    pub fn profile(&self) -> Option<&[f64]> {
        self.profile.as_deref()
    }

    /// Each cell's quality.
    pub fn quality(&self) -> &[f64] {
        mcp_core::linalg::column(&self.confounders, 0)
    }

    /// The covariates' columns.
    pub fn covariates(&self) -> impl Iterator<Item = &[f64]> + Clone {
        self.confounders().skip(1)
    }

    /// Quality, then the covariates.
    pub fn confounders(&self) -> impl Iterator<Item = &[f64]> + Clone {
        columns(&self.confounders)
    }

    /// An intercept and the confounders; those that are constant in this type drop out.
    pub fn confounder_basis(&self) -> Basis {
        let mut basis = Basis::intercept(self.rows.len());
        self.confounders().for_each(|confounder| _ = basis.push(confounder.to_vec()));
        basis
    }

    /// The mean of a per-cell value in each unit; NaN in a unit without this type.
    pub fn unit_means(&self, values: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut sums = vec![0.0; self.counts.len()];
        for (cell, value) in values {
            if let Some(&unit) = self.units.get(cell) {
                sums[unit] += value;
            }
        }
        sums.iter().zip(&self.counts).map(|(sum, &count)| sum / count as f64).collect()
    }

    /// The [`unit_means`](Self::unit_means) of each gene in a panel of this type's cells.
    pub fn gene_means(&self, panel: &Panel) -> Vec<Vec<f64>> {
        let means = |gene| {
            self.unit_means(
                panel.gene(gene).map(|entry| (entry.cell as usize, f64::from(entry.value))),
            )
        };
        (0..panel.genes()).into_par_iter().map(means).collect()
    }

    fn nonzeros<'s>(&'s self, genes: &'s [usize]) -> impl Iterator<Item = usize> + 's {
        genes.iter().map(|&gene| self.nonzeros.get(gene).map_or(0, |&count| count as usize))
    }
}

/// The chosen cell types, and each cell's position among them.
fn cell_types(
    cells: &Cells<'_>,
    design: &Design,
) -> Result<(Vec<String>, Vec<Option<u32>>), Error> {
    if design.cell_type.is_empty() {
        return Ok((vec!["all".into()], vec![Some(0); cells.len()]));
    }
    if design.cell_types.is_empty() {
        complete_column(cells, &design.cell_type, &(0..cells.len()).collect::<Vec<_>>())?;
    }
    let labels = cells.annotations().factor(&design.cell_type)?;
    let position = |labels: &Factor, name: &String| {
        labels
            .position(name)
            .ok_or_else(|| mcp_core::Error::unknown("cell type", name, labels.levels()))
    };
    let merged: Vec<String> = design.merge.values().flatten().cloned().collect();
    mcp_core::Error::check_unique("merged cell type", &merged)?;
    merged.iter().try_for_each(|name| position(&labels, name).map(drop))?;
    let labels = labels.relabel(|old| {
        design
            .merge
            .iter()
            .find(|(_, parts)| parts.contains(old))
            .map_or(old, |(new, _)| new)
            .clone()
    });

    let names = if design.cell_types.is_empty() { labels.levels() } else { &design.cell_types };
    mcp_core::Error::check_unique("cell type", names)?;
    mcp_core::Error::check_limit(
        &format!("cell types in column {:?}", design.cell_type),
        names.len(),
        MOST_TYPES,
    )?;
    let mut chosen = vec![None; labels.levels().len()];
    for (index, name) in names.iter().enumerate() {
        chosen[position(&labels, name)?] = Some(index as u32);
    }
    Ok((names.to_vec(), labels.codes().map(|code| code.and_then(|code| chosen[code])).collect()))
}

/// The `used` rows of a column, none of which may be missing.
fn complete_column(cells: &Cells<'_>, name: &str, used: &[usize]) -> Result<Column, Error> {
    let column = cells.annotations().column(name)?;
    let mut missing = used.iter().filter(|&&row| !column.is_present(row));
    match missing.next() {
        None => Ok(column.select(used)),
        Some(&row) => Err(Error::Missing {
            column: name.into(),
            cell: cells.names()[row].clone(),
            count: 1 + missing.count(),
        }),
    }
}

fn units(
    cells: &Cells<'_>,
    design: &Design,
    used: &[usize],
    samples: &Factor,
    regressors: &[(String, Vec<f64>)],
) -> Result<Units, Error> {
    let members = samples.groups();
    let is_per_unit = |values: &&Vec<f64>| {
        members.iter().all(|cells| cells.iter().all(|&cell| values[cell] == values[cells[0]]))
    };
    let per_unit: Vec<_> =
        regressors.iter().map(|(_, values)| values).filter(is_per_unit).collect();
    let covariates = DMatrix::from_fn(members.len(), per_unit.len(), |unit, column| {
        per_unit[column][members[unit][0]]
    });
    let units = Units::new(samples.levels()).with_covariates(covariates)?;

    let Some(column) = design.donor_column(cells) else { return Ok(units) };
    let donors = complete_column(cells, column, used)?.to_factor().into_owned();
    for (sample, cells) in samples.levels().iter().zip(&members) {
        if let Some(&other) = cells.iter().find(|&&cell| donors.code(cell) != donors.code(cells[0]))
        {
            let [first, second] =
                [cells[0], other].map(|cell| donors.label(cell).unwrap_or_default().to_owned());
            return Err(Error::MixedDonors {
                column: column.into(),
                sample: sample.clone(),
                first,
                second,
            });
        }
    }
    Ok(units.with_donors(donors.select(members.iter().map(|cells| cells[0])))?)
}
