"""Write scanpy's results for an .h5ad of counts, for `scanpy-agreement`.

Usage: scanpy_results.py FILE CELL_TYPE FOLDER. Writes every type's Wilcoxon scores against the rest,
and the one type's variable genes and PCs.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy as sc


def main() -> None:
    """Run scanpy at its default settings."""
    path, cell_type, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    cells = sc.read_h5ad(path)
    is_chosen = cells.obs["cell_type"] == cell_type
    flags = sc.pp.highly_variable_genes(cells[is_chosen].copy(), flavor="seurat_v3", n_top_genes=2000, inplace=False)
    variable = flags.loc[cells.var_names, "highly_variable"]
    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)

    sc.tl.rank_genes_groups(cells, "cell_type", method="wilcoxon")
    genes = pd.DataFrame({"variable": variable.astype(int)})
    for name, tests in sc.get.rank_genes_groups_df(cells, None).set_index("names").groupby("group"):
        genes[f"z {name}"] = tests["scores"]
        genes[f"up {name}"] = ((tests["scores"] > 0) & (tests["pvals_adj"] <= 0.01)).astype(int)
    genes.to_csv(folder / "genes.csv", index=False)

    chosen = cells[is_chosen, variable].copy()
    chosen.X = chosen.X.toarray().astype(np.float64)
    sc.pp.scale(chosen)
    sc.pp.pca(chosen, n_comps=30)
    pd.DataFrame(chosen.obsm["X_pca"]).add_prefix("PC").to_csv(folder / "pcs.csv", index=False)


if __name__ == "__main__":
    main()
