"""Estimates with standard errors, against dense quadrature, closed forms and metafor."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import exactbayes as eb

LEVELS = np.array([0.025, 0.5, 0.975])
PUPILS = eb.load("raudenbush1985")
Y, SE = PUPILS.yi.to_numpy(), PUPILS.vi.to_numpy() ** 0.5


def dense(y, se, X, prior):
    """Gauss-Legendre in log τ, with the textbook's matrices at each point."""
    edges = np.arange(-24, 32, 0.25)
    if not isinstance(prior, str):
        edges = np.union1d(edges, np.log(prior.ppf([1e-12, 1e-6, 0.1, 0.9, 1 - 1e-6, 1 - 1e-12])))
    nodes, weights = np.polynomial.legendre.leggauss(12)
    half = np.diff(edges)[:, None] / 2
    tau = np.exp(edges[:-1, None] + half * (1 + nodes)).ravel()
    w = 1 / (se**2 + tau[:, None] ** 2)
    covariance = np.linalg.inv(np.einsum("ti,ia,ib->tab", w, X, X))
    beta = np.einsum("tab,tb->ta", covariance, (w * y) @ X)
    logs = np.log(w).sum(1) + np.linalg.slogdet(covariance)[1] - (w * (y - beta @ X.T) ** 2).sum(1)
    named = {"reference": np.log(tau * np.sqrt((w**2).sum(1))), "flat": 0}
    logs = logs / 2 + (named[prior] if prior in named else prior.logpdf(tau))
    mass = special.softmax(logs + np.log(tau * (half * weights).ravel()))
    return edges, tau, mass, beta, covariance


def assert_matches(posterior, mass, centre, variance):
    x = posterior.ppf(LEVELS)
    laws = stats.norm(centre, np.sqrt(variance))
    errors = (laws.cdf(x[:, None]) @ mass - LEVELS) / (laws.pdf(x[:, None]) @ mass)
    assert np.abs(errors).max() < 1e-7 * np.ptp(x)


@pytest.mark.parametrize(
    ("k", "moderators", "prior"),
    [
        (2, 0, "reference"),
        (3, 0, "flat"),
        (19, 0, "reference"),
        (4, 2, "reference"),
        (19, 2, "flat"),
        (2, 0, stats.halfcauchy(scale=0.3)),
        (5, 1, stats.halfnorm(scale=0.5)),
        (9, 0, stats.uniform(0.05, 0.1)),
        (19, 0, stats.norm(0.7, 1e-3)),
    ],
)
def test_every_quantity_matches_dense_quadrature(k, moderators, prior):
    y, se, given = Y[:k], SE[:k], PUPILS[["weeks", "year"]].iloc[:k, :moderators] - 10
    X = np.column_stack([np.ones(k), given - given.iloc[0]])
    fit = eb.meta_analysis(y, se, given if moderators else None, prior=prior)
    edges, tau, mass, beta, covariance = dense(y, se, X, prior)
    line, variance = beta[:, 0], covariance[:, 0, 0]
    first = given.iloc[0]
    assert_matches(fit.line(first) if moderators else fit.typical, mass, line, variance)
    new = fit.predictive(first) if moderators else fit.next_study
    assert_matches(new, mass, line, variance + tau**2)
    if moderators:
        assert_matches(fit.coefficients["weeks"], mass, beta[:, 1], covariance[:, 1, 1])
    B = se[0] ** 2 / (se[0] ** 2 + tau**2)
    assert_matches(fit.studies[0], mass, y[0] + B * (line - y[0]), B * tau**2 + B**2 * variance)
    below = mass.reshape(-1, 12).sum(axis=1).cumsum()
    assert fit.spread.cdf(np.exp(edges[1:])) == pytest.approx(below, abs=1e-8)
    assert fit.studies.summary().iloc[0].to_numpy() == pytest.approx(
        fit.studies[0].ppf([0.5, 0.025, 0.975]), abs=1e-7
    )


def test_molloy_has_the_values_found_by_plain_quadrature():
    studies = eb.load("molloy2014")
    fit = eb.meta_analysis(np.arctanh(studies.ri), (studies.ni - 3) ** -0.5)
    assert fit.typical.ppf(LEVELS) == pytest.approx([0.083538, 0.148482, 0.220959], abs=6e-7)
    for row, posterior in zip(fit.summary().to_numpy(), fit._rows().values(), strict=True):
        assert row == pytest.approx(posterior.ppf([0.5, 0.025, 0.975]), abs=1e-8)


