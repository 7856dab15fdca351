use std::collections::{BTreeMap, BTreeSet, HashSet};

use mcp_core::{LigandReceptor, Prior, Seed, Snapshot, Table, rand::seq::SliceRandom};

use crate::{Error, knee};

/// Ligand-receptor pairs, counted for each directed pair of cell types.
///
/// The [crate's example](crate) builds one.
#[derive(Clone, Debug)]
pub struct Signalling {
    pub(crate) snapshots: Vec<Snapshot>,
    pub(crate) pairs: Vec<LigandReceptor>,
    pub(crate) cell_types: Vec<String>,
    /// Source, then target.
    counts: BTreeMap<(usize, usize), f64>,
}

impl Signalling {
    /// Counts the distinct pairs whose genes are all in the snapshots. A complex is up when all of
    /// its subunits are.
    pub fn new(snapshots: Vec<Snapshot>, pairs: &[LigandReceptor]) -> Result<Self, Error> {
        let genes: HashSet<&String> = snapshots
            .iter()
            .flat_map(|snapshot| snapshot.cell_types.values().flat_map(|genes| genes.keys()))
            .collect();
        let distinct: BTreeSet<&LigandReceptor> = pairs
            .iter()
            .filter(|pair| !pair.ligand.is_empty() && !pair.receptor.is_empty())
            .collect();
        let usable: Vec<_> = distinct
            .iter()
            .filter(|pair| pair.genes().all(|gene| genes.contains(gene)))
            .map(|&pair| pair.clone())
            .collect();
        // A few symbols, such as C3, are spelled alike in every species.
        if usable.is_empty() || usable.len() * 200 < distinct.len() {
            return Err(Error::NoSharedGenes { usable: usable.len(), pairs: distinct.len() });
        }
        Ok(Self::count_pairs(snapshots, usable))
    }

    fn count_pairs(snapshots: Vec<Snapshot>, pairs: Vec<LigandReceptor>) -> Self {
        let cell_types = Vec::from_iter(
            snapshots
                .iter()
                .flat_map(|snapshot| snapshot.cell_types.keys().cloned())
                .collect::<BTreeSet<_>>(),
        );
        let mut sums = BTreeMap::<(usize, usize), (usize, usize)>::new();
        for snapshot in &snapshots {
            let present = cell_types.iter().enumerate().filter_map(|(index, name)| {
                let genes = snapshot.cell_types.get(name)?;
                let is_up = |subunits: &[String]| {
                    subunits.iter().all(|gene| genes.get(gene).is_some_and(|state| state.is_up))
                };
                Some((
                    index,
                    pairs
                        .iter()
                        .map(|pair| (is_up(&pair.ligand), is_up(&pair.receptor)))
                        .collect::<Vec<_>>(),
                ))
            });
            let present: Vec<_> = present.collect();
            for (source, sends) in &present {
                for (target, receives) in present.iter().filter(|(target, _)| target != source) {
                    let (total, times) = sums.entry((*source, *target)).or_default();
                    *total += sends
                        .iter()
                        .zip(receives)
                        .filter(|(sends, receives)| sends.0 && receives.1)
                        .count();
                    *times += 1;
                }
            }
        }
        let counts = sums
            .into_iter()
            .map(|(edge, (total, times))| (edge, total as f64 / times as f64))
            .collect();
        Self { snapshots, pairs, cell_types, counts }
    }

    /// The pairs that the data can show.
    pub fn pairs(&self) -> &[LigandReceptor] {
        &self.pairs
    }

    /// Source, target and the mean number of pairs over the times at which both are present. Types
    /// that are never present together have no count.
    pub fn counts(&self) -> impl Iterator<Item = (&str, &str, f64)> {
        self.counts.iter().map(|(&(source, target), &count)| {
            (self.cell_types[source].as_str(), self.cell_types[target].as_str(), count)
        })
    }

    /// The smallest count above the knee of the sorted counts.
    pub fn knee(&self) -> f64 {
        knee::threshold(self.counts.values().copied().collect())
    }

    /// The edges with a positive count of at least `threshold`, by default the [knee](Self::knee).
    pub fn prior(&self, threshold: Option<f64>) -> Result<Prior, Error> {
        let threshold = threshold.unwrap_or_else(|| self.knee());
        mcp_core::Error::check_setting("threshold", threshold, threshold >= 0.0, "zero or more")?;
        let prior = Prior::from_edges(
            self.counts()
                .filter(|&(_, _, count)| count >= threshold && count > 0.0)
                .map(|(source, target, _)| (source, target)),
        )
        .read_as(mcp_core::Orientation::LigandToReceptor);
        if prior.edges().next().is_none() {
            return Err(Error::NoEdges {
                most: self.counts.values().copied().fold(0.0, f64::max),
                threshold,
            });
        }
        Ok(prior)
    }

    /// The counts of a random `share` of the pairs.
    pub fn with_fewer_pairs(&self, share: f64, seed: Seed) -> Result<Self, Error> {
        mcp_core::Error::check_argument(
            "share",
            share,
            share > 0.0 && share <= 1.0,
            "above 0 and at most 1",
        )?;
        let mut pairs = self.pairs.clone();
        pairs.shuffle(&mut seed.rng());
        pairs.truncate((share * pairs.len() as f64).ceil() as usize);
        Ok(Self::count_pairs(self.snapshots.clone(), pairs))
    }

    /// The table `pair_counts`: source, target, pairs, and whether `prior` allows the edge.
    pub fn table(&self, prior: &Prior) -> Table<'_> {
        let rows = self.counts().map(|(source, target, count)| {
            [source.into(), target.into(), count.into(), prior.allows(source, target).into()]
        });
        Table::from_rows("pair_counts", ["source", "target", "pairs", "allowed"], rows)
    }
}
