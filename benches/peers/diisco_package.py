"""Time the authors' DIISCO package on the files that `peers diisco` exported.

Usage: diisco_package.py FOLDER STEPS LENGTH_F LENGTH_W DRAWS. Prints the seconds of the fit and of
the draws at 100 times.
"""

import contextlib
import sys
import time
from pathlib import Path

import numpy as np
import torch
from diisco import DIISCO


def load(path: Path) -> torch.Tensor:
    """Read a table of numbers with a header."""
    return torch.tensor(np.loadtxt(path, delimiter=",", skiprows=1), dtype=torch.float64)


def main() -> None:
    """Fit with fixed hyperparameters, then draw."""
    folder, steps, length_f, length_w, draws = sys.argv[1:]
    torch.set_default_dtype(torch.float64)
    series = load(Path(folder) / "series.csv")
    times, values = series[:, :1], series[:, 1:]
    hyperparameters = {
        "lengthscale_f": float(length_f),
        "lengthscale_w": float(length_w),
        "lengthscale_w_range": 0.1 * float(length_w),
        "sigma_f": 0.5,
        "sigma_y": 0.5,
    }
    with contextlib.redirect_stdout(sys.stderr):
        # The first fit pays for lazy imports, which are no part of the method.
        DIISCO(lambda_matrix=torch.ones(2, 2)).fit(times, values[:, :2], n_iter=2, hypers_to_optim=[])
        model = DIISCO(lambda_matrix=load(Path(folder) / "mask.csv"), hypers_init_vals=hyperparameters)
        start = time.perf_counter()
        model.fit(times, values, n_iter=int(steps), lr=0.005, hypers_to_optim=[])
        fitted = time.perf_counter()
        if int(draws):
            grid = torch.linspace(float(times.min()), float(times.max()), 100).reshape(-1, 1)
            model.sample(grid, n_samples=int(draws))
    print(fitted - start, time.perf_counter() - fitted)


if __name__ == "__main__":
    main()
