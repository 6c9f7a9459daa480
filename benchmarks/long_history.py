"""Times the commands and the dashboard on a store of 365 nightly audits of the demo's lender.

Run as `python -m benchmarks.long_history`.
"""

import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable
from datetime import timedelta
from importlib.resources import files
from itertools import islice
from pathlib import Path
from time import perf_counter

from xdl_evidently.publisher import project_id
from xdl_flows.demo import lender
from xdl_flows.scheduling.servers import child_server, free_port
from xdl_monitor import load_settings, run_audit
from xdl_monitor.results import Window
from xdl_monitor.store import open_store

AUDITS = 365


def fill_store(file: Path) -> None:
    """Store copies of one real audit that has four findings, dated a day apart."""
    text = files("xdl_flows.demo").joinpath("audit.toml").read_text()
    # The demo has one finding. Forbidding three of its features makes three more.
    file.write_text(text.replace('forbidden = ["sex"', 'forbidden = ["income", "debt_*", "loan_*"'))
    *_, week = islice(lender.write_weeks(file.parent), lender.SCREENING_STOPS)
    until = lender.week_ends(week)
    result = run_audit(file, until=until)
    (file.parent / ".xdl/xdl.db").unlink()
    with open_store(load_settings(file)) as store:
        for night in range(1, AUDITS + 1):
            end = until - timedelta(days=AUDITS - night)
            window = Window(since=end - timedelta(days=7), until=end)
            store.add([result.model_copy(update={"id": f"{night:012}", "window": window})])


def print_time(label: str, work: Callable[..., object], *arguments: object) -> None:
    started = perf_counter()
    work(*arguments)
    print(f"| {label} | {perf_counter() - started:.1f} |", flush=True)


def xdl(*arguments: str) -> None:
    command = [sys.executable, "-m", "xdl_flows", *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def open_dashboard(file: Path) -> None:
    with child_server("dashboard", free_port(0), str(file.parent / ".xdl/evidently")) as address:
        project = project_id(load_settings(file).name)
        urllib.request.urlopen(f"{address}/api/projects/{project}/snapshots").close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "audit.toml")
        fill_store(file)
        for out in (Path(folder, f"report.{suffix}") for suffix in ("pdf", "html", "json")):
            label = f"`xdl report` on all of them, as {out.suffix}"
            print_time(label, xdl, "report", str(file), "--out", str(out))
            print(f"| Its size, in MB | {out.stat().st_size / 1e6:.1f} |")
        for command in ("verify", "findings", "history", "history --json", "publish"):
            print_time(f"`xdl {command}`", xdl, *command.split(), str(file))
        print_time("Starting the dashboard", open_dashboard, file)


if __name__ == "__main__":
    main()
