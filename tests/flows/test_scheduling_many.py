"""`serve` and `deploy` on many files, some of them faulty. No server is started."""

from pathlib import Path
from unittest import mock

import pytest

from tests.support.fleet import add_model, set_up
from tests.support.project import xdl
from xdl_flows.scheduling import deployments, serve


@pytest.fixture
def folder(tmp_path):
    add_model(set_up(tmp_path), "sound")
    add_model(tmp_path, "modelless", "absent")
    add_model(tmp_path, "misspelt", more="sede = 1")
    add_model(tmp_path, "option", more="checks.shortcut.nonsense = 1")
    twin = add_model(tmp_path, "twin", more='store.url = "sqlite:///other.db"')
    twin.rename(twin.with_name("twin2.toml"))
    add_model(tmp_path, "twin")
    return tmp_path


def test_serve_leaves_out_faulty_files_and_alerts_their_channels(folder, webhook):
    policy = folder / "policy.toml"
    policy.write_text(f'alerts.urls = ["{webhook.url}"]\n{policy.read_text()}')
    add_model(folder, "storeless", more='store.url = "sqlite:///../traffic.parquet"')

    with mock.patch.object(serve, "serve") as started:
        run = xdl("serve", folder)

    assert [Path(file).stem for file in started.call_args.args[0]] == ["modelless", "sound"]
    assert "modelless: There is no model at" in run.err
    left_out = ["misspelt", "option", "storeless", "twin", "twin2"]
    assert ", ".join(f"{folder}/models/{name}.toml" for name in left_out) in run.err
    assert [event for event, _ in webhook.news()] == ["failed"] * len(left_out)


def test_serve_does_not_start_if_no_file_is_left(folder):
    with mock.patch.object(serve, "serve") as started:
        run = xdl("serve", folder / "models/misspelt.toml", folder / "models/option.toml")

    assert (run.status, started.called) == (2, False)


def test_deploy_registers_the_sound_files_and_fails(folder):
    with (
        mock.patch("xdl_flows.prefect_api.prefect_is_configured", return_value=True),
        mock.patch.object(deployments, "_work_pool", return_value=("here", "process")),
        mock.patch.object(deployments, "deployment_of") as registered,
    ):
        run = xdl("deploy", folder)

    assert [call.args[1].name for call in registered.call_args_list] == ["modelless", "sound"]
    assert (run.status, "Not deployed: " in run.err) == (2, True)
