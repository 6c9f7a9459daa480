"""Opens the SQLite or PostgreSQL database, migrates it, and provides transactions and locks."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from sqlalchemy import URL, Connection
from sqlmodel import Session

from xdl_monitor.store import migrations
from xdl_monitor.store.errors import StoreError, as_store_error
from xdl_monitor.store.location import sqlite_file
from xdl_monitor.store.postgresql import Postgresql
from xdl_monitor.store.sqlite import Sqlite
from xdl_monitor.store.table_names import has_other_tables, prefix_taken_names, use_table_names

MAX_COMPACTION_WAIT_SECONDS = 10


class Database:
    """A connection pool to the store's database, whose errors become `StoreError`s.

    Opening it creates or migrates the schema. If the schema is up to date, opening takes no lock.
    If it `only_reads`, the schema is left as it is, and `has_schema` says whether there is one.
    """

    def __init__(self, url: URL, *, only_reads: bool = False) -> None:
        file = sqlite_file(url)
        self._label = str(file or f"{url.database} on {url.host or 'this machine'}")
        with self._translate_errors("open"):
            self._backend = Sqlite(url) if file else Postgresql(url, _lock_key("writing"))
            self.engine = self._backend.engine
            try:
                self.has_schema = self._prepare_schema(only_reads)
            except BaseException:
                self.engine.dispose()
                raise

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """Open a read-only snapshot, which neither waits for a writer nor blocks one."""
        with self._translate_errors("read"), Session(self.engine) as session:
            self._backend.begin_reading(session.connection())
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """Open a write transaction. Other writers wait until it ends."""
        with self._translate_errors("write to"), Session(self.engine) as session, session.begin():
            self._backend.begin_writing(session.connection())
            yield session

    @contextmanager
    def exclusive(self, purpose: str) -> Iterator[None]:
        """Hold a lock across transactions. It is released even if the process is killed."""
        with ExitStack() as held:
            with self._translate_errors("lock"):
                held.enter_context(self._backend.lock(_lock_key(purpose)))
            yield

    def compact(self) -> None:
        """Rewrite the database files, in which deleted content would otherwise remain."""
        problem = (
            f"What was erased stays in the files of the store {self._label} until you erase again."
        )
        with as_store_error(problem):
            self._backend.compact(MAX_COMPACTION_WAIT_SECONDS)

    def _translate_errors(self, verb: str) -> AbstractContextManager[None]:
        return as_store_error(f"Cannot {verb} the store {self._label}.")

    def _prepare_schema(self, only_reads: bool) -> bool:
        with self.engine.connect() as connection:
            revision = self._revision(connection)
            if revision == migrations.REVISIONS[-1] or only_reads:
                use_table_names(connection)
                return revision is not None
        with self.engine.begin() as connection:
            self._backend.begin_writing(connection)
            if self._revision(connection) is None:
                prefix_taken_names(connection)
            use_table_names(connection)
            # A file that also holds someone's own tables keeps the mode that they gave it.
            if isinstance(self._backend, Sqlite) and not has_other_tables(connection):
                self._backend.tighten()
            migrations.upgrade(connection)
        return True

    def _revision(self, connection: Connection) -> str | None:
        """Return the schema's revision, or None for a new store. An unknown one is refused."""
        revision = migrations.current_revision(connection)
        if revision is not None and revision not in migrations.REVISIONS:
            raise StoreError(
                f"The store {self._label} is from a newer xdl-monitor. Upgrade to use it."
            )
        return revision


def _lock_key(purpose: str) -> int:
    return int.from_bytes(hashlib.sha256(f"xdl-monitor:{purpose}".encode()).digest()[:7])
