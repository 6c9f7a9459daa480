"""`xdl init`: whether a model takes one text or a pair, and in which order."""

import tomllib

import joblib
import numpy as np
import pandas as pd
import pytest
from onnx import TensorProto, helper
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from tokenizers import Tokenizer, models, pre_tokenizers

from tests.support.models import save_graph
from tests.support.pipelines import pair_classifier
from tests.support.project import xdl

LENGTHS = np.random.default_rng(0).integers([2, 9], [8, 20], (60, 2))
SHORT, LONG = ([" ".join(["word"] * words) for words in side] for side in LENGTHS.T)


@pytest.fixture
def model(tmp_path):
    """A model of token ids, whose value is the number of words in the second text."""
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    nodes = [
        helper.make_node("Cast", ["token_type_ids"], ["types"], to=TensorProto.FLOAT),
        helper.make_node("ReduceSum", ["types", "axis"], ["variable"]),
    ]
    inputs = dict.fromkeys(["input_ids", "token_type_ids"], (TensorProto.INT64, [None, None]))
    constants = {"axis": np.int64([1])}
    return save_graph(tmp_path / "m.onnx", nodes, inputs, {"variable": [None, 1]}, constants)


def init(model, *options, **columns):
    log, out = model.with_name("log.csv"), model.with_name("audit.toml")
    pd.DataFrame(columns).to_csv(log, index=False)
    run = xdl("init", model, log, "--out", out, *options)
    assert run.status == 0, run.out
    return " ".join(run.out.split()), tomllib.loads(out.read_text())["traffic"]


@pytest.mark.parametrize("names", [("premise", "hypothesis"), ("Question1", "Question2")])
def test_columns_named_like_a_pair_are_taken_in_its_order(model, names):
    said, traffic = init(model, **{names[1]: SHORT, names[0]: LONG})

    assert (traffic["kind"], traffic["features"]) == ("text", list(names))
    assert f"pairs of {names[0]!r} and then {names[1]!r}" in said


def test_it_asks_about_a_second_column_of_texts_that_has_another_name(model):
    said, traffic = init(model, claim=SHORT, evidence=LONG, channel="web")

    assert traffic["features"] == ["evidence"]
    assert 'take pairs? Then set traffic.features = ["claim", "evidence"]' in said


def test_logged_answers_settle_the_pair_and_its_order(model):
    _, traffic = init(model, claim=SHORT, evidence=LONG, score=LENGTHS[:, 0])

    assert (traffic["features"], traffic["prediction"]) == (["evidence", "claim"], "score")


def test_a_pipeline_of_two_texts_names_its_own_pair(tmp_path):
    pairs = pd.DataFrame({"claim": SHORT, "evidence": LONG})
    pair_classifier(pairs, np.where(LENGTHS[:, 0] > 4, "true", "made up"), tmp_path / "m.onnx")

    _, traffic = init(tmp_path / "m.onnx", **pairs[["evidence", "claim"]])

    assert (traffic["kind"], traffic["features"]) == ("text", ["claim", "evidence"])


@pytest.mark.parametrize(
    ("second", "kind"),
    [
        ((TfidfVectorizer(), "evidence"), "text"),
        (
            (
                make_pipeline(
                    SimpleImputer(strategy="constant"),
                    FunctionTransformer(np.ravel),
                    TfidfVectorizer(),
                ),
                ["evidence"],
            ),
            "text",
        ),
        ((OneHotEncoder(), ["channel"]), "table"),
    ],
    ids=["two texts", "a text behind other steps", "a text and a category"],
)
def test_a_saved_pipeline_takes_a_pair_if_it_reads_two_texts(tmp_path, second, kind):
    log = pd.DataFrame({"channel": ["web", "app"] * 30, "claim": SHORT, "evidence": LONG})
    columns = make_column_transformer((TfidfVectorizer(), "claim"), second)
    pipeline = make_pipeline(columns, LogisticRegression()).fit(log, LENGTHS[:, 0] > 4)
    joblib.dump(pipeline, tmp_path / "m.joblib")

    _, traffic = init(tmp_path / "m.joblib", "--trust-code", **log.iloc[:, ::-1])

    assert traffic.get("kind", "table") == kind
    assert kind == "table" or traffic["features"] == ["claim", "evidence"]
