//! A course's numbers as positive amounts, and on the scales on which they are tested.

use gprn_vi::Observations;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::{Course, Values};

/// The scale on which a series is smooth and its noise even.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Link {
    /// The log odds of a share of this whole.
    Logit(f64),
    Log,
    /// For values that may be negative.
    Identity,
}

pub(crate) struct Amounts {
    pub times: Vec<f64>,
    /// Samples x parts: the series, and then any rest of the whole. Zeros are raised if there is a logarithm to take.
    pub values: DMatrix<f64>,
    pub link: Link,
    are_counts: bool,
}

impl Course {
    /// `whole` is what the series are shares of, if they are.
    pub(crate) fn amounts(&self, whole: Option<f64>) -> Amounts {
        let are_counts = self.kind == Values::Counts;
        let link = match whole {
            Some(whole) => Link::Logit(whole),
            None if self.are_scores || self.values.min() < 0.0 => Link::Identity,
            None => Link::Log,
        };
        let values = match link {
            Link::Identity => self.values.clone(),
            _ if are_counts => self.values.add_scalar(0.5),
            Link::Logit(whole) => positive_shares(&self.values, whole),
            Link::Log => without_zeros(&self.values),
        };
        Amounts {
            times: self.times.clone(),
            values,
            link,
            are_counts: are_counts && link != Link::Identity,
        }
    }
}

impl Amounts {
    /// Logarithms, of which a sample's have one unknown offset if they are of shares.
    pub fn logs(&self) -> Observations {
        let values = if self.link == Link::Identity {
            self.values.clone()
        } else {
            self.values.map(f64::ln)
        };
        let noise = self.values.map(|count| if self.are_counts { count.recip() } else { 0.0 });
        let mut observations = Observations::new(self.times.clone(), values, noise);
        observations.has_offsets = matches!(self.link, Link::Logit(_));
        observations
    }

    /// Each part on the scale of the link.
    pub fn linked(&self) -> Observations {
        let mut observations = self.logs();
        if std::mem::take(&mut observations.has_offsets) {
            let totals = self.values.column_sum();
            let rest = self
                .values
                .map_with_location(|sample, _, value| (totals[sample] - value).max(1e-15 * value));
            observations.values -= rest.map(f64::ln);
            if self.are_counts {
                observations.noise += rest.map(f64::recip);
            }
        }
        observations
    }

    /// The amounts, with each sample's closed to their whole if they are shares.
    pub fn closed(&self) -> DMatrix<f64> {
        let Link::Logit(whole) = self.link else { return self.values.clone() };
        let totals = self.values.column_sum();
        self.values.map_with_location(|sample, _, value| whole * value / totals[sample])
    }
}

fn half_the_least<'a>(values: impl Iterator<Item = &'a f64>) -> f64 {
    values.copied().filter(|&value| value > 0.0).reduce(f64::min).map_or(1.0, |least| least / 2.0)
}

/// Zeros raised to half of their series' smallest amount.
fn without_zeros(values: &DMatrix<f64>) -> DMatrix<f64> {
    let mut values = values.clone();
    for mut series in values.column_iter_mut() {
        let floor = half_the_least(series.iter());
        series.apply(|value| *value = value.max(floor));
    }
    values
}

/// Shares with zeros raised to half the smallest share, and one more part for what the rows leave
/// of the whole, if that is more than rounding.
fn positive_shares(values: &DMatrix<f64>, whole: f64) -> DMatrix<f64> {
    let floor = half_the_least(values.iter());
    let rest = values.column_sum().map(|total| whole - total);
    let mut shares = values.clone();
    if rest.max() > 0.02 * whole {
        shares.extend([rest]);
    }
    shares.map(|share| share.max(floor))
}
