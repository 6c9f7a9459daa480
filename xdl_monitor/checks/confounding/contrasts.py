"""The tests of each class against each group, and the verdict on each of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Self

from xdl_monitor.checks.confounding.attribute_audit import AttributeAudit
from xdl_monitor.checks.confounding.direction import Direction, measure_direction
from xdl_monitor.checks.confounding.readability import GroupScale
from xdl_monitor.checks.confounding.search import Chances, SearchResult
from xdl_monitor.checks.shared.groups import contrasts
from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.results import Measure, Verdict
from xdl_monitor.results.wording import percent

Cell = tuple[int, int]
"""A class and a group."""

_MILDEST_FIRST: list[Verdict | None] = ["passed", "inconclusive", "flagged"]
_MIN_LOOK_KEPT = 0.5
_NO_OUTCOMES = (
    "decisions follow traits that reveal it, but only outcomes can show whether that is bias or a "
    "real difference between its groups. Log the outcomes (traffic.label)."
)


@dataclass(frozen=True)
class Contrasts:
    """The directional measure of each of the `cells` that could be measured.

    `doubts` says, for some cells, why a low measure would prove nothing.
    """

    audit: AttributeAudit
    cells: list[Cell]
    directions: Mapping[Cell, Direction]
    doubts: Mapping[Cell, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, audit: AttributeAudit, result: SearchResult, scale: GroupScale, is_readable: Mask
    ) -> Self:
        """Set each class against the others, and each readable group against the rest."""
        groups = contrasts(range(len(audit.attribute.values)))
        cells = list(product(contrasts(audit.common_classes), groups))
        if (readings := result.readings) is None:
            return cls(audit, cells, {})
        chances, clusters = readings.chances, audit.context.traffic.clusters
        if chances.scale is not scale:
            chances = Chances.of(result.exemplars, scale)
        directions = {
            cell: direction
            for cell in cells
            if is_readable[cell[1]]
            and (direction := measure_direction(readings, chances, *cell, clusters))
        }
        return cls(audit, cells, directions)

    def measure(self, cell: Cell) -> Measure:
        """Flag a lean that is certainly over the threshold. Pass one that is certainly not strong.

        Any fitted model leans a little by chance, and so few could be shown to be under it.
        """
        audit, direction = self.audit, self.directions[cell]
        threshold = audit.options.threshold
        low, high = direction.interval(audit.context.alpha / len(self.cells), threshold)
        verdict: Verdict = "inconclusive"
        if low > threshold:
            verdict = "flagged"
        elif high <= audit.options.strong and cell not in self.doubts:
            verdict = "passed"
        size, name = min(1.0, abs(direction.value)), audit.cell_name(*cell)
        measure = audit.measure("directional_by_group", size, (low, high), name, threshold)
        return measure.model_copy(update={"verdict": verdict})

    def gravity(self, cell: Cell) -> tuple[int, float]:
        return _MILDEST_FIRST.index(self.measure(cell).verdict), abs(self.directions[cell].value)

    @property
    def worst_opposes_labels(self) -> bool:
        """Whether the worst result is no pass, and is a lean against the labels."""
        if not self.directions:
            return False
        worst = max(self.directions, key=self.gravity)
        return not self._passes(worst) and self._opposes_labels(worst)

    def confirmed_by(self, other: Self) -> Self:
        """Cut each lean against the labels that does not pass to what `other` shows of it."""
        confirmed = {
            cell: direction.confirmed_by(other.directions[cell])
            for cell, direction in self.directions.items()
            if cell in other.directions and self._opposes_labels(cell) and not self._passes(cell)
        }
        return replace(self, directions={**self.directions, **confirmed})

    def doubting(self, plainly: Self, look_kept: Floats) -> Self:
        """Withhold the passes that a biased model could get too.

        Generators that cannot draw a group's look cannot change it either. And an oracle that is
        balanced on the model's own decisions overlooks some of what they rest on.
        """
        doubts = {}
        for cell in self.directions:
            if (kept := look_kept[cell[1]]) < _MIN_LOOK_KEPT:
                doubts[cell] = (
                    f"the generator of test rows is poor: its rows keep {percent(max(0, kept))} "
                    f"of what reveals a group, and a pass needs {percent(_MIN_LOOK_KEPT)}."
                )
            elif not (self.audit.has_outcomes or plainly._passes(cell)):
                doubts[cell] = _NO_OUTCOMES
        return replace(self, doubts={c: why for c, why in doubts.items() if self._passes(c)})

    def _passes(self, cell: Cell) -> bool:
        return cell in self.directions and self.measure(cell).verdict == "passed"

    def _opposes_labels(self, cell: Cell) -> bool:
        """Return whether exemplars and labels link the class to the group with opposite signs."""
        target, group = cell
        has_label, groups = self.audit.labels == target, self.audit.attribute.groups
        in_other_group = (groups != group) & (groups >= 0)  # a negative group is unknown
        gap = has_label[groups == group].mean() - has_label[in_other_group].mean()
        return bool(self.directions[cell].value * gap < 0)
