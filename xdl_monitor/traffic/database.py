"""A table or a query in SQLite or PostgreSQL as a log. It is opened read-only."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError

from xdl_monitor.config import Settings
from xdl_monitor.config.databases import database_url
from xdl_monitor.errors import InputError, first_line
from xdl_monitor.spelling import match_columns
from xdl_monitor.traffic.log import Batch, Log, Period, array_of, rows_per_batch
from xdl_monitor.traffic.times import epoch_units_per_second

# No time zone is further from UTC than this.
_ANY_OFFSET = timedelta(hours=15)


class DatabaseLog(Log):
    def __init__(self, source: str, settings: Settings) -> None:
        self._traffic = traffic = settings.traffic
        if (traffic.table is None) == (traffic.query is None):
            raise InputError("A database needs one of traffic.table and traffic.query.")
        self.name = f"the table {traffic.table}" if traffic.table else "traffic.query"
        self._engine = _read_only_engine(source, settings)
        self._rows: sql.FromClause
        if traffic.table is not None:
            schema, _, table = traffic.table.rpartition(".")
            self._rows = sql.table(table, schema=schema or None)
        else:
            # Escaped, as SQLAlchemy would take `:name` for a parameter.
            query = str(traffic.query).strip().rstrip(";").replace(":", "\\:")
            self._rows = sql.text(query + "\n").columns().subquery("traffic")
        with self._connection() as connection:
            everything = sql.select(sql.text("*")).select_from(self._rows)
            self.columns = list(connection.execute(everything.where(sql.false())).keys())
        if traffic.id is None and self._engine.name == "postgresql":
            self.warnings = ["Without traffic.id, the sample depends on the order of the rows."]

    def batches(self, columns: Sequence[str], period: Period | None = None) -> Iterator[Batch]:
        query = self._select(columns)
        if period is not None:
            query = query.where(self._during(period))
        return self._read(query, columns)

    def latest(self, time_column: str) -> Iterator[Batch]:
        query = self._select([time_column])
        (time,) = query.selected_columns
        # Text need not sort as time does.
        if not isinstance(self._any_time(time_column), str | None):
            query = query.where(time.is_not(None)).order_by(time.desc()).limit(1)
        return self._read(query, [time_column])

    def _select(self, columns: Sequence[str]) -> sql.Select[Any]:
        positions = match_columns(columns, self.columns, self.name)
        own: list[sql.ColumnClause[Any]] = [sql.column(self.columns[positions[n]]) for n in columns]
        return sql.select(*own).select_from(self._rows)

    def _any_time(self, column: str) -> object:
        """One of the column's times, or None if it mixes numbers and text, as SQLite allows."""
        query = self._select([column])
        (time,) = query.selected_columns
        with self._connection() as connection:
            ends = query.with_only_columns(sql.func.min(time), sql.func.max(time))
            least, greatest = connection.execute(ends).one()
        return greatest if isinstance(least, str) == isinstance(greatest, str) else None

    def _during(self, period: Period) -> sql.ColumnElement[bool]:
        """A condition that keeps every row of the period, and few others."""
        (time,) = self._select([period.column]).selected_columns
        example, since, until = self._any_time(period.column), period.since, period.until
        if isinstance(example, int | float | Decimal):
            units = epoch_units_per_second(float(example), self._traffic.time_format)
            if units is None:
                return sql.true()
            return time.between(int(since.timestamp() * units), int(until.timestamp() * units) + 1)
        if isinstance(example, datetime) and example.tzinfo is not None:
            return sql.and_(time >= since, time < until)
        if isinstance(example, str) or self._traffic.timezone != "UTC":
            since, until = since - _ANY_OFFSET, until + _ANY_OFFSET
        if isinstance(example, date):
            return sql.and_(time >= since.replace(tzinfo=None), time < until.replace(tzinfo=None))
        if not isinstance(example, str) or self._traffic.time_format:
            return sql.true()
        days = f"{since:%Y-%m-%d}", f"{until:%Y-%m-%d}"
        return sql.or_(sql.func.substr(time, 1, 10).between(*days), time.not_like("____-__-__%"))

    def _read(self, query: sql.Select[Any], columns: Sequence[str]) -> Iterator[Batch]:
        with self._connection() as connection:
            rows = connection.execution_options(yield_per=rows_per_batch(len(columns))).execute(
                query
            )
            for part in rows.partitions():
                arrays = [array_of(values) for values in zip(*part, strict=True)]
                yield Batch(pa.table(arrays, names=list(columns)), self.name)

    @contextmanager
    def _connection(self) -> Iterator[sql.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            # The driver's own words, as SQLAlchemy's add the statement and its parameters.
            message = f"Cannot read {self.name}: {first_line(error.orig or error)}"
            if error.connection_invalidated and isinstance(
                error, OperationalError | InterfaceError
            ):
                raise ConnectionError(message) from None
            raise InputError(message) from None


def _read_only_engine(source: str, settings: Settings) -> sql.Engine:
    url = database_url(source, "traffic.source")
    backend = url.get_backend_name()
    if backend == "sqlite":
        return _sqlite_engine(settings.resolve_sqlite(url.database or "", "traffic.source"))
    if backend == "postgresql":
        read_only = {"postgresql_readonly": True}
        return sql.create_engine(url, poolclass=sql.NullPool, execution_options=read_only)
    raise InputError(
        f"traffic.source: {backend}:// is not supported. Use files, sqlite:// or postgresql://."
    )


def _sqlite_engine(path: Path) -> sql.Engine:
    if not path.is_file():
        raise InputError(f"traffic.source: there is no database at {path}.")
    return sql.create_engine(
        "sqlite://",
        creator=lambda: sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=60),
        poolclass=sql.NullPool,
    )
