"""A database samples its rows itself, and gives what the same rows in Parquet give."""

import re
import uuid
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sql

from tests.support.logs import read, spec_of
from tests.support.postgres import new_database
from xdl_monitor import InputError
from xdl_monitor.results import Window
from xdl_monitor.traffic import scan
from xdl_monitor.traffic.label_join import LabelJoin
from xdl_monitor.traffic.pushdown import Selection
from xdl_monitor.traffic.reservoir import RowFinder
from xdl_monitor.traffic.sampling import draw_sample
from xdl_monitor.traffic.silence import judge_silence
from xdl_monitor.traffic.source import TimeRange
from xdl_monitor.traffic.sources.registry import open_source
from xdl_monitor.traffic.sources.sql.dialects import FUNCTIONS, column_named
from xdl_monitor.traffic.sources.sql.ids import IdColumn
from xdl_monitor.traffic.sources.sql.periods import SqlPeriod
from xdl_monitor.traffic.sources.sql.postgres import PostgresReader
from xdl_monitor.traffic.sources.sql.queries import Outcomes, Queries
from xdl_monitor.traffic.sources.sql.warehouse import WarehouseReader
from xdl_monitor.traffic.stratified import StratifiedSampler
from xdl_monitor.traffic.versions import versions_in, versions_of_rows

ROWS, SAMPLE = 1500, 60
N = np.arange(ROWS)
AT = pd.Series(pd.date_range("2026-10-20", periods=ROWS, freq="7min", tz="UTC"))
UNTIL = datetime(2026, 10, 26, tzinfo=UTC)
LOG = pd.DataFrame({"id": N, "at": AT, "x": N / 4})
KEYS = {"id": "id", "time": "at", "window": "5d", "sample": SAMPLE}
POSTGRES_TYPES = {
    "int64": "bigint",
    "double": "float8",
    "timestamp[us]": "timestamp",
    "timestamp[us, tz=UTC]": "timestamptz",
    "date32[day]": "date",
    "extension<arrow.uuid>": "uuid",
}


class Database:
    """Keeps each table in a database and in a Parquet file, and counts the rows that it sends."""

    def __init__(self, url, folder):
        self.url, self.folder, self.rows_sent = url, folder, 0

    def save(self, frame, name="t"):
        rows = pa.table({column: pa.array(frame[column], from_pandas=True) for column in frame})
        pq.write_table(rows, self.folder / f"{name}.parquet")
        if self.url.startswith("duckdb"):
            with closing(duckdb.connect(self.folder / "logs.duckdb")) as connection:
                connection.from_arrow(rows).query("r", f"CREATE OR REPLACE TABLE {name} AS FROM r")
            return
        types = (f'"{f.name}" {POSTGRES_TYPES.get(str(f.type), "text")}' for f in rows.schema)
        with psycopg.connect(self.url) as connection:
            connection.execute(f"DROP TABLE IF EXISTS {name}")
            connection.execute(f"CREATE TABLE {name} ({', '.join(types)})")
            with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in rows.to_pylist():
                    copy.write_row(list(row.values()))

    def both(self, name="t", **keys):
        """The specs of a table and of its file."""
        keys = KEYS | keys
        return spec_of(self.url, table=name, **keys), spec_of(
            self.folder / f"{name}.parquet", **keys
        )


@pytest.fixture(scope="module")
def postgres_url(postgres):
    return new_database(postgres)


@pytest.fixture(params=["postgresql", "duckdb"])
def database(request, tmp_path, monkeypatch):
    is_duckdb = request.param == "duckdb"
    url = f"duckdb:///{tmp_path}/logs.duckdb" if is_duckdb else None
    database = Database(url or request.getfixturevalue("postgres_url"), tmp_path)
    reader = WarehouseReader if is_duckdb else PostgresReader
    run = reader.run

    def counting(*arguments):
        for records in run(*arguments):
            database.rows_sent += len(records)
            yield records

    monkeypatch.setattr(reader, "run", counting)
    return database


def draw(spec, until=UNTIL, sampler=None, source=None):
    return draw_sample(source or open_source(spec), {"x": "number"}, spec, until, sampler)


def facts(sample):
    counts = sample.rows.model_dump(exclude={"rejections", "outside_window"})
    optional = (sample.labels, sample.weights, sample.times)
    return {
        "ids": sample.ids,
        "sha256": sample.sha256(),
        "cells": [column and list(map(str, column.cells())) for column in optional],
        "window": sample.window,
        "counts": counts,
        "rejections": [(rejection.reason, rejection.count) for rejection in sample.rows.rejections],
        "warnings": sample.warnings,
    }


def by_outcome(spec, *, has_classes=True):
    def match(label):
        known = {"no": 0.0, "yes": 1.0}.get(label.lower(), np.nan)
        return known if has_classes else float(label if label not in ("", "-1") else "nan")

    return StratifiedSampler(spec, match, has_classes=has_classes)


