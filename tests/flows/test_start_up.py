"""What a command does before it answers: what it imports, and the order of its work."""

import subprocess
import sys

import pytest

from xdl_flows.cli import auditing
from xdl_flows.delivery import outbox

FOR_AUDITS = {"numpy", "pandas", "scipy", "sklearn", "onnx", "onnxruntime", "fsspec", "alembic"}
FOR_VIEWS = {"matplotlib", "typst", "jinja2", "evidently", "plotly"}
SLOW = {*FOR_AUDITS, *FOR_VIEWS, "prefect", "torch"}


def run_traced(*arguments, folder=None):
    """Return the exit status, and the lines of output among the names of imported modules."""
    command = [sys.executable, "-u", "-X", "importtime", "-m", "xdl_flows", *map(str, arguments)]
    run = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, cwd=folder
    )
    return run.returncode, [line.rpartition("|")[2].strip() for line in run.stdout.splitlines()]


def test_help_loads_nothing_slow():
    status, lines = run_traced("--help")

    assert (status, "typer" in lines) == (0, True)
    assert not {*SLOW, "sqlalchemy"}.intersection(lines)


def test_the_verdict_waits_for_no_view_and_questions_load_no_engine(project):
    (project.folder / "pyproject.toml").write_text('project.dependencies = ["prefect", "fastapi"]')

    status, lines = run_traced("audit", project.file, folder=project.folder)

    verdict = next(number for number, line in enumerate(lines) if line.startswith("loans: "))
    assert (status, "jinja2" in lines[verdict:]) == (0, True)
    assert not FOR_VIEWS.intersection(lines[:verdict])
    assert not {"prefect", "torch", "typst", "matplotlib"}.intersection(lines)
    for question in ("history", "findings", "status"):
        status, lines = run_traced(question, project.file)
        assert (status, any("promo" in line for line in lines)) == (0, True)
        assert not SLOW.intersection(lines)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("audit.toml", lambda text: text.replace(b"label", b"lable"), "lable is not a setting"),
        ("model.onnx", lambda model: model[:-20], "is damaged or cut short"),
        ("model.onnx", lambda _: b"", "is not an ONNX model"),
    ],
)
def test_a_refusal_loads_no_engine(project, name, spoil, message):
    file = project.folder / name
    file.write_bytes(spoil(file.read_bytes()))

    status, lines = run_traced("audit", project.file)

    assert (status, any(message in line for line in lines)) == (2, True)
    assert not {*SLOW, "sqlmodel"}.intersection(lines)


def test_an_audit_that_is_interrupted_after_its_verdict_is_delivered_by_the_next(
    project, webhook, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    project.add(f'[alerts]\nurls = ["{webhook.url}"]')
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "update_view", interrupt)
        run = project.audit()

    assert (run.status, webhook.news()) == (130, [])
    assert run.out.startswith("loans: ")
    assert "The audit is stored." in run.err
    assert project.audit().status == 0
    assert ("opened", "promo") in webhook.news()
    assert len(list(project.folder.glob(".xdl/reports/*.html"))) == len(project.history()) == 1


def test_a_verdict_that_cannot_be_printed_holds_up_no_alert(project, webhook, monkeypatch):
    project.add(f'[alerts]\nurls = ["{webhook.url}"]')
    monkeypatch.setattr(auditing, "show_verdict", lambda *_: sys.exit(1))  # as for a closed pipe

    assert project.audit().status == 1
    assert ("opened", "promo") in webhook.news()


def test_what_needs_torch_is_refused_by_the_name_of_its_extra(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    project.add("[summaries]\ntree_depth = 2")

    run = project.audit()

    assert (run.status, project.history()) == (2, [])
    assert "summaries.tree_depth needs torch." in run.err
    assert 'pip install ".[torch]"' in run.err
