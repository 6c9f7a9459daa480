"""A store as someone with a database client sees it."""

import sqlalchemy

from xdl_monitor.store import database
from xdl_monitor.store.tables import Table


def sql(settings, statement):
    engine = sqlalchemy.create_engine(database.store_url(settings), poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        answer = connection.exec_driver_sql(statement)
        return list(map(tuple, answer)) if answer.returns_rows else None


def everything(settings):
    return {table: sql(settings, f"SELECT * FROM {table}") for table in Table.metadata.tables}
