"""How the time allowed becomes queries, and how those are shared out."""

import numpy as np
import pandas as pd
import pytest

from tests.support.models import counting, reviews
from xdl_monitor.audit.in_memory import load_from_memory

TEXTS = pd.DataFrame({"text": reviews(3000, np.random.default_rng(0), length=20)})


def plan_for(texts=TEXTS, model=None, **sections):
    settings = {"traffic": {"kind": "text"}, "checks": {"only": []}} | sections
    return load_from_memory(model or counting(good=1), texts, settings).plan


def planned_queries(plan, rows):
    anchors = plan.anchors.budget if plan.anchors.rows else 0
    explaining = plan.explain.rows * plan.explain.samples
    return min(rows, plan.sample) + plan.query_limit + explaining + anchors


@pytest.mark.parametrize(
    ("rows", "sections"), [(3000, {}), (200, {}), (3000, {"anchors": {"rows": 0}})]
)
def test_a_slow_models_queries_explain_a_hundred_texts(rows, sections):
    plan = plan_for(TEXTS[:rows], budget={"queries": 33_000}, **sections)

    assert 32_700 < planned_queries(plan, rows) <= 33_000
    assert plan.explain.rows >= 100


@pytest.mark.parametrize(
    ("queries", "for_checks"),
    [(8000, 3600), (33_000, 10_000), (48_000, 14_000), (80_000, 36_000)],
)
def test_the_checks_give_up_only_what_they_can_spare_and_the_same_in_a_rerun(queries, for_checks):
    plan = plan_for(budget={"queries": queries})
    recorded = {"explain": plan.explain.model_dump(), "anchors": plan.anchors.model_dump()}

    rerun = plan_for(budget={"queries": queries}, **recorded)

    assert min(len(TEXTS), plan.sample) + plan.query_limit == for_checks
    assert rerun.query_limit == plan.query_limit


@pytest.mark.parametrize(
    ("cost", "hide_with", "share_of_price"),
    [(len, "nothing", 0.75), (len, "placeholder", 1), (lambda text: 100, "nothing", 1)],
)
def test_shortened_texts_are_priced_at_what_they_cost(monkeypatch, cost, hide_with, share_of_price):
    seconds = []

    def model(texts):
        seconds.extend(cost(text) / 10_000 for text in texts)
        return counting(good=1)(texts)

    monkeypatch.setattr("xdl_monitor.modalities.budget.perf_counter", lambda: sum(seconds))
    texts = pd.DataFrame({"text": [f"good {row:095}" for row in range(100)]})

    plan = plan_for(texts, model, explain={"hide_with": hide_with})

    affordable = 0.7 * 600 / (0.01 * share_of_price)
    assert 0.83 * affordable < plan.queries <= affordable
