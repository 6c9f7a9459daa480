import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from PIL import Image

from tests.support.exports import loaded, save_noise
from tests.support.hugging_face import TEXTS, network, own_logits, save_text_model
from tests.support.networks import export_network
from xdl_monitor.audit.archive import archive_model, archived_locations
from xdl_monitor.config import as_settings
from xdl_monitor.data.sample import Column
from xdl_monitor.errors import InputError
from xdl_monitor.models.backends.exported.hugging_face import folder as folder_module
from xdl_monitor.models.backends.exported.hugging_face.backend import HuggingFaceBackend
from xdl_monitor.models.tensors.tokenizer import Tokenizer

CLASSES = {0: "negative", 1: "positive"}


def scores_of(folder, **settings):
    return loaded(folder, {"text": TEXTS}, "text", **settings)[1]


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.fixture(scope="module")
def saved_bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    model = save_text_model(folder, id2label=CLASSES)
    return folder, model, own_logits(model, folder).softmax(1)


@pytest.fixture
def bert(saved_bert, tmp_path):
    """A copy of the folder, its network, and its own probabilities for `TEXTS`."""
    return shutil.copytree(saved_bert[0], tmp_path / "bert"), *saved_bert[1:]


@pytest.mark.parametrize("family", ["DistilBert", "Roberta", "GPT2"])
def test_a_text_model_scores_as_transformers_does(tmp_path, family):
    model = save_text_model(tmp_path, f"{family}ForSequenceClassification", num_labels=3)

    assert_allclose(scores_of(tmp_path), own_logits(model, tmp_path).softmax(1), atol=1e-4)


@pytest.mark.parametrize(("family", "labels"), [("Bert", 1), ("Roberta", 3)])
def test_pairs_score_as_transformers_does_whichever_side_is_cut(tmp_path, family, labels):
    model = save_text_model(tmp_path, f"{family}ForSequenceClassification", num_labels=labels)
    long = "the plot was very bad " * 9
    sides = {"query": [*TEXTS, "good", long], "passage": [*TEXTS[::-1], "", long + "zebra"]}
    sides["passage"][3] = "poor"
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    options = {"truncation": True, "max_length": 24, "padding": True, "return_tensors": "pt"}
    with torch.no_grad():
        logits = model(**tokenizer(*sides.values(), **options)).logits

    _, scores = loaded(tmp_path, sides, "text", {"features": list(sides)})

    expected = logits.softmax(1) if labels > 1 else logits.sigmoid()
    assert_allclose(scores[:, -labels:], expected, atol=1e-4)


def test_a_snapshot_of_links_is_the_same_model_as_a_trainers_folder(bert, tmp_path):
    folder, _, expected = bert
    snapshot = tmp_path / "hub" / "snapshots" / "abc"
    snapshot.mkdir(parents=True)
    for number, file in enumerate(folder.iterdir()):
        (snapshot / file.name).symlink_to(shutil.copy(file, tmp_path / "hub" / f"blob{number}"))
    shutil.copytree(snapshot, folder / "checkpoint-500")
    for name in ("optimizer.pt", "training_args.bin", "trainer_state.json"):
        (folder / name).write_text("state")

    model, scores = loaded(snapshot, {"text": TEXTS}, "text")

    assert_allclose(scores, expected, atol=1e-4)
    assert model.identity.sha256 == HuggingFaceBackend.identify(folder).sha256


@pytest.mark.parametrize("outcomes", [[1, 0, 0, 1, 1], ["positive", "negative"] * 2 + ["positive"]])
def test_outcomes_may_give_a_class_by_its_name_or_its_number(bert, outcomes):
    model, _ = loaded(bert[0], {"text": TEXTS, "y": outcomes}, "text", {"label": "y"})

    assert model.output_spec.classes == ("negative", "positive")


def test_classes_in_another_order_than_the_models_are_refused(bert):
    with pytest.raises(InputError, match="another order"):
        scores_of(bert[0], classes=["positive", "negative"])


def test_sharded_half_precision_weights_are_computed_in_single_precision(tmp_path):
    model = save_text_model(tmp_path).to(torch.bfloat16)
    (tmp_path / "model.safetensors").unlink()
    model.save_pretrained(tmp_path, max_shard_size="2KB")

    audited, scores = loaded(tmp_path, {"text": TEXTS}, "text")

    assert_allclose(scores, own_logits(model.float(), tmp_path).softmax(1), atol=1e-4)
    assert "bfloat16" in audited.warnings[0]
    next(tmp_path.glob("model-00002*")).unlink()
    with pytest.raises(InputError, match="lacks some of the model's weights: 'model-00002"):
        scores_of(tmp_path)


def test_a_regression_head_gives_its_value(tmp_path):
    model = save_text_model(tmp_path, num_labels=1, problem_type="regression")

    assert_allclose(scores_of(tmp_path), own_logits(model, tmp_path), atol=1e-4)


def test_one_of_several_labels_is_chosen_by_its_name(tmp_path):
    model = save_text_model(tmp_path, id2label=CLASSES, problem_type="multi_label_classification")

    scores = scores_of(tmp_path, output_name="negative")

    assert_allclose(scores[:, 1], own_logits(model, tmp_path)[:, 0].sigmoid(), atol=1e-4)


def test_pickled_weights_need_trust_only_where_torch_loads_them_unsafely(bert, monkeypatch):
    folder, model, expected = bert
    (folder / "model.safetensors").unlink()
    torch.save(model.state_dict(), folder / "pytorch_model.bin")

    assert_allclose(scores_of(folder), expected, atol=1e-4)
    monkeypatch.setattr(folder_module, "version", lambda package: "2.9.1+cpu")
    with pytest.raises(InputError, match="--trust-code"):
        scores_of(folder)


