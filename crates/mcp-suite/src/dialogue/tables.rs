//! A fit's annotations as tables.

use lr_prior::ProgramNetwork;
use mcp_core::{GeneSet, LigandReceptor, Table};

use super::{Association, Direction, Error, Fit, Program};

/// The table `phenotype`, from [`Fit::associations`]. An empty `cell_type` is all members together.
pub(super) fn phenotype(associations: &[Association]) -> Table<'_> {
    let mut rows = Vec::new();
    for Association { program, cell_type, cells, test, effects, reference, .. } in associations {
        let terms = effects.iter().map(|(term, effect)| (term.as_str(), *effect));
        for (term, effect) in terms.chain(effects.is_empty().then_some(("", f64::NAN))) {
            let [f, df, p_value] = test
                .map_or([f64::NAN; 3], |test| [test.f, test.denominator_df, test.p_value])
                .map(Into::into);
            let cell_type = cell_type.as_deref().unwrap_or_default();
            rows.push([
                program.into(),
                cell_type.into(),
                p_value,
                f,
                df,
                (*cells).into(),
                term.into(),
                effect.into(),
                reference.as_deref().unwrap_or_default().into(),
            ]);
        }
    }
    Table::from_rows(
        "phenotype",
        ["program", "cell_type", "p_value", "f", "df", "cells", "term", "effect", "reference"],
        rows,
    )
}

/// The table `enrichment`: the sets that overlap each signature. An empty `cell_type` is all members together.
pub(super) fn enrichment<'a>(fit: &'a Fit, sets: &'a [GeneSet]) -> Result<Table<'a>, Error> {
    let mut rows = Vec::new();
    for program in fit.programs().iter().filter(|_| !sets.is_empty()) {
        let types = [None]
            .into_iter()
            .chain(program.parts.iter().map(|part| Some(part.cell_type.as_str())));
        for (cell_type, direction) in types.flat_map(|cell_type| {
            [Direction::Up, Direction::Down].map(|direction| (cell_type, direction))
        }) {
            rows.extend(
                fit.enrichment(&program.name, cell_type, direction, sets)?
                    .into_iter()
                    .filter(|found| !found.overlap.is_empty())
                    .map(|found| {
                        let (cell_type, genes) =
                            (cell_type.unwrap_or_default().into(), found.overlap.join(" ").into());
                        [
                            (&program.name).into(),
                            cell_type,
                            direction.to_string().into(),
                            found.set.into(),
                            found.p_value.into(),
                            found.q_value.into(),
                            found.size.into(),
                            genes,
                        ]
                    }),
            );
        }
    }
    Ok(Table::from_rows(
        "enrichment",
        ["program", "cell_type", "direction", "set", "p_value", "q_value", "size", "genes"],
        rows,
    ))
}

/// A program's ligand-receptor network.
pub fn network<'a>(program: &'a Program, pairs: &'a [LigandReceptor]) -> ProgramNetwork<'a> {
    ProgramNetwork::new(
        program.parts.iter().flat_map(|part| {
            part.signature().map(|gene| (part.cell_type.as_str(), gene.name.as_str()))
        }),
        pairs,
    )
}

/// The tables `ligand_receptor` and `mediators`.
pub(super) fn signalling<'a>(
    fit: &'a Fit,
    pairs: &'a [LigandReceptor],
    genes: &[String],
) -> [Table<'a>; 2] {
    let measured = std::collections::HashSet::<&str>::from_iter(genes.iter().map(String::as_str));
    let (mut links, mut mediators) = (Vec::new(), Vec::new());
    for program in fit.programs() {
        let (name, network) = (|| (&program.name).into(), network(program, pairs));
        links.extend(network.links.iter().map(|link| {
            [
                name(),
                link.ligand.into(),
                link.receptor.into(),
                link.sources.join("; ").into(),
                link.targets.join("; ").into(),
            ]
        }));
        mediators.extend(network.mediators.iter().map(|node| {
            [
                name(),
                node.gene.into(),
                node.paths.into(),
                node.cell_types.join("; ").into(),
                node.is_in_program.into(),
                measured.contains(node.gene).into(),
            ]
        }));
    }
    [
        Table::from_rows(
            "ligand_receptor",
            ["program", "ligand", "receptor", "ligand_in", "receptor_in"],
            links,
        ),
        Table::from_rows(
            "mediators",
            ["program", "gene", "paths", "cell_types", "in_program", "measured"],
            mediators,
        ),
    ]
}
