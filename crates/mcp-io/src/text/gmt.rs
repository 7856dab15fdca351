use std::path::Path;

use mcp_core::GeneSet;

use super::grid::decode;
use crate::{Error, Problem, error::at};

/// Reads gene sets in the GMT format: on each line a name, a description and the genes, separated
/// by tabs. A set without genes is skipped.
///
/// ```
/// let file = tempfile::NamedTempFile::new()?;
/// std::fs::write(&file, "INTERFERON\tna\tMX1\tISG15\t\r\n\r\n")?;
/// assert_eq!(mcp_io::read_gmt(&file)?[0].genes, ["MX1", "ISG15"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn read_gmt(path: impl AsRef<Path>) -> Result<Vec<GeneSet>, Error> {
    let read = || -> Result<Vec<GeneSet>, Problem> {
        let text = decode(super::open(path.as_ref())?)?.replace("\r\n", "\n");
        let lines = text
            .split(['\n', '\r'])
            .zip(1..)
            .filter(|(line, _)| !line.trim().is_empty() && !line.starts_with('#'));
        let sets = lines.map(|(line, number)| {
            super::check_decoded(line.split('\t').next().unwrap_or(line), number)?;
            let fields: Vec<&str> =
                line.split('\t').map(|field| field.trim().trim_matches('"')).collect();
            let genes: Vec<String> = fields
                .iter()
                .skip(2)
                .filter(|gene| !gene.is_empty())
                .map(|&gene| gene.into())
                .collect();
            // A name alone, or with a description, is a set without genes.
            if fields.len() == 1 && fields[0].contains([' ', ',', ';']) {
                Err(Problem::NotGmt { line: number })
            } else {
                Ok(GeneSet { name: fields[0].into(), genes })
            }
        });
        let mut sets = sets.collect::<Result<Vec<_>, _>>()?;
        sets.retain(|set| !set.genes.is_empty());
        if sets.is_empty() { Err(Problem::NotGmt { line: 1 }) } else { Ok(sets) }
    };
    read().map_err(at(path.as_ref()))
}
