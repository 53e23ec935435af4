"""Files whose numbers do not mean what they seem to."""

import pytest

from tests.design_cases import run
from tests.tables.helpers import cells, notes, read, refused, statistical, table_of


def labelled(values, labels):
    return read(statistical("sav", {"q": values}, variable_value_labels={"q": labels}))


@pytest.mark.parametrize(
    "labels",
    [{0: "Yes, I did", 1: "No, never"}, {0: "Ja", 1: "Nee"}, {0: "Same", 1: "Different"}],
)
def test_labels_that_contradict_0_and_1_need_a_mapping(labels):
    packed = labelled([0, 1, 1], labels)
    with refused("unmapped_answer"):
        table_of(packed).yes_no("q")
    assert table_of(packed, mapping={"0": "yes", "1": "no"}).yes_no("q").tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    "labels", [{0: "Nee", 1: "Ja"}, {0: "Not selected", 1: "Selected"}, {0: "Paid", 1: "Non-payer"}]
)
def test_other_labels_leave_0_and_1_as_they_are(labels):
    assert table_of(labelled([0, 1, 1], labels)).yes_no("q").tolist() == [0, 1, 1]


@pytest.mark.parametrize("names", [("1", "2"), ("Low", "High")])
def test_a_design_names_its_groups_by_number_or_by_label(names):
    columns = {"y": [0, 1, 1, 0, 0], "arm": [1, 1, 1, 2, 2]}
    packed = read(statistical("sav", columns, variable_value_labels={"arm": {1: "Low", 2: "High"}}))
    shares = dict(zip(names, [0.2, 0.8], strict=True))
    design = {"type": "extended_crosswise", "group": "arm", "p_harmless_yes": shares}
    result = run("prevalence", packed, response="y", design=design)
    assert [each.observed for each in result.answers] == [1, 2, 2, 0]


def test_several_rows_of_totals_are_not_counted_as_people():
    table = "region,answer,n\nnorth,1,10\nnorth,0,30\nsouth,1,10\nsouth,0,20\n"
    packed = read(table + "Total,1,20\nTotal,0,50\n")
    assert cells(packed)["n"] == ["10", "30", "10", "20"]
    assert "2 rows" in notes(packed)["footer_rows"]
    assert read(table + "Total,1,20\nTotal,0,7\n").description.rows == 6
