"""An SVM's boundary, margin and support vectors: the picture in the README.

Usage: python examples/decision_surface.py [picture.png]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import lt

X, moon = make_moons(200, noise=0.18, random_state=0)
y = np.where(moon, "class B", "class A")
model = lt.fit(X, y, loss=lt.losses.Hinge(), kernel=lt.kernels.Gaussian(sigma=1.0), lam=2e-4)

figure, ax = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
lt.plot.decision_surface(model, X, y, ax=ax)
ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=5, frameon=False, fontsize="small")

default = Path(__file__).resolve().parents[1] / "docs" / "images" / "decision-surface.png"
path = sys.argv[1] if len(sys.argv) > 1 else default
figure.savefig(path, dpi=90)
print(f"Wrote {path}")
