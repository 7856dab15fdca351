//! From each cell type's features to its view: a units x features matrix.

mod batches;
mod coverage;
pub(crate) mod features;
mod outliers;

use std::sync::Arc;

use coverage::Coverage;
use mcp_core::{Units, View};
use mcp_expr::{
    CellType, Cohort,
    averages::{UnitMoments, clipped_medians},
    features::Features,
};
use rayon::prelude::*;

use crate::{
    Dependence, Error, Note, Rules,
    rules::{Average, ViewRules},
};

/// Each usable cell type's features, averaged over the samples or niches.
///
/// They share their cohort, so they can be kept without it. The [crate's example](crate) builds them.
#[derive(Clone, Debug)]
pub struct Views<'a> {
    pub(crate) cohort: Cohort<'a>,
    pub(crate) dependence: Dependence,
    /// The rules that made them, for refits to some of the units; `None` if they cannot be made again.
    pub(crate) refit_rules: Option<ViewRules>,
    notes: Vec<Note>,
    units: Arc<Units>,
    types: Arc<[TypeView]>,
}

/// One cell type's view.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TypeView {
    /// The cell type.
    pub cell_type: CellType,
    /// All of its features.
    pub features: Features,
    /// The positions of the features that passed the filter, which are the view's columns.
    pub kept: Vec<usize>,
    /// The averages, with a row for each of [`Views::units`].
    pub view: View,
    pub(crate) moments: UnitMoments,
}

impl TypeView {
    fn new(cell_type: &CellType, features: &Features, rules: &ViewRules) -> Result<Self, Error> {
        let moments = match rules.average {
            Average::AdjustedMeans => UnitMoments::adjusted(cell_type, features)?,
            Average::ClippedMedians => UnitMoments::new(cell_type, features)?,
        };
        let kept = kept_features(&moments, rules);
        Ok(Self {
            cell_type: cell_type.clone(),
            features: features.clone(),
            view: moments.view(&kept)?,
            kept,
            moments,
        })
    }

    /// Your own averages of a type's features, with a row for each of the cohort's units and a column for each feature.
    pub fn given(cell_type: &CellType, features: &Features, view: View) -> Result<Self, Error> {
        mcp_core::Error::check_length(
            "each row of a view",
            view.values().ncols(),
            features.names().len(),
        )?;
        mcp_core::Error::check_length(
            "each column of a view",
            view.values().nrows(),
            cell_type.counts().len(),
        )?;
        let moments = UnitMoments::new(cell_type, features)?;
        Ok(Self {
            cell_type: cell_type.clone(),
            features: features.clone(),
            kept: (0..features.names().len()).collect(),
            view,
            moments,
        })
    }

    fn notes(&self) -> Vec<Note> {
        let name = || self.cell_type.name().to_owned();
        let mut notes = Vec::new();
        let constant = self.moments.constant_features();
        if !constant.is_empty() {
            let features =
                constant.iter().map(|&feature| self.features.names()[feature].clone()).collect();
            notes.push(Note::ConstantFeatures { cell_type: name(), features });
        }
        if !self.features.missing_genes().is_empty() {
            notes.push(Note::GivenGenesMissing {
                cell_type: name(),
                genes: self.features.missing_genes().to_vec(),
            });
        }
        if self.kept.is_empty() {
            notes.push(Note::NoFeatures { cell_type: name() });
        }
        notes
    }
}

