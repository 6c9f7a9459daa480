"""How many queries one row's Shapley values may take. Sampling stops sooner if it can."""

from xdl_monitor.config import Settings
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.models.backends.endpoints.meter import DEFAULT_QUERIES
from xdl_monitor.perturbation.capabilities import SupportsDonors
from xdl_monitor.perturbation.space import Space

TABLE_QUERIES = 200_000
_ENDPOINT_TABLE_QUERIES = 20_000
_MEDIA_QUERIES = 5000
_SHARE_OF_BUDGET = 0.25

_PICKED_TABLE_QUERIES = 8000
_PICKS_SHARE_OF_CAP = 0.01
_PICKS_SHARE_OF_EXPLAINING = 0.1


def endpoint_cap(settings: Settings) -> int | None:
    return (settings.budget.queries or DEFAULT_QUERIES) if settings.model.url else None


def queries_on_request(settings: Settings, space: Space) -> int:
    """Return the queries for a row that a user asks about, however many others they ask about.

    The model's speed plays no part, so that the answer is the same on every run.
    """
    if not isinstance(space, SupportsDonors):
        wanted = _MEDIA_QUERIES
    else:
        wanted = _ENDPOINT_TABLE_QUERIES if settings.model.url else TABLE_QUERIES
    budget = endpoint_cap(settings) or settings.budget.queries
    return min(wanted, int(_SHARE_OF_BUDGET * budget)) if budget else wanted


def queries_for_pick(settings: Settings, plan: WorkPlan, space: Space, picks: int) -> int:
    """Return the queries for each of an audit's picked rows, which must add little to its cost."""
    if isinstance(space, SupportsDonors):
        wanted = _PICKED_TABLE_QUERIES
    else:
        explaining = min(plan.explain.rows, len(space.scores)) * plan.explain.samples
        wanted = min(plan.explain.samples, int(_PICKS_SHARE_OF_EXPLAINING * explaining) // picks)
    cap = endpoint_cap(settings)
    return min(wanted, int(_PICKS_SHARE_OF_CAP * cap) // picks) if cap else wanted
