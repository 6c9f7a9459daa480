"""What keeps a GPU busy. The CPU takes the same path, so only the last tests need a device."""

import threading

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

from tests.support.images import save_images
from tests.support.models import assess_media, assess_with, linear_model
from tests.support.networks import export_network
from xdl_monitor.errors import InputError
from xdl_monitor.models.backends.onnx import session
from xdl_monitor.models.backends.onnx.batching import one_ahead
from xdl_monitor.models.lazy_images import LazyImageBatch

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(400, 3)), columns=["a", "b", "c"])
WEIGHTS = RNG.normal(size=(3, 4))
IMAGES = RNG.integers(0, 256, (6, 16, 16, 3), np.uint8)


def assert_alike(*results):
    first, second = (
        {item.feature: item.importance for item in result.importance} for result in results
    )
    assert first == pytest.approx(second, abs=1e-4)


@pytest.fixture
def network(tmp_path):
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(784, 2)
    example = {"pixels": torch.zeros(2, 3, 16, 16)}
    return torch.nn.Sequential(*layers), export_network(
        torch.nn.Sequential(*layers), example, tmp_path / "n.onnx"
    )


def test_batches_are_halved_until_they_fit_and_stay_so(tmp_path, monkeypatch):
    model, sizes = linear_model(tmp_path / "m.onnx", WEIGHTS), []
    unhindered = assess_with(model, DATA, explain={"rows": 30})
    run = onnxruntime.InferenceSession.run_with_iobinding

    def short_of_memory(runtime, binding):
        run(runtime, binding)
        sizes.append(binding.get_outputs()[0].shape()[0])
        if sizes[-1] > 1500:
            raise RuntimeError("Failed to allocate memory for requested buffer of size 1")

    monkeypatch.setattr(onnxruntime.InferenceSession, "run_with_iobinding", short_of_memory)

    result = assess_with(model, DATA, explain={"rows": 30})

    assert [size for size in sizes if size > 1500] == [4096, 2048]
    assert_alike(result, unhindered)


def test_the_next_batch_is_built_while_this_one_is_in_use():
    built = [threading.Event() for _ in range(3)]

    def batches():
        for at, event in enumerate(built):
            event.set()
            yield at

    ahead = one_ahead(batches())

    assert next(ahead) == 0
    assert built[1].wait(30)
    assert not built[2].is_set()
    assert list(ahead) == [1, 2]


def test_a_collage_takes_each_patch_from_its_source():
    labels, codes = RNG.integers(0, 3, (2, 16, 16), np.uint8), np.array([1, 0, 1])
    sources = np.array([[0, 5], [2, 2], [4, 1]])
    is_kept = np.array([[1, 0, 0], [0, 1, 0], [0, 1, 1]], bool)

    composed = LazyImageBatch(IMAGES, codes, labels, sources, is_kept).cells()

    for image, code, (own, other), kept in zip(composed, codes, sources, is_kept, strict=True):
        assert (image == np.where(kept[labels[code]][..., None], IMAGES[own], IMAGES[other])).all()


def test_bound_tensors_give_the_explanations_that_plain_pixels_give(tmp_path, network):
    module, path = network
    paths = save_images(IMAGES, tmp_path / "images")

    def function(images):
        pixels = torch.from_numpy(images).permute(0, 3, 1, 2) / 255
        return module(pixels).softmax(dim=1).detach().numpy()

    bound, plain = (
        assess_media("image", model, paths, explain={"rows": 3}) for model in (path, function)
    )

    assert_alike(bound, plain)


@pytest.fixture
def broken_gpu(monkeypatch):
    """The driver reports a device, and the runtime that is meant for it fails at its first run."""

    def without_cudnn(*arguments):
        raise RuntimeError("cuDNN is unavailable")

    def cuda_runtime(graph, settings):
        runtime = session._cpu_runtime(graph, settings)
        runtime.io_binding = without_cudnn
        return runtime

    monkeypatch.setattr(session, "_has_cuda_device", lambda: True)
    monkeypatch.setattr(session, "_cuda_runtime", cuda_runtime)


def on_device(device, model):
    return assess_with(model, DATA, model_settings={"device": device}, explain={"rows": 10})


def test_a_gpu_that_fails_at_the_first_run_gives_way_to_the_cpu_and_says_why(tmp_path, broken_gpu):
    model = linear_model(tmp_path / "m.onnx", WEIGHTS)

    result = on_device("auto", model)

    assert result.model.device == "cpu"
    assert [w for w in result.warnings if "CPU" in w] == [
        "The model ran on the CPU: the GPU failed to run it (cuDNN is unavailable)."
    ]
    assert_alike(result, on_device("cpu", model))
    with pytest.raises(InputError, match=r'is "cuda", but .*cuDNN is unavailable'):
        on_device("cuda", model)


def test_a_session_that_the_gpu_refuses_gives_the_cause(tmp_path, monkeypatch):
    create = onnxruntime.InferenceSession.__init__

    def refusing(runtime, *arguments, providers, **options):
        if providers != ["CPUExecutionProvider"]:
            raise RuntimeError("CUDA driver version is insufficient")
        create(runtime, *arguments, providers=providers, **options)

    monkeypatch.setattr(session, "_has_cuda_device", lambda: True)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime.InferenceSession, "__init__", refusing)

    result = on_device("auto", linear_model(tmp_path / "m.onnx", WEIGHTS))

    assert "driver version is insufficient" in " ".join(result.warnings)


def test_onnxruntime_installed_over_the_gpu_build_is_named_with_its_mend(tmp_path, monkeypatch):
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (info := tmp_path / f"{name}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(session, "_has_cuda_device", lambda: True)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])

    result = on_device("auto", linear_model(tmp_path / "m.onnx", WEIGHTS))

    assert "pip uninstall onnxruntime onnxruntime-gpu" in " ".join(result.warnings)


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["table", "image"])
def test_cuda_gives_the_explanations_that_the_cpu_gives(tmp_path, network, kind):
    if not session._has_cuda_device() or onnxruntime.get_device() != "GPU":
        pytest.skip("there is no CUDA device that ONNX Runtime can use")
    linear, paths = (
        linear_model(tmp_path / "m.onnx", WEIGHTS),
        save_images(IMAGES, tmp_path / "images"),
    )

    cpu, gpu = (
        assess_with(linear, DATA, model_settings=device, explain={"rows": 30})
        if kind == "table"
        else assess_media("image", network[1], paths, model=device, explain={"rows": 3})
        for device in ({"device": "cpu"}, {"device": "auto"})
    )

    assert (cpu.model.device, gpu.model.device) == ("cpu", "cuda")
    assert_alike(gpu, cpu)
