//! A fit's programs beside gene sets, subtypes, lists of genes, and another fit's programs.

use std::collections::{BTreeMap, HashMap, HashSet};

use mcp_core::{Cells, GeneSet, SignedGenes, Table, stats};
use mcp_expr::{Enrichment, RankedEnrichment};

use crate::{Direction, Error, Fit, Part, Program, Scores};

/// A program, and the most like it of another fit's.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Counterpart {
    /// The program.
    pub program: String,
    /// The other fit's.
    pub other: String,
    /// The correlation of their genes' statistics, over the members and genes that both have. It is
    /// negative if one is the other upside down.
    pub correlation: f64,
}

/// How well a program follows the score of given genes in one member.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Likeness {
    /// The cell type.
    pub cell_type: String,
    /// The correlation over its cells.
    pub in_cells: f64,
    /// The correlation of the means over samples or niches.
    pub in_units: f64,
}

impl Fit {
    /// Each gene's signed statistic in a member: its test's or, where not all genes were tested, its correlation.
    fn statistics_in<'a>(&'a self, part: &'a Part) -> HashMap<&'a str, f64> {
        let name = |gene: usize| self.0.genes[gene].as_str();
        if let Some(tested) = &part.all_genes {
            return tested.statistics().map(|(gene, value)| (name(gene), value)).collect();
        }
        let detected = self.0.detected.get(&part.cell_type).into_iter().flatten();
        let tested = part.tested.iter().map(|gene| (gene.name.as_str(), gene.correlation));
        detected.map(|&gene| (name(gene), 0.0)).chain(tested).collect()
    }

