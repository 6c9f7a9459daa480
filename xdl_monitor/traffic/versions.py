"""Finds the model versions that scored a window's rows, and which are still in service."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from xdl_monitor.errors import InputError
from xdl_monitor.traffic.parse import cells
from xdl_monitor.traffic.remote_window import no_rows
from xdl_monitor.traffic.reservoir import RowFinder
from xdl_monitor.traffic.sampling import needed_columns
from xdl_monitor.traffic.scan import Scan
from xdl_monitor.traffic.source import TrafficSource
from xdl_monitor.traffic.spec import SourceSpec

_MAX_VERSIONS = 50
_RECENT_SHARE = 0.05


@dataclass(frozen=True)
class Version:
    """A model version. It is retired if it scored no row in the last 5% of the window's traffic."""

    name: str
    is_retired: bool


def versions_in(source: TrafficSource, spec: SourceSpec, until: datetime | None) -> list[Version]:
    """Return the window's versions: retired ones first, and otherwise in order of appearance."""
    scan = Scan(source, needed_columns(source, (), (), spec), spec, until)
    # No row is needed, unless only the rows' order can tell which version came last.
    scan.run(lambda *_: None, no_rows if spec.time else None)
    scan.verify()
    scan.counts()
    spans = scan.versions.spans()
    if len(spans) > _MAX_VERSIONS or scan.versions.is_mostly_rare():
        raise InputError(
            f"traffic.version: the column {spec.version!r} has more than "
            f"{_MAX_VERSIONS} values in one window, or mostly values that few rows share, so it "
            "does not name a model's versions."
        )
    start = min(first for first, _ in spans.values())
    end = max(last for _, last in spans.values())
    versions = [
        Version(name, last < end - _RECENT_SHARE * (end - start))
        for name, (_, last) in sorted(spans.items(), key=lambda entry: entry[1])
    ]
    return sorted(versions, key=lambda version: not version.is_retired)


def versions_of_rows(source: TrafficSource, spec: SourceSpec, ids: Sequence[str]) -> dict[str, str]:
    """Return the version that scored each of these rows, if the log has the row."""
    spec, finder = replace(spec, time=None), RowFinder(ids)
    Scan(source, needed_columns(source, (), (), spec), spec, None).run(finder.offer, finder.choose)
    return {
        str(row_id): str(name)
        for part in finder.draw()
        for row_id, name in zip(
            part.ids, cells.version_names(part.batch, str(spec.version)), strict=True
        )
    }
