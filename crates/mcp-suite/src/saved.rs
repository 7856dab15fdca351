//! Fits with their settings, through serde.

use serde::{Deserialize, Deserializer, Serialize, de::Error as _};

/// The version of the format that this release writes. It reads this one and all earlier ones.
const VERSION: u32 = 2;

/// A fit with the settings and the seed that made it, for any self-describing serde format.
///
/// A loaded fit gives identical predictions. Loading checks it, and refuses a fit of the other
/// pipeline or of a newer format. A DIISCO fit with a custom kernel refuses to be serialised.
///
/// ```
/// use mcp_suite::{dialogue, expr::simulate::Simulation};
///
/// let (cells, settings) = (Simulation::small().run()?.cells, dialogue::Settings::default());
/// let json = serde_json::to_string(&dialogue::Saved::new(&settings, &dialogue::fit(&cells, &settings)?))?;
/// let loaded: dialogue::Saved = serde_json::from_str(&json)?;
/// let scores = loaded.fit.apply(&cells)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(
    serialize = "S: Serialize, F: Serialize",
    deserialize = "S: Deserialize<'de> + Method, F: Deserialize<'de>"
))]
pub struct Saved<S, F> {
    // First, so that it is checked before anything that a newer version may have changed.
    #[serde(deserialize_with = "Format::checked::<S, _>")]
    format: Format,
    /// The settings, which include the seed.
    pub settings: S,
    /// The fit.
    pub fit: F,
}

/// The settings of one of the two pipelines.
pub trait Method: Clone {
    /// The pipeline's name in a saved fit.
    const NAME: &str;
}

impl Method for crate::dialogue::Settings {
    const NAME: &str = "DIALOGUE";
}

impl Method for crate::diisco::Settings {
    const NAME: &str = "DIISCO";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Format {
    version: u32,
    method: String,
}

impl Format {
    fn checked<'de, S: Method, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Self::deserialize(deserializer)? {
            Self { version, .. } if version > VERSION => Err(D::Error::custom(format!(
                "the fit has format version {version}, and this release reads up to {VERSION}; upgrade mcp-suite"
            ))),
            Self { method, .. } if method != S::NAME => {
                Err(D::Error::custom(format!("it is a fit of {method:?}, not of {:?}", S::NAME)))
            }
            format => Ok(format),
        }
    }
}

impl<S: Method, F: Clone> Saved<S, F> {
    /// A copy of a fit and its settings.
    pub fn new(settings: &S, fit: &F) -> Self {
        Self::of(settings, fit.clone())
    }
}

impl<S: Method, F> Saved<S, F> {
    pub(crate) fn of(settings: &S, fit: F) -> Self {
        Self {
            format: Format { version: VERSION, method: S::NAME.into() },
            settings: settings.clone(),
            fit,
        }
    }
}
