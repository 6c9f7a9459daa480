"""A challenger held against the current model: accuracy, decisions, findings and the gate."""

import joblib
import numpy as np
import pandas as pd
import pytest
import xgboost
from onnx import TensorProto, helper
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score, brier_score_loss, roc_auc_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.support.models import linear_model, save_graph
from tests.support.project import xdl
from xdl_monitor import InputError, compare, run_audit

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.normal(size=(1200, 3)).round(3), columns=["income", "debt", "late"])
LOG_ODDS = 2 * ROWS.income - ROWS.debt + 1.5 * ROWS.late
REPAID = RNG.random(1200) < expit(LOG_ODDS)
TRUE, WITHOUT_LATE, WEAK = (2, -1, 1.5), (1.5, -0.75, 0), (0, -0.5, 0)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("xdl_monitor.audit.comparison.sides._ROWS_EXPLAINED", 0)


def classifier(name, weights):
    return linear_model(f"{name}.onnx", [[0, weight] for weight in weights])


def chances(weights):
    return expit(ROWS @ np.array(weights))


def audit(rows=None, *, weights=TRUE, model=(), traffic=(), **policy):
    """Write the log and the current model, and return their settings."""
    rows = ROWS.assign(y=1 * REPAID) if rows is None else rows
    rows.to_parquet("log.parquet")
    classifier("current", weights)
    log = {"source": "log.parquet", "features": list(ROWS), "label": "y" if "y" in rows else None}
    return {
        "model": {"path": "current.onnx", "threads": 1, **dict(model)},
        "traffic": log | dict(traffic),
        "policy": {"known_in_time": ["*"], **policy},
        "checks": {"only": ["forbidden", "leak"]},
    }


def by_name(gaps):
    return {gap.name: gap for gap in gaps}


def objections(comparison):
    return {objection.kind for objection in comparison.gate.objections}


def fates(comparison):
    return {(e.finding.kind, e.finding.subject): e.status for e in comparison.findings}


def test_the_metrics_and_the_changes_are_those_of_the_rows():
    comparison = compare(audit(), classifier("weak", WEAK), other_threshold=0.6)

    gaps, ours, theirs = by_name(comparison.accuracy.metrics), chances(TRUE), chances(WEAK)
    for name, metric in (("auc", roc_auc_score), ("brier_score", brier_score_loss)):
        expected = metric(REPAID, ours), metric(REPAID, theirs)
        assert (gaps[name].current, gaps[name].other) == pytest.approx(expected, abs=1e-4)
    assert (comparison.preferred, objections(comparison)) == ("current", {"less_accurate"})
    assert f"AUC {gaps['auc'].other:.3f} against {gaps['auc'].current:.3f}" in comparison.summary
    before, after = ours > 0.5, theirs >= 0.6
    assert comparison.decisions.count == (before != after).sum()
    assert {(move.before, move.after): move.share for move in comparison.decisions.moves} == (
        pytest.approx({("1", "0"): (before & ~after).mean(), ("0", "1"): (after & ~before).mean()})
    )


def test_a_model_that_gives_only_labels_is_compared_on_decisions():
    nodes = [
        helper.make_node("MatMul", ["X", "W"], ["z"]),
        helper.make_node("ArgMax", ["z"], ["best"], axis=1, keepdims=0),
        helper.make_node("Cast", ["best"], ["label"], to=TensorProto.FLOAT),
    ]
    weights = {"W": np.array([[0, weight] for weight in WEAK], np.float32)}
    save_graph("labels.onnx", nodes, {"X": [None, 3]}, {"label": [None]}, weights)
    labels = {"path": "labels.onnx", "output": "labels", "classes": ["0", "1"], "threads": 1}

    comparison = compare(audit(), {"model": labels}, other_features=list(ROWS))

    gaps, decisions = by_name(comparison.accuracy.metrics), (chances(TRUE), chances(WEAK))
    balanced = [balanced_accuracy_score(REPAID, chance > 0.5) for chance in decisions]
    errors = [np.mean((chance > 0.5) != REPAID) for chance in decisions]
    assert {name: [gap.current, gap.other] for name, gap in gaps.items()} == {
        "balanced_accuracy": pytest.approx(balanced),
        "error_rate": pytest.approx(errors),
    }
    assert objections(comparison) == {"less_accurate"}