def test_a_folders_own_code_does_not_run_without_trust(bert, tmp_path):
    folder = bert[0]
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_config(folder, auto_map={"AutoModelForSequenceClassification": "own.Network"})

    with pytest.raises(InputError, match=r"auto_map.*--trust-code"):
        scores_of(folder)

    assert not (tmp_path / "ran").exists()
    assert "model/own.py" in HuggingFaceBackend.identify(folder).files


@pytest.mark.parametrize(
    ("architectures", "message"),
    [
        (["BertModel"], "BertModel, which has no trained head"),
        (None, "no trained weights .* 'classifier.bias'"),
        (["BertForSequenceClassification"], "no trained weights .* 'classifier.bias'"),
        (["OwnForSequenceClassification"], "register_for_auto_class"),
    ],
)
def test_a_model_without_a_trained_head_is_refused(tmp_path, architectures, message):
    save_text_model(tmp_path, "BertModel")
    edit_config(tmp_path, architectures=architectures)

    with pytest.raises(InputError, match=message):
        scores_of(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("vocab.txt", None, "has no tokenizer"),
        ("model.safetensors", None, "holds no weights"),
        ("model.safetensors", "cut short", "Cannot load the model in .*bert"),
        ("adapter_config.json", "{}", "merge_and_unload"),
    ],
)
def test_an_incomplete_folder_is_refused_with_the_cause(bert, name, content, message):
    file = bert[0] / name
    file.unlink() if content is None else file.write_text(content)

    with pytest.raises(InputError, match=message):
        scores_of(bert[0])


def test_tokens_that_differ_from_the_models_own_refuse_it(bert, monkeypatch, tmp_path):
    monkeypatch.setenv("XDL_CACHE", str(tmp_path / "cache"))
    own = Tokenizer.ids_and_types
    monkeypatch.setattr(
        Tokenizer, "ids_and_types", lambda self, texts: own(self, [t[:3] for t in texts])
    )

    for _ in range(2):  # a failed check is not remembered as passed
        with pytest.raises(InputError, match=r"as the tokenizer in .* differ by 0\.\d"):
            scores_of(bert[0])


def test_a_folder_of_an_onnx_file_runs_that_file(bert):
    folder, model, expected = bert
    (folder / "model.safetensors").unlink()
    (folder / "onnx").mkdir()
    example = {"input_ids": torch.ones(2, 5, dtype=int)}
    export_network(model, example, folder / "onnx" / "model.onnx")

    assert_allclose(scores_of(folder), expected, atol=1e-4)


def test_a_question_model_marks_the_span_that_transformers_does(tmp_path):
    model = save_text_model(tmp_path, "BertForQuestionAnswering")
    question, words = "was the film good", ["the", "plot", "was", "very", "poor", "zebra"]
    tokens = transformers.AutoTokenizer.from_pretrained(tmp_path)(
        question, " ".join(words), return_tensors="pt"
    )
    output, passage = model(**tokens), slice(-1 - len(words), -1)
    logits = output.start_logits[0, passage, None] + output.end_logits[0, passage]
    first, last = divmod(
        int((logits - 1e9 * torch.ones_like(logits).tril(-1)).argmax()), len(words)
    )

    audited, _ = loaded(
        tmp_path, {"question": [question], "context": [" ".join(words)]}, "question"
    )

    rows = {"question": Column.of(np.array([question], object))}
    rows["context"] = Column.of(np.array([" ".join(words)], object))
    assert audited.backend.answers(rows) == [" ".join(words[first : last + 1])]


def save_image_model(folder, family, **processing):
    if family == "ViT":
        model = network("ViTForImageClassification", image_size=16, patch_size=8)
        processor = transformers.ViTImageProcessorPil(size=16, **processing)
    else:
        sizes = {"embedding_size": 4, "hidden_sizes": [8], "depths": [1], "num_labels": 3}
        model = network("ResNetForImageClassification", **sizes)
        processor = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 16})
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


@pytest.mark.parametrize("family", ["ViT", "ResNet"])
def test_an_image_model_scores_as_transformers_does(tmp_path, family):
    model, processor = save_image_model(tmp_path, family)
    paths = save_noise(tmp_path, [(30, 41), (16, 16), (57, 20)])
    pixels = processor([Image.open(path) for path in paths], return_tensors="pt")

    _, scores = loaded(tmp_path, {"path": paths}, "image")

    assert_allclose(scores, model(**pixels).logits.softmax(1).detach(), atol=1e-4)


def test_a_processor_that_cannot_be_followed_refuses_the_model_until_settings_say_how(tmp_path):
    save_image_model(tmp_path, "ViT", resample=Image.Resampling.BOX)
    data = {"path": save_noise(tmp_path, [(40, 40), (50, 70)])}

    with pytest.raises(InputError, match=r"as the processor in .* model\.interpolation"):
        loaded(tmp_path, data, "image")
    assert loaded(tmp_path, data, "image", interpolation="bilinear")[1].shape == (2, 2)


def test_the_archive_gives_back_an_outside_tokenizer_as_it_was_used(bert, tmp_path):
    folder, outside = bert[0], tmp_path / "outside"
    transformers.AutoTokenizer.from_pretrained(folder, model_max_length=4).save_pretrained(outside)
    then, scores = loaded(folder, {"text": TEXTS}, "text", tokenizer=f"{outside}/tokenizer.json")
    settings = as_settings({"store": {"archive": str(tmp_path / "archive")}})
    assert archive_model(then.identity, settings) == []

    archived = archived_locations(then.info(("text",)), settings)
    now, rescored = loaded(archived.pop("path"), {"text": TEXTS}, "text", **archived)

    assert now.identity.tokenizer_sha256 == then.identity.tokenizer_sha256
    assert_allclose(rescored, scores)
