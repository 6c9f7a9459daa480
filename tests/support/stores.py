"""Direct SQL access to a store, as someone with a database client has."""

from contextlib import contextmanager

import sqlalchemy

from xdl_monitor.store import location
from xdl_monitor.store.tables import BaseRow


def sql(settings, statement):
    """Run a statement, and return its rows if it has any."""
    engine = sqlalchemy.create_engine(location.store_url(settings), poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        answer = connection.exec_driver_sql(statement)
        return list(map(tuple, answer)) if answer.returns_rows else None


@contextmanager
def open_read(settings, table):
    """Hold open a transaction that has read the table."""
    engine = sqlalchemy.create_engine(location.store_url(settings), poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        connection.exec_driver_sql(f"SELECT * FROM {table}").all()
        yield


def everything(settings):
    """Return every row of every table, by the table's name."""
    return {table: sql(settings, f"SELECT * FROM {table}") for table in BaseRow.metadata.tables}
