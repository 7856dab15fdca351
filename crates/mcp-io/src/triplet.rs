//! A Matrix Market file, with the lists of genes and cells that lie beside it.

use std::path::{Path, PathBuf};

use mcp_core::{Cells, Error};

use crate::{
    Problem,
    error::at,
    tenx::{GENES, only_genes},
    text::{self, gene_names::naming_column, market},
};

/// Words in the names of the two lists, most telling first.
const GENE_WORDS: [&str; 3] = ["feature", "gene", "var"];
const CELL_WORDS: [&str; 3] = ["barcode", "cell", "obs"];

pub(crate) fn is_matrix(name: &str) -> bool {
    name.to_lowercase().trim_end_matches(".gz").ends_with(".mtx")
}

/// The names in a folder, sorted, without the hidden ones.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>, crate::Error> {
    let entries = std::fs::read_dir(folder).map_err(at(folder))?.flatten();
    let mut names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| !name.starts_with('.'))
        .collect();
    names.sort();
    Ok(names)
}

/// The text file whose name has most in common with the matrix's, and goes on with one of the words.
/// A list of names wins over one of ids.
fn list_beside(matrix: &Path, words: [&str; 3], usual: &str) -> Result<PathBuf, crate::Error> {
    let folder = matrix.parent().filter(|parent| parent.is_dir()).unwrap_or(Path::new("."));
    let own = matrix.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let names = names_in(folder)?;
    let is_alone = names.iter().filter(|name| is_matrix(name)).count() <= 1;
    let merit = |name: &&String| {
        let name = name.to_lowercase();
        let is_text = [".tsv", ".csv", ".txt"]
            .iter()
            .any(|ending| name.trim_end_matches(".gz").ends_with(ending));
        let same = own.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
        let shared = name.as_bytes()[..same]
            .iter()
            .rposition(|byte| b"_-.".contains(byte))
            .map_or(0, |at| at + 1);
        // Beside several matrices, a list that starts like another sample's is not this one's.
        let word = words.iter().position(|word| {
            name[shared..].starts_with(word) || (is_alone && name[shared..].contains(word))
        })?;
        is_text.then(|| (shared, std::cmp::Reverse(word), name[shared..].contains("name")))
    };
    let best = names.iter().rev().filter(|name| merit(name).is_some()).max_by_key(merit);
    Ok(folder.join(best.ok_or_else(|| at(folder)(Error::unknown("file", usual, &names)))?))
}

/// The fields of each line that is not empty.
fn lines(path: &Path) -> Result<Vec<Vec<String>>, Problem> {
    let text = text::decode(text::open(path)?)?;
    let is_csv = path.to_string_lossy().to_lowercase().trim_end_matches(".gz").ends_with(".csv");
    let mut reader = text::csv_reader(if is_csv { b',' } else { b'\t' }, text.as_bytes());
    let mut all = Vec::new();
    for (record, number) in reader.records().flatten().zip(1..) {
        text::check_decoded(record.as_slice(), number)?;
        if !record.as_slice().trim().is_empty() {
            all.push(record.iter().map(text::clean).collect());
        }
    }
    Ok(all)
}

/// A list may have a header, and the matrix may lie either way round; its sizes tell.
pub(crate) fn read(matrix: &Path) -> Result<Cells<'static>, crate::Error> {
    let reader = text::open(matrix).and_then(market::Reader::new).map_err(at(matrix))?;
    let paths = [
        list_beside(matrix, CELL_WORDS, "barcodes.tsv")?,
        list_beside(matrix, GENE_WORDS, "features.tsv")?,
    ];
    let barcodes = lines(&paths[0]).map_err(at(&paths[0]))?;
    let features = lines(&paths[1]).map_err(at(&paths[1]))?;
    let read = || -> Result<_, Problem> {
        let [rows, columns] = reader.shape;
        let fits = |[cells, genes]: [usize; 2], [cell_header, gene_header]: [usize; 2]| {
            barcodes.len() == cells.saturating_add(cell_header)
                && features.len() == genes.saturating_add(gene_header)
        };
        // Only a square matrix needs this: Cell Ranger, whose lists end in .tsv, has genes in rows, and other tools cells.
        let is_cell_ranger = paths[1].to_string_lossy().contains(".tsv");
        let mut layouts = [[0, 0], [1, 1], [1, 0], [0, 1]].into_iter().flat_map(|headers| {
            [!is_cell_ranger, is_cell_ranger].map(|has_cell_rows| (headers, has_cell_rows))
        });
        let layout = layouts.find(|&(headers, has_cell_rows)| {
            fits(if has_cell_rows { [rows, columns] } else { [columns, rows] }, headers)
        });
        let Some(([cell_header, gene_header], has_cell_rows)) = layout else {
            return Err(Problem::MatrixShape {
                rows: rows as f64,
                columns: columns as f64,
                genes: features.len(),
                cells: barcodes.len(),
            });
        };
        let features = &features[gene_header..];
        let width = features.iter().map(Vec::len).max().unwrap_or(1);
        let column = |at: usize| {
            features.iter().map(|fields| fields[at.min(fields.len() - 1)].as_str()).collect()
        };
        let columns: Vec<Vec<&str>> = (0..width.min(3)).map(column).collect();
        let kinds = columns.iter().position(|fields| fields.contains(&GENES));
        let names = naming_column(&columns[..kinds.unwrap_or(columns.len())]).unwrap_or(0);
        let mut cells = Cells::new(reader.read(has_cell_rows)?, columns[names].iter().copied())?
            .with_names(barcodes[cell_header..].iter().map(|fields| &fields[0]))?;
        if let Some(ids) = naming_column(&columns[..names]) {
            cells = cells.with_gene_ids(columns[ids].iter().copied())?;
        }
        match kinds {
            Some(kinds) => Ok(only_genes(cells, &columns[kinds])?),
            None => Ok(cells),
        }
    };
    read().map_err(at(matrix))
}
