"""
Fit 100,000 rows
================

A map of heights is learned from 100,000 of its points. Their whole kernel matrix would take 80 GB.
``lt.SubspaceRidge`` learns from every row, but builds its function from a few of them, the centres.
More centres give more detail, and take more time.

The data are real: they are the elevation map of the Jacksboro fault in Matplotlib's sample data.
"""

import time

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.cbook import get_sample_data
from sklearn.model_selection import train_test_split

import lt

heights = get_sample_data("jacksboro_fault_dem.npz")["elevation"]
places = np.indices(heights.shape).reshape(2, -1).T
X, X_test, y, y_test = train_test_split(places, heights.ravel(), train_size=100_000, random_state=0)

# %%
# The kernel's width, in cells of the map, shrinks as the centres get closer together.

maps = {"true heights": heights}
for n_centers, width in [(100, 60.0), (1000, 20.0)]:
    kernel = lt.kernels.Matern(width)
    model = lt.SubspaceRidge(alpha=0.01, kernel=kernel, n_centers=n_centers, random_state=0)
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    print(f"{n_centers:5,} centres: {seconds:.1f} s, test R² {model.score(X_test, y_test):.3f}")
    maps[f"{n_centers:,} centres"] = model.predict(places).reshape(heights.shape)

figure, axes = plt.subplots(1, 3, figsize=(9, 2.7), layout="constrained")
for ax, (title, values) in zip(axes, maps.items(), strict=True):
    image = ax.imshow(values, cmap="gist_earth", vmin=heights.min(), vmax=heights.max())
    ax.set(title=title, xticks=[], yticks=[])
figure.colorbar(image, ax=axes, label="height", shrink=0.8)
plt.show()