impl<'a> Views<'a> {
    /// Averages `features`, which has one entry per cell type of the cohort.
    pub fn new(cohort: &Cohort<'a>, features: &[Features], rules: &Rules) -> Result<Self, Error> {
        let dependence = Dependence::of(cohort)?;
        rules.check_for(&dependence)?;
        mcp_core::Error::check_length(
            "the list of features by cell type",
            features.len(),
            cohort.types().len(),
        )?;
        let coverage = Coverage { cohort, dependence: &dependence, rules: &rules.views };
        let mut rules = ViewRules {
            filter: rules.views.filter && !dependence.has_niches(),
            ..rules.views.clone()
        };

        let mut types: Vec<&CellType> = cohort.types().iter().collect();
        if rules.sorts_types {
            types.sort_by_key(|cell_type| cell_type.name());
        }
        require_two(&types, &[])?;
        mcp_core::Error::check_setting(
            "min_types",
            rules.min_types,
            rules.min_types <= types.len(),
            "at most the number of cell types",
        )?;
        let mut notes = coverage.drop_rare(&mut types)?;

        let average = |rules: &ViewRules| -> Result<Vec<TypeView>, Error> {
            types
                .par_iter()
                .map(|own| TypeView::new(own, &features[cohort.position(own.name())?], rules))
                .collect()
        };
        let mut views = average(&rules)?;
        // Samples that differ in nothing are a result, which the search then gives.
        if rules.relaxes_filter && views.iter().all(|view| view.kept.is_empty()) {
            rules.filter = false;
            views = average(&rules)?;
        }
        notes.extend(views.iter().flat_map(TypeView::notes));
        views.retain(|view| !view.kept.is_empty());

        let usable: Vec<&CellType> = views.iter().map(|view| &view.cell_type).collect();
        require_two(&usable, &notes)?;
        let needs_all = rules.average == Average::ClippedMedians;
        let used = coverage.shared_units(
            &usable,
            if needs_all { usable.len() } else { rules.min_types.min(usable.len()) },
        )?;
        notes.extend(coverage.notes(&views, &used));
        if !dependence.has_niches() {
            notes.extend(batches::batch_variation(&views)?);
            notes.extend(outliers::outlying_samples(cohort, &views, rules.outlying));
        }
        let units = restrict(&mut views, cohort.units(), &used, rules.average)?;
        let refit_rules = (!needs_all).then_some(rules);
        Ok(Self {
            cohort: cohort.clone(),
            dependence,
            refit_rules,
            notes,
            units: units.into(),
            types: views.into(),
        })
    }

    /// Views of your own making. Their programs get no cross-validation, which would have to make them again.
    pub fn given(cohort: &Cohort<'a>, types: Vec<TypeView>) -> Result<Self, Error> {
        require_two(&Vec::from_iter(types.iter().map(|view| &view.cell_type)), &[])?;
        let names: Vec<String> = types.iter().map(|view| view.cell_type.name().into()).collect();
        mcp_core::Error::check_unique("cell type", &names)?;
        for TypeView { cell_type, .. } in &types {
            let own = &cohort.types()[cohort.position(cell_type.name())?];
            let is_own = own.rows() == cell_type.rows()
                && own.counts() == cell_type.counts()
                && own.genes() == cell_type.genes();
            mcp_core::Error::check_argument(
                "a view's cell type",
                cell_type.name(),
                is_own,
                "one of this cohort's",
            )?;
        }
        let units = cohort.units().clone().into();
        Ok(Self {
            cohort: cohort.clone(),
            dependence: Dependence::of(cohort)?,
            refit_rules: None,
            notes: Vec::new(),
            units,
            types: types.into(),
        })
    }

    /// The cohort.
    pub fn cohort(&self) -> &Cohort<'a> {
        &self.cohort
    }

    /// Which of the cohort's units are independent.
    pub fn dependence(&self) -> &Dependence {
        &self.dependence
    }

    /// The samples or niches that the views' rows stand for.
    pub fn units(&self) -> &Units {
        &self.units
    }

    /// The views.
    pub fn types(&self) -> &[TypeView] {
        &self.types
    }

    /// What was left out.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    pub(crate) fn matrices(&self) -> Vec<View> {
        self.types.iter().map(|own| own.view.clone()).collect()
    }
}

fn require_two(types: &[&CellType], notes: &[Note]) -> Result<(), Error> {
    if types.len() >= 2 {
        return Ok(());
    }
    Err(Error::TooFewTypes {
        usable: types.iter().map(|cell_type| cell_type.name().into()).collect(),
        notes: notes.to_vec(),
    })
}

/// Keeps the `used` units in each view, and returns the units of the views' rows.
fn restrict(
    views: &mut [TypeView],
    all: &Units,
    used: &[usize],
    average: Average,
) -> Result<Units, Error> {
    if average == Average::ClippedMedians {
        for own in views {
            own.view = View::new(
                clipped_medians(&own.cell_type, &own.features, &own.kept)?.select_rows(used),
            )?;
        }
        return Ok(Units::new(used.iter().map(|&unit| &all.names()[unit])));
    }
    if used.len() < all.len() {
        views.par_iter_mut().try_for_each(|own| {
            own.moments = own.moments.restricted(|unit| used.binary_search(&unit).is_ok());
            own.view = own.moments.view(&own.kept)?;
            Ok::<_, Error>(())
        })?;
    }
    Ok(all.clone())
}

pub(crate) fn kept_features(moments: &UnitMoments, rules: &ViewRules) -> Vec<usize> {
    if !rules.filter || !moments.has_spread() {
        return (0..moments.means().ncols())
            .filter(|feature| !moments.constant_features().contains(feature))
            .collect();
    }
    let cells = if rules.relaxes_filter {
        moments.relaxed_minimum(rules.filter_cells)
    } else {
        rules.filter_cells
    };
    moments.differing_features(cells, rules.filter_fdr)
}
