import json
import os
import subprocess
import sys
import urllib.request

import pytest

from tests.support.project import free_port, server

# Makes the first read of the model fail as a network file system would.
FLAKY_XDL = """
import pathlib
from xdl_flows import cli

read_bytes, faults = pathlib.Path.read_bytes, [OSError(5, "Input/output error")]

def flaky(path):
    if path.suffix == ".onnx" and faults:
        raise faults.pop()
    return read_bytes(path)

pathlib.Path.read_bytes = flaky
cli.main()
"""


@pytest.fixture(scope="module")
def api():
    port = free_port()
    url = f"http://127.0.0.1:{port}/api"
    command = ["-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui"]
    with server([sys.executable, *command], f"{url}/health"):
        yield url


def listed(api, kind):
    request = urllib.request.Request(
        f"{api}/{kind}/filter", b"{}", {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def audit(api, project, *options):
    command = [sys.executable, "-c", FLAKY_XDL, "audit", project.file, "--json", *options]
    return subprocess.run(
        command, env=os.environ | {"PREFECT_API_URL": api}, capture_output=True, text=True
    )


def test_with_an_api_the_audit_is_a_flow_that_retries_and_leaves_a_summary(api, project):
    run = audit(api, project)

    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    assert result | {"cost": None} == project.audit("--json").json | {"cost": None}
    (artifact,) = listed(api, "artifacts")
    assert artifact["key"] == "xdl-loans"
    assert "promo sways" in artifact["data"]
    tasks = [
        task for task in listed(api, "task_runs") if task["flow_run_id"] == artifact["flow_run_id"]
    ]
    assert {task["name"].split("-")[0]: task["run_count"] for task in tasks} == {
        "sample": 2, "explain": 1, "check": 1, "record": 1, "deliver": 1
    }  # fmt: skip


def test_an_api_in_a_prefect_profile_counts_as_configured(tmp_path):
    script = "from xdl_flows import runner; print(runner.prefect_is_configured())"

    def is_configured():
        environment = os.environ | {"PREFECT_HOME": str(tmp_path / "home")}
        return subprocess.check_output(
            [sys.executable, "-c", script], env=environment, cwd=tmp_path
        )

    assert is_configured() == b"False\n"
    (tmp_path / "home").mkdir()
    profile = 'active = "team"\n[profiles.team]\nPREFECT_API_URL = "http://127.0.0.1:4200/api"'
    (tmp_path / "home/profiles.toml").write_text(profile)
    assert is_configured() == b"True\n"


def test_bad_input_in_a_flow_exits_2_without_a_traceback(api, project):
    run = audit(api, project, "--until", "2020-01-01")

    assert (run.returncode, run.stdout) == (2, "")
    assert "no rows in" in run.stderr
    assert "Traceback" not in run.stderr


def test_no_prefect_overrides_the_api(api, project):
    before = len(listed(api, "flow_runs"))

    run = audit(api, project, "--no-prefect")

    assert run.returncode == 3
    assert "Input/output error" in run.stderr
    assert len(listed(api, "flow_runs")) == before
