//! Which samples follow each other in one subject, and which repeat each other.

use std::collections::BTreeMap;

use nalgebra::DMatrix;

use super::{Course, Values};

impl Course {
    /// Each sample's run: from 1 for a subject that is seen at several times, and 0 for all other samples.
    pub(crate) fn runs(&self) -> Vec<usize> {
        let mut first_times = BTreeMap::new();
        let mut runs = BTreeMap::new();
        for (&subject, &time) in self.subjects.iter().zip(&self.times) {
            if subject.is_some() && *first_times.entry(subject).or_insert(time) != time {
                let next = runs.len() + 1;
                runs.entry(subject).or_insert(next);
            }
        }
        self.subjects.iter().map(|subject| runs.get(subject).copied().unwrap_or(0)).collect()
    }

    /// One sample for each subject and time: several libraries of one sample are no independent evidence.
    pub(crate) fn by_subject(&self) -> Self {
        let labels =
            self.subjects.iter().enumerate().map(|(sample, subject)| subject.unwrap_or(sample));
        self.pooled(&Vec::from_iter(labels))
    }

    /// One sample for each label and time, of summed counts or of mean values.
    pub(super) fn pooled(&self, labels: &[usize]) -> Self {
        let mut positions = BTreeMap::new();
        let mut pools: Vec<Vec<usize>> = Vec::new();
        for (sample, (time, label)) in self.times.iter().zip(labels).enumerate() {
            let position = *positions.entry((time.to_bits(), label)).or_insert(pools.len());
            pools.resize(pools.len().max(position + 1), Vec::new());
            pools[position].push(sample);
        }
        let values = DMatrix::from_fn(pools.len(), self.names.len(), |pool, series| {
            let sum: f64 = pools[pool].iter().map(|&sample| self.values[(sample, series)]).sum();
            if self.kind == Values::Counts { sum } else { sum / pools[pool].len() as f64 }
        });
        Self { values, ..self.select(&Vec::from_iter(pools.iter().map(|pool| pool[0]))) }
    }
}
