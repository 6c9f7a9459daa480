"""A folder or a glob of images as a log, with the columns `path`, `label` and `modified`."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import pyarrow as pa

from xdl_monitor.locations import AnyPath, locate, matching
from xdl_monitor.traffic.log import Batch, Log, Period, rows_per_batch, table_of

_SUFFIXES = (".png", ".jpg", ".jpeg")


class ImageFolder(Log):
    """`label` is the name of the folder that an image is in."""

    columns = ("path", "label", "modified")

    def __init__(self, source: str, folder: AnyPath, files: Sequence[AnyPath]) -> None:
        self.name, self._start, self._files = source, f"{folder}/", files

    def batches(self, columns: Sequence[str], period: Period | None = None) -> Iterator[Batch]:
        cell_of = {
            "path": lambda file: str(file).removeprefix(self._start),
            "label": lambda file: file.parent.name,
            "modified": lambda file: datetime.fromtimestamp(file.stat().st_mtime, UTC),
        }
        size = rows_per_batch(len(columns))
        for files in (self._files[at : at + size] for at in range(0, len(self._files), size)):
            arrays = {name: pa.array(map(cell_of[name.lower()], files)) for name in columns}
            yield Batch(table_of(arrays, len(files)), self.name)


def images_in(source: str, folder: AnyPath) -> list[AnyPath]:
    whole = locate(source, folder)
    files: list[AnyPath] = []
    for match in [whole] if whole.exists() else matching(source, folder):
        files += match.rglob("*") if match.is_dir() else [match]
    images = (f for f in files if f.suffix.lower() in _SUFFIXES and not f.name.startswith("."))
    return sorted(images, key=str)
