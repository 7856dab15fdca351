//! SVG figures, and one self-contained HTML page that holds them.
//!
//! Figures use no script, font file or external link, and colours that colour-blind readers can tell
//! apart. Their size is bounded whatever the data's: points are thinned, and maps and wide heat maps
//! averaged. Labels are always text. Values that are not finite are left out.
//!
//! ```
//! use mcp_plot::{Colour, Figure, Page, Plot};
//!
//! let plot = Plot::new("T cells", "Day", "Share").line(&[[0.0, 0.1], [7.0, 0.4]], Colour::Blue);
//! let figure = Figure::panels(&[plot]).named("growth", "T cells expand <4-fold>.");
//! let mut page = Page::new("Growth");
//! page.figure(&figure);
//! assert!(page.html().contains("&lt;4-fold&gt;"));
//! ```

mod axis;
mod bars;
mod canvas;
mod colour;
mod graphs;
mod heat_map;
mod map;
mod page;
mod panels;
mod plot;

pub use colour::{Colour, Key};
pub use graphs::{Arrow, Snapshot};
pub use heat_map::HeatMap;
pub use map::Map;
pub use page::{Page, rounded};
pub use plot::{Dot, MOST_POINTS, Plot};

/// A finished drawing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Figure {
    /// The stem of its file.
    pub name: String,
    /// What it shows, in words.
    pub caption: String,
    /// A whole SVG document.
    pub svg: String,
}

impl Figure {
    /// Sets its name and caption.
    pub fn named(self, name: impl Into<String>, caption: impl Into<String>) -> Self {
        Self { name: name.into(), caption: caption.into(), ..self }
    }
}
