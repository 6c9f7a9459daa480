"""Stores copies of one real audit, dated a day apart. It runs under any release.

python -m fill_store AUDIT_FILE UNTIL COUNT
"""

import sys
from datetime import datetime, timedelta
from pathlib import Path

from xdl_monitor import load_settings, run_audit
from xdl_monitor.results import Window
from xdl_monitor.store import open_store


def fill_store(file: Path, until: datetime, count: int) -> None:
    run_audit(file, until=until - timedelta(days=1))  # a baseline, as most nights have
    result = run_audit(file, until=until)
    (file.parent / ".xdl/xdl.db").unlink()
    with open_store(load_settings(file)) as store:
        for night in range(1, count + 1):
            end = until - timedelta(days=count - night)
            window = Window(since=end - timedelta(days=1), until=end)
            store.add([result.model_copy(update={"id": f"{night:012}", "window": window})])


if __name__ == "__main__":
    fill_store(Path(sys.argv[1]), datetime.fromisoformat(sys.argv[2]), int(sys.argv[3]))
