"""The inputs that every stage of the audit of one attribute shares."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from xdl_monitor.checks.confounding.options import MIN_EXEMPLARS, ConfoundingOptions
from xdl_monitor.checks.confounding.value_band import WITHIN, ValueBand, strata
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.groups import Attribute
from xdl_monitor.data.sample import Floats, Ints
from xdl_monitor.explainers.xgem.population import Population
from xdl_monitor.models.model import Model
from xdl_monitor.results import Measure
from xdl_monitor.seeds import stream

INTERVAL_ALPHA = 0.05
"""The chance that an interval misses, unless the false-alarm rate calls for a wider one."""
_MAX_LABELS_SHOWN = 6


@dataclass(frozen=True)
class Values:
    """A regression's model and band, and each row's predicted value and outcome, if known."""

    model: Model
    band: ValueBand
    predicted: Floats
    outcomes: Floats


@dataclass(frozen=True)
class AttributeAudit:
    """The audit of one attribute or intersection.

    `labels` are the classes that the training rows are balanced on: each row's true outcome where
    that is known and used, and otherwise the model's decision. Without `balances_labels`, only the
    groups are balanced.

    For a regression, `context` has classes in place of values, and `values` has the originals.
    """

    context: Context
    options: ConfoundingOptions
    attribute: Attribute
    labels: Ints
    values: Values | None = None
    balances_labels: bool = True
    queries_spent: int = 0

    @classmethod
    def of(cls, context: Context, options: ConfoundingOptions, attribute: Attribute) -> Self:
        traffic, values = context.traffic, None
        if not context.space.model.output_spec.classes:
            band = ValueBand.of(traffic.space.answers, options.band)
            values = Values(traffic.space.model, band, traffic.space.answers, traffic.outcomes)
            traffic = band.applied_to(traffic)
        labels = _known_or(traffic.outcomes, traffic.space.answers).astype(int)
        return cls(replace(context, traffic=traffic), options, attribute, labels, values)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.context.space.model.output_spec.classes

    @property
    def query_limit(self) -> int:
        """The most queries that a search for exemplars may take.

        Under a cap, a second search gets what the first has left. The rest is other work's.
        """
        settings, limit = self.context.settings, self.context.plan.xgem_limit
        limit = self.context.space.query_limit if limit is None else limit
        is_capped = settings.model.url or settings.budget.queries
        return limit - self.queries_spent if is_capped else limit

    def can_afford_search(self, queries_per_exemplar: int) -> bool:
        return self.query_limit >= 4 * MIN_EXEMPLARS * queries_per_exemplar

    @cached_property
    def common_classes(self) -> list[int]:
        """The classes that enough independent rows get for exemplars to be sought from them."""
        traffic = self.context.traffic
        pairs = np.unique(np.column_stack([traffic.space.answers, traffic.clusters]), axis=0)
        sizes = np.bincount(pairs[:, 0].astype(int), minlength=len(self.classes))
        if self.values:
            sizes[WITHIN] = 0
        return [index for index, size in enumerate(sizes) if size >= 2 * MIN_EXEMPLARS]

    @cached_property
    def shown_labels(self) -> list[int]:
        """The labels that tables show: all, or the commonest of many."""
        commonest = np.argsort(-np.bincount(self.labels), kind="stable")[:_MAX_LABELS_SHOWN]
        return sorted(commonest.tolist())

    @cached_property
    def population(self) -> Population:
        """The rows to fit to. Rows of one `traffic.group` are always in the same fold."""
        sample = self.context.traffic.sample
        owners = [None] * len(sample) if sample.groups is None else sample.groups.cells()
        names = (owner or row for owner, row in zip(owners, sample.ids, strict=True))
        fold_keys = np.array([zlib.crc32(name.encode()) for name in names])
        groups = self.attribute.groups
        return Population(self.context.space, self.labels, groups, fold_keys, self._strata)

    @property
    def _strata(self) -> Ints:
        if not self.balances_labels:
            return np.zeros_like(self.labels)
        if not self.values:
            return self.labels
        predicted, outcomes = self.values.predicted, self.values.outcomes
        return strata(predicted if self._labels_are_decisions else _known_or(outcomes, predicted))

    @property
    def has_outcomes(self) -> bool:
        """Whether most labels are true outcomes, and not the model's own decisions."""
        is_known = ~np.isnan(self.context.traffic.outcomes)
        return bool(is_known.mean() > 0.5) and not self._labels_are_decisions

    @property
    def _labels_are_decisions(self) -> bool:
        return bool((self.labels == self.context.space.answers).all())

    @cached_property
    def recipe(self) -> list[object]:
        """What a fit depends on, apart from the rows. A saved fit must match it to be reused."""
        space = self.context.space
        shapes = {name: column.values.shape[1:] for name, column in space.inputs.items()}
        if not self.balances_labels:
            return [list(shapes.items()), self.attribute.values]
        model = space.model.identity.sha256 if self._labels_are_decisions else None
        # A band moves from one window to the next, and no fit depends on it.
        groups, classes = self.attribute.values, () if self.values else self.classes
        return [list(shapes.items()), groups, classes, self._labels_are_decisions, model]

    def stream(self, purpose: str) -> np.random.Generator:
        return stream(self.context.settings.seed, "confounding", self.attribute.name, purpose)

    def cell_name(self, label: int, group: int) -> str:
        return f"{self.classes[label]}, {self.attribute.values[group]}"

    def measure(
        self,
        name: str,
        value: float | None,
        interval: tuple[float, float] | None = None,
        qualifier: str | None = None,
        threshold: float | None = None,
    ) -> Measure:
        """Return a measure whose subject is the attribute."""
        return Measure(
            name=name,
            subject=self.attribute.name,
            qualifier=qualifier,
            value=value,
            interval=interval,
            threshold=threshold,
        )


def _known_or(outcomes: Floats, answers: Floats) -> Floats:
    return np.where(np.isnan(outcomes), answers, outcomes)
