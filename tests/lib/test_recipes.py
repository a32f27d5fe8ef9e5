import io

import pytest

from exactbayes import recipes


def test_columns_that_have_slipped_are_not_blamed_on_the_index():
    """Numbering the rows, as a repeated index calls for, would leave x under the heading y."""
    table = recipes.read(io.StringIO("g,y,x\na,1,10,\na,2.5,40,\nb,2,30,\n"), sep=",")
    with pytest.raises(ValueError, match="index_col=False"):
        recipes.column(table, "y")
