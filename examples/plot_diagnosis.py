"""
Diagnose with a known sensitivity
=================================

A diagnostic test is judged by its sensitivity, the share of malignant cases that it finds, and by
its specificity, the share of benign cases that it clears. ``lt.certify`` gives lower bounds on
both, and on how often each verdict is right.

The data are real: they are 699 breast biopsies (W. H. Wolberg, UCI repository), which ship with lt.
"""

import matplotlib.pyplot as plt
from sklearn.impute import SimpleImputer
from sklearn.metrics import precision_recall_fscore_support
from sklearn.pipeline import make_pipeline

import lt

X, y = lt.datasets.load_wisconsin(missing="nan")
model = make_pipeline(SimpleImputer(strategy="median"), lt.SVC(class_weight="balanced"))
report = lt.certify(model, X, y, per_class=True, holdout_size=0.5, random_state=0)
print(report)

# %%
# The rates measured on the held-out biopsies may be lucky. The bounds allow for that luck, and all
# of them hold together with probability 0.95. Those for malignant cases lie further below the
# measured rates, because there are fewer such cases to count.

held_out = report.bound_rows
precision, recall, *_ = precision_recall_fscore_support(
    y[held_out], report.estimator.predict(X[held_out]), labels=["malignant", "benign"], average=None
)
rates = {
    "sensitivity": (report.recall_bounds["malignant"], recall[0]),
    "specificity": (report.recall_bounds["benign"], recall[1]),
    "precision of 'malignant'": (report.precision_bounds["malignant"], precision[0]),
    "precision of 'benign'": (report.precision_bounds["benign"], precision[1]),
}
names, (bounds, measured) = list(rates), zip(*rates.values(), strict=True)

ax = plt.subplots(figsize=(6.4, 3.4), layout="constrained")[1]
ax.hlines(names, bounds, measured, color="0.7", zorder=0)
ax.scatter(bounds, names, marker="D", label="certified lower bound")
ax.scatter(measured, names, label="measured on held-out rows")
ax.set(xlim=(0.8, 1.005), ylim=(3.5, -0.5), xlabel="rate")
ax.figure.legend(loc="outside upper right", ncols=2, frameon=False)
plt.show()
