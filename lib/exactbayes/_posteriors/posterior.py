"""The one posterior type: what every posterior can do, however its numbers are found.

A method that a band of predictions should have too belongs in `Distribution`.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from exactbayes._inputs.arrays import Floats, Interval, apply, unwarned
from exactbayes._inputs.columns import one_count, probabilities
from exactbayes._integrate.quadrature import LogDensity, around, log_integral
from exactbayes._posteriors import summaries
from exactbayes._posteriors.display import changed
from exactbayes._posteriors.distribution import BELOW, Distribution, unwrapped
from exactbayes._posteriors.transformed import Monotone, Transformed

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Posterior(Distribution):
    """The posterior distribution of one quantity.

    It is immutable and behaves like a frozen SciPy distribution: a method given a number returns
    a number, and given an array returns an array. It displays as its median and 95% interval,
    under the model, prior and rows that it has as ``about``. The interval has equal tails, unless
    the quantity can be zero, as a spread between groups can: then it is `likelihood_interval`.

    Examples
    --------
    >>> import exactbayes as eb
    >>> rho = eb.correlation_from_stats(r=0.81, n=9)
    >>> rho
    Correlation, from r = 0.81
    Prior: uniform on rho (JASP's kappa = 1)
    Rows: 9 used
        median   2.5%  97.5%
    rho  0.707  0.158  0.919
    >>> print(f"{rho.sf(0.5):.3f}")
    0.822
    """

    # The log prior density of a quantity that can be zero, which `reaching_zero` gives it.
    log_prior: LogDensity | None = None

    @property
    def by_likelihood(self) -> bool:
        """Whether displays give `likelihood_interval`, as they do for whatever can be zero."""
        return self.log_prior is not None

    def likelihood_interval(self, confidence: float = 0.95) -> Interval:
        r"""Return the values of highest likelihood that hold ``confidence`` of the posterior.

        It is for a variance, ratio, spread or share. An interval with equal tails always leaves
        out zero, whatever the data say. This one starts at 0 when they allow it. The likelihood
        has the other parameters integrated out, and is the posterior density over the prior's. So
        unlike `hdi`, the interval for :math:`\tau^2` is the square of that for :math:`\tau`.

        A prior of your own counts as evidence, as earlier data would: values are ranked by the
        likelihood times that prior. A residual variance, or a ratio of two, cannot be zero. Its
        prior is :math:`1/x`, and its display keeps equal tails, whose ends are exact confidence
        limits.

        See Also
        --------
        interval : The interval with equal tails, which `summary` gives too.

        Examples
        --------
        >>> import exactbayes as eb
        >>> tau = eb.meta_analysis([0.3] * 5, [0.1, 0.15, 0.2, 0.25, 0.3]).spread
        >>> print("{:.3f} to {:.3f}".format(*tau.interval(0.95)))
        0.018 to 0.413
        >>> print("{:.3f} to {:.3f}".format(*tau.likelihood_interval()))
        0.000 to 0.330
        """
        if not 0 < confidence < 1:
            raise ValueError(f"confidence must lie between 0 and 1, as in 0.95, not {confidence}.")
        if not self.by_likelihood and self.support() != (0, np.inf):
            raise ValueError(
                "A likelihood interval is for a variance, ratio, spread or share. For "
                f"{self.name}, use interval or hdi."
            )
        log_prior = self.log_prior or (lambda x: -np.log(x))
        low, high = summaries.likelihood_interval(self, log_prior, confidence).tolist()
        return low, high

    def transform(self, function: Callable, name: str | None = None) -> "Posterior":
        """Return the posterior of a function of the quantity that only rises, or only falls.

        Quantiles pass straight through such a function. The density, mean, mode and
        highest-density interval do not, and are found anew. A mean may be lost on the way:
        ``np.exp`` of a t has none, so report the median of a prediction made on the log scale.

        A function that ignores the sign, such as ``np.square`` after a fit to ``sqrt(y)``, is
        taken as a function of the quantity's size. Negative values count with positive ones.

        See Also
        --------
        expect : The mean of any function.

        Examples
        --------
        >>> import numpy as np
        >>> import exactbayes as eb
        >>> ratio = eb.compare_variances_from_stats(stds=[3, 1], sizes=[10, 10])
        >>> of_deviations = ratio.transform(np.sqrt, "ratio of standard deviations")
        >>> print(f"{of_deviations.mean():.3f}, not {np.sqrt(ratio.mean()):.3f}")
        3.193, not 3.402
        """
        called = getattr(function, "__name__", "")
        name = name or f"{called if called.isidentifier() else 'f'}({self.name})"
        return TransformedPosterior(name, self, Monotone(function, self)).described(self.about)

    def expect(
        self,
        func: Callable | None = None,
        lb: float | None = None,
        ub: float | None = None,
        conditional: bool = False,
    ) -> float:
        """Return the expectation of ``func``, counting only values from ``lb`` to ``ub``.

        With ``conditional``, it is the expectation given that the quantity lies between them.
        """
        if func is None and lb is None and ub is None:
            return self.mean()
        low = -np.inf if lb is None else lb
        high = np.inf if ub is None else ub
        if not low <= high:
            raise ValueError(f"lb must not be above ub, as {low:g} is above {high:g}.")
        total = summaries.expectation(self, partial(apply, func or np.positive), low, high)
        if not conditional:
            return total
        if not (share := summaries.expectation(self, np.ones_like, low, high)):
            raise ValueError(f"{self.name} has no probability between {low:g} and {high:g}.")
        return total / share

    def mean(self) -> float:
        """Return the mean, which is ``inf`` if the tails are too heavy for one."""
        return self.moment(1)

    def std(self) -> float:
        """Return the standard deviation, or ``inf`` or ``nan`` if there is none, as in SciPy."""
        if self.tail_index <= 2:
            return np.nan if max(self._tail_indices) <= 1 else np.inf
        mean = self.mean()
        # In units of the bulk's width, no square overflows.
        unit = self._bulk[1]
        return float(unit * np.sqrt(self.expect(lambda y: ((y - mean) / unit) ** 2)))

    def moment(self, order: int) -> float:
        """Return the mean of a whole power of the quantity, which is infinite if it diverges."""
        power = one_count(order, "order")
        if power and power >= self.tail_index:
            # An odd moment is -inf if only the lower tail is too heavy for it.
            return -np.inf if power % 2 and power < self._tail_indices[1] else np.inf
        return self.expect(lambda x: x**power)

    def stats(self, moments: str = "mv") -> Any:
        """Return any of the mean (m), variance (v), skewness (s) and excess kurtosis (k)."""
        if not moments or set(moments) - set("mvsk"):
            raise ValueError(f'moments must be letters from "mvsk", not {moments!r}.')
        ways = {
            "m": self.mean,
            "v": self.var,
            "s": lambda: self._standard_moment(3),
            "k": lambda: self._standard_moment(4) - 3,
        }
        found = tuple(way() for letter, way in ways.items() if letter in moments)
        return found if len(found) > 1 else found[0]

    def entropy(self) -> float:
        """Return the differential entropy."""
        return -self.expect(lambda x: np.nan_to_num(self.logpdf(x), posinf=0, neginf=0))

    def rvs(self, size: Any = None, random_state: Any = None, *, rng: Any = None) -> Any:
        """Return independent draws; ``rng`` (SciPy's ``random_state``) is a seed or generator."""
        generator = np.random.default_rng(random_state if rng is None else rng)
        return self._evaluate(self._quantile, generator.random(size), BELOW)

    def mode(self) -> float:
        """Return the point of highest density, passing over any spike in a tail beyond 1e-6."""
        return summaries.mode(self)

    def hdi(self, mass: ArrayLike) -> tuple[Any, Any]:
        """Return the highest-density interval, the shortest region with probability ``mass``.

        Raises
        ------
        ValueError
            If the region is in several pieces, which `highest_density_region` returns.

        See Also
        --------
        interval, likelihood_interval
        """
        low, high = np.vectorize(self._one_piece, "dd")(probabilities(mass, "mass"))
        return unwrapped(low), unwrapped(high)

    def highest_density_region(self, mass: float) -> list[Interval]:
        """Return the intervals that make up the shortest region with probability ``mass``."""
        return summaries.highest_density_region(self, float(probabilities(mass, "mass")))

    def plot(self, ax: "Axes | None" = None, **line_options: Any) -> "Axes":
        """Draw the density with Matplotlib, on the current axes by default, and return them."""
        from exactbayes._posteriors.drawing import draw_density

        return draw_density(self, ax, **line_options)

    def _one_piece(self, mass: float) -> Interval:
        pieces = self.highest_density_region(mass)
        if len(pieces) > 1:
            raise ValueError(
                f"The posterior of {self.name} has more than one mode, and its highest-density "
                f"region is in {len(pieces)} pieces. Use highest_density_region or interval."
            )
        return pieces[0]

    def _standard_moment(self, power: int) -> float:
        if power >= self.tail_index:
            return np.nan
        mean = self.mean()
        spread = self.std()
        return self.expect(lambda x: ((x - mean) / spread) ** power)

    def _log_tail(self, x: Floats, side: int) -> Floats:
        logs = super()._log_tail(x, side)
        # Below this a probability is about to underflow.
        for i in np.flatnonzero((logs < -650) & self._inside(x)):
            logs[i] = self._log_far_tail(x[i], side)
        return logs

    def _log_far_tail(self, x: float, side: int) -> float:
        """Integrate a tail whose probability underflows, over the log of the distance from x."""

        def log_f(u: Floats) -> Floats:
            return self._logpdf(x - side * np.exp(u).ravel()).reshape(u.shape) + u

        room = min(abs(x - self._bulk[0]), abs(x - self.support()[::side][0]))
        return log_integral(log_f, around(np.log(room) - 8, 1))

    def _rows(self) -> dict[str, "Posterior"]:
        return {self.name: self}


class TransformedPosterior(Transformed, Posterior):
    """A function of one posterior."""

    original: Posterior

    @property
    def tail_index(self) -> float:  # type: ignore[override]
        return min(self._tail_indices)

    @property
    def by_likelihood(self) -> bool:
        return self.original.by_likelihood and not self.function.even

    @unwarned
    def likelihood_interval(self, confidence: float = 0.95) -> Interval:
        if self.function.even:
            raise ValueError(f"{self.name} has no likelihood interval. Use interval or hdi.")
        ends = self.function(np.array(self.original.likelihood_interval(confidence)))
        low, high = sorted(ends.tolist())
        return low, high


def reaching_zero(posterior: Posterior, log_prior: LogDensity) -> Any:
    """Return the posterior of a quantity that can be zero, to be shown by its likelihood interval.

    ``log_prior`` is the log prior density of the quantity itself, up to a constant.
    """
    return changed(posterior, log_prior=log_prior)
