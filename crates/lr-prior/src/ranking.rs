//! The pairs whose expression follows an edge's fitted effect.

use std::collections::HashMap;

use mcp_core::{GeneState, LigandReceptor, Snapshot, stats};

use crate::{Error, Signalling};

/// The fewest times from which to judge an association.
const FEWEST_TIMES: usize = 3;

/// How two series go together. A correlation with a constant series is NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Association {
    /// Pearson's correlation.
    pub pearson: f64,
    /// Spearman's correlation.
    pub spearman: f64,
    /// Mutual information in nats, between bins of equal frequency: the cube root of the number of
    /// times, rounded up.
    pub mutual_information: f64,
}

impl Association {
    fn of(a: &[f64], b: &[f64]) -> Self {
        let (ranks, count) = ([a, b].map(stats::ranks), a.len() as f64);
        let bins = (count.cbrt() - 1e-9).ceil() as usize;
        let bin = |rank: f64| ((rank - 0.5) / count * bins as f64) as usize;
        let (mut joint, mut rows, mut columns) =
            (vec![0.0; bins * bins], vec![0.0; bins], vec![0.0; bins]);
        for (row, column) in ranks[0].iter().zip(&ranks[1]).map(|(&a, &b)| (bin(a), bin(b))) {
            for tally in [&mut joint[row * bins + column], &mut rows[row], &mut columns[column]] {
                *tally += count.recip();
            }
        }
        let entropy = |shares: &[f64]| {
            -shares
                .iter()
                .filter(|&&share| share > 0.0)
                .map(|share| share * share.ln())
                .sum::<f64>()
        };
        let mutual_information = (entropy(&rows) + entropy(&columns) - entropy(&joint)).max(0.0);
        Self {
            pearson: stats::pearson(a, b),
            spearman: stats::pearson(&ranks[0], &ranks[1]),
            mutual_information,
        }
    }
}

/// A pair's expression against an effect. A complex is expressed as its lowest subunit is.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RankedPair<'a> {
    /// The pair.
    pub pair: &'a LigandReceptor,
    /// The ligand in the source.
    pub ligand: Association,
    /// The receptor in the target.
    pub receptor: Association,
    /// The geometric mean of the two.
    pub both: Association,
}

impl Signalling {
    /// The snapshots' times, in their order.
    pub fn times(&self) -> Vec<f64> {
        self.snapshots.iter().map(|snapshot| snapshot.time).collect()
    }

    /// Each time at which a cell type is present, rising, with its mean expression of a gene or a complex.
    pub fn expression(&self, cell_type: &str, subunits: &[String]) -> Vec<[f64; 2]> {
        let at = |snapshot: &Snapshot| {
            Some([snapshot.time, lowest(snapshot.cell_types.get(cell_type)?, subunits)])
        };
        let mut points: Vec<_> = self.snapshots.iter().filter_map(at).collect();
        points.sort_by(|a, b| a[0].total_cmp(&b[0]));
        points
    }

    /// Ranks the pairs that an edge's two types express, by the magnitude of the Pearson
    /// correlation of [`both`](RankedPair::both) with `effect`, which has a value for each of the
    /// [`times`](Self::times). It is empty if the types share fewer than three times.
    pub fn rank_pairs(
        &self,
        source: &str,
        target: &str,
        effect: &[f64],
    ) -> Result<Vec<RankedPair<'_>>, Error> {
        mcp_core::Error::check_length("the effect", effect.len(), self.snapshots.len())?;
        if let Some(name) = [source, target]
            .into_iter()
            .find(|name| !self.cell_types.iter().any(|known| known == name))
        {
            return Err(mcp_core::Error::unknown("cell type", name, &self.cell_types).into());
        }
        let shared = self.snapshots.iter().zip(effect).filter_map(|(at, &effect)| {
            Some(([at.cell_types.get(source)?, at.cell_types.get(target)?], effect))
        });
        let (states, effect): (Vec<_>, Vec<f64>) = shared.unzip();
        let expression = |side: usize, subunits: &[String]| -> Vec<f64> {
            states.iter().map(|sides| lowest(sides[side], subunits)).collect()
        };
        let ranked = self.pairs.iter().filter(|_| effect.len() >= FEWEST_TIMES).map(|pair| {
            let (ligand, receptor) = (expression(0, &pair.ligand), expression(1, &pair.receptor));
            let both: Vec<f64> =
                ligand.iter().zip(&receptor).map(|(a, b)| (a * b).sqrt()).collect();
            let [ligand, receptor, both] =
                [ligand, receptor, both].map(|series| Association::of(&series, &effect));
            RankedPair { pair, ligand, receptor, both }
        });
        let mut ranked: Vec<_> = ranked.filter(|ranked| !ranked.both.pearson.is_nan()).collect();
        ranked.sort_by(|a, b| b.both.pearson.abs().total_cmp(&a.both.pearson.abs()));
        Ok(ranked)
    }
}

fn lowest(genes: &HashMap<String, GeneState>, subunits: &[String]) -> f64 {
    subunits
        .iter()
        .map(|gene| genes.get(gene).map_or(0.0, |state| state.mean))
        .fold(f64::INFINITY, f64::min)
        .max(0.0)
}
