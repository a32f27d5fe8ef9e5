"""Each model takes a prior in every form that any of them does."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

import exactbayes as eb

LEVELS = [0.025, 0.5, 0.975]
Y, ERRORS = [0.1, 0.5, 0.3, 0.9], [0.1, 0.2, 0.1, 0.3]
MODELS = {
    "rho": lambda prior: eb.correlation_from_stats(0.5, 12, prior=prior),
    "rho^2": lambda prior: eb.multiple_correlation_from_stats(0.4, 20, 2, prior=prior),
    "tau": lambda prior: eb.meta_analysis(Y, ERRORS, prior=prior).spread,
    "tau of r": lambda prior: eb.meta_correlations(Y, [30, 40, 50, 60], prior=prior).spread,
}
FLAT = {"rho": "uniform", "rho^2": "uniform", "tau": "flat", "tau of r": "flat"}


def bell(x):
    return np.exp(-(((x - 0.3) / 0.2) ** 2) / 2)


def reweighted(posterior, density):
    """Quantiles under a prior, from the posterior under a flat one."""
    x = posterior.ppf(special.expit(np.linspace(-16, 16, 30_001)))
    mass = np.diff(posterior.cdf(x)) * density((x[1:] + x[:-1]) / 2)
    return np.interp(LEVELS, mass.cumsum() / mass.sum(), x[1:])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "prior",
    [stats.norm(0.3, 0.2), stats.truncate(stats.Normal(mu=0.3, sigma=0.2), lb=-1), bell],
    ids=["frozen", "newer", "function"],
)
def test_every_form_of_one_density_gives_one_posterior(model, prior):
    found = MODELS[model](prior)
    assert found.ppf(LEVELS) == pytest.approx(
        reweighted(MODELS[model](FLAT[model]), bell), abs=1e-6
    )


@pytest.mark.parametrize("model", ["rho", "rho^2", "tau"])
def test_a_posterior_of_limited_accuracy_is_a_prior(model):
    earlier = MODELS["tau of r"]("reference")
    found = MODELS[model](earlier)
    expected = reweighted(MODELS[model](FLAT[model]), earlier.pdf)
    assert found.ppf(LEVELS) == pytest.approx(expected, abs=1e-4)
    assert found.about.prior == "the earlier posterior of tau, from 4 rows"
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("prior", "fault"),
    [
        (stats.halfnorm, "with its parameters"),
        (stats.poisson(1), "continuous distribution"),
        (None, "must be"),
        (True, "must be"),
        ("vague", "must be one of"),
        (stats.uniform(-3, 1), "no probability"),
        (lambda x: x - 0.5, "not negative"),
    ],
)
def test_every_model_refuses_alike(model, prior, fault):
    with pytest.raises(ValueError, match=fault):
        MODELS[model](prior)


def test_a_function_for_tau_may_be_improper_but_must_not_underflow():
    assert MODELS["tau"](np.ones_like).stats() == pytest.approx(MODELS["tau"]("flat").stats())
    with pytest.raises(ValueError, match="improper"):
        eb.meta_analysis(Y[:2], ERRORS[:2], prior=np.ones_like)
    with pytest.raises(ValueError, match="underflows"):
        eb.meta_analysis(1e4 * np.array(Y), ERRORS, prior=bell)


@pytest.mark.parametrize(
    "prior",
    [
        stats.beta(1, 2),
        stats.make_distribution(stats.beta)(a=1, b=2),
        [stats.beta(1, 2), (1, 2)],
        stats.triang(0),
        lambda p: 1 - p,
    ],
)
def test_a_proportion_takes_any_form_of_a_beta(prior):
    found = eb.compare_proportions([3, 5], [10, 10], prior=prior)
    assert (found.a, found.b) == ((4, 6), (9, 7))


@pytest.mark.parametrize("prior", [stats.norm(0.5, 0.1), stats.uniform(0, 0.5)])
def test_a_proportion_takes_no_other_distribution(prior):
    with pytest.raises(ValueError, match="must be a beta distribution"):
        eb.compare_proportions([3, 5], [10, 10], prior=prior)


@pytest.mark.parametrize(
    "call",
    [
        lambda **prior: eb.correlation(Y, ERRORS, **prior),
        lambda **prior: eb.correlation_from_stats(0.5, 9, **prior),
        lambda **prior: eb.pool_correlations([0.5, 0.6], [9, 9], **prior),
        lambda **prior: eb.compare_correlations([0.5, 0.6], [9, 9], **prior),
        lambda **prior: eb.correlation_matrix({"y": Y, "e": ERRORS}, **prior),
        lambda **prior: eb.correlation_coverage(9, rho=0.5, replications=100, rng=1, **prior),
    ],
)
def test_every_correlation_call_takes_jasps_width(call):
    assert repr(call(kappa=1 / 3)) == repr(call(prior=2))
    with pytest.raises(ValueError, match="not both"):
        call(kappa=1 / 3, prior="jeffreys")
    with pytest.raises(ValueError, match="kappa must be above 0"):
        call(kappa=0)


@pytest.mark.parametrize("model", ["rho", "tau"])
def test_a_distribution_that_can_also_be_called(model):
    for prior in (stats.gaussian_kde([0.1, 0.3, 0.4]), stats.rv_histogram(([1, 3], [0, 0.4, 0.8]))):
        expected = reweighted(MODELS[model](FLAT[model]), prior.pdf)
        assert MODELS[model](prior).ppf(LEVELS) == pytest.approx(expected, abs=3e-4)
