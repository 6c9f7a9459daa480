"""Words the shortcut check's findings, and gives each its severity."""

from xdl_monitor.checks.base import Flag
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.concepts import describe_members
from xdl_monitor.checks.shared.flip_rates import describe_reliance
from xdl_monitor.checks.shared.verdicts import severity_of
from xdl_monitor.checks.shortcut.contrast import Contrast, describe_contrast
from xdl_monitor.checks.shortcut.diagnosis import CLEAR_COST, Z_95
from xdl_monitor.checks.shortcut.picture import own_effects, pictures_of
from xdl_monitor.checks.shortcut.support import Support
from xdl_monitor.results import Impact, Measure
from xdl_monitor.results.wording import likely, percent

_STOCK_NAMES = ("label", "y", "target", "class", "outcome")
# A link that keeps more than this share has weakened or reversed, and not stopped.
_SOME_SUPPORT = 0.25
# Nobody collects or defines a word or a part of an image, as they do a column.
_IN_TEXTS = "Read some texts with {}, and look for a new topic, source or template."
_IN_IMAGES = "Look at {} in some images, and ask whether the camera, scene or preparation changed."
_WHERE_TO_LOOK = {
    "concept": "Read some texts that draw on {}, and look for a new topic, source or sense.",
    "mark": "Find out what puts {} on images, and whether it now goes on other ones.",
    "region": _IN_IMAGES,
    "appearance": _IN_IMAGES,
}


class FlagWriter:
    """The flags that can be raised on one measure of one feature."""

    def __init__(self, context: Context, feature: int, measure: Measure) -> None:
        self._context, self._feature, self._measure = context, feature, measure
        self._flip_rate = context.traffic.reliance.flip_rate(feature)
        self._name = context.subject_label(measure.subject)
        self._opening = context.subject_label(measure.subject, starts=True)
        outcome = context.space.model.output_spec.outcome or "outcome"
        self._outcome = "the outcome" if outcome.lower() in _STOCK_NAMES else outcome
        is_column = context.space.column(feature) is not None
        # The finding's impact says whether to leave it out, except for a word in a table.
        has_impact = is_column or context.modality.name != "table"
        self._retrain = "retrain on recent data" + ("" if has_impact else " or without it")
        how = "collected, defined or joined" if is_column else "collected or defined"
        self._investigate = f"Find out what changed in how {self._name} is {how}."
        self._since_training = f"the meaning or the source of {self._name} has changed"
        self._unless_undone = "If that cannot be undone"
        if context.traffic.has_traits:
            self._unless_undone = "If the change will last"
            about = context.space.about(feature)
            self._investigate = _WHERE_TO_LOOK.get(about, _IN_TEXTS).format(self._name)
            self._since_training = f"{self._name} has come to go with other outcomes"

    def broke(self, now: Support, source: str, *, is_certain: bool) -> Flag:
        """Flag a feature that broke. Unless that is certain, a later window must confirm it."""
        impact = self._impact(now)
        evidence = self._evidence(source)
        return Flag(
            self._measure,
            severity_of(impact) if is_certain else "warning",
            f"{self._change(evidence)}. {evidence.text} {self._reach(now)}",
            f"{self._investigate} {self._unless_undone}, {self._retrain}.",
            impact=impact,
        )

    def came_loose(self, source: str) -> Flag:
        """Support may be anything here, so only the correlation is evidence."""
        lost = f"It has lost over three quarters of the link to outcomes that it had in {source}."
        evidence = self._pictured(source) or Contrast(lost, 0)
        return Flag(
            self._measure,
            "info",
            f"{self._change(evidence)}, so far at no clear cost. {evidence.text} {self._reach()}",
            f"{self._investigate} Other models may lean on it more.",
        )

    def unsupported(self, now: Support) -> Flag:
        """Flag a feature with no baseline. Only the loss that it surely adds makes it critical."""
        least_loss = min(now.stake, now.loss_added.value - Z_95 * now.loss_added.error)
        return Flag(
            self._measure,
            "critical" if least_loss >= CLEAR_COST else "warning",
            f"{self._opening} does not predict {self._outcome} as the model expects. "
            f"{self._evidence().text} {self._reach(now)}",
            f"Find out whether {self._since_training} since training, and {self._retrain}. "
            "Held-out rows with outcomes, in reference.source, would tell whether it ever helped.",
            impact=self._impact(now),
        )

    def never_helped(self, then: Support) -> Flag:
        return Flag(
            self._measure,
            "info",
            f"{self._opening} did not predict {self._outcome} even in the reference, so nothing "
            f"has broken. {self._evidence().text} {self._reach(then)}",
            f"When you next retrain, try leaving {self._name} out.",
        )

    def disagrees(self, source: str) -> Flag:
        return Flag(
            self._measure,
            "warning",  # until outcomes confirm it
            f"{self._opening} may have stopped predicting {self._outcome}. It no longer points the "
            f"same way as the other features. {self._evidence(source).text} {self._reach()}",
            f"{self._investigate} Do not wait for outcomes to confirm it.",
            impact=Impact(decisions=self._flip_rate),
        )

    def _impact(self, now: Support) -> Impact:
        return Impact(decisions=self._flip_rate, loss_added=max(0.0, now.loss_added.value))

    def _change(self, evidence: Contrast) -> str:
        """Say what became of the feature's link to the outcome."""
        change = f"has stopped predicting {self._outcome}"
        if evidence.kept > _SOME_SUPPORT:
            change = f"predicts {self._outcome} less well than it did"
        elif evidence.kept < -_SOME_SUPPORT:
            change = f"now predicts {self._outcome} the wrong way round"
        return f"{self._opening} {change}"

    def _pictured(self, source: str) -> Contrast | None:
        measure, context = self._measure, self._context
        for picture in pictures_of(measure, context):
            own = own_effects(measure, context)
            if contrast := describe_contrast(picture, own, context, has_changed=bool(source)):
                return contrast
        return None

    def _evidence(self, source: str = "") -> Contrast:
        """Say what is wrong in the feature's own values if they show it, or else by the measure."""
        if contrast := self._pictured(source):
            return contrast
        measure = self._measure
        link, usual = "Its effect on real outcomes", "what the model expects"
        if measure.name == "agreement":
            link, usual = "That link", f"its strength in {source}"
        value, (low, high) = measure.value or 0, measure.interval or (None, None)
        if low is None or high is None:
            low = high = value
        if low <= 0 <= high:
            return Contrast(f"{link} may be nil, and is at most {high:.0%} of {usual}.", 0)
        least, most = sorted((abs(low), abs(high)))
        strength = f"{abs(value):.0%} of {usual}{likely((least, most), '{:.0%}'.format)}"
        if value < 0:
            return Contrast(f"{link} runs the opposite way, at {strength}.", value)
        then = f", and less than in {source}" if source and measure.name == "support" else ""
        return Contrast(f"{link} is {strength}{then}.", value)

    def _reach(self, support: Support | None = None) -> str:
        reliance = describe_reliance(self._context, self._feature)
        if support is not None and (added := support.loss_added.value) > 0:
            share = percent(added) if added < 1 else f"{added:,.0%}"
            reliance = f"{reliance[:-1]}, and relying on it adds {share} to the prediction error."
        return f"{describe_members(self._context, self._feature)} {reliance}".lstrip()
