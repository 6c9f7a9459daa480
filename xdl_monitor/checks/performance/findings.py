"""Explains a flagged comparison: what fell, why, how much it matters and what to do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from xdl_monitor.checks.base import Flag
from xdl_monitor.checks.performance.comparison import (
    DOUBLED,
    LossComparison,
    Rise,
    has_failed,
    keeps_under,
)
from xdl_monitor.checks.performance.culprits import Culprit
from xdl_monitor.checks.performance.gauges import RANKING, TYPICAL
from xdl_monitor.checks.performance.measures import skill_name
from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.checks.shared.verdicts import severity_of
from xdl_monitor.results import Impact, Measure, Severity, Statistics, TableEvidence
from xdl_monitor.results.wording import count, in_scale, likely, number, percent, series
from xdl_monitor.stats.intervals import normal_interval

_MOSTLY, _NEARLY_ALL = 0.5, 0.9
# A harder population has more varied outcomes, which take up at least this much of the rise.
# Broken inputs can imitate its predictions, but leave the outcomes as they were.
_MIN_SHARE_FROM_VARIANCE = 0.25
_MIN_BIAS_TO_MENTION = 0.25
_DIGITS = 3
_SHOWN_ALPHA = 0.05
_MIN_USEFUL_AUC = 0.7
_TITLES = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "error_rate": "Error rate",
    "r_squared": "R²",
    "brier_score": "Brier score",
    "mean_squared_error": "Mean squared error",
    "brier_skill": "Brier skill",
    "calibration_error": "Calibration error",
}


@dataclass(frozen=True)
class Decline:
    """A fall in performance, and what is known of its causes.

    Attributes
    ----------
    rows, today
        The window's predictions, and their statistics.
    population_share, culprits
        The share of the rise in loss that is from a different population, and the columns to blame.
    is_another_mix
        Whether the classes' shares account for the rise.
    """

    comparison: LossComparison
    rows: Predictions
    today: Statistics
    population_share: float | None = None
    culprits: Sequence[Culprit] = ()
    is_another_mix: bool = False

    def flag(self, measure: Measure, *, is_brief: bool) -> Flag:
        sentences = [self._title(), self._what_fell(), self._pooled(), self._bias()]
        sentences.append(self._columns() or self._population())
        return Flag(
            measure,
            self._severity(is_brief=is_brief),
            " ".join(filter(None, sentences)),
            self._advice(),
            "model",
            impact=Impact(loss_added=max(0.0, self.comparison.squared.absolute.value)),
        )

    def evidence(self) -> list[TableEvidence]:
        if not self.culprits:
            return []
        noun = "feature" if self.rows.cohort.has_traits else "column"
        table = TableEvidence(
            title=f"{noun.title()}s behind the new errors",
            note=f"Only the {noun}s that clearly stand out are named.",
            columns=(noun.title(), "What changed", "Share of the added error"),
            rows=tuple(
                (name, "It no longer tells the outcome", "–")
                if share is None
                else (name, "The model's errors now follow it", percent(share))
                for name, share in self.culprits
            ),
        )
        return [table]

    @property
    def is_harder_population(self) -> bool:
        """Whether the rise is mostly from rows that were always hard, so that nothing broke."""
        if self.is_another_mix:
            return True
        reading = self.comparison.decisive
        if reading.gauge == RANKING or (self.population_share or 0) <= _MOSTLY:
            return False
        skill = skill_name(self.today)
        if self.today[skill].value < _MOSTLY * abs(self.comparison.level(skill) or 0):
            return False  # whatever the cause, the model has lost most of its use
        beyond_outcomes = math.log1p(reading.relative.value) / math.log1p(reading.absolute.value)
        return 1 - beyond_outcomes >= _MIN_SHARE_FROM_VARIANCE

    def _severity(self, *, is_brief: bool) -> Severity:
        """Judge by the harm that is certain, since a critical finding waits for no confirmation."""
        if self.is_harder_population:
            return "info"
        decisive = self.comparison.decisive
        certain = (self.comparison.squared if decisive.gauge == RANKING else decisive).certain
        if self._has_failed() or (self._has_collapsed() and not is_brief):
            return "critical"
        return (
            "warning" if is_brief and certain < DOUBLED else severity_of(Impact(loss_added=certain))
        )

    def _has_failed(self) -> bool:
        return has_failed(self.today, self.comparison.baseline)

    def _has_collapsed(self) -> bool:
        """Return whether a model of texts or images has surely lost half of its lead over chance.

        Its windows are small, so the rise in loss can be too unsure to show even that as grave.
        """
        is_halved = keeps_under(_MOSTLY, _MIN_USEFUL_AUC, self.today, self.comparison.baseline)
        return self.rows.cohort.has_traits and is_halved

    def _title(self) -> str:
        if self.is_another_mix:
            return "The model errs more, as the classes that it finds harder have become commoner."
        if self.is_harder_population:
            return "The model errs more, on rows that are harder to predict."
        if self.comparison.decisive.gauge != RANKING:
            return "The model predicts less well than it did."
        if self.rows.has_only_labels:
            return "The model tells the classes apart less well than it did."
        return "The model ranks rows less well than it did."

    def _what_fell(self) -> str:
        comparison, loss = self.comparison, loss_name(self.rows)
        rise, decisive = comparison.squared.absolute, comparison.decisive
        if decisive.gauge == TYPICAL and rise.value < decisive.absolute.value / 2:
            loss = "mean absolute error"
            rise = Rise(*(math.sqrt(1 + end) - 1 for end in decisive.absolute))
        if comparison.basis == "stand-in":
            return (
                f"Its {loss} is about {_how_much_higher(rise)} it would be on new rows like the "
                "reference's."
            )
        moved = self._in_own_terms()
        if decisive.gauge == RANKING and moved:
            return f"Since {comparison.source}, its {moved}."
        risen = f"Its {loss} is {_how_much_higher(rise)} in {comparison.source}"
        return f"{risen}, and its {moved}." if moved else f"{risen}."

    def _pooled(self) -> str:
        """Account for the finding's measure, if that is of more windows than today's."""
        decisive = self.comparison.decisive
        if decisive.windows == 1:
            return ""
        earlier = count(decisive.windows - 1, "earlier window")
        return (
            f"Averaged with {earlier}, as it is judged, the rise is {decisive.absolute.value:.0%}."
        )

    def _in_own_terms(self) -> str:
        """Say how the AUC has moved or, for a regression, the error in the outcome's units."""
        rows = self.rows
        name = rows.ranking_name if rows.classes else "mean_squared_error"
        before, now = self.comparison.level(name), self.today.get(name)
        if before is None or now is None:
            return ""
        if rows.classes:
            title = _TITLES[name].lower() if rows.has_only_labels else _TITLES[name]
            low, high = normal_interval(*now, _SHOWN_ALPHA)
            is_decisive = self.comparison.decisive.gauge == RANKING
            doubt = likely((max(0, low), min(1, high)), "{:.2f}".format) if is_decisive else ""
            return f"{title} has gone from {before:.2f} to {now.value:.2f}{doubt}"
        old, new = (in_scale(math.sqrt(error), math.sqrt(before)) for error in (before, now.value))
        return f"typical miss (RMSE) has gone from {old} to {new}"

    def _bias(self) -> str:
        """Say what the model expects and what came, if their gap is much of the added loss."""
        rows, rise = self.rows, self.comparison.squared.absolute.value
        predicted, observed = (rows.mean(values).value for values in rows.calibration_pairs)
        added = rows.loss.value * rise / (1 + rise)
        if added <= 0 or (predicted - observed) ** 2 < _MIN_BIAS_TO_MENTION * added:
            return ""
        if not rows.classes:
            return (
                f"It predicts {number(predicted, _DIGITS)} on average, and outcomes average "
                f"{number(observed, _DIGITS)}."
            )
        if len(rows.classes) > 2:
            gap = f"It expects to get {percent(predicted)} right, and gets {percent(observed)}."
            return "" if rows.gives_only_decisions else gap
        verb = "predicts" if rows.has_only_labels else "expects"
        return (
            f"It {verb} {rows.class_label(-1)} for {percent(predicted)} of rows, and that is the "
            f"outcome for {percent(observed)}."
        )

    def _population(self) -> str:
        share = self.population_share
        if share is None:
            return ""
        population = "more rows of the kind that it always found hard"
        outcomes = "outcomes that no longer follow its predictions"
        if max(share, 1 - share) >= _NEARLY_ALL:
            return (
                f"Nearly all of the rise comes from {population if share > _MOSTLY else outcomes}."
            )
        return (
            f"About {share:.0%} of the rise comes from {population}, and the rest from {outcomes}."
        )

    def _columns(self) -> str:
        if not self.culprits:
            return ""
        names = series(culprit.name for culprit in self.culprits)
        if self.culprits[0].share is None:
            named = names.removeprefix("the ") if self.rows.cohort.has_traits else f"column {names}"
            return f"The {named} no longer tells much about the outcome."
        share = sum(culprit.share or 0 for culprit in self.culprits)
        return f"The new errors follow {names}: at least {share:.0%} of the rise lies there."

    def _advice(self) -> str:
        if self.is_harder_population:
            return (
                "Nothing seems broken. If rows like these are here to stay, retraining with more "
                "of them may help."
            )
        if self.rows.cohort.has_traits:
            return (
                "Look at some rows that the model gets wrong, and find out whether their source, "
                "their preparation or their labelling has changed. If the change is real and will "
                "last, retrain on recent data."
            )
        where = series(c.name for c in self.culprits) if self.culprits else "the model's inputs"
        return (
            f"Find out whether the source or the meaning of {where}, or of the outcomes, has "
            "changed. If the change is real and will last, retrain on recent data."
        )


def loss_name(rows: Predictions) -> str:
    if not rows.classes:
        return "squared error"
    return "error rate" if rows.gives_only_decisions else "prediction error"


def then_and_now(comparison: LossComparison, today: Statistics) -> TableEvidence:
    return TableEvidence(
        title="Performance against the baseline",
        note=f"The baseline is {comparison.source}.",
        columns=("Measure", "Baseline", "Now"),
        rows=tuple(
            (title, number(before, _DIGITS), number(today[name].value, _DIGITS))
            for name, title in _TITLES.items()
            if name in today and (before := comparison.level(name)) is not None
        ),
    )


def _how_much_higher(rise: Rise) -> str:
    ends = rise.low, rise.high
    if rise.value >= DOUBLED:
        times = likely(ends, lambda end: number(1 + end, 2))
        return f"{number(1 + rise.value, 2)} times{times} as high as"
    return f"{rise.value:.0%} higher{likely(ends, '{:z.0%}'.format)} than"
