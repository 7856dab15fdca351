//! What a fit's programs are made of, and what is left without them.

use std::collections::{BTreeMap, HashSet};

use mcp_core::{Cells, GeneSet, SignedGenes, linalg::Basis};
use mcp_expr::{Enrichment, enrichment};
use nalgebra::DMatrix;

use crate::{Direction, Error, Fit, Program};

impl Program {
    /// Each signature gene and direction, with the cell types that have it. A gene of one type is
    /// specific to it; the rest are shared.
    pub fn sharing(&self) -> BTreeMap<(&str, Direction), Vec<&str>> {
        let mut sharing = BTreeMap::<_, Vec<_>>::new();
        for part in &self.parts {
            part.signature().for_each(|gene| {
                sharing
                    .entry((gene.name.as_str(), gene.direction))
                    .or_default()
                    .push(part.cell_type.as_str())
            });
        }
        sharing
    }

    /// Each member's name with each gene of its signature.
    pub fn members_and_genes(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.parts.iter().flat_map(|part| {
            part.tested
                .iter()
                .filter(|gene| gene.in_signature)
                .map(|gene| (part.cell_type.as_str(), gene.name.as_str()))
        })
    }

    /// The signature in one cell type or, for bulk data, in all of them together, as
    /// [`overall_expression`](mcp_expr::overall_expression) takes it.
    pub fn signed_genes(&self, cell_type: Option<&str>) -> Result<SignedGenes, mcp_core::Error> {
        cell_type.map(|name| self.part(name)).transpose()?;
        let sharing = self.sharing();
        let side = |direction| {
            let wanted = sharing.iter().filter(|((_, own), types)| {
                *own == direction && cell_type.is_none_or(|name| types.contains(&name))
            });
            wanted.map(|((gene, _), _)| (*gene).to_owned()).collect()
        };
        Ok(SignedGenes { up: side(Direction::Up), down: side(Direction::Down) })
    }
}

impl Fit {
    /// Tests one direction of a program's signature against gene sets, in one cell type or in all
    /// together. The universe is the genes detected in those types.
    pub fn enrichment<'s>(
        &self,
        program: &str,
        cell_type: Option<&str>,
        direction: Direction,
        sets: &'s [GeneSet],
    ) -> Result<Vec<Enrichment<'s>>, Error> {
        let program = self.program(program)?;
        let signed = program.signed_genes(cell_type)?;
        let types = program
            .parts
            .iter()
            .map(|part| &part.cell_type)
            .filter(|name| cell_type.is_none_or(|wanted| wanted == *name));
        let universe: HashSet<&str> = types
            .filter_map(|name| self.0.detected.get(name))
            .flatten()
            .map(|&gene| self.0.genes[gene].as_str())
            .collect();
        let genes = if direction == Direction::Up { &signed.up } else { &signed.down };
        mcp_core::Error::check_shared_genes(
            "the gene sets",
            sets.iter().flat_map(|set| &set.genes),
            &self.0.genes,
        )?;
        Ok(enrichment(&genes.iter().map(String::as_str).collect(), &universe, sets))
    }

    /// The normalised expression of some genes in one cell type, with the programs' scores regressed
    /// out: what the cells do that their environment does not explain. Genes keep their means.
    ///
    /// The result is dense, the type's cells in input order x `genes`, so ask for the genes needed.
    pub fn residual_expression(
        &self,
        cells: &Cells<'_>,
        cell_type: &str,
        genes: &[&str],
    ) -> Result<DMatrix<f64>, Error> {
        let (scores, cohort) =
            (self.apply(cells)?, self.cohort_for(cells, &self.design_for(cells)?)?);
        let own = &cohort.types()[cohort.position(cell_type)?];
        mcp_core::Error::check_limit(
            "cells x genes asked for",
            own.rows().len().saturating_mul(genes.len()),
            1 << 30,
        )?;
        let position = |name: &&str| {
            cells
                .genes()
                .iter()
                .position(|known| known == name)
                .ok_or_else(|| mcp_core::Error::unknown("gene", name, cells.genes()))
        };
        let columns = genes.iter().map(position).collect::<Result<Vec<_>, _>>()?;
        let mut basis = Basis::intercept(own.rows().len());
        for program in self.programs() {
            let values = scores
                .program(&program.name)?
                .iter()
                .enumerate()
                .filter(|&(cell, _)| scores.cell_types().label(cell) == Some(cell_type));
            basis
                .push(values.map(|(_, &score)| if score.is_nan() { 0.0 } else { score }).collect());
        }
        let mut residuals = cohort.map_panels(&[(own, &columns)], |_, panel| {
            let mut values = DMatrix::zeros(panel.cells(), panel.genes());
            for (slot, mut column) in values.column_iter_mut().enumerate() {
                panel.gene(slot).for_each(|entry| column[entry.cell as usize] = entry.value.into());
                let mean = column.mean();
                basis.remove_from(column.as_mut_slice());
                column.add_scalar_mut(mean);
            }
            Ok::<_, Error>(values)
        })?;
        Ok(residuals.swap_remove(0))
    }
}
