//! The list of the files that runs have written to a folder, each with its checksum.

use std::{collections::BTreeSet, fs::File, io, path::Path};

use crate::{Error, error::at, output::write_whole};

const FILE: &str = ".mcp-files";

/// Names with their checksums. A file has two while a run replaces it.
pub(crate) struct Manifest(BTreeSet<(String, String)>);

impl Manifest {
    pub fn new(entries: impl IntoIterator<Item = (String, String)>) -> Self {
        Self(entries.into_iter().collect())
    }

    /// A folder without a list has no files of ours.
    pub fn read(folder: &Path) -> Self {
        let text = std::fs::read_to_string(folder.join(FILE)).unwrap_or_default();
        let entries = text.lines().filter_map(|line| line.split_once(' '));
        Self::new(
            entries.filter(|(_, name)| is_plain(name)).map(|(sum, name)| (name.into(), sum.into())),
        )
    }

    pub fn write(&self, folder: &Path) -> Result<(), Error> {
        let text: String = self.0.iter().map(|(name, sum)| format!("{sum} {name}\n")).collect();
        let path = folder.join(FILE);
        write_whole(&path, |staged| Ok(std::fs::write(staged, text)?)).map_err(at(&path))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub fn lists(&self, name: &str) -> bool {
        self.names().any(|listed| listed == name)
    }

    /// Whether a file exists, and is as a run wrote it.
    pub fn is_unchanged(&self, folder: &Path, name: &str) -> bool {
        checksum(&folder.join(name)).is_ok_and(|sum| self.0.contains(&(name.into(), sum)))
    }

    pub fn joined(&self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }

    /// Takes over an earlier list's entry for a file.
    pub fn keep(&mut self, earlier: &Self, name: &str) {
        self.0.extend(earlier.0.iter().filter(|(listed, _)| listed == name).cloned());
    }
}

/// Whether a name is that of a visible file in the folder itself.
pub(crate) fn is_plain(name: &str) -> bool {
    !name.starts_with('.')
        && !name.contains(['\n', '\r'])
        && Path::new(name).file_name().is_some_and(|last| last == name)
}

pub(crate) fn checksum(path: &Path) -> io::Result<String> {
    let mut reader = flate2::CrcReader::new(File::open(path)?);
    let length = io::copy(&mut reader, &mut io::sink())?;
    Ok(format!("{:08x}:{length}", reader.crc().sum()))
}
