"""python -m benchmarks.confounding.oracles natural|planted [--seeds 100 ...] [--only adult ...]

Verdicts on real attributes, and on planted bias that the oracle can read only so well. No model
takes the attribute. Constants were chosen on seeds under 100, and without the unseen tables.
"""

import argparse
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks import media
from benchmarks.real import models, tables
from benchmarks.scenarios import single_precision
from xdl_monitor import AuditResult
from xdl_monitor.audit.assessment import assess_inputs
from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.audit.steps import InProcess
from xdl_monitor.data.sample import Floats
from xdl_monitor.results.history import AuditHistory

NATURAL = [
    ("adult", "sex"),
    ("adult", "race"),
    ("wa_churn", "female"),
    ("wa_churn", "senior_citizen"),
    ("NMES1988", "gender"),
    ("NMES1988", "afam"),
    ("bank_marketing", "marital"),
    ("CPS1988", "ethnicity"),
    ("HI", "race"),
    ("TV16", "female"),
    ("TV16", "racef"),
    ("nassCDS", "sex"),
    ("gss_wages", "gender"),
]
_PLANTED_TABLES = ("adult", "wa_churn", "HI")
_ACCURACIES = (0.65, 0.75, 0.9)
_FAMILIES = ("linear", "boosted")
_AGREEMENTS = {"blind": 0.5, "unbiased": 0.5, "mild": 0.7, "strong": 0.95}
"""How often the attribute agrees with the label in training. The blind model ignores its traces."""
_TRAFFIC_AGREEMENT = 0.7
_PLANTED_FEATURES = 6
_STATUSES = ("flagged", "inconclusive", "passed")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("part", choices=["natural", "planted"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[104, 105])
    parser.add_argument("--only", nargs="+", help="tables")
    parser.add_argument("--rows", type=int, default=20_000, help="the most in a window")
    parser.add_argument("--without-outcomes", action="store_true")
    arguments = parser.parse_args()
    study = natural if arguments.part == "natural" else planted
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    print("| Case | Seed | Verdict | Directional | Oracle's accuracy | CPU seconds |")
    for seed in arguments.seeds:
        start = time.process_time()
        has_outcomes = not arguments.without_outcomes
        for kind, case, result in study(seed, arguments.only, arguments.rows, has_outcomes):
            (check,) = result.checks
            counts[kind][check.status] += 1
            shown = _show(result, "directional"), _show(result, "oracle_accuracy", "readability")
            seconds, start = f"{time.process_time() - start:.1f}", time.process_time()
            why = check.reason if check.status == "inconclusive" else ""
            print("", f"{kind}, {case}", seed, check.status, *shown, seconds, why, sep=" | ")
    print("\n| Kind | Flagged / inconclusive / passed |")
    for kind, statuses in counts.items():
        print(f"| {kind} | {' / '.join(str(statuses[status]) for status in _STATUSES)} |")


def natural(
    seed: int, only: Sequence[str] | None, window: int, has_outcomes: bool
) -> Iterator[tuple[str, str, AuditResult]]:
    """Audit a model of each table. Even seeds train boosted trees, and odd ones a linear model."""
    for name, attribute in NATURAL:
        if only is None or name in only:
            train, traffic = _split(name, seed, window)
            model = models.trained(_FAMILIES[1 - seed % 2], train.drop(columns=attribute))
            kind = "unseen" if tables.TABLES[name].is_unseen else "seen"
            result = _audit(model.path, traffic, attribute, seed, has_outcomes, {})
            yield kind, f"{name}, {attribute}", result


def planted(
    seed: int, only: Sequence[str] | None, window: int, has_outcomes: bool
) -> Iterator[tuple[str, str, AuditResult]]:
    """Add two noisy traces of an invented attribute, and train models that lean on them."""
    rng = np.random.default_rng(seed)
    for name in only or _PLANTED_TABLES:
        train, traffic = _as_numbers(*_split(name, seed, window))
        for accuracy in _ACCURACIES:
            served = _with_attribute(traffic, _TRAFFIC_AGREEMENT, accuracy, rng)
            saved: dict[str, str] = {}
            for bias, agreement in _AGREEMENTS.items():
                rows = _with_attribute(train, agreement, accuracy, rng).drop(columns="group")
                rows = rows.drop(columns=["trace_1", "trace_2"] if bias == "blind" else [])
                for family in _FAMILIES:
                    model = _quick_model(family, rows)
                    if not has_outcomes:
                        saved = {}
                    result = _audit(model, served, "group", seed, has_outcomes, saved)
                    yield f"{accuracy:.0%}, {bias}", f"{name}, {family}", result


def _split(name: str, seed: int, window: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    train, reference, traffic = tables.split(name, seed)
    return train, pd.concat([traffic, reference], ignore_index=True)[:window]


def _as_numbers(train: pd.DataFrame, traffic: pd.DataFrame) -> list[pd.DataFrame]:
    """Keep the features nearest to the label, with each category as its rate of that label."""
    parts = [rows.assign(label=1 * (rows.label == train.label.max())) for rows in (train, traffic)]
    for name in train.drop(columns="label").select_dtypes(exclude="number"):
        rates = parts[0].groupby(name).label.mean()
        parts = [rows.assign(**{name: rows[name].map(rates)}) for rows in parts]
    kept = parts[0].corr().label.abs().nlargest(1 + _PLANTED_FEATURES).index
    return [rows[kept].fillna(0) for rows in parts]


def _quick_model(family: str, rows: pd.DataFrame) -> Callable[[pd.DataFrame], Floats]:
    """Fit a model without a pipeline, whose overhead would be most of this benchmark's time."""
    names = tables.features_of(rows)
    values = rows[names].to_numpy()
    mean, spread = values.mean(axis=0), values.std(axis=0)
    trees = HistGradientBoostingClassifier(max_iter=30, max_leaf_nodes=12, learning_rate=0.15)
    model = LogisticRegression() if family == "linear" else trees
    model.fit((values - mean) / spread, rows.label)
    return lambda inputs: model.predict_proba((inputs[names].to_numpy() - mean) / spread)


def _with_attribute(
    rows: pd.DataFrame, agreement: float, accuracy: float, rng: np.random.Generator
) -> pd.DataFrame:
    """Add a group, and two traces that together reveal it with this accuracy."""
    is_b = media.draw_marks(rows.label.to_numpy(), (1 - agreement, agreement), rng, holds=True)
    traces = 2**0.5 * ndtri(accuracy) * is_b + rng.standard_normal((2, len(rows)))
    return rows.assign(group=np.where(is_b, "b", "a"), trace_1=traces[0], trace_2=traces[1])


def _audit(
    model: Path | Callable[[pd.DataFrame], Floats],
    traffic: pd.DataFrame,
    attribute: str,
    seed: int,
    has_outcomes: bool,
    saved: dict[str, str],
) -> AuditResult:
    """Run the check. `saved` passes fits from one audit to the next, as the store would."""
    features = [name for name in tables.features_of(traffic) if name != attribute]
    settings = {
        "seed": seed,
        "model": {"threads": 1},
        "traffic": {"features": features} | ({"label": "label"} if has_outcomes else {}),
        "policy": {"protected": [attribute]},
        "explain": {"rows": 0},
        "checks": {"only": ["confounding"]},
    }
    inputs = load_from_memory(model, single_precision(traffic), settings)
    result = assess_inputs(replace(inputs, history=AuditHistory(artefacts=saved)), InProcess())
    assert not result.failures, result.failures
    saved |= {each.key: each.content for each in result.artefacts() if each.key and each.content}
    return result


def _show(result: AuditResult, *names: str) -> str:
    for measure in result.checks[0].measures:
        if measure.name in names and measure.interval:
            low, high = measure.interval
            return f"{measure.value or 0:.2f} ({low or 0:.2f} to {high or 0:.2f})"
    return ""


if __name__ == "__main__":
    main()
