"""Texts and images through the command line."""

import pickle
from itertools import product

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from evidently import Report
from evidently.ui.workspace import Workspace
from onnx import helper
from playwright.sync_api import expect

from tests.support.examples import prepare_example
from tests.support.garments import load_garments, tint, train_cnn
from tests.support.images import save_images
from tests.support.models import save_graph
from tests.support.pipelines import text_classifier
from tests.support.project import xdl
from tests.support.services import stock_evidently
from xdl_evidently import AuditPreset
from xdl_evidently.publisher import project_id
from xdl_flows.init.modality import kind_of
from xdl_flows.scheduling.servers import free_port
from xdl_monitor import AuditResult, load_settings
from xdl_monitor.audit.assessment import assess_inputs
from xdl_monitor.audit.loading import InputLoader
from xdl_monitor.audit.steps import InProcess
from xdl_monitor.config import as_settings, override

pytestmark = pytest.mark.slow


@pytest.fixture
def posts(tmp_path):
    """A model that reads a signature which would be markup anywhere that failed to escape it."""
    rng = np.random.default_rng(0)
    labels = rng.choice(["spam", "ham"], 400)
    texts = [
        f"<b>hello</b> $x$ {'offer' if label == 'spam' else 'lunch'} n{n % 9}"
        for n, label in enumerate(labels)
    ]
    text_classifier(texts, labels, tmp_path / "model.onnx")
    pd.DataFrame({"id": range(400), "body": texts, "label": labels}).to_csv(
        tmp_path / "posts.csv", index=False
    )
    file = tmp_path / "audit.toml"
    assert (
        xdl(
            "init",
            tmp_path / "model.onnx",
            tmp_path / "posts.csv",
            "--label",
            "label",
            "--out",
            file,
        ).status
        == 0
    )
    return file


def test_a_text_model_is_recognised_audited_explained_and_shown_literally(posts, page):
    posts.write_text(
        posts.read_text().replace('# forbidden = ["he", "she"]', 'forbidden = ["offer"]')
    )

    result = xdl("audit", posts, "--json").json

    assert {item["feature"] for item in result["importance"][:2]} == {"offer", "lunch"}
    assert (
        "1. The word “offer” adds"
        in xdl(
            "explain",
            posts,
            "--row",
            result["shown_features"]["offer"]["passages"][0]["caption"][4:],
        ).out
    )
    page.goto(next(posts.parent.glob(".xdl/reports/*.html")).as_uri())
    expect(page.locator(".passage .for", has_text="offer").first).to_be_visible()
    expect(page.locator(".passage").first).to_contain_text("<b>hello</b> $x$")
    workspace = posts.parent / ".xdl/evidently"
    (snapshot,) = workspace.glob(f"{project_id(result['name'])}/snapshots/*.json")
    assert "$x$" not in snapshot.read_text()
    # The preset, in a report of the user's own, does show rows.
    report = Report([AuditPreset(AuditResult.model_validate(result))]).run(pd.DataFrame({"a": [0]}))
    run = Workspace(str(workspace)).add_run(project_id(result["name"]), report)
    with stock_evidently(workspace, free_port(0)) as address:
        page.goto(f"{address}/projects/{project_id(result['name'])}/reports/{run.id}")
        expect(page.locator(".annotation-text").first).to_contain_text("<b>hello</b> $x$")
    assert page.errors == []


def test_a_words_finding_is_resolved_by_a_model_that_ignores_it(posts):
    posts.write_text(posts.read_text() + "\n[dashboard]\nenabled = false\n")
    frame = pd.read_csv(posts.parent / "posts.csv")
    xdl("audit", posts)
    assert {f["subject"] for f in xdl("findings", posts, "--json").json} == {"offer", "lunch"}

    frame["body"] = frame.body.str.replace("offer|lunch", "", regex=True) + np.where(
        frame.label == "spam", " buy", " eat"
    )
    frame.to_csv(posts.parent / "posts.csv", index=False)
    text_classifier(frame.body, frame.label, posts.parent / "model.onnx")
    xdl("audit", posts)

    assert {f["subject"] for f in xdl("findings", posts, "--json").json if f["kind"] == "leak"} == {
        "buy",
        "eat",
    }


def test_a_repeat_on_a_slow_model_keeps_its_budget_and_is_the_same_audit(posts, monkeypatch):
    posts.write_text(posts.read_text() + "\n[dashboard]\nenabled = false\n")
    ids = set()
    for seconds in (0.03, 0.039, 0.02):
        monkeypatch.setattr(
            "xdl_monitor.modalities.budget._seconds_per_query", lambda *_, s=seconds: s
        )
        result = xdl("audit", posts, "--json").json
        ids.add((result["id"], result["settings"]["budget"]["queries"]))

    assert [queries for _, queries in ids] == [13_777]


