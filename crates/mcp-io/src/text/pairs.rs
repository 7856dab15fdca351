//! Tables of ligands and receptors.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use mcp_core::LigandReceptor;

use super::{TextTable, grid::Grid};
use crate::{Error, Problem, error::at};

/// Reads the distinct ligand-receptor pairs of a table, as [`TextTable`] reads any.
///
/// It knows the columns of OmniPath, LIANA, CellChat, CellPhoneDB, Ramilowski 2015 and connectomeDB,
/// and `ligand` and `receptor`. `_`, `&` or a comma joins a complex's subunits. For CellPhoneDB, give the
/// folder or its `interaction_input.csv`; the genes and the directions come from the files beside that.
///
/// ```
/// let file = tempfile::NamedTempFile::new()?;
/// std::fs::write(&file, "sender,receiver\nIFNG,IFNGR1_IFNGR2\n")?;
/// let pairs = mcp_io::PairFile::new(file.path()).columns("sender", "receiver").read()?;
/// assert_eq!(pairs[0].receptor, ["IFNGR1", "IFNGR2"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct PairFile {
    path: PathBuf,
    columns: Option<[String; 2]>,
    resource: Option<String>,
}

/// Each row's ligand and receptor.
type Sides = [Vec<Vec<String>>; 2];

impl PairFile {
    /// Prepares to read every row.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), columns: None, resource: None }
    }

    /// Takes the genes from these columns.
    pub fn columns(self, ligand: impl Into<String>, receptor: impl Into<String>) -> Self {
        Self { columns: Some([ligand.into(), receptor.into()]), ..self }
    }

    /// Keeps the rows with this value in the column `resource`, as LIANA's table of many has.
    pub fn resource(self, name: impl Into<String>) -> Self {
        Self { resource: Some(name.into()), ..self }
    }

    /// Reads the pairs, sorted.
    pub fn read(&self) -> Result<Vec<LigandReceptor>, Error> {
        let path = if self.path.is_dir() {
            self.path.join("interaction_input.csv")
        } else {
            self.path.clone()
        };
        let grid = &TextTable::open(&path)?.grid;
        let [ligands, receptors] = match (&self.columns, grid.find(&["partner_a"])) {
            (None, Some(_)) => cellphonedb(grid, &path)?,
            _ => self.sides(grid).map_err(at(&path))?,
        };
        let is_kept = self.kept_rows(grid).map_err(at(&path))?;
        let pairs = ligands.into_iter().zip(receptors).zip(is_kept).filter(|(_, is_kept)| *is_kept);
        Ok(Vec::from_iter(BTreeSet::from_iter(
            pairs.map(|((ligand, receptor), _)| LigandReceptor { ligand, receptor }),
        )))
    }

    fn kept_rows(&self, grid: &Grid) -> Result<Vec<bool>, Problem> {
        let Some(name) = &self.resource else { return Ok(vec![true; grid.rows.len()]) };
        let resources = grid.labels(grid.require(&["resource"])?)?;
        let is_kept =
            Vec::from_iter(resources.iter().map(|resource| resource.eq_ignore_ascii_case(name)));
        if is_kept.contains(&true) {
            Ok(is_kept)
        } else {
            Err(mcp_core::Error::unknown("resource", name, BTreeSet::from_iter(resources)).into())
        }
    }

    fn sides(&self, grid: &Grid) -> Result<Sides, Problem> {
        let read = |columns: [usize; 2]| {
            let side = |column| {
                genes(grid, column, |label| {
                    label
                        .trim_start_matches("COMPLEX:")
                        .split(['_', '&', ','])
                        .map(Into::into)
                        .collect()
                })
            };
            Ok([side(columns[0])?, side(columns[1])?])
        };
        if let Some([ligand, receptor]) = &self.columns {
            return read([grid.require(&[ligand])?, grid.require(&[receptor])?]);
        }
        let symbols = |word: &str, omnipath: &str| {
            let endings = ["symbol", "gene_symbol", "approvedsymbol", "complex", "gene"]
                .map(|ending| format!("{word}_{ending}"));
            grid.find(&[omnipath]).or_else(|| grid.find(&endings.each_ref().map(String::as_str)))
        };
        if let (Some(ligand), Some(receptor)) =
            (symbols("ligand", "source_genesymbol"), symbols("receptor", "target_genesymbol"))
        {
            return read([ligand, receptor]);
        }
        // CellChatDB 1 has genes only in this label: its `ligand` and `receptor` name complexes.
        if let Some(column) = grid.find(&["interaction_name_2"]) {
            let side = |side: usize| {
                genes(grid, column, move |label| {
                    label
                        .split(" - ")
                        .nth(side)
                        .unwrap_or("")
                        .trim()
                        .trim_matches(['(', ')'])
                        .split('+')
                        .map(Into::into)
                        .collect()
                })
            };
            return Ok([side(0)?, side(1)?]);
        }
        read([grid.require(&["ligand"])?, grid.require(&["receptor"])?])
    }
}

