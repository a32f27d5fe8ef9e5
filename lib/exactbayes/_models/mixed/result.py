"""The posteriors of a mixed model, whichever algebra its random terms need."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import pandas as pd

from exactbayes._inputs.arrays import Floats
from exactbayes._inputs.columns import one_number
from exactbayes._inputs.design import RandomTerm
from exactbayes._models.g_prior import read_scale
from exactbayes._models.linear.algebra import new_level
from exactbayes._models.linear.marginal import MarginalModel, level_name
from exactbayes._models.linear.model import Quantities, read_draws
from exactbayes._models.mixed.algebra import MixedAlgebra, correlated_pairs, effects_matrix
from exactbayes._models.mixed.general.algebra import GeneralTerms
from exactbayes._models.mixed.one_term import OneTerm
from exactbayes._models.mixed.sums import quotient_posterior, read_sum, sum_posterior, written
from exactbayes._posteriors.display import Posteriors, changed
from exactbayes._posteriors.mixture import Mixtures
from exactbayes._posteriors.posterior import Posterior

_MOST_COEFFICIENTS_SHOWN = 40
# What a model with one random term calls its quantities.
_SHORT_NAMES = {
    ("ratio", 0): "ratio",
    ("share", 0): "icc",
    ("variance", 1): "within",
    ("variance", 0): "between",
}


@dataclass(frozen=True, repr=False, eq=False)
class VarianceComponents(MarginalModel):
    """The posteriors of a mixed model, as `variance_components` and `fit` return them.

    Each is computed when first used. ``ratio``, ``icc`` and ``between`` are short names for a
    model that has one random term.

    See Also
    --------
    fit : Any mixed model, from a formula.
    variance_components : One random intercept, from arrays.
    """

    _algebra: MixedAlgebra

    @cached_property
    def variances(self) -> Posteriors:
        """The variance of each random term's effects by name, and last the ``residual``."""
        return Posteriors(self._each_variance("variance", sum_posterior), self.about)

    @cached_property
    def ratios(self) -> Posteriors:
        """Each random term's variance over the residual variance."""
        makers = self._each_variance("ratio", quotient_posterior, np.eye(len(self._names))[-1])
        del makers["residual"]
        return Posteriors(makers, self.about)

    @cached_property
    def shares(self) -> Posteriors:
        """Each of `variances` over their total; with a slope, at the value 1 of its variable.

        If another term's variance may be zero, a share's `~Posterior.likelihood_interval` takes in
        that of the model without the term. So do those of `ratio_of_variances` and `intraclass`.
        """
        makers = self._each_variance("share", quotient_posterior, np.ones(len(self._names)))
        notes = [f"Where {term.variable} = 1" for term in self._terms if term.slope]
        if self.correlations:
            notes.append("The total is that of the variances, without their covariances")
        return Posteriors(makers, self.about.noting(*notes))

    @cached_property
    def correlations(self) -> Posteriors:
        """The correlation of each pair of effects that the formula lets be correlated.

        For ``(Days|Subject)`` its name is ``"intercept, Days|Subject"``. The intercept is the
        level where the variable is 0, so its variance and its correlations depend on that origin.
        Nothing else does.
        """
        makers = {}
        for pair, (i, j) in enumerate(correlated_pairs(self._terms)):
            name = f"{self._terms[i].variable}, {self._terms[j].name}"
            makers[name] = partial(cast(GeneralTerms, self._algebra).correlation, name, pair)
        return Posteriors(makers, self.about)

    @property
    def ratio(self) -> Posterior:
        """The variance between groups over the variance within them, θ₁."""
        return self._only("ratios")

    @property
    def icc(self) -> Posterior:
        """The intraclass correlation θ₁/(1 + θ₁), the share of variance that is between groups."""
        return self._only("shares")

    @property
    def between(self) -> Posterior:
        """The variance between groups, θ₁σ²."""
        return self._only("variances")

    @property
    def within(self) -> Posterior:
        """The variance within groups, σ²."""
        return self.variances["residual"]

    @cached_property
    def effects(self) -> Any:
        """Each group's effect α by label, its distance from what the coefficients predict.

        With several random terms this is a dict, from each term's name to its effects.
        """
        tables = {}
        for name, term in zip(self.ratios, self._terms, strict=True):
            k = len(term.levels)
            own = np.arange(k), np.ones(k)
            random = [own if each is term else new_level(k) for each in self._terms]
            rows = np.broadcast_to(0.0, (k, len(self._design.names)))
            effects = Quantities(self._algebra, rows, random)
            tables[name] = Mixtures(term.levels, self._algebra.grid, effects, self.about)
        return tables if len(tables) > 1 else tables.popitem()[1]

    def sum_of_variances(self, weights: Any = None) -> Posterior:
        """Return the posterior of a weighted sum of `variances`, by default their total.

        ``weights`` is a dict from some of their names to numbers that are not negative. A name
        alone, or a list of names, gives each the weight 1. Covariances play no part in it.

        See Also
        --------
        ratio_of_variances : One such sum over another.
        draws : Any other function of the variances and correlations.

        Examples
        --------
        The variance of a batch's mean from two casks, each assayed twice, about the batch's value:

        >>> import exactbayes as eb
        >>> fit = eb.fit("strength ~ (1|batch/cask)", eb.load("pastes"))
        >>> error = fit.sum_of_variances({"batch:cask": 1 / 2, "residual": 1 / 4})
        >>> print(f"{error.median():.2f}")
        4.27
        """
        read = read_sum(weights, self._names)
        name = "total variance" if weights is None else f"variance of {written(read, self._names)}"
        return sum_posterior(self._algebra, name, read).described(self.about)

    def ratio_of_variances(self, numerator: Any, denominator: Any = None) -> Posterior:
        """Return the posterior of one weighted sum of `variances` over another.

        Each is given as for `sum_of_variances`, so the denominator is by default the total.

        See Also
        --------
        shares, intraclass
        two_term_coverage : How often its intervals cover, in a given design.

        Examples
        --------
        A heritability, four times the sires' share of the variance:

        >>> import exactbayes as eb
        >>> fit = eb.fit("weight ~ (1|male/female)", eb.load("becker_chicken"))
        >>> print(f"{fit.ratio_of_variances({'male': 4}).median():.2f}")
        0.69
        """
        sums = [read_sum(weights, self._names) for weights in (numerator, denominator)]
        above, below = (written(weights, self._names) for weights in sums)
        name = f"{above} / {'total' if denominator is None else below}"
        return quotient_posterior(self._algebra, name, *sums).described(self.about)

    def intraclass(self, subjects: str, *, raters: float | None = None) -> Posteriors:
        r"""Return Shrout and Fleiss's intraclass correlations for subjects crossed with raters.

        With variances :math:`s` of subjects, :math:`r` of raters and :math:`e` of the residual:

        ============  ============================================  ===========================
        ``ICC(2,1)``  absolute agreement of single ratings          :math:`s/(s + r + e)`
        ``ICC(3,1)``  consistency of single ratings                 :math:`s/(s + e)`
        ``ICC(2,k)``  absolute agreement of means of k ratings      :math:`s/(s + (r + e)/k)`
        ``ICC(3,k)``  consistency of means of k ratings             :math:`s/(s + e/k)`
        ============  ============================================  ===========================

        All four come from this one model, in which the raters are random. Shrout and Fleiss take
        them as fixed in case 3; for that, fit ``rating ~ rater + (1|subject)`` and use its ``icc``.
        If there are few raters and they may not differ at all, heed the caution under `shares`.

        Parameters
        ----------
        subjects : str
            The name of the term whose levels are rated. The other term is the raters.
        raters : float, optional
            k, the number of ratings in a mean. The default is the number of raters that each
            subject had, or its harmonic mean if that varies.

        See Also
        --------
        ratio_of_variances : The same for any design, such as one with repeated ratings.

        Examples
        --------
        >>> import exactbayes as eb
        >>> fit = eb.fit("rating ~ (1|subject) + (1|judge)", eb.load("shrout_fleiss"))
        >>> print(f"{fit.intraclass('subject')['ICC(2,1)'].median():.3f}")
        0.264
        """
        place, k = _read_ratings(self._terms, subjects, raters)
        subject, rater, residual = np.eye(3)[[place, 1 - place, 2]]
        errors = {
            "ICC(2,1)": rater + residual,
            "ICC(3,1)": residual,
            "ICC(2,k)": (rater + residual) / k,
            "ICC(3,k)": residual / k,
        }
        makers = {
            name: partial(quotient_posterior, self._algebra, name, subject, subject + error)
            for name, error in errors.items()
        }
        notes = "ICC(2): absolute agreement", "ICC(3): consistency", f"k = {k:.4g} raters"
        return Posteriors(makers, self.about.noting(*notes))

    def line(self, X: Any = None, *, group: Any = None) -> Any:
        """Return the posterior of the mean of y at new values of X, given as for a regression.

        It is the line of the whole population, unless a group of the data is named: by ``group``,
        or by that column in X. Give one label, or one for each point; None names no group.
        """
        return self._predict(X, False, self._groups(group))

    def predictive(self, X: Any = None, *, group: Any = None) -> Any:
        """Return the distribution of a new observation, with X and ``group`` as for `line`.

        Where no group is named it comes from a new group, whose effect adds to the uncertainty.
        """
        return self._predict(X, True, self._groups(group))

    def draws(self, size: int, *, effects: bool = False, rng: Any = None) -> pd.DataFrame:
        """Return independent joint draws, with a column for each row of `summary`.

        With ``effects`` there is also a column such as ``Subject[309]`` for each group. Any
        function of a row is a draw from that function's posterior. ``rng`` is a seed or generator.
        Beyond two variance parameters, these are drawn from among the weighted points.
        """
        drawn = self._algebra.draws(*read_draws(size, rng), effects)
        ends = np.cumsum([len(self.coefficients), 1, len(self._terms), len(self.correlations)])
        coefficients, sigma, ratios, correlations, by_group = np.hsplit(drawn, ends)
        relative = np.hstack([ratios, np.ones_like(sigma)])
        kinds = {
            "coefficient": coefficients,
            "variance": relative * sigma**2,
            "correlation": correlations,
            "ratio": relative,
            "share": relative / relative.sum(axis=1, keepdims=True),
        }
        columns = [kinds[kind][:, j] for kind, j in self._layout.values()]
        names = [*self._layout]
        if effects:
            names += [
                f"{term.name}[{level_name(each)}]" for term in self._terms for each in term.levels
            ]
        return pd.DataFrame(np.column_stack([*columns, by_group]), columns=names)

    def log_bayes_factor(self, term: str | None = None, *, scale: float = 1.0) -> float:
        r"""Return the natural log of the Bayes factor for a variance between groups against none.

        It is for a model whose one random term is an intercept, and tests that term. The
        coefficients are flat under both hypotheses.

        Parameters
        ----------
        term : str, optional
            The name of the random term. It must be given if there is any fixed term but the
            intercept, since the factor could be taken for a test of that.
        scale : float
            Under the alternative the ratio has the prior :math:`r^2\chi^{-2}_1`, and this is
            :math:`r`: ``rscaleRandom`` in R's BayesFactor, whose default it has. That is not the
            improper prior behind this fit's intervals, and the choice of that one has no effect.

        See Also
        --------
        terms : The evidence about each fixed term.

        Examples
        --------
        >>> import exactbayes as eb
        >>> fit = eb.fit("Yield ~ (1|Batch)", eb.load("dyestuff"))
        >>> print(f"{fit.log_bayes_factor('Batch'):.3f}")
        2.364
        """
        if not isinstance(self._algebra, OneTerm):
            raise ValueError(
                "The Bayes factor is for a model with one random term, an intercept. See whether a "
                "variance's likelihood_interval() starts at 0, and use terms() for the fixed terms."
            )
        name = self._names[0]
        if term != name and (term is not None or self._design.names != ("intercept",)):
            raise ValueError(
                f"Say what is tested. The only Bayes factor here is log_bayes_factor({name!r}), "
                f"for a variance between the levels of {name}. For a fixed term use terms(), which "
                f"gives a Bayes factor too if {name} is fitted as a fixed term, C({name})."
            )
        return self._algebra.log_bayes_factor(read_scale(scale))

    @cached_property
    def _names(self) -> list[str]:
        return variance_names(self._terms)

    def _each_variance(self, kind: str, make: Callable, *denominator: Floats) -> dict[str, Any]:
        """Return, for each variance, a way to make its posterior or that of its quotient."""
        short = _SHORT_NAMES if isinstance(self._algebra, OneTerm) else {}
        alone = np.eye(len(self._names))
        makers = {}
        for j, name in enumerate(self._names):
            title = short.get((kind, j), f"{name} {kind}")
            makers[name] = partial(make, self._algebra, title, alone[j], *denominator)
        return makers

    def _only(self, kind: str) -> Posterior:
        if len(self._terms) > 1:
            choices = " or ".join(f"{kind}[{name!r}]" for name in self.ratios)
            raise ValueError(f"This model has {len(self._terms)} random terms. Choose {choices}.")
        return getattr(self, kind)[self._names[0]]

    def _groups(self, group: Any) -> Mapping[str, Any]:
        names = [*dict.fromkeys(factor.name for term in self._terms for factor in term.factors)]
        if group is None:
            return {}
        if len(names) == 1 and not isinstance(group, Mapping):
            return {names[0]: group}
        if not isinstance(group, Mapping) or not {*group} <= {*names}:
            raise ValueError(f"group must be a dict from some of {names} to their labels.")
        return group

    @cached_property
    def _layout(self) -> dict[str, tuple[str, int]]:
        """The kind and position of each row of the table."""
        # A slope's variance has units of its own, so its share of a total would mislead.
        relative = "ratio" if any(term.slope for term in self._terms) else "share"
        rows = {
            f"{name} {kind}": (kind, j)
            for kind in ("variance", "correlation", relative)
            for j, name in enumerate(getattr(self, f"{kind}s"))
        }
        if isinstance(self._algebra, OneTerm):
            rows = {name: place for place, name in _SHORT_NAMES.items()}
        return {
            f"coefficient of {name}" if name in rows else name: ("coefficient", j)
            for j, name in enumerate(self._design.names)
        } | rows

    def _rows(self, most_coefficients: float = np.inf) -> Posteriors:
        makers = {}
        for name, (kind, j) in self._layout.items():
            if j < most_coefficients:
                table = getattr(self, f"{kind}s")
                makers[name] = partial(table.__getitem__, [*table][j])
        return Posteriors(makers)

    def _first_rows(self) -> pd.DataFrame:
        """Show every variance, however many coefficients come before them."""
        return changed(self._rows(_MOST_COEFFICIENTS_SHOWN), _most_rows=None)._first_rows()


