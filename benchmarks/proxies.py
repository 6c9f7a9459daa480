"""Measures the proxy check on real tables, with models that do not take the attribute.

The split is set beside exact values, and its intervals beside the split of the whole table. The
gap and loss that it predicts after a removal are set beside those of really retraining.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.printing import Row, print_table
from benchmarks.real import models, tables
from benchmarks.real.models import Fitted
from benchmarks.scenarios import single_precision
from xdl_monitor.audit.assessment import explain
from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.checks.base import Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.proxy.check import Proxy, ProxyOptions
from xdl_monitor.checks.proxy.gaps import Groups, ScoreGap
from xdl_monitor.checks.registry import finding
from xdl_monitor.checks.shared.groups import attributes
from xdl_monitor.data.sample import Floats
from xdl_monitor.explainers.shapley.every_row import row_contributions
from xdl_monitor.impact.estimator import with_impacts
from xdl_monitor.results import GapWithout, GroupGap

PAIRS = (
    ("rcdv", "race"),
    ("adult", "sex"),
    ("CPS1988", "ethnicity"),
    ("NMES1988", "afam"),
    ("HI", "race"),
    ("TV16", "racef"),
    ("gss_wages", "gender"),
)
_NOT_FEATURES = ["follow_up_months", "months_to_recidivism", "source_file"]  # of rcdv
_ROWS, _WINDOW_ROWS, _WINDOWS, _SHUFFLES, _EXACT_WALKS = 3000, 600, 2, 20, 100
_CHECK = Proxy(ProxyOptions())


class Removed(NamedTuple):
    """A predicted removal, with the gap and the change in loss that retraining really gives."""

    today: float
    predicted: GapWithout
    subtracted: float
    gap: float
    loss_change: float


class Case(NamedTuple):
    table: str
    attribute: str
    family: str
    outcome: Outcome
    exact_miss: float | None
    covered: list[bool]
    false_findings: int
    removals: list[Removed]


def measure(table: str, attribute: str, family: str, seed: int) -> Case:
    rng = np.random.default_rng(seed)
    if table == "rcdv":
        rows = tables.tidy(
            tables.read(None, table).drop(columns=_NOT_FEATURES), is_regression=False
        )
    else:
        rows = tables.load(table)
    train, reference, traffic = tables.split_rows(rows, rng)
    train, traffic = train.drop(columns=attribute), pd.concat([reference, traffic])[:_ROWS]
    model = Fitted(models.fit(family, train, seed))
    context = _loaded(model, traffic, attribute, seed)
    traffic = traffic.loc[list(map(int, context.traffic.sample.ids))]
    outcome = _CHECK.run(context)

    (groups,) = attributes(context.traffic.sample, context.settings.policy)
    groups = groups.without_small_groups(30, context.traffic.clusters)
    whole = ScoreGap.of(Groups(context.traffic, groups), context.alpha)
    parts = {m.subject: m.value or 0.0 for m in outcome.measures if m.name == "gap_part"}
    truth, miss = parts, None
    if family == "linear":
        exact = _exact_contributions(model, traffic, whole.output, rng)
        truth = {name: whole.groups.difference(exact[name], whole.gap.pair).value for name in parts}
        miss = max(abs(parts[name] - truth[name]) for name in parts) / abs(whole.gap.size)
    covered = [hit for _ in range(_WINDOWS) for hit in _covered(context, whole, truth, rng)]
    shuffled = _CHECK.run(_shuffled(context, attribute, rng))
    false_findings = len({flag.measure.qualifier for flag in shuffled.flags})

    removals = []
    findings = [finding("", _CHECK, flag, context.space) for flag in outcome.flags]
    alpha = context.settings.policy.false_alarm_rate
    for found in with_impacts(findings, replace(context, alpha=alpha)):
        assert found.impact is not None
        gap = found.impact.gap
        assert gap is not None
        for without in gap.without:
            after = Fitted(models.fit(family, train.drop(columns=list(without.features)), seed + 1))
            subtracted = gap.size - sum(parts[name] for name in without.features)
            loss_change = after.loss(traffic) / model.loss(traffic) - 1
            left = _gap(after, traffic, traffic[attribute], gap)
            removals.append(Removed(gap.size, without, subtracted, left, loss_change))
    return Case(table, attribute, family, outcome, miss, covered, false_findings, removals)


def _loaded(model: Fitted, traffic: pd.DataFrame, attribute: str, seed: int) -> Context:
    settings = {
        "seed": seed,
        "traffic": {"label": "label"},
        "policy": {"protected": [attribute]},
        "explain": {"rows": 0},
        "checks": {"only": ["proxy"]},
    }
    logged = single_precision(traffic.reset_index(drop=True))
    return explain(load_from_memory(model.pipeline, logged, settings)).context_for(_CHECK)


def _exact_contributions(
    model: Fitted, rows: pd.DataFrame, output: int, rng: np.random.Generator
) -> dict[str, Floats]:
    """Return a linear model's Shapley values from its coefficients, without the engine's help.

    A regression's are its terms. Behind a logistic link, they take many walks over the terms.
    """
    encoder, linear = model.pipeline[0], model.pipeline[-1]
    inputs, slopes = single_precision(rows[model.features]), np.atleast_2d(linear.coef_).T
    if model.classes and len(model.classes) == 2:
        slopes = slopes * [0, 1]
    base = inputs.iloc[[0] * len(inputs)]
    at_base = encoder.transform(base)
    alone = (base.assign(**{name: inputs[name].to_numpy()}) for name in model.features)
    terms = np.stack([(encoder.transform(each) - at_base) @ slopes for each in alone])
    if not model.classes:
        return dict(zip(model.features, terms[..., 0], strict=True))
    start = at_base @ slopes + linear.intercept_ * ([0, 1] if len(model.classes) == 2 else 1)
    values = np.zeros(terms.shape[:2])
    for _ in range(_EXACT_WALKS):
        order, donors = rng.permutation(len(terms)), terms[:, rng.permutation(len(rows))]
        path = np.cumsum([start + donors.sum(axis=0), *(terms - donors)[order]], axis=0)
        values[order] += np.diff(softmax(path, axis=2)[..., output], axis=0) / _EXACT_WALKS
    return dict(zip(model.features, values, strict=True))


def _covered(
    context: Context, whole: ScoreGap, truth: dict[str, float], rng: np.random.Generator
) -> Iterator[bool]:
    """Draw a window from the rows, and say whether each 95% interval holds their true part."""
    rows = rng.integers(len(whole.scores), size=_WINDOW_ROWS)
    window, attribute = context.traffic.take(rows), whole.groups.attribute
    if min((attribute.groups[rows] == group).sum() for group in whole.gap.pair) < 30:
        return
    in_pair = np.select([attribute.groups[rows] == group for group in whole.gap.pair], [0, 1], -1)
    groups = Groups(window, replace(attribute, values=("higher", "lower"), groups=in_pair))
    features = list(map(window.space.features.index, truth))
    added = row_contributions(window.space, window.reliance, features, [whole.output], None, rng)
    for feature, value in zip(features, truth.values(), strict=True):
        low, high = groups.gap(added[feature][:, 0], (0, 1), 0.05).interval
        yield low <= value <= high


def _shuffled(context: Context, attribute: str, rng: np.random.Generator) -> Context:
    """Return an audit of many shuffles of the attribute, each with a whole audit's error rate."""
    sample = context.traffic.sample
    protected = {
        f"shuffle {number}": sample.protected[attribute].take(rng.permutation(len(sample)))
        for number in range(_SHUFFLES)
    }
    traffic = replace(context.traffic, sample=replace(sample, protected=protected))
    vars(traffic)["reliance"] = context.traffic.reliance  # the same inputs need no new queries
    return replace(context, traffic=traffic, alpha=_SHUFFLES * context.alpha)


