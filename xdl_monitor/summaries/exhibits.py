"""Chooses the texts and images that a result displays. Tables need no such display."""

from collections.abc import Mapping, Sequence

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.explainers.base import LocalModel
from xdl_monitor.results import Anchor, Evidence, Finding, Importance

_FINDINGS_SHOWN = 8
_IMPORTANT_SHOWN = 6


def shown_rows(
    cohort: Cohort,
    picked: Mapping[int, LocalModel],
    anchors: Sequence[Anchor],
) -> dict[str, Evidence]:
    """Display each picked row with its weights and its anchor, by the row's id."""
    display, anchor_by_id = cohort.space.display, {anchor.row: anchor for anchor in anchors}
    shown = {}
    for row, local in picked.items():
        row_id = local.explanation.row
        if block := display.row(row, local.weights, anchor_by_id.get(row_id)):
            shown[row_id] = block
    return shown


def shown_features(
    traffic: Cohort, findings: Sequence[Finding], importance: Sequence[Importance]
) -> dict[str, Evidence]:
    """Display the flagged and the important features, each in the rows that it moves most.

    A word is displayed only if it is flagged, and a column never.
    """
    space = traffic.space
    position = {name: index for index, name in enumerate(space.features)}
    others = "attribute", "segment", "model", "input"
    flagged = [f.subject for f in findings if f.about not in others]
    important = [item.feature for item in importance[:_IMPORTANT_SHOWN]]
    important = [name for name in important if space.about(position[name]) != "word"]
    shown = {}
    for name in dict.fromkeys([*flagged[:_FINDINGS_SHOWN], *important]):
        if name in position and space.column(position[name]) is None:
            sizes = traffic.reliance.sizes_if_measured(position[name])
            rows = np.argsort(-sizes.round(3), kind="stable").tolist()
            shown[name] = space.display.feature(position[name], rows, traffic.sample.ids)
    return {name: block for name, block in shown.items() if block}
