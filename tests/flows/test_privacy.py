"""No cell of a log leaks: marked strings are planted in logs, and sought wherever audits write."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.support.canaries import (
    CANARY,
    END,
    ROWS,
    CanaryProject,
    clean_log,
    find_canary,
    planted_log,
    train_model,
)
from tests.support.models import counting, reviews, two_classes
from tests.support.prefect_api import list_events, list_records
from tests.support.project import xdl
from tests.support.services import XDL, eventually, run_command
from xdl_monitor import assess
from xdl_monitor.checks.leak import Leak
from xdl_monitor.results.redaction import without_rows


def log_with_marked_column(column):
    return lambda: clean_log().assign(**{column: lambda log: log.household})


def save_in_sqlite(log, path):
    with closing(sqlite3.connect(path)) as database:
        log.to_sql("log", database, index=False)


def log_writer(log=planted_log, *, before="", after="", **options):
    def write(path):
        as_json = path.suffix == ".jsonl"
        rows = log().to_json(orient="records", lines=True) if as_json else None
        path.write_text(before + (rows or log().to_csv(index=False, **options)) + after)

    return write


# A function that writes each damaged log, by the log's file name.
DAMAGED = {
    "headless.csv": log_writer(header=False),
    "headless.tsv": log_writer(clean_log, header=False, sep="\t"),
    "renamed.csv": log_writer(lambda: clean_log().rename(columns={"income": f"income{CANARY}"})),
    "no_label.csv": log_writer(lambda: clean_log().rename(columns={"outcome": f"outcome{CANARY}"})),
    "twice.csv": log_writer(
        lambda: clean_log().assign(**{"Sex": "m", "SEX": "f"}).drop(columns="sex")
    ),
    "numbers.csv": log_writer(log_with_marked_column("income")),
    "times.csv": log_writer(log_with_marked_column("at")),
    "labels.csv": log_writer(log_with_marked_column("outcome")),
    "answers.csv": log_writer(log_with_marked_column("served")),
    "versions.csv": log_writer(log_with_marked_column("release")),
    "groups.csv": log_writer(log_with_marked_column("sex")),
    "cities.csv": log_writer(log_with_marked_column("city")),
    "open_quote.csv": log_writer(after=f'"{CANARY},1\n2,3\n4,5\n'),
    "cut_short.csv": log_writer(after=f"{CANARY},2"),
    "ragged.csv": log_writer(before=f"{CANARY} title\n", after=f"{CANARY},1\n" * 3),
    "garbage.jsonl": log_writer(after=f'{CANARY}\n["{CANARY}"]\n'),
    "cut_short.jsonl": log_writer(after=f'{{"email": "{CANARY}'),
    "array.json": lambda path: path.write_text(f'[{{"{CANARY}": {CANARY}}}]'),
    "nested.parquet": lambda path: clean_log().assign(income=[{CANARY: 1}] * ROWS).to_parquet(path),
    "not.parquet": log_writer(),
    f"user={CANARY}/cut_short.csv": log_writer(after=f"{CANARY},2"),
    f"user={CANARY}/notes.xlsx": log_writer(),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train_model(tmp_path_factory.mktemp("model") / "model.onnx")


@pytest.fixture
def home(tmp_path, model, webhook, caplog):
    return CanaryProject(tmp_path, model, webhook, caplog)


QUICK = (
    '[dashboard]\nenabled = false\n[store]\nredact = true\n[checks]\nonly = ["replay", "disparity"]'
)


def test_the_undamaged_log_is_audited(home):
    log_writer(clean_log)(home.logs / "log.csv")
    home.configure(home.logs, more=QUICK)

    assert json.loads(home.run_on_schedule())["rows"]["sampled"] == ROWS
    assert home.leaks() == {}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_log_is_reported_without_its_cells(home, name):
    path = home.logs / name
    path.parent.mkdir(exist_ok=True)
    DAMAGED[name](path)
    if path.parent != home.logs:
        log_writer()(home.logs / "whole.csv")
    home.configure(home.logs, more=QUICK)

    home.run_on_schedule()

    assert home.webhook.posts
    assert home.leaks() == {}


@pytest.mark.parametrize("section", ["labels", "reference"])
def test_a_headless_file_of_outcomes_or_reference_rows_is_reported_without_its_cells(home, section):
    log_writer()(home.logs / "log.csv")
    log_writer(header=False)(home.logs / "other.csv")
    home.configure(
        home.logs / "log.csv", more=f'{QUICK}\n[{section}]\nsource = "{home.logs}/other.csv"'
    )

    assert CANARY in home.run_on_schedule()
    assert home.webhook.news() == [("failed", None)]
    assert home.leaks() == {}


def test_a_database_error_that_quotes_a_cell_is_reported_without_it(home):
    save_in_sqlite(clean_log(), home.logs / "log.db")
    query = "query = \"SELECT * FROM log WHERE json_extract('{}', email) IS NULL\""
    home.configure(f"sqlite:///{home.logs}/log.db", query, QUICK)

    assert CANARY in home.run_on_schedule()
    assert home.webhook.news() == [("failed", None)]
    assert home.leaks() == {}


@pytest.fixture
def failing_check(monkeypatch):
    monkeypatch.setattr(Leak, "run", lambda self, context: float(context.traffic.sample.ids[0]))


@pytest.mark.usefixtures("failing_check")
@pytest.mark.parametrize("redact", [True, False])
@pytest.mark.slow
def test_a_whole_audit_leaves_no_cell_once_redacted_or_erased(home, redact):
    planted_log().astype(str).to_parquet(home.logs / "log.parquet")
    reference = f'[reference]\nsource = "{home.logs}/log.parquet"'
    home.configure(home.logs, more=f"{reference}\n[store]\nredact = {str(redact).lower()}")

    assert f"could not convert string to float: '{CANARY}" in home.run_on_schedule()

    assert {event for event, _ in home.webhook.news()} >= {"opened", "failed"}
    assert list(home.folder.glob(".xdl/evidently/*/snapshots/*.json"))
    if not redact:
        # Only the store and the audit's page, which can be erased, may hold cells.
        assert {str(place).split("/")[-2] for place in home.leaks()} == {".xdl", "reports"}
        assert xdl("erase", home.file).status == 0
    for suffix in ("html", "json"):
        assert xdl("report", home.file, "--out", home.folder / f"report.{suffix}").status == 0
    assert home.leaks() == {}


def test_no_exemplars_row_outlives_erasure(home):
    log = clean_log().assign(note="no note")
    pd.concat([log, log.assign(email=log.email + "2", household=log.household + "2")]).to_parquet(
        home.logs / "log.parquet"
    )
    home.configure(home.logs, more='[dashboard]\nenabled = false\n[checks]\nonly = ["confounding"]')

    assert "real rows and their exemplars" in home.run_on_schedule()

    assert xdl("erase", home.file).status == 0
    assert home.leaks() == {}


def media_results(folder):
    rng, names = np.random.default_rng(0), [f"{CANARY}{number}" for number in range(60)]
    texts = [f"{text} {name}" for text, name in zip(reviews(60, rng), names, strict=True)]
    for name in names[1:]:  # the first is missing, and the second is no image
        Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype="u1")).save(
            folder / f"{name}.png"
        )
    (folder / f"{names[1]}.png").write_text(CANARY)
    logs = {
        "text": (counting(good=3, **{names[0]: 2}), {"text": texts}),
        "image": (
            lambda images: two_classes(images[:, :4, :4].mean(axis=(1, 2, 3)) / 255),
            {"path": [str(folder / f"{name}.png") for name in names]},
        ),
    }
    for kind, (model, columns) in logs.items():
        settings = {"traffic": {"kind": kind, "id": "id"}, "budget": {"queries": 30_000}}
        settings |= {"explain": {"rows": 20, "samples": 100}, "anchors": {"rows": 2}}
        yield assess(model, pd.DataFrame(columns).assign(id=names), settings)


def test_the_record_of_texts_or_images_holds_no_word_path_or_id_of_a_row(tmp_path):
    for result in media_results(tmp_path):
        assert CANARY in result.canonical_json()
        assert find_canary(without_rows(result).canonical_json().encode()) is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["headless.csv", "garbage.jsonl"])
def test_prefect_is_told_no_cell_and_the_terminal_is(home, prefect_api, name):
    DAMAGED[name](home.logs / name)
    home.configure(home.logs, more=QUICK)

    command = [*XDL, "audit", home.file, "--until", END.isoformat()]
    run = run_command(command, {"PREFECT_API_URL": prefect_api})

    assert CANARY in run.stdout + run.stderr
    flow_runs = list_records(prefect_api, "flow_runs")
    (run_id,) = (flow["id"] for flow in flow_runs if str(home.file) in flow["parameters"].values())
    eventually(lambda: list_records(prefect_api, "logs", logs={"flow_run_id": {"any_": [run_id]}}))
    for kind in ("flow_runs", "task_runs", "logs", "artifacts"):
        assert find_canary(json.dumps(list_records(prefect_api, kind)).encode()) is None, kind
    assert find_canary(json.dumps(list_events(prefect_api)).encode()) is None
