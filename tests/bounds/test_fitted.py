"""Holdout, compression and PAC-Bayes bounds against their definitions, written out naively."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from lt import bounds


def divergence(q, p):
    return special.rel_entr(q, p) + special.rel_entr(1 - q, 1 - p)


@pytest.mark.parametrize("q", [0, 1e-320, 1e-9, 0.3, 0.9])
@pytest.mark.parametrize("budget", [1e-7, 0.01, 1])
def test_kl_inverse_spends_its_budget(q, budget):
    assert divergence(q, bounds.kl_inverse(q, budget)) == pytest.approx(budget, rel=1e-6)


def test_kl_inverse_at_the_edges():
    assert bounds.kl_inverse(0.3, 0) == 0.3
    assert bounds.kl_inverse(1, 0.1) == bounds.kl_inverse(0.3, np.inf) == 1


@pytest.mark.parametrize(("k", "m"), [(0, 1), (3, 40), (150_000, 10**6)])
@pytest.mark.parametrize("delta", [0.05, 1e-6])
def test_holdout_inverts_the_binomial_tail(k, m, delta):
    exact = bounds.holdout_bound(k, m, delta=delta).value
    assert stats.binom.cdf(k, m, exact) == pytest.approx(delta, rel=1e-7)
    scaled = bounds.holdout_loss_bound(4 * k / m, m, loss_bound=4, delta=delta).value
    assert exact - 1e-12 <= scaled / 4 <= k / m + np.sqrt(np.log(1 / delta) / (2 * m))


@pytest.mark.parametrize("m", [5, 60])
def test_holdout_fails_no_more_often_than_delta(m):
    errors = np.arange(m + 1)
    limits = np.array([bounds.holdout_bound(k, m).value for k in errors])
    failures = [stats.binom.pmf(errors[limits < p], m, p).sum() for p in np.linspace(0, 1, 301)]
    assert 0.04 < max(failures) <= 0.05


@pytest.mark.parametrize(
    ("k", "m"), [(0, 1), (0, 50), (7, 50), (49, 50), (0, 10**6), (30, 10**6), (400_000, 10**6)]
)
def test_compression_solves_the_theorems_equation(k, m):
    e, j = bounds.compression_bound(k, m).value, np.arange(k, m + 1)
    log_choices = special.gammaln(j + 1) - special.gammaln(j - k + 1)
    terms = log_choices - log_choices[-1] + (j - m) * np.log1p(-e)
    assert special.logsumexp(terms[:-1]) == pytest.approx(np.log(m / 0.05), abs=1e-6)
    assert k / m < e < 1


def test_no_information_is_vacuous():
    assert bounds.holdout_bound(9, 9).vacuous
    assert bounds.compression_bound(9, 9).vacuous
    assert bounds.pac_bayes_bound(
        bounds.normalized_margins([0, 0], norm=0, diagonal=[1, 0])
    ).vacuous


def test_normalized_margins_are_cosines():
    rng = np.random.default_rng(0)
    X, w, offset = rng.normal(size=(20, 3)), rng.normal(size=3), -0.7
    found = bounds.normalized_margins(
        X @ w + offset, norm=np.linalg.norm(w), diagonal=(X**2).sum(axis=1), offset=offset
    )
    X, w = np.c_[X, np.ones(20)], np.append(w, offset)
    assert_allclose(found, X @ w / np.linalg.norm(X, axis=1) / np.linalg.norm(w))


@pytest.mark.parametrize("m", [300, 9000])
@pytest.mark.parametrize("cosine", [None, 0.5, 0.999])
def test_pac_bayes_finds_the_best_posterior(m, cosine):
    margins = np.random.default_rng(0).normal(0.15, 0.08, m)
    priors = np.zeros((1, 2))
    if cosine is not None:
        priors = np.outer(np.geomspace(1, 100, 10), [cosine, np.sqrt(1 - cosine**2)])

    def by_definition(mu):
        q = special.ndtr(-mu * margins).mean()
        cost = ((priors - [mu, 0]) ** 2).sum(axis=1).min() / 2 + np.log(
            len(priors) * (m + 1) / 0.05
        )
        return 2 * optimize.brentq(lambda p: divergence(q, p) - cost / m, q, 1 - 1e-15)

    bound = bounds.pac_bayes_bound(margins, prior_cosine=cosine)
    assert bound.value == pytest.approx(by_definition(bound.details["mu"]), rel=1e-9)
    assert bound.value <= min(map(by_definition, np.linspace(0.5, 70, 300))) + 1e-7
    assert bound.value > np.mean(margins <= 0)
