"""The segments check, on a model that is right except where a test changes the outcomes."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from tests.support.models import check_named, linear_model, two_classes
from xdl_monitor import assess, run_audit
from xdl_monitor.config import load_settings
from xdl_monitor.results import Condition
from xdl_monitor.store import open_store

REGIONS = ["north", "south", "east", "west"]
SOUTH_AND_LONG = ["hours > 35", "region = south"]
START = pd.Timestamp("2026-03-01", tz="UTC")


def chances(rows):
    return expit((rows.hours - 24) / 8 + rows.debt).to_numpy()


def model(rows):
    return two_classes(chances(rows))


def labels_only(rows):
    return np.where(chances(rows) > 0.5, "repays", "defaults")


def in_segment(rows):
    return ((rows.region == "south") & (rows.hours > 35)).to_numpy()


def loans(seed, chance=chances, size=2000):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "hours": rng.integers(0, 48, size).astype(float),
            "region": rng.choice(REGIONS, size),
            "debt": rng.normal(size=size),
        }
    )
    return rows.assign(y=np.where(rng.random(size) < chance(rows), "repays", "defaults"))


def contradicted(rows):
    return np.where(in_segment(rows), 0.15, chances(rows))


def audit(predict, rows, reference=None, *, classes=("defaults", "repays"), **changes):
    settings = {
        "model": {"classes": list(classes)} if classes else {"output": "value"},
        "traffic": {"label": "y", "features": ["hours", "region", "debt"]},
        "checks": {"only": ["segments"]},
        "explain": {"rows": 0},
        "anchors": {"rows": 0},
        "summaries": {"prototypes": 0},
    }
    for section, values in changes.items():
        settings[section] |= values
    result = assess(predict, rows, settings, reference=reference)
    assert not result.failures
    return result


def test_a_new_segment_is_named_with_its_true_figures():
    rows = loans(0, contradicted)
    (finding,) = audit(model, rows, loans(1)).findings
    inside = rows[in_segment(rows)]

    assert Condition.phrases(finding.conditions) == SOUTH_AND_LONG
    assert (finding.subject, finding.severity) == ("high hours and region = south", "warning")
    assert f"that is the outcome for {(inside.y == 'repays').mean():.0%}" in finding.summary
    assert finding.interval[0] < chances(inside).mean() - 0.15 < finding.interval[1]
    is_repaid = rows.y == "repays"
    loss, mended = (((p(rows) - is_repaid) ** 2).mean() for p in (chances, contradicted))
    assert finding.impact.loss_added == pytest.approx(loss / mended - 1, abs=0.07)


def test_a_segments_picture_has_its_true_rates_then_and_now():
    now, then = loans(0, contradicted), loans(1)
    (picture,) = check_named(audit(model, now, then), "segments").evidence

    for period, rows in zip(picture.periods, (then, now), strict=True):
        for point, group in zip(period.points, (in_segment(rows), ~in_segment(rows)), strict=True):
            assert point.predicted == pytest.approx(chances(rows)[group].mean(), abs=1e-4)
            assert point.actual == pytest.approx((rows.y == "repays")[group].mean())
            assert point.interval[0] < point.actual < point.interval[1]


@pytest.mark.parametrize(
    ("spared", "phrases"), [(0.02, ["hours > 35"]), (0.25, ["hours > 35", "region is not south"])]
)
def test_a_segment_is_told_in_the_fewest_words(spared, phrases):
    rng = np.random.default_rng(0)
    rows = loans(0, size=4000)
    rows["region"] = np.where(
        rng.random(4000) < spared, "south", rng.choice(["north", "east", "west"], 4000)
    )
    rows["y"] = rows.hours + rng.normal(size=4000)
    rows.loc[(rows.hours > 35) & (rows.region != "south"), "y"] += 20

    (finding,) = audit(lambda rows: rows.hours.to_numpy(), rows, classes=()).findings

    assert Condition.phrases(finding.conditions) == phrases


def test_what_was_so_in_the_reference_is_a_note():
    (finding,) = audit(model, loans(0, contradicted), loans(1, contradicted)).findings
    assert finding.severity == "info"
    assert "so it is not new" in finding.summary


@pytest.mark.parametrize("predict", [model, labels_only])
def test_a_gross_contradiction_is_a_warning_without_any_baseline(predict):
    (finding,) = audit(predict, loans(0, contradicted)).findings
    assert (Condition.phrases(finding.conditions), finding.severity) == (SOUTH_AND_LONG, "warning")


def hard_in_the_south(rows):
    return np.where(rows.region == "south", 0.5, expit(rows.hours - 23.5))


@pytest.mark.parametrize(
    ("predict", "chance"),
    [
        pytest.param(model, chances, id="sound"),
        pytest.param(lambda r: two_classes(hard_in_the_south(r)), hard_in_the_south, id="hard"),
        pytest.param(
            lambda r: np.where(r.hours > 23.5, "repays", "defaults"), hard_in_the_south, id="labels"
        ),
        pytest.param(model, lambda r: expit((r.hours - 24) / 8 + r.debt - 2), id="all shifted"),
        pytest.param(model, lambda r: 1 - chances(r), id="all reversed"),
    ],
)
def test_hard_rows_and_a_fault_of_the_whole_model_are_no_segment(predict, chance):
    assert check_named(audit(predict, loans(0, chance)), "segments").status == "passed"


def test_a_few_customers_with_many_rows_are_no_segment():
    rows = loans(0).assign(customer=lambda rows: np.arange(len(rows)))
    few = loans(1, contradicted).pipe(lambda rows: rows[in_segment(rows)]).query("y == 'defaults'")
    few = few[:4].assign(customer=[-1, -2, -3, -4])
    rows = pd.concat([rows, *[few] * 40], ignore_index=True)

    assert audit(model, rows).findings
    assert not audit(model, rows, traffic={"group": "customer"}).findings


def test_a_rare_outcome_is_oversampled_and_weighed_back():
    def rare(rows):
        return expit(rows.debt - 4.5).to_numpy()

    rows = loans(0, lambda rows: np.where(in_segment(rows), 0.3, rare(rows)), size=20_000)
    (finding,) = audit(lambda r: two_classes(rare(r)), rows, traffic={"sample": 2000}).findings

    assert Condition.phrases(finding.conditions) == SOUTH_AND_LONG
    assert finding.interval[0] < 0.3 - rare(rows).mean() < finding.interval[1]


def test_one_of_three_classes_takes_over_a_segment():
    def three(rows):
        return softmax(np.column_stack([rows.debt, -rows.debt, 0 * rows.debt - 1]), axis=1)

    rows, names = loans(0), np.array(["a", "b", "c"])
    drawn = (three(rows).cumsum(axis=1) < np.random.default_rng(1).random((2000, 1))).sum(axis=1)
    rows["y"] = np.where(in_segment(rows), "c", names[drawn])
    (finding,) = audit(three, rows, classes=names.tolist()).findings

    assert Condition.phrases(finding.conditions) == SOUTH_AND_LONG
    expected = three(rows)[in_segment(rows), 2].mean()
    assert f"expects y = c in {expected:.0%} of rows" in finding.summary


def test_a_new_segment_among_many_noisy_classes_is_a_warning():
    names = np.array(list("abcdef"))

    def six(rows):
        return softmax(np.outer(rows.debt, np.linspace(-0.5, 0.5, 6)), axis=1)

    def drawn(seed, share):
        rows, rng = loans(seed, size=5000), np.random.default_rng(seed + 9)
        usual = names[(six(rows).cumsum(axis=1) < rng.random((5000, 1))).sum(axis=1)]
        is_changed = (rows.region == "south") & (rng.random(5000) < share)
        return rows.assign(y=np.where(is_changed, "c", usual))

    # The gap, of 29 points less what recalibration takes up, is small beside the loss.
    (finding,) = audit(six, drawn(0, 0.35), drawn(1, 0), classes=names.tolist()).findings
    assert finding.subject == "region = south"
    assert finding.is_at_least("warning")


def test_old_gaps_do_not_crowd_out_a_new_one():
    def values(seed, rise):
        rows = loans(seed, size=3000)
        old = ((rows.hours < 4) & (rows.region == "north")) | (rows.debt.abs() > 1.9)
        old |= (rows.hours.between(20, 27)) & (rows.region == "east")
        noise = np.random.default_rng(seed + 9).normal(size=3000)
        return rows.assign(y=rows.hours + 8 * old + rise * in_segment(rows) + noise)

    result = audit(lambda r: r.hours.to_numpy(), values(0, 3), values(1, 0), classes=())
    (warning,) = (finding for finding in result.findings if finding.is_at_least("warning"))
    assert warning.subject == "high hours and region = south"


def test_noisy_values_are_a_segment_only_if_they_were_not_always_noisy():
    def values(seed, noise):
        rows = loans(seed)
        spread = np.where(rows.region == "south", noise, 1)
        return rows.assign(
            y=rows.hours + spread * np.random.default_rng(seed + 9).normal(size=2000)
        )

    def found(reference):
        return audit(lambda r: r.hours.to_numpy(), values(0, 5), reference, classes=()).findings

    (finding,) = found(values(1, 1))
    assert (finding.subject, finding.severity) == ("region = south", "critical")
    assert not found(values(1, 5))


def test_the_rule_book_says_how_often_each_rule_is_right():
    rows = loans(0, contradicted)
    result = audit(model, rows, explain={"rows": 10}, anchors={"rows": 10})

    assert result.rule_book_anchors()
    for rule in result.rule_book_anchors():
        meeting = rows.query(
            " and ".join(f"{c.feature} {c.op} {c.value!r}" for c in rule.conditions)
        )
        assert rule.labelled_rows == len(meeting)
        assert rule.accuracy == pytest.approx((meeting.y == rule.prediction).mean())
        assert rule.accuracy_interval[0] < rule.accuracy <= rule.accuracy_interval[1]


AUDIT_FILE = """
name = "demand"
model = { path = "model.onnx", output = "value" }
explain = { rows = 0 }
anchors = { rows = 0 }
summaries = { prototypes = 0 }
checks = { only = ["segments", "performance"] }
traffic = { source = "log.parquet", features = ["a", "b"], label = "y", time = "at", window = "7d" }
"""


def weeks(folder, shifts):
    """Audit one week after another, given by how much each day's outcomes rise where a > 1.2."""
    rng, size = np.random.default_rng(0), len(shifts) * 150
    log = pd.DataFrame(rng.normal(size=(size, 2)), columns=["a", "b"])
    log["y"] = log.a + log.b + rng.normal(size=size) + np.repeat(shifts, 150) * (log.a > 1.2)
    log["at"] = START + pd.to_timedelta((np.arange(size) + 0.5) / 150, "D")
    log.to_parquet(folder / "log.parquet")
    linear_model(folder / "model.onnx", [[1], [1]], then="Identity")
    (file := folder / "audit.toml").write_text(AUDIT_FILE)
    ends = range(7, len(shifts) + 1, 7)
    return file, [run_audit(file, until=START + pd.Timedelta(days=end)) for end in ends]


def test_a_segment_keeps_its_id_explains_the_loss_and_resolves(tmp_path):
    file, (before, first, second, after) = weeks(tmp_path, np.repeat([0, 4, 4, 0], 7))
    (opened,), (again,) = first.findings, second.findings

    assert not before.findings
    assert (opened.kind, opened.severity, opened.id) == ("segments", "critical", again.id)
    assert [effect.kind for effect in again.effects] == ["performance"]
    assert not after.findings
    with open_store(load_settings(file)) as store:
        assert store.findings.get(opened.id).state == "resolved"


def test_what_was_so_from_the_first_audit_is_told_once_until_it_worsens(tmp_path):
    _, results = weeks(tmp_path, np.repeat([3, 3, 9], 7))
    findings = [result.findings[0] for result in results]

    assert [finding.severity for finding in findings] == ["warning", "info", "critical"]
    assert len({finding.id for finding in findings}) == 1


def test_one_bad_day_is_no_segment(tmp_path):
    _, (result,) = weeks(tmp_path, [0, 0, 0, 9, 0, 0, 0])
    assert not result.findings
