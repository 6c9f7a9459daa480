import numpy as np
import pandas as pd
import pytest
from onnx import TensorProto, helper
from tokenizers import Tokenizer, models, pre_tokenizers

from tests.support.checks import flagged, run_check
from tests.support.models import (
    assess_media,
    check_named,
    counting,
    linear_model,
    logistic,
    measure_of,
    reviews,
    save_graph,
)
from xdl_monitor import run_audit
from xdl_monitor.checks.drift import Drift


def rows(seed, **scales):
    data = pd.DataFrame(np.random.default_rng(seed).normal(size=(4000, 3)), columns=list("abc"))
    return data.assign(**{name: data[name] * scale for name, scale in scales.items()})


def drift(traffic, reference, options=None):
    def model(frame):
        return logistic(a=1, b=1, c=0.5)(frame.fillna(0))

    return run_check(Drift, model, traffic, options, reference=reference)


def test_only_the_feature_whose_reliance_moved_is_named():
    outcome = drift(rows(1, a=0.1), rows(2))

    (flag,) = outcome.flags
    assert (flag.measure.subject, flag.measure.value) == ("a", pytest.approx(0.9 / 2.5, abs=0.03))
    assert "The traffic changed" in flag.summary
    # Now b, c, a with gains 1, 0.5, 1, against the best order's 1, 1, 0.5.
    ndcg = (1 + 0.5 / np.log2(3) + 1 / 2) / (1 + 1 / np.log2(3) + 0.5 / 2)
    assert measure_of(outcome, "ranking_ndcg", "model").value == pytest.approx(ndcg, abs=0.01)


def test_near_equal_features_swapping_places_and_a_constant_are_no_finding():
    outcome = drift(rows(1, a=1.06, c=0), rows(2, b=1.06, c=0))

    assert outcome.status == "passed"
    assert measure_of(outcome, "reliance_shift", "c").value == 0


def test_a_jump_in_missing_values_is_a_finding():
    traffic = rows(1)
    traffic.loc[:799, "c"] = np.nan

    (flag,) = drift(traffic, rows(2)).flags

    assert (flag.measure.subject, flag.measure.qualifier, flag.measure.value) == (
        "c",
        "missing",
        pytest.approx(0.2),
    )


@pytest.mark.parametrize(("options", "moved"), [({}, ["a"]), ({"max_relative_shift": 0.8}, [])])
def test_max_relative_shift_decides_whether_halved_reliance_is_drift(options, moved):
    assert flagged(drift(rows(1, a=0.5), rows(2), options)) == moved


def test_max_missing_shift_can_allow_a_jump_in_missing_values():
    traffic = rows(1)
    traffic.loc[:799, "c"] = np.nan

    outcome = drift(traffic, rows(2), {"max_missing_shift": 0.3})

    assert measure_of(outcome, "missing_shift", "c").verdict == "passed"


def audit_texts(model, texts):
    return assess_media("text", model, texts, checks={"only": ["drift"]})


def drift_of_texts(model, texts, baseline):
    data, traffic = pd.DataFrame({"text": texts}), {"kind": "text"}
    return run_check(Drift, model, data, traffic=traffic, history=[baseline])


def test_audits_that_share_no_word_are_inconclusive():
    model = counting(good=2, bad=-2, bon=2, mauvais=-2)
    baseline = audit_texts(model, ["good", "bad"] * 50)

    outcome = drift_of_texts(model, ["bon", "mauvais"] * 50 + ["rare"], baseline)

    assert outcome.status == "inconclusive"
    assert "No feature was also measured" in outcome.reason


def save_tokenizer(folder, *words):
    vocabulary = {word: number for number, word in enumerate(["[PAD]", "[UNK]", *words])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))


def test_a_new_tokenizer_is_blamed_when_the_model_file_is_the_same(tmp_path):
    nodes = [
        helper.make_node("Gather", ["by_token", "input_ids"], ["votes"]),
        helper.make_node("Einsum", ["votes"], ["logits"], equation="rtc->rc"),
    ]
    model = save_graph(
        tmp_path / "model.onnx",
        nodes,
        {"input_ids": (TensorProto.INT64, ["rows", "tokens"])},
        {"logits": ["rows", 2]},
        {"by_token": np.float32([[0, 0], [0, 0], [0, 2], [2, 0]])},
    )
    texts = reviews(1000, np.random.default_rng(0), length=2)
    save_tokenizer(tmp_path, "good", "bad")
    baseline = audit_texts(model, texts)
    save_tokenizer(tmp_path, "fine", "bad")

    outcome = drift_of_texts(model, texts, baseline)

    assert flagged(outcome) == ["good"]
    assert "The tokenizer changed." in outcome.reason


def audit_week(project, week):
    return run_audit(project.file, until=pd.Timestamp("2026-03-01") + pd.Timedelta(weeks=week))


@pytest.mark.slow
def test_the_baseline_stays_while_a_finding_is_open(project):
    weeks = [
        project.traffic[:2016].assign(
            received_at=project.traffic.received_at + pd.Timedelta(weeks=week),
            debt=project.traffic.debt * scale,
        )
        for week, scale in enumerate([1, 1, 3, 3, 1, 1])
    ]
    project.save(pd.concat(weeks))
    project.edit("rows = 20", "rows = 0")

    results = [audit_week(project, week) for week in range(1, 7)]

    ids = [result.id for result in results]
    assert [check_named(result, "drift").status for result in results] == [
        "skipped", "passed", "flagged", "flagged", "passed", "passed"
    ]  # fmt: skip
    assert [result.baseline for result in results] == [None, *[ids[0]] * 5]
    again = audit_week(project, 3)
    assert (again.id, again.baseline, again.findings) == (ids[2], ids[0], results[2].findings)


@pytest.mark.parametrize(("weights", "moved"), [((2, -1, 0), ["promo"]), ((4, -2, 4), [])])
def test_a_new_model_is_blamed_but_not_for_being_more_confident(project, weights, moved):
    project.edit("rows = 20", "rows = 0")
    audit_week(project, 1)
    linear_model(project.folder / "model.onnx", [[0, weight] for weight in weights])

    findings = [finding for finding in audit_week(project, 2).findings if finding.kind == "drift"]

    assert [finding.subject for finding in findings] == moved
    assert all("The model file changed" in finding.summary for finding in findings)


def test_the_traffic_is_not_blamed_when_a_setting_of_the_model_changed(project):
    project.edit("rows = 20", "rows = 0")
    audit_week(project, 1)
    project.save(project.traffic.assign(debt=3 * project.traffic.debt))
    project.edit("[traffic]", "threshold = 0.3\n[traffic]")

    assert "model.threshold changed" in check_named(audit_week(project, 2), "drift").reason
