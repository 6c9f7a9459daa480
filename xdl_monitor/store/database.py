"""Connects to the store's database and brings its schema up to date."""

from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DatabaseError

from xdl_monitor.config import Settings, with_secrets
from xdl_monitor.errors import InputError, first_line

# Not Alembic's default, which a team's own migrations in the same database would use.
VERSION_TABLE = "xdl_version"
_LOCK_WAIT_SECONDS = 60


def store_url(settings: Settings) -> URL:
    try:
        url = make_url(with_secrets(settings.store.url, "store.url"))
    except (ArgumentError, ValueError):
        raise InputError('store.url is not a URL such as "sqlite:///.xdl/xdl.db".') from None
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError('store.url must name an SQLite file, such as "sqlite:///.xdl/xdl.db".')
    return url.set(database=str(settings.resolve(str(url.database))))


def connect(url: URL) -> Engine:
    try:
        Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"store.url: cannot make {error.filename}: {error.strerror}.") from None
    engine = create_engine(url, connect_args={"timeout": _LOCK_WAIT_SECONDS})
    event.listen(engine, "connect", _configure_sqlite)
    event.listen(engine, "begin", _begin_as_writer)
    try:
        with engine.begin() as connection:
            _migrate(connection, url)
    except DatabaseError as error:
        raise InputError(
            f"Cannot open the store {url.database}: {first_line(error.orig or error)}."
        ) from None
    return engine


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # the driver would leave schema changes outside transactions
    connection.execute("PRAGMA foreign_keys = ON")


def _begin_as_writer(connection: Connection) -> None:
    """Take the lock first: a reader that later tries to write fails without waiting."""
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def _migrate(connection: Connection, url: URL) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "xdl_monitor.store:migrations")
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    current = context.get_current_revision()
    if current is not None and current not in known:
        raise InputError(
            f"The store {url.database} is from a newer xdl-monitor. Upgrade to use it."
        )
    if current != known[0]:
        command.upgrade(config, "head")