class ThroughPickle(InProcess):
    """Sends each step and its outcome as a worker would get and return them."""

    def submit(self, step, work):
        outcome = pickle.dumps(pickle.loads(pickle.dumps(work))())
        return lambda: pickle.loads(outcome)


@pytest.mark.parametrize("kind", ["text", "image"])
def test_audit_inputs_can_travel_to_workers(kind, posts, tmp_path):
    file = posts if kind == "text" else prepare_example("wolves", tmp_path)
    small = {"traffic": {"sample": 60}, "explain": {"rows": 3}, "anchors": {"rows": 1}}
    loader = InputLoader.open(override(load_settings(file), **small))

    there, here = (assess_inputs(loader.load(), e) for e in (ThroughPickle(), InProcess()))

    assert there.status == "complete"
    assert there.model_dump(exclude={"cost"}) == here.model_dump(exclude={"cost"})


@pytest.mark.soak
@pytest.mark.parametrize("is_blind", [False, True])
def test_xgem_flags_a_model_that_learned_the_tint_and_not_a_blind_one(
    public_data, tmp_path, is_blind
):
    rng = np.random.default_rng(0)
    images, labels = load_garments(public_data, rng)
    train, _ = tint(images[2000:], labels[2000:], (0.05, 0.95), rng)
    train_cnn(train, labels[2000:], tmp_path / "model.onnx", is_colour_blind=is_blind)
    traffic, is_blue = tint(images[:2000], labels[:2000], (0.1, 0.9), rng)
    paths = save_images(traffic, tmp_path / "images")
    log = pd.DataFrame(
        {"file": paths, "label": labels[:2000], "tint": np.where(is_blue, "blue", "red")}
    )
    log.to_csv(tmp_path / "log.csv")
    file = tmp_path / "audit.toml"
    xdl("init", tmp_path / "model.onnx", tmp_path / "log.csv", "--label", "label", "--out", file)
    settings = file.read_text().replace('# protected = ["sex"]', 'protected = ["tint"]')
    # With the default of five, the blind model's interval ends within 0.001 of the threshold.
    file.write_text(f"{settings}\n[checks.confounding]\ngenerators = 8\n")

    checks = xdl("audit", file, "--json").json["checks"]
    (check,) = (check for check in checks if check["name"] == "confounding")

    assert check["status"] == ("passed" if is_blind else "flagged")
    pair = next(block for block in check["evidence"] if block["kind"] == "pairs")["pairs"][0]
    assert pair["caption"].startswith("Row ")
    assert pair["pictures"]


@pytest.mark.soak
def test_distilberts_anchor_for_not_bad_holds_its_precision(public_data, tmp_path):
    from transformers import PreTrainedTokenizerFast

    from tests.support.pretrained import SENTENCE, distilbert_project

    file = distilbert_project(tmp_path, public_data)
    anchor = xdl("explain", file, "--row", "0", "--json").json["anchor"]

    assert (anchor["outcome"], anchor["prediction"]) == ("rule", "positive")
    held = {condition["value"] for condition in anchor["conditions"]}
    assert {"not", "bad"} <= held
    # Every perturbation is as likely as any other, so their mean is the true precision.
    choices = [[word] if word.lower() in held else [word, "UNK"] for word in SENTENCE[:-1].split()]
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(tmp_path / "tokenizer.json"))
    runtime = onnxruntime.InferenceSession(
        tmp_path / "model.onnx", providers=["CPUExecutionProvider"]
    )
    answers = []
    for words in product(*choices):
        ids = np.array([tokenizer(" ".join(words) + ".")["input_ids"]])
        answers.append(
            runtime.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})[0].argmax()
        )
    assert np.mean(answers) >= anchor["precision_lower"] >= 0.95


@pytest.mark.parametrize(("columns", "kind"), [(list("abcdef"), "table"), (["path"], "image")])
def test_two_axes_are_a_sequence_if_the_log_has_a_column_for_each_value(tmp_path, columns, kind):
    nodes = [helper.make_node("Flatten", ["x"], ["logits"])]
    model = save_graph(tmp_path / "m.onnx", nodes, {"x": [None, 3, 2]}, {"logits": [None, 6]})
    pd.DataFrame(1, range(3), columns).to_csv(tmp_path / "log.csv", index=False)

    assert kind_of(as_settings({"model": {"path": str(model)}}), str(tmp_path / "log.csv")) == kind
