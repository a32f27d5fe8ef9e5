"""Hold what a chapter prints and claims against what its code derives."""

from exactbayes_tools.publishing.checks.comparison import law
from exactbayes_tools.publishing.checks.helpers import error_of_coverage, proportional
from exactbayes_tools.publishing.checks.running import run_checks

__all__ = ["error_of_coverage", "law", "proportional", "run_checks"]
