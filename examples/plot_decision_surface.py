"""
Tune an SVM, and see what it learned
====================================

``lt.SVCCV`` tries every pair of ``C`` and ``gamma`` by cross-validation. One picture shows the
scores, and the other shows the winner.

The data are generated: they are scikit-learn's two noisy half-moons.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import lt

X, moon = make_moons(300, noise=0.2, random_state=0)
y = np.where(moon, "class B", "class A")
search = lt.SVCCV(np.logspace(-2, 4, 7), gammas=[0.03, 1, 100], cv=5).fit(X, y)
print(search.best_params_)

# %%
# The solid line is the boundary between the classes, and the band around it is the margin. The
# ringed rows, which lie in the margin or on the wrong side, are the support vectors: the model is
# built from them alone.

figure, ax = plt.subplots(figsize=(7, 4.2), layout="constrained")
lt.plot.decision_surface(search.best_estimator_, X, y, ax=ax)
ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=5, frameon=False, fontsize="small")

# %%
# A small ``gamma`` gives a smooth boundary, which needs a large ``C`` to bend at all. A large
# ``gamma`` follows single rows, and gets worse as ``C`` lets it fit their noise.

lt.plot.search(search)
plt.show()
