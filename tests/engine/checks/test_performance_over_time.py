"""The performance check over a calendar, through the store and the life of a finding."""

import numpy as np
import pandas as pd
import pytest

from tests.support.models import check_named, linear_model
from xdl_monitor import run_audit

pytestmark = pytest.mark.slow

START = pd.Timestamp("2026-03-01", tz="UTC")
AUDIT_FILE = """
name = "demand"
model = {{ path = "model.onnx", output = "value" }}
explain = {{ rows = 0 }}
anchors = {{ rows = 0 }}
summaries = {{ prototypes = 0 }}
checks = {{ only = ["performance"] }}

[traffic]
source = "traffic.parquet"
features = ["a", "b"]
label = "y"
time = "at"
window = "{days}d"
"""


@pytest.fixture
def replay(tmp_path):
    """Return a function that audits one window after another, given each day's true loss."""

    def audits(daily_losses, *, days=7, rows_per_day=200):
        rng, rows = np.random.default_rng(0), len(daily_losses) * rows_per_day
        traffic = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
        noise = rng.normal(size=rows) * np.repeat(daily_losses, rows_per_day) ** 0.5
        traffic["y"] = 2 * (traffic.a + traffic.b) + noise
        traffic["at"] = START + pd.to_timedelta((np.arange(rows) + 0.5) / rows_per_day, "D")
        traffic.to_parquet(tmp_path / "traffic.parquet")
        linear_model(tmp_path / "model.onnx", [[2], [2]], then="Identity")
        (file := tmp_path / "audit.toml").write_text(AUDIT_FILE.format(days=days))
        ends = range(days, len(daily_losses) + 1, days)
        return [run_audit(file, until=START + pd.Timedelta(days=end)) for end in ends]

    return audits


def statuses(results):
    return [check_named(result, "performance").status for result in results]


def test_a_decay_too_slow_to_show_from_week_to_week_is_found(replay):
    results = replay(np.repeat(1.05 ** np.arange(12), 7))

    assert statuses(results)[:3] == ["skipped", "passed", "passed"]
    assert "the audits of 2026-03-01 to 2026-03-29" in results[-1].findings[0].summary


def test_an_open_finding_is_not_absorbed_and_passes_only_once_the_loss_is_back(replay):
    results = replay(np.repeat([1, 1, 1, 2, 2, 2, 1.13, 0.95], 7), rows_per_day=600)

    assert statuses(results)[3:] == [*["flagged"] * 3, "inconclusive", "passed"]


@pytest.mark.parametrize(
    ("last_week", "severities"), [([1, 1, 1, 1, 1, 6, 6], []), ([17 / 7] * 7, ["critical"])]
)
def test_two_stormy_days_raise_nothing_though_the_same_loss_all_week_is_critical(
    replay, last_week, severities
):
    results = replay([1] * 14 + last_week)

    assert [finding.severity for finding in results[-1].findings] == severities


def test_one_bad_day_raises_nothing_in_daily_audits_but_several_do(replay):
    results = replay([1, 1, 1, 1, 1, 1, 1, 1.6, 1.6, 1.6, 1.6], days=1, rows_per_day=1500)

    assert not results[7].findings
    assert statuses(results)[-1] == "flagged"
