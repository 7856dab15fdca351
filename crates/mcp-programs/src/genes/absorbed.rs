//! Covariates of samples that are too many for the mixed model, and are regressed out beforehand.
//!
//! By Frisch, Waugh and Lovell's theorem the slope is the same if all samples weigh the same.

use mcp_core::linalg::{Basis, dot};
use mcp_mixed::TTest;

use super::test::Pairing;

pub(super) struct Absorbed {
    /// Their positions among the partner's covariates.
    pub covariates: Vec<usize>,
    /// For each of the pairing's units, what they explain of the partner's mean score.
    pub fitted: Vec<f64>,
    basis: Basis,
    /// The share of the degrees of freedom between samples that they leave.
    pub share_left: f64,
}

impl Absorbed {
    /// `None` if the model can take them all.
    pub fn of(pairing: &Pairing<'_>) -> Option<Self> {
        let (partner, most) = (pairing.partner, pairing.rules.most_covariates);
        if pairing.dependence.has_niches() || partner.covariates().count() <= most {
            return None;
        }
        let mut one_cell = vec![0; partner.counts().len()];
        for (cell, &unit) in partner.units().iter().enumerate() {
            one_cell[unit] = cell;
        }
        let (mut covariates, mut regressors) = (Vec::new(), Vec::<Vec<f64>>::new());
        for (index, values) in partner.covariates().enumerate() {
            if values
                .iter()
                .zip(partner.units())
                .all(|(&value, &unit)| value == values[one_cell[unit]])
            {
                covariates.push(index);
                regressors.push(pairing.units.iter().map(|&unit| values[one_cell[unit]]).collect());
            }
        }
        let units = pairing.units.len();
        let basis = Basis::spanning(&vec![1.0; units], regressors.iter().map(Vec::as_slice));
        // The model itself takes an intercept, the own type's quality and the gene.
        let left = units as f64 - basis.vectors().len() as f64 - 2.0;
        if covariates.len() <= most || left < 1.0 {
            return None;
        }
        let means = pairing
            .in_units(&partner.unit_means(pairing.partner_scores.iter().copied().enumerate()));
        let mut residuals = means.clone();
        basis.remove_from(&mut residuals);
        let fitted = means.iter().zip(residuals).map(|(mean, residual)| mean - residual).collect();
        Some(Self { covariates, fitted, basis, share_left: left / (units as f64 - 3.0) })
    }

    /// Takes a gene's residuals, and says whether anything is left of it.
    pub fn remove_from(&self, values: &mut [f64]) -> bool {
        let before = dot(values, values);
        self.basis.remove_from(values);
        dot(values, values) > 1e-20 * before
    }

    /// A test with the degrees of freedom that are really left.
    pub fn charge(&self, test: TTest) -> TTest {
        TTest::new(
            test.estimate,
            test.std_error / self.share_left.sqrt(),
            test.df * self.share_left,
        )
    }
}
