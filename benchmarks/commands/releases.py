"""Runs a module under this checkout or under the first release, and measures the process."""

import compileall
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Self

FIRST_RELEASE = "7f64ba8"
_ROOT = Path(__file__).parents[2]
_SOURCES = (".", "flows", "plugins", "dashboards")
# The child reports its own peak memory, since `getrusage` would count the parent's too.
_LAUNCHER = """
import atexit, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read(), flush=True))
del sys.argv[0]
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
"""


@dataclass(frozen=True)
class Timing:
    """What a process took. `lines` has each line of its output, with the second when it came."""

    seconds: float
    megabytes: float
    lines: list[tuple[float, str]]

    def until(self, start: str) -> float:
        """Return the seconds before the first line that starts with this text."""
        return next(second for second, line in self.lines if line.startswith(start))


@dataclass(frozen=True)
class Release:
    """A tree of xdl-monitor's source. All releases run on this environment's libraries."""

    root: Path

    @classmethod
    def current(cls) -> Self:
        """Return this checkout, compiled as the other release is."""
        for package in ("xdl_monitor", *_SOURCES[1:]):
            compileall.compile_dir(_ROOT / package, quiet=1)
        return cls(_ROOT)

    @classmethod
    def first(cls, folder: Path) -> Self:
        root = folder / FIRST_RELEASE
        root.mkdir(exist_ok=True)
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=_ROOT)
        subprocess.run(["tar", "-x", "-C", root], input=archive, check=True)
        compileall.compile_dir(root, quiet=1)
        return cls(root)

    def xdl(self, *arguments: object, status: int = 0) -> Timing:
        return self.run("xdl_flows", *arguments, status=status)

    def run(self, module: str, *arguments: object, status: int = 0) -> Timing:
        """Run a module of the release or of this folder, which must exit with `status`."""
        path = [*(self.root / source for source in _SOURCES), Path(__file__).parent]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
        command = [sys.executable, "-u", "-P", "-c", _LAUNCHER, module, *map(str, arguments)]
        # An empty folder, so that no run finds Prefect's settings or another run's database.
        with TemporaryDirectory() as home:
            environment["PREFECT_HOME"], started = home, perf_counter()
            with subprocess.Popen(
                command, cwd=home, env=environment, stdout=PIPE, stderr=STDOUT, text=True
            ) as process:
                lines = [(perf_counter() - started, line) for line in process.stdout or ()]
            seconds, output = perf_counter() - started, "".join(line for _, line in lines)
        if process.returncode != status:
            raise RuntimeError(f"{module} {arguments} exited with {process.returncode}:\n{output}")
        return Timing(seconds, int(re.findall(r"VmHWM:\s*(\d+)", output)[-1]) / 1000, lines)
