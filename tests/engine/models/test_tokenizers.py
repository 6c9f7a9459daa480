"""Padding, truncation and further inputs of models that take token ids."""

import hashlib
import json
from unittest.mock import patch

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import transformers
from onnx import TensorProto, helper
from tokenizers import Tokenizer, models, pre_tokenizers

from tests.support.exports import loaded
from tests.support.models import save_graph
from xdl_monitor import InputError, assess
from xdl_monitor.audit.archive import archive_model, archived_locations
from xdl_monitor.config import Settings, override, parse_section
from xdl_monitor.data.sample import Column
from xdl_monitor.modalities.text.modality import TextModality
from xdl_monitor.results import ModelInfo

WORDS = ["!", "?", "a", "b", "c", "<end>"]
TEXTS = ["a", "b c", "c a b", "a b c c b a b"]
QUIET = {"anchors": {"rows": 0}, "checks": {"only": []}, "explain": {"samples": 100}}


def bare_tokenizer():
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer


def pretrained(folder, **options):
    """Saved after a call that leaves its own truncation and padding in tokenizer.json."""
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=bare_tokenizer(), pad_token="<end>", **options
    )
    tokenizer(TEXTS, truncation=True, max_length=2, padding="max_length")
    tokenizer.save_pretrained(folder)
    return tokenizer


def spelling_model(folder, width=None, extra=None):
    """Its value spells the ids in base 6, first token lowest. Or else it sums an `extra` input."""
    node, tokens = helper.make_node, (TensorProto.INT64, [None, width])
    inputs = {"input_ids": tokens, "attention_mask": tokens}
    nodes = [
        node("Cast", [extra or "input_ids"], ["numbers"], to=TensorProto.FLOAT),
        node("Shape", ["numbers"], ["length"], start=1),
        node("Slice", ["powers", "zero", "length"], ["used"]),
        node("MatMul", ["numbers", "used"], ["variable"]),
    ]
    if extra:
        inputs[extra] = (TensorProto.INT64, [None, 1]) if extra == "lengths" else tokens
    constants = {"powers": 6 ** np.arange(8, dtype=np.float32)[:, None], "zero": np.int64([0])}
    return save_graph(folder / "model.onnx", nodes, inputs, {"variable": [None, 1]}, constants)


def spelled(rows):
    return [sum(token * 6**place for place, token in enumerate(row)) for row in rows]


def values(model, **settings):
    sections = {"model": settings, "traffic": {"kind": "text"}} | QUIET
    result = assess(model, pd.DataFrame({"text": TEXTS}), sections)
    return [e.prediction for e in sorted(result.explanations, key=lambda e: e.row)]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("width", [None, 4])
def test_the_model_gets_the_ids_that_transformers_gives(tmp_path, side, width):
    tokenizer = pretrained(tmp_path, model_max_length=5, padding_side=side, truncation_side=side)

    padding = "max_length" if width else False
    expected = tokenizer(TEXTS, truncation=True, max_length=width, padding=padding).input_ids
    assert values(spelling_model(tmp_path, width)) == spelled(expected)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config.json", {"pad_token_id": 5}),
        ("special_tokens_map.json", {"pad_token": {"content": "<end>"}}),
    ],
)
def test_a_pad_token_that_matters_is_never_guessed(tmp_path, name, content):
    bare_tokenizer().save(str(tmp_path / "tokenizer.json"))
    model = spelling_model(tmp_path, 2)

    with pytest.raises(InputError, match="pad_token"):
        values(model)
    (tmp_path / name).write_text(json.dumps(content))
    assert values(model) == spelled([[2, 5], [3, 4], [4, 2], [2, 3]])


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(("summed", "runs"), [("masked", 1), ("input_ids", len(TEXTS))])
def test_a_gpu_gets_padded_texts_only_if_the_model_heeds_its_mask(tmp_path, side, summed, runs):
    pretrained(tmp_path, padding_side=side)
    node, tokens = helper.make_node, (TensorProto.INT64, [None, None])
    nodes = [
        node("Mul", ["input_ids", "attention_mask"], ["masked"]),
        node("Cast", [summed], ["numbers"], to=TensorProto.FLOAT),
        node("ReduceSum", ["numbers", "axis"], ["variable"]),
    ]
    inputs = {"input_ids": tokens, "attention_mask": tokens}
    path = save_graph(
        tmp_path / "model.onnx", nodes, inputs, {"variable": [None, 1]}, {"axis": np.int64([1])}
    )
    backend = TextModality.open_model(path, Settings(model={"device": "cpu"}))
    backend.device = "cuda"  # which decides on padding, while the session stays on the CPU
    texts = {"text": Column.of(np.array(TEXTS, object))}
    backend.predict(texts)
    run = onnxruntime.InferenceSession.run_with_iobinding

    with patch.object(
        onnxruntime.InferenceSession, "run_with_iobinding", autospec=True, side_effect=run
    ) as spy:
        sums = backend.predict(texts)

    assert sums.ravel().tolist() == [2, 7, 9, 21]
    assert spy.call_count == runs


