//! Decides how each random factor is eliminated from the likelihood.

use mcp_stats::Factor;

use crate::{Error, Model};

/// Levels allowed in all the factors that get dense columns.
const MOST_DENSE_LEVELS: usize = 2500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// Its groups are eliminated one by one, in closed form.
    Inner,
    /// The inner groups are nested in its groups, which are eliminated next.
    Outer,
    /// The outer groups are nested in its groups, through this many factors between.
    Above(usize),
    /// Its levels are this many penalised columns.
    Dense(usize),
}

/// A factor whose variance is estimated.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parameter {
    pub factor: usize,
    pub role: Role,
    pub mean_size: f64,
}

#[derive(Debug)]
pub(crate) struct Grouping {
    /// The inner factor comes first, and dense factors in the order of their columns.
    pub parameters: Vec<Parameter>,
    /// Each row's inner group.
    pub inner: Vec<usize>,
    pub inner_groups: usize,
    /// Each inner group's outer group; empty without an outer factor.
    pub outer: Vec<usize>,
    /// For each factor above the outer one, its level for each level of the factor below.
    pub above: Vec<Vec<usize>>,
    /// For each dense factor, each row's column.
    pub dense: Vec<Vec<usize>>,
    pub dense_columns: usize,
}

impl Grouping {
    pub fn new(model: &Model, inner_factor: Option<usize>) -> Result<Self, Error> {
        let rows = model.response.len();
        let factor = |index: usize| &model.factors[index].1;
        let levels = |index: usize| factor(index).levels().len();
        let mut order: Vec<usize> = (0..model.factors.len()).collect();
        order.sort_by_key(|&index| (Some(index) != inner_factor, std::cmp::Reverse(levels(index))));

        let mut grouping = Self {
            parameters: Vec::new(),
            inner: inner_factor
                .map_or(vec![0; rows], |index| factor(index).codes().flatten().collect()),
            inner_groups: inner_factor.map_or(1, levels),
            outer: Vec::new(),
            above: Vec::new(),
            dense: Vec::new(),
            dense_columns: 0,
        };
        // The coarsest factor of the chain of nested ones, from the outer factor on.
        let mut top = None;
        for index in order {
            let repeats = |known: &Parameter| {
                levels(known.factor) == levels(index)
                    && parents(factor(known.factor), factor(index)).is_some()
            };
            if levels(index) < 2 || levels(index) == rows || grouping.parameters.iter().any(repeats)
            {
                continue;
            }
            let role = match inner_factor {
                Some(inner) if inner == index => Role::Inner,
                Some(inner)
                    if grouping.outer.is_empty()
                        && let Some(outer) = parents(factor(inner), factor(index)) =>
                {
                    grouping.outer = outer;
                    top = Some(index);
                    Role::Outer
                }
                _ if let Some(above) = top.and_then(|top| parents(factor(top), factor(index))) => {
                    grouping.above.push(above);
                    top = Some(index);
                    Role::Above(grouping.above.len() - 1)
                }
                _ => {
                    grouping.dense.push(
                        factor(index)
                            .codes()
                            .flatten()
                            .map(|code| grouping.dense_columns + code)
                            .collect(),
                    );
                    grouping.dense_columns += levels(index);
                    Role::Dense(levels(index))
                }
            };
            grouping.parameters.push(Parameter {
                factor: index,
                role,
                mean_size: rows as f64 / levels(index) as f64,
            });
        }
        mcp_stats::Error::check_limit(
            "levels in crossed factors other than the largest",
            grouping.dense_columns,
            MOST_DENSE_LEVELS,
        )?;
        Ok(grouping)
    }
}

/// The level of `outer` that holds each level of `inner`, if `inner` is nested in it.
fn parents(inner: &Factor, outer: &Factor) -> Option<Vec<usize>> {
    let mut parents = vec![None; inner.levels().len()];
    for (child, parent) in inner.codes().flatten().zip(outer.codes().flatten()) {
        if *parents[child].get_or_insert(parent) != parent {
            return None;
        }
    }
    parents.into_iter().collect()
}
