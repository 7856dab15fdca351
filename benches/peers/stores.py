"""Write one .h5ad file in the other stores, and time Python's reader beside ours on each.

Usage: stores.py FILE FOLDER READER, where READER is the built `read-cells`. It fails if a matrix differs.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anndata
import hdf5plugin
import mudata
import numpy as np
import scipy.io
import zarr


def write(cells: anndata.AnnData, folder: Path) -> dict[str, Callable[[Path], Any]]:
    """Each store's name, with what reads its matrix in Python."""
    anndata.settings.allow_write_nullable_strings = True
    for version in (2, 3):
        anndata.io.write_elem(zarr.open_group(folder / f"{version}.zarr", mode="w", zarr_format=version), "/", cells)
    cells.write_h5ad(folder / "zstd.h5ad", compression=hdf5plugin.FILTERS["zstd"])
    mudata.MuData({"rna": cells.copy()}).write(folder / "cells.h5mu")
    (folder / "market").mkdir(exist_ok=True)
    scipy.io.mmwrite(folder / "market/matrix.mtx", cells.X.T, field="integer")
    (folder / "market/barcodes.tsv").write_text("\n".join(cells.obs_names))
    (folder / "market/features.tsv").write_text("\n".join(cells.var_names))
    return {
        "2.zarr": lambda path: anndata.read_zarr(path).X,
        "3.zarr": lambda path: anndata.read_zarr(path).X,
        "zstd.h5ad": lambda path: anndata.read_h5ad(path).X,
        "cells.h5mu": lambda path: mudata.read_h5mu(path)["rna"].X,
        "market": lambda path: scipy.io.mmread(path / "matrix.mtx").T.tocsr(),
    }


def main() -> None:
    """Print a row for each store, with the best of three times."""
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for name, read in write(anndata.read_h5ad(sys.argv[1]), folder).items():
        theirs, ours = [], []
        for _ in range(3):
            start = time.perf_counter()
            matrix = read(folder / name)
            theirs.append(time.perf_counter() - start)
            seconds, digest = map(float, subprocess.check_output([sys.argv[3], folder / name]).split())
            ours.append(seconds)
        rows, columns = (np.arange(size) % 101 + 1.0 for size in matrix.shape)
        if not np.isclose(digest, rows @ (matrix @ columns), rtol=1e-12):
            sys.exit(f"{name} differs")
        print(f"| {name} | {min(theirs):.3f} s | {min(ours):.3f} s |")


if __name__ == "__main__":
    main()
