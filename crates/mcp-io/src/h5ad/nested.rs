//! An AnnData within MuData's modalities, or within the tables of a SpatialData store.

use std::collections::HashMap;

use mcp_core::{Annotations, Error};

use crate::{Problem, store::Store};

/// The AnnData that a layer names: `rna`, or `rna/counts` for a layer within it.
pub(crate) struct Nested {
    pub store: Store,
    pub layer: Option<String>,
    /// MuData's own cells and columns.
    outer: Option<(Vec<String>, Annotations)>,
}

impl Nested {
    /// A plain AnnData is returned as it is.
    pub fn open(store: Store, layer: Option<&str>) -> Result<Self, Problem> {
        let top = store.children("");
        let Some(group) = ["mod", "tables", "table"]
            .into_iter()
            .find(|group| top.iter().any(|name| name == group))
        else {
            return Ok(Self { store, layer: layer.map(Into::into), outer: None });
        };
        let names = store.children(group);
        let (first, rest) = layer.map_or((None, None), |layer| {
            layer
                .split_once('/')
                .map_or((Some(layer), None), |(first, rest)| (Some(first), Some(rest)))
        });
        let usual = names
            .iter()
            .find(|name| names.len() == 1 || ["rna", "gex"].contains(&&*name.to_lowercase()));
        let (name, layer) = match (names.iter().find(|name| Some(name.as_str()) == first), usual) {
            (Some(name), _) => (name, rest),
            (None, Some(name)) if rest.is_none() => (name, layer),
            (None, _) if layer.is_none() => return Err(Problem::SeveralTables { names }),
            (None, _) => {
                return Err(
                    Error::unknown("modality or table", first.unwrap_or_default(), &names).into()
                );
            }
        };
        let outer = super::is_anndata(&store).then(|| super::obs(&store)).transpose()?;
        Ok(Self {
            store: store.within(&format!("{group}/{name}")),
            layer: layer.map(Into::into),
            outer,
        })
    }

    /// MuData's columns for these cells. A column such as `rna:cell_type` is a copy of a modality's, and is left out.
    pub fn outer_columns(&self, cells: &[String]) -> Annotations {
        let Some((names, columns)) = &self.outer else { return Annotations::new(cells.len()) };
        let rows: HashMap<&String, usize> = names.iter().zip(0..).collect();
        let mut own = columns.select(&Vec::from_iter(
            cells.iter().map(|cell| rows.get(cell).copied().unwrap_or(usize::MAX)),
        ));
        let prefix = format!(
            "{}:",
            self.store.root.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
        );
        columns.names().filter(|name| name.starts_with(&prefix)).for_each(|name| own.remove(name));
        own
    }
}
