"""
Raise an alarm at anomalies
===========================

A one-class SVM learns what normal rows look like. Its own threshold promises nothing about new
rows, so ``lt.AlarmThreshold`` sets one at which at most 5% of new normal rows raise the alarm.

The data are real: they are scikit-learn's handwritten digits (E. Alpaydin and C. Kaynak, UCI
repository). The 4s are the anomalies, and all other digits count as normal.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import lt

X, digit = load_digits(return_X_y=True)
normal, new_normal = train_test_split(X[digit != 4], random_state=0)
anomalies = X[digit == 4]

detector = lt.OneClassSVM(nu=0.05, gamma=0.001)
alarm = lt.AlarmThreshold(detector, max_rate=0.05, delta=0.05, random_state=0).fit(normal)
print(alarm.certificate_)

# %%
# The detector alone raises far more false alarms than its ``nu`` of 5% suggests. The certified
# threshold keeps to the limit, and pays for that by missing some anomalies.

for name, model in [("detector alone", alarm.estimator_), ("with AlarmThreshold", alarm)]:
    false, caught = (np.mean(model.predict(rows) == -1) for rows in (new_normal, anomalies))
    print(f"{name:>19}: {false:.1%} false alarms, {caught:.1%} of the anomalies caught")

ax = plt.subplots(figsize=(6.4, 4.2), layout="constrained")[1]
for label, rows in [("new normal rows", new_normal), ("anomalies", anomalies)]:
    ax.hist(-alarm.estimator_.decision_function(rows), bins=25, alpha=0.6, label=label)
ax.axvline(0, color="black", linestyle=":", label="detector's own threshold")
ax.axvline(alarm.threshold_, color="black", label="certified threshold")
ax.set(xlabel="anomaly score (rows to the right of a threshold raise the alarm)", ylabel="rows")
ax.figure.legend(loc="outside upper center", ncols=2, frameon=False)
plt.show()