@pytest.mark.parametrize("k", [2, 3, 8, 2000])
def test_precise_studies_give_a_normal_sample_s_posterior(k):
    y = np.random.default_rng(k).normal(size=k)
    fit = eb.meta_analysis(y, np.full(k, 1e-9))
    t, levels = stats.t(k - 1, y.mean(), stats.sem(y)), [1e-9, *LEVELS]
    assert fit.typical.ppf(levels) == pytest.approx(t.ppf(levels), rel=1e-6, abs=1e-9)
    squares = (k - 1) * y.var(ddof=1)
    assert fit.spread.ppf(LEVELS) ** 2 == pytest.approx(squares / stats.chi2.isf(LEVELS, k - 1))
    assert fit.typical.mean() == pytest.approx(y.mean() if k > 2 else np.inf)
    assert fit.typical.std() == pytest.approx(t.std(), nan_ok=True)
    assert np.isfinite(fit.spread.mean()) == (k > 2)
    assert fit.studies[0].std() == pytest.approx(1e-9)


@pytest.mark.parametrize(
    ("k", "prior", "moments"),
    [
        (3, "flat", 0),
        (4, "flat", 1),
        (2, stats.halfcauchy(), 1),
        (3, stats.halfcauchy(), 2),
        (2, stats.lognorm(2), 2),
        (2, stats.halfnorm(), 2),
    ],
)
def test_each_prior_knows_which_moments_exist(k, prior, moments):
    fit = eb.meta_analysis(Y[:k], SE[:k], prior=prior)
    for posterior in (fit.typical, fit.spread, fit.next_study):
        assert np.isfinite([posterior.mean(), posterior.std()]).sum() == moments


def test_a_prior_fixed_at_the_reml_estimate_gives_metafor_s_answer():
    # rma(yi, vi, mods = ~weeks, data = dat.raudenbush1985)
    fit = eb.meta_analysis(Y, SE, PUPILS.weeks, prior=stats.norm(0.1057193, 1e-6))
    slope = fit.coefficients["weeks"]
    assert [slope.mean(), slope.std()] == pytest.approx([-0.01574303, 0.005744922], rel=1e-5)


def test_standard_errors_of_very_different_sizes_keep_their_digits():
    x, y, se = [0, 1, 2, 5, 7.0], [0, 1, 2.5, 4, 9], np.array([1, 1e-5, 1, 2, 1e4])
    fit = eb.meta_analysis(y, se, x, prior=stats.halfnorm())
    without = eb.meta_analysis(y[:4], [1, 1e-9, 1, 2], x[:4], prior=stats.halfnorm())
    assert fit.coefficients["x"].ppf(0.7) == pytest.approx(without.coefficients["x"].ppf(0.7), 1e-5)


def test_draws_are_joint_and_follow_the_posteriors():
    fit = eb.meta_analysis(Y[:6], SE[:6])
    draws = fit.draws(4000, rng=1, studies=True)
    for name, posterior in {**fit._rows(), "study[3]": fit.studies[3]}.items():
        assert stats.kstest(draws[name], posterior.cdf).pvalue > 0.001
    scores = (draws["next study"] - draws.typical) / draws["spread (tau)"]
    assert stats.kstest(scores, "norm").pvalue > 0.001
    moderated = eb.meta_analysis(Y, SE, PUPILS.weeks)
    draws = moderated.draws(4000, rng=1)
    assert stats.kstest(draws.intercept + 9 * draws.weeks, moderated.line(9).cdf).pvalue > 0.001
    assert moderated.fitted[0] == pytest.approx(moderated.line(PUPILS.weeks[0]).mean())


def test_names_follow_their_rows():
    table = PUPILS.set_index("author")[:6].assign(yi=lambda t: t.yi.mask(t.weeks == 21))
    fit = eb.meta_analysis(table.yi, table.vi**0.5, nan_policy="omit")
    kept = ["Jose & Cody", "Pellegrini & Hicks", "Pellegrini & Hicks (2)"]
    assert list(fit.studies)[1:4] == kept
    assert (fit.about.rows_used, fit.about.rows_left_out) == (5, 1)
    named = eb.meta_analysis(Y[:3], SE[:3], names=["b", "c", "a"])
    assert named.studies["a"].median() == eb.meta_analysis(Y[:3], SE[:3]).studies[2].median()
    assert repr(pickle.loads(pickle.dumps(named))) == repr(named)


