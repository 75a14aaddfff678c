"""Lays the scores of a search out as ``GridSearchCV`` does, and reads them."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.stats import rankdata

from .grid import Grid
from .tasks import Outcome, SearchData

Outcomes = list[list[Outcome]]  # candidates × splits


def tabulate(grid: Grid, outcomes: Outcomes, names: list[str]) -> dict[str, Any]:
    """`cv_results_`. The scores have these `names`, unless one scorer returned a dict of them."""
    results: dict[str, Any] = {}

    def summarise(name: str, values: Any) -> None:
        with np.errstate(invalid="ignore"):  # an infinite score has no spread
            results[f"mean_{name}"] = np.mean(values, axis=1)
            results[f"std_{name}"] = np.std(values, axis=1)

    summarise("fit_time", [[each.fit_seconds for each in row] for row in outcomes])
    summarise("score_time", [[each.score_seconds for each in row] for row in outcomes])
    for name in grid.names:
        numeric = all(isinstance(candidate.get(name, 0.0), float) for candidate in grid.candidates)
        given = (candidate.get(name, np.nan) for candidate in grid.candidates)
        absent = [name not in candidate for candidate in grid.candidates]
        values = np.fromiter(given, float if numeric else object)
        results[f"param_{name}"] = np.ma.array(values, mask=absent)
    results["params"] = grid.candidates
    returned = {name: None for row in outcomes for each in row for name in each.scores}
    for name in (returned or names) if names == ["score"] else names:
        scores = np.array([[each.score(name) for each in row] for row in outcomes])
        for index, column in enumerate(scores.T):
            results[f"split{index}_test_{name}"] = column.copy()
        summarise(f"test_{name}", scores)
        losses = np.where(np.isnan(means := results[f"mean_test_{name}"]), np.inf, -means)
        results[f"rank_test_{name}"] = rankdata(losses, method="min").astype(np.int32)
    return results


def score_names(results: dict[str, Any]) -> list[str]:
    return [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]


def check_refit(refit: Any, names: list[str]) -> None:
    """For a search with several scores."""
    if refit and not callable(refit) and refit not in names:
        raise ValueError(
            f"With several scores, refit must name the one that decides ({', '.join(names)}), or "
            f"be a callable or False; got {refit!r}."
        )


def best_index(results: dict[str, Any], rule: Any) -> int:
    """By the score of this name, or by the user's function."""
    if not callable(rule):
        return int(results[f"rank_test_{rule}"].argmin())
    if not isinstance(index := rule(results), Integral):
        raise TypeError(f"refit must return best_index_, but {index!r} is not an integer.")
    if not 0 <= int(index) < len(results["params"]):
        raise IndexError(f"refit must return best_index_, but {index} is an index out of range.")
    return int(index)


def note_missing_scores(
    data: SearchData, outcomes: Outcomes, results: dict[str, Any], deciding: str | None
) -> None:
    """Raises if nothing is left to choose from."""
    causes = [data.notes[stage][0] for stage in ("fit", "scoring") if stage in data.notes]
    if all(each.fit_failed for row in outcomes for each in row):
        raise ValueError(f"All the {sum(map(len, outcomes))} fits failed. {causes[0]}")
    names = score_names(results)
    means = np.array([results[f"mean_test_{name}"] for name in names])
    if np.isnan(means).any() and data.out_of_time():
        data.note_endings(["max_time"])
    elif np.isnan(means[names.index(deciding)] if deciding else means).all():
        cause = causes[0] if causes else "Are the test sets too small for scoring?"
        raise ValueError(f"Every candidate's score is NaN. {cause}")
    elif (count := np.sum(~np.isfinite(means).all(axis=0))) and not causes:
        message = f"{count} candidate(s) have a non-finite score; NaN ranks last."
        data.notes["NaN"] = message, UserWarning
