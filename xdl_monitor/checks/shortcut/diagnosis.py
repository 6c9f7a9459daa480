"""The rules that tell a feature that broke from one that never helped, or is sound."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from scipy.special import ndtri

from xdl_monitor.checks.shortcut.association import Association
from xdl_monitor.checks.shortcut.effects import has_kept_its_size
from xdl_monitor.checks.shortcut.support import Support
from xdl_monitor.results import Estimate

Z_95 = 1.96
CLEAR_COST = 0.1
"""The loss added by one feature that no sound model's fitting noise comes near."""
# The loss that a feature adds counts if it is clear, or is about what a broken one would add.
_Z_90_ONE_SIDED, _MOST_OF_THE_STAKE = 1.28, 2 / 3
# Every fitted model has some effects that are noise, and more where it had more levels to learn.
_MIN_STAKE, _MIN_STAKE_PER_LEVEL = 0.015, 0.001
# The shares of the baseline's correlation under which it is lost, and over which it is kept.
_LOST, _KEPT = 0.25, 0.75
# Above this support a feature still helps, so a higher `min_support` cannot require a cost.
_BREAK_EVEN = 0.5
_DRIFTS_BEYOND_DOUBT = 1.5


class Diagnosis(Enum):
    """What is known of a feature that the model relies on."""

    BORNE_OUT = auto()
    HARMLESS = auto()
    """Its support is uncertain, but nothing has changed that could matter."""
    UNSETTLED = auto()
    BROKE = auto()
    """It predicted outcomes at the baseline, and now misleads the model."""
    CAME_LOOSE = auto()
    """It predicted outcomes at the baseline and no longer does, at no clear cost."""
    UNSUPPORTED = auto()
    """It plainly misleads the model, and no baseline tells since when."""
    NEVER_HELPED = auto()
    """It plainly misled the model in the reference already."""

    @property
    def is_fault(self) -> bool:
        return self in (Diagnosis.BROKE, Diagnosis.UNSUPPORTED)

    @property
    def is_sound(self) -> bool:
        return self in (Diagnosis.BORNE_OUT, Diagnosis.HARMLESS)


@dataclass(frozen=True)
class Past:
    """What the baseline says of a feature. `support` is known only from earlier audits."""

    correlation: Association
    effect_size: Estimate
    support: Estimate | None

    @property
    def has_slipped(self) -> bool:
        """Whether a clear correlation seems to have fallen, which may yet be chance."""
        change = self.correlation
        return change.was_clear and change.kept < _KEPT and change.fall > change.ordinary_drift


