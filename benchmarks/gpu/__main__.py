"""python -m benchmarks.gpu

Needs no network and no data. Exits with 1 if a check fails. Two checks take nearly all of the
GPU's memory for some seconds, so do not run this beside other work.
"""

import os
import sys
import tempfile
from pathlib import Path

import onnxruntime
import torch

from benchmarks.gpu.checks import run_checks
from benchmarks.gpu.networks import build_all
from benchmarks.gpu.throughput import throughput
from benchmarks.printing import print_table


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("This needs an NVIDIA GPU, and a build of torch that can use it.")
    print(
        f"{torch.cuda.get_device_name()}, {os.cpu_count()} cores, "
        f"ONNX Runtime {onnxruntime.__version__}, torch {torch.__version__}"
    )
    with tempfile.TemporaryDirectory() as folder:
        networks = build_all(Path(folder))
        on_cpu = {network.name: network.short_audit("cpu") for network in networks}
        checks = list(run_checks(networks, on_cpu))
        print_table("checks", checks)
        print_table("throughput", throughput(networks, on_cpu))
    sys.exit(not all(check["Passed"] for check in checks))


if __name__ == "__main__":
    main()
