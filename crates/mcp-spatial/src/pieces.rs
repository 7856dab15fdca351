//! The separate pieces of tissue on one slide.

use std::collections::BTreeMap;

use mcp_core::stats;

use crate::{Neighbours, Point};

/// Tissue is traced on a grid of this many times the spacing of niches. A gap of two squares parts two pieces.
const SQUARE: f64 = 4.0;
/// Fewer niches than this are stragglers, and go with the largest piece.
const FEWEST: usize = 10;

/// The piece of each of a slide's niches, numbered from the largest down.
pub(crate) fn pieces(centres: &[Point]) -> Vec<usize> {
    let index = Neighbours::of_usable(centres.iter().copied().enumerate());
    let sampled = centres.iter().step_by(centres.len() / 500 + 1);
    let mut gaps: Vec<f64> = sampled
        .filter_map(|&centre| {
            Some(index.by_distance(centre).take(50).find(|&(_, gap)| gap > 0.0)?.1)
        })
        .collect();
    let side = SQUARE * stats::quantile(&mut gaps, 0.5);
    let mut squares = BTreeMap::<[i64; 3], Vec<usize>>::new();
    for (niche, centre) in centres.iter().enumerate() {
        squares.entry(centre.map(|value| (value / side).floor() as i64)).or_default().push(niche);
    }

    let mut all: Vec<Vec<usize>> = Vec::new();
    while let Some((first, mut niches)) = squares.pop_first() {
        let mut open = vec![first];
        while let Some(square) = open.pop() {
            for step in 0..27 {
                let moves = [step % 3 - 1, step / 3 % 3 - 1, step / 9 - 1];
                let next = [0, 1, 2].map(|axis| square[axis].saturating_add(moves[axis]));
                if let Some(more) = squares.remove(&next) {
                    niches.extend(more);
                    open.push(next);
                }
            }
        }
        all.push(niches);
    }
    all.sort_by_key(|niches| std::cmp::Reverse(niches.len()));
    let mut numbers = vec![0; centres.len()];
    for (number, niches) in all.iter().enumerate().take_while(|(_, niches)| niches.len() >= FEWEST)
    {
        for &niche in niches {
            numbers[niche] = number;
        }
    }
    numbers
}
