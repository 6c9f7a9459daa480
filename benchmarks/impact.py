"""Sets the predicted gain of retraining without a broken feature beside that of really doing it.

Each table and family gets three planted cases: a marker that stops predicting, the most relied on
column joined to the wrong rows, and a fault in another number. The finding is given, so that a case
counts whether or not a check would raise it.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.printing import Row, print_table
from benchmarks.real import faults, models, tables
from benchmarks.real.models import Fitted
from benchmarks.scenarios import single_precision, with_marker
from xdl_monitor.audit.assessment import explain
from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.checks.cohort import Cohort, Labelled
from xdl_monitor.checks.context import Context
from xdl_monitor.data.sample import Column
from xdl_monitor.impact.estimator import with_impacts
from xdl_monitor.results import Finding, Impact

# The method was tuned on other splits of the first four, and never on the rest.
_TUNED_ON, _UNSEEN = ("wa_churn", "HI", "adult", "NMES1988"), ("bank_marketing", "deliveries")
# How often each family is refitted. On so few rows, only the forest depends on its seed.
_REFITS = {"linear": 1, "boosted": 1, "forest": 3}
_FAULTS = "times_100", "zero_in_a_fifth", "null", "offset"
_WINDOW_ROWS = 2000
_TOLERANCE, _AUC_TOLERANCE = 0.03, 0.01
_CORRELATED = 0.3


class Outcome(NamedTuple):
    """One planted case: what was predicted, and what really came of retraining or the stopgap."""

    table: str
    family: str
    fault: str
    feature: str
    tie: float
    has_reference: bool
    impact: Impact
    loss_change: float
    auc_change: float | None
    stopgap_change: float | None

    @property
    def miss(self) -> float:
        return abs((self.impact.loss_change or 0) - self.loss_change)


def outcomes(table: str, family: str, seed: int) -> Iterator[Outcome]:
    rng = np.random.default_rng(seed)
    parts = (with_marker(rows, faults.MARKER_RATES, rng) for rows in tables.split(table, seed))
    train, reference, traffic = parts
    model, sound = (
        Fitted(models.fit(family, train, seed)),
        traffic[:_WINDOW_ROWS].reset_index(drop=True),
    )
    ranked = [name for name in model.by_reliance(reference) if name != "marker"]
    fault = _FAULTS[(list(tables.TABLES).index(table) + list(_REFITS).index(family)) % len(_FAULTS)]
    numbers = faults.quantities(sound, ranked[1:]) or ranked
    loose = with_marker(sound, faults.MARKER_RATES, rng, holds=False)
    cases = {
        "marker": faults.Planted(loose, ("marker",)),
        "misjoined": faults.plant("misjoined", sound, ranked, rng),
        fault: faults.plant(fault, sound, numbers, rng),
    }
    approved = _loaded(model, sound, reference, seed)
    for name, (window, (feature,)) in cases.items():
        loss, auc = _retrained(family, train.drop(columns=feature), sound, seed)
        auc_now = _auc(model, window)
        broken = _with_column(approved, window[feature])
        for context in broken, replace(broken, reference=None, labelled_reference=None):
            impact = _predicted(context, feature)
            yield Outcome(
                table,
                family,
                name,
                feature,
                _tie(train, feature),
                context.reference is not None,
                impact,
                loss / model.loss(window) - 1,
                auc - auc_now if auc and auc_now else None,
                _served(model, window, feature, impact),
            )


def _loaded(model: Fitted, window: pd.DataFrame, reference: pd.DataFrame, seed: int) -> Context:
    """Load an audit. That takes longer than a case does, so the cases share it."""
    settings = {
        "seed": seed,
        "traffic": {"label": "label"},
        "explain": {"rows": 0},
        "checks": {"only": []},
    }
    logged, approved = single_precision(window), single_precision(reference)
    inputs = load_from_memory(model.pipeline, logged, settings, reference=approved)
    return explain(inputs).context_for()


def _with_column(context: Context, cells: pd.Series) -> Context:
    """Return the audit of the same rows with other cells in one column."""
    sound = context.traffic
    in_order = cells.loc[list(map(int, sound.sample.ids))]
    column = Column.of(in_order.to_numpy(float if cells.dtype == float else object))
    sample = replace(sound.sample, features={**sound.sample.features, str(cells.name): column})
    space = sound.space.for_sample(sample.features, sound.space.model.score(sample.features))
    traffic = Cohort(sample, space, sound.labels)
    return replace(context, traffic=traffic, labelled=Labelled(traffic, traffic))


def _predicted(context: Context, feature: str) -> Impact:
    blanks = dict.fromkeys(("qualifier", "estimate", "interval", "threshold"))
    texts = dict.fromkeys(("id", "measure", "summary", "advice"), "")
    given = {"kind": "inputs", "subject": feature, "severity": "warning", **blanks, **texts}
    (finding,) = with_impacts([Finding.model_validate(given)], context)
    assert finding.impact is not None
    return finding.impact


def _retrained(
    family: str, train: pd.DataFrame, window: pd.DataFrame, seed: int
) -> tuple[float, float]:
    """Return the mean loss and AUC of models that are really trained on these columns."""
    fits = [Fitted(models.fit(family, train, seed + 1 + k)) for k in range(_REFITS[family])]
    loss, auc = np.mean([(fit.loss(window), _auc(fit, window)) for fit in fits], axis=0)
    return float(loss), float(auc)


def _auc(model: Fitted, rows: pd.DataFrame) -> float:
    """Return the mean AUC of each class against the rest, or 0 for a regression."""
    if not model.classes:
        return 0.0
    truth = rows.label.to_numpy()[:, None] == np.array(model.classes)
    return float(roc_auc_score(truth, model.scores(rows)))


def _served(model: Fitted, window: pd.DataFrame, feature: str, impact: Impact) -> float | None:
    """Return the change in loss from really serving the stopgap, as it is written."""
    if impact.stopgap is None:
        return None
    value: str | float = impact.stopgap.value
    if window[feature].dtype == float:
        value = np.nan if value == "(missing)" else float(value)
    return model.loss(window.assign(**{feature: value})) / model.loss(window) - 1


def _tie(rows: pd.DataFrame, feature: str) -> float:
    """Return the share of a feature's variance that a linear model of the others explains."""
    ranked = rows.drop(columns="label").apply(
        lambda column: column.rank(pct=True).fillna(0.5) if column.dtype == float else column
    )
    target = pd.get_dummies(ranked[[feature]]).to_numpy(float)
    others = pd.get_dummies(ranked.drop(columns=feature)).assign(constant=1).to_numpy(float)
    left = target - others @ np.linalg.lstsq(others, target)[0]
    return float(1 - left.var(axis=0).sum() / target.var(axis=0).sum())


