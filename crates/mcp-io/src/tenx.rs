//! Cell Ranger's `.h5` file.

use mcp_core::{Cells, Error};

use crate::{
    CellFile, Problem,
    store::Store,
    stored::{Layout, Stored},
};

/// The other kinds of feature, such as antibodies and guides, are left out, as scanpy does.
pub(crate) const GENES: &str = "Gene Expression";

/// Keeps the genes, if the features are of several kinds.
pub(crate) fn only_genes(
    cells: Cells<'static>,
    kinds: &[impl AsRef<str>],
) -> Result<Cells<'static>, Error> {
    Error::check_length("the list of feature types", kinds.len(), cells.genes().len())?;
    let genes: Vec<usize> =
        (0..kinds.len()).filter(|&feature| kinds[feature].as_ref() == GENES).collect();
    if genes.is_empty() || genes.len() == kinds.len() {
        return Ok(cells);
    }
    let remark =
        format!("{} features that are not {GENES:?} were left out.", kinds.len() - genes.len());
    Ok(cells.select(&Vec::from_iter(0..cells.len()), &genes)?.with_remark(remark))
}

pub(crate) fn read_h5(store: &Store, file: &CellFile) -> Result<Cells<'static>, Problem> {
    let mut matrices = store.children("");
    matrices.retain(|group| store.is_dataset(&format!("{group}/barcodes")));
    let group = match (file.layer.as_deref(), &matrices[..]) {
        (_, []) => return Err(Problem::UnknownHdf5),
        (None | Some("X"), [only]) => only,
        (None, _) => return Err(Problem::SeveralGenomes { genomes: matrices }),
        (Some(name), _) => matrices
            .iter()
            .find(|known| *known == name)
            .ok_or_else(|| Error::unknown("genome", name, &matrices))?,
    };
    let part = |name: &str| format!("{group}/{name}");
    let is_old = store.is_dataset(&part("gene_names"));
    let (barcodes, genes) = (
        store.texts(&part("barcodes"))?,
        store.texts(&part(if is_old { "gene_names" } else { "features/name" }))?,
    );
    // Genes x cells in compressed columns are cells x genes in compressed rows.
    let stored = Stored::new(store, group, Layout::Rows, [barcodes.len(), genes.len()])?;
    let mut cells = stored.into_cells(store, genes, file.streamed)?.with_names(barcodes)?;
    if let Ok(ids) = store.texts(&part(if is_old { "genes" } else { "features/id" })) {
        cells = cells.with_gene_ids(ids)?;
    }
    Ok(if is_old {
        cells
    } else {
        only_genes(cells, &store.texts(&part("features/feature_type"))?)?
    })
}
