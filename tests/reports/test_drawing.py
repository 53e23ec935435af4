"""Places and ticks, against values worked out by hand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilstat.reports.drawing import draw
from veilstat.reports.figures import Axis, Figure, Forest, Interval, Layer, Plot
from veilstat.reports.scales import scale_of
from veilstat.reports.wording import number, percent


def labels(axis, *values):
    return [label for _, label in scale_of(axis, values).ticks(5)]


def test_ticks_are_round_numbers():
    assert labels(Axis(percent=True), 0, 0.19) == ["0%", "5%", "10%", "15%"]
    assert labels(Axis(), -1.1, 1.1) == ["−1", "−0.5", "0", "0.5", "1"]
    assert labels(Axis(log=True), 0.1, 100) == ["0.1", "1", "10", "100"]
    assert labels(Axis(whole=True), 0, 2) == ["0", "1", "2"]
    assert labels(Axis(), 0, 4e6) == ["0", "1m", "2m", "3m", "4m"]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.none()), st.booleans())
def test_any_values_fit_their_axis_in_order(values, log):
    scale = scale_of(Axis(log=log), values)
    places = [scale.place(value) for value in sorted(v for v in values if v is not None)]
    assert places == sorted(places)
    assert all(0 <= place <= 100 for place in places)
    ticks = [label for _, label in scale.ticks(5)]
    assert 0 < len(ticks) <= 5
    assert len(set(ticks)) == len(ticks)


def test_a_point_stands_at_its_ticks():
    plot = Plot(Axis(covers=[0, 4]), Axis(covers=[0, 100]), [Layer("dots", [(1, 40), (2, None)])])
    drawn = draw(Figure("", [plot])).panels[0]
    across, down = ({label: at for at, label in ticks} for ticks in (drawn.x_ticks, drawn.y_ticks))
    assert drawn.shapes[0].dots == [(across["1"], down["40"])]
    assert down["0"] == 100 > down["40"]


def test_an_interval_without_an_end_runs_to_the_edge_and_a_ridge_has_no_dot():
    rows = [("open", [Interval(2, 1, None)]), ("flat", [Interval(2, 1, 4, ridge=(2, 3))])]
    drawn = draw(Figure("", [Forest(Axis(covers=[0]), rows)])).panels[0]
    at = {label: place for place, label in drawn.x_ticks}
    (open_ended,), (flat,) = (whiskers for _, whiskers in drawn.rows)
    assert open_ended.lines == [("interval", at["1"], at["2"]), ("open", at["2"], 100)]
    assert (flat.estimate, flat.lines[-1]) == (None, ("ridge", at["2"], at["3"]))


@pytest.mark.parametrize(
    ("style", "value", "text"),
    [
        (percent, 0.1234, "12.3%"),
        (percent, 0.0003, "0.03%"),
        (percent, 0.9999, "99.99%"),
        (percent, -1e-12, "0.0%"),
        (number, -0.5, "−0.500"),
        (number, 0.00077, "0.00077"),
        (number, 1234.56, "1,234.6"),
        (number, 2.5e-7, "2.5e−07"),
    ],
)
def test_a_small_number_is_never_rounded_to_nothing(style, value, text):
    assert style(value) == text
