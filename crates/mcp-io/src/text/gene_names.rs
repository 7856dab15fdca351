//! Which column of a list names the genes, and which names are no genes.

use std::collections::HashSet;

use mcp_core::{Role, names, roles};

/// The position of the column that names the genes: the last whose fields are mostly distinct
/// single words, as symbols follow ids. That passes over kinds, chromosomes, places and descriptions.
pub(crate) fn naming_column(columns: &[Vec<&str>]) -> Option<usize> {
    let is_name = |field: &&&str| {
        field.contains(char::is_alphabetic)
            && !field.contains([' ', ';'])
            && !names::is_missing(field)
    };
    columns.iter().rposition(|fields| {
        let distinct: HashSet<_> = fields.iter().filter(is_name).collect();
        2 * distinct.len() > fields.len()
    })
}

/// Whether a name in a matrix's list of genes describes the cells, sums the genes, or is a control
/// probe of an imaging panel.
pub(crate) fn is_no_gene(name: &str) -> bool {
    const DESCRIPTIONS: [&str; 14] = [
        "area",
        "cellarea",
        "centerx",
        "centery",
        "centerxglobalpx",
        "centeryglobalpx",
        "centerxlocalpx",
        "centerylocalpx",
        "fov",
        "nucleusarea",
        "percentmt",
        "volume",
        "xcentroid",
        "ycentroid",
    ];
    const CONTROLS: [&str; 6] =
        ["blank", "falsecode", "negative", "negcontrol", "negprb", "systemcontrol"];
    let plain = names::plain(name);
    let has_role =
        [Role::Cell, Role::Sample, Role::Donor, Role::Depth].iter().any(|role| role.matches(name));
    // Symbols are short, and flies have genes called `Bc` and `run`.
    (has_role && plain.len() > 3)
        || plain == "batch"
        || roles::is_total(name)
        || DESCRIPTIONS.contains(&plain.as_str())
        || CONTROLS.iter().any(|control| plain.starts_with(control))
}
