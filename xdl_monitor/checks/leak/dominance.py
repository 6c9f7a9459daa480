"""Finds the feature, or the few features, that tell far more about the outcome than the rest.

From one table, a leak and a sound cause look alike here. So a column is only asked about.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from xdl_monitor.checks.leak.cases import Cases, Clue
from xdl_monitor.checks.leak.skill import AdditiveFit
from xdl_monitor.results import Measure
from xdl_monitor.results.wording import likely, percent, subject_label
from xdl_monitor.stats.folds import explained_share
from xdl_monitor.stats.intervals import at_most, mean_error, normal_interval

# A question wakes nobody, so it does not draw on the audit's false-alarm rate.
_ALPHA = 0.2
_MOST_SKILFUL = 15
_MOST_RELIED_ON = 5
_GROUPS_TRIED = 3
_MAX_FEW = 4
_MIN_SKILL_ADDED = 0.03
_MIN_LOSS_WITHOUT_ONE = 0.2
_MIN_LOSS_WITHOUT_FEW = 0.35
_CLEAR_MARGIN = 0.25
_NEARLY_AS_MUCH = 0.75
_NEARLY_AS_SKILFUL = 0.9


@dataclass(frozen=True)
class _Thresholds:
    """The skill at which a set of columns is asked about.

    `of_one` group and `of_few` columns apply if the other columns cannot make up for them.
    `of_any` applies whatever the other columns can do.
    """

    of_one: float
    of_few: float
    of_any: float


_FOR_CLASSES = _Thresholds(0.36, 0.7, 0.9)  # AUCs of 0.68, 0.85 and 0.95
_FOR_VALUES = 0.7, 0.85


def word_rank_fit(cases: Cases, word: int, limit: float, alpha: float) -> Clue:
    """Measure how much of a value's ranking a single word accounts for."""
    fit, error = explained_share(cases.levels(word), cases.ranks[:, None], cases.clusters)
    name, interval = cases.name(word), normal_interval(fit, error, 2 * alpha)
    label = subject_label(name, cases.space.about(word), starts=True)
    claim = f"{label} by itself explains {percent(fit)} of how the outcomes rank."
    return Clue(at_most(limit, "rank_fit", name, fit, interval), (word,), claim, "warning")


