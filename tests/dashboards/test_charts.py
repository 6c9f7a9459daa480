"""The SVG charts' geometry. `test_report.py` sees in a browser that their text is not cut."""

from itertools import pairwise
from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xdl_dashboards.charts import svg
from xdl_dashboards.charts.lettering import width_of, wrapped
from xdl_dashboards.charts.scales import Span
from xdl_dashboards.charts.specs import Bar, IntervalChart, IntervalRow, Line, LineChart


def drawn(drawing, is_narrow=False):
    """Return the place of each text, and the points of each line by its colour."""
    root, lines = fromstring(drawing.as_svg(is_narrow=is_narrow)), {}
    for line in root.iterfind("{*}polyline"):
        points = [tuple(map(float, point.split(","))) for point in line.get("points").split()]
        lines.setdefault(line.get("stroke"), []).append(points)
    return {t.text: (float(t.get("x")), float(t.get("y"))) for t in root.iterfind("{*}text")}, lines


@pytest.mark.parametrize("is_narrow", [False, True])
def test_bars_are_as_long_as_their_values_and_labels_stay_text(is_narrow):
    bars = [Bar("<b>&", 0.6, "red", "0.60  (has a finding)"), Bar("b", 0.2, "blue", "0.20")]

    texts, lines = drawn(svg.draw_bars(bars), is_narrow)

    long, short = (end[0] - start[0] for ((start, end),) in (lines["red"], lines["blue"]))
    assert long == pytest.approx(3 * short, abs=0.5)
    assert texts["<b>&"][1] < texts["b"][1]


def test_an_interval_ends_at_its_values_on_the_scale_or_else_at_the_edge():
    rows = [IntervalRow("a", 0.4, 0.2, None, 0.1, "flagged")]

    texts, lines = drawn(svg.draw_intervals(IntervalChart("gap", rows)))

    ((start, end),), (spine, *_) = lines[svg.VERMILION], lines[svg.GREY]
    assert start[0] == pytest.approx(texts["0.2"][0], abs=0.1)
    assert end[0] == spine[-1][0]


def test_a_curve_rises_with_its_values():
    line = Line("curve", [-1, 0, 3], (), (), "red", "solid")

    texts, lines = drawn(svg.draw_lines(LineChart("x", "y", [10, 11, 12], [line])))

    xs, ys = zip(*lines["red"][-1], strict=True)
    assert xs == pytest.approx([texts[x][0] for x in ("10", "11", "12")], abs=0.1)
    assert ys == pytest.approx([texts[y][1] - 3.5 for y in ("−1", "0", "3")], abs=0.1)
    assert ys[0] > ys[1] > ys[2]


@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=3), st.floats(100, 600))
def test_ticks_lie_within_the_span_and_their_labels_never_touch(values, length):
    span = Span.around(values)

    ticks = span.ticks_across(length)

    assert ticks
    shares = [(tick - span.low) / (span.high - span.low) for tick in ticks]
    assert all(0 <= round(share, 3) <= 1 for share in shares)
    for first, second in pairwise(ticks):
        gap = span.place(second, 0, length) - span.place(first, 0, length)
        assert gap > (width_of(ticks[first]) + width_of(ticks[second])) / 2


def test_a_long_label_breaks_after_an_underscore_and_is_cut_to_its_room():
    assert wrapped("months_employed", 60) == "months_\nemployed"
    assert wrapped("収入" * 50, 50, max_lines=2) == "収入収入\n収入収…"