def variance_names(terms: Sequence[RandomTerm]) -> list[str]:
    """Return the name of each term's variance, and last the residual's."""
    return [*(term.name + " groups" * (term.name == "residual") for term in terms), "residual"]


def _read_ratings(terms: Sequence[RandomTerm], subjects: str, raters: Any) -> tuple[int, float]:
    """Return the place of the subjects among two crossed terms, and the number of raters."""
    names = [term.name for term in terms]
    if len(terms) != 2 or any(term.slope for term in terms):
        raise ValueError(
            "These intraclass correlations need subjects and raters as two random terms, as in "
            "'rating ~ (1|subject) + (1|rater)'. With one term, ICC(1,1) is the result's icc. With "
            "more, use ratio_of_variances."
        )
    if subjects not in names:
        raise ValueError(
            f"subjects must be the term that is rated, one of {names}, not {subjects!r}."
        )
    place = names.index(subjects)
    meetings = effects_matrix(terms[place]).T @ effects_matrix(terms[1 - place])
    if meetings.nnz == max(meetings.shape):
        raise ValueError(
            f"{' and '.join(names)} are nested, and these intraclass correlations need subjects "
            "who share their raters. Use shares, or ratio_of_variances."
        )
    if raters is None:
        raters = 1 / np.mean(1 / (meetings > 0).sum(axis=1))
    return place, one_number(raters, "raters", least=1)
