//! A program's ligands and receptors.

use std::collections::{BTreeMap, HashMap};

use lr_prior::{Signals, Trend};
use mcp_core::LigandReceptor;
use mcp_expr::Cohort;

use crate::{Direction, Fit, Program, rules::SignalRules};

/// For each cell type, the genes of which it has enough RNA of its own. Empty if the values have no levels.
pub(super) fn expressed(cohort: &Cohort<'_>, rules: &SignalRules) -> BTreeMap<String, Vec<usize>> {
    let mut highest = vec![0.0f64; cohort.cells().genes().len()];
    for profile in cohort.profiles().values() {
        highest
            .iter_mut()
            .zip(&profile.shares)
            .for_each(|(highest, &share)| *highest = highest.max(share));
    }
    let mut all = BTreeMap::new();
    for cell_type in cohort.types() {
        let Some(profile) = cohort.profiles().get(cell_type.name()) else { continue };
        let mut genes = cell_type.genes().to_vec();
        genes.retain(|&gene| {
            profile.shares[gene] >= rules.least_share.max(rules.least_of_highest * highest[gene])
        });
        all.insert(cell_type.name().into(), genes);
    }
    all
}

impl Fit {
    /// The tables `ligand_receptor` and `mediators`: of the [signals](Self::signals) or, if the rules say so, of the paper's networks.
    pub fn signal_tables<'a>(
        &'a self,
        pairs: &'a [LigandReceptor],
        rules: &SignalRules,
    ) -> [mcp_core::Table<'a>; 2] {
        let programs = self.programs().iter();
        if rules.needs_expression {
            return Signals::tables(&Vec::from_iter(
                programs.map(|program| (program.name.as_str(), self.signals(program, pairs))),
            ));
        }
        let networks = programs.map(|program| {
            (
                program.name.as_str(),
                lr_prior::ProgramNetwork::new(program.members_and_genes(), pairs),
            )
        });
        lr_prior::network_tables(&Vec::from_iter(networks), &self.0.genes)
    }

    /// The pairs with an end in a program's signatures, of which the members express both ends. A gene
    /// that follows the program as another type's RNA is not expressed. Where the fit has no levels of
    /// expression, as for z-scored values, any detected gene is.
    pub fn signals<'a>(&self, program: &'a Program, pairs: &'a [LigandReceptor]) -> Signals<'a> {
        let mut types = Vec::new();
        for part in &program.parts {
            let own =
                self.0.expressed.get(&part.cell_type).or(self.0.detected.get(&part.cell_type));
            let ambient = part.all_genes.as_ref().map_or(&[][..], |all| &all.ambient);
            let own = own.into_iter().flatten().filter(|gene| ambient.binary_search(gene).is_err());
            let mut trends: HashMap<&str, Trend> =
                own.map(|&gene| (self.0.genes[gene].as_str(), Trend::Expressed)).collect();
            for gene in part.signature() {
                if let Some(trend) = trends.get_mut(gene.name.as_str()) {
                    *trend = if gene.direction == Direction::Up { Trend::Up } else { Trend::Down };
                }
            }
            types.push((part.cell_type.as_str(), trends));
        }
        Signals::new(&types, pairs)
    }
}
