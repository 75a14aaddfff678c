"""The Wisconsin breast cancer data, read from the copy beside this file."""

from importlib.resources import files
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats


def load_wisconsin(
    *, missing: Literal["median", "nan"] = "median"
) -> tuple[Floats, NDArray[np.str_]]:
    """Load the original Wisconsin breast cancer data (not scikit-learn's 569 × 30 set).

    Parameters
    ----------
    missing : {"median", "nan"}, default "median"
        What to put in the 16 empty cells, all under bare nuclei: the column's median, or NaN.

    Returns
    -------
    X : ndarray of shape (699, 9)
        Scores from 1 to 10 for clump thickness, uniformity of cell size, uniformity of cell
        shape, marginal adhesion, epithelial cell size, bare nuclei, bland chromatin, normal
        nucleoli and mitoses.
    y : ndarray of shape (699,)
        "benign" (458 rows) or "malignant" (241 rows).

    Notes
    -----
    Breast Cancer Wisconsin (Original), by W. H. Wolberg, University of Wisconsin Hospitals, from
    the UCI Machine Learning Repository under CC BY 4.0. The rows are those of ``biopsy`` in R's
    MASS package, without the id column.
    """
    if missing not in ("median", "nan"):
        raise ValueError(f"missing must be 'median' or 'nan', got {missing!r}.")
    _, *lines = files(__package__).joinpath("wisconsin.csv").read_text("utf-8").splitlines()
    rows = [line.split(",") for line in lines]
    X = np.array([[float(cell or "nan") for cell in row[:-1]] for row in rows])
    if missing == "median":
        X = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)
    return X, np.array([row[-1] for row in rows])
