"""Measures the xGEM paper's two conditions on an oracle: accuracy and equalised odds."""

from dataclasses import dataclass

import numpy as np

from xdl_monitor.checks.confounding.attribute_audit import INTERVAL_ALPHA, AttributeAudit
from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.explainers.xgem.recalibration import GroupReader
from xdl_monitor.results import Measure, TableEvidence
from xdl_monitor.results.wording import percent
from xdl_monitor.stats.intervals import mean_error, normal_interval, share_interval

_MIN_ROWS_PER_CELL = 10


@dataclass(frozen=True)
class OracleQuality:
    accuracy: Measure
    """The lowest, among the groups, of the balanced accuracy of telling one from the rest."""
    odds_gap: Measure
    error_rates: dict[tuple[int, int], Measure]
    """By label and group."""

    @property
    def measures(self) -> list[Measure]:
        return [self.accuracy, self.odds_gap, *self.error_rates.values()]


def measure_oracle(
    audit: AttributeAudit, read: GroupReader, held_out: Mask, prefix: str
) -> OracleQuality:
    """Measure the oracle on the `held_out` rows. The measures' names start with `prefix`."""
    population, rows = audit.population, np.flatnonzero(held_out)
    labels, groups = population.labels[rows], population.groups[rows]
    clusters, all_groups = audit.context.traffic.clusters[rows], range(len(audit.attribute.values))
    is_member = groups[:, None] == np.array(all_groups)
    is_right = 1.0 * (read(population.inputs(rows), rows) == is_member)
    estimates = [
        balanced_accuracy(is_right[:, group], is_member[:, group], clusters) for group in all_groups
    ]
    accuracy, error = min(estimates)
    low, high = normal_interval(accuracy, error, INTERVAL_ALPHA)
    error_rates, gaps = {}, []
    for group in all_groups:
        rates = []
        for label in np.unique(labels).tolist():
            if (cell := (groups == group) & (labels == label)).sum() < _MIN_ROWS_PER_CELL:
                continue
            errors = 1 - is_right[cell, group]
            interval = share_interval(errors, clusters[cell], INTERVAL_ALPHA)
            error_rates[label, group] = audit.measure(
                f"{prefix}_error_rate", errors.mean(), interval, audit.cell_name(label, group)
            )
            rates.append(float(errors.mean()))
        if len(rates) > 1:
            gaps.append(max(rates) - min(rates))
    return OracleQuality(
        audit.measure(f"{prefix}_accuracy", accuracy, (max(0, low), min(1, high))),
        audit.measure(f"{prefix}_odds_gap", max(gaps, default=None)),
        error_rates,
    )


def error_table(
    audit: AttributeAudit, before: OracleQuality, after: OracleQuality | None
) -> TableEvidence:
    """Tabulate the oracle's error rates `before` and, if it was done, `after` recalibration."""
    sides = [before, after] if after else [before]
    rows = [
        (
            audit.attribute.values[group],
            audit.classes[label],
            *(percent(side.error_rates[label, group].value or 0) for side in sides),
        )
        for label, group in before.error_rates
        if label in audit.shown_labels
    ]
    accuracies = (percent(side.accuracy.value or 0) for side in sides)
    worst = ", for the group read worst" if len(audit.attribute.values) > 2 else ""
    return TableEvidence(
        title=f"How often the oracle misreads {audit.attribute.name}",
        subject=audit.attribute.name,
        note="On rows that it was not fitted to. Odds are equalised if a group's rate is the same "
        "for every label.",
        columns=("Group", "Label", "Error rate", "Recalibrated")[: 2 + len(sides)],
        rows=(*rows, (f"Balanced accuracy{worst}", "", *accuracies)),
    )


def balanced_accuracy(is_right: Floats, is_member: Mask, clusters: Ints) -> tuple[float, float]:
    """Return it with its standard error. A group without held-out rows scores as a guess."""
    if is_member.all() or not is_member.any():
        return 0.5, 0.0
    sides = is_member, ~is_member
    errors = [mean_error(is_right[side], clusters[side]) for side in sides]
    recalls = [is_right[side].mean() for side in sides]
    return float(np.mean(recalls)), float(np.linalg.norm(errors)) / 2
