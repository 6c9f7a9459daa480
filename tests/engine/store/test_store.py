from concurrent.futures import ThreadPoolExecutor
from traceback import format_exception

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from tests.support.stores import everything, sql
from xdl_monitor import InputError, Settings
from xdl_monitor.config import Channel
from xdl_monitor.store import StoreError, location, open_store, stored_audits
from xdl_monitor.store.database import Database
from xdl_monitor.store.migrations import VERSION_TABLE
from xdl_monitor.store.tables import BaseRow

TEAM = Channel("team", "url:team")


@pytest.fixture
def settings(store_url, awkward_result):
    return Settings(name=awkward_result.name, store={"url": store_url})


def add(settings, result):
    with open_store(settings) as store:
        return store.add([result], ["report"], [TEAM])[0]


def test_a_result_comes_back_whole_and_can_be_queried(settings, awkward_result):
    add(settings, awkward_result)

    with open_store(settings) as store:
        assert store.get(awkward_result.id).model_dump() == awkward_result.model_dump()
    assert set(sql(settings, "SELECT kind, subject FROM findings")) == {
        (finding.kind, finding.subject) for finding in awkward_result.findings
    }
    assert sql(settings, "SELECT value FROM measures WHERE name = 'directional'") == [
        (m.value,) for c in awkward_result.checks for m in c.measures if m.name == "directional"
    ]


def test_what_postgresql_refuses_in_a_column_is_kept_in_the_record(settings, awkward_result):
    finding = awkward_result.findings[0].model_copy(update={"subject": "a\0b"})
    result = awkward_result.model_copy(update={"findings": (finding,), "seed": 2**63 - 1})

    add(settings, result)

    with open_store(settings) as store:
        assert store.get(result.id).model_dump() == result.model_dump()
        assert store.findings.acknowledge(finding.id, "a\0", "b\0").subject == "a\0b"


def test_the_migrations_build_the_tables_that_the_code_declares(settings):
    engine = Database(location.store_url(settings)).engine
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, BaseRow.metadata) == []
    engine.dispose()


def test_a_failure_midway_stores_nothing(settings, awkward_result):
    clashing = awkward_result.model_copy(update={"findings": awkward_result.findings[:1] * 2})

    with pytest.raises(StoreError, match="refused a statement") as refusal:
        add(settings, clashing)

    assert clashing.findings[0].summary not in "".join(format_exception(refusal.value))
    assert not any(everything(settings).values())


def test_a_repeat_adds_nothing_and_a_change_adds_a_revision(settings, awkward_result):
    changed = awkward_result.model_copy(update={"id": "changed"})
    assert add(settings, awkward_result).revision == 1
    before = everything(settings)

    assert add(settings, awkward_result).revision == 1

    assert everything(settings) == before
    assert [add(settings, result).revision for result in (changed, awkward_result)] == [2, 1]
    assert [audit.id for audit in stored_audits(settings)] == ["changed", awkward_result.id]


def test_erasing_the_traffic_leaves_the_record(settings, awkward_result):
    add(settings, awkward_result)
    assert "Apparent sex" not in sql(settings, "SELECT result FROM audits")[0][0]

    sql(settings, "DELETE FROM blobs")

    with open_store(settings) as store:
        result = store.get(awkward_result.id)
    assert [block.kind == "withheld" for block in result.blocks()] == [
        block.holds_traffic for block in awkward_result.blocks()
    ]
    assert (result.explanations, result.importance) == ((), awkward_result.importance)
    assert result.findings == awkward_result.findings


def test_writers_that_start_together_on_a_new_store_are_all_stored(settings, awkward_result):
    results = [awkward_result.model_copy(update={"id": str(number)}) for number in range(6)]

    with ThreadPoolExecutor(6) as pool:
        stored = list(pool.map(lambda result: add(settings, result), results))

    assert sorted(result.revision for result in stored) == [1, 2, 3, 4, 5, 6]
    critical = [finding for finding in awkward_result.findings if finding.severity == "critical"]
    assert sql(settings, "SELECT count(*) FROM alerts") == [(len(critical),)]


def test_two_models_that_show_the_same_rows_can_be_stored_at_once(settings, awkward_result):
    def add_as(name):
        findings = tuple(f.model_copy(update={"id": name + f.id}) for f in awkward_result.findings)
        renamed = awkward_result.model_copy(update={"id": name, "name": name, "findings": findings})
        return add(settings.model_copy(update={"name": name}), renamed)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_as, "abcdef"))

    assert sql(settings, "SELECT count(*) FROM audits") == [(6,)]


def test_a_store_from_a_newer_version_is_refused_untouched(settings, awkward_result):
    add(settings, awkward_result)
    sql(settings, f"UPDATE {VERSION_TABLE} SET version_num = 'later'")
    before = everything(settings)

    with pytest.raises(InputError, match="newer xdl-monitor"):
        add(settings, awkward_result.model_copy(update={"id": "another"}))

    assert everything(settings) == before
    assert sql(settings, f"SELECT * FROM {VERSION_TABLE}") == [("later",)]