def _gap(model: Fitted, rows: pd.DataFrame, groups: pd.Series, gap: GroupGap) -> float:
    column = model.classes.index(gap.output) if model.classes and gap.output else 0
    scores = model.scores(rows)[:, column]
    return float(scores[groups == gap.higher].mean() - scores[groups == gap.lower].mean())


def _case_row(case: Case) -> Row:
    shares = {m.subject: m.value for m in case.outcome.measures if m.name == "gap_share"}
    named = [flag.measure.subject for flag in case.outcome.flags]
    together = max(case.removals, key=lambda each: len(each.predicted.features), default=None)
    return {
        "Table": case.table,
        "Attribute": case.attribute,
        "Family": case.family,
        "Status": case.outcome.status,
        "Named": ", ".join(f"{name} {shares[name] or 0:.0%}" for name in named) or "–",
        "Gap": case.outcome.measures[0].value,
        "Without them, predicted": together.predicted.size if together else "–",
        "Retrained": together.gap if together else "–",
    }


def _summary_row(name: str, cases: Sequence[Case]) -> Row:
    def share(hits: Sequence[bool]) -> str:
        return f"{sum(hits)} of {len(hits)}"

    def holds(interval: tuple[float | None, float | None] | None, value: float) -> bool:
        low, high = interval or (None, None)
        return low is not None and high is not None and low <= value <= high

    def spread(misses: Sequence[float]) -> str:
        return f"{np.median(misses):.1%}, {max(misses):.1%}" if misses else "–"

    removals = [each for case in cases for each in case.removals]
    losses = [each for each in removals if each.predicted.loss_change is not None]
    false_findings = sum(case.false_findings for case in cases)
    return {
        "Cases": name,
        "Miss of the split": spread([c.exact_miss for c in cases if c.exact_miss is not None]),
        "Parts in the interval": share([hit for case in cases for hit in case.covered]),
        "Shuffled: flagged": f"{false_findings} of {_SHUFFLES * len(cases)}",
        "Miss of the gap left": spread(
            [abs((r.predicted.size - r.gap) / r.today) for r in removals]
        ),
        "By subtraction": spread([abs((r.subtracted - r.gap) / r.today) for r in removals]),
        "Gap in the interval": share([holds(r.predicted.interval, r.gap) for r in removals]),
        "Miss of the loss": spread(
            [abs((r.predicted.loss_change or 0) - r.loss_change) for r in losses]
        ),
        "Loss in the interval": share(
            [holds(r.predicted.loss_change_interval, r.loss_change) for r in losses]
        ),
    }


def _is_unseen(table: str) -> bool:
    return table in tables.TABLES and tables.TABLES[table].is_unseen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=[table for table, _ in PAIRS])
    parser.add_argument("--families", nargs="+", default=["linear", "boosted"])
    parser.add_argument("--seed", type=int, default=1, help="The method was tuned on seed 0.")
    options, cases = parser.parse_args(), []

    def case_rows() -> Iterator[Row]:
        for table, attribute in (pair for pair in PAIRS if pair[0] in options.tables):
            for family in options.families:
                cases.append(measure(table, attribute, family, options.seed))
                yield _case_row(cases[-1])

    print_table("Cases", case_rows())
    kinds = {
        "Tables tuned on": [case for case in cases if not _is_unseen(case.table)],
        "Unseen tables": [case for case in cases if _is_unseen(case.table)],
    }
    rows = (_summary_row(name, some) for name, some in kinds.items() if some)
    print_table("Summary (a miss is the median, and the largest)", rows)


if __name__ == "__main__":
    main()
