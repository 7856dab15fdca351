//! Writing whole files, and whole sets of them.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use mcp_core::Table;
use rayon::prelude::*;

use crate::{
    Error, Problem,
    csv_out::write_csv_parts,
    error::at,
    manifest::{self, Manifest, is_plain},
    write_csv,
};

/// Marks the results of a run on simulated data.
const SIMULATED: &str = "SIMULATED.txt";
const STAGING: &str = ".mcp-staging-";
/// A file in the staging folder, locked for as long as its run is alive.
const ALIVE: &str = ".alive";

/// Makes a file at a path.
pub type FileWriter<'a> = dyn Fn(&Path) -> Result<(), Error> + Sync + 'a;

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
/// run wrote and this one does not. A file that was edited since, or that no run wrote, is never touched.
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
        let is_there = Manifest::read(&self.folder).lists(name) && self.folder.join(name).exists();
        if is_there { Err(at(&self.folder)(Problem::OtherResults)) } else { Ok(()) }
    }

    /// Adds `SIMULATED.txt`, which says that the run is on simulated data. It fails if the folder
    /// holds results without that file.
    pub fn mark_simulated(&mut self) -> Result<(), Error> {
        if self.names.iter().any(|name| name == SIMULATED) {
            return Ok(());
        }
        self.refuse_real_results()?;
        self.text(
            SIMULATED,
            "The results in this folder come from simulated data, not from a real study.\n",
        )
    }

    fn refuse_real_results(&self) -> Result<(), Error> {
        let earlier = Manifest::read(&self.folder);
        if !earlier.lists(SIMULATED) && earlier.names().any(|name| self.folder.join(name).exists())
        {
            return Err(at(&self.folder)(Problem::RealResults));
        }
        Ok(())
    }

    /// Fails now, as [`commit`](Self::commit) would later, if a file in the folder for which
    /// `will_write` holds may not be replaced.
    pub fn check_room(&self, will_write: impl Fn(&str) -> bool) -> Result<(), Error> {
        let earlier = Manifest::read(&self.folder);
        for entry in std::fs::read_dir(&self.folder).map_err(at(&self.folder))?.flatten() {
            if let Some(name) = entry.file_name().to_str().filter(|name| will_write(name)) {
                self.check_replaceable(name, &earlier)?;
            }
        }
        Ok(())
    }

    fn is_input(&self, name: &str) -> bool {
        self.folder.join(name).canonicalize().is_ok_and(|path| self.inputs.contains(&path))
    }

    fn check_replaceable(&self, name: &str, earlier: &Manifest) -> Result<(), Error> {
        let path = self.folder.join(name);
        if path.symlink_metadata().is_err() {
            return Ok(());
        }
        if !earlier.lists(name) || self.is_input(name) || path.is_dir() {
            return Err(at(&path)(Problem::InTheWay));
        }
        if earlier.is_unchanged(&self.folder, name) {
            Ok(())
        } else {
            Err(at(&path)(Problem::Edited))
        }
    }

    fn stage(&mut self, name: &str) -> Result<PathBuf, Error> {
        let is_new = is_plain(name) && !self.names.iter().any(|known| known == name);
        mcp_core::Error::check_argument("name", name, is_new, "a plain file name, given once")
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

    /// Adds several files, each with what makes it at the path that it is given. They are written in parallel.
    pub fn files(&mut self, files: &[(&str, &FileWriter<'_>)]) -> Result<(), Error> {
        let paths =
            files.iter().map(|(name, _)| self.stage(name)).collect::<Result<Vec<_>, _>>()?;
        files.par_iter().zip(paths).try_for_each(|((name, write), path)| {
            write(&path).map_err(|error| at(&self.folder.join(name))(error.problem))
        })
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

    /// Adds `<name>.csv` from tables with one header, holding one of them at a time.
    pub fn table_in_parts<'a>(
        &mut self,
        name: &str,
        parts: impl Iterator<Item = Table<'a>>,
    ) -> Result<(), Error> {
        self.file(&format!("{name}.csv"), |path| {
            File::create(path).and_then(|file| write_csv_parts(file, parts)).map_err(at(path))
        })
    }

    /// Replaces the earlier results. If a file in the way is not as an earlier run left it, nothing changes.
    pub fn commit(self) -> Result<(), Error> {
        let place = |name: &str| self.folder.join(name);
        let staged = |name: &str| self.staging.path().join(name);
        if self.names.iter().any(|name| name == SIMULATED) {
            self.refuse_real_results()?;
        }
        let earlier = Manifest::read(&self.folder);
        let check = |name: &String| {
            self.check_replaceable(name, &earlier)?;
            let synced =
                File::options().append(true).open(staged(name)).and_then(|file| file.sync_all());
            let checksum = synced
                .and_then(|()| manifest::checksum(&staged(name)))
                .map_err(at(&place(name)))?;
            Ok((name.clone(), checksum))
        };
        let mut new =
            Manifest::new(self.names.par_iter().map(check).collect::<Result<Vec<_>, Error>>()?);

        // Both versions are listed while they move, so that an interrupted run's files are known.
        earlier.joined(&new).write(&self.folder)?;
        for name in &self.names {
            std::fs::rename(staged(name), place(name)).map_err(at(&place(name)))?;
        }
        for name in earlier.names().filter(|name| !self.names.iter().any(|new| new == name)) {
            if self.is_input(name) {
                new.keep(&earlier, name);
            } else if earlier.is_unchanged(&self.folder, name) {
                std::fs::remove_file(place(name)).map_err(at(&place(name)))?;
            }
        }
        self.remove_abandoned();
        new.write(&self.folder)
    }

    /// What a killed run left is of no use, but no harm either if it cannot be removed.
    fn remove_abandoned(&self) {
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
    }
}
