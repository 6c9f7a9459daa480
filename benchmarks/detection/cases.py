"""Faults planted in tables. A case yields rows of the results table, each with a hit or miss."""

from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from benchmarks import scenarios
from benchmarks.detection.trial import Hits, Trial, flagged_subjects
from benchmarks.real.faults import MARKER_RATES
from benchmarks.scenarios import with_marker
from xdl_monitor import Settings
from xdl_monitor.audit.comparison import compare

LEAKS = {
    "rcdv": "months_to_recidivism",
    "lending_club": "recoveries",
    "bike_sharing": "registered",
    "loanapp": "typur",
}


def rare_outcomes(trial: Trial) -> Hits:
    """Audit real rows, of which 70% are approved, with outcomes simulated from a linear model."""
    rng = trial.rng
    risk = scenarios.fit("linear", trial.train, trial.features)

    def population(rows: pd.DataFrame, size: int, rate: float) -> pd.DataFrame:
        drawn = rows.sample(size, replace=True, random_state=rng, ignore_index=True)
        odds = logit(risk.predict_proba(drawn)[:, 1].clip(1e-6, 1 - 1e-6))
        base = brentq(lambda shift: expit(odds + shift).mean() - rate, -30, 30)
        return drawn.assign(label=(rng.random(size) < expit(odds + base)).astype(int))

    # Trained on more events, as lenders do by dropping most of the others.
    train = with_marker(population(trial.train, 15_000, 0.2), MARKER_RATES, rng)
    model, pipeline = trial.train_model(train, [*trial.features, "marker"])
    cut_off = {"threshold": float(np.quantile(pipeline.predict_proba(train)[:, 1], 0.7))}

    def audit_repeated(customers: pd.DataFrame, repeats: int) -> set[str]:
        data = customers.loc[customers.index.repeat(repeats)].reset_index(names="customer")
        grouped = {"group": "customer"}
        return flagged_subjects(
            trial.audit(model, data, "shortcut", model_settings=cut_off, traffic=grouped)
        )

    for name, customers, repeats, rate in (
        ("2% of 50,000 rows", 50_000, 1, 0.02),
        ("20% of 5,000 rows, five a customer", 1000, 5, 0.2),
        ("2% of 50,000 rows, five a customer", 10_000, 5, 0.02),
    ):
        rows = population(trial.traffic, customers, rate)
        broken, holding = (with_marker(rows, MARKER_RATES, rng, holds=h) for h in (False, True))
        yield f"{name}, marker broken: named", "marker" in audit_repeated(broken, repeats)
        yield f"{name}, marker holding: named", "marker" in audit_repeated(holding, repeats)


class _Candidate(NamedTuple):
    """A model's file and its accuracies."""

    path: Path
    on_validation: float
    on_traffic: float


def comparisons(trial: Trial) -> Hits:
    """Ask `compare` to choose between two models that validation can hardly tell apart.

    Their accuracies must be within one point on validation, and at least one point apart once the
    marker breaks. Of such pairs, the closest on validation is used.
    """
    rng = trial.rng
    cut = len(trial.train) * 2 // 3
    validation = with_marker(trial.train[cut:], MARKER_RATES, rng)
    traffic = with_marker(trial.traffic, MARKER_RATES, rng, holds=False)
    models = []
    for index, upper in enumerate((0.1, 0.15, 0.2, 0.4, 0.6, 0.8)):
        kept = rng.permutation(trial.features)[index:].tolist()
        train = with_marker(trial.train[: min(cut, 6000)], (0.1, upper), rng)
        path, pipeline = trial.train_model(train, [*kept, "marker"], f"model-{index}")
        accuracies = (pipeline.score(rows, rows.label) for rows in (validation, traffic))
        models.append(_Candidate(path, *accuracies))
    pairs = [
        (first, second)
        for first, second in combinations(models, 2)
        if abs(first.on_validation - second.on_validation) <= 0.01
        and abs(first.on_traffic - second.on_traffic) >= 0.01
    ]
    if not pairs:
        return
    current, rival = min(pairs, key=lambda pair: abs(pair[0].on_validation - pair[1].on_validation))
    traffic.to_parquet(trial.folder / "traffic.parquet")
    settings = {
        "seed": trial.seed,
        "model": {"path": current.path, "threads": 1},
        "traffic": {"source": trial.folder / "traffic.parquet", "label": "label"},
    }
    preferred = compare(Settings.model_validate(settings), rival.path).preferred
    better = "current" if current.on_traffic > rival.on_traffic else "other"
    yield "Compare: picks the better model", preferred == better


def leaks(trial: Trial) -> Hits:
    model, _ = trial.train_model(trial.train, trial.features)
    result = trial.audit(model, trial.traffic, "leak")
    yield "Without the leak: asked about a feature", bool(result.findings)
    yield "Without the leak: a warning or worse", bool(flagged_subjects(result))
    if leak := LEAKS.get(trial.table):
        model, _ = trial.train_model(trial.train, [*trial.features, leak])
        findings = trial.audit(model, trial.traffic, "leak").findings
        yield "Real leak: named", any(leak in finding.subjects for finding in findings)
