"""The search for slices, and the conditions that it returns."""

import numpy as np
import pytest

from xdl_monitor.data.conditions import overlap, rows_meeting
from xdl_monitor.data.sample import Column
from xdl_monitor.explainers.slices import find_slices
from xdl_monitor.results import Condition

ROWS = 3000
_rng = np.random.default_rng(0)
HOURS, AGE = _rng.integers(0, 60, ROWS).astype(float), _rng.normal(40, 10, ROWS)
REGION = _rng.choice(np.array(["north", "south", "east", "west", "centre"], object), ROWS)
INCOME = np.where(_rng.random(ROWS) < 0.06, np.nan, _rng.lognormal(10, 1, ROWS))
NAMES = np.array([f"person {row}" for row in range(ROWS)], object)
CELLS = {"hours": HOURS, "age": AGE, "region": REGION, "income": INCOME, "name": NAMES}
COLUMNS = {name: Column.of(cells) for name, cells in CELLS.items()}
NOISE = _rng.uniform(-1, 1, ROWS)


@pytest.mark.parametrize(
    ("planted", "words"),
    [
        ((REGION == "south") & (HOURS > 35), ["hours > 35", "region = south"]),
        ((HOURS > 21) & (HOURS <= 24), ["21 < hours <= 24"]),
        (np.isnan(INCOME), ["income is missing"]),
        (
            np.isin(REGION, ["east", "west"]) & (HOURS <= 20) & (AGE > 40),
            ["hours <= 20", "age > 40", "region in (east, west)"],
        ),
    ],
)
def test_a_planted_slice_is_found_in_its_own_words(planted, words):
    first = find_slices(COLUMNS, NOISE + 3 * planted)[0]
    assert Condition.phrases(first) == words
    assert (rows_meeting(first, COLUMNS) == planted).all()


def test_a_second_slice_is_sought_among_the_other_rows():
    young, south = AGE <= 25, (REGION == "south") & (HOURS > 35)
    first, second = find_slices(COLUMNS, NOISE + 4 * young + 2 * south, count=2)
    assert overlap(rows_meeting(first, COLUMNS), young) > 0.9
    assert overlap(rows_meeting(second, COLUMNS), south) > 0.9


def test_rows_without_weight_play_no_part():
    is_used = np.arange(ROWS) % 2 == 0
    values = np.where(is_used, HOURS > 50, 100.0 * (REGION == "north"))
    assert Condition.phrases(find_slices(COLUMNS, values, 1.0 * is_used)[0]) == ["hours > 50"]


def test_a_wide_table_is_searched_by_its_best_columns():
    rng = np.random.default_rng(1)
    wide = {f"x{index}": Column.of(rng.normal(size=ROWS)) for index in range(100)} | COLUMNS
    planted = (REGION == "south") & (HOURS > 35)
    assert (rows_meeting(find_slices(wide, NOISE + 3 * planted, count=1)[0], wide) == planted).all()


def test_there_is_no_slice_of_a_constant_or_by_a_rare_value():
    assert find_slices(COLUMNS, np.full(ROWS, 0.1)) == []
    assert find_slices({"name": COLUMNS["name"]}, NOISE) == []


def test_a_missing_value_meets_no_comparison():
    columns = {"x": Column.of(np.array([1, np.nan, 3])), "y": Column.of(np.array(["a", None, "b"]))}
    for feature, op, value, met in [
        ("x", "<=", 5, [1, 0, 1]),
        ("x", "missing", None, [0, 1, 0]),
        ("x", "==", "a", [0, 0, 0]),
        ("y", "in", ("a", "c"), [1, 0, 0]),
    ]:
        condition = Condition(feature=feature, op=op, value=value)
        assert rows_meeting([condition], columns).tolist() == met
