"""Gives a Prefect server a ready database, since making one is most of its first start."""

import sqlite3
from contextlib import closing

from filelock import FileLock

from xdl_flows.scheduling.servers import child_server, free_port
from xdl_monitor.private import make_private_folder

_DATABASE = "prefect.db"


def prepare_home(home, template):
    """Copy the database in the folder `template` to `home`, unless that has one.

    The first process to need the template makes it, by starting a server there.
    """
    with FileLock(template.with_suffix(".lock")):
        if not (ready := template / "ready").exists():
            environment = {"PREFECT_HOME": str(template)}
            with child_server("temporary-prefect", free_port(0), environment=environment):
                ready.touch()
        if not (home / _DATABASE).exists():
            make_private_folder(home)
            with (
                closing(sqlite3.connect(template / _DATABASE)) as source,
                closing(sqlite3.connect(home / _DATABASE)) as target,
            ):
                source.backup(target)
    return home