class Dominance:
    """Searches a table's columns for those that dominate.

    Parameters
    ----------
    columns
        The columns to compare, starting with those that the model relies on most.
    questioned
        Those with an open finding. They keep it, rather than pass it to a column much like them.
    """

    def __init__(
        self, cases: Cases, columns: Sequence[int], questioned: Collection[int], max_rank_fit: float
    ) -> None:
        self._cases, self._questioned = cases, questioned
        self._limits = _FOR_CLASSES if cases.classes else _Thresholds(*_FOR_VALUES, max_rank_fit)
        self._alone = {f: AdditiveFit(cases, [f]).skill([f]).value for f in columns}
        ranked = sorted(columns, key=lambda feature: -self._alone[feature])
        self._pool = list(dict.fromkeys([*ranked[:_MOST_SKILFUL], *columns[:_MOST_RELIED_ON]]))
        self._fit = AdditiveFit(cases, self._pool)
        self._whole = self._fit.skill(self._pool).value

    def clues(
        self,
        is_relied_on: Callable[[int], bool],
        answered: Collection[int],
        flagged: Collection[int],
    ) -> list[Clue]:
        """Return a clue for each dominant group, or one for the few columns that dominate.

        The few are sought among columns that are neither `answered` for nor `flagged` by another
        test. Those would bring innocent columns over the threshold with them.
        """
        relied_on = [feature for feature in self._pool if is_relied_on(feature)]
        groups = self._dominant_groups(relied_on)
        few = self._best_few([f for f in relied_on if f not in answered and f not in flagged])
        of_few = self._judge(few, self._limits.of_few, _MIN_LOSS_WITHOUT_FEW) if few[1:] else None
        if of_few and of_few.measure.verdict == "flagged":
            asked = [clue.features for clue in groups if clue.measure.verdict == "flagged"]
            best = max((self._fit.skill(group).value for group in asked), default=None)
            if best is None or best <= self._limits.of_any < self._fit.skill(few).value:
                return [of_few]
        return [c for c in groups if any(f not in answered for f in self._leading(c.features))]

    def _dominant_groups(self, relied_on: Sequence[int]) -> list[Clue]:
        """Judge the most skilful groups, and keep those that can least be done without."""
        found = []
        for group in self._groups(relied_on):
            if clue := self._judge(group, self._limits.of_one, _MIN_LOSS_WITHOUT_ONE):
                found.append((self._loss_without(group), clue))
        found.sort(key=lambda item: -item[0])
        return [clue for loss, clue in found if loss >= _NEARLY_AS_MUCH * found[0][0]]

    def _groups(self, relied_on: Sequence[int]) -> list[list[int]]:
        """Return the most skilful columns, each with those that go together with it."""
        groups: list[list[int]] = []
        for feature in relied_on:
            if len(groups) < _GROUPS_TRIED and not any(feature in group for group in groups):
                groups.append([f for f in self._pool if self._are_alike(feature, f)])
        return groups

    def _are_alike(self, one: int, other: int) -> bool:
        return one == other or self._cases.go_together(one, other)

    def _best_few(self, relied_on: Sequence[int]) -> list[int]:
        """Choose columns one at a time, for as long as each adds clearly to the skill."""
        chosen: list[int] = []
        skill = 0.0
        for _ in range(min(_MAX_FEW, len(relied_on))):
            best, feature = max(
                (self._fit.skill([*chosen, f]).value, f) for f in relied_on if f not in chosen
            )
            if best < skill + _MIN_SKILL_ADDED:
                break
            chosen, skill = [*chosen, feature], best
        return chosen

    def _loss_without(self, group: Sequence[int]) -> float:
        """Return the share of the skill that is lost without these columns."""
        whole = self._skill_with(group)
        return 1 - self._skill_without(group) / whole if whole > 0 else 0

    def _skill_with(self, group: Sequence[int]) -> float:
        # Many columns of noise can make the whole do worse than its part.
        return max(self._whole, self._fit.skill(group).value)

    def _skill_without(self, group: Sequence[int]) -> float:
        return max(0.0, self._fit.skill([f for f in self._pool if f not in group]).value)

    def _judge(self, group: Sequence[int], limit: float, min_loss: float) -> Clue | None:
        cases, skill = self._cases, self._fit.skill(group)
        is_questioned = any(feature in self._questioned for feature in group)
        loss = self._loss_without(group)
        # An open question stays open until its features fall well short of being asked about.
        stands_out = loss >= (min_loss / 2 if is_questioned else min_loss)
        limit = min(limit, self._limits.of_any) if stands_out else self._limits.of_any
        error = len(cases) * mean_error(skill.influence, cases.clusters)
        low, high = normal_interval(skill.value, error, _ALPHA)
        # Only a sample too small to rule out clear dominance leaves a new question unsettled.
        if low <= limit and high <= (
            limit if is_questioned else limit + _CLEAR_MARGIN * (1 - limit)
        ):
            return None
        features = self._subject_first(group)
        value, low, high, limit = map(self._in_usual_units, (skill.value, low, min(high, 1), limit))
        name = "auc" if cases.classes else "rank_fit"
        measure = at_most(limit, name, cases.name(features[0]), value, (low, high))
        return Clue(measure, features, self._claim(group, measure, stands_out=stands_out))

    def _claim(self, group: Sequence[int], skill: Measure, *, stands_out: bool) -> str:
        unit, guess = ("an AUC", 0.5) if self._cases.classes else ("an R² on ranks", 0)
        who = "Together, they predict" if group[1:] else "Alone, it predicts"
        claim = (
            f"{who} the outcome unusually well, with {unit} of {skill.value:.2f}"
            f"{likely(skill.interval, '{:.2f}'.format)} where a guess gets {guess}."
        )
        if not stands_out or len(group) == len(self._pool):
            return claim
        whole = self._in_usual_units(self._skill_with(group))
        rest = self._in_usual_units(self._skill_without(group))
        them = "them" if group[1:] else "it"
        return f"{claim} All the features reach {whole:.2f}, but only {rest:.2f} without {them}."

    def _in_usual_units(self, skill: float) -> float:
        return (skill + 1) / 2 if self._cases.classes else skill

    def _subject_first(self, group: Sequence[int]) -> tuple[int, ...]:
        """Order a group so that chance does not decide which of its columns names the finding."""
        leading = self._leading(group)
        return tuple(sorted(group, key=lambda feature: (feature not in leading, feature)))

    def _leading(self, group: Sequence[int]) -> list[int]:
        """Return the columns that are nearly as skilful by themselves as the group's best."""
        enough = _NEARLY_AS_SKILFUL * max(self._alone[feature] for feature in group)
        return [feature for feature in group if self._alone[feature] >= enough]
