use std::{collections::BTreeMap, sync::Arc};

use mcp_core::{
    Block, Cells, Factor, Monitor, Progress, Units,
    panel::{self, Panel, Request},
};
use nalgebra::DMatrix;

use rayon::prelude::*;

use crate::{
    CellType, Design, Error, Grouping, Profile, Quality, Scale, Understanding,
    confounders::Confounders, labels::Labels, quality, values::Survey,
};

/// Checked cells, sorted into cell types and units.
///
/// Clones share the cells and nearly everything else. The [crate's example](crate) builds one.
#[derive(Clone, Debug)]
pub struct Cohort<'a> {
    cells: Cells<'a>,
    units: Arc<Units>,
    slides: Option<Factor>,
    types: Vec<CellType>,
    scale: Scale,
    design: Design,
    understanding: Understanding,
    kept_contrasts: Vec<Vec<f64>>,
    unmatched_exclusions: Vec<String>,
    profiles: Arc<BTreeMap<String, Profile>>,
    contacts: Arc<[[usize; 3]]>,
    positions_digest: Option<u64>,
    /// For each row of the matrix: its type, and the factor that scales it to 10,000.
    pub(crate) type_of: Arc<[Option<u32>]>,
    pub(crate) size_factors: Arc<[f64]>,
    /// For each row: how many of its values are not zero.
    pub(crate) detected: Arc<[u32]>,
    pub(crate) has_negatives: bool,
    /// Bounds on the positive [scaled](Self::scaled) values.
    pub(crate) scaled_range: [f32; 2],
}

impl<'a> Cohort<'a> {
    /// Checks the labels, and reads the matrix once to check its values and recognise their scale.
    /// This pass and all later ones report to the cells' [monitor](Cells::with_monitor).
    pub fn new(cells: &Cells<'a>, design: &Design) -> Result<Self, Error> {
        let labels = Labels::new(cells, design)?;
        let confounders = Confounders::new(cells, design, &labels)?;
        let units = confounders.units(cells, design, &labels)?;

        let (chosen, others) = (&labels.chosen, &labels.others);
        let (survey, of_others) = Survey::of_both(cells, &labels)?;
        let values = survey.recognise(cells, &chosen.of_cells, design.scale)?;
        let scale = values.scale;
        let (quality, qualities) = quality::measure(cells, design, &labels, &survey, scale)?;
        let mut profiles = survey.profiles(&chosen.names, &chosen.of_cells, scale);
        if let Some(survey) = of_others {
            profiles.extend(survey.profiles(&others.names, &others.of_cells, scale));
        }
        let (excluded, unmatched_exclusions) = design.exclusions(cells.genes());
        let types = CellType::all(&labels, &survey, &excluded, &qualities, &confounders);

        let grouping = |column: &str, groups| Grouping { column: column.into(), groups };
        let donors = design.donor_column(cells)?.zip(units.clusters());
        let understanding = Understanding {
            source: cells.source().clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            input_cells: cells.len(),
            rows: crate::Rows::recognise(cells, &types)?,
            samples: design.sample_column(cells)?.map(|column| grouping(column, units.len())),
            donors: donors.map(|(column, donors)| grouping(column, donors.levels().len())),
            batches: confounders.batches,
            covariates: confounders.covariates,
            phenotype: confounders.phenotype,
            quality,
            suggested_scale: values.suggested,
            encoding: values.encoding,
            unassigned: labels.unassigned,
        };
        Ok(Self {
            types,
            cells: cells.clone(),
            units: units.into(),
            slides: None,
            scale,
            design: design.clone(),
            understanding,
            kept_contrasts: confounders.kept_contrasts,
            profiles: profiles.into(),
            contacts: Arc::new([]),
            positions_digest: None,
            unmatched_exclusions,
            size_factors: survey
                .cells
                .iter()
                .map(|&(total, _)| if total > 0.0 { 1e4 / total } else { 0.0 })
                .collect(),
            type_of: labels.chosen.of_cells.into(),
            detected: survey.cells.iter().map(|&(_, detected)| detected).collect(),
            has_negatives: survey.smallest < 0.0,
            scaled_range: survey.scaled_range(scale),
        })
    }

