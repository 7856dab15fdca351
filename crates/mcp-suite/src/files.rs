//! What both pipelines do with an output folder.

use mcp_core::Source;
use mcp_io::{Error, Output};

/// Refuses a folder that holds `foreign`, a file of the other method, and keeps simulated results
/// apart from real ones.
pub(crate) fn claim(output: &mut Output, source: &Source, foreign: &str) -> Result<(), Error> {
    output.refuse_to_replace(foreign)?;
    if *source == Source::Simulated { output.mark_simulated() } else { Ok(()) }
}

/// Claims the folder, and refuses it if a file that every run writes, or one of the method's own, is in the way.
pub(crate) fn check_room(
    output: &mut Output,
    source: &Source,
    foreign: &str,
    is_own: impl Fn(&str) -> bool,
) -> Result<(), Error> {
    claim(output, source, foreign)?;
    let is_drawn = |name: &str| {
        name == "report.html" || (name.starts_with("figure-") && name.ends_with(".svg"))
    };
    output.check_room(|name| {
        name == "fit.cbor" || is_own(name) || (cfg!(feature = "plot") && is_drawn(name))
    })
}

/// Adds `report.html`, and each of its figures as a file.
#[cfg(feature = "plot")]
pub(crate) fn write_page(page: &mcp_plot::Page, output: &mut Output) -> Result<(), Error> {
    page.figures()
        .iter()
        .try_for_each(|figure| output.text(&format!("figure-{}.svg", figure.name), &figure.svg))?;
    output.text("report.html", &page.html())
}
