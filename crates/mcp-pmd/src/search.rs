//! The default method: fit, test, deflate, and again.

use mcp_stats::{Monitor, NullModel, Silent, Units, View};
use nalgebra::DVector;

use crate::{
    Component, Decomposition, Error, Permutation, Settings, Verdict, check_views,
    deflation::Residuals,
    membership::fit_members,
    method::{Fitter, Start},
    sampler::Sampler,
    significance,
};

/// Checked settings, with the parts that can be swapped. The [crate's example](crate) runs one.
#[derive(Clone, Debug)]
pub struct Search<'a> {
    pub(crate) settings: Settings,
    pub(crate) null: &'a dyn NullModel,
    pub(crate) decomposition: Option<&'a dyn Decomposition>,
    pub(crate) monitor: &'a dyn Monitor,
    pub(crate) is_matching: bool,
}

impl<'a> Search<'a> {
    /// Sparse multi-CCA, tested by [`Permutation`].
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.check()?;
        Ok(Self {
            settings: settings.clone(),
            null: &Permutation,
            decomposition: None,
            monitor: &Silent,
            is_matching: false,
        })
    }

    /// Tests against another null model.
    pub fn with_null_model(self, null: &'a dyn NullModel) -> Self {
        Self { null, ..self }
    }

    /// Finds each component another way. The settings `sparsity` and `pairwise` then do not apply.
    pub fn with_decomposition(self, decomposition: &'a dyn Decomposition) -> Self {
        Self { decomposition: Some(decomposition), is_matching: false, ..self }
    }

    /// Gives each component one feature per view, in place of sparse multi-CCA. This has more power when
    /// each feature already stands for one thing, whatever its variance.
    ///
    /// The statistic is the summed Fisher z of the features' correlations, over any number of views, with
    /// each feature's two most extreme units clipped so that no component rests on one. The setting
    /// `sparsity` does not apply.
    pub fn matching(self) -> Self {
        Self { decomposition: None, is_matching: true, ..self }
    }

    /// Reports progress to `monitor`, which can also cancel.
    pub fn with_monitor(self, monitor: &'a dyn Monitor) -> Self {
        Self { monitor, ..self }
    }

    /// Finds and tests components, one after another.
    ///
    /// Each view is weighted, centred (within strata, if the units have any), adjusted for the units'
    /// covariates and divided by its Frobenius norm; its features keep their relative scale. After a
    /// component, each member is regressed on its own variate. A component is reported if it and all
    /// before it are significant. Its sign makes the sum of its variates skewed to the right.
    ///
    /// There are fewer components than asked for when fewer than two views have variation left.
    pub fn run(&self, views: &[View], units: &Units) -> Result<Vec<Component>, Error> {
        check_views(views, units.len())?;
        if self.is_matching {
            return crate::matching::run(self, views, units);
        }
        let (settings, mut residuals) = (&self.settings, Residuals::new(views, units));
        let mut components: Vec<Component> = Vec::new();
        loop {
            let live = residuals.live();
            if live.len() < 2 {
                return Ok(components);
            }
            let number = components.len() + 1;
            let sampler = |purpose: &str, permutations| Sampler {
                search: self,
                residuals: &residuals,
                permutations,
                most_permutations: permutations,
                seed: settings.seed.named(purpose).nth(number),
                stage: format!("{purpose} of component {number}"),
            };
            let evidence =
                significance::test(&sampler("significance", settings.permutations), &live)?;
            let mut verdict = Verdict::of(evidence.p_value <= settings.alpha, &components);
            let (origin, sparsity) = (evidence.origin, evidence.sparsity);
            let fitter = Fitter { search: self, residuals: &residuals, origin, sparsity };
            let whole = fitter.fit(&live, Start::Fresh)?;
            // Membership needs a decision and no p-value, so ten surrogates beyond the level will do.
            let for_members =
                settings.permutations.min((10.0 / settings.alpha).round() as usize - 1);
            let (fitted, mut solution) = match verdict {
                Verdict::Reported => fit_members(
                    &sampler("membership", for_members),
                    &fitter,
                    &live,
                    &evidence,
                    whole,
                )?,
                _ => (live, whole),
            };
            solution.orient();
            let correlation = residuals.correlation(&solution, &fitted);
            if verdict == Verdict::Reported && correlation <= evidence.null_correlation {
                verdict = Verdict::Uncorrelated;
            }
            components.push(Component {
                weights: residuals.original_weights(&solution.weights),
                correlation,
                variates: solution.variates.clone(),
                members: if verdict == Verdict::Reported { fitted.clone() } else { Vec::new() },
                p_value: evidence.p_value,
                statistic: evidence.statistics[0],
                null_statistics: evidence.statistics[1..].to_vec(),
                verdict,
                null_correlation: evidence.null_correlation,
                sparsity,
                origin,
                termination: solution.termination,
            });
            if components.len() == settings.components {
                return Ok(components);
            }
            residuals.deflate(&fitted, &solution);
        }
    }

    /// Sparse multi-CCA without any test: for each component, the [`Component::weights`] of all the
    /// views at the L1 bound `sparsity`, a fraction of the square root of their features.
    pub fn decompose(
        &self,
        views: &[View],
        units: &Units,
        sparsity: f64,
    ) -> Result<Vec<Vec<DVector<f64>>>, Error> {
        mcp_stats::Error::check_argument(
            "the sparsity",
            sparsity,
            (0.0..=1.0).contains(&sparsity),
            "from 0 to 1",
        )?;
        check_views(views, units.len())?;
        let mut residuals = Residuals::new(views, units);
        let mut all = Vec::new();
        while all.len() < self.settings.components && residuals.live().len() >= 2 {
            let live = residuals.live();
            let fitter = Fitter {
                search: self,
                residuals: &residuals,
                origin: crate::Origin::AllViews,
                sparsity,
            };
            let mut solution = fitter.fit(&live, Start::Fresh)?;
            solution.orient();
            all.push(residuals.original_weights(&solution.weights));
            residuals.deflate(&live, &solution);
        }
        Ok(all)
    }

    /// Fits components again to other views, with the same members and sparsity and without tests,
    /// as cross-validation and resampling need. Returns the [`Component::weights`] of each.
    ///
    /// A component with fewer than two members that have variation left gets zero weights.
    pub fn refit(
        &self,
        components: &[&Component],
        views: &[View],
        units: &Units,
    ) -> Result<Vec<Vec<DVector<f64>>>, Error> {
        check_views(views, units.len())?;
        if self.is_matching {
            return crate::matching::refit(components, views, units);
        }
        let (mut residuals, mut all) = (Residuals::new(views, units), Vec::new());
        for &Component { members, origin, sparsity, weights, .. } in components {
            mcp_stats::Error::check_length("the list of views", views.len(), weights.len())?;
            let live: Vec<usize> =
                residuals.live().into_iter().filter(|view| members.contains(view)).collect();
            if live.len() < 2 {
                all.push(views.iter().map(|view| DVector::zeros(view.values().ncols())).collect());
                continue;
            }
            let fitter = Fitter {
                search: self,
                residuals: &residuals,
                origin: *origin,
                sparsity: *sparsity,
            };
            let mut solution = fitter.fit(&live, Start::Fresh)?;
            solution.orient();
            all.push(residuals.original_weights(&solution.weights));
            if all.len() < components.len() {
                residuals.deflate(&live, &solution);
            }
        }
        Ok(all)
    }

    /// The settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The monitor.
    pub fn monitor(&self) -> &'a dyn Monitor {
        self.monitor
    }
}
