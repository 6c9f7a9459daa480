"""The sentences and the table of the proxy check."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from xdl_monitor.checks.context import Context
from xdl_monitor.checks.proxy.gaps import Gap, Pair
from xdl_monitor.checks.proxy.split import Part, Split
from xdl_monitor.results import Measure, TableEvidence
from xdl_monitor.results.wording import in_scale, likely, percent, series, with_interval

_ROWS_SHOWN = 8
_NEARLY_ALL, _MORE_THAN_ALL = 0.95, 1.1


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

    def likely_gap(self, gap: Gap) -> str:
        return self.amount(gap.size) + likely(gap.interval, self.bare)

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
            reason = f"{self._whole_gap()} It takes more rows to tell whether that matters."
        else:
            reason = f"No gap in {self._scores} is clear, though one may reach {self._at_most}."
        if others:
            verb = "stands" if len(others) == 1 else "stand"
            reason += f" The model relies on {self._listed(others)}, which {verb} in for {name}."
        return f"{name}: {reason}"

    def summary(self, feature: int, carry: Measure | None) -> str:
        """Say why a feature is named. `carry` is given if that is among the reasons."""
        split, name, part = self.split, self._name, self.split.parts[feature]
        subject = self.context.name(feature)
        label = self.context.subject_label(subject, starts=True)
        tells = ""
        if carry:
            tells = (
                f" Knowing it alone removes {percent(carry.value or 0)}"
                f"{likely(carry.interval)} of the uncertainty about a row's {name}."
            )
        if split.verdict_on(feature) == "flagged":
            higher, lower = self._groups(split.whole.gap.pair)
            share = part.share or 0
            extent = f"{share:.0%} of it" if share < _NEARLY_ALL else "about all of it"
            if share > _MORE_THAN_ALL:
                extent = "more than all of it, as other features narrow it"
            return (
                f"{label} makes the model score {higher} above {lower}. {self._whole_gap()} "
                f"{label} accounts for {self.units.likely_gap(part.gap)}, which is {extent}.{tells}"
            )
        opening = f"{label} can stand in for {name}.{tells}"
        if part.own.interval[0] <= 0:
            return f"{opening} It does not clearly move one group's scores against another's."
        higher, lower = self._groups(part.own.pair)
        total = split.whole.groups.difference(split.whole.scores, part.own.pair).value
        if total < 0:
            rest = f"Other features outweigh that, by {self.units.amount(-total)}."
        elif total < part.own.size:
            rest = f"Other features offset that, which leaves {self.units.amount(total)}."
        else:
            rest = f"The whole gap is {self.units.amount(total)}."
        return (
            f"{opening} It raises the {self._score} by {self.units.likely_gap(part.own)} for "
            f"{higher}, compared with {lower}. {rest}"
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
            subject=self._name,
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
            f"{units.likely_gap(whole.gap)}."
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
            verdict = "It takes more rows to tell whether any one feature causes much of it."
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
        attribute = self.split.whole.groups.attribute
        return [attribute.group_label(attribute.values[group]) for group in pair]

    @property
    def _name(self) -> str:
        return self.split.whole.groups.attribute.name

    @property
    def _score(self) -> str:
        spec = self.context.space.model.output_spec
        if self.units.output is None:
            return f"mean predicted {spec.outcome or 'value'}"
        label = spec.class_label(self.units.output)
        if spec.has_only_labels:
            return f"share of rows given {label}"
        return f"mean score for {label}" if spec.kind == "scores" else f"mean chance of {label}"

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
