"""Runs `xdl audit` in forked processes, for test_crashes.py.

The imports are done once, before forking. That saves seconds for each audit, and makes the kills
and the overlaps fall within the audits themselves.
"""

import os
import random
import shutil
import signal
import sys
import time
from pathlib import Path

import onnxruntime  # noqa: F401

import xdl_alerts  # noqa: F401
import xdl_flows.runner
import xdl_flows.terminal.console  # noqa: F401
from xdl_flows import cli


def start_audit(file, until):
    """Return the id of a child process that audits the window that ends at `until`."""
    sys.argv = ["xdl", "audit", str(file), "--until", until, "--no-prefect"]
    if child := os.fork():
        return child
    try:
        cli.main()
    except SystemExit as stop:
        os._exit(stop.code)


def exit_status(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def audit_at_once(file, count):
    """Audit `count` different windows at the same time."""
    children = [start_audit(file, f"2026-03-{8 + day:02}") for day in range(count)]
    assert list(map(exit_status, children)) == [0] * count


def kill_and_rerun(file, count):
    """Kill `count` audits at random moments, rerun each, and print the number of windows."""
    import xdl_evidently.publisher  # noqa: F401

    def start_window(minute):
        # The two models take turns, so each audit has an alert to lose.
        shutil.copy(file.with_name(f"{minute % 2}.onnx"), file.with_name("model.onnx"))
        return start_audit(file, f"2026-03-12T00:{minute:02}")

    rng, kills, minute = random.Random(0), 0, 0
    started = time.monotonic()
    assert exit_status(start_window(minute)) == 0
    seconds = time.monotonic() - started
    while kills < count:
        minute += 1
        child = start_window(minute)
        time.sleep(rng.uniform(0, seconds))
        os.kill(child, signal.SIGKILL)
        kills += exit_status(child) == -signal.SIGKILL
        assert exit_status(start_window(minute)) == 0
    print(minute + 1, file=sys.stderr)


if __name__ == "__main__":
    scenario = {"audit_at_once": audit_at_once, "kill_and_rerun": kill_and_rerun}[sys.argv[1]]
    scenario(Path(sys.argv[2]), int(sys.argv[3]))
