import gc
import os
import shutil
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from xdl_flows.garbage_collection import tune_garbage_collector
from xdl_monitor import entry_points  # also turns telemetry off before any test imports a library

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the tests import lasts until the end, so the garbage collector need never walk it."""
    tune_garbage_collector()
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    """Start with `xdl serve`, whose tests take turns and mostly wait, so that others overlap."""
    items.sort(key=lambda item: item.path.name != "test_serve.py")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """In fast tests, a load tries only two rows alone: a pipeline takes milliseconds for each."""
    with pytest.MonkeyPatch.context() as patch:
        if not {"slow", "soak", "all_trials"} & {mark.name for mark in item.iter_markers()}:
            patch.setattr("xdl_monitor.models.consistency._ROWS_TRIED_ALONE", 2)
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI, only a test that needs a GPU may skip."""
    report = yield
    if report.skipped and os.environ.get("XDL_TEST_NO_SKIPS") and "gpu" not in item.keywords:
        report.outcome = "failed"
        report.longrepr = f"XDL_TEST_NO_SKIPS is set, but: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def isolated_prefect_home(tmp_path_factory):
    """No test may reach the developer's own Prefect server."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PREFECT_API_URL", "PREFECT_API_KEY", "PREFECT_PROFILES_PATH"):
            patch.delenv(name, raising=False)
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        yield


@pytest.fixture(scope="session", autouse=True)
def isolated_cache(tmp_path_factory):
    """No test may read or fill the developer's own cache of exports."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def public_data():
    if "XDL_TEST_DATA" not in os.environ:
        pytest.skip("set XDL_TEST_DATA to the public data; docs/development.md says where it is")
    return Path(os.environ["XDL_TEST_DATA"])


@pytest.fixture
def page():
    """A page in a real browser, which records its `errors` and its `requests_seen`."""
    chromium = os.environ.get("XDL_TEST_BROWSER") or shutil.which("chromium")
    if not chromium:
        pytest.skip("install chromium, or set XDL_TEST_BROWSER to a Chrome binary")
    from playwright.sync_api import expect, sync_playwright

    # Only a failing test waits this long, so the limit can allow for a very busy machine.
    timeout_ms = 180_000
    expect.set_options(timeout=timeout_ms)
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        page = browser.new_page(viewport={"width": 1400, "height": 2400})
        page.set_default_timeout(timeout_ms)
        page.errors, page.requests_seen = [], []
        page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", lambda request: page.requests_seen.append(request.url))
        yield page
        browser.close()


@pytest.fixture(scope="session")
def postgres():
    """The URL of a throw-away PostgreSQL server."""
    from tests.support.postgres import throw_away_server

    with throw_away_server() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    """The URL of an empty store, of each kind in turn."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/.xdl/xdl.db"
    from tests.support.postgres import new_database

    return new_database(request.getfixturevalue("postgres"))


@pytest.fixture(scope="session")
def prepare_prefect_home(tmp_path_factory):
    """A function that puts a ready database in a folder, which saves a server most of its start."""
    from tests.support.prefect_homes import prepare_home

    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    return partial(prepare_home, template=shared / "prefect-template")


@pytest.fixture
def quick_temporary_server(prepare_prefect_home):
    prepare_prefect_home(Path(os.environ["PREFECT_HOME"]))


@pytest.fixture(scope="session")
def prefect_api(tmp_path_factory, prepare_prefect_home):
    """The API URL of a Prefect server that the tests share."""
    from xdl_flows.scheduling.servers import child_server, free_port

    home = prepare_prefect_home(tmp_path_factory.mktemp("server"))
    environment = {"PREFECT_HOME": str(home), "PREFECT_UI_ENABLED": "false"}
    with child_server("prefect", free_port(0), environment=environment) as address:
        yield f"{address}/api"


@pytest.fixture
def webhook():
    from tests.support.services import Webhook

    with Webhook() as hook:
        yield hook


@pytest.fixture(scope="session")
def s3():
    """The variables that lead fsspec to a local S3 server, and to nowhere else."""
    from tests.support.services import s3_server

    with s3_server() as variables:
        yield variables


@pytest.fixture
def install(tmp_path, monkeypatch):
    """A function that installs a module as pip would, with one entry point."""

    def install_module(source, group, name, attribute):
        (tmp_path / f"{name}_package.py").write_text(source)
        (info := tmp_path / f"{name}_package-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}_package\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[{group}]\n{name} = {name}_package:{attribute}\n")
        monkeypatch.syspath_prepend(tmp_path)
        entry_points.declared.cache_clear()

    yield install_module
    entry_points.declared.cache_clear()


@pytest.fixture
def project(tmp_path):
    from tests.support.project import Project

    return Project(tmp_path)


@pytest.fixture(scope="session")
def awkward_result():
    """A result with findings, whose names would be markup anywhere that failed to escape them."""
    from tests.support.project import awkward_result

    return awkward_result()