    /// The same for every member.
    fn statistics<'a>(&'a self, program: &'a Program) -> BTreeMap<(&'a str, &'a str), f64> {
        let of_part = |part: &'a Part| {
            self.statistics_in(part)
                .into_iter()
                .map(|(gene, value)| ((part.cell_type.as_str(), gene), value))
        };
        program.parts.iter().flat_map(of_part).collect()
    }

    /// Tests where gene sets lie in the ranking of all genes, in one member or in all together. It needs no
    /// signature, so it can name a program with few genes. Ambient genes are left out.
    pub fn ranked_enrichment<'s>(
        &self,
        program: &str,
        cell_type: Option<&str>,
        sets: &'s [GeneSet],
    ) -> Result<Vec<RankedEnrichment<'s>>, Error> {
        let program = self.program(program)?;
        cell_type.map(|name| program.part(name)).transpose()?;
        // Ranks do not depend on the order of the genes.
        let mut sums = HashMap::<&str, (f64, f64)>::new();
        for part in
            program.parts.iter().filter(|part| cell_type.is_none_or(|name| name == part.cell_type))
        {
            for (gene, statistic) in self.statistics_in(part) {
                let (sum, count) = sums.entry(gene).or_default();
                *sum += statistic;
                *count += 1.0;
            }
        }
        let ranking: Vec<(&str, f64)> =
            sums.into_iter().map(|(gene, (sum, count))| (gene, sum / count.sqrt())).collect();
        Ok(mcp_expr::ranked_enrichment(&ranking, sets))
    }

    /// The gene set that names a program: the most enriched in its rising genes or else in its ranking, with
    /// whether it rises and its adjusted p-value. `None` if none is significant at 5%.
    pub fn best_set<'s>(
        &self,
        program: &str,
        sets: &'s [GeneSet],
    ) -> Option<(&'s str, Direction, f64)> {
        if sets.is_empty() {
            return None;
        }
        let by_overlap = self.enrichment(program, None, Direction::Up, sets).ok()?;
        if let Some(best) = by_overlap.first().filter(|best| best.q_value <= 0.05) {
            return Some((best.set, Direction::Up, best.q_value));
        }
        let by_rank = self.ranked_enrichment(program, None, sets).ok()?;
        by_rank
            .first()
            .filter(|best| best.q_value <= 0.05)
            .map(|best| (best.set, Direction::of(best.auroc - 0.5), best.q_value))
    }

    /// The table `ranked_enrichment`. An empty type is all members together.
    pub fn ranked_enrichment_table<'a>(&'a self, sets: &'a [GeneSet]) -> Result<Table<'a>, Error> {
        let mut rows = Vec::new();
        for program in self.programs() {
            for cell_type in std::iter::once(None)
                .chain(program.parts.iter().map(|part| Some(part.cell_type.as_str())))
            {
                for RankedEnrichment { set, size, auroc, p_value, q_value, .. } in
                    self.ranked_enrichment(&program.name, cell_type, sets)?
                {
                    let own = cell_type.unwrap_or_default();
                    rows.push([
                        (&program.name).into(),
                        own.into(),
                        set.into(),
                        auroc.into(),
                        p_value.into(),
                        q_value.into(),
                        size.into(),
                    ]);
                }
            }
        }
        Ok(Table::from_rows(
            "ranked_enrichment",
            ["program", "cell_type", "set", "auroc", "p_value", "q_value", "size"],
            rows,
        ))
    }

    /// Pairs this fit's programs with another's, the most alike first and each at most once. Cell types and genes match by name.
    pub fn counterparts(&self, other: &Self) -> Vec<Counterpart> {
        let theirs: Vec<_> = other
            .programs()
            .iter()
            .map(|program| (&program.name, other.statistics(program)))
            .collect();
        let mut all = Vec::new();
        for program in self.programs() {
            let own = self.statistics(program);
            for (name, statistics) in &theirs {
                let (first, second): (Vec<f64>, Vec<f64>) = own
                    .iter()
                    .filter_map(|(key, value)| Some((value, statistics.get(key)?)))
                    .unzip();
                all.push(Counterpart {
                    program: program.name.clone(),
                    other: (*name).clone(),
                    correlation: stats::pearson(&first, &second),
                });
            }
        }
        all.retain(|pair| !pair.correlation.is_nan());
        all.sort_by(|a, b| b.correlation.abs().total_cmp(&a.correlation.abs()));
        let mut matched: Vec<Counterpart> = Vec::new();
        for pair in all {
            if matched
                .iter()
                .all(|known| known.program != pair.program && known.other != pair.other)
            {
                matched.push(pair);
            }
        }
        matched
    }

    /// A program against the [Overall Expression](mcp_expr::overall_expression) of given genes, in each member.
    /// `scores` are those of `cells`.
    pub fn likeness(
        &self,
        scores: &Scores,
        cells: &Cells<'_>,
        program: &str,
        genes: &SignedGenes,
    ) -> Result<Vec<Likeness>, Error> {
        scores.check_cells(cells, self.design())?;
        let cohort = self.cohort_for(cells, &self.design_for(cells)?)?;
        let own = scores.program(program)?;
        let mut all = Vec::new();
        for part in &self.program(program)?.parts {
            let Some(code) = scores.cell_types().position(&part.cell_type) else { continue };
            let rows = cohort.types()[cohort.position(&part.cell_type)?].rows();
            let overall = mcp_expr::overall_expression(&cohort, &part.cell_type, genes)?.scores;
            let at_row = |(cell, row)| {
                rows.binary_search(row)
                    .ok()
                    .filter(|_| scores.cell_types().code(cell) == Some(code))
            };
            let given: Vec<f64> = scores
                .rows()
                .iter()
                .enumerate()
                .map(at_row)
                .map(|at| at.map_or(f64::NAN, |at| overall[at]))
                .collect();
            all.push(Likeness {
                cell_type: part.cell_type.clone(),
                in_cells: correlation(own, &given),
                in_units: correlation(
                    &scores.means_by_unit(own, &part.cell_type)?,
                    &scores.means_by_unit(&given, &part.cell_type)?,
                ),
            });
        }
        Ok(all)
    }

    /// How many of some genes of a cell type, such as the differentially expressed ones, are in the signature
    /// of any program. The result's `overlap` over its `size` is their multicellular share.
    pub fn multicellular<'s>(
        &self,
        cell_type: &str,
        genes: &'s GeneSet,
    ) -> Result<Option<Enrichment<'s>>, Error> {
        let detected = self.0.detected.get(cell_type).ok_or_else(|| {
            mcp_core::Error::unknown("cell type", cell_type, self.0.detected.keys())
        })?;
        let universe: HashSet<&str> =
            detected.iter().map(|&gene| self.0.genes[gene].as_str()).collect();
        let parts = self.programs().iter().flat_map(|program| program.part(cell_type));
        let signatures =
            parts.flat_map(|part| part.signature()).map(|gene| gene.name.as_str()).collect();
        Ok(mcp_expr::enrichment(&signatures, &universe, std::slice::from_ref(genes)).pop())
    }

    /// The table `subtypes`: in each member, each label's share of the quarter of the cells with the lowest
    /// scores, and of that with the highest. `scores` are those of `cells`.
    pub fn subtype_table(
        &self,
        scores: &Scores,
        cells: &Cells<'_>,
        column: &str,
    ) -> Result<Table<'static>, Error> {
        scores.check_cells(cells, self.design())?;
        let labels = cells.annotations().factor(column)?.select(scores.rows().iter().copied());
        let groups = scores.cell_types().groups();
        let mut rows = Vec::new();
        for program in scores.programs() {
            let values = scores.program(program)?;
            for (cell_type, own) in scores.cell_types().levels().iter().zip(&groups) {
                let mut own: Vec<usize> =
                    own.iter().copied().filter(|&cell| !values[cell].is_nan()).collect();
                own.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
                let quarter = own.len() / 4;
                let mut shares = BTreeMap::<&str, [f64; 2]>::new();
                for (end, cells) in
                    [&own[..quarter], &own[own.len() - quarter..]].into_iter().enumerate()
                {
                    for label in cells.iter().filter_map(|&cell| labels.label(cell)) {
                        shares.entry(label).or_default()[end] += 1.0 / quarter as f64;
                    }
                }
                for (label, [low, high]) in shares {
                    rows.push([
                        program.clone().into(),
                        cell_type.clone().into(),
                        label.to_owned().into(),
                        low.into(),
                        high.into(),
                    ]);
                }
            }
        }
        Ok(Table::from_rows(
            "subtypes",
            ["program", "cell_type", "subtype", "share_of_low", "share_of_high"],
            rows,
        ))
    }
}

/// Pearson's correlation over the places where both have a value.
fn correlation(first: &[f64], second: &[f64]) -> f64 {
    let (first, second): (Vec<f64>, Vec<f64>) =
        first.iter().zip(second).filter(|(a, b)| !(*a + *b).is_nan()).unzip();
    stats::pearson(&first, &second)
}
