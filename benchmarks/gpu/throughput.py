"""Queries a second in an audit on the GPU, beside the CPU and a plain loop."""

from collections.abc import Iterator, Sequence
from functools import partial
from time import perf_counter
from timeit import repeat

import numpy as np
import onnxruntime

from benchmarks.gpu.networks import Network
from benchmarks.printing import Row
from benchmarks.speed.ours import runtime_timer
from xdl_monitor import AuditResult

_PLAIN_BATCHES = {"table": (4096, 32_768), "image": (32, 128, 512), "text": (64, 256, 1024)}


def throughput(networks: Sequence[Network], on_cpu: dict[str, AuditResult]) -> Iterator[Row]:
    """Time a default audit of each network. `on_cpu` has its short audit on the CPU."""
    for network in networks:
        started = perf_counter()
        with runtime_timer() as in_runtime:
            result = network.audit("cuda")
        seconds = perf_counter() - started
        queries = sum(cost.queries for cost in result.cost.values())
        cpu = on_cpu[network.name].cost["explain"]
        yield {
            "Model": network.name,
            "Queries": queries,
            "Seconds": seconds,
            "Inside ONNX Runtime": f"{sum(in_runtime) / seconds:.0%}",
            "A second: whole audit": queries / seconds,
            "Model calls": queries / sum(cost.model_seconds for cost in result.cost.values()),
            "Plain loop": _plain_loop(network),
            "Model calls, CPU": cpu.queries / cpu.model_seconds,
        }


def _plain_loop(network: Network) -> float:
    """Return the rows a second of `session.run` on ready-made arrays, at its best batch size."""
    providers = [("CUDAExecutionProvider", {"use_tf32": 0})]
    session, rates = onnxruntime.InferenceSession(network.path, providers=providers), []
    for size in _PLAIN_BATCHES[network.kind]:
        batch = {name: np.resize(a, (size, *a.shape[1:])) for name, a in network.example.items()}
        rates.append(size / min(repeat(partial(session.run, None, batch), number=1, repeat=5)))
    return max(rates)