@pytest.mark.parametrize(
    "ids",
    [
        N - 700,
        N - 700.0,
        [(" é {}\t", "{}.0", "v{}.0", "\u3000{}'%")[n % 4].format(n) for n in N],
        [uuid.UUID(int=int(n) * 3**60) for n in N],
    ],
    ids=["integers", "floats", "text", "uuids"],
)
def test_ids_of_each_type_select_the_rows_that_they_do_in_parquet(database, ids):
    database.save(LOG.assign(id=ids))
    table, file = database.both()

    assert facts(draw(table)) == facts(draw(file))
    assert database.rows_sent < 2 * SAMPLE


@pytest.mark.parametrize(
    ("times", "zone"),
    [
        (AT.dt.tz_convert("Europe/Berlin").dt.tz_localize(None), "Europe/Berlin"),
        (AT.dt.date, "America/New_York"),
        (AT.map(pd.Timestamp.timestamp).astype(int) * np.where(N % 2, 1, 1000), "UTC"),
    ],
    ids=["local", "dates", "epochs"],
)
def test_times_of_each_type_give_the_same_window_and_silence(database, times, zone):
    database.save(LOG.assign(at=times))
    table, file = database.both(timezone=zone, window="4d")
    until = datetime(2026, 10, 25, 1, 30, tzinfo=UTC)  # in the hour that Berlin repeats
    quiet = Window(since=UNTIL + timedelta(days=3), until=UNTIL + timedelta(days=4))

    def silence(spec):
        return judge_silence(lambda: open_source(spec), spec, quiet, None, quiet.until)

    assert facts(draw(table, until)) == facts(draw(file, until))
    assert database.rows_sent < 2 * SAMPLE
    assert silence(table) == silence(file)


def test_copies_blanks_and_versions_are_counted_and_merged_alike(database, monkeypatch):
    monkeypatch.setattr(scan, "MAX_IDS_COUNTED", 100)  # so that the copies are estimated
    versions = np.select([N == 700, N % 50 == 1, N < 500, N % 2 > 0], ["typo", " ", "1", "2 "], "2")
    log = LOG.assign(id=LOG.id.astype(str).where(N % 40 > 0), v=versions, y=None)
    log.loc[600:604, "at"] = None
    database.save(pd.concat([log.assign(x=log.x.where(N % 8 > 0)), log[::4].assign(y="yes")]))
    table, file = (
        replace(spec, model_version="2") for spec in database.both(version="v", label="y")
    )

    sample, expected = facts(draw(table)), facts(draw(file))

    assert database.rows_sent < 2 * SAMPLE
    assert len(expected["rejections"]) == 5
    # Only the order of the rows could tell whether those without a time are the window's.
    assert sample["counts"].pop("lost_share") >= expected["counts"].pop("lost_share")
    assert sample == expected
    table, file = database.both(version="v")
    found = [versions_in(open_source(spec), spec, UNTIL) for spec in (table, file)]
    assert found[0] == found[1]
    assert versions_of_rows(open_source(table), table, ["3"]) == {"3": "1"}
    assert database.rows_sent < 3 * SAMPLE


def test_blank_ids_stop_the_audit_only_if_many_are_the_newest(database):
    database.save(LOG.assign(id=LOG.id.astype(str).where((N < 1200) & (N % 10 > 0))))
    table, file = database.both()
    earlier = AT[1205].to_pydatetime()

    assert facts(draw(table, earlier)) == facts(draw(file, earlier))
    assert database.rows_sent < 2 * SAMPLE
    with pytest.raises(InputError, match="newest rows have no value"):
        draw(table)


@pytest.mark.parametrize(
    ("database", "has_classes"),
    [("postgresql", True), ("duckdb", True), ("postgresql", False)],
    indirect=["database"],
)
def test_late_labels_are_joined_and_sampled_by_outcome_in_the_database(database, has_classes):
    words = np.select([N % 31 == 0, N % 62 == 1, N % 5 == 0], ["yes", "YES", "pending"], "no")
    labels = pd.DataFrame({"id": N.astype(str), "y": words if has_classes else N % 3 * N - 1})
    corrected = labels[::7].assign(y="yes" if has_classes else 5)
    database.save(pd.concat([LOG, LOG[::9]]))
    late = pd.concat([labels[N % 11 > 0], corrected, labels[::2].assign(y=None)])
    database.save(late.rename(columns={"id": "request"}), "late")

    def samples(spec, late):
        source = LabelJoin(open_source(spec), open_source(late), "id", "y", "request")
        samplers = None, by_outcome(spec, has_classes=has_classes)
        return [facts(draw(spec, sampler=sampler, source=source)) for sampler in samplers]

    (table, file), (late_table, late_file) = database.both(label="y"), database.both("late")
    expected = samples(file, late_file)

    assert samples(table, late_table) == expected
    assert database.rows_sent < (3 * SAMPLE if has_classes else 3 * SAMPLE + 200)
    assert samples(table, late_file) == expected


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_what_the_database_cannot_promise_is_streamed_with_the_same_result(
    database, monkeypatch, caplog
):
    database.save(LOG.assign(share=N / 10))
    known = FUNCTIONS["postgresql"]
    for column, key in (("share", known.key), ("id", "7"), ("id", "no_such({1})")):
        monkeypatch.setitem(FUNCTIONS, "postgresql", replace(known, key=key))
        table, file = database.both(id=column)
        caplog.clear()

        assert facts(draw(table)) == facts(draw(file))
        assert "whole window" in caplog.text


