"""Runs many models for a simulated week under `xdl serve`, and counts the alerts.

Run as `python -m benchmarks.fleet`. Seven nightly windows are overdue when the server starts. The
models share a policy and a store, and one column is in the wrong unit for a day in some of them.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.printing import print_table
from xdl_flows.demo import lender
from xdl_flows.scheduling.catch_up import begin_schedule
from xdl_monitor import load_settings
from xdl_monitor.config import Settings, channels_of
from xdl_monitor.seeds import stream
from xdl_monitor.store import Store, open_store

NIGHTS, BROKEN_NIGHT = 7, 4
ROWS_PER_NIGHT, REFERENCE_ROWS, EXPLAINED_ROWS = 500, 2000, 5
_SECONDS_BETWEEN_LOOKS = 1
_MEGABYTE = 1e6

_POLICY = """\
[model]
path = "model.onnx"
classes = ["defaults", "repays"]
[traffic]
id = "application_id"
time = "received_at"
window = "1d"
[reference]
source = "validation.parquet"
[checks]
only = ["inputs"]
[explain]
rows = {explained}
samples = 500
[anchors]
rows = 0
[store]
url = "sqlite:///.xdl/xdl.db"
[dashboard]
enabled = false
[schedule]
cron = "0 {hour} * * *"
[alerts]
urls = ["{webhook}"]
[metrics]
folder = "metrics"
"""


@dataclass
class Usage:
    """What a process and all its descendants have used, in bytes and CPU seconds."""

    peak_memory: int = 0
    cpu_seconds: float = 0.0

    def sample(self, root: psutil.Process) -> None:
        memory, cpu_seconds = 0, 0.0
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                info = process.memory_full_info()
                memory += getattr(info, "pss", info.rss)  # PSS counts a shared page once
                cpu_seconds += sum(process.cpu_times()[:4])  # with the children that have ended
        self.peak_memory = max(self.peak_memory, memory)
        self.cpu_seconds = max(self.cpu_seconds, cpu_seconds)


@contextmanager
def webhook(titles: list[str]) -> Iterator[str]:
    """Yield the URL of a channel on loopback, which notes each message's title."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            titles.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["title"])
            self.send_response_only(HTTPStatus.OK)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"json://127.0.0.1:{server.server_port}"
        server.shutdown()


def write_fleet(folder: Path, models: int, broken: int, url: str) -> list[Path]:
    """Write the policy, and each model's audit file and log. Return the audit files."""
    rng, day = stream(0, "fleet"), timedelta(days=1)
    start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - NIGHTS * day
    (folder / "model.onnx").write_bytes(lender.train(lender.applications(0, 5000, rng)))
    lender.applications(0, REFERENCE_ROWS, rng).to_parquet(folder / "validation.parquet")
    policy = _POLICY.format(explained=EXPLAINED_ROWS, hour=start.hour, webhook=url)
    (folder / "policy.toml").write_text(policy)
    files = [folder / f"model-{number:02}.toml" for number in range(models)]
    for number, file in enumerate(files):
        log = lender.applications(0, NIGHTS * ROWS_PER_NIGHT, rng)
        log["received_at"] = pd.date_range(start, periods=len(log), freq=day / ROWS_PER_NIGHT)
        if number < broken:
            log.loc[log.index // ROWS_PER_NIGHT == BROKEN_NIGHT - 1, "income"] *= 100
        log.to_parquet(source := file.with_suffix(".parquet"))
        file.write_text(
            f'extends = "policy.toml"\nname = "{file.stem}"\ntraffic.source = "{source.name}"\n'
        )
        begin_schedule(load_settings(file), start)
    return files


def is_finished(store: Store, settings: Settings) -> bool:
    """Return whether a model has audited its week, and sent its alerts."""
    own, (channel,) = store.named(settings.name), channels_of(settings)
    owed = own.schedule.owed()
    if any(window.has_failed for window in owed):
        raise SystemExit(f"An audit of {settings.name} failed.")
    return not owed and len(own.history()) == NIGHTS and not own.outbox.alerts_for(channel)


def serve_week(files: list[Path], jobs: int) -> Usage:
    """Run `xdl serve` until every model has finished."""
    command = [sys.executable, "-m", "xdl_flows", "serve", *map(str, files), f"--jobs={jobs}"]
    own_server = {"PREFECT_API_URL": "", "PREFECT_HOME": str(files[0].parent / "prefect")}
    fleet, usage = list(map(load_settings, files)), Usage()
    with (
        open_store(fleet[0]) as store,
        subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | own_server) as server,
    ):
        try:
            while fleet:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
                if server.poll() is not None:
                    raise SystemExit("xdl serve stopped.")
                usage.sample(psutil.Process(server.pid))
                while fleet and is_finished(store, fleet[0]):
                    fleet.pop(0)
        finally:
            server.terminate()
    return usage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=30)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    broken, titles = min(options.models, max(2, options.models // 3)), list[str]()
    with tempfile.TemporaryDirectory() as folder, webhook(titles) as url:
        files = write_fleet(Path(folder), options.models, broken, url)
        started = time.perf_counter()
        usage = serve_week(files, options.jobs)
        seconds = time.perf_counter() - started
    print(
        f"Each audit runs the inputs check on {ROWS_PER_NIGHT} rows, against {REFERENCE_ROWS} in "
        f"the reference, and explains {EXPLAINED_ROWS}. The dashboard is off."
    )
    figures: dict[str, object] = {
        "Models": options.models,
        "Audits": options.models * NIGHTS,
        "Jobs": options.jobs,
        "Seconds": seconds,
        "CPU seconds": usage.cpu_seconds,
        "Peak memory, MB": usage.peak_memory / _MEGABYTE,
        "Models that broke": broken,
        "Alerts": len(titles),
    }
    print_table("A week under `xdl serve`", [figures])
    print("", *titles, sep="\n")


if __name__ == "__main__":
    main()