def test_the_positions_of_the_model_limit_a_tokenizer_that_has_no_limit(tmp_path):
    pretrained(tmp_path)
    config = {"model_type": "xlm-roberta", "max_position_embeddings": 5}
    (tmp_path / "config.json").write_text(json.dumps(config))

    assert values(spelling_model(tmp_path)) == spelled([[2], [3, 4], [4, 2, 3], [2, 3, 4]])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("position_ids", [[0], [0, 1], [0, 1, 2], range(7)]),
        ("lengths", [[1], [2], [3], [7]]),
        ("global_attention_mask", [[1]] * 4),
    ],
)
def test_further_inputs_are_filled_by_their_names(tmp_path, name, expected):
    bare_tokenizer().save(str(tmp_path / "tokenizer.json"))

    assert values(spelling_model(tmp_path, extra=name)) == spelled(expected)


def test_the_config_says_what_an_output_named_logits_is_for(tmp_path):
    bare_tokenizer().save(str(tmp_path / "tokenizer.json"))
    graph = onnx.load(model := spelling_model(tmp_path, 1))
    graph.graph.node[-1].output[0] = graph.graph.output[0].name = "logits"
    onnx.save(graph, model)

    (tmp_path / "config.json").write_text('{"problem_type": "regression"}')
    assert values(model) == [2, 3, 4, 2]


def test_the_hash_and_the_archive_hold_what_the_other_files_say(tmp_path):
    document = {"traffic": {"kind": "text"}, "store": {"archive": tmp_path / "archive"}}
    settings, model = parse_section(Settings, document), spelling_model(tmp_path, 4)
    bare_tokenizer().save(str(tmp_path / "tokenizer.json"))
    of_the_file = hashlib.sha256((tmp_path / "tokenizer.json").read_bytes()).hexdigest()
    assert TextModality.open_model(model, settings).identity.tokenizer_sha256 == of_the_file

    config = {"pad_token": "<end>", "padding_side": "left"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    identity = TextModality.open_model(model, settings).identity
    assert archive_model(identity, settings) == []

    assert identity.tokenizer_sha256 != of_the_file
    info = ModelInfo(sha256=identity.sha256, tokenizer_sha256=identity.tokenizer_sha256)
    copies = archived_locations(info, settings)
    assert values(copies["path"], tokenizer=copies["tokenizer"]) == values(model)
    again = TextModality.open_model(
        model, override(settings, model={"tokenizer": copies["tokenizer"]})
    )
    assert again.identity.tokenizer_sha256 == identity.tokenizer_sha256


def test_a_pair_is_cut_at_its_longer_text_whatever_the_last_call_did(tmp_path):
    tokenizer = pretrained(tmp_path, model_max_length=4)
    tokenizer("a", "b", truncation="only_second", padding="max_length")
    tokenizer.save_pretrained(tmp_path)
    pairs = {"first": ["a b c c b", "a"], "second": ["b c", "c b a b"]}

    _, scores = loaded(spelling_model(tmp_path), pairs, "text", {"features": list(pairs)})

    assert scores[:, 0].tolist() == spelled(tokenizer(*pairs.values(), truncation=True).input_ids)
