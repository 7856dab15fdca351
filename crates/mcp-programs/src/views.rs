use mcp_core::{
    Units, View,
    linalg::{Basis, columns, dot},
    stats,
};
use mcp_expr::{
    CellType, Cohort,
    averages::{UnitMoments, clipped_medians},
    features::Features,
};
use rayon::prelude::*;

use crate::{Error, Note, Preset};

/// The fewest samples in which a cell type can be compared with others.
const FEWEST_UNITS: usize = 5;
/// A type is a handful of cells unless that many samples have this many each.
const FEWEST_CELLS: usize = 3;
/// The cells that a sample needs to count in the feature filter, and that filter's false discovery rate.
const FILTER_CELLS: usize = 15;
const FILTER_FDR: f64 = 0.05;

/// How features become [`Views`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Averaging {
    /// The version of the method.
    pub preset: Preset,
    /// Whether to keep only the features that differ between samples; true. Niches keep all.
    pub filter: bool,
    /// The cell types that a sample must have to be used, the paper's N_min. By default 2; the
    /// published method needs all.
    pub min_types: Option<usize>,
}

impl Default for Averaging {
    fn default() -> Self {
        Self { preset: Preset::Default, filter: true, min_types: None }
    }
}

impl Averaging {
    /// Checks that the preset suits the units. [`Views::new`] calls this.
    pub fn check_niches(&self, has_niches: bool) -> Result<(), mcp_core::Error> {
        let requirement =
            "the default for niches, whose published test ignores spatial autocorrelation";
        mcp_core::Error::check_setting(
            "preset",
            self.preset,
            !has_niches || self.preset != Preset::Published,
            requirement,
        )
    }

    /// Checks the settings. [`Views::new`] calls this.
    pub fn check(&self) -> Result<(), mcp_core::Error> {
        let valid = |least| least >= 2 && self.preset == Preset::Default;
        self.min_types.map_or(Ok(()), |least| {
            mcp_core::Error::check_setting(
                "min_types",
                least,
                valid(least),
                "at least 2, and left out with the published preset",
            )
        })
    }
}

/// Each usable cell type's features, averaged over the samples.
///
/// The [crate's example](crate) builds them.
#[derive(Clone, Debug)]
pub struct Views<'a> {
    pub(crate) cohort: &'a Cohort<'a>,
    pub(crate) preset: Preset,
    pub(crate) filter: bool,
    pub(crate) notes: Vec<Note>,
    /// For niches.
    pub(crate) regions: Option<mcp_spatial::Regions>,
    units: Units,
    types: Vec<TypeView<'a>>,
}

/// One cell type's view.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TypeView<'a> {
    /// The cell type.
    pub cell_type: &'a CellType,
    /// All of its per-cell features.
    pub features: &'a Features,
    /// The positions of the features that passed the filter, which are the view's columns.
    pub kept: Vec<usize>,
    /// The averages, with a row for each of [`Views::units`].
    pub view: View,
    pub(crate) moments: UnitMoments,
}

