"""What a meta-analysis gives back."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from exactbayes._inputs.arrays import Floats
from exactbayes._models.correlation.pairs import correlation_from_stats
from exactbayes._models.linear.model import LinearModel, Quantities, read_draws
from exactbayes._models.studies.correlations import CorrelationStudies
from exactbayes._models.studies.normal import NormalStudies
from exactbayes._posteriors.display import About, Posteriors, Tabulated
from exactbayes._posteriors.mixture import Mixtures, student_mixture
from exactbayes._posteriors.posterior import Posterior
from exactbayes._posteriors.students import StudentT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TYPICAL = "typical"
SPREAD = "spread (tau)"
NEXT = "next study"


class _Studies(Tabulated):
    """What the two kinds of meta-analysis have in common."""

    _algebra: NormalStudies
    _names: Sequence[Hashable]
    _moderated = False

    @cached_property
    def typical(self) -> Posterior:
        """The median of the true effects, which is their mean, or for correlations tanh m."""
        return self._population(TYPICAL, noise=False).described(self.about)

    @cached_property
    def spread(self) -> Posterior:
        """The standard deviation τ of the true effects about their line, or of artanh ρ."""
        return self._algebra.posterior.described(self.about)

    @cached_property
    def next_study(self) -> Posterior:
        """The true effect in a new study, without the sampling error of its estimate."""
        return self._population(NEXT, noise=True).described(self.about)

    def _population(self, name: str, noise: bool) -> Posterior:
        raise NotImplementedError

    def _rows(self) -> dict[str, Posterior]:
        return {TYPICAL: self.typical, SPREAD: self.spread, NEXT: self.next_study}

    def _table_of_draws(self, drawn: Floats, studies: bool) -> pd.DataFrame:
        own = [f"study[{name}]" for name in self._names] if studies else []
        return pd.DataFrame(drawn, columns=[*self._rows(), *own])

    def _forest(self: Any, ax: "Axes | None", label: str, alone: Floats, mass: float) -> "Axes":
        from exactbayes._posteriors.drawing import draw_forest

        overall = {} if self._moderated else {TYPICAL: self.typical, NEXT: self.next_study}
        return draw_forest(ax, label, alone, self.studies, overall, mass)


@dataclass(frozen=True, repr=False, eq=False)
class MetaAnalysis(LinearModel, _Studies):
    """The result of `meta_analysis`.

    With moderators, `line` gives the typical effect at their values, and `predictive` the true
    effect in a new study that has them.
    """

    _algebra: NormalStudies
    _names: Sequence[Hashable]
    _errors: Floats

    @cached_property
    def studies(self) -> Posteriors:
        """Each study's own true effect by name, shrunken towards the others'."""
        k = len(self._names)
        effects = Quantities(self._algebra, self._design.matrix, [(np.arange(k), np.ones(k))])
        return Mixtures(self._names, self._algebra.grid, effects, self.about)

    def draws(self, size: int, *, studies: bool = False, rng: Any = None) -> pd.DataFrame:
        """Return independent joint draws of the rows displayed, and of ``studies`` if asked."""
        count, generator = read_draws(size, rng)
        drawn = self._algebra.draws(count, generator, studies)
        p = len(self._design.names)
        beta, unit, ratio, effects = np.hsplit(drawn, [p, p + 1, p + 2])
        tau = unit * np.sqrt(ratio)
        new = [] if self._moderated else [generator.normal(beta, tau)]
        own = [beta @ self._design.matrix.T + effects] if studies else []
        return self._table_of_draws(np.hstack([beta, tau, *new, *own]), studies)

    def plot(self, ax: "Axes | None" = None, mass: float = 0.95) -> "Axes":
        """Draw a forest plot, on a new figure of a suitable height by default."""
        y = self._response.values
        reach = StudentT("error", np.inf, 0, 1).interval(mass)[1] * self._errors
        return self._forest(ax, self._response.name, np.transpose([y, y - reach, y + reach]), mass)

    @property
    def _moderated(self) -> bool:  # type: ignore[override]
        return len(self._design.names) > 1

    def _population(self, name: str, noise: bool) -> Posterior:
        if self._moderated:
            raise ValueError(
                f"The effect depends on {self._design.in_words()}, so say where you want it: "
                f"use {'predictive' if noise else 'line'}(X) with values of the moderators."
            )
        return student_mixture(name, self._algebra.grid, self._fixed(np.ones((1, 1)), noise))

    def _rows(self) -> dict[str, Posterior]:
        return {**self.coefficients, SPREAD: self.spread} if self._moderated else super()._rows()


@dataclass(frozen=True, repr=False, eq=False)
class MetaCorrelations(_Studies):
    """The result of `meta_correlations`. Everything but the spread is a correlation."""

    _algebra: CorrelationStudies
    _names: Sequence[Hashable]
    _r: Floats
    _n: Floats
    about: About = field(kw_only=True)

    @cached_property
    def studies(self) -> Posteriors:
        """Each study's own true correlation by name, shrunken towards the others'."""
        makers = {name: partial(self._algebra.study, name, j) for j, name in enumerate(self._names)}
        return Posteriors(makers, self.about)

    def draws(self, size: int, *, studies: bool = False, rng: Any = None) -> pd.DataFrame:
        """Return independent joint draws of the rows displayed, and of ``studies`` if asked."""
        drawn = self._algebra.draw_correlations(*read_draws(size, rng), studies)
        return self._table_of_draws(drawn, studies)

    def plot(self, ax: "Axes | None" = None, mass: float = 0.95) -> "Axes":
        """Draw a forest plot, in which a study alone has the uniform prior of `correlation`."""
        pairs = zip(self._r, self._n, strict=True)
        alone = np.array([[r, *correlation_from_stats(r, n).interval(mass)] for r, n in pairs])
        return self._forest(ax, "correlation", alone, mass)

    def _population(self, name: str, noise: bool) -> Posterior:
        return self._algebra.population(name, noise)
