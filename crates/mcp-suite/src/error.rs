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

impl Error {
    /// Whether the run stopped because its monitor cancelled it.
    pub fn is_cancelled(&self) -> bool {
        use crate::{dialogue, diisco};
        use mcp_core::Error::Cancelled;
        matches!(
            self,
            Self::Input(Cancelled)
                | Self::Dialogue(dialogue::Error::Input(Cancelled))
                | Self::Diisco(diisco::Error::Input(Cancelled))
        )
    }
}

impl From<mcp_expr::Error> for Error {
    fn from(error: mcp_expr::Error) -> Self {
        Self::Dialogue(error.into())
    }
}

impl From<mcp_spatial::Error> for Error {
    fn from(error: mcp_spatial::Error) -> Self {
        Self::Dialogue(error.into())
    }
}

impl From<gprn_vi::Error> for Error {
    fn from(error: gprn_vi::Error) -> Self {
        Self::Diisco(error.into())
    }
}
