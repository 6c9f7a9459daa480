"""The models that one command looks after: their audit files, and the state of each."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from xdl_dashboards.inventory.content import InventoryLine
from xdl_dashboards.inventory.lines import broken_line, read_line
from xdl_monitor.config import Settings, load_settings
from xdl_monitor.config.discovery import find_audit_files, is_folder
from xdl_monitor.errors import InputError, public_text
from xdl_monitor.store import store_reader
from xdl_monitor.store.location import store_url


@dataclass(frozen=True)
class Member:
    """An audit file, with its settings if they load, and the `error` that keeps it from use."""

    file: str
    settings: Settings | None = None
    error: InputError | None = None

    def usable_settings(self) -> Settings:
        """Return the settings, or raise the error."""
        if self.error:
            raise self.error
        assert self.settings is not None
        return self.settings


def load_members(locations: Sequence[str]) -> list[Member]:
    """Load the audit files among these files and folders. A faulty one raises nothing yet.

    Files with one name in one store are all refused, since each would resolve the other's findings.
    """
    members, files_by_record = list(map(_load, find_audit_files(locations))), defaultdict(list)
    for member in members:
        if settings := member.settings:
            with suppress(InputError):  # a bad store.url is reported when the store is opened
                files_by_record[store_url(settings), settings.name].append(member.file)
    clashes = {
        file: InputError(f"{' and '.join(files)} are named {name!r} in one store. Rename one.")
        for (_, name), files in files_by_record.items()
        if len(files) > 1
        for file in files
    }
    return [replace(member, error=clashes.get(member.file, member.error)) for member in members]


def take_inventory(members: Sequence[Member]) -> list[InventoryLine]:
    """Return each member's state, in their order. It only reads."""
    lines, now = [], datetime.now(UTC)
    with store_reader() as store_of:
        for member in members:
            try:
                settings = member.usable_settings()
                lines.append(read_line(member.file, settings, store_of(settings), now))
            except InputError as error:
                lines.append(broken_line(member.file, public_text(error), member.settings))
    return lines


def _load(file: str) -> Member:
    if is_folder(file):
        return Member(file, error=InputError("This folder has no audit file that can be read."))
    try:
        return Member(file, load_settings(file))
    except InputError as error:
        return Member(file, error=error)
