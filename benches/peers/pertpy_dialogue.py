"""Time pertpy's DIALOGUE from log values and PCs to its refined scores.

Usage: pertpy_dialogue.py FILE PROGRAMS [CELL_TYPE ...]. Prints the seconds and the peak megabytes. Reading, the PCs
and a first call on a few genes, in which numba compiles, are not timed.
"""

import contextlib
import resource
import sys
import time

import anndata
import numpy as np
import pertpy as pt
import scanpy as sc


def run(cells: anndata.AnnData, programs: int) -> None:
    """Run the three phases."""
    method = pt.tl.Dialogue(celltype_key="cell_type", sample_key="sample", n_programs=programs)
    method.fit_programs(cells)
    method.test_celltype_pairs(cells)
    method.refine_scores(cells)


def main() -> None:
    """Prepare the cells, and time the second call."""
    cells = sc.read_h5ad(sys.argv[1])
    if sys.argv[3:]:
        cells = cells[cells.obs["cell_type"].isin(sys.argv[3:])].copy()
    cells.obs["cellQ"] = np.log(np.asarray(cells.X.sum(axis=1)).ravel())
    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)
    sc.pp.highly_variable_genes(cells, n_top_genes=2000)
    sc.pp.pca(cells, n_comps=30)
    with contextlib.redirect_stdout(sys.stderr):
        run(cells[:, np.flatnonzero(cells.var["highly_variable"])[:100]].copy(), 1)
        start = time.perf_counter()
        run(cells, int(sys.argv[2]))
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


if __name__ == "__main__":
    main()
