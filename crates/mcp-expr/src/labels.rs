//! Reads and checks the columns that a design names.

use mcp_core::{Cells, Column, Factor, Units};
use nalgebra::DMatrix;

use crate::{Design, Error};

/// The most cell types in a cohort. More than this is a column of something else.
const MOST_TYPES: usize = 200;

/// Cell types, and each cell's position among them.
pub(crate) type Types = (Vec<String>, Vec<Option<u32>>);

/// The chosen cell types, then the others. Cells of excluded samples have no type.
pub(crate) fn cell_types(cells: &Cells<'_>, design: &Design) -> Result<[Types; 2], Error> {
    let mut is_kept = vec![true; cells.len()];
    if !design.exclude_samples.is_empty() {
        let samples = cells.annotations().factor(&design.sample)?;
        let groups = samples.groups();
        for name in &design.exclude_samples {
            let position = samples
                .position(name)
                .ok_or_else(|| mcp_core::Error::unknown("sample", name, samples.levels()))?;
            groups[position].iter().for_each(|&row| is_kept[row] = false);
        }
        mcp_core::Error::check_setting(
            "the samples left out",
            &design.exclude_samples,
            is_kept.contains(&true),
            "fewer than all",
        )?;
    }
    if design.cell_type.is_empty() {
        let all = is_kept.iter().map(|is_kept| is_kept.then_some(0)).collect();
        return Ok([(vec!["all".into()], all), Types::default()]);
    }
    if design.cell_types.is_empty() {
        complete_column(
            cells,
            &design.cell_type,
            &Vec::from_iter((0..cells.len()).filter(|&row| is_kept[row])),
        )?;
    }
    let labels = cells.annotations().factor(&design.cell_type)?;
    let position = |labels: &Factor, name: &String| {
        labels
            .position(name)
            .ok_or_else(|| mcp_core::Error::unknown("cell type", name, labels.levels()))
    };
    let merged: Vec<String> = design.merge.values().flatten().cloned().collect();
    mcp_core::Error::check_unique("merged cell type", &merged)?;
    merged.iter().try_for_each(|name| position(&labels, name).map(drop))?;
    let labels = labels.relabel(|old| {
        design
            .merge
            .iter()
            .find(|(_, parts)| parts.contains(old))
            .map_or(old, |(new, _)| new)
            .clone()
    });

    let names = if design.cell_types.is_empty() { labels.levels() } else { &design.cell_types };
    mcp_core::Error::check_unique("cell type", names)?;
    mcp_core::Error::check_limit(
        &format!("cell types in column {:?}", design.cell_type),
        names.len(),
        MOST_TYPES,
    )?;
    names.iter().try_for_each(|name| position(&labels, name).map(drop))?;
    let labels =
        labels.select((0..cells.len()).map(|row| if is_kept[row] { row } else { usize::MAX }));
    let others = labels.levels().iter().filter(|name| !names.contains(name)).take(MOST_TYPES);
    // A type that only excluded samples have is no type of the cohort.
    let present = names.iter().filter(|name| labels.position(name).is_some());
    Ok([present.cloned().collect(), others.cloned().collect()].map(|names: Vec<String>| {
        let mut chosen = vec![None; labels.levels().len()];
        names
            .iter()
            .filter_map(|name| labels.position(name))
            .zip(0..)
            .for_each(|(level, index)| chosen[level] = Some(index));
        (names, labels.codes().map(|code| chosen[code?]).collect())
    }))
}

/// The `used` rows of a column, none of which may be missing.
pub(crate) fn complete_column(
    cells: &Cells<'_>,
    name: &str,
    used: &[usize],
) -> Result<Column, Error> {
    let column = cells.annotations().column(name)?;
    let mut missing = used.iter().filter(|&&row| !column.is_present(row));
    match missing.next() {
        None => Ok(column.select(used)),
        Some(&row) => Err(Error::Missing {
            column: name.into(),
            cell: cells.names()[row].clone(),
            count: 1 + missing.count(),
        }),
    }
}

pub(crate) fn units(
    cells: &Cells<'_>,
    design: &Design,
    used: &[usize],
    samples: &Factor,
    regressors: &[(String, Vec<f64>)],
) -> Result<Units, Error> {
    let members = samples.groups();
    let is_per_unit = |values: &&Vec<f64>| {
        members.iter().all(|cells| cells.iter().all(|&cell| values[cell] == values[cells[0]]))
    };
    let per_unit: Vec<_> =
        regressors.iter().map(|(_, values)| values).filter(is_per_unit).collect();
    let covariates = DMatrix::from_fn(members.len(), per_unit.len(), |unit, column| {
        per_unit[column][members[unit][0]]
    });
    let units = Units::new(samples.levels()).with_covariates(covariates)?;

    let Some(column) = design.donor_column(cells) else { return Ok(units) };
    let donors = complete_column(cells, column, used)?.to_factor().into_owned();
    for (sample, cells) in samples.levels().iter().zip(&members) {
        if let Some(&other) = cells.iter().find(|&&cell| donors.code(cell) != donors.code(cells[0]))
        {
            let [first, second] =
                [cells[0], other].map(|cell| donors.label(cell).unwrap_or_default().to_owned());
            return Err(Error::MixedDonors {
                column: column.into(),
                sample: sample.clone(),
                first,
                second,
            });
        }
    }
    Ok(units.with_donors(donors.select(members.iter().map(|cells| cells[0])))?)
}
