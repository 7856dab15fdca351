"""Compare what `reader-agreement` read and wrote with what anndata, scanpy and pandas read.

Usage: readers.py DATA FOLDER. FOLDER/index.csv lists each input with the file that holds our reading of it.
"""

import sys
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse

Pair = tuple[frozenset[str], frozenset[str]]


def their_cells(path: Path, layer: str) -> ad.AnnData:
    """Read cells with the Python tool for their format."""
    if path.is_dir():
        return sc.read_10x_mtx(path, make_unique=False)
    if path.suffix == ".h5":
        return sc.read_10x_h5(path, genome=None if layer == "X" else layer)
    cells = ad.read_h5ad(path)
    if layer == "raw":
        return ad.AnnData(cells.raw.X, obs=cells.obs, var=cells.raw.var, obsm=dict(cells.obsm))
    cells.X = cells.X if layer == "X" else cells.layers[layer]
    return cells


def check_cells(theirs: ad.AnnData, ours: ad.AnnData) -> None:
    """Names, values, columns and embeddings must be equal."""
    assert list(ours.obs_names) == list(theirs.obs_names) and list(ours.var_names) == list(theirs.var_names)
    assert (sparse.csr_matrix(ours.X) != sparse.csr_matrix(theirs.X).astype(np.float32)).nnz == 0
    assert list(ours.obs) == list(theirs.obs)
    for name, column in ours.obs.items():
        kind = str if isinstance(column.dtype, pd.CategoricalDtype) else float
        assert column.astype(kind).equals(theirs.obs[name].astype(kind)), name
    assert all(np.array_equal(values, theirs.obsm[name]) for name, values in ours.obsm.items())


def their_pairs(path: Path) -> set[Pair]:
    """Read pairs with pandas. CellPhoneDB's come from its own summary column, which our reader does not use."""
    if path.is_dir():
        genes = set(pd.read_csv(path / "gene_input.csv")["gene_name"])
        names = pd.read_csv(path / "interaction_input.csv")["interactors"]
        cuts = ((name[:at], name[at + 1 :]) for name in names for at, letter in enumerate(name) if letter == "-")
        split = ((frozenset(first.split("+")), frozenset(second.split("+"))) for first, second in cuts)
        return {pair for pair in split if pair[0] | pair[1] <= genes}
    table = pd.read_csv(path, sep="\t" if path.suffix == ".txt" else ",", encoding="latin-1", keep_default_na=False)
    wanted = r"(?i)(source|target)_genesymbol|(ligand|receptor)(_symbol|\.ApprovedSymbol| gene symbol)"
    return as_pairs(table.filter(regex=f"{wanted}$"))


def as_pairs(table: pd.DataFrame) -> set[Pair]:
    """The distinct pairs of a table with two columns."""
    rows = table.map(
        lambda label: frozenset(map(str.strip, label.replace("&", "_").removeprefix("COMPLEX:").split("_")))
    )
    return set(zip(rows.iloc[:, 0], rows.iloc[:, 1]))


def main() -> None:
    """Print a line per input; stop at the first difference."""
    data, folder = Path(sys.argv[1]), Path(sys.argv[2])
    for source, layer, copy in pd.read_csv(folder / "index.csv", keep_default_na=False).itertuples(index=False):
        if copy.endswith(".h5ad"):
            check_cells(their_cells(data / source, layer), ad.read_h5ad(folder / copy))
        else:
            theirs, ours = their_pairs(data / source), as_pairs(pd.read_csv(folder / copy, keep_default_na=False))
            assert theirs == ours, (source, len(theirs ^ ours), list(theirs ^ ours)[:5])
        print(f"equal: {source} {layer}")

    scores, table = ad.read_h5ad(folder / "run/scores.h5ad"), pd.read_csv(folder / "run/scores.csv", index_col=0)
    np.testing.assert_allclose(scores.to_df(), table[scores.var_names], rtol=1e-6)
    assert list(scores.uns["genes"]["gene"]) == list(pd.read_csv(folder / "run/genes.csv")["gene"])
    assert scores.uns["programs"]["reported"].dtype == bool
    print("anndata opens scores.h5ad, and it equals the tables")


if __name__ == "__main__":
    main()
