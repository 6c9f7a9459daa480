"""A store beside other readers, writers and tables, and one that cannot be used."""

import os
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.results import changed, night
from tests.support.stores import open_read, sql
from xdl_flows.scheduling.servers import free_port
from xdl_monitor import Settings
from xdl_monitor.config import Channel
from xdl_monitor.results import Erasure
from xdl_monitor.store import (
    StoreError,
    database,
    location,
    open_store,
    stored_audits,
    stored_findings,
)
from xdl_monitor.store.tables import BaseRow

NOBODY = 65534


@pytest.fixture
def settings(store_url, tmp_path):
    (tmp_path / ".xdl").mkdir(0o700)
    return Settings(name="loans", store={"url": store_url})


def in_file(file):
    return Settings(name="loans", store={"url": f"sqlite:///{file}"})


def add(settings, day):
    result = changed(night(day, "critical"), sampled_ids=("r1",))
    with open_store(settings) as store:
        return store.add([result], ["report"], [Channel("team", "url:team")])[0]


def test_an_open_read_holds_up_neither_an_audit_nor_a_reader(settings):
    add(settings, 7)

    with open_read(settings, "audits"):
        add(settings, 14)
        assert len(stored_audits(settings)) == 2


def test_readers_do_not_wait_for_a_writer(settings):
    add(settings, 7)
    writer = database.Database(location.store_url(settings))

    with writer.writing() as session, open_store(settings) as store:
        session.connection().exec_driver_sql("UPDATE audits SET status = 'edited'")
        assert [audit.status for audit in store.history()] == ["complete"]
        assert (len(store.findings.all()), store.integrity().problems) == (1, ())
    writer.engine.dispose()


def test_a_store_in_a_read_only_folder_can_be_read():
    is_root = os.getuid() == 0  # whom no mode holds back
    with tempfile.TemporaryDirectory() as folder:
        settings = in_file(file := Path(folder, "a #1.db"))
        add(settings, 7)
        file.chmod(0o444)
        file.parent.chmod(0o555)
        if is_root:
            os.setresuid(NOBODY, NOBODY, 0)
        try:
            assert len(stored_audits(settings)) == 1
            with pytest.raises(StoreError, match="Cannot write to the store"):
                add(settings, 14)
        finally:
            if is_root:
                os.setresuid(0, 0, 0)


@pytest.mark.parametrize(
    "foreign_tables",
    [
        ["alerts", "alembic_version"],
        [name for name in BaseRow.metadata.tables if "xdl" not in name],
    ],
    ids=["one", "all"],
)
def test_tables_of_the_same_names_are_left_alone(settings, foreign_tables):
    for table in foreign_tables:
        sql(settings, f"CREATE TABLE {table} (name text)")
        sql(settings, f"CREATE INDEX ix_{table}_name ON {table} (name)")
        sql(settings, f"INSERT INTO {table} VALUES ('theirs')")

    add(settings, 7)
    result = add(settings, 14)
    with open_store(settings) as store:
        assert store.get(result.id).sampled_ids == ("r1",)
        store.findings.acknowledge("f1", "ada")
        store.erasures.erase(Erasure(at=datetime.now(UTC), by="dpo", why=None, until=None))
        assert (store.integrity().problems, store.erasures.all()[0].blobs) == ((), 1)

    assert all(sql(settings, f"SELECT * FROM {table}") == [("theirs",)] for table in foreign_tables)
    audits = "xdl_audits" if "audits" in foreign_tables else "audits"
    assert sql(settings, f"SELECT count(*) FROM {audits}") == [(2,)]
    assert sql(settings, "SELECT event FROM xdl_alerts") == [("opened",)]


def test_a_file_that_holds_other_tables_keeps_its_mode(tmp_path):
    settings = in_file(file := tmp_path / "team.db")
    sql(settings, "CREATE TABLE orders (id int)")
    file.chmod(0o664)

    add(settings, 7)

    assert file.stat().st_mode & 0o777 == 0o664


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"canary" * 1000,
        lambda content: content[: len(content) // 2],
        lambda content: content[:16384] + b"\xff" * (len(content) - 16384),
    ],
    ids=["no database", "cut short", "overwritten"],
)
def test_a_damaged_file_is_named(tmp_path, damage):
    settings = in_file(file := tmp_path / "xdl.db")
    add(settings, 7)
    file.write_bytes(damage(file.read_bytes()))

    for use in (stored_audits, lambda settings: add(settings, 14)):
        with pytest.raises(StoreError, match=r"xdl\.db\. It is damaged"):
            use(settings)


@pytest.mark.parametrize(
    "statement", ["UPDATE standings SET standing = '\"canary\"'", "DROP TABLE finding_events"]
)
def test_damaged_tables_give_an_error_that_quotes_nothing(settings, statement):
    add(settings, 7)
    sql(settings, statement)

    with pytest.raises(StoreError, match="Cannot read the store") as refusal:
        stored_findings(settings)

    assert not any(word in str(refusal.value) for word in ("canary", "SELECT"))


def test_an_unreachable_server_is_named_without_its_password():
    url = f"postgresql://xdl:canary@127.0.0.1:{free_port(0)}/audits"

    with pytest.raises(StoreError, match=r"audits on 127\.0\.0\.1\. .* be reached") as refusal:
        stored_audits(Settings(store={"url": url}))

    assert "canary" not in str(refusal.value)