def test_a_segment_is_the_same_finding_only_if_it_has_the_same_rows(monkeypatch):
    monkeypatch.setattr("xdl_monitor.audit.comparison.sides._ALWAYS_RUN", ())

    def wrong_where(name, is_wrong, columns=("income", "debt", "late")):
        outcomes = (LOG_ODDS > 0) ^ is_wrong
        tree = DecisionTreeClassifier(min_samples_leaf=10, random_state=0)
        joblib.dump(tree.fit(ROWS[list(columns)], 1 * outcomes), name)
        return name

    current = {"path": wrong_where("high.pkl", ROWS.late > 1), "trust_code": True}
    settings = audit(model=current) | {"checks": {"only": ["segments"]}}
    moved = compare(settings, wrong_where("low.pkl", ROWS.late < -1))
    blind = compare(settings, wrong_where("blind.pkl", False, ("income", "debt")))

    assert fates(moved)["segments", "high late"] == "mended"
    assert ["low late" in objection.reason for objection in moved.gate.objections].count(True) == 1
    assert fates(blind)["segments", "high late"] == "unjudged"


def test_a_model_without_the_leak_is_held_to_what_is_available_and_the_fall_is_shown():
    settings = audit(known_later=["late"])

    sound = compare(settings, classifier("sound", WITHOUT_LATE))
    weak = compare(settings, classifier("weak", WEAK))

    assert (sound.preferred, sound.gate.passed) == ("other", True)
    assert "is less accurate than current.onnx (AUC" in sound.summary
    assert by_name(sound.accuracy.fair_metrics)["auc"].difference == pytest.approx(0, abs=0.001)
    assert fates(sound) == fates(weak) == {("leak", "late"): "mended"}
    assert (weak.preferred, objections(weak)) == ("current", {"less_accurate"})


def test_a_more_accurate_challenger_fails_for_a_forbidden_feature():
    settings = audit(weights=WITHOUT_LATE, forbidden=["late"])

    comparison = compare(settings, classifier("other", TRUE))

    assert fates(comparison) == {("forbidden", "late"): "new"}
    assert (comparison.preferred, objections(comparison)) == (None, {"finding"})


def test_the_stores_findings_are_judged_too():
    settings = audit(ROWS.assign(y=1 * REPAID, served=1 * (ROWS.debt > 0)), forbidden=["late"])
    settings["traffic"]["prediction"] = "served"
    settings["checks"]["only"] = ["forbidden", "replay"]
    run_audit(settings | {"explain": {"rows": 0}, "anchors": {"rows": 0}})

    comparison = compare(settings, "current.onnx")

    assert fates(comparison) == {("forbidden", "late"): "kept", ("replay", "model"): "unjudged"}
    assert comparison.gate.passed


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        (ROWS, "no outcomes"),
        (ROWS.assign(y=(1.0 * REPAID).where(ROWS.index < 20)), "only 20 independent rows"),
        (ROWS.assign(y=(1.0 * REPAID).where(chances(WITHOUT_LATE) >= 0.5)), "never seen"),
    ],
)
def test_a_better_challenger_is_not_cleared_without_the_outcomes_to_show_it(rows, why):
    comparison = compare(audit(rows, weights=WITHOUT_LATE), classifier("other", TRUE))

    assert comparison.preferred is None
    assert [why in objection.reason for objection in comparison.gate.objections] == [True]


def test_copies_of_a_row_do_not_narrow_the_interval():
    once = ROWS.assign(y=1 * REPAID, customer=ROWS.index)[:300]
    other = classifier("other", WITHOUT_LATE)

    alone = compare(audit(once), other)
    copied = compare(audit(pd.concat([once] * 4), traffic={"group": "customer"}), other)

    assert copied.accuracy.metrics[1].interval == pytest.approx(alone.accuracy.metrics[1].interval)


