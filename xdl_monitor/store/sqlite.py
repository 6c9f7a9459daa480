"""Transactions, locks and compaction for a store in an SQLite file."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import connect
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event

from xdl_monitor.private import create_private_file, make_private_folder, tighten
from xdl_monitor.store.errors import StoreError

MAX_LOCK_WAIT_SECONDS = 60


class Sqlite:
    """The SQLite side of `Database`. Its write-ahead log lets readers work beside a writer."""

    def __init__(self, url: URL) -> None:
        self.file = Path(str(url.database))
        self._create()
        if not os.access(self.file.parent, os.W_OK) and not Path(f"{self.file}-wal").exists():
            # The log's files cannot be made in a read-only folder, and nobody has the store open.
            url = url.set(database=self.file.as_uri(), query={"uri": "true", "immutable": "1"})
        self.engine = create_engine(url, connect_args={"timeout": MAX_LOCK_WAIT_SECONDS})
        event.listen(self.engine, "connect", _configure)

    def begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def begin_writing(self, connection: Connection) -> None:
        if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
            with self.lock(0):  # if two processes switch at once, one fails without waiting
                connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
        # Take the lock first: a reader that later tries to write fails without waiting.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    @contextmanager
    def lock(self, key: int) -> Iterator[None]:
        from filelock import FileLock  # only a writer needs it

        make_private_folder(folder := self.file.parent / "locks")
        with FileLock(folder / f"{self.file.name}-{key:x}", mode=0o600):
            yield

    def compact(self, seconds: float) -> None:
        with closing(connect(self.file, timeout=seconds, isolation_level=None)) as connection:
            connection.execute("VACUUM")
            is_blocked, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_blocked:
            raise StoreError(
                f"What was erased is still in the files of the store {self.file}, as another "
                "program is reading it. End that program's transaction, and erase again."
            )

    def tighten(self) -> None:
        """Make the database's files readable only by their owner."""
        for suffix in ("", "-wal", "-shm"):
            tighten(Path(f"{self.file}{suffix}"))

    def _create(self) -> None:
        """Create the file with a private mode, where SQLite would follow the umask.

        SQLite gives its other files the mode of this one.
        """
        make_private_folder(self.file.parent)
        if self.file.exists():
            return
        with self.lock(0):
            if not self.file.exists():
                create_private_file(self.file).close()


def _configure(connection: Any, _: object) -> None:
    connection.isolation_level = None  # the driver would leave schema changes outside transactions
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")
