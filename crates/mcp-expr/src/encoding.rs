//! What values that are not whole numbers stand for, from a sample of one type's cells.

use std::f64::consts::{E, LN_2};

use mcp_core::{Cells, Error, stats};
use serde::{Deserialize, Serialize};

/// The sample has at most this many cells, from this many consecutive rows.
const MOST_CELLS: usize = 1000;
const MOST_ROWS: usize = 8192;
/// Undoing the right logarithm gives totals whose quartiles differ by less than this share.
const EQUAL_TOTALS: f64 = 0.05;
/// Two sets of logarithms with one base are the same if their totals differ by less than this factor.
const SAME_TOTAL: f64 = 1.1;
/// Values of an unknown kind are taken to be alike if their sizes differ by less than this factor.
const ALIKE_SIZE: f64 = 3.0;

/// log(1 + x), after each cell was scaled to one total.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Logs {
    /// The base of the logarithm.
    pub base: f64,
    /// The total.
    pub total: f64,
}

/// What normalised values are, so that a fit can be applied to others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Encoding {
    /// Their logarithm, if it is recognised.
    pub logs: Option<Logs>,
    /// Whether they can be negative.
    pub is_signed: bool,
    /// Their size: the log of their root mean square if they are signed, else the log of a
    /// typical cell's sum of exp(x) - 1.
    pub size: f64,
}

/// Takes normalised values to another [`Encoding`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conversion(Option<[Logs; 2]>);

impl Conversion {
    /// Leaves values as they are.
    pub const NONE: Self = Self(None);

    /// One value, converted. Zero stays zero.
    pub fn apply(&self, value: f64) -> f64 {
        let Some([from, to]) = self.0 else { return value };
        ((value * from.base.ln()).exp_m1() * to.total / from.total).ln_1p() / to.base.ln()
    }
}

impl Encoding {
    /// That of counts and linear values, once a cohort has normalised them.
    pub fn normalised() -> Self {
        Self { logs: Some(Logs { base: E, total: 1e4 }), is_signed: false, size: 1e4f64.ln() }
    }

    /// How to take such values to `other`; `None` if they differ and that is not known.
    pub fn conversion_to(&self, other: &Self) -> Option<Conversion> {
        if let (Some(from), Some(to)) = (self.logs, other.logs) {
            let is_same =
                from.base == to.base && (from.total / to.total).ln().abs() < SAME_TOTAL.ln();
            return Some(Conversion((!is_same).then_some([from, to])));
        }
        let is_alike =
            self.is_signed == other.is_signed && (self.size - other.size).abs() < ALIKE_SIZE.ln();
        is_alike.then_some(Conversion::NONE)
    }
}

impl std::fmt::Display for Encoding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.logs {
            Some(Logs { base, total }) if base == E => {
                write!(f, "natural logs of counts per {total:.0}")
            }
            Some(Logs { base, total }) => write!(f, "log{base} of counts per {total:.0}"),
            None if self.is_signed => {
                write!(f, "signed values of typical size {:.2}", self.size.exp())
            }
            None => write!(
                f,
                "values whose exponentials sum to about {:.1e} in a cell",
                self.size.exp()
            ),
        }
    }
}

/// The genes and values of some cells of the commonest type.
pub(crate) struct Sample {
    cells: Vec<Vec<(usize, f64)>>,
    genes: usize,
}

impl Sample {
    pub fn read(cells: &Cells<'_>, type_of: &[Option<u32>]) -> Result<Self, Error> {
        let mut sizes = std::collections::BTreeMap::new();
        for &cell_type in type_of.iter().flatten() {
            *sizes.entry(cell_type).or_insert(0) += 1;
        }
        let commonest =
            sizes.into_iter().max_by_key(|&(_, size)| size).map(|(cell_type, _)| cell_type);
        let first = type_of.iter().position(|&own| own == commonest).unwrap_or(0);
        let window = first..type_of.len().min(first + MOST_ROWS);
        let rows: Vec<usize> =
            window.filter(|&row| type_of[row] == commonest).take(MOST_CELLS).collect();
        let mut sample = vec![Vec::new(); rows.len()];
        cells.expression().block(first..rows.last().map_or(first, |last| last + 1))?.for_each(
            |row| rows.binary_search(&row).ok(),
            |cell, gene, value| sample[cell].push((gene, value.into())),
        );
        sample.retain(|cell| !cell.is_empty());
        Ok(Self { cells: sample, genes: cells.genes().len() })
    }

