/// Which version of a method to run. Each names one value of that method's rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Preset {
    /// The recommended one, whose tests are calibrated.
    #[default]
    Default,
    /// As the authors' package, so that earlier results can be checked.
    Published,
}
