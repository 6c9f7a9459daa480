"""Words the shortcut check's findings, and gives each its severity."""

from xdl_monitor.checks.base import Flag
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.flip_rates import describe_reliance
from xdl_monitor.checks.shared.verdicts import severity_of
from xdl_monitor.checks.shortcut.contrast import describe_contrast
from xdl_monitor.checks.shortcut.diagnosis import CLEAR_COST, Z_95
from xdl_monitor.checks.shortcut.picture import pictures_of
from xdl_monitor.checks.shortcut.support import Support
from xdl_monitor.results import Impact, Measure
from xdl_monitor.results.wording import likely, percent

_STOCK_NAMES = ("label", "y", "target", "class", "outcome")
# With more support than this, a feature is weaker than it was, but has not stopped predicting.
_SOME_SUPPORT = 0.25


class FlagWriter:
    """The flags that can be raised on one measure of one feature."""

    def __init__(self, context: Context, feature: int, measure: Measure) -> None:
        self._context, self._feature, self._measure = context, feature, measure
        self._flip_rate = context.traffic.reliance.flip_rate(feature)
        self._name = context.subject_label(measure.subject)
        self._opening = context.subject_label(measure.subject, starts=True)
        outcome = context.space.model.output_spec.outcome or "outcome"
        self._outcome = "the outcome" if outcome.lower() in _STOCK_NAMES else outcome
        # For a column, the finding's impact says whether to leave it out.
        is_column = context.space.column(feature) is not None
        self._retrain = "retrain on recent data" + ("" if is_column else " or without it")
        self._investigate = f"Find out what changed in how {self._name} is collected or defined."

    def broke(self, now: Support, source: str, *, is_certain: bool) -> Flag:
        """Flag a feature that broke. Unless that is certain, a later window must confirm it."""
        impact = self._impact(now)
        title = f"{self._opening} has stopped predicting {self._outcome}."
        if now.support.value > _SOME_SUPPORT:
            title = f"{self._opening} predicts {self._outcome} less well than it did."
        return Flag(
            self._measure,
            severity_of(impact) if is_certain else "warning",
            f"{title} {self._evidence(source)} {self._reach(now)}",
            f"{self._investigate} If that cannot be undone, {self._retrain}.",
            impact=impact,
        )

    def came_loose(self, source: str) -> Flag:
        return Flag(
            self._measure,
            "info",
            f"{self._opening} has stopped predicting {self._outcome}, so far at no clear cost. "
            f"{self._evidence(source)} {self._reach()}",
            f"{self._investigate} Other models may lean on it more.",
        )

    def unsupported(self, now: Support) -> Flag:
        """Flag a feature with no baseline. Only the loss that it surely adds makes it critical."""
        least_loss = min(now.stake, now.loss_added.value - Z_95 * now.loss_added.error)
        return Flag(
            self._measure,
            "critical" if least_loss >= CLEAR_COST else "warning",
            f"{self._opening} does not predict {self._outcome} as the model expects. "
            f"{self._evidence()} {self._reach(now)}",
            f"Find out whether the meaning or the source of {self._name} has changed since "
            f"training, and {self._retrain}. Held-out rows with outcomes, in "
            "reference.source, would tell whether it ever helped.",
            impact=self._impact(now),
        )

    def never_helped(self, then: Support) -> Flag:
        return Flag(
            self._measure,
            "info",
            f"{self._opening} did not predict {self._outcome} even in the reference, so nothing "
            f"has broken. {self._evidence()} {self._reach(then)}",
            f"When you next retrain, try leaving {self._name} out.",
        )

    def disagrees(self, source: str) -> Flag:
        return Flag(
            self._measure,
            "warning",  # until outcomes confirm it
            f"{self._opening} may have stopped predicting {self._outcome}. It no longer points the "
            f"same way as the other features. {self._evidence(source)} {self._reach()}",
            f"{self._investigate} Do not wait for outcomes to confirm it.",
            impact=Impact(decisions=self._flip_rate),
        )

    def _impact(self, now: Support) -> Impact:
        return Impact(decisions=self._flip_rate, loss_added=max(0.0, now.loss_added.value))

    def _evidence(self, source: str = "") -> str:
        """Say what is wrong in the feature's own values if they show it, or else by the measure."""
        for picture in pictures_of(self._measure, self._context):
            if contrast := describe_contrast(picture, self._context):
                return contrast
        strength = f"{self._measure.value:z.0%}{likely(self._measure.interval, '{:z.0%}'.format)}"
        if self._measure.name == "agreement":
            return f"That link has {strength} of the strength that it had in {source}."
        then = f", and less than in {source}" if source else ""
        return f"Its effect on real outcomes is {strength} of what the model expects{then}."

    def _reach(self, support: Support | None = None) -> str:
        reliance = describe_reliance(self._context, self._feature)
        if support is None or (added := support.loss_added.value) <= 0:
            return reliance
        share = percent(added) if added < 1 else f"{added:,.0%}"
        return f"{reliance[:-1]}, and relying on it adds {share} to the prediction error."
