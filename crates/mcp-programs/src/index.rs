//! The three ways to count programs, kept apart by type.

/// A position among all candidates, reported or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CandidateIndex(pub usize);

/// A position among the reported programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ProgramIndex(pub usize);

/// A position among the programs that one cell type is a member of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PartIndex(pub usize);

impl CandidateIndex {
    pub fn name(self) -> String {
        format!("MCP{}", self.0 + 1)
    }
}
