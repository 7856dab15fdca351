//! Several sets of cells as one.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    sync::Arc,
};

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{Annotations, Block, Cells, Column, Error, Expression, Factor, Matrix};

#[derive(Debug)]
struct Part<'a> {
    matrix: Arc<dyn Expression + 'a>,
    /// Its first cell in the whole.
    first: usize,
    /// The whole's column for each of its genes.
    columns: Vec<Option<u32>>,
}

#[derive(Debug)]
struct Stacked<'a> {
    parts: Vec<Part<'a>>,
    shape: [usize; 2],
}

impl Stacked<'_> {
    fn copy(&self, cells: Range<usize>) -> Result<Matrix<'static>, Error> {
        Error::check_range(&cells, self.shape[0])?;
        let of_part = |Part { matrix: part, first, columns }: &Part<'_>| {
            let [start, end] =
                [cells.start, cells.end].map(|cell| cell.saturating_sub(*first).min(part.cells()));
            if start == end {
                return Ok((vec![0], Vec::new(), Vec::new()));
            }
            Ok(Matrix::rows_of(&part.block(start..end)?, |_| true, |gene| columns[gene]))
        };
        let pieces = self.parts.par_iter().map(of_part).collect::<Result<Vec<_>, Error>>()?;
        let entries = pieces.iter().map(|piece| piece.2.len()).sum();
        let (mut offsets, mut indices, mut values) =
            (vec![0], Vec::with_capacity(entries), Vec::with_capacity(entries));
        for (own_offsets, own_indices, own_values) in pieces {
            offsets.extend(own_offsets[1..].iter().map(|offset| offset + values.len()));
            indices.extend(own_indices);
            values.extend(own_values);
        }
        Matrix::csr(cells.len(), self.shape[1], offsets, indices, values)
    }
}

impl Expression for Stacked<'_> {
    fn cells(&self) -> usize {
        self.shape[0]
    }

    fn genes(&self) -> usize {
        self.shape[1]
    }

    fn is_in_memory(&self) -> bool {
        false
    }

    fn cells_per_block(&self) -> usize {
        self.parts.iter().map(|part| part.matrix.cells_per_block()).max().unwrap_or(usize::MAX)
    }

    fn block(&self, cells: Range<usize>) -> Result<Block<'_>, Error> {
        Ok(Block::new(cells.start, self.copy(cells)?))
    }
}

impl<'a> Cells<'a> {
    /// The cells of all the parts, one part after another, with the genes that all have.
    ///
    /// Genes match by id if every part has ids, and otherwise by name. A gene that some part lacks is left out
    /// and remarked on: as zeros it would set that part's cells apart in every type. Parts that share under half
    /// of the smallest one's genes are an error. A column that a part lacks is missing there.
    pub fn joined(parts: &[Self]) -> Result<Self, Error> {
        Error::check_argument("the parts", parts.len(), !parts.is_empty(), "at least one")?;
        let have_ids = parts.iter().all(|part| part.gene_ids().is_some());
        let keys: Vec<_> = parts
            .iter()
            .map(|part| keyed(part.gene_ids().filter(|_| have_ids).unwrap_or(part.genes())))
            .collect();
        let mut counts = HashMap::<_, usize>::new();
        keys.iter().flatten().for_each(|key| *counts.entry(key).or_default() += 1);
        let shared: Vec<usize> =
            (0..keys[0].len()).filter(|&gene| counts[&keys[0][gene]] == parts.len()).collect();
        let fewest = keys.iter().map(Vec::len).min().unwrap_or(0);
        Error::check_argument(
            "the number of genes that all inputs have",
            shared.len(),
            2 * shared.len() >= fewest,
            "at least half of the smallest input's; are they of one species, and named alike?",
        )?;
        let columns: HashMap<_, u32> = shared.iter().map(|&gene| &keys[0][gene]).zip(0..).collect();

        let mut stacked = Stacked { parts: Vec::new(), shape: [0, shared.len()] };
        for (part, keys) in parts.iter().zip(&keys) {
            let columns = keys.iter().map(|key| columns.get(key).copied()).collect();
            stacked.parts.push(Part {
                matrix: part.expression.clone(),
                first: stacked.shape[0],
                columns,
            });
            stacked.shape[0] += part.len();
        }
        let genes = shared.iter().map(|&gene| &parts[0].genes()[gene]);
        let mut whole = match parts.iter().all(|part| part.expression.is_in_memory()) {
            true => Self::new(stacked.copy(0..stacked.shape[0])?, genes)?,
            false => Self::new(stacked, genes)?,
        };
        if let Some(ids) = parts[0].gene_ids() {
            whole = whole.with_gene_ids(shared.iter().map(|&gene| &ids[gene]))?;
        }
        if counts.len() > shared.len() {
            whole = whole.with_remark(format!(
                "{} genes that are not in every input were left out.",
                counts.len() - shared.len()
            ));
        }
        whole.with_names(parts.iter().flat_map(Cells::names))?.with_descriptions_of(parts)
    }

    /// Adds the parts' columns and remarks, and the embeddings that all have.
    fn with_descriptions_of(mut self, parts: &[Self]) -> Result<Self, Error> {
        let mut table = Annotations::new(self.len());
        for name in BTreeSet::from_iter(
            parts.iter().flat_map(|part| part.annotations().iter().map(|column| column.0)),
        ) {
            let missing = |part: &Self| Column::Numeric(vec![f64::NAN; part.len()]);
            let own = |part: &Self| {
                part.annotations()
                    .iter()
                    .find(|column| column.0 == name)
                    .map_or_else(|| missing(part), |column| column.1.clone())
            };
            table.insert(name, stacked_column(&Vec::from_iter(parts.iter().map(own))))?;
        }
        self = self.with_annotations(table)?;
        for (name, first) in parts[0].embeddings() {
            let all: Option<Vec<_>> = parts
                .iter()
                .map(|part| part.embedding(name).ok().filter(|own| own.ncols() == first.ncols()))
                .collect();
            let Some(all) = all else { continue };
            let values = (0..first.ncols()).flat_map(|column| {
                all.iter().flat_map(move |own| crate::linalg::column(own, column))
            });
            let embedding = DMatrix::from_iterator(self.len(), first.ncols(), values.copied());
            self = self.with_embedding(name, embedding)?;
        }
        if let Some(all) = parts.iter().map(Cells::raw_detected).collect::<Option<Vec<_>>>() {
            self = self.with_raw_detected(all.concat())?;
        }
        Ok(BTreeSet::from_iter(parts.iter().flat_map(Cells::remarks))
            .into_iter()
            .fold(self, Self::with_remark))
    }
}

/// Each name with the number of times that it came before.
fn keyed(names: &[String]) -> Vec<(&str, usize)> {
    let mut seen = HashMap::<&str, usize>::new();
    names
        .iter()
        .map(|name| (name.as_str(), *seen.entry(name).and_modify(|count| *count += 1).or_default()))
        .collect()
}

fn stacked_column(parts: &[Column]) -> Column {
    let numbers = parts
        .iter()
        .map(|part| if let Column::Numeric(numbers) = part { Some(&numbers[..]) } else { None });
    if let Some(numbers) = numbers.collect::<Option<Vec<_>>>() {
        return numbers.concat().into();
    }
    let factors: Vec<_> = parts.iter().map(Column::to_factor).collect();
    Factor::from_labels(
        factors.iter().flat_map(|own| (0..own.len()).map(|row| own.label(row).unwrap_or_default())),
    )
    .into()
}
