"""The confounding check: does changing the model's decision also change a protected attribute?

This is xGEM. A generator turns real rows into exemplars: realistic rows nearby that get another
decision. An oracle, a classifier that predicts the attribute from the inputs, reads the group of
each row and of its exemplar. The statistic is the directional measure: how far the oracle's
probability moves with the decision. An attribute is flagged when the whole interval of
that is above `threshold`. An attribute that is itself an input is also tested by its flip rate.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from xdl_monitor.checks.base import Check, Outcome
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.confounding.attribute_audit import AttributeAudit
from xdl_monitor.checks.confounding.direct_use import judge_direct_use
from xdl_monitor.checks.confounding.glossary import GLOSSARY
from xdl_monitor.checks.confounding.options import ConfoundingOptions, SuppliedModels
from xdl_monitor.checks.confounding.text.run import TextRun
from xdl_monitor.checks.confounding.xgem import XgemRun
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.cut_offs import with_cut_off_caveats
from xdl_monitor.checks.shared.groups import (
    Attribute,
    attributes,
    intersections,
    with_group_caveats,
)
from xdl_monitor.checks.shared.policy import matching_columns
from xdl_monitor.checks.shared.verdicts import merge_outcomes
from xdl_monitor.config import Settings
from xdl_monitor.data.names import Vocabulary
from xdl_monitor.data.sample import Floats, Inputs
from xdl_monitor.errors import InputError, listing
from xdl_monitor.explainers.xgem.oracle import Oracle
from xdl_monitor.models.columns.categories import is_free_text
from xdl_monitor.results import Evidence, SeriesEvidence

_MIN_GROUP_ROWS = 100
_PASS_CAVEAT = " This does not mean that outcomes are equal between groups: see disparity."


class Confounding(Check[ConfoundingOptions]):
    name = "confounding"
    question = "Does the model decide by the traits that reveal a protected attribute?"
    glossary = GLOSSARY
    alarm_share = 0.15
    kinds = ("table", "image", "text")
    reads_reliance = False
    Options = ConfoundingOptions

    _supplied = SuppliedModels()

    @property
    def spare_columns(self) -> Collection[str]:
        return self.options.oracles.keys()

    def wants_larger_sample(self, settings: Settings) -> bool:
        """Most of the interval is the oracle's error, which only more rows can shrink."""
        is_table = settings.traffic.kind == "table"
        return is_table and bool(settings.policy.protected) and not settings.model.url

    def prepared(self, settings: Settings, traffic: Cohort) -> Self:
        if self.options.band and traffic.space.model.output_spec.classes:
            raise InputError("checks.confounding.band is for a model of values. Remove it.")
        if self.options.encoder and settings.traffic.kind == "text":
            raise InputError("checks.confounding: texts need no encoder and decoder. Remove them.")
        check = type(self)(self.options)
        check._supplied = SuppliedModels.load(self.options, settings, traffic)
        return check

    def for_the_record(self) -> dict[str, Any]:
        files = {"encoder": True, "decoder": True, "oracles": {"__all__": {"path"}}}
        hashes = {
            f"{file.role} of {file.subject}": file.sha256 for file in self._supplied.artefacts()
        }
        return self.options.model_dump(mode="json", exclude=files) | {"files": hashes}  # type: ignore[arg-type]

    @classmethod
    def from_the_record(
        cls, recorded: Mapping[str, Any], table: Mapping[str, Any]
    ) -> dict[str, Any]:
        files = ("encoder", "decoder", "oracles") if recorded["files"] else ()
        options = {key: value for key, value in recorded.items() if key not in ("files", "oracles")}
        return options | {key: table[key] for key in files if key in table}

    def run(self, context: Context) -> Outcome:
        policy, rows = context.settings.policy, context.larger or context.traffic
        singles = attributes(rows.sample, policy, like=context.traffic.sample)
        crossed = intersections(singles, policy)
        singles += [
            self._attribute_from_oracle(rows, name)
            for name in self._supplied.oracles
            if name not in context.traffic.sample.protected
        ]
        if not singles:
            return Outcome("skipped", "No attribute is protected (policy.protected).")
        one_hot = context.settings.traffic.one_hot
        inputs = [each for each in singles if matching_columns(each.name, context.space, one_hot)]
        tests = len(singles) + len(inputs) + len(crossed)
        context = replace(context, alpha=context.alpha / tests)
        max_flip_rate = self.options.max_direct_flip_rate
        parts: list[Outcome] = []
        for attribute in (*singles, *crossed):
            if not attribute.parts:
                parts.append(judge_direct_use(context, attribute.name, max_flip_rate))
            # A search could add no finding to one on the attribute, or on one that it crosses.
            flagged = {flag.measure.subject for part in parts for flag in part.flags}
            if flagged.isdisjoint({attribute.name, *attribute.parts}):
                parts.append(self._judge(context, rows, attribute))
        outcome = with_cut_off_caveats(merge_outcomes(parts), context)
        used = (*self._supplied.artefacts(), *outcome.artefacts)
        artefacts = {artefact.sha256: artefact for artefact in used}
        return replace(
            outcome,
            reason=outcome.reason + (_PASS_CAVEAT if outcome.status == "passed" else ""),
            evidence=_with_one_confidence_chart(outcome.evidence),
            artefacts=list(artefacts.values()),
        )

    def _judge(self, context: Context, rows: Cohort, attribute: Attribute) -> Outcome:
        # Further rows are for narrower intervals. Rarer groups would only bring wide ones back.
        least = round(_MIN_GROUP_ROWS * rows.independent_rows / context.traffic.independent_rows)
        attribute = attribute.without_small_groups(least, rows.clusters)
        audit = AttributeAudit.of(replace(context, traffic=rows), self.options, attribute)
        if not (outcome := self._outcome_if_untestable(context, audit, least)):
            outcome = _run_class(context)(audit, self._supplied).run(
                self._supplied_oracle(attribute)
            )
            outcome = with_group_caveats(outcome, attribute)
        if attribute.parts and outcome.status == "inconclusive":
            # Its groups are small, and that must not undo the verdicts on its attributes.
            outcome = replace(outcome, status="skipped", reason=f"unsettled, as {outcome.reason}")
        return replace(outcome, reason=f"{attribute.name}: {outcome.reason}")

    def _outcome_if_untestable(
        self, context: Context, audit: AttributeAudit, min_group_rows: int
    ) -> Outcome | None:
        attribute = audit.attribute
        if reason := attribute.why_untestable(min_group_rows):
            return Outcome("skipped" if attribute.parts else "inconclusive", reason)
        if len(audit.common_classes) < 2 and self.options.band:
            return Outcome("inconclusive", "too few values lie on one side of its band.")
        if len(audit.common_classes) < 2:
            return Outcome("inconclusive", "the model gives nearly every row the same decision.")
        if texts := _texts_relied_on(context):
            return Outcome("inconclusive", f"the check cannot vary the text in {listing(texts)}.")
        if not audit.can_afford_search(_run_class(context).queries_per_exemplar):
            if context.settings.model.url or context.settings.budget.queries:
                return Outcome("inconclusive", "budget.queries is too low for it. Raise that.")
            return Outcome("inconclusive", "the model is too slow for budget.time. Raise that.")
        if oracle := self._supplied.oracles.get(attribute.name):
            known = Vocabulary(oracle.classes)
            if absent := [value for value in attribute.values if known.match(value) is None]:
                return Outcome("inconclusive", f"its oracle has no class {absent[0]}.")
        return None

    def _attribute_from_oracle(self, rows: Cohort, name: str) -> Attribute:
        """Build an attribute that the traffic has no column for, from its oracle's predictions."""
        oracle = self._supplied.oracles[name]
        return Attribute(name, oracle.classes, oracle(rows.space.inputs).argmax(axis=1), 0)

    def _supplied_oracle(self, attribute: Attribute) -> Oracle | None:
        """Return the supplied oracle, if any, with its columns in the order of the groups."""
        if (oracle := self._supplied.oracles.get(attribute.name)) is None:
            return None
        known = Vocabulary(oracle.classes)
        columns = [oracle.classes.index(str(known.match(value))) for value in attribute.values]

        def probabilities(inputs: Inputs) -> Floats:
            return oracle(inputs)[:, columns]

        return probabilities


def _run_class(context: Context) -> type[XgemRun]:
    return TextRun if context.settings.traffic.kind == "text" else XgemRun


def _texts_relied_on(context: Context) -> list[str]:
    """Name the columns of free text that the model relies on."""
    columns = {feature: context.space.column(feature) for feature in context.features}
    return [
        context.name(feature)
        for feature, column in columns.items()
        if column is not None and is_free_text(column) and context.traffic.relies_on(feature)
    ]


def _with_one_confidence_chart(blocks: Sequence[Evidence]) -> list[Evidence]:
    """Keep only the first confidence chart, which describes the model and not an attribute."""
    charts = [block for block in blocks if isinstance(block, SeriesEvidence)]
    return [*(block for block in blocks if not isinstance(block, SeriesEvidence)), *charts[:1]]
