"""Figures with sliders, for a page or a notebook. They need Matplotlib, but no running kernel."""

from exactbayes.explorers._correlation import approximations, bayes_factor, prior_exponent
from exactbayes.explorers._explorer import Explorer
from exactbayes.explorers._variances import agreement, coverage, origin, ratio_priors

__all__ = [
    "Explorer",
    "agreement",
    "approximations",
    "bayes_factor",
    "coverage",
    "origin",
    "prior_exponent",
    "ratio_priors",
]
