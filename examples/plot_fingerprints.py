"""
Screen molecules by their fingerprints
======================================

An SVM with the Tanimoto kernel predicts which molecules are active. Molecules come in series of
close relatives, so a test on relatives of the training rows flatters the model. ``groups`` makes
``lt.certify`` answer the question that matters: how often will it be wrong on a new series?

The data are generated. Each series has a random core of bits, and each molecule adds a few of its
own. Activity depends on a fifth of the bits, on the series, and on noise.
"""

import matplotlib.pyplot as plt
import numpy as np

import lt

rng = np.random.default_rng(0)
effects = rng.standard_normal(256) * (rng.random(256) < 0.2)


def molecules(n_series, size=8):
    series = np.repeat(np.arange(n_series), size)
    cores = rng.random((n_series, 256)) < 0.15
    bits = cores[series] | (rng.random((len(series), 256)) < 0.01)
    activity = bits @ effects + rng.normal(0, 1.5, n_series)[series] + rng.normal(0, 0.3, len(bits))
    return bits, activity > 0.15 * effects.sum(), series


X, active, series = molecules(400)
X_new, active_new, _ = molecules(1000)

# %%
# The first certificate treats the rows as independent, which they are not. The second holds out
# whole series. Only the second bound is above the error that its model makes on new series.

model = lt.SVC(kernel="tanimoto", C=10)
reports = {
    "without groups": lt.certify(model, X, active, random_state=0),
    "with groups=series": lt.certify(model, X, active, groups=series, random_state=0),
}
bounds = [report.risk_bound for report in reports.values()]
errors = [1 - report.estimator.score(X_new, active_new) for report in reports.values()]

ax = plt.subplots(figsize=(6.4, 3.8), layout="constrained")[1]
for shift, rates, label in [
    (-0.2, bounds, "certified bound"),
    (0.2, errors, "error on new series"),
]:
    ax.bar_label(ax.bar(np.arange(2) + shift, rates, 0.38, label=label), fmt="{:.1%}")
ax.set(xticks=[0, 1], xticklabels=list(reports), ylabel="error rate", ymargin=0.1)
ax.legend(loc="upper left")
plt.show()
