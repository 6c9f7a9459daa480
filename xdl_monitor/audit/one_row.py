"""Explains one prediction by contributions, weights, an anchor and a counterfactual."""

import numpy as np

from xdl_monitor.audit.requested_rows import RequestedRows, attribution_warnings, open_for_rows
from xdl_monitor.audit.versions import with_models_of_rows
from xdl_monitor.checks.shared.policy import fixed_features
from xdl_monitor.config import SettingsLike, as_settings
from xdl_monitor.config.times import TimeLike, parse_time
from xdl_monitor.explainers.anchors import find_anchors
from xdl_monitor.explainers.counterfactual import find_counterfactual
from xdl_monitor.explainers.lime import reliability_warnings
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Anchor, Explanation, RowExplanation
from xdl_monitor.seeds import stream
from xdl_monitor.traffic.sources.tables.opening import pinned_tables


@pinned_tables()
def explain_row(
    settings: SettingsLike, row_id: str, until: TimeLike | None = None
) -> RowExplanation:
    """Explain one prediction in the traffic, as `xdl explain` does. Nothing is stored.

    Parameters
    ----------
    settings
        An audit file's path, a dictionary shaped like that file, or a `Settings`.
    row_id
        The row's `traffic.id` or, without one, its position from 0. It may be in any window.
    until
        The end of the window that the row is compared with, by default the newest.

    Returns
    -------
    RowExplanation
        The prediction with its contributions, reasons in words, an anchor and a counterfactual.

    Examples
    --------
    >>> account = explain_row("audit.toml", "r1042")
    >>> print(account.prediction, *account.reasons)
    """
    row_id, until = str(row_id), parse_time(until)
    ((settings, _),) = with_models_of_rows(as_settings(settings), [row_id], until)
    loader = open_for_rows(settings)
    requested = RequestedRows.load(loader, [row_id], until)
    (attribution,) = requested.attributions()
    space, explanation, anchor = weigh_and_anchor(requested)
    fixed = fixed_features(loader.settings.policy, space, loader.settings.traffic.one_hot)
    counterfactual = find_counterfactual(space, 0, fixed)
    space.model.backend.require_unchanged()
    return RowExplanation(
        **dict(explanation) | dict(attribution),
        anchor=anchor,
        counterfactual=counterfactual,
        warnings=(
            *requested.warnings,
            *attribution_warnings([attribution], settings),
            *reliability_warnings([explanation]),
        ),
    )


def weigh_and_anchor(requested: RequestedRows) -> tuple[Space, Explanation, Anchor]:
    """Return a space whose first row is the one requested, with that row's weights and anchor."""
    loader, ids = requested.loader, requested.rows.sample.ids
    space = requested.before_window(np.array(requested.window.sample.ids, object) != ids[0]).space
    plan, seed = loader.modality.adjust_plan(requested.plan, space), loader.settings.seed
    (local,) = loader.explainer_class(plan.explain).explain(space, ids, stream(seed, "explain"))
    found = find_anchors(space, ids, [local.effects], plan.anchors, stream(seed, "anchors"))
    return space, local.explanation, found.anchors[0]
