"""`xdl audit` as a flow on a real Prefect server."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.prefect_api import list_events, list_records
from tests.support.services import eventually, run_command

pytestmark = pytest.mark.slow

# Makes the model unreadable to the screening and the first attempt, as a network file system might.
FLAKY_XDL = """
import pathlib
from xdl_flows import cli

read_bytes, faults = pathlib.Path.read_bytes, [OSError(5, "Input/output error")] * 2

def flaky(path):
    if path.suffix == ".onnx" and faults:
        raise faults.pop()
    return read_bytes(path)

pathlib.Path.read_bytes = flaky
cli.main()
"""


def audit(api, project, *options):
    command = [sys.executable, "-c", FLAKY_XDL, "audit", project.file, "--json", *options]
    return run_command(command, {"PREFECT_API_URL": api})


def test_with_an_api_the_audit_is_a_flow_that_retries_and_leaves_a_summary(prefect_api, project):
    project.edit('"loans"', '"flow"')
    run = audit(prefect_api, project)

    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    result["inputs"]["watched"] = ["income", "promo"]  # their findings are open by the next audit
    assert result | {"cost": None} == project.audit("--json").json | {"cost": None}
    (artifact,) = list_records(prefect_api, "artifacts", artifacts={"key": {"any_": ["xdl-flow"]}})
    assert "promo does not predict" in artifact["data"]
    this_run = {"id": {"any_": [artifact["flow_run_id"]]}}
    steps = ["explain", "anchors", "summaries", "impact", *(c["name"] for c in result["checks"])]
    steps.remove("attention")  # it cannot apply to a table, so it is no step
    eventually(
        lambda: (
            {
                t["name"].split("-")[0]: t["run_count"]
                for t in list_records(prefect_api, "task_runs", flow_runs=this_run)
            }
            == dict.fromkeys([*steps, "record", "deliver"], 1) | {"sample": 2}
        )
    )
    about = {"resource": {"id": ["xdl.audit.flow"]}}
    (event,) = eventually(lambda: list_events(prefect_api, filter=about))
    assert (event["event"], event["payload"]["finding"]["subject"]) == ("xdl.alert.opened", "promo")


def test_an_api_in_a_prefect_profile_counts_as_configured(tmp_path):
    script = "from xdl_flows import prefect_api; print(prefect_api.prefect_is_configured())"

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


def test_bad_input_in_a_flow_exits_2_without_a_traceback(prefect_api, project):
    run = audit(prefect_api, project, "--until", "2020-01-01")

    assert (run.returncode, run.stdout) == (2, "")
    assert "no rows in" in run.stderr
    assert str(project.file) in repr(list_records(prefect_api, "flow_runs"))
    assert "Traceback" not in run.stderr


def test_no_prefect_overrides_the_api(prefect_api, project):
    run = audit(prefect_api, project, "--no-prefect")

    assert run.returncode == 3
    assert "Input/output error" in run.stderr
    assert str(project.file) not in repr(list_records(prefect_api, "flow_runs"))
