import numpy as np
import pandas as pd
import pytest

from tests.support.checks import run_check
from tests.support.models import assess_with, linear_model, logistic
from xdl_monitor import InputError
from xdl_monitor.checks.confounding import Confounding
from xdl_monitor.checks.confounding.value_band import ABOVE, BELOW, ValueBand

FEATURES = ["merit", "luck", "proxy"]
SETTINGS = {"policy": {"protected": ["sex"]}, "model_settings": {"output": "value"}}


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(2000, 3)), columns=FEATURES)
    return data.assign(sex=np.where(data.proxy + rng.normal(0, 0.3, 2000) > 0, "man", "woman"))


@pytest.fixture
def identity(tmp_path):
    path = str(linear_model(tmp_path / "identity.onnx", np.eye(3), then="Identity"))
    return {"encoder": path, "decoder": path}


def wage(proxy):
    return lambda rows: 500 + 50 * rows.merit + proxy * rows.proxy


def audit(model, data, options=None, **more):
    return run_check(Confounding, model, data, options, features=FEATURES, **SETTINGS | more)


def test_a_value_that_leans_on_a_proxy_is_flagged_with_the_band_that_was_set(people, identity):
    checks = {"only": ["confounding"], "confounding": identity | {"band": [450, 520]}}

    result = assess_with(wage(100), people, checks=checks, **SETTINGS)

    (finding,) = result.findings
    assert "a value up to 450 into a value over 520" in finding.summary
    assert "make a row more typical of “man”" in finding.summary
    assert result.cost["confounding"].queries > 10_000


def test_a_blind_value_passes_and_the_band_is_stated(people, identity):
    outcome = audit(wage(0), people, identity)

    assert outcome.status == "passed"
    # The model's 45th and 55th percentiles are 500 ∓ 6.
    assert "between a value up to 49" in outcome.reason
    assert "a value over 50" in outcome.reason


@pytest.mark.slow
def test_a_blind_value_is_not_blamed_for_a_group_that_follows_the_outcome(people):
    rng = np.random.default_rng(1)
    y = people.merit + rng.normal(0, 0.3, len(people))
    is_man = y + rng.normal(0, 1, len(people)) > 0
    proxy = is_man + rng.normal(0, 0.4, len(people))
    data = people.assign(y=500 + 50 * y, sex=np.where(is_man, "man", "woman"), proxy=proxy)

    assert audit(wage(0), data, label="y").status == "passed"


@pytest.mark.parametrize("sign", [1, -1], ids=["floor", "ceiling"])
def test_the_band_parts_a_value_that_most_rows_share_from_the_rest(sign):
    values = sign * np.maximum(np.arange(-700, 300), 0.0)

    band = ValueBand.of(values, None)

    shared, others = (BELOW, ABOVE)[::sign]
    assert (band.classify(values) == np.where(values == 0, shared, others)).all()
    assert (band.scores(values).argmax(axis=1) == band.classify(values)).all()


def test_a_band_that_cannot_be_crossed_says_so(people):
    assert "one side of its band" in audit(wage(0), people, {"band": [900, 950]}).reason
    with pytest.raises(InputError, match="band is for a model of values"):
        audit(
            logistic(merit=1), people, {"band": [0, 1]}, model_settings={"output": "probabilities"}
        )
