"""Runs xGEM, which tests whether a model's decisions are tied to a protected attribute.

An *oracle* is a classifier that guesses a row's group, such as its sex, from the model's inputs. A
*generator*, by default a VAE, makes realistic rows. An *exemplar* is a generated row that is close
to a real one but gets another decision. A model is confounded if its exemplars tend to move
towards one group. The stages are: test the oracle, fit generators, find exemplars, judge.
"""

from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np

from xdl_monitor.checks.base import Outcome
from xdl_monitor.checks.confounding.artefacts import reuse_or_fit
from xdl_monitor.checks.confounding.attribute_audit import AttributeAudit
from xdl_monitor.checks.confounding.contrasts import Contrasts
from xdl_monitor.checks.confounding.generator_quality import (
    describe_shortfall,
    look_kept,
    reconstruction_quality,
    search_quality,
)
from xdl_monitor.checks.confounding.options import SuppliedModels
from xdl_monitor.checks.confounding.oracle_quality import error_table, measure_oracle
from xdl_monitor.checks.confounding.readability import GroupScale
from xdl_monitor.checks.confounding.search import SearchResult, search_exemplars
from xdl_monitor.checks.confounding.verdict import judge_exemplars, judge_unreadable
from xdl_monitor.checks.shared.policy import fixed_features
from xdl_monitor.data.sample import Floats
from xdl_monitor.explainers.xgem import recalibration
from xdl_monitor.explainers.xgem.exemplars import Generator, LatentFold, Manifold
from xdl_monitor.explainers.xgem.oracle import Oracle, Panel, SavedOracle
from xdl_monitor.explainers.xgem.recalibration import GroupReader
from xdl_monitor.explainers.xgem.vae import SavedVaes
from xdl_monitor.results import Artefact, Evidence, Measure
from xdl_monitor.results.wording import percent


class Searched(NamedTuple):
    """The exemplars, the generators' quality, and how much of each group's look they can draw."""

    result: SearchResult
    quality: list[Measure]
    look_kept: Floats


