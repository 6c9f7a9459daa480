"""`xdl init`: what it infers from a model and a log, and what it leaves to the user."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.models import linear_model
from tests.support.project import xdl
from xdl_flows.init.encodings import one_hot_groups
from xdl_monitor.data.sample import Column

RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def audit_quickly(tmp_path):
    file = tmp_path / "audit.toml"
    file.write_text(
        file.read_text().replace("rows = 500", "rows = 5") + "[dashboard]\nenabled = false"
    )
    return xdl("audit", file, "--json").json


def test_it_proposes_groups_and_the_order_of_the_classes(tmp_path):
    raw = pd.DataFrame(
        {"size": RNG.normal(size=600), "marital_status": RNG.choice(["a", "b c"], 600)}
    )
    data = pd.get_dummies(raw).assign(Paid=np.where(raw["size"] > 0, "bad", "good"))
    data.to_csv("log.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    linear_model("m.onnx", [[3], [0], [0.1]], then="Identity")

    xdl("init", "m.onnx", "log.csv", "--label", "Paid")

    written = tomllib.loads((tmp_path / "audit.toml").read_text())
    assert written["model"] == {"path": "m.onnx", "output": "logits", "classes": ["good", "bad"]}
    assert written["traffic"]["one_hot"] == {
        "marital_status": ["marital_status_a", "marital_status_b c"]
    }
    assert audit_quickly(tmp_path)["model"]["features"] == ["size", "marital_status"]


def test_it_widens_a_window_that_would_hold_too_few_rows(tmp_path):
    dates = pd.date_range("2026-01-01", periods=3000, freq="h")
    pd.DataFrame({"date": dates, "x": RNG.normal(size=3000)}).to_parquet("log.parquet")
    linear_model("m.onnx", [[0, 1]])

    said = xdl("init", "m.onnx", "log.parquet").out

    assert "90d (traffic.window), which holds 2,160 of the log's 3,000 rows" in said
    assert audit_quickly(tmp_path)["rows"]["in_window"] == 90 * 24


def test_a_young_log_keeps_its_dates_so_that_later_nights_are_not_pooled():
    dates = pd.date_range("2026-01-01", periods=400, freq="min")
    pd.DataFrame({"date": dates, "x": RNG.normal(size=400)}).to_parquet("log.parquet")
    linear_model("m.onnx", [[0, 1]])

    assert "the last 7d (traffic.window)" in xdl("init", "m.onnx", "log.parquet").out


def test_it_says_what_only_the_user_can_settle(tmp_path):
    (tmp_path / "log.csv").write_text("date,a,b\n01/02/2026,1,2\n")
    linear_model("two.onnx", [[0, 1]] * 2)
    linear_model("three.onnx", [[0, 1]] * 3)

    undated, narrow = (xdl("init", m, "log.csv", "--force") for m in ("two.onnx", "three.onnx"))

    assert "traffic.day_first" in undated.out
    assert "takes 3 columns, and 2 could be" in narrow.out
    assert (undated.status, narrow.status) == (2, 2)
    assert (tmp_path / "audit.toml").exists()


def test_groups_are_found_by_prefix_or_by_summing_to_one_and_flags_are_left_alone():
    raw = pd.DataFrame({name: RNG.choice(list("xyz"), 500) for name in ("job_kind", "job_place")})
    frame = pd.get_dummies(raw, drop_first=True).assign(
        has_car=RNG.integers(2, size=500), has_house=RNG.integers(2, size=500)
    )
    frame = frame.join(pd.get_dummies(RNG.choice(["red", "green", "blue"], 500)))

    groups = one_hot_groups({name: Column.of(frame[name].to_numpy(float)) for name in frame})

    assert groups == {
        "job_kind": ["job_kind_y", "job_kind_z"],
        "job_place": ["job_place_y", "job_place_z"],
        "blue_or_green_or_red": ["blue", "green", "red"],
    }


def test_it_infers_the_cut_off_from_logged_predictions_and_takes_the_latest_time(tmp_path):
    x, times = RNG.normal(size=2000), pd.date_range("2026-01-01", periods=2000, freq="min")
    served = 1 / (1 + np.exp(-x)) >= 0.31
    log = {"signup_date": times - pd.Timedelta(days=900), "at": times, "x": x, "prediction": served}
    pd.DataFrame(log).to_parquet("log.parquet")
    linear_model("m.onnx", [[0, 1]])

    xdl("init", "m.onnx", "log.parquet")

    written = tomllib.loads((tmp_path / "audit.toml").read_text())
    assert (written["model"]["threshold"], written["traffic"]["time"]) == (0.31, "at")
    assert audit_quickly(tmp_path)["checks"][0]["status"] == "passed"


def init_with_labels(*options, names=("0", "1"), log="log.parquet", out="audit.toml"):
    x = np.linspace(-2, 2, 300)
    pd.DataFrame({"x": x, "y": np.where(x > 0, names[1], names[0])}).to_parquet(log)
    linear_model("m.onnx", [[0, 1]])
    run = xdl("init", "m.onnx", log, "--label", "y", "--out", out, *options)
    return run, tomllib.loads(Path(out).read_text())


@pytest.mark.parametrize(
    ("names", "favourable"),
    [
        (("refused", "approved"), "approved"),
        (("current", "Default"), "current"),
        (("good", "bad"), "good"),
        (("High Risk", "low_risk"), "low_risk"),
        (("0", "1"), None),
        (("no", "yes"), None),
    ],
)
def test_it_writes_only_the_choices_that_it_can_know(names, favourable):
    run, written = init_with_labels(names=names)

    assert run.status == 0
    assert written.get("checks", {}).get("disparity", {}).get("favourable") == favourable
    assert "threshold" not in written["model"]
    assert ("checks.disparity.favourable" in run.out) == bool(favourable)  # nothing is protected
    assert "Cut-off: not known" in run.out


def test_it_writes_the_choices_that_it_is_given_and_tries_them():
    run, written = init_with_labels("--favourable", "0", "--threshold", "0.2")

    assert run.status == 0
    assert (written["model"]["threshold"], written["checks"]["disparity"]["favourable"]) == (
        0.2,
        "0",
    )
    assert init_with_labels("--favourable", "nice", "--force")[0].status == 2


def test_it_asks_for_a_reference_and_tries_the_one_that_it_is_given():
    run, written = init_with_labels()
    assert "--reference" in run.out
    assert "reference" not in written

    rows = pd.read_parquet("log.parquet")[:150]
    for table, status, said in (
        (rows, 0, "of 150 rows with outcomes"),
        (rows[["x"]], 0, "of 150 rows. It has no outcomes"),
        (rows[["y"]], 2, "[reference]"),
    ):
        table.to_parquet("held out.parquet")
        run, written = init_with_labels(
            "--reference", "held out.parquet", "--force", out="a/a.toml"
        )
        assert (run.status, written["reference"]) == (status, {"source": "../held out.parquet"})
        assert said in " ".join(run.out.split())


def test_a_reference_in_a_database_is_not_written_with_its_password():
    run = xdl("init", "m.onnx", "log.parquet", "--reference", "postgresql://me:secret@127.0.0.1/db")

    assert (run.status, "--reference takes files" in run.err) == (2, True)
    assert not Path("audit.toml").exists()


def test_one_model_with_two_logs_gives_two_names(tmp_path):
    def name(region, out):
        (tmp_path / region).mkdir(exist_ok=True)
        return init_with_labels("--force", log=f"{region}/log.parquet", out=out)[1]["name"]

    names = [name(region, f"{region}.toml") for region in ("eu", "us", "uk")]

    assert len(set(names)) == 3
    assert name("eu", "eu.toml") == names[0] == "m"
    (tmp_path / ".xdl").mkdir()  # the first name may now have findings, whatever file holds it
    assert name("asia", "eu.toml") not in names


def request_log(rows=3000, days=6):
    """Return a log for the model that `init_from_log` saves, and the model's scores."""
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "credit_score"])
    chance = 1 / (1 + np.exp(2 * log.b - 3 * log.a - 0.5 * log.credit_score))
    times = pd.Timestamp("2026-01-01") + pd.to_timedelta(
        np.arange(rows) * days * 86400 // rows, "s"
    )
    return log.assign(ts=times, y=1 * (rng.random(rows) < chance)), chance


