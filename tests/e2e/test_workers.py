"""Audits on a Prefect work pool and on Dask workers, with real servers on loopback."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack

import fsspec
import pytest

from tests.support.postgres import PASSWORD, new_database
from tests.support.prefect_api import list_events, list_records, post, schedule_run
from tests.support.project import xdl
from tests.support.services import TIMEOUT_SECONDS, XDL, eventually, run_command, running
from xdl_flows.scheduling.servers import free_port

pytestmark = pytest.mark.slow


def upload(project, s3):
    """Copy the project to the bucket `pool`, with its traffic in `logs/`, and return the client."""
    bucket = fsspec.filesystem(
        "s3", endpoint_url=s3["AWS_ENDPOINT_URL"], key="dummy", secret="dummy"
    )
    bucket.mkdir("pool")
    settings = project.file.read_text().replace("traffic.parquet", "logs/*.parquet")
    bucket.pipe("pool/audit.toml", settings.encode())
    bucket.put(str(project.folder / "model.onnx"), "pool/model.onnx")
    bucket.put(str(project.folder / "traffic.parquet"), "pool/logs/traffic.parquet")
    return bucket


def create_process_pool(api, name):
    from prefect.workers.process import ProcessWorker

    template = ProcessWorker.get_default_base_job_template()
    post(f"{api}/work_pools/", {"name": name, "type": "process", "base_job_template": template})


def test_a_process_pool_audits_from_s3_and_shows_no_password(
    project, prefect_api, s3, postgres, webhook
):
    project.add_distant_schedule()
    project.add(f'[store]\nurl = "{new_database(postgres)}"')
    project.add(f'[alerts]\nurls = ["json://team:{PASSWORD}@{webhook.address}/team"]')
    bucket = upload(project, s3)
    create_process_pool(prefect_api, "here")
    environment = {"PREFECT_API_URL": prefect_api, "PREFECT_LOGGING_LEVEL": "DEBUG"}
    variables = [f"--job-variable=env.{name}={value}" for name, value in s3.items()]

    deploy = [*XDL, "deploy", "s3://pool/audit.toml", "--pool", "here", *variables]
    deployed = run_command(deploy, environment | s3)
    assert deployed.returncode == 0, deployed.stderr
    # Prefect queues the schedule's next tick on the pool. The run below saves waiting for it.
    in_pool = {"work_pools": {"name": {"any_": ["here"]}}}
    assert eventually(lambda: list_records(prefect_api, "flow_runs", **in_pool))[0][
        "auto_scheduled"
    ]
    run_id = schedule_run(prefect_api, "loans", "2026-03-08T00:00:00Z")
    start_worker = [sys.executable, "-m", "prefect", "worker", "start", "--pool", "here"]
    worker = run_command([*start_worker, "--run-once"], environment)

    (flow_run,) = list_records(prefect_api, "flow_runs", flow_runs={"id": {"any_": [run_id]}})
    assert flow_run["state_type"] == "COMPLETED", worker.stdout + worker.stderr
    (audit,) = project.history()
    assert (audit["status"], audit["rows_sampled"]) == ("complete", 2016)
    assert webhook.news() == [("opened", "promo")]
    (report,) = bucket.glob(f"pool/.xdl/reports/*{audit['id']}.html", refresh=True)
    assert f"Report: s3://{report}" in webhook.messages()[0]["message"]

    # Errors are the likeliest place for a password to show.
    webhook.is_down = True
    project.mend_model()
    audit_next_week = [*XDL, "audit", project.file, "--until", "2026-03-15", "--json"]
    undelivered = run_command(audit_next_week, environment)
    assert "was not delivered" in undelivered.stderr
    project.edit(PASSWORD, f"{PASSWORD}-wrong")
    refused = run_command(audit_next_week, environment | {"XDL_DEBUG": "1"})
    assert (refused.returncode, "Cannot open the store" in refused.stderr) == (2, True)
    kinds = "flow_runs", "task_runs", "deployments", "artifacts", "logs"
    in_prefect = [*(list_records(prefect_api, kind) for kind in kinds), list_events(prefect_api)]
    outputs = [deployed, worker, undelivered, refused, webhook.posts, bucket.cat(report)]
    assert PASSWORD not in repr([in_prefect, outputs])


def test_a_pool_whose_jobs_share_no_disk_is_refused_an_sqlite_store(
    project, prefect_api, monkeypatch
):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    post(f"{prefect_api}/work_pools/", {"name": "pods", "type": "kubernetes"})
    monkeypatch.setenv("PREFECT_API_URL", prefect_api)

    with temporary_settings({PREFECT_API_URL: prefect_api}):
        run = xdl("deploy", project.file, "--pool", "pods", "--image", "xdl")

    assert (run.status, "its own SQLite store" in run.err) == (2, True)


# A Dask worker that logs each load of a model, and dies in a check if it finds `kill-a-worker`.
WORKER = """
import logging, os, sys
from xdl_flows.garbage_collection import tune_garbage_collector
tune_garbage_collector()
from distributed.cli.dask_worker import main
from xdl_monitor.checks.shortcut import Shortcut

