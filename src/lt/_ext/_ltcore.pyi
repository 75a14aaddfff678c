from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.int64]
_Poll: TypeAlias = Callable[[], None] | None  # called now and then; it cancels the work by raising

compiler: str

def thread_limit() -> int: ...
def instruction_set() -> str: ...
def runnable_instruction_sets() -> list[str]: ...
def use_instruction_set(name: str, /) -> None: ...

class RowMatrix:
    # Either a dense matrix, or CSR's data, indices, indptr and number of columns.
    def __init__(self, *arrays: Any) -> None: ...

class Formula:
    # An entry of simd/kernels.hpp.
    def __init__(
        self, name: str, parameters: Sequence[float], feature_weights: Sequence[float] = ...
    ) -> None: ...

class Gram:
    @staticmethod
    def from_rows(formula: Formula, left: RowMatrix, right: RowMatrix, /) -> Gram: ...
    @staticmethod
    def from_matrix(matrix: _Floats, /) -> Gram: ...
    @staticmethod
    def from_function(
        block: Callable[[_Indices, _Indices], _Floats],
        rows: int,
        columns: int,
        diagonal: Sequence[float],
        /,
    ) -> Gram: ...
    @staticmethod
    def sum(terms: Sequence[Gram], weights: Sequence[float], /) -> Gram: ...
    @staticmethod
    def product(factors: Sequence[Gram], /) -> Gram: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def entry_cost(self) -> float: ...
    @property
    def single_pays(self) -> bool: ...
    @property
    def low_rank(self) -> bool: ...
    @property
    def stored(self) -> bool: ...
    def single_rounding(self, row: int, /) -> float: ...
    def diagonal(self) -> _Floats: ...

class SymmetricSingle:
    def __init__(
        self,
        gram: Gram,
        budget_bytes: float,
        rows: _Indices | None,
        first: int,
        last: int,
        threads: int,
        /,
    ) -> None: ...
    def multiply(self, vectors: _Floats, threads: int, poll: _Poll, /) -> _Floats: ...

SymmetricDouble = SymmetricSingle

class ColumnsSingle:
    def __init__(self, gram: Gram, columns: _Indices, threads: int, /) -> None: ...
    def multiply(
        self, rows: _Indices, weights: _Floats, splits: Sequence[int], threads: int, poll: _Poll, /
    ) -> _Floats: ...

ColumnsDouble = ColumnsSingle

# bindings/delegation.cpp says what `prepare` does.
def delegated(
    local: Gram,
    prepare: Callable[[_Indices, bool], Callable[..., Any]],
    trip_cycles: float,
    column_cycles: float,
    /,
) -> Gram: ...
def store(
    gram: Gram, rows: _Indices | None, columns: _Indices | None, out: NDArray[Any], threads: int
) -> None: ...
def apply_single(
    gram: Gram,
    rows: _Indices | None,
    columns: _Indices | None,
    weights: _Floats,
    splits: Sequence[int],
    threads: int,
    /,
) -> _Floats: ...

apply_double = apply_single

def dense_keys(
    rows: _Floats, precision: int, first_column: int, threads: int, /
) -> NDArray[np.uint64]: ...
def sparse_keys(
    values: _Floats, columns: _Indices, starts: _Indices, precision: int, first_column: int, /
) -> NDArray[np.uint64]: ...
def interpolate_columns(
    rows: _Floats, knots: _Floats, heights: _Floats, starts: _Indices, /
) -> _Floats: ...
def dot_rows(matrix: _Floats, vectors: _Floats, threads: int, /) -> _Floats: ...
def combine_rows(matrix: _Floats, weights: _Floats, threads: int, /) -> _Floats: ...

# Gives each problem's variables, its values, bounds on their errors, and where its columns end in a
# table. That has a column for each part: two offsets, the primal objective, the gap, the violation,
# the steps and the status.
def solve_dual(
    problems: Sequence[Any],
    tol: float,
    max_steps: int,
    seconds: float,
    budget_bytes: float,
    shrinking: bool,
    exact: bool,
    exact_objective: bool,
    per_margin: bool,
    checked: bool,
    pause_steps: int,
    pause_rows: int,
    threads: int,
    report: Callable[[int, float], None] | None,
    /,
) -> tuple[list[tuple[_Floats, _Floats, _Floats | None, int]], _Floats]: ...

# Gives the weights of each class's machine, and a table like that of `solve_dual`.
def solve_squared_hinge(
    rows: RowMatrix,
    labels: NDArray[np.integer[Any]],
    own_costs: _Floats,
    rest_costs: _Floats,
    classes: Sequence[int],
    tol: float,
    max_steps: int,
    seconds: float,
    budget_bytes: float,
    exact: bool,
    threads: int,
    report: Callable[[int, float], None] | None,
    /,
) -> tuple[_Floats, _Floats]: ...
