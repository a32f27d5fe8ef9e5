"""Exact posteriors for correlation, regression and variance components."""

from exactbayes._inputs.data import load, register, tidy
from exactbayes._integrate.quadrature import QuadratureError
from exactbayes._models.anova import Anova, anova
from exactbayes._models.correlation.density import CorrelationPosterior
from exactbayes._models.correlation.matrix import CorrelationMatrix, correlation_matrix
from exactbayes._models.correlation.multiple import (
    MultipleCorrelation,
    multiple_correlation,
    multiple_correlation_coverage,
    multiple_correlation_from_stats,
)
from exactbayes._models.correlation.pairs import (
    compare_correlations,
    correlation,
    correlation_coverage,
    correlation_from_stats,
    pool_correlations,
)
from exactbayes._models.coverage import Coverage
from exactbayes._models.fit import fit, variance_components
from exactbayes._models.linear.prior import ConjugatePrior
from exactbayes._models.linear.regression import Regression, regression, regression_from_stats
from exactbayes._models.mixed.coverage import ratio_coverage
from exactbayes._models.mixed.result import VarianceComponents
from exactbayes._models.mixed.two_terms.coverage import two_term_coverage
from exactbayes._models.studies.meta import meta_analysis, meta_correlations, meta_coverage
from exactbayes._models.studies.result import MetaAnalysis, MetaCorrelations
from exactbayes._models.two_means import MeanDifference, compare_means, compare_means_from_stats
from exactbayes._models.two_proportions import ProportionComparison, compare_proportions
from exactbayes._models.two_variances import compare_variances, compare_variances_from_stats
from exactbayes._posteriors.display import About, Posteriors
from exactbayes._posteriors.mixture import Predictions
from exactbayes._posteriors.posterior import Posterior

__all__ = [
    "About",
    "Anova",
    "ConjugatePrior",
    "CorrelationMatrix",
    "CorrelationPosterior",
    "Coverage",
    "MeanDifference",
    "MetaAnalysis",
    "MetaCorrelations",
    "MultipleCorrelation",
    "Posterior",
    "Posteriors",
    "Predictions",
    "ProportionComparison",
    "QuadratureError",
    "Regression",
    "VarianceComponents",
    "anova",
    "compare_correlations",
    "compare_means",
    "compare_means_from_stats",
    "compare_proportions",
    "compare_variances",
    "compare_variances_from_stats",
    "correlation",
    "correlation_coverage",
    "correlation_from_stats",
    "correlation_matrix",
    "fit",
    "load",
    "meta_analysis",
    "meta_correlations",
    "meta_coverage",
    "multiple_correlation",
    "multiple_correlation_coverage",
    "multiple_correlation_from_stats",
    "pool_correlations",
    "ratio_coverage",
    "register",
    "regression",
    "regression_from_stats",
    "tidy",
    "two_term_coverage",
    "variance_components",
]
