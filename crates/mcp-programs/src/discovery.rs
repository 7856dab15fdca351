use std::sync::Arc;

use mcp_core::linalg::Basis;
use mcp_expr::{Conversion, WeightedSum};
use mcp_pmd::{Component, Search, Termination};
use nalgebra::DVector;

use crate::{Error, Note, Rules, Swaps, Views, index::CandidateIndex, rules::Method};

/// The candidate programs of some [`Views`], with their tests.
///
/// It shares its views, so it can be kept without them. The [crate's example](crate) makes one.
#[derive(Clone, Debug)]
pub struct Discovery<'a> {
    pub(crate) views: Views<'a>,
    pub(crate) notes: Vec<Note>,
    /// The search, if it can be run again on some of the units.
    pub(crate) search: Option<Search<'a>>,
    components: Arc<[Component]>,
}

impl<'a> Discovery<'a> {
    /// Runs the search, against the null model of the views' [`Dependence`](crate::Dependence).
    pub fn new(views: &Views<'a>, rules: &Rules, swaps: &Swaps<'a>) -> Result<Self, Error> {
        rules.check_for(&views.dependence)?;
        let (settings, monitor) = (&rules.search.settings, views.cohort.monitor());
        let (components, search) = match rules.search.method {
            Method::Published => {
                let is_swapped = swaps.null_model.is_some() || swaps.decomposition.is_some();
                let requirement = "the default, to swap the null model or the decomposition";
                mcp_core::Error::check_setting(
                    "preset",
                    format_args!("published"),
                    !is_swapped,
                    requirement,
                )?;
                (mcp_pmd::published::decompose(&views.matrices(), settings, monitor)?, None)
            }
            Method::Calibrated => {
                let null = swaps.null_model.unwrap_or(views.dependence.null_model());
                let mut search = Search::new(settings)?.with_null_model(null).with_monitor(monitor);
                if rules.search.matches_modules
                    && views.types().iter().any(|own| own.features.as_modules().is_some())
                {
                    search = search.matching();
                }
                if let Some(decomposition) = swaps.decomposition {
                    search = search.with_decomposition(decomposition);
                }
                (search.run(&views.matrices(), views.units())?, Some(search))
            }
        };
        let mut notes = Vec::new();
        if components.len() < settings.components {
            notes.push(Note::FewerCandidates {
                asked: settings.components,
                found: components.len(),
            });
        }
        if components.len() == settings.components && components.iter().all(Component::is_reported)
        {
            notes.push(Note::CapReached { programs: settings.components });
        }
        for (index, component) in components.iter().enumerate() {
            if component.is_reported() && component.termination != Termination::Converged {
                notes.push(Note::SearchNotConverged { program: CandidateIndex(index).name() });
            }
        }
        Ok(Self { views: views.clone(), notes, search, components: components.into() })
    }

    /// Programs that you found and tested yourself. Each is a vector of weights for every view, zero
    /// for those that are no members, with its p-value. All are reported, without cross-validation.
    pub fn given(
        views: &Views<'a>,
        programs: Vec<(Vec<DVector<f64>>, f64)>,
    ) -> Result<Self, Error> {
        let matrices = views.matrices();
        let component =
            |(weights, p_value)| Component::given(&matrices, views.units(), weights, p_value);
        let components = programs.into_iter().map(component).collect::<Result<_, _>>()?;
        Ok(Self { views: views.clone(), notes: Vec::new(), search: None, components })
    }

    /// The views that were searched.
    pub fn views(&self) -> &Views<'a> {
        &self.views
    }

    /// Every candidate, reported or not. Their views are in the order of [`Views::types`].
    pub fn components(&self) -> &[Component] {
        &self.components
    }

    pub(crate) fn component(&self, candidate: CandidateIndex) -> &Component {
        &self.components[candidate.0]
    }

    /// The reported candidates, in order.
    pub(crate) fn reported(&self) -> Vec<CandidateIndex> {
        (0..self.components.len())
            .filter(|&index| self.components[index].is_reported())
            .map(CandidateIndex)
            .collect()
    }

    /// A candidate's score for each cell of a type: its features times the weights, with the confounders
    /// regressed out. For modules this reads the matrix. `None` if there is no such candidate or view, or if that fails.
    pub fn variate_scores(&self, candidate: usize, cell_type: &str) -> Option<Vec<f64>> {
        let view = self.views.types().iter().position(|view| view.cell_type.name() == cell_type)?;
        let mut scores = self.raw_scores(self.components.get(candidate)?, view).ok()?;
        self.views.types()[view].cell_type.confounder_basis().remove_from(&mut scores);
        Some(scores)
    }

    /// The same, centred but not adjusted.
    pub(crate) fn raw_scores(&self, component: &Component, view: usize) -> Result<Vec<f64>, Error> {
        let Some(sum) = self.module_sum(component, view) else {
            return Ok(self.feature_scores(component, view));
        };
        let mut scores = self.views.cohort.weighted_sums(&[sum], Conversion::NONE)?.concat();
        Basis::intercept(scores.len()).remove_from(&mut scores);
        Ok(scores)
    }

    /// A component's weight of each of a type's features.
    pub(crate) fn feature_weights(&self, component: &Component, view: usize) -> Vec<f64> {
        let own = &self.views.types()[view];
        let mut weights = vec![0.0; own.features.names().len()];
        for (&feature, &weight) in own.kept.iter().zip(&component.weights[view]) {
            weights[feature] = weight;
        }
        weights
    }

    /// The cells' features times those weights.
    pub(crate) fn feature_scores(&self, component: &Component, view: usize) -> Vec<f64> {
        self.views.types()[view]
            .features
            .combine(self.feature_weights(component, view).into_iter().enumerate())
    }

    /// If the features are modules, which know only samples: the sum of genes that scores a cell.
    pub(crate) fn module_sum(&self, component: &Component, view: usize) -> Option<WeightedSum<'_>> {
        let own = &self.views.types()[view];
        let terms = own.features.as_modules()?.terms(&self.feature_weights(component, view));
        Some(WeightedSum { cell_type: &own.cell_type, terms })
    }
}
