use mcp_stats::{Error, Seed};
use serde::{Deserialize, Serialize};

/// How the L1 bound of a view with p features is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Sparsity {
    /// Whichever stands out more from the permutations: 1.1, which picks about one feature per view,
    /// or half of √p. The p-value accounts for the choice.
    #[default]
    Adaptive,
    /// Of ten fractions from 0.1 to 0.8, the one that stands out most from the permutations. The
    /// p-value accounts for the choice.
    Tuned,
    /// This fraction of √p, and at least 1.1. Smaller is sparser, and 1 is no constraint.
    #[serde(untagged)]
    Fraction(f64),
}

impl Sparsity {
    pub(crate) fn candidates(self) -> Vec<f64> {
        match self {
            Self::Adaptive => vec![0.0, 0.5],
            Self::Fraction(fraction) => vec![fraction],
            Self::Tuned => (0..10).map(|step| 0.1 + 0.7 * f64::from(step) / 9.0).collect(),
        }
    }
}

/// The settings of a decomposition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The most components to look for; 5. A component does not depend on how many follow it.
    pub components: usize,
    /// The L1 bound; adaptive.
    pub sparsity: Sparsity,
    /// Surrogate data sets per test of significance; 999. A test stops sooner once 100 of them have beaten the
    /// data and its p-value is over twice `alpha` (Besag and Clifford, 1991).
    pub permutations: usize,
    /// When features are [matched](crate::Search::matching), a test goes on up to this many surrogates for as
    /// long as its p-value is within three standard errors of `alpha`; 20,000.
    pub most_permutations: usize,
    /// The level of the tests of significance and membership; 0.05.
    pub alpha: f64,
    /// Whether to also search each pair of views on its own, and of single features; true.
    pub pairwise: bool,
    /// The seed of the surrogates.
    pub seed: Seed,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            components: 5,
            sparsity: Sparsity::default(),
            permutations: 999,
            most_permutations: 20_000,
            alpha: 0.05,
            pairwise: true,
            seed: Seed(0),
        }
    }
}

impl Settings {
    /// The settings of the DIALOGUE R package, for [`published::decompose`](crate::published::decompose).
    pub fn published() -> Self {
        Self {
            permutations: 99,
            alpha: 0.1,
            pairwise: false,
            sparsity: Sparsity::Fraction(0.5),
            ..Self::default()
        }
    }

    /// Checks the ranges. The decompositions call this before any work.
    pub fn check(&self) -> Result<(), Error> {
        Error::check_setting("components", self.components, self.components >= 1, "at least 1")?;
        Error::check_setting(
            "alpha",
            self.alpha,
            self.alpha > 0.0 && self.alpha < 1.0,
            "between 0 and 1",
        )?;
        let can_reject = (self.permutations as f64 + 1.0) * self.alpha >= 1.0 - 1e-9;
        let requirement =
            "at least 1 / alpha - 1, or nothing could be significant, and at most 1,000,000";
        Error::check_setting(
            "permutations",
            self.permutations,
            can_reject && self.permutations <= 1_000_000,
            requirement,
        )?;
        Error::check_limit("most_permutations", self.most_permutations, 1_000_000)?;
        self.sparsity.candidates().into_iter().try_for_each(|fraction| {
            Error::check_setting(
                "sparsity",
                fraction,
                (0.0..=1.0).contains(&fraction),
                "from 0 to 1, \"adaptive\" or \"tuned\"",
            )
        })
    }
}