@dataclass(frozen=True)
class Criteria:
    """Diagnoses features, given the support that they must have and the false-alarm rate."""

    min_support: float
    alpha: float

    def diagnose(
        self, supports: Mapping[int, Support], pasts: Mapping[int, Past]
    ) -> dict[int, Diagnosis]:
        """Diagnose each feature, and blame none that only suffers from another's fault."""
        suspects = sum(_matters(now) and not self.is_borne_out(now) for now in supports.values())
        diagnoses = {
            feature: self._diagnose(now, pasts.get(feature), len(supports), suspects)
            for feature, now in supports.items()
        }
        accused = {f: supports[f] for f, diagnosis in diagnoses.items() if diagnosis.is_fault}
        broken = {f: accused[f] for f in accused if diagnoses[f] is Diagnosis.BROKE}
        culprits = self._culprits(broken or accused)
        return diagnoses | {f: Diagnosis.UNSETTLED for f in accused if f not in culprits}

    def is_borne_out(self, now: Support) -> bool:
        is_supported = now.support.value - Z_95 * now.support.error > self.min_support
        return is_supported and not self.plainly_misleads(now, among=1)

    def plainly_misleads(self, now: Support, among: int) -> bool:
        """Return whether one sample is enough to condemn a feature, out of `among` that could be.

        Its effect must be too large for fitting noise, and outcomes must follow it neither beside
        the other features nor by itself.
        """
        return (
            _matters(now)
            and self._misleads(now, max(Z_95, float(ndtri(1 - self.alpha / max(1, among)))))
            and now.correlation.value < self.min_support * now.expected_correlation
            and now.expected_correlation > max(0, now.correlation.value + now.ordinary_drift)
        )

    def is_beyond_doubt(self, now: Support, past: Past, among: int) -> bool:
        """Return whether a feature broke so plainly that no second window need confirm it."""
        has_fallen_far = past.correlation.exceeds_drift(_DRIFTS_BEYOND_DOUBT)
        return has_fallen_far and self.plainly_misleads(now, among)

    def _culprits(self, accused: Mapping[int, Support]) -> list[int]:
        # An effect that offsets a broken feature's looks reversed. A culprit looks unrelated.
        unrelated = [feature for feature, now in accused.items() if not self._is_reversed(now)]
        return unrelated or sorted(accused, key=lambda f: accused[f].loss_added.value)[-1:]

    def _diagnose(self, now: Support, past: Past | None, tested: int, suspects: int) -> Diagnosis:
        if self.is_borne_out(now):
            return Diagnosis.BORNE_OUT
        is_plain = self.plainly_misleads(now, suspects)
        if past is None or self._was_unsupported_from_the_start(past):
            if is_plain:
                return Diagnosis.UNSUPPORTED
        elif is_plain and past.correlation.exceeds_drift():
            return Diagnosis.BROKE
        if past and past.has_slipped:
            return self._diagnose_weakened(now, past, self.alpha / tested)
        return Diagnosis.HARMLESS if self._is_harmless(now) else Diagnosis.UNSETTLED

    def _diagnose_weakened(self, now: Support, past: Past, alpha: float) -> Diagnosis:
        # A feature that hardly varies in this window loses its correlation, and is none the worse.
        still_varies = has_kept_its_size(now.effect_size, past.effect_size)
        if still_varies and past.correlation.has_weakened(alpha):
            if past.correlation.kept < self.min_support and self._misleads(now, Z_95):
                return Diagnosis.BROKE
            if past.correlation.kept < _LOST:
                return Diagnosis.CAME_LOOSE
        return Diagnosis.UNSETTLED

    def _misleads(self, now: Support, errors: float) -> bool:
        """Return whether support is low and this many standard errors under 1, at a cost in loss.

        Support is relative to the other features, and says little if they are mostly noise or
        outcomes are few. So a clear cost is enough, unless the user tolerates a costly feature.
        """
        value, error = now.support
        added, added_error = now.loss_added
        if added - errors * added_error >= CLEAR_COST and self.min_support >= _BREAK_EVEN:
            return True
        if now.is_mark and value < self.min_support and self._falls_short(now, errors):
            return True
        least_added = min(_Z_90_ONE_SIDED * added_error, _MOST_OF_THE_STAKE * now.stake)
        is_costly = added > least_added or self.min_support > _BREAK_EVEN
        return is_costly and value < min(self.min_support, 1 - errors * error)

    def _falls_short(self, now: Support, errors: float) -> bool:
        """Judge a mark by its correlation, which a weak model of the picture does not blur."""
        value, error = now.correlation
        expected = now.expected_correlation
        return max(0, value) < min(self.min_support * expected, expected - errors * error)

    def _was_unsupported_from_the_start(self, past: Past) -> bool:
        """Return whether support was low in the early audits, which nobody approved."""
        return past.support is not None and past.support.value < self.min_support

    def _is_reversed(self, now: Support) -> bool:
        value, error = now.correlation
        return value + Z_95 * error < -self.min_support * now.expected_correlation

    def _is_harmless(self, now: Support) -> bool:
        """Return whether the feature is well clear of `plainly_misleads`, so that nothing flaps."""
        value, error = now.correlation
        return (
            2 * now.stake < _min_stake(now)
            or value - Z_95 * error > self.min_support * now.expected_correlation
            or now.expected_correlation - value < now.ordinary_drift / 2
            or now.loss_added.value + Z_95 * now.loss_added.error < 0
        )


def _matters(now: Support) -> bool:
    """Return whether the effect is too large for noise. A reversed one costs over its stake."""
    least_loss = now.loss_added.value - Z_95 * now.loss_added.error
    return max(now.stake, least_loss / 2) >= _min_stake(now)


def _min_stake(now: Support) -> float:
    return _MIN_STAKE + _MIN_STAKE_PER_LEVEL * now.levels
