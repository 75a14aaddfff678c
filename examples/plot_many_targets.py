"""
Predict many targets at once
============================

Given the upper half of a handwritten digit, one ridge model predicts all 32 pixels of the lower
half. Some pixels are harder to predict than others, so each gets its own ``alpha``.

The data are real: they are scikit-learn's handwritten digits (E. Alpaydin and C. Kaynak, UCI
repository).
"""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import lt

images, test_images = train_test_split(load_digits().data / 16, train_size=1000, random_state=0)

# %%
# The search scores 13 alphas on 32 targets by exact leave-one-out, from one decomposition. A
# pixel that is nearly always blank wants the largest alpha of any grid, so that warning is ignored.

warnings.filterwarnings("ignore", "The best .* edge of its grid")
ridge = lt.KernelRidgeCV(np.logspace(-3, 3, 13), gammas=[0.5], alpha_per_target=True)
ridge.fit(images[:, :32], images[:, 32:])

completed = np.hstack([test_images[:, :32], ridge.predict(test_images[:, :32])])
error = np.sqrt(np.mean((completed - test_images)[:, 32:] ** 2))
baseline = np.sqrt(np.mean((images.mean(axis=0) - test_images)[:, 32:] ** 2))
print(f"The targets have {len(set(ridge.alpha_))} different alphas.")
print(f"Root mean square error: {error:.3f}, against {baseline:.3f} for the mean image.")

given = np.where(np.arange(64) < 32, test_images, np.nan)
figure, axes = plt.subplots(3, 8, figsize=(7, 3), layout="constrained")
for row, name, shown in zip(
    axes, ["given", "completed", "true"], [given, completed, test_images], strict=True
):
    row[0].set_ylabel(name)
    for ax, image in zip(row, shown, strict=False):
        ax.imshow(image.reshape(8, 8), cmap="gray_r", vmin=0, vmax=1)
        ax.set(xticks=[], yticks=[], facecolor="lightsteelblue")
plt.show()
