"""Export to ONNX. lt writes its machines and the ensembles around them, and skl2onnx the rest.

Only a call of `to_onnx` imports the optional packages.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["to_onnx"]


def to_onnx(fitted: Any, X: Any, *, options: dict[Any, Any] | None = None) -> "ModelProto":
    """Convert a fitted machine to ONNX, and check the result on `X` in onnxruntime.

    It also registers lt's estimators with skl2onnx, whose own functions then accept them, without
    the check. They can convert ensembles of lt's regressors, but not of its classifiers.

    Parameters
    ----------
    fitted : lt estimator, Model, or a search, pipeline or ensemble of them
        Its kernel must be built in.
    X : array-like, sparse matrix or data frame, which may be Dask's
        One row or more, of which up to 256 are checked. Their type, such as float32 or float64,
        is the type of the input "X". A data frame gives an input for each column instead,
        under the column's name. An automatic model has one for each column that it reads: floats
        for numbers, strings for words, and seconds since 1970 for dates. Its graph knows the
        spellings of levels in all of `X`.
    options : dict, optional
        skl2onnx's options for the other steps of a pipeline, by their class or ``id``.

    Returns
    -------
    onnx.ModelProto
        A regressor has the output "variable", of shape (n_rows, n_targets). Any other has "label",
        then "probabilities" if it has ``predict_proba``, then "scores", its ``decision_function``.
        An output whose name a column has taken gets an underscore at its end. A run fails on a
        row that `fitted` would refuse for NaN or infinity.

    Raises
    ------
    ValueError
        With the reason, if the result would not give the answers of `fitted`.
    ImportError
        Without the extra ``onnx``.

    Notes
    -----
    The graph takes any number of rows, in batches of bounded memory. Labels may be strings,
    integers, booleans or floats. The Laplacian, chi-squared and ``Matern(nu=0.5)`` kernels cannot
    use a matrix product, so they run much more slowly.

    These wrappers export, around lt's estimators or those that skl2onnx converts:

    - `CalibratedClassifierCV`, `FixedThresholdClassifier` and `TunedThresholdClassifierCV`;
    - `OneVsRestClassifier`, `OneVsOneClassifier`, `MultiOutputRegressor` and
      `MultiOutputClassifier`, which gives only "label", with a column for each target;
    - the voting, bagging, stacking and AdaBoost classifiers and regressors, and `RANSACRegressor`.

    A float32 sample is refused if its rounding, or that of the centres, moves the answers by more
    than a thousandth of their size. If only float32 arithmetic is too coarse, as with a large C,
    the graph computes in float64, and is slower and twice as large. skl2onnx converts some steps
    only in float32. Huge coefficients can make lt's own rounding exceed the graph's error.
    """
    for package in "onnx", "onnxruntime", "skl2onnx":
        try:
            import_module(package)
        except ModuleNotFoundError as error:
            message = f"lt.to_onnx needs {error.name}. In a clone of lt: pip install '.[onnx]'"
            raise ModuleNotFoundError(message, name=error.name) from error
    from .export import export

    return export(fitted, X, options)