@dataclass
class XgemRun:
    """The stages of one audit. It gathers what each measures, so an early end still reports that.

    The oracle and generators are fitted to rows in which group and label are unrelated. A second,
    *plain* oracle is fitted to the traffic as it is, and shows what that balancing hides or adds.
    """

    queries_per_exemplar: ClassVar[int] = 250

    audit: AttributeAudit
    supplied: SuppliedModels
    measures: list[Measure] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    artefacts: list[Artefact] = field(default_factory=list)
    remarks: str = ""

    def run(self, oracle: Oracle | None) -> Outcome:
        """Judge the attribute with the supplied `oracle` or, if that is None, with fitted ones."""
        outcome = self._judge(oracle)
        return replace(
            outcome,
            reason=outcome.reason + self.remarks,
            measures=[*outcome.measures, *self.measures],
            evidence=[*outcome.evidence, *self.evidence],
            artefacts=self.artefacts,
        )

    def _judge(self, oracle: Oracle | None) -> Outcome:
        audit, unbalanced = self.audit, replace(self.audit, balances_labels=False)
        if oracle:
            panel = Panel.of_one(oracle, audit.population)
        else:
            panel = self._fit_plain_oracle(unbalanced)
        plain = GroupScale.of(unbalanced, panel)
        if not plain.is_readable.any():
            return judge_unreadable(audit, plain, is_fitted=oracle is None)

        scale = GroupScale.of(audit, panel if oracle else self._fit_oracle())
        read = self._test_oracle(scale.panel)
        is_readable = plain.is_readable
        if needed := audit.options.min_oracle_accuracy:
            is_readable &= scale.accuracies >= needed
            if not is_readable.any():
                return Outcome(
                    "inconclusive",
                    f"the model's inputs reveal it with {percent(scale.accuracies.max())} "
                    f"accuracy, and min_oracle_accuracy asks for {percent(needed)}.",
                )

        model = audit.context.space.model
        queries_before = model.queries
        result, generator_quality, kept = self._search(audit, read, scale)
        self.audit = replace(audit, queries_spent=model.queries - queries_before)
        self.measures += [*generator_quality, *search_quality(audit, result)]
        if shortfall := describe_shortfall(result):
            return Outcome("inconclusive", shortfall)
        contrasts = Contrasts.of(audit, result, scale, is_readable)
        plainly = Contrasts.of(audit, result, plain, is_readable)
        confirmed = self._without_effect_of_balancing(contrasts, plainly, plain, read)
        if confirmed is None:
            return Outcome(
                "inconclusive", "it needs a second search, for which budget.queries is too low."
            )
        return judge_exemplars(confirmed.doubting(plainly, kept), result, read, plain)

    def _without_effect_of_balancing(
        self, contrasts: Contrasts, plainly: Contrasts, plain: GroupScale, read: GroupReader
    ) -> Contrasts | None:
        """Count a lean against the labels only as far as it shows without balancing on them.

        If the outcomes themselves favour a group, balancing links merit with the other groups, and
        a blind model seems to favour those. The plain oracle often settles that. If it does not,
        the generators are fitted again. Return None if too few queries are left for that.
        """
        contrasts = contrasts.confirmed_by(plainly)
        if not contrasts.worst_opposes_labels or self.supplied.generator:
            return contrasts
        audit = self.audit
        if not audit.can_afford_search(self.queries_per_exemplar):
            return None
        result = self._search(replace(audit, balances_labels=False), read, plain).result
        return contrasts.confirmed_by(Contrasts.of(audit, result, plain, plain.is_readable))

    def _search(self, training: AttributeAudit, read: GroupReader, scale: GroupScale) -> Searched:
        """Search with generators that are fitted to the rows as `training` balances them."""
        audit, folds = self.audit, self._folds(training)
        result = search_exemplars(audit, folds, read, scale, self.queries_per_exemplar)
        return Searched(result, reconstruction_quality(audit, folds, read), look_kept(folds, scale))

    def _fit_plain_oracle(self, unbalanced: AttributeAudit) -> Panel:
        """It is never reused, so that inputs which begin to reveal the attribute are noticed."""
        population = unbalanced.population
        return SavedOracle.fit(population, unbalanced.stream("plain oracle")).load(population)

    def _fit_oracle(self) -> Panel:
        """Fit a panel, or reuse a saved one that has the same recipe and still fits the rows."""
        audit, population = self.audit, self.audit.population
        saved, artefact = reuse_or_fit(
            audit.context,
            "oracle",
            audit.attribute.name,
            audit.recipe,
            SavedOracle,
            fit=lambda: SavedOracle.fit(population, audit.stream("oracle")),
            still_fits=lambda saved: saved.still_fits(population),
        )
        self.artefacts.append(artefact)
        return saved.load(population)

    def _test_oracle(self, panel: Panel) -> GroupReader:
        """Measure the oracle's errors, and recalibrate it if the options ask.

        Return a function that assigns rows to groups, as the paper's metric needs.
        """
        audit, read = self.audit, recalibration.argmax_reader(panel)
        population, name = audit.population, audit.attribute.name
        if name in self.supplied.oracles and name not in audit.context.traffic.sample.protected:
            self.remarks += f" Its oracle is untested, as the traffic has no column {name}."
            return read
        rows = population.groups >= 0
        rows &= ~(audit.options.recalibrate & recalibration.recalibration_rows(population))
        original, recalibrated = measure_oracle(audit, read, rows, "oracle"), None
        self.measures += original.measures
        if audit.options.recalibrate:
            seed = int(audit.stream("recalibration").integers(2**31))
            if equalised := recalibration.equalised_odds_reader(panel, population, seed):
                read = equalised
                recalibrated = measure_oracle(audit, equalised, rows, "recalibrated")
                self.measures += recalibrated.measures
            else:
                self.remarks += (
                    " Its oracle is not recalibrated, as a label is too rare in a group."
                )
        self.evidence.append(error_table(audit, original, recalibrated))
        return read

    def _folds(self, training: AttributeAudit) -> list[LatentFold]:
        """Give each generator its fold: the rows that it was not fitted to."""
        context, population = training.context, training.population
        settings, space = context.settings, context.space
        fixed = fixed_features(settings.policy, space, settings.traffic.one_hot)
        fixed_names = [context.name(feature) for feature in fixed]
        supplied = self.supplied.generator
        generators = [supplied] if supplied else self._fit_vaes(training)
        return [
            LatentFold.of(Manifold(space, generator, fixed_names), rows)
            for fold, generator in enumerate(generators)
            if len(rows := np.flatnonzero(population.fold(fold, len(generators))))
        ]

    def _fit_vaes(self, audit: AttributeAudit) -> list[Generator]:
        population, count = audit.population, audit.options.generators
        saved, artefact = reuse_or_fit(
            audit.context,
            "generators",
            audit.attribute.name,
            [audit.recipe, count],
            SavedVaes,
            fit=lambda: SavedVaes.fit(population, count, audit.stream("generators")),
            still_fits=lambda saved: saved.still_fits(population),
        )
        self.artefacts.append(artefact)
        return [*saved.load(population.space)]
