//! Writing whole files, and whole sets of them.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use mcp_core::Table;
use rayon::prelude::*;

use crate::{Error, Problem, error::at, write_csv};

/// Lists the files of the last run, each with its checksum.
const MANIFEST: &str = ".mcp-files";
const STAGING: &str = ".mcp-staging-";
/// A file in the staging folder, locked for as long as its run is alive.
const ALIVE: &str = ".alive";

/// Lets `write` fill a temporary file, which then replaces `path` in one step.
pub(crate) fn write_whole(
    path: &Path,
    write: impl FnOnce(&Path) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let folder =
        path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Opened by hand so that the file gets the user's usual permissions, not private ones.
    let file =
        tempfile::Builder::new().prefix(STAGING).make_in(folder, |path| File::create_new(path))?;
    write(file.path())?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| failure.error.into())
}

/// One run's files in a folder.
///
/// Everything is written beside the earlier results first. Only [`commit`](Self::commit) replaces
/// those, so a failure or an interruption before it leaves them whole. It also removes what an earlier
/// run wrote and this one does not, unless that was edited since. Other files are never touched.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// let mut output = mcp_io::Output::new(folder.path())?;
/// output.tables(&[mcp_core::Table::from_rows("genes", ["gene"], [["ISG15".into()]])])?;
/// output.commit()?;
/// assert_eq!(std::fs::read_to_string(folder.path().join("genes.csv"))?, "gene\nISG15\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Output {
    folder: PathBuf,
    // Before the folder, so that it is closed before that is removed.
    _alive: File,
    staging: tempfile::TempDir,
    names: Vec<String>,
    inputs: Vec<PathBuf>,
}

impl Output {
    /// Makes the folder if needed. Call it before long work, to learn early that it cannot be written.
    pub fn new(folder: impl Into<PathBuf>) -> Result<Self, Error> {
        let folder = folder.into();
        let staging = std::fs::create_dir_all(&folder)
            .and_then(|()| tempfile::Builder::new().prefix(STAGING).tempdir_in(&folder));
        let staging = staging.map_err(at(&folder))?;
        let alive = File::create(staging.path().join(ALIVE)).map_err(at(&folder))?;
        // Some cluster file systems have no locks. Only two runs into one folder would notice.
        _ = alive.try_lock();
        Ok(Self { folder, _alive: alive, staging, names: Vec::new(), inputs: Vec::new() })
    }

    /// Marks a file as an input of this run. It is neither replaced nor removed, even if an earlier run wrote it.
    pub fn protect(&mut self, input: impl AsRef<Path>) {
        self.inputs.extend(input.as_ref().canonicalize());
    }

    /// Fails if the earlier run wrote this file, which marks results of another kind.
    pub fn refuse_to_replace(&self, name: &str) -> Result<(), Error> {
        let listed = std::fs::read_to_string(self.folder.join(MANIFEST)).unwrap_or_default();
        let is_there =
            entries(&listed).any(|(_, earlier)| earlier == name) && self.folder.join(name).exists();
        if is_there { Err(at(&self.folder)(Problem::OtherResults)) } else { Ok(()) }
    }

    fn stage(&mut self, name: &str) -> Result<PathBuf, Error> {
        let is_new = is_plain(name) && !self.names.iter().any(|known| known == name);
        mcp_core::Error::check_setting("name", name, is_new, "a plain file name, given once")
            .map_err(at(&self.folder))?;
        self.names.push(name.into());
        Ok(self.staging.path().join(name))
    }

    /// Adds a file, which `write` makes at the path that it is given.
    pub fn file(
        &mut self,
        name: &str,
        write: impl FnOnce(&Path) -> Result<(), Error>,
    ) -> Result<(), Error> {
        write(&self.stage(name)?).map_err(|error| at(&self.folder.join(name))(error.problem))
    }

    /// Adds a file of text.
    pub fn text(&mut self, name: &str, text: &str) -> Result<(), Error> {
        self.file(name, |path| std::fs::write(path, text).map_err(at(path)))
    }

