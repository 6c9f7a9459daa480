import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.support.models import assess_with, linear_model, logistic
from xdl_monitor import InputError, assess
from xdl_monitor.models.backends.onnx import session

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(400, 3)), columns=["a", "b", "c"])
WEIGHTS = RNG.normal(size=(3, 4))


def scores_of(result):
    by_row = {int(e.row): (e.prediction, e.score) for e in result.explanations}
    return (
        sorted(by_row),
        [by_row[row][0] for row in sorted(by_row)],
        [by_row[r][1] for r in sorted(by_row)],
    )


@pytest.mark.parametrize(
    ("then", "kind"),
    [("Softmax", "probabilities"), ("Identity", "logits"), ("LogSoftmax", "logits")],
)
def test_a_matrix_input_with_probabilities_or_logits(tmp_path, then, kind):
    model = linear_model(tmp_path / "m.onnx", WEIGHTS, then=then)

    result = assess_with(model, DATA, explain={"rows": 30})

    rows, predictions, scores = scores_of(result)
    expected = softmax(DATA.to_numpy()[rows] @ WEIGHTS, axis=1)
    assert result.model.output == kind
    assert predictions == [str(index) for index in expected.argmax(axis=1)]
    assert scores == pytest.approx(expected.max(axis=1), abs=1e-5)


@pytest.mark.parametrize("zipmap", [True, False])
def test_one_input_a_column_in_any_order_with_string_classes(tmp_path, zipmap):
    data = DATA.astype("float32").assign(colour=np.where(DATA.c > 0, "red", "blue"))
    labels = np.array(["low", "mid", "high"])[np.digitize(DATA.a + DATA.c, [-1, 1])]
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    pipeline = make_pipeline(encoder, LogisticRegression()).fit(data, labels)
    graph = to_onnx(pipeline, data[:1], options={"zipmap": zipmap}, target_opset=18)
    (tmp_path / "m.onnx").write_bytes(graph.SerializeToString())

    result = assess(tmp_path / "m.onnx", data.iloc[:, ::-1], {"explain": {"rows": 30}})

    rows, predictions, scores = scores_of(result)
    assert result.model.classes == ("high", "low", "mid")
    assert predictions == pipeline.predict(data.loc[rows]).tolist()
    assert scores == pytest.approx(pipeline.predict_proba(data.loc[rows]).max(axis=1), abs=1e-5)


def test_the_threshold_decides_between_two_classes():
    result = assess_with(
        logistic(a=1), DATA, model_settings={"threshold": 0.8}, explain={"rows": 99}
    )

    rows, predictions, _ = scores_of(result)
    assert predictions == [str(int(a >= np.log(4))) for a in DATA.a[rows]]


def test_batches_are_bounded_and_every_query_is_counted():
    sizes = []

    def model(frame):
        sizes.append(len(frame))
        return logistic(a=1)(frame)

    result = assess_with(model, DATA, model_settings={"batch_size": 256}, explain={"rows": 1})

    assert max(sizes) == 256
    total = sum(sizes)
    sizes.clear()
    assess_with(model, DATA, model_settings={"batch_size": 256})
    explaining = result.cost["explain"].queries + result.cost["contributions"].queries
    assert total - sum(sizes) == explaining > 5000


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"output": "probabilities"}, "model.output"),
        ({"classes": ["x", "y"]}, "names 2 classes, but the model's output has 4"),
        ({"threshold": 0.3}, "model.threshold is for two classes"),
        ({"output_name": "ot"}, "Did you mean 'out'"),
    ],
)
def test_a_setting_that_contradicts_the_model_is_named(tmp_path, settings, message):
    model = linear_model(tmp_path / "m.onnx", WEIGHTS, then="Identity")

    with pytest.raises(InputError, match=message):
        assess_with(model, DATA, model_settings=settings)


def test_a_gpu_that_the_runtime_cannot_use_is_never_claimed(tmp_path, monkeypatch):
    model = linear_model(tmp_path / "m.onnx", WEIGHTS)
    monkeypatch.setattr(session, "_has_cuda_device", lambda: True)
    monkeypatch.setattr(session, "_CUDA", "AbsentExecutionProvider")

    result = assess_with(model, DATA)

    assert result.model.device == "cpu"
    assert "cannot use the GPU" in result.warnings[0]
    with pytest.raises(InputError, match=r'model\.device is "cuda"'):
        assess_with(model, DATA, model_settings={"device": "cuda"})
