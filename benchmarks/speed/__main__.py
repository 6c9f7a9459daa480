"""python -m benchmarks.speed [--only PART ...] [--folder KEPT]"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.printing import Row, print_table
from benchmarks.speed import growth, races

_PARTS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "lime": partial(races.table_lime, "adult"),
    "anchors": partial(races.table_anchors, "adult"),
    "wide-lime": partial(races.table_lime, "lending_club"),
    "wide-anchors": partial(races.table_anchors, "lending_club"),
    "media": races.media_lime,
    "picks": growth.stable_picks,
    "scaling": growth.scaling,
    "networks": growth.networks,
}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--folder", type=Path, help="Keeps the models for the next run.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for part in arguments.only:
            print_table(part, _PARTS[part](folder))


if __name__ == "__main__":
    main()
