//! The default method: fit, test, deflate, and again.

use mcp_core::{Monitor, NullModel, Units, View};
use nalgebra::DVector;

use crate::{
    Component, Error, Settings, Sparsity, Verdict, check_views,
    component::mean_correlation,
    deflation::Residuals,
    membership::fit_members,
    significance::{self, Sampler},
    solver::{Solution, Solver},
};

/// Finds and tests components, one after another.
///
/// Each view is weighted, centred, adjusted for the units' covariates and divided by its Frobenius
/// norm; its features keep their relative scale. After a component, each member is regressed on its
/// own variate. A component is reported if it and all before it are significant. Its sign makes
/// the sum of its variates skewed to the right.
///
/// There are fewer components than asked for when fewer than two views have variation left.
/// The [crate's example](crate) calls this.
pub fn decompose(
    views: &[View],
    units: &Units,
    null: &dyn NullModel,
    settings: &Settings,
    monitor: &dyn Monitor,
) -> Result<Vec<Component>, Error> {
    settings.check()?;
    check_views(views, units.len())?;
    let mut residuals = Residuals::new(views, units)?;
    let mut components: Vec<Component> = Vec::new();
    while components.len() < settings.components {
        let live = residuals.live();
        if live.len() < 2 {
            break;
        }
        let number = components.len() + 1;
        let sampler = |purpose: &str, permutations| Sampler {
            permutations,
            residuals: &residuals,
            null,
            settings,
            monitor,
            seed: settings.seed.named(purpose).nth(number),
            stage: format!("{purpose} of component {number}"),
        };
        let evidence = significance::test(&sampler("significance", settings.permutations), &live)?;
        let verdict = match evidence.p_value <= settings.alpha {
            false => Verdict::NotSignificant,
            true if components.iter().all(Component::is_reported) => Verdict::Reported,
            true => Verdict::AfterNotSignificant,
        };
        // Membership needs a decision and no p-value, so ten surrogates beyond the level will do.
        let for_members = settings.permutations.min((10.0 / settings.alpha).round() as usize - 1);
        let whole = fit_views(&residuals, &live, evidence.sparsity)?;
        let (fitted, mut solution) = match verdict {
            Verdict::Reported => {
                fit_members(&sampler("membership", for_members), &live, &evidence, whole)?
            }
            _ => (live, whole),
        };
        solution.orient();
        let weights = residuals.original_weights(&solution.solver);
        let Solution { solver: Solver { weights: stacked, variates, .. }, termination, .. } =
            solution;
        residuals.deflate(&fitted, &stacked, &variates)?;
        components.push(Component {
            weights,
            correlation: mean_correlation(&variates, &fitted),
            variates,
            members: if verdict == Verdict::Reported { fitted } else { Vec::new() },
            p_value: evidence.p_value,
            verdict,
            null_correlation: evidence.null_correlation,
            sparsity: evidence.sparsity,
            from_pair: evidence.only_pair.is_some(),
            termination,
        });
    }
    Ok(components)
}

/// Fits components whose members and sparsity are given, without tests, as cross-validation and
/// resampling need. Returns, for each component and view, the weights of [`Component::weights`].
///
/// A component with fewer than two members that have variation left gets zero weights.
///
/// ```
/// use mcp_pmd::{Units, View, fit};
///
/// let view = View::new(nalgebra::DMatrix::from_column_slice(4, 1, &[0.0, 0.0, 1.0, 5.0]))?;
/// let weights = fit(&[view.clone(), view], &Units::numbered(4), &[(&[0, 1], 0.5)])?;
/// assert_eq!(weights[0][1][0], 1.0);
/// # Ok::<(), mcp_pmd::Error>(())
/// ```
pub fn fit(
    views: &[View],
    units: &Units,
    components: &[(&[usize], f64)],
) -> Result<Vec<Vec<DVector<f64>>>, Error> {
    check_views(views, units.len())?;
    let mut residuals = Residuals::new(views, units)?;
    let mut all = Vec::new();
    for &(members, sparsity) in components {
        Settings { sparsity: Sparsity::Fraction(sparsity), ..Settings::default() }.check()?;
        if let Some(&index) = members.iter().find(|&&view| view >= views.len()) {
            return Err(
                mcp_core::Error::OutOfRange { what: "view", index, len: views.len() }.into()
            );
        }
        let live: Vec<usize> =
            residuals.live().into_iter().filter(|view| members.contains(view)).collect();
        if live.len() < 2 {
            all.push(residuals.original_weights(&Solver::new(&residuals.stack)));
            continue;
        }
        let mut solution = fit_views(&residuals, &live, sparsity)?;
        solution.orient();
        all.push(residuals.original_weights(&solution.solver));
        let Solver { weights, variates, .. } = solution.solver;
        residuals.deflate(&live, &weights, &variates)?;
    }
    Ok(all)
}

fn fit_views<'a>(
    residuals: &'a Residuals<'_>,
    views: &[usize],
    sparsity: f64,
) -> Result<Solution<'a>, Error> {
    let stack = &residuals.stack;
    Ok(Solver::solve(stack, views, &stack.leading_direction(views)?, &stack.bounds(sparsity)))
}
