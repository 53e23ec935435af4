import random

import numpy as np
import pytest

from veilstat.tables import arrow, text_cells


@pytest.mark.parametrize("stated", [None, "point"])
@pytest.mark.parametrize("commas_likely", [False, True])
def test_the_shortcut_for_plain_decimals_agrees_with_the_patterns(
    stated, commas_likely, monkeypatch
):
    rng, notation = random.Random(1), text_cells.Notation(stated, commas_likely)
    usual = ["", "0", "0.5", "-.25", "1.234", "-12.345", "7", "0.125", "1234.567"]

    def cell():
        return rng.choice([*usual, "".join(rng.choices("0019.-", k=rng.randint(1, 17)))])

    columns = [arrow.from_texts([cell() for _ in range(rng.randint(1, 4))]) for _ in range(600)]
    assert sum(text_cells._plain_decimals(column) is not None for column in columns) > 100
    short = [text_cells._read_numbers(column, notation) for column in columns]
    monkeypatch.setattr(text_cells, "_plain_decimals", lambda texts: None)
    np.testing.assert_equal(
        short, [text_cells._read_numbers(column, notation) for column in columns]
    )
