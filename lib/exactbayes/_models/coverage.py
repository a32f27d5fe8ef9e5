"""The one simulator of coverage, to which a model gives a way to draw experiments.

The true value lies at or below the quantile at a level exactly when the posterior probability below
it is at most that level (Chapter 13). So no quantile is ever found.
"""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from tqdm import tqdm

from exactbayes._inputs.arrays import Floats, Pair
from exactbayes._inputs.columns import finite, one_count, probabilities
from exactbayes._integrate.polynomials import even_edges, fixed_rule
from exactbayes._posteriors.display import About, Result

LEVELS = (0.05, 0.95)
# How many samples to draw at once, if each is reduced to one number.
BATCH = 500_000
_QUIET_SECONDS = 5.0


@dataclass(frozen=True, repr=False, eq=False)
class Coverage(Result):
    """How often the true value lay at or below a posterior quantile, in repeated samples.

    Attributes
    ----------
    levels : array
        The level of each quantile, which is the coverage that a perfect match would give.
    estimate : array
        The share of the samples in which each quantile was at or above the true value.
    replications : int
        The number of samples.
    about : About
        The model, the prior and the rows in each sample.
    """

    levels: Floats
    estimate: Floats
    replications: int
    about: About = field(kw_only=True)

    @property
    def standard_error(self) -> Floats:
        """The binomial standard error of each estimate.

        It is zero if every sample or none was covered. The true coverage is then within about
        ``3 / replications`` of the estimate.
        """
        return np.sqrt(self.estimate * (1 - self.estimate) / self.replications)

    def summary(self) -> pd.DataFrame:
        """Return the estimates and their standard errors, unrounded, as a table."""
        return pd.DataFrame(
            {"level": self.levels, "coverage": self.estimate, "standard error": self.standard_error}
        )

    def _shown(self) -> pd.DataFrame:
        digits = len(str(self.replications)) // 2 + 2
        table = self.summary().set_index("level").rename_axis(index=None, columns="level")
        return table.map(f"{{:.{digits}f}}".format).rename(index="{:g}".format)


def estimate_coverage(
    experiments: Callable[[int, Generator], Floats],
    levels: ArrayLike,
    replications: int,
    batch: int,
    about: About,
    rng: Any,
    probability: Callable[[float], float] = float,
) -> Coverage:
    """Count the samples in which the posterior probability below the truth is at most each level.

    ``experiments`` draws so many samples from a generator, and returns those probabilities. If they
    are costly, it may return a statistic with which ``probability`` rises, and few are needed.
    """
    levels = probabilities(finite(levels, "levels"), "levels").copy()
    if len(levels) == 0 or np.isin(levels, (0, 1)).any():
        raise ValueError("levels must be one or more numbers strictly between 0 and 1.")
    total = one_count(replications, "replications", least=1)

    generator = np.random.default_rng(rng)
    covered = np.zeros(len(levels))
    with tqdm(total=total, unit="sample", delay=_QUIET_SECONDS, leave=False) as progress:
        for before in range(0, total, batch):
            count = min(batch, total - before)
            ordered = np.sort(experiments(count, generator))
            covered += [bisect_right(ordered, level, key=probability) for level in levels]
            progress.update(count)

    estimate = covered / total
    levels.flags.writeable = estimate.flags.writeable = False
    about = replace(about, model=f"{about.model}, in {total:,} samples")
    return Coverage(levels, estimate, total, about=about)


def either_side(truth: float, low: float, high: float, finest: float, widest: float) -> Pair:
    """Return points and weights for all the experiments, on panels in arsinh((x - truth)/finest).

    They thin out away from the truth. A posterior that straddles it is resolved whatever its width,
    and of one that does not, only its side matters.
    """
    first, last = np.arcsinh((np.array([low, high]) - truth) / finest)
    v, weights = fixed_rule(np.union1d(even_edges(first, 0, widest), even_edges(0, last, widest)))
    return truth + finest * np.sinh(v), finest * np.cosh(v) * weights


def share_below(logs: Floats, log_factor: Floats, weights: Floats) -> Floats:
    """Return each column's sum of exp(logs + log_factor) by one row of weights over another's.

    The first row is for the points below the truth. ``logs`` is overwritten, to save time.
    """
    logs += log_factor[:, None]
    logs -= logs.max(axis=0)
    # An exponential that underflows is many times slower than one that does not.
    below, total = weights @ np.exp(logs.clip(min=-600, out=logs), out=logs)
    return below / total
