//! Priors from the ligands and receptors that cells express.

use gprn_vi::Network;
use lr_prior::{RankedPair, Signalling};
use mcp_core::{Cells, ColumnChoice, LigandReceptor, Prior};
use mcp_expr::{Cohort, Design, markers};

use crate::{Analysis, Error, Layout};

impl Analysis<'_> {
    /// Counts the pairs whose ligand and receptor are up-regulated, at each time and over all groups.
    pub fn signalling(
        &self,
        cells: &Cells<'_>,
        layout: &Layout,
        pairs: &[LigandReceptor],
    ) -> Result<Signalling, Error> {
        cells.annotations().numbers(&layout.time)?;
        let mut design = Design::default().for_scoring();
        design.sample = ColumnChoice::Named(layout.time.clone());
        design.cell_type = ColumnChoice::Named(layout.series.clone());
        design.cell_types = layout.chosen.clone();
        let cohort = Cohort::new(&cells.clone().with_monitor(self.monitor), &design)?;
        let times: Vec<f64> =
            cohort.units().names().iter().flat_map(|time| time.trim().parse()).collect();
        let genes = pairs.iter().flat_map(LigandReceptor::genes).collect();
        Ok(Signalling::new(
            markers::snapshots(&cohort, &times, &genes, self.rules.gene_fdr)?,
            pairs,
        )?)
    }

    /// The edges with enough pairs.
    pub fn prior(&self, signalling: &Signalling) -> Result<Prior, Error> {
        Ok(signalling.prior(self.rules.threshold)?)
    }
}

/// Ranks ligand-receptor pairs by how their expression follows an edge's fitted effect.
pub fn rank_pairs<'s>(
    signalling: &'s Signalling,
    network: &Network,
    source: &str,
    target: &str,
) -> Result<Vec<RankedPair<'s>>, Error> {
    let effect = network.effect_at(source, target, &signalling.times())?;
    Ok(signalling.rank_pairs(source, target, &effect.mean)?)
}
