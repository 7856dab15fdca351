//! Sorts cells into the chosen types and their samples.

use std::collections::BTreeMap;

use mcp_core::{Cells, Factor, roles};

use crate::{Design, Error};

/// The most cell types in a cohort. More than this is a column of something else.
const MOST_TYPES: usize = 200;

/// Some cell types, and each cell's position among them.
#[derive(Default)]
pub(crate) struct Types {
    pub names: Vec<String>,
    pub of_cells: Vec<Option<u32>>,
}

impl Types {
    fn new(names: Vec<String>, labels: &Factor) -> Self {
        let mut positions = vec![None; labels.levels().len()];
        for (level, index) in names.iter().filter_map(|name| labels.position(name)).zip(0..) {
            positions[level] = Some(index);
        }
        Self { names, of_cells: labels.codes().map(|code| positions[code?]).collect() }
    }
}

/// Which cells are analysed.
pub(crate) struct Labels {
    pub chosen: Types,
    /// The other types, whose RNA can still contaminate.
    pub others: Types,
    /// The rows that have a chosen type, and their samples.
    pub used: Vec<usize>,
    pub samples: Factor,
    /// Labels that name no type or no sample, with their numbers of cells.
    pub unassigned: Vec<(String, usize)>,
}

impl Labels {
    pub fn new(cells: &Cells<'_>, design: &Design) -> Result<Self, Error> {
        let all_types = merged_types(cells, design)?;
        let samples = design.samples(cells)?;
        let is_excluded = excluded_samples(&samples, design)?;
        let is_named = |label: &str| {
            design.merge.contains_key(label) || design.cell_types.iter().any(|name| name == label)
        };
        let types = all_types.without(|label| roles::is_unassigned(label) && !is_named(label));
        let sample_labels = design
            .sample_column(cells)?
            .map(|name| cells.annotations().factor(name))
            .transpose()?;

        let mut unassigned = BTreeMap::new();
        let mut rows = Vec::with_capacity(cells.len());
        for row in 0..cells.len() {
            let doubtful = match (types.code(row), samples.code(row)) {
                (_, Some(sample)) if is_excluded[sample] => None,
                (Some(_), Some(_)) => {
                    rows.push(row);
                    continue;
                }
                (None, _) => Some(&all_types),
                (_, None) => sample_labels.as_deref(),
            };
            if let Some(labels) = doubtful {
                *unassigned.entry(labels.label(row).unwrap_or_default().to_owned()).or_insert(0) +=
                    1;
            }
            rows.push(usize::MAX);
        }
        let kept = types.select(rows);
        if kept.levels().is_empty() && !cells.is_empty() {
            let column = if types.levels().is_empty() {
                design.type_column()
            } else {
                design.sample_column(cells)?
            };
            return Err(Error::Missing {
                column: column.unwrap_or_default().into(),
                cell: cells.names()[0].clone(),
                count: cells.len(),
            });
        }

        let names = if design.cell_types.is_empty() || design.type_column().is_none() {
            types.levels()
        } else {
            &design.cell_types
        };
        mcp_core::Error::check_unique("cell type", names)?;
        mcp_core::Error::check_limit(
            &format!("cell types in column {:?}", design.type_column().unwrap_or_default()),
            names.len(),
            MOST_TYPES,
        )?;
        check_present(&types, names)?;
        let others = kept.levels().iter().filter(|name| !names.contains(name)).take(MOST_TYPES);
        // A type that only excluded samples have is no type of the cohort.
        let present = names.iter().filter(|name| kept.position(name).is_some());
        let chosen = Types::new(present.cloned().collect(), &kept);
        let used: Vec<usize> =
            (0..cells.len()).filter(|&row| chosen.of_cells[row].is_some()).collect();
        Ok(Self {
            others: Types::new(others.cloned().collect(), &kept),
            samples: samples.select(used.iter().copied()),
            unassigned: unassigned.into_iter().collect(),
            chosen,
            used,
        })
    }
}

fn check_present(types: &Factor, names: &[String]) -> Result<(), mcp_core::Error> {
    match names.iter().find(|name| types.position(name).is_none()) {
        Some(name) => Err(mcp_core::Error::unknown("cell type", name, types.levels())),
        None => Ok(()),
    }
}

fn merged_types(cells: &Cells<'_>, design: &Design) -> Result<Factor, Error> {
    let labels = design.types(cells)?;
    let merged: Vec<String> = design.merge.values().flatten().cloned().collect();
    mcp_core::Error::check_unique("merged cell type", &merged)?;
    check_present(&labels, &merged)?;
    Ok(labels.relabel(|old| {
        let merger = design.merge.iter().find(|(_, parts)| parts.contains(old));
        merger.map_or(old, |(new, _)| new).clone()
    }))
}

/// Whether each level of `samples` is excluded.
fn excluded_samples(samples: &Factor, design: &Design) -> Result<Vec<bool>, mcp_core::Error> {
    let mut is_excluded = vec![false; samples.levels().len()];
    for name in &design.exclude_samples {
        let unknown = || mcp_core::Error::unknown("sample", name, samples.levels());
        is_excluded[samples.position(name).ok_or_else(unknown)?] = true;
    }
    let leaves_some = design.exclude_samples.is_empty() || is_excluded.contains(&false);
    mcp_core::Error::check_setting(
        "the samples left out",
        &design.exclude_samples,
        leaves_some,
        "fewer than all",
    )?;
    Ok(is_excluded)
}

/// Fails unless `is_present` holds for each position in `used`.
pub(crate) fn check_complete(
    cells: &Cells<'_>,
    column: &str,
    used: &[usize],
    is_present: impl Fn(usize) -> bool,
) -> Result<(), Error> {
    let mut missing = (0..used.len()).filter(|&at| !is_present(at));
    match missing.next() {
        None => Ok(()),
        Some(at) => Err(Error::Missing {
            column: column.into(),
            cell: cells.names()[used[at]].clone(),
            count: 1 + missing.count(),
        }),
    }
}
