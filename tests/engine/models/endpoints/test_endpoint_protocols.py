"""How rows reach an endpoint, how its reply is read, and how its model is identified."""

import pickle

import numpy as np
import pandas as pd
import pytest

from tests.support.endpoints import applicants, columns, connect, lender
from xdl_monitor.errors import InputError
from xdl_monitor.models.backends.endpoints.address import names_an_endpoint
from xdl_monitor.models.outputs.targets import SeveralTargetsError

ROWS = applicants(100)
INPUTS, EXPECTED = columns(ROWS), lender()(ROWS)


@pytest.mark.parametrize(
    ("path", "version"),
    [
        ("/v2/models/credit/", None),
        ("/team/v2/models/credit/infer", None),
        ("/v2/models/credit/versions/3/infer", "3"),
        ("/invocations", None),
    ],
)
def test_each_form_of_url_gives_the_models_own_scores(endpoint, path, version):
    backend = connect(endpoint.origin + path)

    assert np.array_equal(backend.predict(INPUTS), EXPECTED)
    assert backend.identity.version == version
    assert np.array_equal(pickle.loads(pickle.dumps(backend)).predict(INPUTS), EXPECTED)


def test_a_version_from_the_log_cannot_read_the_environment(endpoint, monkeypatch):
    monkeypatch.setenv("KEY", "s3cret")
    backend = connect(f"{endpoint.url}/versions/{{version}}", version="${KEY}")

    backend.predict(INPUTS)

    assert backend.identity.version == "%24%7BKEY%7D"


def test_a_url_of_no_protocol_is_explained_and_a_files_url_is_no_endpoint(endpoint):
    with pytest.raises(InputError, match="v2/models/NAME"):
        connect(f"{endpoint.origin}/predict")
    assert names_an_endpoint(f"{endpoint.origin}/v2/models/credit.v2")
    assert not names_an_endpoint(f"{endpoint.origin}/models/credit.onnx")


def test_a_server_that_refuses_frames_is_sent_a_matrix(endpoint):
    endpoint.model = lambda frame: lender()(frame[[0, 1, 2]].set_axis(ROWS.columns, axis=1))

    assert np.array_equal(connect(endpoint.url).predict(INPUTS), EXPECTED)


def test_triton_gets_batches_within_its_limit_and_nan_for_a_gap(endpoint):
    endpoint.metadata = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}]}
    endpoint.config = {"max_batch_size": 8}
    endpoint.model = lambda frame: np.isnan(frame.to_numpy()).astype(float)  # None would raise
    rows = ROWS.mask(ROWS > 1)

    backend = connect(endpoint.url)

    assert np.array_equal(backend.predict(columns(rows)), rows.isna())
    assert len(backend.signature.inputs) == 3
    assert max(len(request.frame) for request in endpoint.requests) == 8


@pytest.mark.parametrize("path", ["/v2/models/credit", "/invocations"])
def test_a_text_model_is_sent_raw_strings(endpoint, path):
    endpoint.model = lambda frame: frame.iloc[:, 0].str.len().to_numpy(float)
    texts = columns(pd.DataFrame({"text": ["héllo", "a b", "x"]}))

    assert connect(endpoint.origin + path, kind="text").predict(texts).tolist() == [[5], [3], [1]]


@pytest.mark.parametrize("path", ["/v2/models/credit", "/invocations"])
def test_a_pair_of_texts_is_sent_as_two_named_columns(endpoint, path):
    endpoint.model = lambda frame: (frame.a + frame.b + frame.b).str.len().to_numpy(float)
    pairs = columns(pd.DataFrame({"a": ["héllo", "a"], "b": ["", "true"]}))

    assert connect(endpoint.origin + path, kind="text").predict(pairs).tolist() == [[5], [9]]


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [
        ({"name": "pixels", "shape": [-1, 3, 224, 224]}, "Only tables and raw texts"),
        ({"name": "input_ids", "shape": [-1, -1]}, "token ids"),
    ],
)
def test_inputs_that_cannot_be_sent_are_named(endpoint, tensor, cause):
    endpoint.metadata = {"inputs": [tensor]}

    with pytest.raises(InputError, match=cause):
        connect(endpoint.url)


def test_probabilities_are_preferred_to_labels_which_name_the_classes(endpoint):
    def model(frame):
        scores = lender()(frame)
        return {"label": np.array(["no", "yes"])[scores.argmax(axis=1)], "probabilities": scores}

    endpoint.model = model

    output = connect(endpoint.url).probe(INPUTS)

    assert np.array_equal(output.values, EXPECTED)
    assert output.labels == tuple(model(ROWS)["label"])


@pytest.mark.parametrize("names", [["p_no", "p_yes"], ["no_probability", "yes_probability"]])
def test_records_with_a_probability_for_each_class_are_joined(endpoint, names):
    endpoint.model = lambda frame: pd.DataFrame(lender()(frame), columns=names)

    output = connect(f"{endpoint.origin}/invocations").probe(INPUTS)

    assert np.array_equal(output.values, EXPECTED)
    assert output.classes == ("no", "yes")


def test_one_of_several_outputs_is_picked_by_name(endpoint):
    endpoint.model = lambda frame: {
        name: frame[name].to_numpy(float) for name in ("income", "debt")
    }

    with pytest.raises(SeveralTargetsError, match="'income', 'debt'"):
        connect(endpoint.url).probe(INPUTS)
    assert np.array_equal(connect(endpoint.url, output_name="debt").predict(INPUTS), ROWS[["debt"]])


def identity(endpoint, seed, earlier=()):
    backend = connect(endpoint.url)
    backend.recall(earlier)
    backend.predict(columns(applicants(50, seed)))
    return backend.identity


def test_the_identity_follows_the_model_and_not_the_traffic(endpoint):
    first = identity(endpoint, seed=1)
    assert identity(endpoint, seed=2) == first

    endpoint.model = lambda frame: lender()(frame) * 1.001  # other hardware
    assert identity(endpoint, 1).sha256 != first.sha256
    assert identity(endpoint, 1, [first.fingerprint]) == first

    endpoint.model = lender(promo=1.8)
    assert identity(endpoint, 1, [first.fingerprint]).sha256 != first.sha256

    endpoint.model, endpoint.version = lender(), "2"
    assert identity(endpoint, 1, [first.fingerprint]).sha256 != first.sha256
