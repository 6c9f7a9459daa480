"""Runs `xdl audit FILE --json`, and prints its seconds inside ONNX Runtime to standard error."""

import sys

from benchmarks.speed.ours import runtime_timer
from xdl_flows import cli

if __name__ == "__main__":
    sys.argv = ["xdl", "audit", sys.argv[1], "--json"]
    with runtime_timer() as seconds:
        try:
            cli.main()
        finally:
            print(sum(seconds), file=sys.stderr)
