import numpy as np
import pytest
from scipy import stats

from exactbayes._inputs.arrays import in_pieces
from exactbayes._integrate.quadrature import find_roots


@pytest.mark.parametrize("law", [stats.norm(40, 0.1), stats.cauchy(), stats.t(3, -5)])
def test_quantiles_are_found_from_a_bad_start_with_no_bracket(law):
    levels = np.array([1e-12, 1e-3, 0.5, 0.9])
    found = find_roots(lambda x: (law.cdf(x) - levels, law.pdf(x)), np.zeros(4))
    assert found == pytest.approx(law.ppf(levels), rel=1e-9, abs=1e-12)


def test_pieces_are_joined_in_order():
    doubled, lengths = in_pieces(lambda v: (2 * v, [len(v)]), np.arange(10), 60_000)
    assert doubled.tolist() == list(range(0, 20, 2))
    assert lengths.tolist() == [4, 4, 2]
