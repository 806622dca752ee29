"""Lee et al.'s baseline."""

import numpy as np
import pytest

from compgen.papers.matrix_completion.model import complete


@pytest.mark.parametrize(("cells", "is_filled"), [(30, False), (200, True)])
def test_completion_writes_true_sums_or_nothing(cells, is_filled):
    sums = np.add.outer(np.arange(20.0), np.arange(20.0))
    table = np.full((20, 20), np.nan)
    shown = np.random.default_rng(0).choice(400, cells, replace=False)
    table.flat[shown] = sums.flat[shown]
    known = ~np.isnan(complete(table))
    assert known.all() == is_filled
    assert (table[known] == sums[known]).all()
