/// Why a run's results cannot be read, made or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name or setting is wrong.
    #[error(transparent)]
    Input(#[from] mcp_core::Error),
    /// DIALOGUE failed.
    #[error(transparent)]
    Dialogue(#[from] crate::dialogue::Error),
    /// DIISCO failed.
    #[error(transparent)]
    Diisco(#[from] crate::diisco::Error),
    /// A file is wrong, or cannot be written.
    #[cfg(feature = "io")]
    #[error(transparent)]
    File(#[from] mcp_io::Error),
}

/// Adds `report.html`, and each of its figures as a file.
#[cfg(all(feature = "io", feature = "plot"))]
pub(crate) fn write_page(
    page: &mcp_plot::Page,
    output: &mut mcp_io::Output,
) -> Result<(), mcp_io::Error> {
    page.figures()
        .iter()
        .try_for_each(|figure| output.text(&format!("figure-{}.svg", figure.name), &figure.svg))?;
    output.text("report.html", &page.html())
}
