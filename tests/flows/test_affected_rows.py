"""`xdl findings FILE ID --rows`: the rows of the whole window that a finding affects."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.endpoints import Clock, FakeEndpoint
from tests.support.models import linear_model, meets
from tests.support.pipelines import text_classifier
from tests.support.project import xdl
from xdl_monitor.audit.affected import search
from xdl_monitor.results import Condition

ROWS = 3000
AUDIT_FILE = """\
name = "loans"
dashboard.enabled = false
explain = { rows = 5, samples = 200 }
anchors.rows = 0
summaries.prototypes = 0
"""
LOANS = f"""{AUDIT_FILE}
reference.source = "reference.csv"
policy = {{ forbidden = ["promo"], protected = ["sex"] }}
checks.only = ["forbidden", "replay", "inputs", "disparity", "performance"]
checks.disparity.favourable = "yes"
model = {{ path = "model.onnx", classes = ["no", "yes"], threshold = 0.5 }}

[traffic]
source = "log.csv"
features = ["income", "debt", "promo"]
id = "key"
time = "at"
label = "outcome"
prediction = "served"
window = "3000m"
sample = 1000
"""


def applicants(rows, rng):
    frame = pd.DataFrame({"key": [f"r{number}" for number in range(rows)]})
    frame["at"] = pd.date_range("2026-03-01", periods=rows, freq="min", tz="UTC")
    frame["sex"] = rng.choice(["f", "m"], rows)
    frame["income"] = (rng.normal(size=rows) + 2 * (frame.sex == "m") - 1).round(3)
    frame["debt"], frame["promo"] = rng.normal(size=rows).round(3), rng.choice([-1, 1], rows)
    frame["outcome"] = np.where(rng.random(rows) < expit(logit(frame)), "yes", "no")
    return frame


def logit(frame):
    return 2 * frame.income - frame.debt + frame.promo + 1e-9


class Audited:
    """An audited project, whose findings' rows can be asked for."""

    def __init__(self, folder, text=None):
        self.folder, self.file, self.out = folder, folder / "audit.toml", folder / "out/ids.csv"
        if text:
            self.file.write_text(text)
            assert xdl("audit", self.file).status == 0
        self.findings = xdl("findings", self.file, "--all", "--json").json

    def finding(self, kind, subject=None):
        (found,) = (
            f for f in self.findings if f["kind"] == kind and subject in (None, f["subject"])
        )
        return found

    def run(self, kind, subject=None, *options):
        finding_id = self.finding(kind, subject)["id"]
        return xdl("findings", self.file, finding_id, "--rows", self.out, *options)

    def ids(self):
        return sorted(pd.read_csv(self.out, dtype=str).id)


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """A window in which `debt` broke, logged twice in part and after 500 older rows."""
    folder, rng = tmp_path_factory.mktemp("affected"), np.random.default_rng(0)
    applicants(1500, rng).drop(columns="at").to_csv(folder / "reference.csv", index=False)
    log = applicants(500 + ROWS, rng)
    log.loc[rng.random(len(log)) < 0.3, "debt"] = -99
    log["is_overridden"] = rng.random(len(log)) < 0.1
    log["served"] = np.where((logit(log) > 0) != log.is_overridden, "yes", "no")
    emptier_copies = log[500::7].assign(income=np.nan)
    pd.concat([emptier_copies, log, log[::5]]).to_csv(folder / "log.csv", index=False)
    linear_model(folder / "model.onnx", [[0, 2], [0, -1], [0, 1]])
    return Audited(folder, LOANS), log[500:]


