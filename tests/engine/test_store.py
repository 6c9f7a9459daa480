import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy.exc import IntegrityError

from xdl_monitor import InputError, Settings
from xdl_monitor.store import open_store, stored_audits
from xdl_monitor.store.database import VERSION_TABLE, connect, store_url
from xdl_monitor.store.tables import Table


@pytest.fixture
def settings(tmp_path, awkward_result):
    return Settings(name=awkward_result.name).located_in(tmp_path)


def add(settings, result):
    with open_store(settings) as store:
        return store.add(result, ["report"])


def sql(settings, statement):
    with closing(sqlite3.connect(settings.folder / ".xdl/xdl.db")) as database, database:
        return database.execute(statement).fetchall()


def test_a_result_comes_back_whole_and_can_be_queried(settings, awkward_result):
    add(settings, awkward_result)

    with open_store(settings) as store:
        assert store.get(awkward_result.id) == awkward_result
    assert set(sql(settings, "SELECT kind, subject FROM findings")) == {
        (finding.kind, finding.subject) for finding in awkward_result.findings
    }
    assert sql(settings, "SELECT value FROM measures WHERE name = 'directional'") == [
        (awkward_result.checks[-1].measures[0].value,)
    ]


def test_the_migrations_build_the_tables_that_the_code_declares(settings):
    with connect(store_url(settings)).connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, Table.metadata) == []


def test_a_failure_midway_stores_nothing(settings, awkward_result):
    clashing = awkward_result.model_copy(update={"findings": awkward_result.findings[:1] * 2})

    with pytest.raises(IntegrityError):
        add(settings, clashing)

    for table in Table.metadata.tables:
        assert sql(settings, f"SELECT * FROM {table}") == []


def test_a_repeat_adds_nothing_and_a_change_adds_a_revision(settings, awkward_result):
    changed = awkward_result.model_copy(update={"id": "changed"})

    revisions = [add(settings, r).revision for r in (awkward_result, changed, awkward_result)]

    assert revisions == [1, 2, 1]
    assert [audit.id for audit in stored_audits(settings)] == ["changed", awkward_result.id]


def test_erasing_the_traffic_leaves_the_record(settings, awkward_result):
    add(settings, awkward_result)
    assert "Apparent sex" not in sql(settings, "SELECT result FROM audits")[0][0]

    sql(settings, "DELETE FROM blobs")

    with open_store(settings) as store:
        result = store.get(awkward_result.id)
    assert {block.kind for block in result.checks[-1].evidence} == {"withheld"}
    assert result.findings == awkward_result.findings


def test_writers_that_start_together_on_a_new_store_are_all_stored(settings, awkward_result):
    results = [awkward_result.model_copy(update={"id": str(number)}) for number in range(6)]

    with ThreadPoolExecutor(6) as pool:
        stored = list(pool.map(lambda result: add(settings, result), results))

    assert sorted(result.revision for result in stored) == [1, 2, 3, 4, 5, 6]


def test_a_store_from_a_newer_version_is_refused_untouched(settings, awkward_result):
    add(settings, awkward_result)
    sql(settings, f"UPDATE {VERSION_TABLE} SET version_num = 'later'")
    before = (settings.folder / ".xdl/xdl.db").read_bytes()

    with pytest.raises(InputError, match="newer xdl-monitor"):
        stored_audits(settings)

    assert (settings.folder / ".xdl/xdl.db").read_bytes() == before
