"""Judges every tool's output by the same rules."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import onnxruntime
import pandas as pd

from benchmarks.speed.jobs import Job, JobResult, Limit
from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.results import Condition

PRECISION = 0.95
_DRAWS = 5000


def jaccard(some: Iterable[object], others: Iterable[object]) -> float:
    some, others = set(some), set(others)
    return len(some & others) / len(some | others) if some or others else 1.0


def stability(picked: Sequence[Mapping[str, str]]) -> dict[str, float]:
    """Compare runs by the features that their picks cover, given as in `JobResult.picked`."""
    pairs = list(combinations(picked, 2))
    indices = [jaccard(one.values(), other.values()) for one, other in pairs]
    return {
        "Features": float(np.mean([len(set(one.values())) for one in picked])),
        "Mean": float(np.mean(indices)),
        "Least": min(indices),
        "By single words": float(np.mean([jaccard(*pair) for pair in pairs])),
    }


def agreement(outcome: JobResult, long_run: JobResult) -> float:
    """Return the mean Jaccard index of the top five features, over the rows that both have."""
    rows = outcome.by_row.keys() & long_run.by_row.keys()
    return float(np.mean([jaccard(outcome.by_row[row], long_run.by_row[row]) for row in rows]))


@dataclass(frozen=True)
class RuleQuality:
    """How good a tool's anchors are.

    `rules` counts the distinct rules, and `imprecise` those that miss the precision on fresh draws.
    `unanchored` is the share of rows without an anchor. Their `coverage` is 0.
    """

    rules: int
    imprecise: int
    unanchored: float
    coverage: dict[str, float]


def rule_quality(job: Job, outcome: JobResult) -> RuleQuality:
    """Measure each rule's coverage, and its precision on fresh draws.

    A draw is a row of the data, with each value that breaks the rule redrawn to meet it.
    """
    data, rng, predict = np.load(job.data), np.random.default_rng(1), load_predictor(job.model)
    given, coverage = predict(data), dict.fromkeys(outcome.by_row, 0.0)
    precisions: dict[tuple[tuple[Limit, ...], int], float] = {}
    for row, limits in outcome.by_row.items():
        if limits is None:
            continue
        coverage[row] = float(meets_limits(data, limits).mean())
        if (key := (tuple(map(tuple, limits)), int(given[int(row)]))) in precisions:
            continue
        draws = data[rng.integers(len(data), size=_DRAWS)]
        for column in {limit[0] for limit in limits}:
            on_column = [limit for limit in limits if limit[0] == column]
            meets, broken = meets_limits(data, on_column), ~meets_limits(draws, on_column)
            # A peer's rounded limits can leave no value, and then the row's own is kept.
            allowed = data[meets if meets.any() else [int(row)], column]
            draws[broken, column] = rng.choice(allowed, broken.sum())
        precisions[key] = float(np.mean(predict(draws) == key[1]))
    imprecise = sum(precision < PRECISION for precision in precisions.values())
    unanchored = np.mean([limits is None for limits in outcome.by_row.values()])
    return RuleQuality(len(precisions), imprecise, float(unanchored), coverage)


def load_predictor(model: str) -> Callable[[Floats], Ints]:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return lambda rows: np.asarray(session.run(None, {session.get_inputs()[0].name: rows})[0])


def as_limit(condition: Condition) -> Limit:
    column, value = int(condition.feature[1:]), np.float32(str(condition.value))
    just_below = np.nextafter(value, -np.inf)
    lows = {">": float(value), "<=": -math.inf, "==": float(just_below)}
    return column, lows[condition.op], math.inf if condition.op == ">" else float(value)


def meets_limits(rows: Floats, limits: Iterable[Limit]) -> Mask:
    met = np.ones(len(rows), bool)
    for column, low, high in limits:
        met &= (rows[:, column] > low) & (rows[:, column] <= high)
    return met


def meets(rows: pd.DataFrame, conditions: Sequence[Condition]) -> Mask:
    """Apply conditions as the docs define them, with none of the engine's code."""
    is_met = np.ones(len(rows), bool)
    for condition in conditions:
        cells, value = rows[condition.feature], condition.value
        if condition.op == "missing":
            is_met &= cells.isna().to_numpy()
        elif isinstance(value, tuple):
            is_met &= ((cells.isin(value) == (condition.op == "in")) & cells.notna()).to_numpy()
        else:
            is_met &= {"==": cells.eq, "<=": cells.le, ">": cells.gt}[condition.op](
                value
            ).to_numpy()
    return is_met