/// Each row's genes in a column, sorted.
fn genes(
    grid: &Grid,
    column: usize,
    split: impl Fn(&str) -> Vec<String>,
) -> Result<Vec<Vec<String>>, Problem> {
    let of_row = |(row, label): (&super::grid::Row, &str)| {
        let genes = BTreeSet::from_iter(split(label).iter().map(|gene| gene.trim().to_owned()));
        if genes.is_empty() || genes.contains("") {
            let expected = "a known gene, or the genes of a complex";
            return Err(Problem::Field {
                line: row.line,
                column: grid.header[column].clone(),
                field: label.into(),
                expected,
            });
        }
        Ok(Vec::from_iter(genes))
    };
    grid.rows.iter().zip(grid.labels(column)?).map(of_row).collect()
}

/// Partners are UniProt accessions, or names of complexes of those.
fn cellphonedb(grid: &Grid, path: &Path) -> Result<Sides, Error> {
    let mut known: HashMap<String, Vec<String>> = HashMap::new();
    let table = TextTable::open(path.with_file_name("gene_input.csv"))?;
    let column = |name| table.grid.labels(table.grid.require(&[name])?);
    for (protein, gene) in column("uniprot")
        .map_err(at(&table.path))?
        .into_iter()
        .zip(column("gene_name").map_err(at(&table.path))?)
    {
        known.entry(protein.into()).or_insert_with(|| vec![gene.into()]);
    }
    let TextTable { grid: complexes, path: complex_path } =
        TextTable::open(path.with_file_name("complex_input.csv"))?;
    let name = complexes.require(&["complex_name"]).map_err(at(&complex_path))?;
    let subunits: Vec<usize> =
        (1..10).filter_map(|number| complexes.find(&[&format!("uniprot_{number}")])).collect();
    for row in &complexes.rows {
        let proteins = subunits
            .iter()
            .map(|&column| &row.fields[column])
            .filter(|protein| !protein.is_empty());
        let genes = proteins
            .map(|protein| {
                known.get(protein).and_then(|genes| genes.first().cloned()).unwrap_or_default()
            })
            .collect();
        known.insert(row.fields[name].clone(), genes);
    }
    let side = |name| {
        genes(grid, grid.require(&[name])?, |partner| {
            known.get(partner).cloned().unwrap_or_default()
        })
    };
    let mut ligands = side("partner_a").map_err(at(path))?;
    let mut receptors = side("partner_b").map_err(at(path))?;
    // From version 5 on, which has this column, the ligand comes first.
    if grid.find(&["directionality"]).is_none() {
        let proteins = path.with_file_name("protein_input.csv");
        if !proteins.exists() {
            return Err(at(path)(Problem::NoDirection));
        }
        let table = TextTable::open(&proteins)?;
        let mut ranks = receptor_ranks(&table.grid, "uniprot").map_err(at(&proteins))?;
        ranks.extend(receptor_ranks(&complexes, "complex_name").map_err(at(&complex_path))?);
        let partners =
            |name| grid.require(&[name]).and_then(|column| grid.labels(column)).map_err(at(path));
        for (row, (a, b)) in
            partners("partner_a")?.into_iter().zip(partners("partner_b")?).enumerate()
        {
            if ranks.get(a).unwrap_or(&0) > ranks.get(b).unwrap_or(&0) {
                std::mem::swap(&mut ligands[row], &mut receptors[row]);
            }
        }
    }
    Ok([ligands, receptors])
}

/// How much each partner is like a receptor. Being listed as one decides, and then not being secreted.
fn receptor_ranks<'a>(grid: &'a Grid, key: &str) -> Result<HashMap<&'a str, i32>, Problem> {
    let key = grid.require(&[key])?;
    let (receptor, secreted) = (grid.find(&["receptor"]), grid.find(&["secreted"]));
    let mut ranks = HashMap::new();
    for row in &grid.rows {
        let holds =
            |column: Option<usize>| {
                i32::from(column.is_some_and(|column| {
                    ["true", "1"].contains(&&*row.fields[column].to_lowercase())
                }))
            };
        ranks.insert(row.fields[key].as_str(), 2 * holds(receptor) - holds(secreted));
    }
    Ok(ranks)
}
