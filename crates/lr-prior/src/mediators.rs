//! The ligand-receptor network of a multicellular program (Jerby-Arnon and Regev, 2022).

use std::collections::{BTreeMap, BTreeSet};

use mcp_core::LigandReceptor;

/// The pairs that touch a program's genes, and the proteins that could tie its cell types together.
///
/// Each cell type is joined to the genes of its signature, and each ligand to its receptors,
/// subunit by subunit. A protein stays if it is joined to a cell type directly or through one other.
///
/// ```
/// use lr_prior::{LigandReceptor, ProgramNetwork};
///
/// let pair = |receptor: &str| LigandReceptor { ligand: vec!["IFNG".into()], receptor: vec![receptor.into()] };
/// let pairs = [pair("IFNGR1"), pair("IFNGR2")];
/// let network = ProgramNetwork::new([("B", "IFNGR1"), ("Mono", "IFNGR2"), ("Mono", "MX1")], &pairs);
/// // The ligand is in no signature, yet reaches both types.
/// let first = &network.mediators[0];
/// assert_eq!((first.gene, first.paths, first.cell_types.len(), first.is_in_program), ("IFNG", 2, 2, false));
/// assert_eq!(network.links.len(), 2);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProgramNetwork<'a> {
    /// The ligand-receptor edges with a signature gene at either end. Those with both ends in the most
    /// cell types come first.
    pub links: Vec<Link<'a>>,
    /// Every protein of the network, by the cell types it reaches and then by its paths.
    pub mediators: Vec<Mediator<'a>>,
}

/// A ligand and a receptor, with the cell types whose signatures hold each.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Link<'a> {
    /// The ligand's gene.
    pub ligand: &'a str,
    /// The receptor's gene.
    pub receptor: &'a str,
    /// The cell types with the ligand.
    pub sources: Vec<&'a str>,
    /// The cell types with the receptor.
    pub targets: Vec<&'a str>,
}

/// A protein of the network.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mediator<'a> {
    /// Its gene.
    pub gene: &'a str,
    /// Its distinct paths to cell types: direct, or through one other protein.
    pub paths: usize,
    /// The cell types that those reach.
    pub cell_types: Vec<&'a str>,
    /// Whether it is in a signature itself. If not, RNA alone would not have shown it.
    pub is_in_program: bool,
}

impl<'a> Mediator<'a> {
    pub(crate) fn row(&self, program: &'a str, is_measured: bool) -> [mcp_core::Value<'a>; 6] {
        [
            program.into(),
            self.gene.into(),
            self.paths.into(),
            self.cell_types.join("; ").into(),
            self.is_in_program.into(),
            is_measured.into(),
        ]
    }

    pub(crate) fn table(rows: Vec<[mcp_core::Value<'a>; 6]>) -> mcp_core::Table<'a> {
        mcp_core::Table::from_rows(
            "mediators",
            ["program", "gene", "paths", "cell_types", "in_program", "measured"],
            rows,
        )
    }
}

impl<'a> ProgramNetwork<'a> {
    /// `signatures` lists each cell type with each of its genes.
    pub fn new(
        signatures: impl IntoIterator<Item = (&'a str, &'a str)>,
        pairs: &'a [LigandReceptor],
    ) -> Self {
        let mut types_of = BTreeMap::<&str, BTreeSet<&str>>::new();
        signatures
            .into_iter()
            .for_each(|(cell_type, gene)| _ = types_of.entry(gene).or_default().insert(cell_type));
        let types =
            |gene: &str| types_of.get(gene).into_iter().flatten().copied().collect::<Vec<_>>();
        let edges = pairs.iter().flat_map(|pair| {
            pair.ligand.iter().flat_map(|ligand| {
                pair.receptor.iter().map(|receptor| (ligand.as_str(), receptor.as_str()))
            })
        });
        let edges: BTreeSet<_> = edges
            .filter(|(ligand, receptor)| {
                types_of.contains_key(ligand) || types_of.contains_key(receptor)
            })
            .collect();

        // Each protein's first steps: itself, and its partners.
        let mut steps = BTreeMap::<&str, BTreeSet<&str>>::new();
        for &(ligand, receptor) in &edges {
            [ligand, receptor]
                .into_iter()
                .for_each(|gene| steps.entry(gene).or_default().extend([ligand, receptor]));
        }
        let mediator = |(gene, steps): (&'a str, BTreeSet<&str>)| {
            let ends: Vec<&str> = steps.into_iter().flat_map(types).collect();
            Mediator {
                gene,
                paths: ends.len(),
                cell_types: Vec::from_iter(BTreeSet::from_iter(ends)),
                is_in_program: types_of.contains_key(gene),
            }
        };
        let mut mediators: Vec<_> = steps.into_iter().map(mediator).collect();
        mediators
            .sort_by_key(|mediator| std::cmp::Reverse((mediator.cell_types.len(), mediator.paths)));
        let link = |(ligand, receptor)| Link {
            ligand,
            receptor,
            sources: types(ligand),
            targets: types(receptor),
        };
        let mut links: Vec<_> = edges.into_iter().map(link).collect();
        links.sort_by_key(|link| {
            std::cmp::Reverse((
                link.sources.len().min(link.targets.len()),
                link.sources.len() + link.targets.len(),
            ))
        });
        Self { links, mediators }
    }
}

/// The tables `ligand_receptor` and `mediators` of some named networks. `genes` are those that were measured.
pub fn network_tables<'a>(
    networks: &[(&'a str, ProgramNetwork<'a>)],
    genes: &[String],
) -> [mcp_core::Table<'a>; 2] {
    let measured: std::collections::HashSet<&str> = genes.iter().map(String::as_str).collect();
    let (mut links, mut mediators) = (Vec::new(), Vec::new());
    for &(name, ref network) in networks {
        for link in &network.links {
            links.push([
                name.into(),
                link.ligand.into(),
                link.receptor.into(),
                link.sources.join("; ").into(),
                link.targets.join("; ").into(),
            ]);
        }
        for node in &network.mediators {
            mediators.push(node.row(name, measured.contains(node.gene)));
        }
    }
    [
        mcp_core::Table::from_rows(
            "ligand_receptor",
            ["program", "ligand", "receptor", "ligand_in", "receptor_in"],
            links,
        ),
        Mediator::table(mediators),
    ]
}
