"""Prints how well MOFA's and Tucker's best of ten factors follow the column `activity` of a pseudobulk .h5ad."""

import contextlib
import io
import sys

import anndata
import numpy as np
from mofapy2.run.entry_point import entry_point

FACTORS = 10
GENES = 1000


def read_views(path: str) -> tuple[list[np.ndarray], np.ndarray]:
    """Each type's most variable genes, log-normalised and centred, with NaN for a sample that lacks the type."""
    sums = anndata.read_h5ad(path)
    samples = sums.obs["sample"].cat.codes.to_numpy()
    activity = np.zeros(samples.max() + 1)
    activity[samples] = sums.obs["activity"]
    views = []
    for name in sums.obs["cell_type"].cat.categories:
        rows = (sums.obs["cell_type"] == name).to_numpy()
        counts = sums.X[rows].toarray().astype(float)
        logs = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
        logs = logs[:, np.argsort(-logs.var(axis=0))[:GENES]]
        view = np.full((len(activity), logs.shape[1]), np.nan)
        view[samples[rows]] = logs - logs.mean(axis=0)
        views.append(view)
    return views, activity


def mofa(views: list[np.ndarray]) -> np.ndarray:
    with contextlib.redirect_stdout(io.StringIO()):
        model = entry_point()
        model.set_data_matrix([[view.copy()] for view in views])
        model.set_model_options(factors=FACTORS)
        model.set_train_options(seed=0, quiet=True)
        model.build()
        model.run()
    return model.model.nodes["Z"].getExpectation()


def tucker(views: list[np.ndarray]) -> np.ndarray:
    """Principal components of the views side by side, turned by varimax of their loadings."""
    joined = np.nan_to_num(np.hstack(views))
    loadings = np.linalg.svd(joined, full_matrices=False)[2][:FACTORS].T
    rotation = np.eye(FACTORS)
    for _ in range(100):
        left, _, right = np.linalg.svd(loadings.T @ (loadings @ rotation) ** 3)
        rotation = left @ right
    return joined @ loadings @ rotation


def main() -> None:
    views, activity = read_views(sys.argv[1])
    for factors in (mofa(views), tucker(views)):
        print(np.nanmax(np.abs(np.corrcoef(factors.T, activity)[-1, :-1])))


if __name__ == "__main__":
    main()
