"""The networks that are trained in NumPy are the ones that ONNX Runtime then runs."""

import numpy as np
import pytest

from xdl_monitor.explainers.xgem.gradients import forward
from xdl_monitor.explainers.xgem.networks import Layer, Network

WIDTH, OUTPUTS, ROWS = 2 * 4 * 8, 3, 5


@pytest.fixture
def layers():
    rng = np.random.default_rng(0)

    def arrays(*shapes):
        return tuple(rng.normal(0, 0.3, shape) for shape in shapes)

    return [
        Layer("Reshape", shape=(2, 4, 8)),
        Layer("Conv", arrays((3, 2, 4, 4), 3)),
        Layer("Relu"),
        Layer("ConvTranspose", arrays((3, 2, 4, 4), 2)),
        Layer("Reshape", shape=(-1,)),
        Layer("Gemm", arrays((WIDTH, OUTPUTS), OUTPUTS)),
    ]


def test_the_output_is_that_of_the_saved_graph(layers):
    values = np.random.default_rng(1).normal(size=(WIDTH, ROWS))
    single = [Layer(x.operator, tuple(a.astype("f4") for a in x.arrays), x.shape) for x in layers]

    saved = Network.of(single, WIDTH, OUTPUTS)(values.T)

    assert pytest.approx(saved, abs=1e-4) == forward(layers, values)[0].T


def test_gradients_match_finite_differences(layers):
    rng = np.random.default_rng(1)
    values, weights = rng.normal(size=(WIDTH, ROWS)), rng.normal(size=(OUTPUTS, ROWS))

    def loss():
        return (weights * forward(layers, values)[0]).sum()

    by_value, by_parameter = forward(layers, values)[1](weights)

    parameters = [array for layer in layers for array in layer.arrays]
    for array, gradient in zip([values, *parameters], [by_value, *by_parameter], strict=True):
        before, nudge = loss(), 1e-7 * rng.normal(size=array.shape)
        array += nudge
        assert loss() - before == pytest.approx((gradient * nudge).sum(), rel=1e-3)