impl<'a> Views<'a> {
    /// Averages `features`, which has one entry per cell type of the cohort.
    ///
    /// By default a view holds confounder-free means for every sample that has its type, weighted
    /// by precision. Published views hold clipped medians for the samples that have every type.
    pub fn new(
        cohort: &'a Cohort<'a>,
        features: &'a [Features],
        averaging: &Averaging,
    ) -> Result<Self, Error> {
        averaging.check()?;
        let Averaging { preset, filter, min_types } = *averaging;
        mcp_core::Error::check_length(
            "the list of features by cell type",
            features.len(),
            cohort.types().len(),
        )?;
        let regions = cohort
            .units()
            .slides()
            .map(|_| mcp_spatial::Regions::new(cohort.units()))
            .transpose()?;
        averaging.check_niches(regions.is_some())?;
        let filter = filter && regions.is_none();
        let mut views = Self {
            cohort,
            regions,
            preset,
            filter,
            notes: Vec::new(),
            units: cohort.units().clone(),
            types: Vec::new(),
        };
        let mut types: Vec<_> = cohort.types().iter().zip(features).collect();
        if preset == Preset::Default {
            // Random streams go by position, so a fixed order makes results independent of the input's.
            types.sort_by_key(|(cell_type, _)| cell_type.name());
        }
        views.require_two(&types)?;
        let least = min_types.unwrap_or(2);
        mcp_core::Error::check_setting(
            "min_types",
            least,
            least <= types.len(),
            "at most the number of cell types",
        )?;
        views.drop_rare(&mut types)?;

        let average = |&(cell_type, features): &(&CellType, &Features), filter| {
            let moments = match preset {
                Preset::Default => UnitMoments::adjusted(cell_type, features),
                Preset::Published => UnitMoments::new(cell_type, features),
            }?;
            let kept = kept_features(&moments, preset, filter);
            Ok(((!kept.is_empty()).then(|| moments.view(&kept)).transpose()?, kept, moments))
        };
        let all = |filter| {
            types.par_iter().map(|pair| average(pair, filter)).collect::<Result<Vec<_>, Error>>()
        };
        let mut averages = all(filter)?;
        // Samples that differ in nothing are a result, which the search then gives.
        if preset == Preset::Default && averages.iter().all(|(view, ..)| view.is_none()) {
            views.filter = false;
            averages = all(false)?;
        }
        for ((cell_type, features), (view, kept, moments)) in types.into_iter().zip(averages) {
            let (name, constant) = (cell_type.name().to_owned(), moments.constant_features());
            if !constant.is_empty() {
                let features =
                    constant.iter().map(|&feature| features.names()[feature].clone()).collect();
                views.notes.push(Note::ConstantFeatures { cell_type: name.clone(), features });
            }
            let genes = features.missing_genes().to_vec();
            views.notes.extend(
                (!genes.is_empty())
                    .then(|| Note::GivenGenesMissing { cell_type: name.clone(), genes }),
            );
            match view {
                Some(view) => {
                    views.types.push(TypeView { cell_type, features, view, kept, moments })
                }
                None => views.notes.push(Note::NoFeatures { cell_type: name }),
            }
        }
        let usable: Vec<_> =
            views.types.iter().map(|view| (view.cell_type, view.features)).collect();
        views.require_two(&usable)?;
        let used = views.shared_units(
            &usable,
            if preset == Preset::Published { usable.len() } else { least.min(usable.len()) },
        )?;
        views.note_coverage(&used);
        if views.regions.is_none() {
            views.notes.extend(batch_variation(&usable)?);
        }
        if preset == Preset::Published {
            views.units = Units::new(used.iter().map(|&unit| &cohort.units().names()[unit]));
            for view in &mut views.types {
                view.view = View::new(
                    clipped_medians(view.cell_type, view.features, &view.kept)?.select_rows(&used),
                )?;
            }
        } else if used.len() < cohort.units().len() {
            views.types.par_iter_mut().try_for_each(|view| {
                view.moments = view.moments.restricted(|unit| used.binary_search(&unit).is_ok());
                view.moments.view(&view.kept).map(|restricted| view.view = restricted)
            })?;
        }
        Ok(views)
    }

    /// The samples that the views' rows stand for.
    pub fn units(&self) -> &Units {
        &self.units
    }

    /// The views.
    pub fn types(&self) -> &[TypeView<'a>] {
        &self.types
    }

    /// What was left out.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    fn require_two(&self, types: &[(&CellType, &Features)]) -> Result<(), Error> {
        if types.len() >= 2 {
            return Ok(());
        }
        Err(Error::TooFewTypes {
            usable: types.iter().map(|(cell_type, _)| cell_type.name().into()).collect(),
            notes: self.notes.clone(),
        })
    }

    /// The samples that have at least `least` of the types, if they are enough.
    fn shared_units(
        &self,
        types: &[(&CellType, &Features)],
        least: usize,
    ) -> Result<Vec<usize>, Error> {
        let has = |unit: usize| {
            types.iter().filter(|(cell_type, _)| cell_type.counts()[unit] > 0).count()
        };
        let shared: Vec<usize> =
            (0..self.cohort.units().len()).filter(|&unit| has(unit) >= least).collect();
        if shared.len() >= FEWEST_UNITS {
            Ok(shared)
        } else {
            Err(too_few_units(types, shared.len()))
        }
    }

    /// Leaves out the types that share too few samples with any other. The published method has
    /// no such step: there, a rare type costs all the types their samples.
    fn drop_rare(&mut self, types: &mut Vec<(&CellType, &Features)>) -> Result<(), Error> {
        let shared = self.shared_units(types, 2)?;
        if self.preset == Preset::Published {
            return Ok(());
        }
        let samples = |cell_type: &CellType| {
            shared.iter().filter(|&&unit| cell_type.counts()[unit] > 0).count()
        };
        let mut coverage: Vec<usize> =
            types.iter().map(|(cell_type, _)| samples(cell_type)).collect();
        coverage.sort_unstable();
        if coverage[coverage.len() - 2] < FEWEST_UNITS {
            return Err(too_few_units(types, coverage[coverage.len() - 2]));
        }
        for (cell_type, _) in
            types.extract_if(.., |(cell_type, _)| samples(cell_type) < FEWEST_UNITS)
        {
            self.notes.push(Note::RareType {
                cell_type: cell_type.name().into(),
                samples: samples(cell_type),
                needed: FEWEST_UNITS,
            });
        }
        if self.regions.is_some() {
            return Ok(());
        }
        let is_tiny = |cell_type: &CellType| {
            shared.iter().filter(|&&unit| cell_type.counts()[unit] >= FEWEST_CELLS).count()
                < FEWEST_UNITS
        };
        // If nearly all are so small, none is at a disadvantage.
        if types.iter().filter(|(cell_type, _)| !is_tiny(cell_type)).count() >= 2 {
            for (cell_type, _) in types.extract_if(.., |(cell_type, _)| is_tiny(cell_type)) {
                self.notes.push(Note::TinyType {
                    cell_type: cell_type.name().into(),
                    cells: cell_type.rows().len(),
                    samples: FEWEST_UNITS,
                    needed: FEWEST_CELLS,
                });
            }
        }
        Ok(())
    }

    fn note_coverage(&mut self, used: &[usize]) {
        let names = self.cohort.units().names();
        if self.regions.is_some() {
            return self.notes.push(Note::Niches { used: used.len(), niches: names.len() });
        }
        let named = |wanted: &dyn Fn(usize) -> bool| {
            Some(
                (0..names.len())
                    .filter(|&unit| wanted(unit))
                    .map(|unit| names[unit].clone())
                    .collect::<Vec<_>>(),
            )
            .filter(|names| !names.is_empty())
        };
        for view in &self.types {
            let (name, counts) = (|| view.cell_type.name().to_owned(), view.cell_type.counts());
            self.notes.extend(
                named(&|unit| counts[unit] == 0)
                    .map(|samples| Note::TypeMissing { cell_type: name(), samples }),
            );
            self.notes.extend(
                named(&|unit| counts[unit] == 1)
                    .map(|samples| Note::SingleCells { cell_type: name(), samples }),
            );
            let mut sizes: Vec<usize> = counts.iter().copied().filter(|&count| count > 0).collect();
            sizes.sort_unstable();
            let median = sizes[sizes.len() / 2];
            self.notes.extend(
                (median < FILTER_CELLS).then(|| Note::FewCells { cell_type: name(), median }),
            );
        }
        self.notes.extend(
            named(&|unit| used.binary_search(&unit).is_err())
                .map(|samples| Note::SamplesLeftOut { samples }),
        );
    }
}