    /// Adds each table as `<name>.csv`.
    pub fn tables(&mut self, tables: &[Table<'_>]) -> Result<(), Error> {
        let names: Vec<_> = tables.iter().map(|table| format!("{}.csv", table.name())).collect();
        let paths = names.iter().map(|name| self.stage(name)).collect::<Result<Vec<_>, _>>()?;
        tables.par_iter().zip(paths).zip(names).try_for_each(|((table, path), name)| {
            File::create(path)
                .and_then(|file| write_csv(file, table))
                .map_err(at(&self.folder.join(name)))
        })
    }

    /// Replaces the earlier results. If a file in the way is not from an earlier run, nothing changes.
    pub fn commit(self) -> Result<(), Error> {
        let (place, staged) =
            (|name: &str| self.folder.join(name), |name: &str| self.staging.path().join(name));
        let listed = std::fs::read_to_string(place(MANIFEST)).unwrap_or_default();
        let earlier = entries(&listed);
        let mut all: BTreeMap<&str, String> =
            earlier.map(|(sum, name)| (name, sum.into())).collect();
        let is_input =
            |name: &str| place(name).canonicalize().is_ok_and(|path| self.inputs.contains(&path));

        let check = |name: &String| {
            // A table that has our header is ours, even if it was copied here without the list.
            let is_ours = all.contains_key(name.as_str())
                || (name.ends_with(".csv")
                    && header(&place(name)).ok() == header(&staged(name)).ok());
            if place(name).symlink_metadata().is_ok()
                && (!is_ours || is_input(name) || place(name).is_dir())
            {
                return Err(at(&place(name))(Problem::InTheWay));
            }
            let synced =
                File::options().append(true).open(staged(name)).and_then(|file| file.sync_all());
            synced.and_then(|()| checksum(&staged(name))).map_err(at(&place(name)))
        };
        let sums = self.names.par_iter().map(check).collect::<Result<Vec<_>, _>>()?;
        all.extend(self.names.iter().map(String::as_str).zip(sums));
        // Listed before they move, so that the next run knows the files of an interrupted one.
        let list = |all: &BTreeMap<&str, String>| {
            let text = String::from_iter(all.iter().map(|(name, sum)| format!("{sum} {name}\n")));
            write_whole(&place(MANIFEST), |path| Ok(std::fs::write(path, text)?))
                .map_err(at(&place(MANIFEST)))
        };
        list(&all)?;
        self.names.iter().try_for_each(|name| {
            std::fs::rename(staged(name), place(name)).map_err(at(&place(name)))
        })?;
        let stale: Vec<_> = all
            .extract_if(.., |name, _| !self.names.iter().any(|new| new == name) && !is_input(name))
            .collect();
        for (name, _) in
            stale.iter().filter(|(name, sum)| checksum(&place(name)).is_ok_and(|now| now == *sum))
        {
            std::fs::remove_file(place(name)).map_err(at(&place(name)))?;
        }
        // What a killed run left is of no use, but no harm either if it cannot be removed.
        for entry in std::fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let is_alive = || {
                File::open(entry.path().join(ALIVE)).is_ok_and(|file| {
                    matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock))
                })
            };
            if entry.file_name().to_string_lossy().starts_with(STAGING) && !is_alive() {
                _ = std::fs::remove_dir_all(entry.path());
            }
        }
        if stale.is_empty() { Ok(()) } else { list(&all) }
    }
}

/// The checksums and names in a manifest.
fn entries(listed: &str) -> impl Iterator<Item = (&str, &str)> {
    listed.lines().filter_map(|line| line.split_once(' ')).filter(|(_, name)| is_plain(name))
}

fn is_plain(name: &str) -> bool {
    !name.starts_with('.')
        && !name.contains(['\n', '\r'])
        && Path::new(name).file_name().is_some_and(|last| last == name)
}

fn header(path: &Path) -> io::Result<String> {
    let mut line = String::new();
    BufReader::new(io::Read::take(File::open(path)?, 1 << 20)).read_line(&mut line).map(|_| line)
}

fn checksum(path: &Path) -> io::Result<String> {
    let mut reader = flate2::CrcReader::new(File::open(path)?);
    let length = io::copy(&mut reader, &mut io::sink())?;
    Ok(format!("{:08x}:{length}", reader.crc().sum()))
}
