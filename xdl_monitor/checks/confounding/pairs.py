"""Rows beside their exemplars, as evidence."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from xdl_monitor.checks.context import Context
from xdl_monitor.results import Column, Evidence, Inputs, TableEvidence
from xdl_monitor.results.wording import cell

if TYPE_CHECKING:
    from xdl_monitor.explainers.xgem.exemplars import Exemplars

_PAIRS_SHOWN = 4
_STEPS_SHOWN = 4


@dataclass(frozen=True)
class Attribute:
    name: str
    values: list[str]
    column: Column


def typical_pairs(
    context: Context, attribute: Attribute, exemplars: "Exemplars", favoured: int | None
) -> list[Evidence]:
    """A few pairs of each decision that are typical of the verdict."""
    classes = context.space.model.reading.classes
    ids = np.array(context.traffic.sample.ids)[attribute.column.codes < 2][exemplars.rows]
    typical = ~exemplars.changed
    if favoured is not None:
        typical = exemplars.changed & ((exemplars.decisions == exemplars.groups) == bool(favoured))
    tables: list[Evidence] = []
    for decision in (0, 1):
        candidates = np.flatnonzero(typical & (exemplars.decisions == decision))
        for pair in candidates[: _PAIRS_SHOWN // 2]:
            group = exemplars.groups[pair]
            looks = [attribute.values[g] for g in (group, group ^ exemplars.changed[pair])]
            title = f"Exemplar for row {ids[pair]}"
            ends = [f"{classes[(decision + end) % 2]}, looks {looks[end]}" for end in (0, 1)]
            if context.space.column(0) is None:
                row = context.traffic.sample.ids.index(ids[pair])
                tables += _strip(context, title, row, exemplars.path(pair, _STEPS_SHOWN), ends)
                continue
            cells = [
                (name, cell(before.cells()[pair]), cell(exemplars.after[name].cells()[pair]))
                for name, before in exemplars.before.items()
            ]
            tables.append(
                TableEvidence(
                    title=title,
                    note="The row as the generator redraws it, and the features that differ in "
                    "a nearby row with the other decision.",
                    columns=("", "Row", "Exemplar"),
                    rows=(
                        ("Decision", classes[decision], classes[1 - decision]),
                        (f"Apparent {attribute.name}", *looks),
                        *(row for row in cells if row[1] != row[2]),
                    ),
                    holds_traffic=True,
                )
            )
    return tables


def _strip(context: Context, title: str, row: int, path: Inputs, ends: list[str]) -> list[Evidence]:
    """The row, and the generator's path from its redrawing to the exemplar."""
    steps = {
        n: Column.joined([c.take(slice(row, row + 1)), path[n]])
        for n, c in context.space.inputs.items()
    }
    captions = [
        "Original",
        f"Redrawn: {ends[0]}",
        *[""] * (_STEPS_SHOWN - 2),
        f"Exemplar: {ends[1]}",
    ]
    return [block for block in [context.space.show_path(title, steps, captions)] if block]