def init_from_log(log, source="log.csv"):
    Path("logs").mkdir(exist_ok=True)
    log.to_csv("logs/part.csv" if source == "logs" else source, index=False)
    linear_model("m.onnx", [[0, 3], [0, -2], [0, 0.5]])
    run = xdl("init", "m.onnx", source, "--label", "y", "--force")
    assert run.status == 0, run.out
    return run.out, tomllib.loads(Path("audit.toml").read_text())


@pytest.mark.parametrize("row_id", [None, "request_id"])
def test_an_id_that_repeats_anywhere_in_the_log_is_the_group(row_id):
    log = request_log()[0].assign(customer_id=np.arange(3000) % 2900, shop_id=np.arange(3000) % 40)

    said, written = init_from_log(log.assign(request_id=range(3000)) if row_id else log)

    assert (written["traffic"].get("id"), written["traffic"]["group"]) == (row_id, "customer_id")
    assert "Group: 'customer_id'" in said
    assert f"Row id: {repr(row_id) if row_id else 'none'}" in said


def test_answers_and_times_are_known_by_their_values():
    log, chance = request_log()

    said, scored = init_from_log(
        log.rename(columns={"ts": "scored_on"}).assign(risk=chance.round(4))
    )
    _, decided = init_from_log(log.assign(score=100 * chance, result=1 * (chance >= 0.3)))

    assert (scored["traffic"]["prediction"], scored["traffic"]["time"]) == ("risk", "scored_on")
    assert (decided["traffic"]["prediction"], decided["model"]["threshold"]) == ("result", 0.3)
    assert all(w["traffic"]["features"] == ["a", "b", "credit_score"] for w in (scored, decided))
    assert "the log's order" not in said  # the answers confirm it


def test_a_manifest_costs_neither_time_nor_id():
    Path("logs").mkdir()
    Path("logs/manifest.json").write_text('{"rows": 3000}')

    traffic = init_from_log(request_log()[0].assign(request_id=range(3000)), "logs")[1]["traffic"]

    assert (traffic["id"], traffic["time"]) == ("request_id", "ts")


def test_outcomes_older_than_the_window_set_the_delay():
    log = request_log(6000, days=30)[0]
    named = log.y.map({0: "repaid", 1: "default"})

    said, written = init_from_log(log.assign(y=named.where(log.ts < "2026-01-16 12:00")))

    assert (written["labels"]["delay"], written["model"]["classes"][1]) == ("15d", "default")
    assert "labels.delay" in said


def test_a_guessed_order_is_put_to_the_evidence():
    log, chance = request_log()
    swapped = log[["credit_score", "b", "a", "ts", "y"]]

    assert "wrong" not in init_from_log(log)[0]
    assert "another order fits the outcomes better" in init_from_log(swapped)[0]
    assert "differs from the logged answers" in init_from_log(swapped.assign(prediction=chance))[0]
