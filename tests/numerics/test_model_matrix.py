"""Expected matrices are written out by hand, and follow R's model.matrix."""

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from veilstat.errors import InputError
from veilstat.numerics.arrays import Categorical
from veilstat.numerics.model_matrix import learn_coding
from veilstat_schemas.terms import Predictors, categorical_in, columns_in, references_of, terms_of

VARIABLES = {
    "age": np.array([1.0, 2, 3, 4]),
    "region": Categorical(np.array([0, 1, 2, 1]), ("east", "north", "west")),
    "sex": Categorical(np.array([0, 0, 1, 1]), ("f", "m")),
}


def test_powers_interactions_and_a_chosen_reference():
    terms = [("age",), ("age", "age"), ("region",), ("age", "region")]
    coding = learn_coding(VARIABLES, terms, {"region": "north"})
    assert dict(zip(coding.names, coding.matrix(VARIABLES).T.tolist(), strict=True)) == {
        "intercept": [1, 1, 1, 1],
        "age": [1, 2, 3, 4],
        "age^2": [1, 4, 9, 16],
        "region[east]": [1, 0, 0, 0],
        "region[west]": [0, 0, 1, 0],
        "age:region[east]": [1, 0, 0, 0],
        "age:region[west]": [0, 0, 3, 0],
    }
    assert coding.columns_of(("region", "age")).tolist() == [5, 6]
    assert np.flatnonzero(coding.indicators).tolist() == [0, 3, 4]


def test_an_interaction_without_its_main_effect_keeps_the_reference():
    assert learn_coding(VARIABLES, [("age", "sex")]).names[1:] == ["age:sex[f]", "age:sex[m]"]
    assert len(learn_coding(VARIABLES, [("region", "sex")]).names) == 6


def test_new_rows_are_matched_by_level_and_unseen_levels_can_get_columns():
    new = {"region": Categorical(np.array([0, 1, 1]), ("west", "south"))}
    coding = learn_coding(VARIABLES, [("region",)])
    assert coding.matrix(new).tolist() == [[1, 0, 1], [1, 0, 0], [1, 0, 0]]
    widened = learn_coding(VARIABLES, [("region",)], also=new)
    assert widened.matrix(new)[:, widened.names.index("region[south]")].tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("variable", "term", "references", "code"),
    [
        (VARIABLES["region"], ("x",), {"x": "south"}, "unknown_level"),
        (VARIABLES["region"], ("x", "x"), {}, "power_of_category"),
        (np.array([1e200, 1.0]), ("x", "x"), {}, "predictor_too_large"),
        (
            Categorical(np.arange(600), tuple(f"north{i}" for i in range(600))),
            ("x",),
            {},
            "too_many_coefficients",
        ),
    ],
)
def test_errors_name_the_variable_and_no_level(variable, term, references, code):
    with pytest.raises(InputError, match="`x") as error:
        learn_coding({"x": variable}, [term], references, pointer="/p").matrix({"x": variable})
    assert (error.value.code, error.value.pointer) == (code, "/p")
    assert "north" not in str(error.value)


def test_json_predictors_become_terms():
    square = {"column": "age", "power": 2}
    predictors = TypeAdapter(Predictors).validate_python(
        ["age", square, {"column": "wave", "reference": 2}, {"interaction": [square, "sex"]}]
    )
    assert terms_of(predictors) == [("age",), ("age", "age"), ("wave",), ("age", "age", "sex")]
    assert references_of(predictors) == {"wave": "2"}
    assert categorical_in(predictors) == {"wave"}
    assert columns_in(predictors, "p") == {
        "/p/0": "age",
        "/p/2": "wave",
        "/p/3/interaction/1": "sex",
    }


@pytest.mark.parametrize(
    ("predictors", "code"),
    [
        (["a", {"column": "a"}], "repeated_predictor"),
        ([{"interaction": ["a", "b"]}, {"interaction": ["b", "a"]}], "repeated_predictor"),
        ([{"interaction": ["a", "a"]}], "repeated_column"),
        ([{"column": "a", "categorical": True}, {"column": "a", "power": 2}], "power_of_category"),
        (
            [
                {"column": "a", "reference": 1},
                {"interaction": [{"column": "a", "reference": 2}, "b"]},
            ],
            "two_references",
        ),
    ],
)
def test_contradictory_predictors_are_refused(predictors, code):
    with pytest.raises(ValidationError) as error:
        TypeAdapter(Predictors).validate_python(predictors)
    assert [each["type"] for each in error.value.errors()] == [code]
