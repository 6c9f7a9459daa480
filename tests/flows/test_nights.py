"""What one night's audit of a text model hands to the next: answers, and explained rows."""

import numpy as np
import pandas as pd
import pytest

from tests.support.pipelines import text_classifier
from tests.support.project import xdl
from xdl_monitor import run_audit
from xdl_monitor.explainers.pick import global_importance

AUDIT_FILE = """\
name = "posts"
[model]
path = "model.onnx"
[traffic]
kind = "text"
source = "log.parquet"
features = ["text"]
time = "at"
[explain]
rows = 10
samples = 100
[anchors]
rows = 1
[budget]
queries = 20000
[checks]
only = ["forbidden"]
[policy]
forbidden = ["offer"]
[dashboard]
enabled = false
"""


def train(folder, c=1.0):
    rng = np.random.default_rng(0)
    labels = rng.choice(["spam", "ham"], 960)
    texts = [
        " ".join(
            [*(f"w{n}" for n in rng.integers(60, size=7)), "offer" * (label == "spam"), f"u{row}"]
        )
        for row, label in enumerate(labels)
    ]
    text_classifier(texts, labels, folder / "model.onnx", c)
    return texts


@pytest.fixture
def file(tmp_path):
    """Twenty days of texts, from 1 March 2026."""
    times = pd.date_range("2026-03-01", periods=960, freq="30min", tz="UTC")
    pd.DataFrame({"at": times, "text": train(tmp_path)}).to_parquet(tmp_path / "log.parquet")
    (tmp_path / "audit.toml").write_text(AUDIT_FILE)
    return tmp_path / "audit.toml"


def night(file, day):
    return run_audit(file, until=f"2026-03-{day:02}")


def answer_files(file):
    return list(file.parent.glob(".xdl/models/answers/*"))


def test_the_rows_that_two_windows_share_are_not_scored_again_and_the_result_is_the_same(file):
    first, second = night(file, 8), night(file, 9)

    assert first.cost["reliance"].remembered < 0.15 * first.cost["reliance"].queries
    assert second.cost["reliance"].remembered > 0.6 * second.cost["reliance"].queries
    rerun = xdl("verify", file, "--rerun", second.id)  # it asks the model everything anew
    assert rerun.status == 0, rerun.out


def test_another_model_gets_none_of_the_answers(file):
    night(file, 8)
    train(file.parent, c=5.0)

    cost = night(file, 8).cost["reliance"]

    assert cost.remembered < 0.15 * cost.queries  # the survey and LIME asked for these


def test_a_damaged_file_of_answers_only_costs_time(file):
    first = night(file, 8)
    (answers,) = answer_files(file)
    content = bytearray(answers.read_bytes())
    content[len(content) * 3 // 4] ^= 1
    answers.write_bytes(content)

    again = night(file, 8)

    assert again.cost["reliance"].remembered == first.cost["reliance"].remembered
    assert again.importance == first.importance


def test_erasing_deletes_the_answers_and_redacting_keeps_none(file):
    night(file, 8)
    assert answer_files(file)

    assert xdl("erase", file, "--by", "Privacy team", "--reason", "A request").status == 0
    file.write_text(f"{AUDIT_FILE}[store]\nredact = true\n")
    night(file, 9)

    assert not answer_files(file)


def test_each_night_explains_other_rows_and_a_weeks_add_up(file):
    too_old, *week = (night(file, day) for day in (8, 9, 12, 15))

    explanations = {item.row: item for audit in week for item in audit.explanations}
    last = week[-1].week
    assert too_old.week is None
    assert (last.audits, last.rows) == (3, len(explanations))
    assert last.rows >= 27
    assert last.importance[0] == global_importance(list(explanations.values()), ())[0]
    assert last.importance[0].feature == "offer"
    assert not any(item.feature.startswith("u") for item in last.importance)  # each is one row's


def test_a_new_model_starts_a_new_week(file):
    night(file, 8)
    train(file.parent, c=5.0)

    assert night(file, 9).week is None


def test_an_audit_that_rejected_a_text_repeats_with_the_same_result(file):
    log = pd.read_parquet(file.parent / "log.parquet")
    log.loc[100, "text"] = ""
    log.to_parquet(file.parent / "log.parquet")
    file.write_text(AUDIT_FILE.replace('["forbidden"]', '["forbidden", "inputs"]'))

    audit = night(file, 8)

    assert audit.rows.rejected == 1
    assert xdl("verify", file, "--rerun", audit.id).status == 0


def test_an_audit_whose_picks_have_more_perturbations_and_rows_repeats_with_the_same_result(file):
    larger = AUDIT_FILE.replace(
        "[explain]\nrows = 10\nsamples = 100", "sample = 100\n[explain]\npicks = 4"
    )
    file.write_text(larger.replace("20000", "8000"))

    audit = night(file, 8)

    assert set(audit.picks) - set(audit.sampled_ids)
    rerun = xdl("verify", file, "--rerun", audit.id)
    assert rerun.status == 0, rerun.out
