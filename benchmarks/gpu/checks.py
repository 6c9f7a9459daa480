"""Whether the GPU gives the CPU's answers, and what happens when it cannot be used."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import torch
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

from benchmarks.gpu.networks import Network
from benchmarks.printing import Row
from xdl_monitor import AuditResult

# In units of probability. Reports show two or three digits.
_TOLERANCE = 1e-3
_MEGABYTE = 2**20


def run_checks(networks: Sequence[Network], on_cpu: dict[str, AuditResult]) -> Iterator[Row]:
    """Yield a row for each check. `on_cpu` has each network's short audit on the CPU."""
    mlp, cnn, _ = networks
    for network in networks:
        first, second = (network.short_audit("auto") for _ in range(2))
        yield _compared(f"{network.name}: as on the CPU", first, on_cpu[network.name], "cuda")
        yield _compared(f"{network.name}: the same again", second, first, "cuda", tolerance=0)
    forest = _forest(mlp)
    yield _compared("Trees", forest.short_audit("auto"), forest.short_audit("cpu"), "cpu")
    with patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
        yield _compared("GPU hidden", _in_new_process(mlp), on_cpu[mlp.name], "cpu")
    for free, network, device in (100, mlp, "cpu"), (1600, cnn, "cuda"):
        with _leaving_free(free * _MEGABYTE):
            result = _in_new_process(network)
        yield _compared(f"{network.name}: {free:,} MB free", result, on_cpu[network.name], device)


def _compared(
    check: str,
    result: AuditResult,
    expected: AuditResult,
    device: str,
    tolerance: float = _TOLERANCE,
) -> Row:
    got, wanted = _numbers(result), _numbers(expected)
    difference = max(abs(got.get(key, 0) - wanted.get(key, 0)) for key in got | wanted)
    return {
        "Check": check,
        "Passed": result.model.device == device and difference <= tolerance,
        "Ran on": result.model.device,
        "Largest difference": difference,
        "Warning": " ".join(warning for warning in result.warnings if "CPU" in warning),
    }


def _numbers(result: AuditResult) -> dict[tuple[str, str], float]:
    """Return each explained row's score and weights. Conditions of the same name are summed."""
    numbers = {(each.row, ""): each.score for each in result.explanations}
    for explanation in result.explanations:
        for weight in explanation.weights:
            key = explanation.row, weight.condition
            numbers[key] = numbers.get(key, 0) + weight.weight
    return numbers


def _forest(table: Network) -> Network:
    rows = table.traffic.to_numpy()
    forest = RandomForestClassifier(20, random_state=0).fit(rows, (rows[:, 0] > 0).astype(int))
    path = table.path.with_name("forest.onnx")
    path.write_bytes(to_onnx(forest, rows[:1], target_opset=18).SerializeToString())
    return replace(table, path=path)


def _in_new_process(network: Network) -> AuditResult:
    """Audit in a process that has not yet met the GPU."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(network.short_audit, "auto").result()


@contextmanager
def _leaving_free(size: int) -> Iterator[None]:
    """Take all of the GPU's memory but `size` bytes, as another program might."""
    torch.cuda.empty_cache()
    ballast = torch.empty(torch.cuda.mem_get_info()[0] - size, dtype=torch.uint8, device="cuda")
    try:
        yield
    finally:
        del ballast
        torch.cuda.empty_cache()
