"""The one reader of a prior: a name, constants, a distribution or a density function.

A distribution is one of SciPy's, old or new, or an earlier posterior. A model integrates over a
variable u, with x = scale g(u), and so takes a density f as log f(x) + log g′(u) (Chapter 4).
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from exactbayes._inputs.arrays import EPSILON, Floats, Interval, Pair, apply, unwarned
from exactbayes._inputs.columns import choice, finite
from exactbayes._integrate.coordinates import LOGISTIC, Coordinate, continued
from exactbayes._integrate.quadrature import WHOLE_LINE, LogDensity
from exactbayes._posteriors.numerical import Numerical
from exactbayes._posteriors.posterior import Posterior

_LEVELS = special.ndtr(np.linspace(-7, 7, 15))
_SCAN_POINTS = 200_001
_MOST_TURNS = 2000
# Closer to 1 than these two exactly representable points, x has too few digits left to use.
_NEAR_ONE = 1 - 2.0 ** np.array([-36, -42])
# A density function that comes as low as this is about to underflow.
_LOG_TINY = -660.0


@dataclass(frozen=True)
class Prior:
    """A prior in words, and as a log density of u. It may be a reader's ``own``."""

    words: str
    log_density: LogDensity
    own: "OwnPrior | None" = None

    def posterior(
        self, kind: type[Numerical], log_likelihood: LogDensity, edges: Floats, **details: Any
    ) -> Any:
        """Multiply by a likelihood, and integrate now, so that any fault is raised at the call."""
        if self.own:
            self.own.refuse_underflow(log_likelihood, edges)
            edges = np.append(edges, self.own.edges)
        posterior = kind(
            log_density=partial(self._times, log_likelihood),
            edges=edges,
            noise=self.own.noise if self.own else 0,
            **details,
        )
        _ = posterior.table
        return posterior

    def _times(self, log_likelihood: LogDensity, u: Floats) -> Floats:
        return log_likelihood(u) + self.log_density(u)


def read_prior(
    prior: Any,
    quantity: str,
    coordinate: Coordinate | None = None,
    *,
    scale: float = 1.0,
    names: Collection[str] = (),
    constants: str = "",
    shape: tuple[int, ...] = (2,),
) -> Any:
    """Return one of the ``names``, an array of constants or an `OwnPrior`, or say what is wanted.

    A model that has a family of priors says what its ``constants`` are, in words, and gives their
    ``shape``. One that takes any density gives the ``coordinate`` that it integrates over.
    """
    if isinstance(prior, str) and names:
        choice(prior, f"A named prior for {quantity}", names)
        return prior
    if coordinate and (callable(prior) or hasattr(prior, "logpdf")) and not _is_family(prior):
        return OwnPrior(prior, quantity, coordinate, scale)
    values = np.asarray(prior, dtype=object)
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values.flat)
    if constants and numeric and values.shape == shape:
        return finite(values.astype(float), "prior")
    kinds = [*map(repr, names), constants]
    if coordinate:
        kinds += ["a continuous distribution with its parameters", "a density function"]
    raise ValueError(
        f"The prior for {quantity} must be {', or '.join(filter(None, kinds))}, not {prior!r}."
    )


def _is_family(prior: Any) -> bool:
    """Say whether this is a family with no parameters yet, such as ``stats.halfnorm`` itself."""
    # scipy.stats is slow to import, and only a reader's own prior needs it.
    from scipy import stats

    return any(prior is family for family in vars(stats).values())