def test_the_forest_plot_draws_what_the_result_holds():
    fit = eb.meta_analysis(Y[:4], SE[:4], names=[r"$\oops$", "b", "c", "d" * 99])
    ax = fit.plot(plt.Figure().subplots(), mass=0.9)
    alone, shrunken, overall = (np.array(c.get_segments())[..., 0] for c in ax.collections)
    assert alone == pytest.approx(np.transpose(stats.norm.interval(0.9, Y[:4], SE[:4])))
    assert shrunken[3] == pytest.approx(fit.studies["d" * 99].interval(0.9))
    assert overall[1] == pytest.approx(fit.next_study.interval(0.9))
    ax.figure.draw_without_rendering()
    eb.meta_analysis(Y, SE, PUPILS.tester).plot(plt.Figure().subplots())


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1], [1]), {}, "Too few studies: with 1 study"),
        (([1], [1]), {"prior": stats.halfnorm()}, "Too few studies"),
        (([], []), {}, "Too few"),
        (([1, 2], [1, 1], [0, 1]), {}, "2 studies and 2 coefficients"),
        (([1, 2], [1, 1]), {"prior": "flat"}, "improper"),
        (([1, 2, 4], [1, 1, 1], [0, 1, 3]), {"prior": "flat"}, "improper"),
        (([1, 2], [1, 0]), {"names": ["a", "b"]}, "study b is 0"),
        (([1, 2], [-1, 1]), {}, "study 0 is -1"),
        (([1, 2], [1e-200, 1]), {}, "lost in rounding"),
        (([1, 2], [1, np.nan]), {}, "missing"),
        (([1, 2], [1, 1, 1]), {}, "unequal lengths"),
        (([1, 2], [1, 1]), {"names": ["a"]}, "unequal lengths"),
        ((pd.Series([1, 2]), pd.Series([1, 1], [1, 0])), {}, "indexes"),
        (([1, 2, 3], [1, 1, 1], [5, 5, 5]), {}, "collinear"),
        (([1, 2], [1, 1]), {"prior": "jeffreys"}, "must be one of"),
        (([1, 2], [1, 1]), {"prior": 0.5}, "continuous distribution"),
        (([1, 2], [1, 1]), {"prior": stats.halfnorm}, "continuous distribution"),
        (([1, 2], [1, 1]), {"prior": stats.poisson(1)}, "continuous distribution"),
        (([1, 2], [1, 1]), {"prior": stats.uniform(-2, 1)}, "no probability"),
    ],
)
def test_what_cannot_be_fitted_is_refused(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        eb.meta_analysis(*arguments, **options)


def test_with_moderators_there_is_no_one_typical_effect():
    with pytest.raises(ValueError, match=r"depends on weeks.*line\(X\)"):
        _ = eb.meta_analysis(Y, SE, PUPILS.weeks).typical


@pytest.mark.parametrize(
    ("k", "tau", "prior"),
    [(2, 30, "reference"), (3, 0, "flat"), (19, 0.2, stats.uniform(0, 0.3)), (400, 1, "reference")],
)
def test_coverage_uses_the_probabilities_of_single_fits(k, tau, prior):
    se = np.resize(SE, k)
    samples = np.hypot(se, tau) * np.random.default_rng(3).standard_normal((4, k))
    below = np.sort([eb.meta_analysis(y, se, prior=prior).typical.cdf(0) for y in samples])
    levels = np.ravel(below[:, None] + [-1e-5, 1e-5])
    found = eb.meta_coverage(se, spread=tau, prior=prior, levels=levels, replications=4, rng=3)
    assert (4 * found.estimate).tolist() == [0, 1, 1, 2, 2, 3, 3, 4]
    with pytest.raises(ValueError, match="spread must be at least 0"):
        eb.meta_coverage(se, spread=-1)


@pytest.mark.parametrize("widest", [3, 1e6])
@pytest.mark.parametrize("moderators", [0, 2])
def test_many_studies_have_the_restricted_likelihood_of_plain_sums(widest, moderators):
    rng = np.random.default_rng(1)
    errors, X = np.geomspace(1, widest, 400) / 10, rng.normal(size=(400, moderators))
    y = rng.normal(X.sum(axis=1), np.hypot(errors, 0.2))
    tau = eb.meta_analysis(y, errors, X if moderators else None, prior="flat").spread
    values, logs = tau.ppf([0.001, 0.5, 0.999]), []
    for scale in np.hypot(errors, values[:, None]):
        matrix = np.column_stack([np.ones(400), X]) / scale[:, None]
        squares = np.linalg.lstsq(matrix, y / scale)[1].item()
        logs.append(-np.log(scale).sum() - (np.linalg.slogdet(matrix.T @ matrix)[1] + squares) / 2)
    assert np.diff(tau.logpdf(values)) == pytest.approx(np.diff(logs), abs=1e-8)


def test_a_steep_moderator_leaves_tau_as_it_was_and_takes_no_more_panels():
    rng = np.random.default_rng(3)
    se = rng.uniform(0.05, 0.5, 1000)
    x = rng.normal(size=1000)
    y = rng.normal(0, np.hypot(se, 0.1))
    level, steep = (eb.meta_analysis(y + slope * x, se, x) for slope in (0, 1e7))
    assert steep.spread.ppf(LEVELS) == pytest.approx(level.spread.ppf(LEVELS), rel=1e-7)
    assert steep.fitted - 1e7 * x == pytest.approx(level.fitted, abs=1e-6)
    assert len(steep.spread.table.edges) < 2 * len(level.spread.table.edges)
