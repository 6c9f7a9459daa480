"""Searches for exemplars with each generator, and has the oracle read their groups."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xdl_monitor.checks.confounding.attribute_audit import AttributeAudit
from xdl_monitor.checks.confounding.readability import GroupScale
from xdl_monitor.checks.confounding.text.exemplars import EditedTexts, TextFold
from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.explainers.xgem.exemplars import Exemplars, LatentFold
from xdl_monitor.explainers.xgem.recalibration import GroupReader

Fold = LatentFold | TextFold
"""Some rows, with the means to find their exemplars."""
ExemplarSet = Exemplars | EditedTexts


@dataclass(frozen=True)
class Chances:
    """The probabilities that a `scale` gives, by exemplar, oracle and group."""

    scale: GroupScale
    before: Floats
    """For the row."""
    after: Floats
    """For its exemplar."""
    control: Floats
    """For a point that is as far away, in a random direction."""

    @classmethod
    def of(cls, exemplar_sets: Sequence[ExemplarSet], scale: GroupScale) -> Self:
        parts = [
            [scale.chances(each.decode(ends)) for ends in (each.starts, each.ends, each.controls)]
            for each in exemplar_sets
        ]
        return cls(scale, *map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Readings:
    """What the oracle makes of all the generators' exemplars. Each array has an entry for each."""

    chances: Chances
    generators: Ints
    """The index of the set of `Exemplars` that it is in."""
    pairs: Ints
    """Its index within that set."""
    rows: Ints
    """The sampled row that it came from."""
    decisions: Ints
    """That row's class."""
    targets: Ints
    """The exemplar's class."""
    before: Mask
    """Whether the row looks like each group, in a column for each."""
    after: Mask
    """Whether the exemplar does."""
    weights: Floats
    """The number of sampled rows that it stands for."""


@dataclass(frozen=True)
class SearchResult:
    """The exemplars that each generator found, and the cost. `readings` is None if none did."""

    exemplars: list[ExemplarSet]
    readings: Readings | None
    searches: int
    queries: int

    @property
    def found(self) -> int:
        return sum(len(exemplars.rows) for exemplars in self.exemplars)

    @property
    def share_found(self) -> float:
        return self.found / max(1, self.searches)


def search_exemplars(
    audit: AttributeAudit,
    folds: Sequence[Fold],
    read: GroupReader,
    scale: GroupScale,
    queries_per_exemplar: int,
) -> SearchResult:
    """Search from equally many rows for each generator, decision and apparent group."""
    space, classes = audit.context.space, np.array(audit.common_classes)
    groups, wanted = len(audit.attribute.values), audit.options.exemplars
    max_searches = min(4 * wanted, audit.query_limit // queries_per_exemplar)
    per_cell = min(wanted / 4, max_searches / len(classes) / groups)
    quota = math.ceil(per_cell / len(folds))
    rng, queries_before = audit.stream("search"), space.model.queries
    exemplar_sets: list[ExemplarSet] = []
    parts, searches = [], 0
    for fold in folds:
        if not (cells := _cells(fold, scale, classes)):
            continue
        owners = audit.context.traffic.clusters[fold.rows]
        chosen = np.concatenate([_in_turns(members, owners)[:quota] for members in cells])
        weights = np.zeros(len(space.answers))
        for members in cells:
            weights[fold.rows[members]] = max(1, len(members) / quota)
        # The searches are shared evenly among the classes that their rows do not have.
        offsets = 1 + rng.permutation(len(chosen)) % (len(classes) - 1)
        starts = np.searchsorted(classes, fold.decisions[chosen])
        targets = classes[(starts + offsets) % len(classes)]
        exemplars = fold.search(chosen, targets, rng)
        searches += len(chosen)
        if len(rows := exemplars.rows):
            points = exemplars.starts, exemplars.ends
            looks = (read(exemplars.decode(latents), rows) for latents in points)
            position = np.full(len(rows), len(exemplar_sets)), np.arange(len(rows))
            decisions = space.answers[rows].astype(int)
            parts.append((*position, rows, decisions, exemplars.targets, *looks, weights[rows]))
            exemplar_sets.append(exemplars)
    columns = map(np.concatenate, zip(*parts, strict=True))
    readings = Readings(Chances.of(exemplar_sets, scale), *columns) if parts else None
    return SearchResult(exemplar_sets, readings, searches, space.model.queries - queries_before)


def _in_turns(members: Ints, clusters: Ints) -> Ints:
    """Order rows so that no cluster has a second one before every other has had its first."""
    by_cluster = np.argsort(clusters[members], kind="stable")
    ordered, turns = clusters[members][by_cluster], np.empty(len(members), int)
    turns[by_cluster] = np.arange(len(members)) - np.searchsorted(ordered, ordered)
    return members[np.argsort(turns, kind="stable")]


def _cells(fold: Fold, scale: GroupScale, classes: Ints) -> list[Ints]:
    """Split the rows that have one of the `classes` by decision and apparent group."""
    chances = scale.chances(fold.inputs).mean(axis=1)
    cells = fold.decisions * chances.shape[1] + chances.argmax(axis=1)
    is_usable = np.isin(fold.decisions, classes)
    return [np.flatnonzero(is_usable & (cells == cell)) for cell in np.unique(cells[is_usable])]
