"""Compares two models on outcomes, and says where that comparison cannot be taken at face value."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xdl_monitor.audit.comparison.metrics import Margins, Pair
from xdl_monitor.audit.comparison.sides import Side, renumbered, shared_rows
from xdl_monitor.checks.cohort import Cohort, Labelled
from xdl_monitor.checks.performance.control import fit_control
from xdl_monitor.checks.performance.predictions import MIN_EVENTS, Predictions
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.data.sample import Column, Floats
from xdl_monitor.impact.erasure import erased_together
from xdl_monitor.impact.removal import Removal, features_named
from xdl_monitor.models.backends.endpoints.errors import QueriesSpentError
from xdl_monitor.results import ComparedAccuracy
from xdl_monitor.results.wording import count, percent, series
from xdl_monitor.seeds import stream
from xdl_monitor.stats.intervals import normal_interval
from xdl_monitor.stats.metrics import Metric

_MAX_UNSEEN_CHANGES = 0.01
# The challenger's loss as a share of what it is held against, below which it is suspiciously low.
_BETTER, _FAR_BETTER = 0.87, 0.7
_SUSPICION_ALPHA = 0.003


def compare_accuracy(
    current: Side, other: Side, margins: Margins, unavailable: Sequence[str], *, held_out: bool
) -> ComparedAccuracy:
    """Compare the models on the labelled rows that both scored."""
    ours, theirs = current.inputs.labelled, other.inputs.labelled
    if ours is None or theirs is None:
        why = current.inputs.why_unlabelled if ours is None else other.inputs.why_unlabelled
        return ComparedAccuracy(doubts=(f"There are no outcomes to judge it by. {why}",))
    pair = _paired(ours.tested, theirs.tested, current.alpha)
    if pair is None:
        return ComparedAccuracy(doubts=("No row that both models scored has an outcome.",))

    rows = pair.current
    window, selection = ours.matured.sample.window, str(ours.coverage_gap or "") or None
    shown = ComparedAccuracy(window=window, rows=len(rows.weights), selection=selection)
    if why_not := _why_too_few(rows):
        gaps = tuple(gap.model_copy(update={"verdict": None}) for gap in pair.gaps(margins))
        return shown.model_copy(update={"metrics": gaps, "doubts": (why_not,)})

    doubts = []
    if not held_out and _seems_trained_on(pair, other):
        doubts.append(
            "It fits these rows so well that it seems to have been trained on them. Compare on "
            "later rows, with --until, or pass --held-out if it never saw these."
        )
    if ours.is_selective and (unseen := _unseen_changes(ours, theirs)) > _MAX_UNSEEN_CHANGES:
        doubts.append(
            f"In {percent(unseen)} of all rows it decides otherwise and the outcome is never seen. "
            "Only a trial on such rows can show whether it is right."
        )

    fair = _without(pair, current, unavailable)
    if fair and not _beats_a_constant(pair.other, pair.alpha):
        doubts.append(f"Without {series(unavailable)} it does no better than a constant answer.")
    judged: dict[str, object] = {"metrics": pair.gaps(margins), "doubts": tuple(doubts)}
    if fair:
        judged |= {"unavailable": tuple(unavailable), "fair_metrics": fair.gaps(margins)}
    return shown.model_copy(update=judged)


def _why_too_few(rows: Predictions) -> str | None:
    if (independent := len(np.unique(rows.cohort.clusters))) < MIN_ROWS:
        return f"Outcomes are known for only {count(independent, 'independent row')}."
    if rows.classes and rows.events < MIN_EVENTS:
        return f"The rarer outcomes occur in only {count(rows.events, 'independent row')}."
    return None


def _paired(current: Cohort, other: Cohort, alpha: float) -> Pair | None:
    """Pair the labelled rows that both cohorts have, or return None if there are none."""
    rows, other_rows = shared_rows(current, other)
    has_outcome = ~np.isnan(current.outcomes[rows])
    rows, other_rows = rows[has_outcome], other_rows[has_outcome]
    if not len(rows):
        return None
    # Both samples take the ids with the smallest keys, so the thinner decides which are in both.
    weights = Column.of(np.maximum(_stands_for(current)[rows], _stands_for(other)[other_rows]))
    outcomes = current.outcomes[rows]
    in_its_order = renumbered(outcomes, _classes(current), _classes(other))

    def predictions(cohort: Cohort, labels: Floats) -> Predictions:
        return Predictions(Cohort(replace(cohort.sample, weights=weights), cohort.space, labels))

    ours, theirs = current.take(rows), other.take(other_rows)
    return Pair(predictions(ours, outcomes), predictions(theirs, in_its_order), alpha)


def _classes(cohort: Cohort) -> tuple[str, ...]:
    return cohort.space.model.output_spec.classes


def _stands_for(cohort: Cohort) -> Floats:
    """Return how many of the window's rows each sampled row stands for."""
    sample = cohort.sample
    return cohort.weights * (sample.rows.in_window / len(sample) if sample.weights is None else 1)


def _unseen_changes(current: Labelled, other: Labelled) -> float:
    """Return the share of rows that get another decision and have no outcome."""
    ours, theirs = current.matured, other.matured
    rows, other_rows = shared_rows(ours, theirs)
    answers = renumbered(theirs.space.answers[other_rows], _classes(theirs), _classes(ours))
    changed = ours.space.model.task.differ(ours.space.answers[rows], answers)
    return float(np.mean(changed & np.isnan(ours.labels[rows])))


def _without(pair: Pair, current: Side, features: Sequence[str]) -> Pair | None:
    """Average those features out of the current model, or return None if that cannot be done."""
    rows, seed = pair.current, current.result.seed
    removal, space = Removal.of(current.traffic.space, features, seed), rows.cohort.space
    parts = features_named(space, features) if rows.cohort.has_traits else []
    if removal is None and not parts:
        return None
    try:
        scores = removal.scores(space.inputs) if removal else erased_together(space, parts, seed)
    except QueriesSpentError:
        return None
    return replace(pair, current=rows.rescored(scores))


def _beats_a_constant(rows: Predictions, alpha: float) -> bool:
    """Return whether the model knows anything. Without a leak, the champion may set no bar."""
    if not rows.classes:
        return _is_below(rows, rows.loss, rows.constant_loss, alpha)
    return rows.auc is not None and _is_below(rows, rows.auc.complement(), rows.auc, alpha)


def _seems_trained_on(pair: Pair, other: Side) -> bool:
    """Return whether the challenger does better than new rows would let it.

    It must beat both the champion and a control that is cross-validated on these very rows. A model
    with probabilities must also beat its own claim, as one does that has seen the answers.
    """
    rows = pair.other
    has_claim = bool(rows.classes) and not rows.gives_only_decisions
    share = _BETTER if has_claim else _FAR_BETTER

    def beats(loss: Metric) -> bool:
        return _is_below(rows, rows.loss, loss.times(share), _SUSPICION_ALPHA)

    if other.inputs.settings.traffic.kind != "table" or not beats(pair.current.loss):
        return False
    if has_claim and not _is_below(
        rows, rows.loss, rows.mean(rows.claimed_losses), _SUSPICION_ALPHA
    ):
        return False
    control = fit_control(rows, rows, stream(other.result.seed, "compare control"))
    return beats(control.reference.loss)


def _is_below(rows: Predictions, metric: Metric, limit: Metric, alpha: float) -> bool:
    gap = metric - limit
    return normal_interval(gap.value, rows.error(gap.influence), alpha)[1] < 0
