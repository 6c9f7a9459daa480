"""The plan: which audits and replays each study is made of.

Scoring trees takes most of the time, so only the sound windows meet every family on every table.
Elsewhere the families take turns, and another seed starts the turns elsewhere.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Literal, NamedTuple

from benchmarks.real.calendars import CALENDARS
from benchmarks.real.faults import FAULTS, SLOW_FAULTS
from benchmarks.real.models import FAMILIES
from benchmarks.real.tables import TABLES

Reference = Literal["held-out", "training", "none"]

_QUICK, _SLOW = ("linear", "mlp"), ("boosted", "forest")


class Case(NamedTuple):
    """One audit of a table, or one replay of a calendar. `change` is what is done to the rows."""

    study: str
    table: str
    family: str
    seed: int
    reference: Reference = "held-out"
    has_outcomes: bool = True
    change: str = "none"

    @property
    def is_replay(self) -> bool:
        return self.study in REPLAYS

    @property
    def is_unseen(self) -> bool:
        return is_unseen(self.table)


def is_unseen(table: str) -> bool:
    return TABLES[table].is_unseen if table in TABLES else CALENDARS[table].is_unseen


def _two_families_each(seed: int) -> Iterator[tuple[str, str]]:
    for turn, table in enumerate(TABLES, seed):
        yield table, _QUICK[turn % 2]
        yield table, _SLOW[turn % 2]


def _sound(seed: int) -> Iterator[Case]:
    references: tuple[Reference, ...] = ("held-out", "training", "none")
    for reference, table, family in product(references, TABLES, FAMILIES):
        yield Case("sound", table, family, seed, reference)


def _shifted(seed: int) -> Iterator[Case]:
    for turn, (table, family) in enumerate(_two_families_each(seed)):
        has_outcomes = turn % 3 > 0
        yield Case("shifted", table, family, seed, has_outcomes=has_outcomes, change="shifted")


def _marker(seed: int) -> Iterator[Case]:
    for table, family in _two_families_each(seed + 1):
        yield Case("marker", table, family, seed, change="broken")
        yield Case("marker", table, family, seed, "none", change="broken")
        yield Case("marker", table, family, seed, change="holding")


def _faults(seed: int) -> Iterator[Case]:
    """Give an unseen table every fault, and the others, which are twice as many, half of them."""
    for row, table in enumerate(TABLES, seed):
        faults = FAULTS if is_unseen(table) else FAULTS[row % 2 :: 2]
        for turn, fault in enumerate(faults, row + row // 2):
            family = list(FAMILIES)[turn % len(FAMILIES)]
            for has_outcomes in (True, False):
                yield Case("faults", table, family, seed, "held-out", has_outcomes, fault)


def _bank(seed: int) -> Iterator[Case]:
    for change, family in product(("duration", "early", "late"), FAMILIES):
        yield Case("bank", "bank_marketing", family, seed, change=change)


def _calendars(seed: int) -> Iterator[Case]:
    """Give the quick families the reference, which is scored again in every audit."""
    for (turn, table), has_outcomes in product(enumerate(CALENDARS, seed), (True, False)):
        choice = (turn + has_outcomes) % 2
        yield Case("calendars", table, _QUICK[choice], seed, "held-out", has_outcomes)
        yield Case("calendars", table, _SLOW[choice], seed, "none", has_outcomes)


def _first_months(seed: int) -> Iterator[Case]:
    for turn, table in enumerate(CALENDARS, seed):
        yield Case("first_months", table, _QUICK[turn % 2], seed)


def _nightly(seed: int) -> Iterator[Case]:
    yield Case("nightly", "flights", _QUICK[seed % 2], seed, "none")


def _midway(seed: int) -> Iterator[Case]:
    for row, table in enumerate(("flights", "hotel_rates"), seed):
        yield Case("midway", table, _QUICK[row % 2], seed, "held-out", False, "offset")
        for turn, fault in enumerate(("zero_in_a_fifth", "misjoined", *SLOW_FAULTS), row):
            yield Case("midway", table, _QUICK[turn // 2 % 2], seed, "none", turn % 2 == 0, fault)


_Plan = Callable[[int], Iterator[Case]]
REPLAYS: dict[str, _Plan] = {
    "calendars": _calendars,
    "first_months": _first_months,
    "nightly": _nightly,
    "midway": _midway,
}
# The replays come first, as a long job that started last would leave the other core idle.
STUDIES: dict[str, _Plan] = REPLAYS | {
    "sound": _sound,
    "shifted": _shifted,
    "marker": _marker,
    "faults": _faults,
    "bank": _bank,
}
