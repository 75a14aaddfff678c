"""Draws fits of every kind, and recomputes their optimality conditions from public attributes."""

from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax

import lt
from lt import kernels

TOL = 1.001e-3


def matern(distances):
    return (1 + 3**0.5 * distances) * np.exp(-(3**0.5) * distances)


# For rows whose squared length is about s²: a kernel, and its matrix on the rows divided by s.
KERNELS = [
    (lambda s: kernels.Gaussian(s), lambda X: np.exp(-cdist(X, X, "sqeuclidean"))),
    (lambda s: kernels.Laplacian(0.3 / s), lambda X: np.exp(-0.3 * cdist(X, X, "cityblock"))),
    (lambda s: kernels.Matern(s), lambda X: matern(cdist(X, X))),
    (lambda s: kernels.Polynomial(3, 0.5 / s**2), lambda X: (0.5 * X @ X.T + 1) ** 3),
    (lambda s: kernels.Linear() * s**-2, lambda X: X @ X.T),
]


class Draw:
    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        size, (depth, filled) = (
            rng.integers(2100, 2600),
            rng.choice([(6, 1), (40, 0.2), (400, 0.02)]),
        )
        rows = rng.standard_normal((size, int(depth))) * (rng.random((size, int(depth))) < filled)
        rows /= (depth * filled) ** 0.5
        make, reference = KERNELS[seed % len(KERNELS)]
        scale = 10 ** rng.uniform(-4, 4)
        self.kernel, self.K = make(scale), reference(rows)
        self.X = rng.choice([np.array, sparse.csr_array])(rows * scale)
        self.y = np.sin(rows @ rng.standard_normal(int(depth))) + 0.3 * rng.standard_normal(size)
        self.labels = np.digitize(self.y, [0] if rng.random() < 0.5 else [-0.4, 0.4])
        self.weights = rng.choice([0, 0.5, 1, 3], size) if rng.random() < 0.6 else np.ones(size)
        self.C = 10 ** rng.uniform(-1, 1.5)

    def fit(self, kind, y, **options):
        return kind(kernel=self.kernel, **options).fit(self.X, y, sample_weight=self.weights)

    def coef(self, model):
        coef = np.zeros((model.dual_coef_.shape[0], len(self.y)))
        coef[:, model.support_] = sparse.csr_array(model.dual_coef_).toarray()
        assert not coef[:, self.weights == 0].any()
        return coef


def violation(residuals, coef, lower, upper, epsilon=0.0):
    slack = 1e-9 * np.abs(coef).max()
    assert np.all((lower - slack <= coef) & (coef <= upper + slack))
    rising = (residuals - np.where(coef < -slack, -epsilon, epsilon))[coef < upper - slack]
    falling = (residuals + np.where(coef > slack, -epsilon, epsilon))[coef > lower + slack]
    return rising.max(initial=0) - falling.min(initial=0)


def check_classifier(draw, kind, **options):
    model = draw.fit(kind, draw.labels, **options)
    packed, objective = draw.coef(model), 0
    for pair, (i, j) in enumerate(combinations(model.classes_, 2)):
        rows = np.flatnonzero(np.isin(draw.labels, [i, j]) & (draw.weights > 0))
        first, weights = draw.labels[rows] == i, draw.weights[rows]
        coef = np.where(first, packed[j - 1, rows], packed[i, rows])
        signs = np.where(first == (len(model.classes_) > 2), 1, -1)
        f = draw.K[np.ix_(rows, rows)] @ coef
        residuals = signs - f - model.intercept_[pair]
        # nu is the share of the greatest total that the coefficients reach.
        C = options.get("C") or np.abs(coef).sum() / (options["nu"] * weights.sum())
        limits = C * weights * signs
        assert abs(coef.sum()) <= 1e-9 * np.abs(coef).sum()
        assert violation(residuals, coef, np.minimum(limits, 0), np.maximum(limits, 0)) <= 2 * TOL
        objective += coef @ f / 2 + C * weights @ np.maximum(signs * residuals, 0)
    return model, objective


def check_svc(draw):
    model, objective = check_classifier(draw, lt.SVC, C=draw.C)
    assert model.convergence_.objective == pytest.approx(objective, rel=1e-9)
    return model


def check_tube(draw, kind, **options):
    model = draw.fit(kind, draw.y, C=draw.C, **options)
    (coef,), limits = draw.coef(model), draw.C * draw.weights
    f = draw.K @ coef
    residuals = draw.y - f - model.intercept_
    free = (coef != 0) & (np.abs(coef) < limits * (1 - 1e-9))
    epsilon = options.get("epsilon") or np.median(np.abs(residuals[free]))
    assert abs(coef.sum()) <= 1e-9 * np.abs(coef).sum()
    allowed = TOL if "epsilon" in options else 2 * TOL  # the width is itself an estimate
    assert violation(residuals, coef, -limits, limits, epsilon) <= allowed
    if "epsilon" in options:
        objective = coef @ f / 2 + limits @ np.maximum(np.abs(residuals) - epsilon, 0)
        assert model.convergence_.objective == pytest.approx(objective, rel=1e-9)
    elif epsilon > TOL:
        assert np.abs(coef).sum() == pytest.approx(options["nu"] * limits.sum())
    return model


def check_one_class(draw):
    model = draw.fit(lt.OneClassSVM, None, nu=0.3)
    (coef,) = draw.coef(model)
    assert coef.sum() == pytest.approx(0.3 * draw.weights.sum())
    assert violation(model.offset_ - draw.K @ coef, coef, 0, draw.weights) <= TOL
    return model


def check_ridge(draw):
    alpha = 10 ** draw.rng.uniform(-4, 1)
    model = draw.fit(lt.KernelRidge, draw.y, alpha=alpha, fit_intercept=True)
    coef = model.dual_coef_
    residuals = draw.weights * (draw.y - draw.K @ coef - model.intercept_) - alpha * coef
    assert np.linalg.norm(residuals) <= 1e-7 * np.linalg.norm(draw.y)
    assert abs(coef.sum()) <= 1e-9 * np.abs(coef).sum()
    return model


def check_logistic(draw):
    model = draw.fit(lt.KernelLogisticRegression, draw.labels, C=draw.C)
    coef, count = model.dual_coef_.T, len(model.classes_)
    scores = draw.K @ coef + model.intercept_
    chances = softmax(scores if count > 2 else np.c_[0 * scores, scores], axis=1)
    dual = draw.C * draw.weights[:, None] * (np.eye(count)[draw.labels] - chances)
    off = coef - dual[:, -coef.shape[1] :]
    assert np.abs(dual.sum(axis=0)).max() <= 1e-6 * np.abs(dual).sum()
    assert np.sum(off * (draw.K @ off)) / 2 <= TOL * model.convergence_.objective
    return model


CHECKS = {
    "SVC": check_svc,
    "NuSVC": lambda draw: check_classifier(draw, lt.NuSVC, nu=0.7)[0],
    "SVR": lambda draw: check_tube(draw, lt.SVR, epsilon=0.2),
    "NuSVR": lambda draw: check_tube(draw, lt.NuSVR, nu=0.4),
    "OneClassSVM": check_one_class,
    "KernelRidge": check_ridge,
    "logistic": check_logistic,
}


@pytest.mark.filterwarnings("ignore:No training row is outside")
@pytest.mark.parametrize("seed", range(len(KERNELS) * len(CHECKS)))
def test_a_drawn_fit_meets_its_conditions(seed):
    model = list(CHECKS.values())[seed % len(CHECKS)](Draw(seed))
    assert model.convergence_.converged
