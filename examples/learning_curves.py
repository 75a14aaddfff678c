"""Measured learning curves beside the predicted rates, for least squares and the hinge.

Usage: python examples/learning_curves.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt

import lt
from lt.datasets import SourceCondition, TsybakovNoise

SIZES = [50, 100, 200, 400, 800, 1600]


def measure(name, distribution, *, lam_scale=1.0, repeats=10):
    curve = lt.experiments.learning_curve(
        distribution, SIZES, lam_scale=lam_scale, repeats=repeats, n_points=2**13, random_state=0
    )
    print(f"{name}, λ × {lam_scale:g}\n{curve}\n")
    return curve


figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")

rough = SourceCondition(0.5)


def mean_bound(m):
    lam = rough.predicted_rate().lam(m)
    return lt.bounds.leave_one_out_bound(
        rough.kernel,
        lam=lam,
        y_bound=rough.y_bound,
        regularization_error=lt.bounds.regularization_error(rough.spectrum, lam),
        bayes_risk=rough.bayes_risk,
        m=m,
    )


left.set_title("Least squares, r = 1/2")
lt.plot.learning_curve(measure(left.get_title(), rough), bound=mean_bound, ax=left)

# Both schedules have the same rate, but the first keeps λ too large for it to show at these sizes.
middle.set_title("Least squares, r = 1")
for scale in (1, 0.01):
    curve = measure(middle.get_title(), SourceCondition(1), lam_scale=scale)
    lt.plot.learning_curve(curve, label=f"λ × {scale:g}", ax=middle)

# An error rate varies more from sample to sample than a squared error does.
right.set_title("Hinge, noise exponent 1")
lt.plot.learning_curve(measure(right.get_title(), TsybakovNoise(1), repeats=40), ax=right)

path = sys.argv[1] if len(sys.argv) > 1 else "learning-curves.png"
figure.savefig(path, dpi=80)
print(f"Wrote {path}")
