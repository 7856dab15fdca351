//! A tree of groups and arrays, in an HDF5 file or a zarr folder. anndata lays its data out alike in both.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use crate::{Problem, hdf5};

/// What an array's elements are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Number,
    Boolean,
    Text,
    Other,
}

enum Backend {
    Hdf5(hdf5::File),
    #[cfg(feature = "zarr")]
    Zarr(crate::zarr::Folder),
}

/// Paths lead from `root`, which is empty or ends in a slash.
pub(crate) struct Store {
    backend: Backend,
    pub path: PathBuf,
    pub root: String,
}

/// Passes calls on to the backend, with their paths made whole.
macro_rules! delegate {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        pub fn $name(&self, path: &str $(, $argument: $kind)*) -> $result {
            let path = self.whole(path);
            match &self.backend {
                Backend::Hdf5(file) => file.$name(&path $(, $argument)*),
                #[cfg(feature = "zarr")]
                Backend::Zarr(folder) => folder.$name(&path $(, $argument)*),
            }
        }
    )*};
}

/// Whether a folder is the root of a zarr store, of version 3 or 2.
pub(crate) fn is_zarr(path: &Path) -> bool {
    ["zarr.json", ".zgroup"].iter().any(|name| path.join(name).is_file())
}

impl Store {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let backend = match is_zarr(path) {
            #[cfg(feature = "zarr")]
            true => Backend::Zarr(crate::zarr::Folder::new(path)),
            #[cfg(not(feature = "zarr"))]
            true => return Err(Problem::NeedsFeature { feature: "zarr" }),
            false => Backend::Hdf5(hdf5::File::open(path)?),
        };
        Ok(Self { backend, path: path.into(), root: String::new() })
    }

    /// The same store, seen from a group within it.
    pub fn within(self, group: &str) -> Self {
        let root = if group.is_empty() {
            self.root.clone()
        } else {
            self.whole(group.trim_end_matches('/')) + "/"
        };
        Self { root, ..self }
    }

    /// For a caller that reads from several threads itself.
    pub fn sequential(self) -> Self {
        match self.backend {
            Backend::Hdf5(file) => Self { backend: Backend::Hdf5(file.sequential()), ..self },
            #[cfg(feature = "zarr")]
            Backend::Zarr(_) => self,
        }
    }

    fn whole(&self, path: &str) -> String {
        format!("{}{path}", self.root)
    }

    delegate! {
        is_dataset() -> bool;
        children() -> Vec<String>;
        texts_of(attribute: &str) -> Option<Vec<String>>;
        sizes_of(attribute: &str) -> Option<Vec<usize>>;
        flag_of(attribute: &str) -> bool;
        shape() -> Result<Vec<usize>, Problem>;
        chunk_rows() -> Result<usize, Problem>;
        kind() -> Result<Kind, Problem>;
        texts() -> Result<Vec<String>, Problem>;
        booleans() -> Result<Vec<Option<bool>>, Problem>;
        whole_numbers() -> Result<Option<Vec<Option<i128>>>, Problem>;
        integers() -> Result<Vec<i64>, Problem>;
        indices(rows: Range<usize>) -> Result<Vec<u32>, Problem>;
        doubles() -> Result<Vec<f64>, Problem>;
        singles(rows: Option<Range<usize>>) -> Result<Vec<f32>, Problem>;
    }

    pub fn text_of(&self, path: &str, attribute: &str) -> Option<String> {
        self.texts_of(path, attribute)?.pop()
    }

    /// The file behind an array of records, which only anndata before 0.7 wrote.
    pub fn with_records(&self, path: &str) -> Result<&hdf5::File, Problem> {
        match &self.backend {
            Backend::Hdf5(file) if self.root.is_empty() => Ok(file),
            _ => Err(Problem::Unsupported {
                element: self.whole(path),
                uses: "an array of records".into(),
            }),
        }
    }
}