pub(crate) fn kept_features(moments: &UnitMoments, preset: Preset, filter: bool) -> Vec<usize> {
    match (filter, preset) {
        (false, _) => (0..moments.means().ncols())
            .filter(|feature| !moments.constant_features().contains(feature))
            .collect(),
        (true, Preset::Default) => {
            moments.differing_features(moments.relaxed_minimum(FILTER_CELLS), FILTER_FDR)
        }
        (true, Preset::Published) => moments.differing_features(FILTER_CELLS, FILTER_FDR),
    }
}

/// How much of the features' variation between samples the batches explain, if any are adjusted for.
fn batch_variation(types: &[(&CellType, &Features)]) -> Result<Option<Note>, Error> {
    let (mut shares, mut chances, mut cell_types) = (Vec::new(), Vec::new(), Vec::new());
    for &(cell_type, features) in types.iter().filter(|(own, _)| own.batches().next().is_some()) {
        let present: Vec<usize> =
            (0..cell_type.counts().len()).filter(|&unit| cell_type.counts()[unit] > 0).collect();
        let of_present =
            |means: &[f64]| present.iter().map(|&unit| means[unit]).collect::<Vec<_>>();
        let intercept = Basis::intercept(present.len());
        let mut batches = intercept.clone();
        for contrast in cell_type.batches() {
            batches.push(of_present(&cell_type.unit_means(contrast.iter().copied().enumerate())));
        }
        let (mut total, mut left) = (0.0, 0.0);
        for means in columns(UnitMoments::new(cell_type, features)?.means()) {
            let mut values = of_present(means);
            intercept.remove_from(&mut values);
            total += dot(&values, &values);
            batches.remove_from(&mut values);
            left += dot(&values, &values);
        }
        let share = 1.0 - left / total.max(f64::MIN_POSITIVE);
        let by_chance = (batches.vectors().len() - 1) as f64 / (present.len() - 1).max(1) as f64;
        if share > (2.0 * by_chance).min((1.0 + by_chance) / 2.0) {
            cell_types.push(cell_type.name().to_owned());
        }
        shares.push(share);
        chances.push(by_chance);
    }
    Ok((!shares.is_empty()).then(|| Note::BatchVariation {
        share: stats::mean(&shares),
        by_chance: stats::mean(&chances),
        cell_types,
    }))
}

fn too_few_units(types: &[(&CellType, &Features)], found: usize) -> Error {
    let lacking = types.iter().map(|(cell_type, _)| {
        (
            cell_type.name().to_owned(),
            cell_type.counts().iter().filter(|&&count| count == 0).count(),
        )
    });
    let mut costly: Vec<_> = lacking.filter(|&(_, lacking)| lacking > 0).collect();
    costly.sort_by_key(|&(_, lacking)| std::cmp::Reverse(lacking));
    Error::TooFewUnits { found, needed: FEWEST_UNITS, costly }
}
