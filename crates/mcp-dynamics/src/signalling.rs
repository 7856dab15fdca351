//! Priors from the ligands and receptors that cells express.

use gprn_vi::Network;
use lr_prior::{RankedPair, Signalling};
use mcp_core::{Cells, ColumnChoice, LigandReceptor, Prior, Table};
use mcp_expr::{Cohort, Design, markers};

use crate::{Analysis, Error, Layout, Networks};

/// The pairs that the table lists for an edge.
const MOST_PAIRS: usize = 50;

impl Analysis<'_> {
    /// Counts the pairs whose ligand and receptor are up-regulated, at each time and over all groups.
    pub fn signalling(
        &self,
        cells: &Cells<'_>,
        layout: &Layout,
        pairs: &[LigandReceptor],
    ) -> Result<Signalling, Error> {
        let column = layout.time_column(cells.annotations())?;
        let cells = cells.clone().with_column(
            column,
            mcp_core::times::Times::read(cells.annotations(), column)?.values,
        )?;
        let mut design = Design::default().for_scoring();
        design.sample = ColumnChoice::Named(column.into());
        design.cell_type = ColumnChoice::Named(layout.series.clone());
        design.cell_types = layout.chosen.clone();
        let cohort = Cohort::new(&cells.with_monitor(self.monitor), &design)?;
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

/// The table `ranked_pairs`: for every edge, the 50 pairs whose expression follows its effect best.
pub fn ranked_pairs<'a>(signalling: &Signalling, fit: &'a Networks) -> Result<Table<'a>, Error> {
    let mut rows = Vec::new();
    for network in fit.networks() {
        for edge in network.ranked_edges() {
            let ranked = rank_pairs(signalling, network, &edge.source, &edge.target)?;
            for (rank, one) in ranked.iter().take(MOST_PAIRS).enumerate() {
                rows.push([
                    (&edge.source).into(),
                    (&edge.target).into(),
                    (rank + 1).into(),
                    one.pair.ligand.join("+").into(),
                    one.pair.receptor.join("+").into(),
                    one.both.pearson.into(),
                    one.ligand.pearson.into(),
                    one.receptor.pearson.into(),
                    network.group().unwrap_or_default().into(),
                ]);
            }
        }
    }
    let header = [
        "source",
        "target",
        "rank",
        "ligand",
        "receptor",
        "correlation",
        "ligand_correlation",
        "receptor_correlation",
        "group",
    ];
    Ok(Table::from_rows("ranked_pairs", header, rows))
}
