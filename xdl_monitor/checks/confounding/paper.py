"""The xGEM paper's own outputs, which only inform: its metric, and confidence along the path."""

from itertools import product

import numpy as np
from scipy.special import ndtri

from xdl_monitor.checks.confounding.attribute_audit import INTERVAL_ALPHA, AttributeAudit
from xdl_monitor.checks.confounding.direction import uncertainty
from xdl_monitor.checks.confounding.options import MIN_EXEMPLARS
from xdl_monitor.checks.confounding.search import Readings
from xdl_monitor.data.sample import Mask
from xdl_monitor.explainers.xgem.exemplars import Exemplars
from xdl_monitor.results import Line, Measure, SeriesEvidence, TableEvidence
from xdl_monitor.results.wording import with_interval
from xdl_monitor.stats.intervals import exact_interval

_OFFSETS = np.linspace(-1.5, 1.5, 13)
_PATHS_PER_GENERATOR = 20
_MAX_LINES = 4


def paper_metric(audit: AttributeAudit, readings: Readings) -> tuple[list[Measure], TableEvidence]:
    """Measure the share of exemplars that do not look like their row's group, and tabulate it."""
    groups, labels = audit.attribute.groups[readings.rows], audit.labels[readings.rows]
    differs = 1.0 * ~readings.after[np.arange(len(groups)), groups]

    def share(name: str, members: Mask, qualifier: str | None) -> Measure | None:
        if members.sum() < MIN_EXEMPLARS:
            return None
        weights = members * readings.weights / readings.weights[members].sum()
        value, clusters = min(1.0, float(weights @ differs)), audit.context.traffic.clusters
        spread = uncertainty(weights * (differs - value), readings, clusters)
        error = spread.half_width(INTERVAL_ALPHA) / ndtri(1 - INTERVAL_ALPHA / 2)
        interval = exact_interval(value, error, int(members.sum()), INTERVAL_ALPHA)
        return audit.measure(name, value, interval, qualifier)

    by_label = {
        audit.classes[label]: labels == label for label in audit.shown_labels if label in labels
    }
    by_group = {value: groups == group for group, value in enumerate(audit.attribute.values)}
    everyone = {"": np.ones(len(groups), bool)}
    cells = {
        (group, label): share(
            "paper_metric_by_group" if group or label else "paper_metric",
            in_group & has_label,
            ", ".join(filter(None, [label, group])) or None,
        )
        for (group, in_group), (label, has_label) in product(
            (everyone | by_group).items(), (everyone | by_label).items()
        )
    }
    table = TableEvidence(
        title=f"Exemplars that no longer look like their row's {audit.attribute.name}",
        subject=audit.attribute.name,
        note="The xGEM paper's metric, by the row's group and label, with 95% intervals. Chance "
        "and the oracle's errors raise it too, so it does not decide.",
        columns=("Group", *by_label, "All labels"),
        rows=tuple(
            (
                group or "All groups",
                *(_format_share(cells[group, label]) for label in (*by_label, "")),
            )
            for group in (*by_group, "")
        ),
    )
    return [measure for measure in cells.values() if measure], table


def confidence_chart(audit: AttributeAudit, exemplar_sets: list[Exemplars]) -> SeriesEvidence:
    """Chart the new class's probability along the searches, for each of the commonest classes."""
    sizes = np.bincount(audit.context.space.answers.astype(int))
    commonest = sorted(audit.common_classes, key=lambda label: -sizes[label])[:_MAX_LINES]
    lines = []
    for target in sorted(commonest):
        rng = audit.stream("confidence")
        curves = []
        for exemplars in exemplar_sets:
            if len(pairs := rng.permutation(np.flatnonzero(exemplars.targets == target))):
                curves.append(exemplars.confidence(pairs[:_PATHS_PER_GENERATOR], _OFFSETS))
        if curves:
            low, middle, high = np.quantile(np.vstack(curves), [0.25, 0.5, 0.75], axis=0).round(3)
            name = f"Towards {audit.classes[target]}"
            lines.append(Line(name=name, y=middle.tolist(), low=low.tolist(), high=high.tolist()))
    return SeriesEvidence(
        title="Confidence along the path",
        note="The median over exemplars, with the middle half shaded. A steep line means that a "
        "small change turns one confident answer into another.",
        x_label="Distance past the decision boundary, in the generator's standard deviations",
        y_label="Probability of the new class",
        x=_OFFSETS.tolist(),
        lines=tuple(lines),
    )


def _format_share(measure: Measure | None) -> str:
    return with_interval(measure.value, measure.interval) if measure else "too few"
