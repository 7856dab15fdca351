use mcp_pmd::{Component, Search};

use crate::{Error, Note, Preset, Views};

/// The candidate programs of some [`Views`], with their tests.
///
/// The [crate's example](crate) makes one.
#[derive(Clone, Debug)]
pub struct Discovery<'a> {
    pub(crate) views: &'a Views<'a>,
    pub(crate) notes: Vec<Note>,
    pub(crate) search: Search<'a>,
    components: Vec<Component>,
}

impl<'a> Discovery<'a> {
    /// Runs the search. The published method takes only its settings and its monitor.
    pub fn new(views: &'a Views<'a>, search: Search<'a>) -> Result<Self, Error> {
        let (settings, monitor) = (search.settings(), search.monitor());
        let matrices: Vec<_> = views.types().iter().map(|view| view.view.clone()).collect();
        let components = match views.preset {
            Preset::Default => search.run(&matrices, views.units())?,
            Preset::Published => mcp_pmd::published::decompose(&matrices, settings, monitor)?,
        };
        let (asked, found) = (settings.components, components.len());
        Ok(Self {
            views,
            components,
            search,
            notes: Vec::from_iter(
                (found < asked).then_some(Note::FewerCandidates { asked, found }),
            ),
        })
    }

    /// Every candidate, reported or not. Their views are in the order of [`Views::types`].
    pub fn components(&self) -> &[Component] {
        &self.components
    }

    /// A candidate's score for each cell of a type: its features times the weights, with the
    /// confounders regressed out. `None` if there is no such candidate or view.
    pub fn variate_scores(&self, candidate: usize, cell_type: &str) -> Option<Vec<f64>> {
        let view = self.views.types().iter().position(|view| view.cell_type.name() == cell_type)?;
        let mut scores = self.raw_scores(self.components.get(candidate)?, view);
        self.views.types()[view].cell_type.confounder_basis().remove_from(&mut scores);
        Some(scores)
    }

    pub(crate) fn raw_scores(&self, component: &Component, view: usize) -> Vec<f64> {
        let of_type = &self.views.types()[view];
        of_type
            .features
            .combine(of_type.kept.iter().copied().zip(component.weights[view].iter().copied()))
    }
}
