"""The proxy check. A feature is named for any of three reasons, each with its own measure.

- `gap_part`: it carries a material part of the widest gap in scores between groups.
- `own_gap`: it opens a material gap by itself, even if other features cancel that.
- `carry`: the model relies on it, and it predicts the group.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from xdl_monitor.checks.base import Check, Flag, Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.proxy.gaps import Groups, ScoreGap
from xdl_monitor.checks.proxy.split import Split
from xdl_monitor.checks.proxy.wording import Wording
from xdl_monitor.checks.shared.groups import Attribute, attributes, contrasts, with_group_caveats
from xdl_monitor.checks.shared.policy import matching_columns
from xdl_monitor.checks.shared.shortlist import with_shortlist_caveat
from xdl_monitor.checks.shared.verdicts import (
    MIN_ROWS,
    as_inconclusive,
    majority_status,
    merge_outcomes,
)
from xdl_monitor.checks.shared.wording import TOO_FEW_ROWS
from xdl_monitor.config import Section
from xdl_monitor.explainers.shapley.every_row import row_contributions
from xdl_monitor.results import GroupGap, Impact, Measure
from xdl_monitor.seeds import stream
from xdl_monitor.stats.folds import explained_share
from xdl_monitor.stats.intervals import at_most, size_interval

_JUDGED = "carry", "gap_part", "own_gap"
# What an endpoint's plan leaves over. With less, the split uses only the queries already made.
_SHARE_OF_BUDGET = 0.02


class ProxyOptions(Section):
    """Options of the `proxy` check."""

    max_carry: float = Field(0.1, gt=0, lt=1)
    """The highest R² with which a feature may predict a protected attribute."""
    max_gap: float = Field(0.1, gt=0)
    """The widest gap between groups' mean scores for which no feature is named, in standard
    deviations of the scores."""


class Proxy(Check[ProxyOptions]):
    name = "proxy"
    question = "Which features make the model score groups differently, or stand in for a group?"
    glossary: ClassVar = {
        "score_gap": "The widest difference between two groups' mean scores. High is bad.",
        "gap_part": "How much the feature adds to that gap (its Shapley value). The parts add up "
        "to the gap, and one that narrows it is negative. High is bad.",
        "gap_share": "The feature's part, as a share of the gap. High is bad.",
        "own_gap": "The widest gap that the feature opens by itself between any two groups, "
        "whether or not other features cancel it. High is bad.",
        "carry": "How well the feature, by itself, tells one group from the rest (held-out R²): "
        "0 is not at all, and 1 is perfectly. High is bad.",
    }
    alarm_share = 0.05
    kinds = ("table", "text")
    Options = ProxyOptions

    def run(self, context: Context) -> Outcome:
        traffic = context.traffic
        protected = attributes(traffic.sample, context.settings.policy)
        if not protected:
            return Outcome("skipped", "No protected attribute is logged (policy.protected).")
        if traffic.independent_rows < MIN_ROWS:
            return Outcome("inconclusive", TOO_FEW_ROWS)
        protected = [each.without_small_groups(MIN_ROWS, traffic.clusters) for each in protected]
        alpha = context.alpha / len(protected)
        splits = self._splits(context, [each for each in protected if len(each.values) > 1], alpha)
        outcomes = [
            self._judge(context, splits[each.name], alpha)
            if each.name in splits
            else Outcome("inconclusive", f"{each.name}: {each.why_untestable(MIN_ROWS)}")
            for each in protected
        ]
        outcome = merge_outcomes(outcomes)
        if len(splits) == len(protected):
            outcome = _without_idle_features(outcome, context)
        return with_shortlist_caveat(outcome, context)

    def _splits(
        self, context: Context, protected: Sequence[Attribute], alpha: float
    ) -> dict[str, Split]:
        """Split each attribute's gap. They all share the same queries."""
        traffic, budget = context.traffic, context.plan.queries
        gaps = {each.name: ScoreGap.of(Groups(traffic, each), alpha) for each in protected}
        if not (outputs := sorted({gap.output for gap in gaps.values()})):
            return {}
        queries = None if budget is None else int(_SHARE_OF_BUDGET * budget)
        rng = stream(context.settings.seed, self.name)
        added = row_contributions(
            traffic.space, traffic.reliance, context.features, outputs, queries, rng
        )
        return {
            name: Split.of(
                gap,
                {feature: rows[:, outputs.index(gap.output)] for feature, rows in added.items()},
                self.options.max_gap,
                alpha,
            )
            for name, gap in gaps.items()
        }

    def _judge(self, context: Context, split: Split, alpha: float) -> Outcome:
        attribute, gap = split.whole.groups.attribute, split.whole.gap
        own = matching_columns(attribute.name, context.space, context.settings.traffic.one_hot)
        words = Wording(context, split, own)
        measured = {
            feature: self._measures(context, split, feature, alpha) for feature in split.parts
        }
        for feature in set(own) & set(measured):  # an attribute is no proxy for itself
            shown = (m for m in measured[feature] if m.name in ("gap_part", "gap_share"))
            measured[feature] = [m.model_copy(update={"verdict": None}) for m in shown]
        named = [f for f, found in measured.items() if any(m.verdict == "flagged" for m in found)]
        carriers = [feature for feature in named if split.verdict_on(feature) == "flagged"]
        whole = Measure(
            name="score_gap", subject=attribute.name, value=gap.size, interval=gap.interval
        )
        measures = [measure for found in measured.values() for measure in found]
        dummies = [name for name in map(context.name, own) if name != attribute.name]
        # A feature's part of a gap counts only once that gap is certain.
        counted = _JUDGED if split.verdict == "flagged" else ("carry", "own_gap")
        status = majority_status([m.verdict for m in measures if m.verdict and m.name in counted])
        outcome = Outcome(
            "inconclusive" if split.is_unexplained and not named else status,
            words.reason(carriers, [feature for feature in named if feature not in carriers]),
            [whole, *measures],
            [_flag(words, feature, measured[feature]) for feature in named],
            [words.table()] if named or split.whole.is_clear else [],
            exempt={"carry": [*context.other_than(_relied_on(context)), *dummies]},
        )
        return with_group_caveats(outcome, attribute)

    def _measures(
        self, context: Context, split: Split, feature: int, alpha: float
    ) -> list[Measure]:
        name, part = context.name(feature), split.parts[feature]
        attribute = split.whole.groups.attribute
        its_part = at_most(
            split.least_part, "gap_part", name, part.gap.size, part.gap.interval, attribute.name
        ).model_copy(update={"verdict": split.verdict_on(feature)})
        # Another pair of groups may be the widest tonight, which has not mended an open finding.
        is_open = name in context.history.watched and split.verdict != "passed"
        if is_open and its_part.verdict == "passed" and part.own.interval[0] > split.least_part:
            its_part = as_inconclusive(its_part)
        reach = max(0.0, part.own.interval[0]), part.own_at_most
        own = at_most(
            split.least_own_gap, "own_gap", name, abs(part.own.size), reach, attribute.name
        )
        share = Measure(
            name="gap_share",
            subject=name,
            qualifier=attribute.name,
            value=part.share,
            interval=part.share_interval,
        )
        if not context.traffic.relies_on(feature):
            return [its_part, own, share]
        alpha /= len(split.parts)
        return [self._carry(context, feature, attribute, alpha), its_part, own, share]

    def _carry(self, context: Context, feature: int, attribute: Attribute, alpha: float) -> Measure:
        known = attribute.groups >= 0
        levels, clusters = context.space.levels(feature)[known], context.traffic.clusters[known]
        # Each group is set against the rest, or large groups would hide a proxy for a small one.
        groups = contrasts(range(len(attribute.values)))
        carry, error = max(
            explained_share(levels, 1.0 * (attribute.groups[known, None] == group), clusters)
            for group in groups
        )
        name, interval = context.name(feature), size_interval(carry, error, alpha / len(groups))
        return at_most(self.options.max_carry, "carry", name, carry, interval, attribute.name)


