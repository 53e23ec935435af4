import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilstat.analyses.rare_levels import pool_rare_levels
from veilstat.errors import InputError
from veilstat.numerics.arrays import Categorical


def column(**sizes):
    return Categorical(np.arange(len(sizes)).repeat(list(sizes.values())), tuple(sizes))


def pooled(categories, **people):
    return pool_rare_levels(categories, "town", "/by", **people)


def rows_by_level(categories):
    return {level: (categories.codes == i).sum() for i, level in enumerate(categories.levels)}


def test_levels_of_five_are_left_as_they_are():
    result = pooled(column(north=5, unused=0, south=5))
    assert rows_by_level(result.categories) == {"north": 5, "south": 5}
    assert (result.warnings, result.renamed) == ([], {})


def test_rare_levels_are_pooled_last():
    result = pooled(column(ameland=3, north=20, vlieland=2, south=9))
    assert result.categories.levels == ("north", "south", "other")
    assert rows_by_level(result.categories) == {"north": 20, "south": 9, "other": 5}
    assert [warning.code for warning in result.warnings] == ["rare_levels"]
    assert "land" not in result.warnings[0].message


def test_a_pool_of_under_five_joins_the_smallest_level():
    result = pooled(column(ameland=3, north=20, vlieland=1, south=9))
    assert rows_by_level(result.categories) == {"north": 20, "south or other": 13}
    assert result.renamed == {"south": "south or other"}


def test_the_pool_is_told_from_a_level_of_its_name():
    result = pooled(column(Other=9, ameland=3, vlieland=2))
    assert result.categories.levels == ("Other", "other (pooled)")


@pytest.mark.parametrize("sizes", [{"ameland": 4}, {"north": 7, "ameland": 4, "vlieland": 4}])
def test_a_column_that_is_mostly_rare_is_refused_by_its_name_alone(sizes):
    with pytest.raises(InputError) as caught:
        pooled(column(**sizes))
    assert (caught.value.code, caught.value.pointer) == ("identifying_column", "/by")
    assert '"town"' in caught.value.detail
    assert not any(level in str(caught.value) for level in sizes)


def test_a_row_counts_as_the_people_that_it_stands_for():
    categories = column(north=1, south=1, ameland=2)
    result = pooled(categories, frequencies=np.array([30, 5, 2, 2]))
    assert result.categories.levels == ("north", "south or other")


def test_a_persons_rows_count_once():
    person = np.r_[np.arange(12), np.full(8, 12)]
    result = pooled(column(north=7, south=5, ameland=8), person=person)
    assert result.categories.levels == ("north", "south or other")


def test_one_person_in_five_rare_levels_is_no_pool():
    person = np.r_[np.arange(9), np.full(5, 9)]
    result = pooled(column(north=9, a=1, b=1, c=1, d=1, e=1), person=person)
    assert result.categories.levels == ("north or other",)


@given(st.lists(st.integers(0, 12), min_size=1, max_size=8), st.integers(0, 3))
def test_no_level_is_left_rare_and_missing_rows_stay_missing(sizes, missing):
    given = column(common=100, **{f"level{place}": size for place, size in enumerate(sizes)})
    codes = np.append(given.codes, np.full(missing, -1))
    result = pooled(Categorical(codes, given.levels)).categories
    assert min(rows_by_level(result).values()) >= 5
    assert ((result.codes < 0) == (codes < 0)).all()
    rare = [f"level{place}" for place, size in enumerate(sizes) if size < 5]
    assert not any(name in level for name in rare for level in result.levels)
