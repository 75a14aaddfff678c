"""lt's main job: fit real data, say how far to trust the fit, and race scikit-learn."""

import time

import numpy as np
from sklearn import metrics, model_selection, svm

import lt


def wisconsin() -> None:
    print("Wisconsin breast cancer data (W. H. Wolberg; UCI repository, CC BY 4.0)\n")
    X, y = lt.datasets.load_wisconsin()
    X, X_test, y, y_test = model_selection.train_test_split(X, y, test_size=0.5, random_state=0)
    classifier = lt.SVC().fit(X, y)
    table = metrics.confusion_matrix(y_test, classifier.predict(X_test))
    print(f"{'predicted:':>20}" + "".join(f"{label:>11}" for label in classifier.classes_))
    for label, counts in zip(classifier.classes_, table, strict=True):
        print(f"{'truly ' + label:>20}" + "".join(f"{count:11}" for count in counts))
    fit = classifier.convergence_
    print(f"\nObjective {fit.objective:.6f}, duality gap {fit.duality_gap:.1e}.\n")
    print(lt.certify(classifier, X_test, y_test, method="test"))


def race(rows: int = 15_000) -> None:
    print(f"\nSVC(C=10) on {rows:,} generated rows of 10 features\n")
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows + 5000, 10))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.6 * rng.standard_normal(len(X)) > 0
    seconds, values = [], []
    for name, classifier in (("lt", lt.SVC(C=10)), ("scikit-learn", svm.SVC(C=10))):
        start = time.perf_counter()
        classifier.fit(X[:rows], y[:rows])
        seconds.append(time.perf_counter() - start)
        values.append(classifier.decision_function(X[rows:]))
        print(f"{name:>20}{seconds[-1]:9.2f} s")
    ours, theirs = values
    print(
        f"\nlt is {seconds[1] / seconds[0]:.0f}× faster. On {len(ours):,} new rows, "
        f"{np.mean((ours > 0) == (theirs > 0)):.2%} of predictions agree, and decision values "
        f"differ by at most {np.abs(ours - theirs).max():.1e}."
    )


if __name__ == "__main__":
    wisconsin()
    race()
