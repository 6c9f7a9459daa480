"""The confounding check: xGEM, judged by the directional measure."""

from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from xdl_monitor.checks.check import Check, Flag, Outcome, combined
from xdl_monitor.checks.confounding.direction import (
    FEWEST_EXEMPLARS,
    Direction,
    direction,
    paper_metric,
)
from xdl_monitor.checks.confounding.pairs import Attribute, typical_pairs
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.intervals import at_most, size_interval, verdict_above
from xdl_monitor.config import Section
from xdl_monitor.results import Column, Ints, Measure
from xdl_monitor.results.wording import cell, count, percent
from xdl_monitor.seeds import stream

if TYPE_CHECKING:
    from xdl_monitor.explainers.xgem.exemplars import Exemplars

_SMALLEST_GROUP = 100
_TWO_VALUED = 0.98
_QUERIES_AN_EXEMPLAR = 250


class ConfoundingOptions(Section):
    threshold: float = Field(0.15, gt=0, lt=1)
    min_oracle_accuracy: float = Field(0.8, gt=0.5, lt=1)
    exemplars: int = Field(1000, ge=4 * FEWEST_EXEMPLARS)


class Confounding(Check[ConfoundingOptions]):
    name = "confounding"
    question = "Does changing the model's decision mean changing how a protected attribute looks?"
    glossary: ClassVar = {
        "directional": "How much more often a changed decision moves a row between the groups in "
        "one direction than in the other: 0 is no direction, and 1 is always. This decides.",
        "paper_metric": "The xGEM paper's metric: the share of exemplars that look like another "
        "group than their row's. Chance and the oracle's errors raise it too.",
        "oracle_accuracy": "How well the attribute can be read from the model's inputs, as "
        "balanced accuracy on held-out rows. Below the threshold there is no verdict.",
        "oracle_odds_gap": "The most that the oracle's error rates differ between outcomes.",
        "exemplars_found": "The share of searches that reached the other decision.",
        "reconstruction_agreement": "The share of rows whose decision survives being redrawn by "
        "the generator. Only those are searched.",
    }
    alarm_share = 0.2
    kinds = ("table", "image")
    Options = ConfoundingOptions

    def run(self, context: Context) -> Outcome:
        protected = context.traffic.sample.protected
        if not protected:
            return Outcome("skipped", "policy.protected names no attribute.")
        if len(context.space.model.reading.classes) != 2:
            return Outcome("skipped", "It needs a model of two classes.")
        context = replace(context, alpha=context.alpha / len(protected))
        parts = []
        for name, column in protected.items():
            column = _without_rare_values(column)
            values = [cell(value) for value in column.values[~column.is_missing]]
            part = self._audit(context, Attribute(name, values, column))
            parts.append(replace(part, reason=f"{name}: {part.reason}"))
        return combined(parts)

    def _audit(self, context: Context, attribute: Attribute) -> Outcome:
        if obstacle := _obstacle(context, attribute):
            return obstacle
        known = attribute.column.codes < 2
        answers, truths = context.space.answers[known], context.traffic.outcomes[known]
        labels = np.where(np.isnan(truths), answers, truths).astype(int)
        outcome, leaning = self._balanced_on(labels, context, attribute)
        # Where outcomes themselves favour a group, balancing on them tilts the VAE against it, and
        # a blind model seems to lean that way. Balancing on decisions is neutral to such a model.
        groups = attribute.column.codes[known]
        label_gap = labels[groups == 1].mean() - labels[groups == 0].mean()
        if outcome.status != "passed" and leaning * label_gap < 0 and (labels != answers).any():
            outcome, _ = self._balanced_on(answers.astype(int), context, attribute)
        return outcome

    def _balanced_on(
        self, labels: Ints, context: Context, attribute: Attribute
    ) -> tuple[Outcome, float]:
        """The outcome, and the directional measure with its sign."""
        # These import torch, which takes seconds.
        from xdl_monitor.explainers.xgem.exemplars import generate_exemplars
        from xdl_monitor.explainers.xgem.networks import balancing_weights
        from xdl_monitor.explainers.xgem.oracle import fit_oracle
        from xdl_monitor.explainers.xgem.vae import fit_vae

        space, rng = context.space, stream(context.settings.seed, self.name, attribute.name)
        known = attribute.column.codes < 2
        inputs = {name: column.take(known) for name, column in space.inputs.items()}
        groups, answers = attribute.column.codes[known], space.answers[known]
        vectors = space.vectors()
        oracle = fit_oracle(vectors, inputs, groups, labels, rng)
        needed = self.options.min_oracle_accuracy
        measures = [
            _measure("oracle_accuracy", attribute, oracle.accuracy, needed),
            _measure("oracle_odds_gap", attribute, oracle.odds_gap),
        ]
        if oracle.accuracy < needed:
            reason = (
                f"the oracle reads it from the model's inputs with {percent(oracle.accuracy)} "
                f"accuracy, and a verdict needs {percent(needed)}."
            )
            return Outcome("inconclusive", reason, measures), 0.0
        # Unbalanced, the VAE would learn that group and outcome go together, and blame the model.
        vae = fit_vae(vectors, inputs, balancing_weights(2 * labels + groups), rng)
        per_cell = min(self.options.exemplars, space.query_limit // _QUERIES_AN_EXEMPLAR) // 4
        exemplars = generate_exemplars(space.model, inputs, answers, vae, oracle, per_cell, rng)
        if (found := direction(exemplars)) is None:
            reason = "too few exemplars were found in one of its groups."
            return Outcome("inconclusive", reason, measures), 0.0
        outcome = self._judge(context, attribute, exemplars, found)
        return replace(outcome, measures=[*outcome.measures, *measures]), found.value

    def _judge(
        self, context: Context, attribute: Attribute, exemplars: "Exemplars", found: Direction
    ) -> Outcome:
        interval = size_interval(found.value, found.standard_error, context.alpha)
        threshold = self.options.threshold
        deciding = at_most(threshold, "directional", attribute.name, abs(found.value), interval)
        verdict = verdict_above(interval, threshold)
        codes = attribute.column.codes
        measures = [
            deciding,
            _measure("paper_metric", attribute, paper_metric(exemplars, codes[codes < 2])),
            _measure("exemplars_found", attribute, len(exemplars.rows) / exemplars.searched),
            _measure("reconstruction_agreement", attribute, exemplars.faithful_share),
        ]
        reason = {
            "flagged": "decisions and the look of the attribute change together.",
            "passed": "changing a decision favours neither group's look.",
            "inconclusive": "the measure is too near its threshold to tell.",
        }[verdict]
        favoured = int(found.value > 0)
        flags = (
            [_flag(context, attribute, deciding, favoured, exemplars.carriers)]
            if verdict == "flagged"
            else []
        )
        pairs = typical_pairs(context, attribute, exemplars, favoured if flags else None)
        return Outcome(verdict, reason, measures, flags, pairs)


def _without_rare_values(column: Column) -> Column:
    """A few rows of a third value, such as `Unknown`, count as missing."""
    counts = np.where(column.is_missing, 0, column.counts())
    commonest = np.argsort(-counts, kind="stable")[:2]
    if counts[commonest].sum() < _TWO_VALUED * counts.sum():
        return column
    cells = column.cells()
    cells[~np.isin(column.codes, commonest)] = np.nan if column.is_numeric else None
    return Column.of(cells)


def _obstacle(context: Context, attribute: Attribute) -> Outcome | None:
    if len(attribute.values) != 2:
        values = count(len(attribute.values), "value")
        return Outcome("skipped", f"it has {values} in this sample, and the check needs two.")
    if context.space.query_limit < 4 * FEWEST_EXEMPLARS * _QUERIES_AN_EXEMPLAR:
        return Outcome("inconclusive", "the model is too slow for budget.time. Raise that.")
    smallest = int(attribute.column.counts()[:2].min())
    if smallest < _SMALLEST_GROUP:
        rows = count(smallest, "row")
        return Outcome("inconclusive", f"one group has {rows}, and needs {_SMALLEST_GROUP}.")
    if np.bincount(context.space.answers.astype(int), minlength=2).min() < FEWEST_EXEMPLARS:
        return Outcome("inconclusive", "the model gives nearly every row the same decision.")
    return None


def _measure(
    name: str, attribute: Attribute, value: float | None, threshold: float | None = None
) -> Measure:
    return Measure(name=name, subject=attribute.name, value=value, threshold=threshold)


def _flag(
    context: Context,
    attribute: Attribute,
    measure: Measure,
    favoured: int,
    carriers: tuple[str, ...],
) -> Flag:
    first, second = context.space.model.reading.classes
    name, values = attribute.name, attribute.values
    through = f", mostly through {' and '.join(carriers)}" if carriers else ""
    assert measure.value is not None
    assert measure.threshold is not None
    return Flag(
        measure,
        "critical" if measure.value >= 2 * measure.threshold else "warning",
        f"The model is confounded with {name}: small changes that turn {first} into {second} tend "
        f"to make a row look like {values[favoured]} rather than {values[1 - favoured]}{through}.",
        "Check the training labels for bias. Then retrain on reweighted data, or without the "
        f"features that stand in for {name}; the exemplar pairs show them.",
        "attribute",
    )
