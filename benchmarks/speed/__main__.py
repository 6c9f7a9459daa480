"""python -m benchmarks.speed [--only PART ...] [--folder KEPT]"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.printing import Row, print_parts_in_folder
from benchmarks.speed import growth, races, rule_book

_PARTS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "lime": partial(races.table_lime, "adult"),
    "anchors": partial(races.table_anchors, "adult"),
    "wide-lime": partial(races.table_lime, "lending_club"),
    "wide-anchors": partial(races.table_anchors, "lending_club"),
    "rule-book": rule_book.on_developed_tables,
    "rule-book-elsewhere": rule_book.on_other_tables,
    "rule-book-growth": rule_book.growth,
    "media": races.media_lime,
    "picks": growth.stable_picks,
    "scaling": growth.scaling,
    "networks": growth.networks,
}

if __name__ == "__main__":
    print_parts_in_folder(_PARTS)