    /// The cells it was made from.
    pub fn cells(&self) -> &Cells<'a> {
        &self.cells
    }

    /// The same cells in other units, such as niches. `unit_of_rows` has an entry for each row of the
    /// matrix. The units' names must be sorted, and each must lie within one sample, whose donor it takes.
    pub fn regrouped(
        mut self,
        units: Units,
        unit_of_rows: &[Option<usize>],
    ) -> Result<Self, Error> {
        mcp_core::Error::check_length(
            "the list of the cells' units",
            unit_of_rows.len(),
            self.cells.len(),
        )?;
        let is_sorted = units.names().is_sorted_by(|a, b| a < b);
        mcp_core::Error::check_argument(
            "units",
            format_args!("unsorted"),
            is_sorted,
            "sorted by name, without repeats",
        )?;
        let mut samples = vec![0; units.len()];
        for cell_type in &mut self.types {
            let mut counts = vec![0; units.len()];
            let of_cells: Arc<[usize]> =
                cell_type.rows.iter().map(|&row| unit_of_rows[row].unwrap_or(usize::MAX)).collect();
            for (&index, &sample) in of_cells.iter().zip(cell_type.units.iter()) {
                let out_of_range =
                    mcp_core::Error::OutOfRange { what: "unit", index, len: units.len() };
                *counts.get_mut(index).ok_or(out_of_range)? += 1;
                samples[index] = sample;
            }
            (cell_type.units, cell_type.counts) = (of_cells, counts.into());
        }
        let slides = match &self.slides {
            Some(slides) => slides.select(samples.iter().copied()),
            None => Factor::from_codes(self.units.names(), samples.iter().copied().map(Some))?,
        };
        let units = match self.units.clusters() {
            Some(donors) => units.with_clusters(donors.select(samples))?,
            None => units,
        };
        // Slides are centred apart, which takes any batch with it.
        Ok(Self { units: units.into(), slides: Some(slides), kept_contrasts: Vec::new(), ..self })
    }

    /// The sample of each unit, if it was [regrouped](Self::regrouped).
    pub fn slides(&self) -> Option<&Factor> {
        self.slides.as_ref()
    }

    /// Notes which cells may have exchanged transcripts. Each entry has three rows of the matrix: a cell,
    /// a cell of another type that it touches, and a nearby cell of that type that it does not.
    pub fn with_contacts(self, contacts: Vec<[usize; 3]>) -> Self {
        Self { contacts: contacts.into(), ..self }
    }

    /// Notes the coordinates that its niches were made from, so that a fit knows them again.
    pub fn with_positions(self, positions: &DMatrix<f64>) -> Self {
        Self { positions_digest: Some(mcp_core::linalg::digest(positions)), ..self }
    }

    /// The [digest](mcp_core::linalg::digest) of those coordinates.
    pub fn positions_digest(&self) -> Option<u64> {
        self.positions_digest
    }

    /// The [contacts](Self::with_contacts), if it has any.
    pub fn contacts(&self) -> &[[usize; 3]] {
        &self.contacts
    }

    /// For each row of the matrix, its cell type and its unit; neither if it is not in the cohort.
    pub fn labels(&self) -> Result<(Factor, Factor), mcp_core::Error> {
        let (names, mut units) = (
            Vec::from_iter(self.types.iter().map(|own| own.name.clone())),
            vec![None; self.cells.len()],
        );
        let cells = self.types.iter().flat_map(|own| own.rows.iter().zip(own.units()));
        cells.for_each(|(&row, &unit)| units[row] = Some(unit));
        let types = Factor::from_codes(
            &names,
            self.type_of.iter().map(|index| index.map(|index| index as usize)),
        )?;
        Ok((types, Factor::from_codes(self.units.names(), units)?))
    }

    /// The profiles of all labelled cell types, chosen or not. None if values can be negative.
    pub fn profiles(&self) -> &BTreeMap<String, Profile> {
        &self.profiles
    }

    /// The samples, sorted by name, with their donors and the covariates that are constant in each;
    /// or the units that it was [regrouped](Self::regrouped) into.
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

    /// The design as it was understood.
    pub fn understanding(&self) -> &Understanding {
        &self.understanding
    }

    /// The contrasts between batches that were kept because they are also the phenotype's, each with a value per unit.
    pub fn kept_contrasts(&self) -> &[Vec<f64>] {
        &self.kept_contrasts
    }

    /// A type's cells in a given measure of quality, if this cohort has that.
    pub fn quality_as(&self, measure: &Quality, cell_type: &CellType) -> Option<Vec<f64>> {
        let detected =
            |&row: &usize| f64::from(self.detected.get(row).map_or(1, |&count| count.max(1))).ln();
        match measure {
            Quality::Constant => Some(vec![0.0; cell_type.rows.len()]),
            Quality::Detected => Some(cell_type.rows.iter().map(detected).collect()),
            _ => (*measure == self.understanding.quality).then(|| cell_type.quality().to_vec()),
        }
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
        if self.scale == Scale::AsGiven { value } else { logged(value, self.size_factors[row]) }
    }

    /// Replaces `normalised` by the same for all of a cell's values.
    pub(crate) fn normalise(&self, row: usize, values: &[f32], normalised: &mut Vec<f32>) {
        normalised.clear();
        normalised.extend_from_slice(values);
        if self.scale == Scale::AsGiven {
            return;
        }
        let factor = self.size_factors[row];
        mcp_core::linalg::vectorised(
            #[inline(always)]
            || {
                for value in normalised {
                    *value = logged(*value, factor);
                }
            },
        );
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
            let panels =
                panel::gather(self.cells.expression(), &wanted, &transform, self.monitor())?;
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
        let usual = if self.cells.expression().is_in_memory() { 256 } else { 1536 };
        self.design.memory_mb.unwrap_or(usual).saturating_mul(1 << 20)
    }

    /// The monitor that long work on it reports to.
    pub fn monitor(&self) -> &'a dyn Monitor {
        self.cells.monitor()
    }

    /// One pass over the matrix.
    pub(crate) fn fold_blocks<T: Send>(
        &self,
        stage: &str,
        map: impl Fn(&Block<'_>) -> Result<T, mcp_core::Error> + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> Result<T, mcp_core::Error> {
        let progress = Progress::new(self.monitor(), stage, self.cells.len());
        mcp_core::fold_blocks(self.cells.expression(), &progress, map, merge)
    }

    /// The same, for work that takes a run of cells in several blocks.
    pub(crate) fn accumulate_blocks<T: Send>(
        &self,
        stage: &str,
        start: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, &Block<'_>) + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> Result<T, mcp_core::Error> {
        let progress = Progress::new(self.monitor(), stage, self.cells.len());
        mcp_core::accumulate_blocks(self.cells.expression(), &progress, start, add, merge)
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

#[inline(always)]
fn logged(value: f32, size_factor: f64) -> f32 {
    mcp_core::elementary::ln_single(1.0 + (f64::from(value) * size_factor) as f32)
}