log = logging.getLogger("xdl_monitor.models")
log.setLevel(logging.INFO)
log.addHandler(logging.FileHandler(f"worker-{os.getpid()}.log"))
whole_check = Shortcut.run

def fatal_once(check, context):
    if os.path.exists("kill-a-worker"):
        os.remove("kill-a-worker")
        os.kill(os.getpid(), 9)
    return whole_check(check, context)

Shortcut.run = fatal_once
main()
"""


def wait_for_workers(address, count):
    from distributed import Client

    with Client(address, timeout=TIMEOUT_SECONDS, set_as_default=False) as client:
        client.wait_for_workers(count, TIMEOUT_SECONDS)


@pytest.mark.usefixtures("quick_temporary_server")
def test_dask_workers_give_the_result_of_one_process_even_if_one_is_killed(project, prefect_api):
    project.traffic["sex"] = project.traffic.debt > 0
    project.save(project.traffic)
    project.add('[policy]\nprotected = ["sex"]\nforbidden = ["promo"]')
    project.add("[checks.confounding]\ngenerators = 3\nexemplars = 100")
    alone = project.audit("--json").json
    assert any(check["name"] == "confounding" and check["measures"] for check in alone["checks"])
    varying = {"cost": None, "inputs": None}  # a repeat also watches the findings that are open
    address = f"tcp://127.0.0.1:{free_port(0)}"
    project.add(f'[workers]\nscheduler = "{address}"')
    quiet = {"cwd": project.folder, "stderr": subprocess.DEVNULL}
    local = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler = [sys.executable, "-m", "dask", "scheduler", "--host", address, *local]
    worker = [sys.executable, "-c", WORKER, address, "--nthreads=1", "--no-nanny", *local]

    def audit_on_workers(environment):
        audit = run_command([*XDL, "audit", project.file, "--json"], environment)
        assert audit.returncode == 0, audit.stderr
        return json.loads(audit.stdout) | varying

    with running(scheduler, **quiet), ExitStack() as stack:
        workers = [
            stack.enter_context(running([*worker, "--host=127.0.0.1"], **quiet)) for _ in "ab"
        ]
        wait_for_workers(address, 2)
        # Without an API, the workers need the password of the temporary server.
        assert audit_on_workers({}) == alone | varying

        (project.folder / "kill-a-worker").touch()
        assert audit_on_workers({"PREFECT_API_URL": prefect_api}) == alone | varying
        assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}
        for worker in workers:
            worker.kill()  # one that has served a temporary Prefect server is slow to exit
    assert len(project.history()) == 1
    # Dask decides which worker gets which step, but no worker loads the model twice.
    logs = [(project.folder / f"worker-{worker.pid}.log").read_text() for worker in workers]
    assert max(log.count("Loading the model") for log in logs) == 1
