"""The methods that one posterior shares with a row of them, such as a band of predictions.

A kind of distribution gives three things: its log density, the probability of a tail, and the
quantile that cuts off a tail. Each tail is found from its own ``side``, so that a small
probability is never the difference of two numbers near one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exactbayes._inputs.arrays import Booleans, Floats, unwarned
from exactbayes._inputs.columns import probabilities
from exactbayes._posteriors.display import Tabulated

# The two sides. As the step of a slice, each leaves a pair (lower, upper) in order or reverses it.
BELOW = 1
ABOVE = -1
# The log odds beyond which a posterior of limited accuracy is continued as a power law.
_REACH = 20.0


class Distribution(Tabulated, ABC):
    """SciPy's methods, each of which reaches its numbers through `_evaluate`."""

    name: str
    # The order of the first moment that is infinite.
    tail_index: float = np.inf
    #: The absolute accuracy of `cdf` and `sf`, or 0 if even their far tails keep their digits.
    accuracy: float = 0.0
    # How many axes the answer to one number has.
    _dimensions = 0

    @unwarned
    def pdf(self, x: ArrayLike) -> Any:
        """Return the density at ``x``."""
        return unwrapped(np.exp(self.logpdf(x)))

    def logpdf(self, x: ArrayLike) -> Any:
        """Return the log of the density at ``x``."""
        return self._evaluate(self._logpdf, x)

    def cdf(self, x: ArrayLike) -> Any:
        """Return the probability of at most ``x``, accurate far into the lower tail.

        Some models resolve no probability under their `accuracy`: 1e-9 for two random terms, a sum
        of variances and `meta_correlations`. They give a smaller one as 0, and refuse its log and
        its quantile.
        """
        return self._evaluate(self._resolved_tail, x, BELOW)

    def sf(self, x: ArrayLike) -> Any:
        """Return the probability of more than ``x``, as accurate in the upper tail as `cdf`."""
        return self._evaluate(self._resolved_tail, x, ABOVE)

    def logcdf(self, x: ArrayLike) -> Any:
        """Return the log of `cdf`."""
        return self._evaluate(self._resolved_log_tail, x, BELOW)

    def logsf(self, x: ArrayLike) -> Any:
        """Return the log of `sf`."""
        return self._evaluate(self._resolved_log_tail, x, ABOVE)

    def ppf(self, q: ArrayLike) -> Any:
        """Return the quantile that has probability ``q`` below it."""
        return self._evaluate(self._resolved_quantile, probabilities(q, "q"), BELOW)

    def isf(self, q: ArrayLike) -> Any:
        """Return the quantile that has probability ``q`` above it."""
        return self._evaluate(self._resolved_quantile, probabilities(q, "q"), ABOVE)

    def median(self) -> Any:
        """Return the median."""
        return self.ppf(0.5)

    def std(self) -> Any:
        """Return the standard deviation, or ``inf`` or ``nan`` if there is none, as in SciPy."""
        raise NotImplementedError

    def var(self) -> Any:
        """Return the variance."""
        spread = self.std()
        return spread * spread

    def interval(
        self, mass: ArrayLike | None = None, *, confidence: ArrayLike | None = None
    ) -> tuple[Any, Any]:
        """Return the interval with equal tails that holds ``mass`` (SciPy's ``confidence``)."""
        if (mass is None) == (confidence is None):
            raise TypeError("Give the interval's probability once, as in interval(0.95).")
        inside = probabilities(confidence if mass is None else mass, "mass")
        tail = np.array((1 - inside) / 2, ndmin=self._dimensions)
        low, high = self._evaluate(self._resolved_quantile, [tail, 1 - tail], BELOW)
        return unwrapped(low), unwrapped(high)

    def support(self) -> tuple[Any, Any]:
        """Return the ends of the quantity's range."""
        return self.interval(1)

    # Each of these three takes what `_arranged` gives, which has no NaN.
    @abstractmethod
    def _logpdf(self, x: Floats) -> Floats: ...
    @abstractmethod
    def _tail(self, x: Floats, side: int) -> Floats: ...
    @abstractmethod
    def _quantile(self, q: Floats, side: int) -> Floats: ...

    def _log_tail(self, x: Floats, side: int) -> Floats:
        tail = self._tail(x, side)
        return np.where(tail < 0.5, np.log(tail), np.log1p(-self._tail(x, -side)))

    @unwarned
    def _evaluate(self, method: Callable, values: ArrayLike, *side: int) -> Any:
        array = np.asarray(values, dtype=float)
        if np.isnan(array).any():
            raise ValueError("A posterior cannot be evaluated at a missing value (NaN).")
        arranged, shape = self._arranged(array)
        return unwrapped(method(arranged, *side).reshape(shape))

    def _arranged(self, values: Floats) -> tuple[Floats, tuple[int, ...]]:
        """Return the values as this kind takes them, and the shape of the answer."""
        return values.ravel(), values.shape

    def _resolved_tail(self, x: Floats, side: int) -> Floats:
        tail = self._tail(x, side)
        return np.where(tail < self.accuracy, 0.0, tail)

    def _resolved_log_tail(self, x: Floats, side: int) -> Floats:
        if self.accuracy:
            self._refuse(self._inside(x) & (self._tail(x, side) < self.accuracy), "log")
        return self._log_tail(x, side)

    def _resolved_quantile(self, q: Floats, side: int) -> Floats:
        if self.accuracy:
            tail = np.minimum(q, 1 - q)
            self._refuse((tail > 0) & (tail < self.accuracy), "quantile")
        return self._quantile(q, side)

    def _refuse(self, unresolved: Booleans, wanted: str) -> None:
        if unresolved.any():
            bound = np.format_float_scientific(self.accuracy, precision=0, trim="-", exp_digits=1)
            raise ValueError(
                f"This tail holds under {bound} of the posterior, the least that this model "
                f"resolves, so its {wanted} is not known. Report that bound."
            )

    def _inside(self, x: Floats) -> Booleans:
        low, high = self.support()
        return (x > low) & (x < high)

    @cached_property
    def _bulk(self) -> tuple[Any, Any]:
        """The median and the distance between the quartiles."""
        low, high = self.interval(0.5)
        middle = self.median()
        return middle, np.maximum(high - low, np.spacing(abs(middle)))

    def landmarks(self) -> Floats:
        """Return points, besides quantiles, at which a search for modes should look.

        :meta private:
        """
        return np.empty(0)

    @property
    def _tail_indices(self) -> Any:
        """The order of the first moment that the lower tail makes infinite, and the upper."""
        return np.where(np.isinf(self.support()), self.tail_index, np.inf)

    @property
    def _reach(self) -> Floats:
        """The log odds beyond which quantiles lose their digits, and follow a power law."""
        return np.array([-1, 1]) * (_REACH if self.accuracy else np.inf)


def unwrapped(values: Any) -> Any:
    """Return an array as it is, and a single number as a float."""
    return values if values.ndim else float(values)
