"""The sentences and the table of the proxy check."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from xdl_monitor.checks.context import Context
from xdl_monitor.checks.proxy.gaps import Gap, Pair
from xdl_monitor.checks.proxy.split import Part, Split
from xdl_monitor.results import TableEvidence
from xdl_monitor.results.wording import in_scale, percent, series, with_interval

_ROWS_SHOWN = 8


@dataclass(frozen=True)
class Units:
    """Writes differences in a class's score as points, and those in a value to suit `scale`."""

    output: str | None
    scale: float

    def bare(self, size: float) -> str:
        if self.output is None:
            return in_scale(size, self.scale)
        return (
            f"{100 * size:z.1f}" if self.scale >= 0.01 else in_scale(100 * size, 100 * self.scale)
        )

    def amount(self, size: float) -> str:
        return self.bare(size) + ("" if self.output is None else " points")

    def gap(self, gap: Gap) -> str:
        low, high = map(self.bare, gap.interval)
        return f"{self.amount(gap.size)} ({low} to {high})"


@dataclass(frozen=True)
class Wording:
    """Puts one attribute's split into words. `own` are the attribute's own columns."""

    context: Context
    split: Split
    own: Collection[int]

    @cached_property
    def units(self) -> Units:
        classes, whole = self.context.space.model.output_spec.classes, self.split.whole
        scale = max(whole.gap.size, self.split.limit)
        return Units(classes[whole.output] if classes else None, scale)

    def reason(self, carriers: Sequence[int], others: Sequence[int]) -> str:
        """Describe the gap, the features that carry it, and the other proxies."""
        split, name = self.split, self._name
        if split.verdict == "flagged":
            reason = f"{self._whole_gap()} {self._who_carries(carriers)}"
        elif split.verdict == "passed":
            reason = f"No two groups' {self._scores} differ by more than {self._at_most}."
        elif split.whole.is_clear:
            reason = f"{self._whole_gap()} That may be too small to matter."
        else:
            reason = f"No gap in {self._scores} is clear, though one may reach {self._at_most}."
        if others:
            verb = "stands" if len(others) == 1 else "stand"
            reason += f" The model relies on {self._listed(others)}, which {verb} in for {name}."
        return f"{name}: {reason}"

    def summary(self, feature: int, carry: float | None) -> str:
        """Say why a feature is named. `carry` is given if that is among the reasons."""
        split, name, part = self.split, self._name, self.split.parts[feature]
        label = self.context.subject_label(self.context.name(feature), starts=True)
        tells = f"by itself it explains {percent(carry or 0)} of the variation in {name}"
        if split.verdict_on(feature) == "flagged":
            also = f" It also stands in for {name}: {tells}." if carry else ""
            return (
                f"{label} accounts for {_share(part)} of a gap in scores by {name}. "
                f"{self._whole_gap()} Of that, it adds {self.units.gap(part.gap)}.{also}"
            )
        opening = f"{label} stands in for {name}" + (f": {tells}." if carry else ".")
        if part.own.interval[0] <= 0:
            return f"{opening} It does not clearly move one group's mean score against another's."
        higher, lower = self._groups(part.own.pair)
        total = split.whole.groups.difference(split.whole.scores, part.own.pair).value
        if total < 0:
            rest = f"Other features outweigh that, by {self.units.amount(-total)}."
        elif total < part.own.size:
            rest = f"Other features offset that, which leaves {self.units.amount(total)}."
        else:
            rest = f"The whole gap is {self.units.amount(total)}."
        return (
            f"{opening} It puts the {self._score} {self.units.gap(part.own)} higher for {higher} "
            f"than for {lower}. {rest}"
        )

    def table(self) -> TableEvidence:
        split, units, whole = self.split, self.units, self.split.whole
        largest = sorted(split.terms, key=lambda f: -abs(split.parts[f].gap.size))[:_ROWS_SHOWN]
        shown = {feature: part for feature, part in split.parts.items() if feature in largest}
        rows = [(self._label(f), units.gap(part.gap), _share(part)) for f, part in shown.items()]
        rest = whole.gap.size - sum(part.gap.size for part in shown.values())
        if units.bare(rest) != units.bare(0):
            share = _signed_percent(rest / whole.gap.size) if whole.is_clear else "–"
            rows.append(("Everything else", units.amount(rest), share))
        higher, lower = self._groups(whole.gap.pair)
        return TableEvidence(
            title=f"Where the gap in scores by {self._name} comes from",
            note=f"How much higher each feature puts the {self._score} for {higher} than for "
            f"{lower}. A negative part narrows the gap.",
            columns=("Feature", "Part of the gap", "Share"),
            rows=(
                *rows,
                ("The whole gap", units.gap(whole.gap), "100%" if whole.is_clear else "–"),
            ),
        )

    def _whole_gap(self) -> str:
        whole, units = self.split.whole, self.units
        higher, lower = self._groups(whole.gap.pair)
        means = (whole.groups.mean(whole.scores, group).value for group in whole.gap.pair)
        high, low = (units.bare(mean) + "%" * (units.output is not None) for mean in means)
        return (
            f"The {self._score} is {high} for {higher} and {low} for {lower}, a gap of "
            f"{units.gap(whole.gap)}."
        )

    def _who_carries(self, carriers: Sequence[int]) -> str:
        split = self.split
        named = [f for f in split.parts if f in self.own and split.verdict_on(f) == "flagged"]
        if named := [feature for feature in split.parts if feature in (*named, *carriers)]:
            shares = (f"{self._label(f)} ({split.parts[f].share:.0%})" for f in named)
            return f"Much of it comes from {series(shares)}."
        if not split.parts:
            return "No feature could be tested."
        feature, part = next(iter(split.parts.items()))
        if split.is_unexplained:
            verdict = "It takes more rows to tell whether any one feature carries much of it."
        elif 2 * sum(split.parts[term].gap.size for term in split.terms) < split.whole.gap.size:
            verdict = "Most of it comes from untested features, or from several acting together."
        else:
            verdict = "It is spread thinly over many features."
        return f"{verdict} The largest part is that of {self._label(feature)}, {_share(part)}."

    def _label(self, feature: int) -> str:
        label = self.context.subject_label(self.context.name(feature))
        return f"{label} itself" if feature in self.own else label

    def _listed(self, features: Sequence[int]) -> str:
        return series(map(self._label, features))

    def _groups(self, pair: Pair) -> list[str]:
        """Name two groups. A bare value, such as 1 or "yes", would mean nothing."""
        values = (self.split.whole.groups.attribute.values[group] for group in pair)
        return [v if v.startswith(f"{self._name} ") else f"{self._name} = {v}" for v in values]

    @property
    def _name(self) -> str:
        return self.split.whole.groups.attribute.name

    @property
    def _score(self) -> str:
        if self.units.output is None:
            return "mean predicted value"
        if self.context.space.model.output_spec.has_only_labels:
            return f"share labelled “{self.units.output}”"
        return f"mean score for “{self.units.output}”"

    @property
    def _scores(self) -> str:
        return "mean predicted values" if self.units.output is None else "mean scores"

    @property
    def _at_most(self) -> str:
        return self.units.amount(self.split.whole.at_most)


def _share(part: Part) -> str:
    return with_interval(part.share, part.share_interval, _signed_percent)


def _signed_percent(share: float) -> str:
    return f"{share:z.0%}"
