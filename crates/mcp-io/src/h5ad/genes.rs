//! The genes' symbols and ids, wherever `var` has them.

use mcp_core::{ColumnChoice, names};

use super::frame;
use crate::{Problem, store::Store};

/// The plain names of such columns, most trusted first.
const SYMBOLS: [&str; 10] = [
    "featurename",
    "genesymbol",
    "genesymbols",
    "symbol",
    "hgncsymbol",
    "mgisymbol",
    "genename",
    "genenames",
    "geneshortname",
    "gene",
];
const IDS: [&str; 5] = ["geneids", "geneid", "ensemblid", "ensemblgeneid", "featureid"];

pub(super) struct Genes {
    pub names: Vec<String>,
    pub ids: Option<Vec<String>>,
    pub remark: Option<String>,
}

/// Whether most names are accession numbers, as `ENSG00000187608` and `9636` are.
fn are_ids(names: &[String]) -> bool {
    let is_id = |name: &&String| {
        let digits = name.bytes().filter(u8::is_ascii_digit).count();
        digits >= 7 || digits == name.len()
    };
    4 * names.iter().filter(is_id).count() > 3 * names.len()
}

/// A gene without a symbol keeps its id.
pub(super) fn read(store: &Store, var: &str, choice: &ColumnChoice) -> Result<Genes, Problem> {
    let index = frame::index(store, var)?;
    let table = frame::columns(store, var, index.len())?;
    let usual = |wanted: &[&str]| {
        wanted
            .iter()
            .find_map(|wanted| table.iter().find(|(name, _)| names::plain(name) == *wanted))
    };
    let symbols = match choice {
        ColumnChoice::Named(name) => Some((name.as_str(), table.column(name)?)),
        ColumnChoice::ByName => usual(&SYMBOLS)
            .filter(|(_, column)| are_ids(&index) && !are_ids(&frame::as_text(column))),
        ColumnChoice::Unused => None,
    };
    let Some((name, column)) = symbols else {
        return Ok(Genes {
            ids: usual(&IDS).map(|(_, column)| frame::as_text(column)),
            names: index,
            remark: None,
        });
    };
    let symbols = frame::as_text(column).into_iter().zip(&index);
    Ok(Genes {
        names: symbols
            .map(|(symbol, id)| {
                if symbol.is_empty() || ["NA", "nan"].contains(&&*symbol) {
                    id.clone()
                } else {
                    symbol
                }
            })
            .collect(),
        ids: Some(index),
        remark: Some(format!("The genes are named by column {name:?} of `var`.")),
    })
}
