"""Time what users run before bixverse-sc: read, normalise, and each cell type's variable genes and PCs.

Usage: scanpy_features.py FILE [CELL_TYPE ...]. Prints the seconds, without the imports, and the peak megabytes.
"""

import resource
import sys
import time

import scanpy as sc


def main() -> None:
    """Run scanpy's usual steps."""
    start = time.perf_counter()
    cells = sc.read_h5ad(sys.argv[1])
    labels = cells.obs["cell_type"]
    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)
    for name in sys.argv[2:] or labels.cat.categories:
        own = cells[labels == name].copy()
        sc.pp.highly_variable_genes(own, n_top_genes=2000, subset=True)
        sc.pp.scale(own)
        sc.pp.pca(own, n_comps=30)
    cells.X.tocsc()
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


if __name__ == "__main__":
    main()
