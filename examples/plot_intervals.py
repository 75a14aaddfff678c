"""
Predict with intervals
======================

Kernel ridge regression predicts how far a patient's diabetes will have progressed in a year, with
an interval that holds the true value for 90% of new patients on average.

The data are real: they are scikit-learn's 442 diabetes patients (B. Efron, T. Hastie,
I. Johnstone and R. Tibshirani, 2004).
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import lt

X, y = load_diabetes(return_X_y=True, scaled=False)
X, X_test, y, y_test = train_test_split(X, y, test_size=100, random_state=0)

# %%
# The promise holds only if the scaling and the parameters were chosen without the rows that the
# final model is fitted on, so 100 patients are set aside to choose them.

X, X_tune, y, y_tune = train_test_split(X, y, test_size=100, random_state=0)
scale = StandardScaler().fit(X_tune).transform
search = lt.KernelRidgeCV(np.logspace(-3, 2, 11), gammas=[0.01, 0.1], fit_intercept=True)
search.fit(scale(X_tune), y_tune)

ridge = lt.KernelRidge(kernel="rbf", fit_intercept=True, **search.best_params_).fit(scale(X), y)
predicted = ridge.predict(scale(X_test))
low, high = ridge.predict_interval(scale(X_test), coverage=0.9).T
inside = (low <= y_test) & (y_test <= high)
print(f"{inside.sum()} of {len(inside)} new patients fall in their intervals.")

# %%
# The intervals are wide, because these ten measurements say only so much about a patient's future.

rank = predicted.argsort().argsort()
ax = plt.subplots(figsize=(7, 4), layout="constrained")[1]
ax.vlines(rank, low, high, color="C0", alpha=0.25, linewidth=3, label="90% interval")
ax.plot(np.sort(predicted), label="prediction")
ax.plot(rank[inside], y_test[inside], ".", color="0.2", label="true value")
ax.plot(rank[~inside], y_test[~inside], "x", color="C3", label="true value, outside")
ax.set(xlabel="new patients, in order of prediction", ylabel="progression after one year")
ax.figure.legend(loc="outside upper center", ncols=4, frameon=False)
plt.show()
