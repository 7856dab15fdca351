use serde::{Deserialize, Serialize};

/// Where some data came from. Results open with it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Source {
    /// The caller built them.
    #[default]
    Memory,
    /// A file or folder of this name.
    File(String),
    /// One of the simulators drew them.
    Simulated,
}

impl Source {
    /// The last part of a path. The rest stays out of results, which are passed on to others.
    pub fn of_path(path: &std::path::Path) -> Self {
        Self::File(path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned())
    }

    /// The sentence that opens a result, with the version of the libraries that made it.
    pub fn heading(&self, version: &str) -> String {
        let input = match self {
            Self::Memory => "data in memory".into(),
            Self::File(name) => format!("{name:?}"),
            Self::Simulated => "simulated data, not a real study".into(),
        };
        format!("Input: {input}; analysed by mcp-suite {version}.")
    }
}