def _relied_on(context: Context) -> list[int]:
    return [feature for feature in context.features if context.traffic.relies_on(feature)]


def _without_idle_features(outcome: Outcome, context: Context) -> Outcome:
    """Exempt the features that the model hardly uses and that always pass, to keep it short."""
    unsettled = {m.subject for m in outcome.measures if m.verdict in ("flagged", "inconclusive")}
    idle = [name for name in context.other_than(_relied_on(context)) if name not in unsettled]
    return replace(
        outcome,
        measures=[m for m in outcome.measures if m.qualifier is None or m.subject not in idle],
        exempt={**outcome.exempt, "gap_part": idle, "own_gap": idle},
    )


def _flag(words: Wording, feature: int, measures: Sequence[Measure]) -> Flag:
    first = next(measure for measure in measures if measure.verdict == "flagged")
    return Flag(
        first,
        "warning",  # whether a proxy is justified is a person's judgement
        words.summary(feature, first if first.name == "carry" else None),
        f"Decide whether {words.context.subject_label(first.subject)} is justified on its merits, "
        f"despite its link to {first.qualifier}. If so, accept this finding. If not, retrain "
        "without it.",
        impact=Impact(gap=_gap_at_stake(words.split, feature, words.units.output)),
    )


def _gap_at_stake(split: Split, feature: int, output: str | None) -> GroupGap:
    """Return the gap in scores between the two groups that the feature is named for."""
    whole, own = split.whole, split.parts[feature].own
    is_its_own = split.verdict_on(feature) != "flagged" and own.interval[0] > 0
    pair = own.pair if is_its_own else whole.gap.pair
    size = whole.groups.difference(whole.scores, pair).value
    names = [whole.groups.attribute.values[group] for group in pair]
    higher, lower = names if size >= 0 else names[::-1]
    return GroupGap(higher=higher, lower=lower, output=output, size=abs(size))
