"""Words the shortcut check's findings, and gives each its severity."""

from xdl_monitor.checks.base import Flag
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.verdicts import severity_of
from xdl_monitor.checks.shortcut.diagnosis import CLEAR_COST, Z_95
from xdl_monitor.checks.shortcut.support import Support
from xdl_monitor.results import Impact, Measure
from xdl_monitor.results.wording import percent


class FlagWriter:
    """The flags that can be raised on one measure of one feature."""

    def __init__(self, context: Context, feature: int, measure: Measure) -> None:
        self._measure = measure
        self._flip_rate = context.traffic.reliance.flip_rate(feature)
        self._name = context.subject_label(measure.subject)
        opening = context.subject_label(measure.subject, starts=True)
        has_classes = bool(context.space.model.output_spec.classes)
        swayed = "decisions" if has_classes else "predictions"
        self._sways = f"{opening} sways {percent(self._flip_rate)} of {swayed}"
        self._loss = "Brier score" if has_classes else "squared error"
        if context.space.model.output_spec.has_only_labels:
            self._loss = "loss"
        # For a column, the finding's impact says whether to leave it out.
        is_column = context.space.column(feature) is not None
        self._retrain = "retrain on recent data" + ("" if is_column else " or without it")
        self._investigate = f"Find out what changed in how {self._name} is collected or defined."

    def broke(self, now: Support, source: str, *, is_certain: bool) -> Flag:
        """Flag a feature that broke. Unless that is certain, a later window must confirm it."""
        impact = self._impact(now)
        return Flag(
            self._measure,
            severity_of(impact) if is_certain else "warning",
            f"{self._sways}, but has stopped predicting outcomes as it did in {source}."
            + self._cost(now),
            f"{self._investigate} If that cannot be undone, {self._retrain}.",
            impact=impact,
        )

    def came_loose(self, source: str) -> Flag:
        return Flag(
            self._measure,
            "info",
            f"{self._sways}, and has stopped predicting outcomes as it did in {source}. So far "
            "that has no clear cost.",
            f"{self._investigate} Other models may lean on it more.",
        )

    def unsupported(self, now: Support) -> Flag:
        """Flag a feature with no baseline. Only the loss that it surely adds makes it critical."""
        least_loss = min(now.stake, now.loss_added.value - Z_95 * now.loss_added.error)
        return Flag(
            self._measure,
            "critical" if least_loss >= CLEAR_COST else "warning",
            f"{self._sways}, but outcomes do not follow it as the model expects.{self._cost(now)}",
            f"Find out whether the meaning or the source of {self._name} has changed since "
            f"training, and {self._retrain}. A [reference] of held-out rows "
            "with outcomes would tell whether it ever helped.",
            impact=self._impact(now),
        )

    def never_helped(self, then: Support) -> Flag:
        return Flag(
            self._measure,
            "info",
            f"{self._sways}, but outcomes did not follow it even in the reference, so nothing has "
            f"broken.{self._cost(then)}",
            f"When you next retrain, try leaving {self._name} out.",
        )

    def disagrees(self, source: str) -> Flag:
        return Flag(
            self._measure,
            "warning",  # until outcomes confirm it
            f"{self._sways}, but no longer points the same way as the other features, as it did in "
            f"{source}. It may have stopped predicting outcomes.",
            f"{self._investigate} Do not wait for outcomes to confirm it.",
            impact=Impact(decisions=self._flip_rate),
        )

    def _impact(self, now: Support) -> Impact:
        return Impact(decisions=self._flip_rate, loss_added=max(0.0, now.loss_added.value))

    def _cost(self, now: Support) -> str:
        if (added := now.loss_added.value) <= 0:
            return ""
        return f" Relying on it adds {percent(added)} to the model's {self._loss}."
