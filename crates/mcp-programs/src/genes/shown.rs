//! The means of a program's best genes, which a fit keeps for its heat map.

use mcp_core::stats;
use mcp_pmd::Component;

use crate::{Direction, Gene, Views};

/// The first genes of each signature whose means a fit keeps, and the fewest of each direction.
pub(crate) const SHOWN_GENES: usize = 10;
const OF_EACH_DIRECTION: usize = 3;
/// Niches are too many to show, so they are put in this many groups by their score.
const NICHE_GROUPS: usize = 20;

/// The samples, or groups of niches, from a component's lowest score to its highest.
pub(crate) fn ordered_groups(views: &Views<'_>, component: &Component) -> Vec<Vec<usize>> {
    let all = views.cohort.units().names();
    let scores = (0..views.units().len()).filter_map(|unit| {
        let weights =
            component.members.iter().map(|&view| views.types()[view].view.weights()[unit].sqrt());
        let sum: f64 = component.members.iter().map(|&view| component.variates[(unit, view)]).sum();
        let in_all = if all.len() == views.units().len() {
            unit
        } else {
            all.binary_search(&views.units().names()[unit]).ok()?
        };
        Some((in_all, sum / weights.sum::<f64>())).filter(|(_, score)| score.is_finite())
    });
    let (units, scores): (Vec<usize>, Vec<f64>) = scores.unzip();
    let order: Vec<usize> = stats::order(&scores).into_iter().map(|at| units[at]).collect();
    let groups =
        if views.dependence.has_niches() { NICHE_GROUPS.min(order.len()) } else { order.len() };
    (0..groups)
        .map(|group| {
            order[group * order.len() / groups..(group + 1) * order.len() / groups].to_vec()
        })
        .collect()
}

/// A gene's mean in each group of units, as z-scores over the groups that have its cell type.
pub(crate) fn group_z_scores(unit_means: &[f64], groups: &[Vec<usize>]) -> Vec<f64> {
    let present = |values: &mut dyn Iterator<Item = f64>| {
        Vec::from_iter(values.filter(|value| !value.is_nan()))
    };
    let means: Vec<f64> = groups
        .iter()
        .map(|units| stats::mean(&present(&mut units.iter().map(|&unit| unit_means[unit]))))
        .collect();
    let (centre, sd) = stats::mean_and_sd(&present(&mut means.iter().copied()));
    means.iter().map(|mean| (mean - centre) / sd).collect()
}

/// A test of whether each gene of a signature, best first, is one whose means are kept.
pub(crate) fn is_shown() -> impl FnMut(&Gene) -> bool {
    let mut seen = [0; 2];
    move |gene| {
        let side = usize::from(gene.direction == Direction::Up);
        seen[side] += 1;
        seen[0] + seen[1] <= SHOWN_GENES || seen[side] <= OF_EACH_DIRECTION
    }
}