class OwnPrior:
    """A reader's own distribution or density function, cut to the range of a quantity."""

    def __init__(self, prior: Any, quantity: str, coordinate: Coordinate, scale: float) -> None:
        # A distribution's log density does not underflow, so it is used even if given the density.
        source = getattr(prior, "__self__", None)
        if hasattr(source, "logpdf") and prior.__name__ in ("pdf", "logpdf"):
            prior = source
        self._prior = prior
        self._in_logs = hasattr(prior, "logpdf")
        # A likelihood interval counts this prior as evidence, over a flat one or over its own.
        self.log_base = getattr(prior, "log_prior", None) or np.zeros_like
        self._quantity = quantity
        self._coordinate = coordinate
        self._scale = scale
        self._range = coordinate.forward(np.array(WHOLE_LINE))
        self._bounded = self._range[1] < np.inf
        self._range_words = (
            "between {:g} and {:g}".format(*self._range) if self._bounded else "above 0"
        )
        # Beyond ±reach in u the prior keeps the slope that it has from `_nearly` to there.
        near_end: Any = coordinate.inverse(_NEAR_ONE) if self._bounded else (0, np.inf)
        self._nearly, self._reach = near_end

    @property
    def words(self) -> str:
        """The prior as a display gives it."""
        prior = self._prior
        if isinstance(prior, Posterior):
            rows = f", from {prior.about.rows_used:,} rows" if prior.about else ""
            return f"the earlier posterior of {prior.name}{rows}"
        where = f"on {self._quantity}, {self._range_words}"
        if hasattr(prior, "dist"):
            named = [f"{name}={value:g}" for name, value in prior.kwds.items()]
            settings = ", ".join([*map("{:g}".format, prior.args), *named])
            return f"{prior.dist.name}({settings}) {where}"
        if hasattr(prior, "iccdf"):
            return f"{' '.join(str(prior).split())} {where}"
        kind = "distribution" if self._in_logs else "density function"
        return f"a {kind} of your own for {self._quantity}"

    def log_density(self, u: Floats) -> Floats:
        """Return the log density of u."""
        logs = continued(self._log_f, u, -self._reach, self._reach, self._reach - self._nearly)
        return logs + self._coordinate.log_jacobian(u)

    def noise(self, u: Floats) -> Floats:
        """Return the error that rounding x may cause in a function of 1 - |x|."""
        room = 1 - np.abs(self._coordinate.forward(u))
        return np.where(self._bounded & (np.abs(u) < self._reach), EPSILON / 2 / room, 0)

    @cached_property
    @unwarned
    def edges(self) -> Floats:
        """Panel edges in u, at every peak and trough that a scan finds, and at some between."""
        u, logs = self._scan
        if not (logs > -np.inf).any():
            raise ValueError(
                f"The prior gives no probability to {self._quantity}: it is zero everywhere "
                f"{self._range_words}, or positive on too narrow a range. Check its location and "
                "scale."
            )
        rise = np.diff(logs)
        moves = np.flatnonzero(np.abs(rise) > 1e-12)
        turns = moves[np.diff(np.sign(rise[moves]), append=0) != 0] + 1
        if len(turns) > _MOST_TURNS:
            raise ValueError(
                f"The prior is too rough: it rises and falls over {_MOST_TURNS} times."
            )
        ends = [-self._reach, 0, self._reach] if self._bounded else []
        return np.concatenate([u[turns], u[:: 1 + len(u) // 40], ends])

    @unwarned
    def refuse_underflow(
        self, log_likelihood: LogDensity, peaks: Floats, limits: Interval = WHOLE_LINE
    ) -> None:
        """Refuse a function whose underflow may have hidden a part of the posterior."""
        u, logs = self._scan
        if self._in_logs or not ((logs < _LOG_TINY) & (logs > -np.inf)).any():
            return
        u = np.concatenate([u[::20], self.edges, np.clip(peaks, -self._reach, self._reach)])
        u = u[(u >= limits[0]) & (u <= limits[1])]
        logs = self._log_f(u)
        likelihood = log_likelihood(u)
        hidden = likelihood[logs < _LOG_TINY].max(initial=-np.inf) + _LOG_TINY
        if hidden > (likelihood + logs).max() - 50:
            raise ValueError(
                "The prior function underflows to zero where the data point, so the posterior "
                "cannot be found from it. Pass the distribution itself, as in "
                "prior=stats.norm(0, 0.1), or anything else that has a logpdf."
            )

    @cached_property
    @unwarned
    def _scan(self) -> Pair:
        """Points in u that should miss no feature, and the log of the density of x there."""
        x = self._quantiles_and_ends() / self._scale
        if self._bounded:
            # A posterior knows where its own peaks are, and may be costly to evaluate.
            count = 41 if isinstance(self._prior, Posterior) else _SCAN_POINTS
            x = np.append(x, np.linspace(self._range[0], 1, count))
        elif not len(x):
            x = np.geomspace(1e-10, 1e15, _SCAN_POINTS)
        u = self._coordinate.inverse(np.unique(x))
        u = u[np.abs(u) < self._reach]
        return u, self._log_f(u)

    def _quantiles_and_ends(self) -> Floats:
        """Return a distribution's quantiles within the range, and points beside its own ends."""
        prior = self._prior
        # SciPy's newer distributions have other names for these two methods.
        sf, isf = ("ccdf", "iccdf") if hasattr(prior, "iccdf") else ("sf", "isf")
        if not hasattr(prior, isf):
            return np.empty(0)
        most, least = getattr(prior, sf)(self._scale * self._range)
        margin = 2 * getattr(prior, "accuracy", 0)
        x = getattr(prior, isf)(np.clip(least + (most - least) * _LEVELS, margin, 1 - margin))
        # An edge on each side of a jump saves closing in on it.
        ends = np.outer(prior.support(), [1 - 1e-13, 1 + 1e-13]).ravel()
        return np.concatenate([x, ends, prior.landmarks() if isinstance(prior, Posterior) else []])

    def _log_f(self, u: Floats) -> Floats:
        x = self._scale * self._coordinate.forward(u)
        values = apply(getattr(self._prior, "logpdf", self._prior), x)
        logs = values if self._in_logs else np.log(values)
        if (bad := ~(logs < np.inf)).any():
            raise ValueError(
                f"The prior must be a density, finite and not negative, but at {self._quantity} = "
                f"{x[bad][0]:g} it is {values[bad][0]:g}."
            )
        return logs


@unwarned
def read_beta_prior(prior: Any, quantity: str, names: Collection[str] = ()) -> Any:
    """Read the prior of a share, as the two constants of a beta distribution wherever it is one."""
    constants = "the two constants of a beta distribution, as in (0.5, 0.5)"
    read = read_prior(prior, quantity, LOGISTIC, names=names, constants=constants)
    if not isinstance(read, OwnPrior):
        return read
    # In the log odds, a beta's log density is a log p + b log(1 - p), and a constant.
    u = np.linspace(-12, 12, 49)
    terms = np.column_stack([special.log_expit(u), special.log_expit(-u), np.ones(len(u))])
    logs = read.log_density(u)
    fitted = np.linalg.pinv(terms) @ logs
    return fitted[:2].round(8) + 0.0 if np.allclose(terms @ fitted, logs, 1e-10, 1e-8) else read
