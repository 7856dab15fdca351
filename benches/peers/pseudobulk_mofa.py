"""Time what many users pick instead: read, sum by sample and cell type, and fit MOFA with ten factors.

Usage: pseudobulk_mofa.py FILE [CELL_TYPE ...]. Prints the seconds, without the imports, and the peak megabytes.
"""

import resource
import sys
import time

import anndata
import numpy as np
import scipy.sparse
from factor_models import GENES, mofa


def main() -> None:
    """Run the steps of MOFAcell."""
    start = time.perf_counter()
    cells = anndata.read_h5ad(sys.argv[1])
    samples = cells.obs["sample"].cat.codes.to_numpy().astype(int)
    types = cells.obs["cell_type"].cat
    count = samples.max() + 1
    rows = types.codes.to_numpy().astype(int) * count + samples
    shape = (len(types.categories) * count, len(rows))
    sums = scipy.sparse.csr_matrix((np.ones(len(rows), "f4"), (rows, np.arange(len(rows)))), shape) @ cells.X
    views = []
    for name in sys.argv[2:] or types.categories:
        first = types.categories.get_loc(name) * count
        counts = sums[first : first + count].toarray().astype(float)
        with np.errstate(invalid="ignore"):
            logs = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
        logs = logs[:, np.argsort(-np.nanvar(logs, axis=0))[:GENES]]
        views.append(logs - np.nanmean(logs, axis=0))
    mofa(views)
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


if __name__ == "__main__":
    main()
