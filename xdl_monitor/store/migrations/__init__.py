"""The schema's revisions. Alembic is slow to import, so only a store that is behind loads it."""

from threading import Lock

import sqlalchemy as sa

REVISIONS = ("1", "2")
"""The revision of each file in `versions`, oldest first."""
# Not Alembic's default, which a team's own migrations in the same database would use.
VERSION_TABLE = "xdl_version"
# Alembic keeps the migration in progress in a global.
_MIGRATING = Lock()


def current_revision(connection: sa.Connection) -> str | None:
    """Return the schema's revision, or None for a new store."""
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    versions = sa.table(VERSION_TABLE, sa.column("version_num", sa.String))
    revision: str | None = connection.scalar(sa.select(versions))
    return revision


def upgrade(connection: sa.Connection) -> None:
    """Create or migrate the schema, within the connection's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "xdl_monitor.store:migrations")
    with _MIGRATING:
        command.upgrade(config, REVISIONS[-1])
