"""Three SVMs on the Wisconsin breast cancer data, beside the tables that Kon published for them.

Each split takes 349 rows to train on and 349 others to test on. Missing values, the scale of the
features and the best three features are all settled on the training half alone.

Usage: python examples/wisconsin_study.py [number of splits]
"""

import sys
from collections import Counter
from itertools import combinations

import numpy as np

import lt
from lt.kernels import Linear, Polynomial
from lt.losses import Hinge
from lt.schemes import ConfusionSummary, confusion_summary, covariance_difference_test

HALF = 349
LAM = 1 / (2 * HALF)  # C = 1
FEATURES = [
    "clump thickness",
    "cell size",
    "cell shape",
    "marginal adhesion",
    "epithelial cell size",
    "bare nuclei",
    "bland chromatin",
    "normal nucleoli",
    "mitoses",
]
CELLS = ["false_positives", "false_negatives", "true_positives", "true_negatives"]
PUBLISHED = {
    "linear, 9 features": (37, 11, 107, 194),
    "linear, 3 features": (41, 72, 44, 192),
    "quadratic, same 3": (29, 1, 117, 202),
}


def svm(X, y, kernel):
    return lt.fit(X, y, loss=Hinge(), kernel=kernel, lam=LAM)


def run_split(X, y, rng):
    """The three test summaries, the features chosen, and whether their covariances differ."""
    train, test = rng.permutation(len(y))[: 2 * HALF].reshape(2, HALF)
    X = np.where(np.isnan(X), np.nanmedian(X[train], axis=0), X)
    X = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
    best = min(
        combinations(range(len(FEATURES)), 3),
        key=lambda triple: svm(X[np.ix_(train, triple)], y[train], Linear()).convergence.objective,
    )
    summaries = []
    for data, kernel in [(X, Linear()), (X[:, best], Linear()), (X[:, best], Polynomial(2))]:
        predicted = svm(data[train], y[train], kernel).predict(data[test])
        summaries.append(confusion_summary(y[test], predicted, positive="malignant"))
    evidence = covariance_difference_test(
        X[np.ix_(train, best)], y[train], n_permutations=199, random_state=rng
    )
    return summaries, best, evidence.permutation_p_value <= 0.05


def table_row(name, source, summaries):
    cells = "".join(f"{np.mean([getattr(s, cell) for s in summaries]):7.1f}" for cell in CELLS)
    rates = [summary.error_rate for summary in summaries]
    spread = f"  {min(rates):.1%} to {max(rates):.1%}" if len(rates) > 1 else ""
    return f"{name:20}{source:10}{cells}{np.mean(rates):8.2%}{spread}"


def main(n_splits):
    X, y = lt.datasets.load_wisconsin(missing="nan")
    rng = np.random.default_rng(0)
    splits, triples, rejected = zip(*(run_split(X, y, rng) for _ in range(n_splits)), strict=True)

    print(f"Means over {n_splits} splits; malignant is positive.\n")
    print(f"{'':30}{'FP':>7}{'FN':>7}{'TP':>7}{'TN':>7}{'error':>8}  range")
    for (name, counts), measured in zip(PUBLISHED.items(), zip(*splits, strict=True), strict=True):
        published = ConfusionSummary(**dict(zip(CELLS, counts, strict=True)))
        print(table_row(name, "measured", measured))
        print(table_row("", "Kon", [published]))

    gains = np.array([linear.errors - quadratic.errors for _, linear, quadratic in splits])
    print(
        f"\nOn 3 features the quadratic made fewer errors than the linear SVM in {sum(gains > 0)} "
        f"splits, as many in {sum(gains == 0)} and more in {sum(gains < 0)}."
        f"\nThe class covariances differed at the 5% level in {sum(rejected)} splits."
        "\nThe features chosen most often:"
    )
    for triple, times in Counter(triples).most_common(3):
        print(f"{times:5}  {', '.join(FEATURES[feature] for feature in triple)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
