"""`xdl serve`: its schedule, who can use its servers, and what a kill leaves. All on loopback."""

import os
import re
import signal
import stat
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
import requests
from filelock import FileLock
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.support.prefect_api import schedule_run
from tests.support.services import TIMEOUT_SECONDS, XDL, eventually, responds, running
from xdl_evidently.publisher import project_id
from xdl_flows.scheduling.catch_up import begin_schedule
from xdl_flows.scheduling.servers import free_port
from xdl_monitor.config import load_settings
from xdl_monitor.store import open_store

pytestmark = pytest.mark.slow
FOREIGN_HEADERS = [
    {"Origin": "https://elsewhere.example"},
    {"Origin": "http://127.0.0.1:1"},
    {"Origin": "null"},
    {"Host": "elsewhere.example"},
    {"Host": "localhost.elsewhere.example", "Origin": "http://localhost.elsewhere.example"},
    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
    {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
]


@pytest.fixture
def project(project):
    project.edit("enabled = false", "")
    project.add('[checks]\nonly = ["shortcut"]\n[anchors]\nrows = 0')
    return project


@pytest.fixture
def quick_server(project, prepare_prefect_home):
    """A test without this covers the first start of `xdl serve`."""
    prepare_prefect_home(project.folder / ".xdl/prefect")


@contextmanager
def serving(project):
    """Run `xdl serve` for the length of the block, which starts once it is ready."""
    log, port = project.folder / "serve.log", free_port(0)
    command = [*XDL, "serve", project.file, "--port", port, "--jobs", 1]
    # A shell's background job ignores SIGINT, and the command would inherit that from pytest.
    heed_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with (
        # Two that run at once would race for Prefect's usual port. Workers share this folder.
        FileLock(project.folder.parents[1] / "serve.lock"),
        log.open("w") as out,
        running(command, stdout=out, stderr=out, preexec_fn=heed_sigint) as process,
    ):
        eventually(lambda: process.poll() is not None or "Ctrl-C" in log.read_text())
        assert process.poll() is None, log.read_text()
        yield SimpleNamespace(
            process=process,
            log=log,
            prefect=re.search(r"Prefect is at (\S+)", log.read_text())[1],
            dashboard=f"http://127.0.0.1:{port}",
            password_file=project.folder / ".xdl/prefect/password",
        )


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def descendants_named(process, argument):
    """Return the descendants of a process that have this argument on their command line."""
    matches = []
    for child in descendants(process):
        with suppress(psutil.NoSuchProcess):
            matches += [child] if argument in child.cmdline() else []
    return matches


def wait_for_audits(served, count):
    """Wait until the log has the line that a scheduled run prints for each of `count` audits."""

    def are_done():
        log = served.log.read_text()
        assert served.process.poll() is None, log
        return log.count("UTC: 1 critical finding") >= count

    eventually(are_done)


def survivors(processes):
    alive = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            alive += [process] if process.status() != psutil.STATUS_ZOMBIE else []
    return alive


def assert_other_sites_are_refused(url):
    for headers in FOREIGN_HEADERS:
        assert requests.get(url, headers=headers).status_code == 403, headers
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert requests.post(url, headers=link, data={"a": "form"}).status_code == 403
    assert requests.get(url, headers=link).ok
    assert requests.get(url, headers={"Host": "localhost:9", "Origin": "http://localhost:9"}).ok


def assert_prefect_is_private(prefect, password):
    flows, auth = f"{prefect}/api/flows/filter", tuple(password.split(":"))
    assert_other_sites_are_refused(f"{prefect}/api/health")
    assert requests.post(flows).status_code == 401
    assert requests.post(flows, auth=("xdl", "guess")).status_code == 401
    assert requests.post(flows, auth=auth, headers=FOREIGN_HEADERS[0]).status_code == 403
    assert requests.post(flows, auth=auth).ok

    def reply(token, origin=prefect):
        events = f"{prefect.replace('http', 'ws')}/api/events/in"
        with connect(events, origin=origin, subprotocols=["prefect"]) as socket:
            socket.send(f'{{"type": "auth", "token": "{token}"}}')
            return socket.recv()

    assert "auth_success" in reply(password)
    with pytest.raises(InvalidStatus, match="403"):
        reply(password, origin="https://elsewhere.example")
    with suppress(ConnectionClosed):
        assert "auth_success" not in reply("guess")


@pytest.mark.usefixtures("quick_server")
def test_a_schedule_fires_twice_publishes_and_stops_cleanly(project, webhook):
    # A row a second, so that each window of the next half hour holds 1,800.
    started = datetime.now(UTC)
    times = pd.date_range(started - timedelta(minutes=31), periods=4032, freq="s")
    project.save(project.traffic.assign(received_at=times))
    project.edit('label = "outcome"', 'label = "outcome"\nwindow = "30m"')
    project.add(f'[schedule]\ncron = "* * * * *"\n[alerts]\nurls = ["{webhook.url}"]')

    with serving(project) as served:
        ready = datetime.now(UTC)
        wait_for_audits(served, 2)
        audits = project.history()[::-1][:2]
        snapshots = f"{served.dashboard}/api/projects/{project_id('loans')}/snapshots"

        def are_published():
            shown = requests.get(snapshots).json() if responds(snapshots) else []
            published_ids = {snapshot["metadata"]["audit"] for snapshot in shown}
            return {audit["id"] for audit in audits} <= published_ids

        eventually(are_published)
        served.process.send_signal(signal.SIGINT)
        assert served.process.wait(TIMEOUT_SECONDS) == 0

    ends = [datetime.fromisoformat(audit["window"]["until"]) for audit in audits]
    assert started < ends[0] <= ready + timedelta(minutes=1)
    assert (ends[0].second, ends[1] - ends[0]) == (0, timedelta(minutes=1))
    assert [audit["rows_sampled"] for audit in audits] == [1800, 1800]
    assert webhook.news() == [("opened", "promo")]
    assert not responds(snapshots)
    assert not responds(f"{served.prefect}/api/health")


def restart_prefect_and_audit(served, password):
    """Kill the Prefect server, and wait until its replacement has run an audit."""
    (server,) = descendants_named(served.process, "prefect")
    server.kill()
    eventually(lambda: not survivors([server]) and responds(f"{served.prefect}/api/health"))
    auth = tuple(password.split(":"))
    schedule_run(f"{served.prefect}/api", "loans", "2026-03-08T00:00:00Z", auth)
    wait_for_audits(served, 1)


def test_the_servers_answer_only_their_owner_and_one_that_dies_is_started_again(project, page):
    project.add_distant_schedule()
    assert project.audit().status == 0

    with serving(project) as served:
        password = served.password_file.read_text().strip()
        assert stat.S_IMODE(served.password_file.stat().st_mode) == 0o600
        assert_prefect_is_private(served.prefect, password)
        assert password not in repr([child.cmdline() for child in descendants(served.process)])

        projects = f"{served.dashboard}/api/projects"
        assert_other_sites_are_refused(projects)
        assert requests.post(projects, json={"name": "planted"}).status_code == 403
        assert requests.delete(f"{projects}/{project_id('loans')}").status_code == 403

        page.goto(f"{served.dashboard}/projects/{project_id('loans')}")
        page.get_by_text("Do outcomes follow promo?").wait_for()
        assert page.errors == []
        page.goto(served.prefect)
        page.locator("input[type=password]").fill(password)
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Deployments").click()
        page.get_by_role("link", name="loans").wait_for()
        page.close()

        restart_prefect_and_audit(served, password)
        started = descendants(served.process)

    assert (served.process.returncode, survivors(started)) == (0, [])
    assert password not in served.log.read_text()


@pytest.mark.usefixtures("quick_server")
def test_a_kill_leaves_no_process_and_the_next_start_makes_up_the_window(project):
    # The last of these yearly ticks was missed.
    tick = (datetime.now(UTC) - timedelta(days=2)).replace(second=0, microsecond=0)
    project.add(f'[schedule]\ncron = "{tick.minute} {tick.hour} {tick.day} {tick.month} *"')
    times = project.traffic.received_at
    project.save(project.traffic.assign(received_at=times + (tick - times.max())))
    begin_schedule(settings := load_settings(project.file), tick - timedelta(days=1))
    # Opening this pipe blocks, which holds the audit for as long as we like. With {version} in its
    # path, the model is not opened at start-up.
    project.edit('path = "model.onnx"', 'path = "{version}.onnx"\nversion = "model"')
    model = (project.folder / "model.onnx").rename(project.folder / "kept.onnx")
    os.mkfifo(project.folder / "model.onnx")

    def is_auditing():
        with open_store(settings) as store:
            return any(window.attempts for window in store.schedule.owed())

    with serving(project) as served:
        eventually(is_auditing)
        started = descendants(served.process)
        assert descendants_named(served.process, "prefect.engine")
        served.process.kill()
        eventually(lambda: not survivors(started))

    model.replace(project.folder / "model.onnx")
    with serving(project):
        (audit,) = eventually(project.history)
    assert (audit["status"], datetime.fromisoformat(audit["window"]["until"])) == ("complete", tick)


@pytest.mark.usefixtures("quick_temporary_server")
def test_the_temporary_server_of_one_audit_is_private_and_ends_with_it(project):
    # The audit waits on a pipe. With a version in its path, the model is not opened at start-up.
    project.edit('path = "model.onnx"', 'path = "{version}.onnx"\nversion = "model"')
    (project.folder / "model.onnx").unlink()
    os.mkfifo(project.folder / "model.onnx")

    with running([*XDL, "audit", project.file, "--prefect"]) as audit:
        (server,) = eventually(lambda: descendants_named(audit, "temporary-prefect"))
        prefect = f"http://127.0.0.1:{server.cmdline()[-2]}"
        eventually(lambda: responds(f"{prefect}/api/health"))
        assert_prefect_is_private(prefect, server.environ()["PREFECT_SERVER_API_AUTH_STRING"])
        audit.kill()
        eventually(lambda: not survivors([server]))