@pytest.fixture
def loans(audited, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_MAX_ROWS_AT_ONCE", 1000)
    return Audited(shutil.copytree(audited[0].folder, tmp_path / "copy"))


@pytest.fixture
def window(audited):
    return audited[1]


def keys(rows):
    return sorted(rows.key)


def test_a_feature_affects_the_rows_whose_decision_it_changes(loans, window):
    linear_model(loans.folder / "model.onnx", [[0, 2], [0, -1], [0, 0]])
    (loans.folder / "reference.csv").unlink()

    run = loans.run("forbidden")

    # Without it, a row's chance is the mean of those under its two, about equally common, values.
    mean = sum(expit(logit(window.assign(promo=value))) for value in (-1, 1)) / 2
    changed, is_clear = (mean > 0.5) != (logit(window) > 0), abs(mean - 0.5) > 0.02
    assert {*window.key[changed & is_clear]} <= {*loans.ids()} <= {*window.key[changed | ~is_clear]}
    assert run.out.startswith(f"{len(loans.ids())} of the 3,000 rows in 2026-03-01 08:19 to ")
    assert "those whose decision changes without promo." in run.out
    assert (run.status, run.err) == (0, "")


@pytest.mark.parametrize(
    ("kind", "subject", "query", "words"),
    [
        ("inputs", "debt", "debt == -99", "where debt is -99"),
        ("replay", "model", "is_overridden", "whose logged answer is not the audited model's"),
        ("disparity", "sex", "sex == 'f'", "whose sex is f"),
    ],
)
def test_each_kind_of_finding_has_its_own_rows(loans, window, kind, subject, query, words):
    said = loans.run(kind, subject, "--json").json

    assert loans.ids() == keys(window.query(query))
    assert said["definition"] == words
    assert (said["affected"], said["in_window"], said["warnings"]) == (len(loans.ids()), ROWS, [])


def test_a_changed_log_is_reported_and_a_lost_one_refused(loans, window):
    window[1000:].to_csv(loans.folder / "log.csv", index=False)
    run = loans.run("disparity", "sex")
    assert "audited rows are no longer in the log" in run.err
    assert "had 3,000 rows when it was audited, and now has 2,000" in run.err
    assert loans.ids() == keys(window[1000:].query("sex == 'f'"))

    window.assign(income=window.income + 1).to_csv(loans.folder / "log.csv", index=False)
    assert "not the ones that were audited" in loans.run("disparity", "sex").err

    loans.out.unlink()
    window.assign(at=window["at"] + pd.Timedelta("30D")).to_csv(loans.folder / "log.csv")
    run = loans.run("disparity", "sex")
    assert (run.status, loans.out.exists()) == (2, False)
    assert "no longer holds the rows" in run.err


def test_what_cannot_be_answered_is_refused(loans):
    log, finding_id = (loans.folder / "log.csv").read_bytes(), loans.finding("forbidden")["id"]
    linear_model(loans.folder / "model.onnx", [[0, 2], [0, -1], [0, 0]])
    shutil.rmtree(loans.folder / ".xdl/models")

    runs = {
        "no rows of its own": loans.run("performance"),
        "The model is not the audited one": loans.run("forbidden"),
        "needs a finding's id": xdl("findings", loans.file, "--rows", loans.out),
        "traffic.source": xdl(
            "findings", loans.file, finding_id, "--rows", loans.folder / "log.csv"
        ),
    }

    assert {why: (run.status, why in run.err) for why, run in runs.items()} == dict.fromkeys(
        runs, (2, True)
    )
    assert (loans.out.exists(), (loans.folder / "log.csv").read_bytes()) == (False, log)


def test_only_the_audited_versions_rows_are_tested_and_refused_ones_found(tmp_path):
    log = applicants(900, np.random.default_rng(1)).astype({"debt": object})
    log["release"] = np.resize(["1", "2"], len(log))
    log.loc[::5, "debt"] = "broken"
    log.to_csv(tmp_path / "log.csv", index=False)
    linear_model(tmp_path / "model.onnx", [[0, 2], [0, -1], [0, 1]])
    text = f"""{AUDIT_FILE}checks.only = ["inputs"]
        model = {{ path = "model.onnx", version = "2" }}
        [traffic]
        source = "log.csv"
        features = ["income", "debt", "promo"]
        version = "release"
        sample = 200"""
    project = Audited(tmp_path, text)

    run = project.run("inputs")

    assert project.ids() == sorted(map(str, range(5, 900, 10)))
    assert "90 of the 450 rows in the whole log" in run.out
    assert ("position in the log" in run.out, run.err) == (True, "")


def test_a_gap_in_errors_lists_the_group_that_bears_them(tmp_path):
    log = applicants(1200, np.random.default_rng(3)).assign(team=["a", "b"] * 600)
    is_missed = (log.team == "b") & (log.index % 4 == 1)
    log.loc[is_missed, "outcome"] = "yes"
    log.to_csv(tmp_path / "log.csv", index=False)
    linear_model(tmp_path / "model.onnx", [[0, 2], [0, -1], [0, 1]])
    text = f"""{AUDIT_FILE}checks = {{ only = ["disparity"] }}
        policy.protected = ["team"]
        model = {{ path = "model.onnx", classes = ["no", "yes"] }}
        [traffic]
        source = "log.csv"
        features = ["income", "debt", "promo"]
        id = "key"
        label = "outcome"
        sample = 1200"""
    project = Audited(tmp_path, text)

    run = project.run("disparity", "team")

    assert project.finding("disparity")["measure"] == "error_gap"
    assert project.ids() == keys(log[log.team == "b"])
    assert "favourable" not in run.out


def test_a_band_is_cut_where_the_audit_cut_it(tmp_path):
    log = applicants(2400, rng := np.random.default_rng(3)).assign(age=rng.uniform(20, 70, 2400))
    log.assign(income=np.where(log.age < 30, -3, 3)).to_csv(tmp_path / "log.csv", index=False)
    linear_model(tmp_path / "model.onnx", [[0, 2], [0, -1], [0, 1]])
    text = f"""{AUDIT_FILE}checks = {{ only = ["disparity"], disparity.favourable = "yes" }}
        policy.protected = ["age"]
        model = {{ path = "model.onnx", classes = ["no", "yes"] }}
        [traffic]
        source = "log.csv"
        features = ["income", "debt", "promo"]
        id = "key"
        sample = 300"""
    project = Audited(tmp_path, text)

    definition = project.run("disparity", "age", "--json").json["definition"]

    limit = float(definition.removeprefix("with age under "))
    assert f"with age under {limit:g}, against" in project.finding("disparity")["summary"]
    assert project.ids() == keys(log[log.age < limit])


def test_a_segment_affects_the_rows_that_meet_its_conditions(tmp_path):
    log = applicants(2400, np.random.default_rng(4))
    log.loc[(log.debt < -0.8) & (log.promo == 1), "outcome"] = "no"
    log.to_csv(tmp_path / "log.csv", index=False)
    linear_model(tmp_path / "model.onnx", [[0, 2], [0, -1], [0, 1]])
    text = f"""{AUDIT_FILE}checks.only = ["segments"]
        model = {{ path = "model.onnx", classes = ["no", "yes"] }}
        [traffic]
        source = "log.csv"
        features = ["income", "debt", "promo"]
        id = "key"
        label = "outcome"
        sample = 1200"""
    project = Audited(tmp_path, text)

    project.run("segments")

    conditions = [Condition(**fields) for fields in project.finding("segments")["conditions"]]
    assert project.ids() == keys(log[meets(log, conditions)])


def test_a_word_affects_the_texts_whose_decision_it_changes(tmp_path):
    texts = [f"hello n{number % 7}{' offer' * (number % 3 == 0)}" for number in range(600)]
    labels = ["spam" if "offer" in text else "ham" for text in texts]
    text_classifier(texts, labels, tmp_path / "model.onnx")
    pd.DataFrame({"key": range(600), "body": texts}).to_csv(tmp_path / "log.csv", index=False)
    text = f"""{AUDIT_FILE}checks.only = ["forbidden"]
        policy.forbidden = ["offer"]
        model.path = "model.onnx"
        traffic = {{ source = "log.csv", kind = "text", features = ["body"], sample = 150 }}"""
    project = Audited(tmp_path, text)

    run = project.run("forbidden")

    assert project.ids() == sorted(map(str, range(0, 600, 3)))
    assert "without the word" in run.out


@pytest.fixture
def endpoint(monkeypatch):
    with FakeEndpoint(Clock(monkeypatch)) as server:
        yield server


@pytest.mark.slow
def test_an_endpoint_is_never_sent_more_than_its_cap(tmp_path, endpoint):
    applicants(6000, np.random.default_rng(2)).to_csv(tmp_path / "log.csv", index=False)
    text = f"""{AUDIT_FILE}checks.only = ["forbidden"]
        policy.forbidden = ["promo"]
        budget.queries = 15000
        model.url = "{endpoint.url}"
        traffic = {{ source = "log.csv", features = ["income", "debt", "promo"], sample = 200 }}"""
    project = Audited(tmp_path, text)
    endpoint.requests.clear()

    refused = project.run("forbidden")
    assert (refused.status, endpoint.rows < 2000) == (2, True)
    assert "15,000 are allowed. Raise budget.queries" in refused.err

    project.file.write_text(text.replace("15000", "25000"))
    endpoint.requests.clear()
    assert project.run("forbidden").status == 0
    assert 6000 < endpoint.rows <= 25_000