def _case_row(case: Outcome) -> Row:
    return {
        "Table": case.table,
        "Family": case.family,
        "Fault": f"{case.fault} ({case.feature})",
        "Explained by others": f"{case.tie:.0%}",
        "Reference": "yes" if case.has_reference else "no",
        "Predicted": f"{case.impact.loss_change:+.1%}",
        "Retrained": f"{case.loss_change:+.1%}",
    }


def _summary_row(name: str, cases: list[Outcome]) -> Row:
    def share(hits: list[bool]) -> str:
        return f"{sum(hits)} of {len(hits)}"

    def covers(case: Outcome) -> bool:
        low, high = case.impact.loss_change_interval or (None, None)
        return low is not None and high is not None and low <= case.loss_change <= high

    aucs = [abs((c.impact.auc_change or 0) - c.auc_change) for c in cases if c.auc_change]
    stopgaps = [
        abs(c.impact.stopgap.loss_change - c.stopgap_change)
        for c in cases
        if c.impact.stopgap and c.stopgap_change is not None
    ]
    return {
        "Cases": name,
        "Within 3 points": share([case.miss <= _TOLERANCE for case in cases]),
        "Median miss": f"{100 * np.median([case.miss for case in cases]):.1f}",
        "Largest": f"{100 * max(case.miss for case in cases):.1f}",
        "In the interval": share(list(map(covers, cases))),
        "AUC within 0.01": share([miss <= _AUC_TOLERANCE for miss in aucs]),
        "Stopgap within 3 points": share([miss <= _TOLERANCE for miss in stopgaps]),
    }


def summary(found: list[Outcome]) -> Iterator[Row]:
    cases = [case for case in found if case.has_reference]
    bare = [case for case in found if not case.has_reference]
    groups = {
        "All, with a reference": cases,
        "Tables tuned on": [c for c in cases if c.table in _TUNED_ON],
        "Unseen tables": [c for c in cases if c.table in _UNSEEN],
        **{family: [c for c in cases if c.family == family] for family in _REFITS},
        "The marker": [c for c in cases if c.fault == "marker"],
        "A real column, uncorrelated": [
            c for c in cases if c.fault != "marker" and c.tie < _CORRELATED
        ],
        "A real column, correlated": [c for c in cases if c.tie >= _CORRELATED],
        "No reference, the marker": [c for c in bare if c.fault == "marker"],
        "No reference, a real column": [c for c in bare if c.fault != "marker"],
    }
    return (_summary_row(name, group) for name, group in groups.items() if group)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables.TABLES, default=_TUNED_ON + _UNSEEN)
    parser.add_argument("--seed", type=int, default=3, help="The method was tuned on seeds 0 to 2.")
    options, found = parser.parse_args(), []

    def case_rows() -> Iterator[Row]:
        for table in options.tables:
            for family in _REFITS:
                for case in outcomes(table, family, options.seed):
                    found.append(case)
                    yield _case_row(case)

    print_table("Change in loss", case_rows())
    print_table("Summary", summary(found))


if __name__ == "__main__":
    main()
