use mcp_stats::{
    Units, View,
    linalg::{column, dot},
};
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use crate::{Error, deflation::Residuals};

/// Whether a component is reported, and why not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Verdict {
    /// It passed its test.
    Reported,
    /// Surrogate data fit as well too often.
    NotSignificant,
    /// It passed its test, but an earlier component failed. Stopping there keeps the error rate.
    AfterNotSignificant,
    /// It passed its test, but its members correlate no better than a fit to surrogate data does.
    Uncorrelated,
}

impl Verdict {
    pub(crate) fn of(is_significant: bool, earlier: &[Component]) -> Self {
        match is_significant {
            false => Self::NotSignificant,
            true if earlier.iter().all(Component::is_reported) => Self::Reported,
            true => Self::AfterNotSignificant,
        }
    }
}

/// The first of the searches that is significant on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Origin {
    /// That of all views together. A component that is not significant is fitted this way too.
    AllViews,
    /// That of each pair of views.
    Pair,
    /// That of single features, by their correlation. The component has one feature per view.
    SingleFeatures,
    /// That of [`Search::matching`](crate::Search::matching). The component has one feature per view.
    Matching,
}

/// Why the sweeps of a fit stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Termination {
    /// The objective stopped changing.
    Converged,
    /// The sweeps ran out.
    SweepLimit,
}

/// One set of correlated variates, with the evidence for it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Component {
    /// For each view, the weights of its original features, of length one. Zero for a view that
    /// the final fit left out.
    pub weights: Vec<DVector<f64>>,
    /// Units x views: the variates, on the weighted and adjusted scale of the fit.
    pub variates: DMatrix<f64>,
    /// The views that take part, in rising order.
    pub members: Vec<usize>,
    /// The permutation p-value. For the published method, the smallest among the pairs of views.
    pub p_value: f64,
    /// The test statistic. For the published method, the mean correlation of all the variates.
    pub statistic: f64,
    /// The same for each surrogate.
    pub null_statistics: Vec<f64>,
    /// Whether the component is reported.
    pub verdict: Verdict,
    /// The mean correlation between the members' variates; between all of them if it is not reported.
    pub correlation: f64,
    /// The mean correlation that fitting all views reaches on surrogate data.
    pub null_correlation: f64,
    /// The L1 bound, as a fraction of the square root of the number of features.
    pub sparsity: f64,
    /// The search that found it.
    pub origin: Origin,
    /// Why the fit stopped.
    pub termination: Termination,
}

impl Component {
    /// A reported component that was found and tested another way. `weights` has a vector for each
    /// view; the views whose weights are not all zero are its members.
    pub fn given(
        views: &[View],
        units: &Units,
        weights: Vec<DVector<f64>>,
        p_value: f64,
    ) -> Result<Self, Error> {
        crate::check_views(views, units.len())?;
        mcp_stats::Error::check_length("the list of weights", weights.len(), views.len())?;
        for (own, view) in weights.iter().zip(views) {
            mcp_stats::Error::check_length(
                "a view's vector of weights",
                own.len(),
                view.values().ncols(),
            )?;
        }
        let weights: Vec<_> =
            weights.into_iter().map(|own| own.try_normalize(0.0).unwrap_or(own)).collect();
        let stacked: Vec<f64> = weights.iter().flatten().copied().collect();
        mcp_stats::Error::check_finite(
            "the weights",
            &DMatrix::from_column_slice(stacked.len(), 1, &stacked),
        )?;
        let members: Vec<usize> =
            (0..views.len()).filter(|&view| weights[view].norm() > 0.0).collect();
        if members.len() < 2 {
            return Err(Error::TooFewViews { found: members.len() });
        }
        let variates = Residuals::new(views, units).solution(&members, &stacked).variates;
        let correlation = mean_correlation(&variates, &members);
        Ok(Self {
            weights,
            variates,
            members,
            p_value,
            statistic: correlation,
            null_statistics: Vec::new(),
            verdict: Verdict::Reported,
            correlation,
            null_correlation: f64::NAN,
            sparsity: 1.0,
            origin: Origin::AllViews,
            termination: Termination::Converged,
        })
    }

    /// Whether the verdict is [`Verdict::Reported`].
    pub fn is_reported(&self) -> bool {
        self.verdict == Verdict::Reported
    }
}

/// The correlation of two centred columns, over the units that both views have; a variate is exactly
/// zero elsewhere. Zero if there are none.
pub(crate) fn correlation(variates: &DMatrix<f64>, [first, second]: [usize; 2]) -> f64 {
    let (a, b) = (column(variates, first), column(variates, second));
    let squares = |own: &[f64], other: &[f64]| {
        own.iter()
            .zip(other)
            .map(|(own, &other)| if other == 0.0 { 0.0 } else { own * own })
            .sum::<f64>()
    };
    let scale = (squares(a, b) * squares(b, a)).sqrt();
    if scale > 0.0 { dot(a, b) / scale } else { 0.0 }
}

pub(crate) fn mean_correlation(variates: &DMatrix<f64>, views: &[usize]) -> f64 {
    let pairs = crate::pairs(views);
    pairs.clone().map(|pair| correlation(variates, pair)).sum::<f64>() / pairs.count() as f64
}
