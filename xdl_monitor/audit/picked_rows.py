"""Gives the rows that an audit picks their contributions, for its report."""

from collections.abc import Sequence

import numpy as np

from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.audit.shapley_budget import queries_for_pick
from xdl_monitor.explainers.shapley.attribution import Attributor
from xdl_monitor.results import Attribution


def attribute_picks(inputs: AuditInputs, picks: Sequence[str]) -> tuple[Attribution, ...]:
    """Attribute the picked rows' scores. A row with too many parts for the budget is left out."""
    if not picks:
        return ()
    space, ids = inputs.traffic.space, inputs.traffic.sample.ids
    queries = queries_for_pick(inputs.settings, inputs.plan, space, len(picks))
    attributor = Attributor(space, np.arange(len(ids)), queries, inputs.settings.seed)
    found = (attributor.attribute(ids.index(row_id), row_id) for row_id in picks)
    return tuple(attribution for attribution in found if attribution.base is not None)
