//! The ligand-receptor pairs of a program that its cell types can really use, with their directions.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use mcp_core::{LigandReceptor, Table};

use crate::Mediator;

/// What an expressed gene does in a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Trend {
    /// It is in the signature, and rises.
    Up,
    /// It is in the signature, and falls.
    Down,
    /// It is not in the signature.
    Expressed,
}

impl std::fmt::Display for Trend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["up", "down", "expressed"][*self as usize])
    }
}

/// A ligand or a receptor, in the cell types in which it does one thing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct End<'a> {
    /// Its subunits, all of which those types express.
    pub genes: &'a [String],
    /// What it does.
    pub trend: Trend,
    /// The types.
    pub cell_types: Vec<&'a str>,
}

/// A pair with at least one end in a signature, and both ends expressed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Signal<'a> {
    /// What is sent.
    pub ligand: End<'a>,
    /// What receives it.
    pub receptor: End<'a>,
}

/// The signals of one program.
///
/// ```
/// use lr_prior::{LigandReceptor, Signals, Trend};
///
/// let pairs = [LigandReceptor { ligand: vec!["CCL2".into()], receptor: vec!["CCR2".into()] }];
/// let types = [("Mono", [("CCL2", Trend::Up)].into()), ("T", [("CCR2", Trend::Expressed)].into())];
/// let signals = Signals::new(&types, &pairs);
/// assert_eq!(signals.signals[0].receptor.cell_types, ["T"]);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Signals<'a> {
    /// First those that rise at both ends, then those that fall at both, those that differ, and those with one end in a signature.
    pub signals: Vec<Signal<'a>>,
    /// Their genes, by the cell types that they reach through signature genes, and then by their paths.
    pub mediators: Vec<Mediator<'a>>,
}

impl<'a> Signals<'a> {
    /// `types` lists each member with the genes that it expresses.
    pub fn new(types: &[(&'a str, HashMap<&str, Trend>)], pairs: &'a [LigandReceptor]) -> Self {
        let mut seen = BTreeSet::new();
        let mut signals = Vec::new();
        for pair in pairs.iter().filter(|pair| seen.insert((&pair.ligand, &pair.receptor))) {
            let receptors = ends(types, &pair.receptor);
            for ligand in ends(types, &pair.ligand) {
                for receptor in &receptors {
                    if ligand.trend != Trend::Expressed || receptor.trend != Trend::Expressed {
                        signals.push(Signal { ligand: ligand.clone(), receptor: receptor.clone() });
                    }
                }
            }
        }
        signals.sort_by_key(|Signal { ligand, receptor }| {
            let class = match (ligand.trend, receptor.trend) {
                (Trend::Up, Trend::Up) => 0,
                (Trend::Down, Trend::Down) => 1,
                (Trend::Expressed, _) | (_, Trend::Expressed) => 3,
                _ => 2,
            };
            let moving = [ligand, receptor].into_iter().filter(|end| end.trend != Trend::Expressed);
            (class, std::cmp::Reverse(moving.map(|end| end.cell_types.len()).product::<usize>()))
        });
        Self { mediators: mediators(&signals), signals }
    }

    /// The tables `ligand_receptor` and `mediators` of some named programs.
    pub fn tables(programs: &[(&'a str, Self)]) -> [Table<'a>; 2] {
        let (mut links, mut mediators) = (Vec::new(), Vec::new());
        for &(name, ref own) in programs {
            for Signal { ligand, receptor } in &own.signals {
                links.push([
                    name.into(),
                    ligand.genes.join("+").into(),
                    receptor.genes.join("+").into(),
                    ligand.cell_types.join("; ").into(),
                    receptor.cell_types.join("; ").into(),
                    ligand.trend.to_string().into(),
                    receptor.trend.to_string().into(),
                ]);
            }
            mediators.extend(own.mediators.iter().map(|mediator| mediator.row(name, true)));
        }
        let header = [
            "program",
            "ligand",
            "receptor",
            "ligand_in",
            "receptor_in",
            "ligand_direction",
            "receptor_direction",
        ];
        [Table::from_rows("ligand_receptor", header, links), Mediator::table(mediators)]
    }
}

/// The types in whose signatures a protein rises and falls or, if there are none, those that express it.
fn ends<'a>(types: &[(&'a str, HashMap<&str, Trend>)], genes: &'a [String]) -> Vec<End<'a>> {
    let mut by_trend = BTreeMap::<Trend, Vec<&str>>::new();
    for (cell_type, expressed) in types {
        let trends: Option<BTreeSet<Trend>> =
            genes.iter().map(|gene| expressed.get(gene.as_str()).copied()).collect();
        let Some(trends) = trends else { continue };
        let trend = match (trends.contains(&Trend::Up), trends.contains(&Trend::Down)) {
            (true, false) => Trend::Up,
            (false, true) => Trend::Down,
            _ => Trend::Expressed,
        };
        by_trend.entry(trend).or_default().push(cell_type);
    }
    if by_trend.len() > 1 {
        by_trend.remove(&Trend::Expressed);
    }
    by_trend.into_iter().map(|(trend, cell_types)| End { genes, trend, cell_types }).collect()
}

fn mediators<'a>(signals: &[Signal<'a>]) -> Vec<Mediator<'a>> {
    // A path ends at a protein in the signature of a cell type.
    let mut paths = BTreeMap::<&str, BTreeSet<(&[String], &str)>>::new();
    for Signal { ligand, receptor } in signals {
        for gene in ligand.genes.iter().chain(receptor.genes) {
            for end in [ligand, receptor].into_iter().filter(|end| end.trend != Trend::Expressed) {
                paths
                    .entry(gene)
                    .or_default()
                    .extend(end.cell_types.iter().map(|&cell_type| (end.genes, cell_type)));
            }
        }
    }
    let mediator = |(gene, paths): (&'a str, BTreeSet<(&[String], &'a str)>)| Mediator {
        gene,
        paths: paths.len(),
        cell_types: Vec::from_iter(BTreeSet::from_iter(paths.iter().map(|path| path.1))),
        is_in_program: paths.iter().any(|path| path.0.iter().any(|own| own == gene)),
    };
    let mut all: Vec<_> = paths.into_iter().map(mediator).collect();
    all.sort_by_key(|mediator| std::cmp::Reverse((mediator.cell_types.len(), mediator.paths)));
    all
}