@pytest.mark.parametrize("database", ["duckdb"], indirect=True)
def test_a_fetch_that_is_refused_is_streamed(database, monkeypatch, caplog):
    database.save(pd.concat([LOG, LOG[::9]]))
    database.save(pd.DataFrame({"id": N, "y": N % 2}), "late")
    monkeypatch.setitem(FUNCTIONS, "duckdb", replace(FUNCTIONS["duckdb"], position="no_such()"))

    table, file = (
        draw(spec, source=LabelJoin(open_source(spec), open_source(late), "id", "y"))
        for spec, late in zip(database.both(label="y"), database.both("late"), strict=True)
    )

    assert facts(table) == facts(file)
    assert "whole window" in caplog.text


@pytest.mark.parametrize("database", ["duckdb"], indirect=True)
def test_minutes_that_are_counted_in_another_zone_are_not_trusted(database, monkeypatch):
    database.save(LOG)
    shifted = replace(FUNCTIONS["duckdb"], minute="floor(epoch({0}) / 60) - 300")
    monkeypatch.setitem(FUNCTIONS, "duckdb", shifted)
    spec, _ = database.both()
    quiet = Window(since=UNTIL + timedelta(days=3), until=UNTIL + timedelta(days=4))

    newest, _ = judge_silence(lambda: open_source(spec), spec, quiet, None, quiet.until)

    assert newest == AT.max()


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_every_pass_of_an_audit_together_sends_under_twice_the_sample(database):
    with psycopg.connect(database.url) as connection:
        connection.execute("""
            CREATE TABLE big AS SELECT n AS id, n AS x, 'v1' AS v,
                timestamptz '2026-10-20' + n * interval '10 s' AS at,
                CASE WHEN n % 20 = 0 THEN 'yes' ELSE 'no' END AS y
            FROM generate_series(1, 12000) AS n""")
    spec, _ = database.both("big", version="v", label="y", sample=3000)
    source = open_source(spec)

    versions_in(source, spec, None)
    sample = draw(spec, None, source=source)
    labelled = draw(spec, sample.window.until, by_outcome(spec), source)

    assert (len(sample), len(labelled), sample.rows.in_window) == (3000, 3000, 12000)
    assert database.rows_sent <= 2 * 3000
    database.rows_sent = 0
    assert draw(spec, sample.window.until, RowFinder(sample.ids)).sha256() == sample.sha256()
    assert draw(spec.undated(), None, RowFinder(["17"])).ids == ("17",)
    assert database.rows_sent <= 3000 + 30


def test_names_and_values_stay_text(database):
    name, version = "a%s :b {0}'; --", "1'); DROP TABLE t; -- %(x)s"
    database.save(LOG.rename(columns={"id": name}).assign(v=np.where(N % 2, version, "2")))
    specs = (replace(spec, model_version=version) for spec in database.both(id=name, version="v"))

    table, file = map(facts, map(draw, specs))

    assert table == file
    assert database.rows_sent < 2 * SAMPLE


def test_duckdb_is_opened_read_only(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        read(f"duckdb:///{tmp_path}/new.duckdb", table="t")
    assert not (tmp_path / "new.duckdb").exists()


@pytest.mark.parametrize(
    ("url", "named"),
    [
        ("snowflake://account/logs", "snowflake-sqlalchemy"),
        ("mysql+mariadbconnector://127.0.0.1/logs", "needs the driver mariadb"),
        ("nosuch://logs", "SQLAlchemy dialect"),
    ],
)
def test_a_missing_dialect_or_driver_is_named(url, named):
    with pytest.raises(InputError, match=named):
        read(url, table="t")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_query_compiles_with_its_values_bound(name):
    is_bundled = name in ("postgresql", "mysql", "mssql", "oracle")
    dialect = sql.dialects.registry.load(name)() if is_bundled else None
    spec, period = spec_of(**KEYS), TimeRange("at", UNTIL - timedelta(days=1), UNTIL)
    ids = IdColumn(column_named("id"), "", FUNCTIONS[name])
    times = SqlPeriod(None, spec, period, column_named("at"), UNTIL)
    late = Outcomes(sql.table("late"), ids, column_named("y"), is_float=False)
    queries = Queries(FUNCTIONS[name], sql.table("t"), ids, times, column_named("v"), None, late)
    rows = Selection(spec, period, frozenset(["secret"]), {"secret": 0}, cutoffs={0: 9})

    for query in (
        queries.tally(9),
        queries.labels(rows, 9),
        queries.smallest(rows, {0: 9}, 9),
        queries.fetch(replace(rows, with_copies=True, skipped_keys=[1]), [ids.column], True),
    ):
        text = str(query.compile(dialect=dialect))
        assert not re.search(r"secret|[{}]|CASE WHEN (0|false) THEN", text)
    assert "md5" in text.lower()
    assert "GROUP BY" in str(queries.runs_of_minutes(times).compile(dialect=dialect))
