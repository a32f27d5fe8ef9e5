"""Coverage of the posterior quantiles of a ratio of variances, with two random terms (Chapter 18).

The true value lies below the γ-quantile just when the posterior probability below it is at most γ.
All the experiments share one set of points on either side of the true value's line, and with it the
prior and the determinants. Only S differs, and that is interpolated from a small table for each.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike

from exactbayes._inputs.arrays import Booleans, Floats, Seed
from exactbayes._inputs.columns import NanPolicy, read_weights, table_columns
from exactbayes._inputs.design import Design, RandomTerm, read_formula
from exactbayes._integrate.polynomials import even_edges, panel_points
from exactbayes._models.coverage import (
    LEVELS,
    Coverage,
    either_side,
    estimate_coverage,
    share_below,
)
from exactbayes._models.mixed.algebra import MixedAlgebra, correlated_pairs
from exactbayes._models.mixed.result import variance_names
from exactbayes._models.mixed.sums import Odds, read_sum, written
from exactbayes._models.mixed.two_terms.algebra import QuotientLines, plane_interpolation
from exactbayes._models.mixed.two_terms.design import TwoTermDesign
from exactbayes._models.mixed.two_terms.least_squares import Columns, regress, rough_estimate
from exactbayes._models.mixed.two_terms.plane import FURTHEST, Plane
from exactbayes._posteriors.display import About

_LARGEST_RATIO = 1e10
_VALUES_AT_ONCE = 1_000_000
# So many experiments are averaged to place the points, out to this fall in the log density.
_PILOTS = 40
_PILOT_DEPTH = 30.0
# A term of lower rank than this can seem to have no variance at all.
_LOW_RANK = 20
# No experiment's posterior has mass to speak of this far above the truth.
_REACH = 22.0
# The lines' points are this many times as far apart as a fit's, since four digits are enough.
_COARSENESS = 2.2
_WIDEST_PANEL = 10.0


def two_term_coverage(
    formula: str,
    data: Any,
    *,
    variances: Any,
    numerator: Any,
    denominator: Any = None,
    levels: ArrayLike = LEVELS,
    replications: int = 2000,
    rng: Seed = None,
    nan_policy: NanPolicy = "raise",
) -> Coverage:
    """Estimate how often a posterior quantile of a ratio of variances is at or above the truth.

    This is `ratio_coverage` for two random terms, under the restricted reference prior. The
    coverage of an interval is the difference between those of its ends.

    Parameters
    ----------
    formula, data, nan_policy
        The design, as in `fit`. The response's values are not used, and it may be left out.
    variances : dict
        The true variance of each term, and of the ``residual``, by name.
    numerator, denominator
        The quantity, as in a result's ``ratio_of_variances``. The denominator is the total
        variance unless it is given.
    levels : float or sequence of floats
        The levels of the quantiles.
    replications : int
        The number of experiments.
    rng : Generator or int, optional
        The source of random numbers, or a seed.

    Raises
    ------
    ValueError
        If the design gives an improper posterior, or the formula does not have two random terms
        that are independent.

    See Also
    --------
    ratio_coverage : The same for one random term.

    Examples
    --------
    >>> import exactbayes as eb
    >>> eb.two_term_coverage(
    ...     "(1|subject) + (1|judge)",
    ...     eb.load("shrout_fleiss"),
    ...     variances={"subject": 1, "judge": 0.3, "residual": 0.2},
    ...     numerator="subject",
    ...     levels=(0.025, 0.975),
    ...     rng=1,
    ... )
    Coverage for subject / (subject + judge + residual) = 0.6667, in 2,000 samples
    Prior: restricted reference
    Rows: 24 used, 0 left out
    level coverage standard error
    0.025   0.0085         0.0021
    0.975   0.9700         0.0038
    """
    coded, terms = _read_design(formula, data, nan_policy)
    if len(terms) != 2 or len(correlated_pairs(terms)):
        raise ValueError(
            f"{formula!r} does not have two independent random terms, as '(1|a) + (1|b)' does. For "
            "one, use ratio_coverage."
        )
    names = variance_names(terms)
    truth = _true_variances(variances, names)
    above = read_sum(numerator, names)
    below = read_sum(denominator, names)
    experiments = Experiments(TwoTermDesign(coded, terms), truth, Odds.of(above, below))
    with np.errstate(divide="ignore"):
        value = above @ truth / (below @ truth)
    model = f"Coverage for {written(above, names)} / {written(below, names)} = {value:.4g}"
    about = About(model, MixedAlgebra.prior_name, len(coded.matrix), coded.left_out)

    def probabilities(samples: int, generator: Generator) -> Floats:
        return experiments.probability_below(experiments.responses(samples, generator))

    return estimate_coverage(probabilities, levels, replications, experiments.batch, about, rng)


class Experiments:
    """Samples from a design with known variances."""

    def __init__(self, design: TwoTermDesign, variances: Floats, odds: Odds) -> None:
        with np.errstate(divide="ignore", invalid="ignore"):
            truth = float(np.log(odds.above @ variances / (odds.below @ variances)))
        if np.isnan(truth):
            raise ValueError("With these variances the ratio is 0/0, so there is nothing to cover.")
        self._design = design
        self._ratios = variances[design.order] / variances[2]
        # The points must not depend on the reader's seed, so the pilot has one of its own.
        pilot = design.layout.split(self.responses(_PILOTS, np.random.default_rng(0)))
        plane = _PilotPlane(Columns(design, pilot), rough_estimate(design, pilot), _PILOT_DEPTH)
        plane.box[0, design.ranks < _LOW_RANK] = 0
        highest = np.add(design.coordinates.of_ratios(*self._ratios), _REACH)
        plane.box[1] = np.minimum(plane.box[1], highest)

        # Lines on either side of the true one, and at their points all of the density but S.
        lines = QuotientLines(plane, odds.above, odds.below, _COARSENESS)
        width = np.ptp(plane.grid.quantiles(lines.t, np.array([0.2, 0.8]))) / 2
        ends = lines.t.min(), lines.t.max()
        t, spacing = either_side(np.clip(truth, *ends), *ends, width, np.inf)
        line, logs, x = lines.points(t)
        self._log_factor = logs + design.df / 2 * plane.log_s2(*x.T)
        self._weights = spacing[line] * [t[line] < truth, np.ones(len(line))]

        # The small table on which each experiment's S is found, and from it those points.
        x = np.minimum(x.T, FURTHEST)
        edges = [even_edges(side.min(), side.max(), _WIDEST_PANEL) for side in x]
        self._points = [panel_points(side).ravel() for side in edges]
        self._interpolation = plane_interpolation(edges, *x)
        table_cost = (
            len(self._points[0]) * (len(self._points[1]) + len(pilot.first)) * (design.p + 1)
        )
        self.batch = 8 + _VALUES_AT_ONCE // (len(line) + table_cost + len(pilot.rest))

    def responses(self, samples: int, rng: Generator) -> Floats:
        """Draw one response to a column, with a residual variance of one."""
        y = rng.standard_normal((len(self._design.basis), samples))
        for z, ratio in zip(self._design.layout.matrices, self._ratios, strict=True):
            y += z @ rng.normal(0, np.sqrt(ratio), (z.shape[1], samples))
        return y

    def probability_below(self, responses: Floats) -> Floats:
        """Return the posterior probability below the true value, for each column."""
        design = self._design
        absorbed = Columns(design, design.layout.split(responses)).absorbed(self._points[0])
        table = -design.df / 2 * np.log(regress(absorbed.products(self._points[1])[1]).squares)
        logs = np.tensordot(self._interpolation, table)
        return share_below(logs, self._log_factor, self._weights)


class _PilotPlane(Plane):
    """The posterior of an average experiment, whose lattice fills a box wide enough for any."""

    def _matters(self, x1: Floats, x2: Floats, log_weights: Floats) -> Booleans:
        return np.outer(x1 > 1e-5 * self.steps[0], x2 > 1e-5 * self.steps[1])


def _read_design(formula: str, data: Any, nan_policy: NanPolicy) -> tuple[Design, list[RandomTerm]]:
    if isinstance(formula, str) and "~" not in formula.lstrip(" ~"):
        columns = dict(table_columns(data))
        rows = max(map(np.size, columns.values()), default=0)
        data = columns | {"(y)": np.zeros(rows)}
        formula = f"`(y)` ~ {formula.lstrip(' ~')}"
    design, _, terms = read_formula(formula, data, nan_policy)
    return design, terms


def _true_variances(variances: Any, names: list[str]) -> Floats:
    truth = read_weights(variances, names)
    if isinstance(variances, Mapping | pd.Series) and len(variances) < len(names):
        raise ValueError(f"variances needs a value for each of {names}.")
    if truth.min() < 0 or truth.max() > _LARGEST_RATIO * truth[2]:
        raise ValueError(
            f"No variance may be negative, or more than {_LARGEST_RATIO:g} times the residual's, "
            f"and these are {truth.tolist()}."
        )
    return truth
