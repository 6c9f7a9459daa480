"""Says where the store is, without opening it."""

from pathlib import Path

from sqlalchemy import URL

from xdl_monitor.config import Settings
from xdl_monitor.config.databases import database_url, sqlite_path
from xdl_monitor.errors import InputError
from xdl_monitor.store.errors import as_store_error


def store_url(settings: Settings) -> URL:
    """Return the validated `store.url`, with the path of an SQLite file resolved."""
    url = database_url(settings.store.url, "store.url")
    if url.get_backend_name() == "postgresql":
        return url
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError(
            'store.url must name an SQLite file, as in "sqlite:///.xdl/xdl.db", or a PostgreSQL '
            'database, as in "postgresql://xdl:${PASSWORD}@host/audits".'
        )
    return url.set(database=str(sqlite_path(str(url.database), settings.folder, "store.url")))


def sqlite_file(url: URL) -> Path | None:
    return Path(str(url.database)) if url.get_backend_name() == "sqlite" else None


def store_exists(settings: Settings) -> bool:
    """Return whether the SQLite file exists. A PostgreSQL store is assumed to."""
    file = sqlite_file(store_url(settings))
    with as_store_error(f"Cannot open the store {file}."):
        return file is None or file.exists()