    fn totals(&self, term: impl Fn(usize, f64) -> f64) -> Vec<f64> {
        self.cells
            .iter()
            .map(|cell| cell.iter().map(|&(gene, value)| term(gene, value)).sum())
            .collect()
    }

    /// The encoding of the values, if they are used as given.
    pub fn encoding(&self, is_signed: bool) -> Encoding {
        let finite = |size: f64| if size.is_finite() { size } else { 0.0 };
        if is_signed {
            let squares = stats::mean(&self.totals(|_, value| value * value)) / self.genes as f64;
            return Encoding { logs: None, is_signed, size: finite(squares.ln() / 2.0) };
        }
        let (mut logs, mut least_spread, mut size) = (None, EQUAL_TOTALS, 0.0);
        for base in [E, 2.0, 10.0] {
            let mut totals = self.totals(|_, value| (value * base.ln()).min(600.0).exp_m1());
            let [low, total, high] =
                [0.25, 0.5, 0.75].map(|share| stats::quantile(&mut totals, share));
            if (high - low) / total < least_spread {
                (logs, least_spread) = (Some(Logs { base, total }), (high - low) / total);
            }
            if base == E {
                size = finite(total.ln());
            }
        }
        Encoding { logs, is_signed, size }
    }

    /// Whether most genes rise with the sum of the others, as they do with depth or staining. If
    /// not, a cell's mean value follows its largest program, and is no measure of its quality.
    pub fn has_general_factor(&self) -> bool {
        /// The share of the genes that may fail to rise with the others. By chance, half do.
        const EXCEPTIONS: f64 = 0.25;
        const MOST_GENES: usize = 500;
        let step = self.genes.div_ceil(MOST_GENES).max(1);
        let mut columns = vec![vec![0.0; self.cells.len()]; self.genes.div_ceil(step)];
        for (cell, values) in self.cells.iter().enumerate() {
            for &(gene, value) in values.iter().filter(|(gene, _)| gene % step == 0) {
                columns[gene / step][cell] = value;
            }
        }
        let totals = self.totals(|_, value| value);
        let with_others = |own: &Vec<f64>| {
            let others: Vec<f64> = totals.iter().zip(own).map(|(total, own)| total - own).collect();
            stats::pearson(own, &others)
        };
        let mut correlations: Vec<f64> =
            columns.iter().map(with_others).filter(|r| !r.is_nan()).collect();
        stats::quantile(&mut correlations, EXCEPTIONS) > 0.0
    }

    /// Whether small positive values are counts with fractions, such as those corrected for ambient
    /// RNA, and not logarithms. In counts a deeper cell has more of every gene, in proportion. A
    /// logarithm holds the most expressed genes back, and normalising them first does so even more.
    pub fn are_counts(&self, smallest: f64) -> bool {
        /// The deeper half of the cells has at least this many times the total of the other.
        const LEAST_DEPTH_RATIO: f64 = 1.2;
        /// The top genes follow the total at least this closely, on the log scale.
        const LEAST_ELASTICITY: f64 = 0.85;
        let is_log_of_one = [LN_2, 1.0].iter().any(|log| (smallest - log).abs() < 1e-4);
        if is_log_of_one || self.cells.len() < 20 || self.encoding(false).logs.is_some() {
            return false;
        }
        let mut sums = vec![0.0; self.genes];
        for &(gene, value) in self.cells.iter().flatten() {
            sums[gene] += value;
        }
        let cut = stats::quantile(
            &mut sums.iter().copied().filter(|&sum| sum > 0.0).collect::<Vec<_>>(),
            0.97,
        );
        let totals = self.totals(|_, value| value);
        let order = stats::order(&totals);
        let (shallow, deep) = order.split_at(order.len() / 2);
        let log_ratio = |values: &[f64]| {
            let mean = |cells: &[usize]| {
                cells.iter().map(|&cell| values[cell]).sum::<f64>() / cells.len() as f64
            };
            (mean(deep) / mean(shallow)).ln()
        };
        let top = self.totals(|gene, value| if sums[gene] >= cut { value } else { 0.0 });
        let detected = self.totals(|_, _| 1.0);
        let depth = log_ratio(&totals);
        depth > LEAST_DEPTH_RATIO.ln()
            && depth > log_ratio(&detected)
            && log_ratio(&top) > LEAST_ELASTICITY * depth
    }
}