def test_oversampled_outcomes_are_weighted_back():
    rare = REPAID & (ROWS.index % 8 == 0)
    settings = audit(ROWS.assign(y=1 * rare), traffic={"sample": 400})

    brier = by_name(compare(settings, "current.onnx").accuracy.metrics)["brier_score"]

    # Unweighted, the rare rows would count three times over, and give about 0.29.
    assert brier.current == pytest.approx(brier_score_loss(rare, chances(TRUE)), abs=0.035)


def test_changes_are_traced_to_their_segment_and_group():
    rows = ROWS.assign(late=1.0 * (ROWS.late > 1), sex=np.where(ROWS.late > 1, "f", "m"))
    settings = audit(rows, weights=(2, -1, 0), protected=["sex"])

    decisions = compare(settings, classifier("other", (2, -1, -50))).decisions

    assert "late = 1" in decisions.segments[0].name
    women, men = decisions.groups
    approved = (2 * rows.income > rows.debt)[rows.sex == "f"].mean()
    assert (women.share, women.current, women.other) == pytest.approx((approved, approved, 0))
    assert men.share == 0


def test_a_regression_that_was_trained_on_the_rows_is_not_believed():
    values = LOG_ODDS + np.random.default_rng(1).normal(size=1200)
    settings = audit(ROWS.assign(y=values), model={"path": "line.onnx", "trust_code": True})
    linear_model("line.onnx", [[weight] for weight in TRUE], then="Identity")
    joblib.dump(DecisionTreeRegressor(random_state=0).fit(ROWS, values), "tree.pkl")

    doubted, vouched = (compare(settings, "tree.pkl", held_out=h) for h in (False, True))

    error = by_name(doubted.accuracy.metrics)["root_mean_squared_error"]
    assert error.current == pytest.approx(np.sqrt(np.mean((values - LOG_ODDS) ** 2)), abs=1e-4)
    assert "trained on them" in doubted.gate.objections[0].reason
    assert (doubted.preferred, vouched.preferred) == (None, "other")


def test_a_challenger_gets_only_its_own_missing_value_and_cut_off():
    rows = ROWS.assign(late=ROWS.late.where(ROWS.late < 0.5, -9))
    booster = xgboost.XGBClassifier(n_estimators=5, max_depth=2).fit(rows, REPAID).get_booster()
    booster.save_model("trees.json")
    model = {"path": "trees.json", "missing": -9, "threshold": 0.3}
    settings = audit(rows.assign(y=1 * REPAID), model=model)

    bare = compare(settings, "trees.json")
    own = compare(settings, {"model": {"path": "trees.json", "missing": -9}})

    plain = roc_auc_score(REPAID, booster.inplace_predict(rows))
    assert bare.accuracy.metrics[0].other == pytest.approx(plain)
    assert bare.accuracy.metrics[0].current != pytest.approx(plain)
    assert "model.missing = -9" in bare.warnings[0]
    assert (bare.other.threshold, own.other.threshold) == (0.3, 0.5)
    assert own.accuracy.metrics[0].difference == 0


def test_only_the_gate_sets_the_exit_status(tmp_path):
    audit()
    log = 'source = "log.parquet"\nlabel = "y"\nfeatures = ["income", "debt", "late"]'
    file = tmp_path / "audit.toml"
    model = 'path = "current.onnx"\nthreads = 1'
    file.write_text(f'name = "a"\n[model]\n{model}\n[traffic]\n{log}')
    classifier("weak", WEAK)

    failed, passed = (xdl("compare", file, other, "--gate") for other in ("weak.onnx", file))

    assert (failed.status, passed.status, xdl("compare", file, "weak.onnx").status) == (1, 0, 0)
    assert failed.out.startswith("Keep current.onnx.")
    assert "Release gate: failed" in failed.out
    assert "Calibration error" in passed.out


@pytest.mark.parametrize("option", ["loss_margin", "auc_margin", "other_threshold"])
def test_a_negative_option_is_refused(option):
    with pytest.raises(InputError, match="must be"):
        compare("audit.toml", "other.onnx", **{option: -0.1})
