"""A gap between groups is told once. After a decision it pages only if it really worsens."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tests.support.results import changed, found, night
from xdl_monitor.results import Acceptance, CheckResult, Measure, ModelInfo, Sighting
from xdl_monitor.stats.intervals import verdict_above
from xdl_monitor.store import decisions, lifecycle

NOW = datetime(2030, 1, 1, tzinfo=UTC)
ERROR, LIMIT = 0.01, 0.1


def gap(value, subject="sex", name="gap", qualifier=None):
    interval = value - 3 * ERROR, value + 3 * ERROR
    figures = {"value": value, "interval": interval, "threshold": LIMIT}
    verdict = verdict_above(interval, LIMIT)
    return Measure(name=name, subject=subject, qualifier=qualifier, verdict=verdict, **figures)


class Nights:
    """Audits whose first flagged measure is their finding, and the pages that they send."""

    def __init__(self, kind="disparity", step=7):
        self.kind, self.step, self.day, self.states, self.reason = kind, step, 0, {}, None
        self.severity = "warning"

    def pages(self, *windows, broken=(), **fields):
        """Audit each window, given as a gap or as measures. Return the pages by its position."""
        sent = {}
        for position, window in enumerate(windows):
            audit = self._audit(window if isinstance(window, list) else [gap(window)], fields)
            audit = audit.model_copy(update={"findings": (*broken, *audit.findings)})
            for step in lifecycle.apply_audit(self.states, [audit], NOW, announce=True):
                self.states[step.tracked.id] = step.tracked
                if step.alert:
                    sent[position] = f"{step.alert} {step.tracked.subject}"
                    self.reason = "".join(event.why or "" for event in step.events)
            self.day += self.step
        return sent

    def accept(self):
        acceptance = Acceptance(by="risk", why="Known.", until=NOW + timedelta(days=1))
        for id_, tracked in self.states.items():
            self.states[id_] = decisions.accept(tracked, acceptance, NOW).tracked

    def _audit(self, measures, fields):
        findings = tuple(
            found(
                self.kind, m.subject, self.severity, about="attribute", measure=m.name
            ).model_copy(update={"estimate": m.value, "interval": m.interval})
            for m in measures
            if m.verdict == "flagged"
        )
        check = CheckResult(
            name=self.kind, question="?", status="flagged", reason="", measures=measures
        )
        return changed(night(self.day, "passed"), findings=findings[:1], checks=(check,), **fields)


def accepted(window=0.2, **options):
    nights = Nights(**options)
    assert len(nights.pages(*[window] * (1 + 7 // nights.step))) == 1
    nights.accept()
    return nights


def test_gaps_that_broken_inputs_closed_do_not_make_the_accepted_one_look_worse():
    nights = accepted()
    broken = (found("inputs", "hours", decisions=0.7),)

    nights.pages(0.0, 0.0, 0.0, broken=broken)

    (tracked,) = (state for state in nights.states.values() if state.kind == "disparity")
    assert len(tracked.windows.ordinary) == 1
    assert "worsened sex" not in nights.pages(0.2, 0.2, 0.2).values()


@pytest.mark.parametrize("kind", ["disparity", "proxy", "confounding"])
def test_an_accepted_gap_is_quiet_in_ordinary_weeks_and_pages_when_it_widens(kind):
    nights = accepted(kind=kind)
    # Weeks vary by twice their sampling error.
    ordinary = np.random.default_rng(0).normal(0.2, 2 * ERROR, 40).tolist()

    assert nights.pages(*ordinary) == {}
    assert nights.pages(0.35, 0.35, 0.35) == {0: "worsened sex"}
    assert nights.reason.endswith("when it was accepted, and is now at 0.35.")


def test_a_moderate_rise_must_be_seen_again_in_other_rows():
    nights = accepted(step=1)

    assert nights.pages(*[0.245] * 7, 0.2, 0.2) == {}  # one bad day is in seven windows
    assert accepted(step=1).pages(*[0.245] * 9) == {7: "worsened sex"}


def test_a_slow_drift_does_not_become_ordinary():
    assert list(accepted().pages(*np.linspace(0.2, 0.3, 30).tolist()).values()) == ["worsened sex"]


def test_a_second_acceptance_is_of_the_wider_gap():
    nights = accepted()
    nights.pages(0.35)
    nights.accept()

    assert nights.pages(0.35, 0.36, 0.34, 0.5) == {3: "worsened sex"}


@pytest.mark.parametrize(("name", "pages"), [("directional", {}), ("gap", {0: "worsened sex"})])
def test_an_acceptance_from_0_1_is_not_compared_on_a_scale_that_has_changed(name, pages):
    nights = accepted([gap(0.2, name=name)], kind="confounding")
    for id_, tracked in nights.states.items():
        then = Sighting.of(tracked, "old", NOW)
        nights.states[id_] = tracked.model_copy(update={"windows": None, "decided_on": then})

    assert nights.pages([gap(0.4, name=name)]) == pages


def test_an_accepted_gap_that_dips_keeps_its_acceptance():
    assert accepted().pages(0.05, 0.2, 0.11, 0.05, 0.05, 0.2, 0.2) == {}


def test_an_accepted_gap_is_resolved_once_it_has_long_gone_or_the_model_is_new():
    assert accepted().pages(*[0.05] * 14) == {12: "resolved sex"}
    assert accepted().pages(0.05, model=ModelInfo(sha256="b")) == {0: "resolved sex"}


@pytest.mark.parametrize("other", [{"name": "other_gap"}, {"qualifier": "women"}])
def test_a_measure_that_does_not_head_the_finding_can_worsen(other):
    nights = accepted([gap(0.3), gap(0.11, **other)])

    assert nights.pages(*[[gap(0.3), gap(0.135, **other)]] * 3) == {}
    assert nights.pages([gap(0.3), gap(0.25, **other)]) == {0: "worsened sex"}


def test_a_part_of_another_pairs_gap_is_no_worse_than_the_features_own_gap():
    def window(part, own):
        return [gap(part, name="gap_part"), gap(own, name="own_gap")]

    nights = accepted(window(0.15, 0.3), kind="proxy")

    assert nights.pages(*[window(0.3, 0.3)] * 2, window(0.15, 0.3)) == {}
    assert nights.pages(window(0.45, 0.45)) == {0: "worsened sex"}


def test_a_lean_that_strays_over_the_critical_line_keeps_its_acceptance():
    nights = accepted(0.295, kind="confounding")
    nights.severity = "critical"

    assert nights.pages(0.305, 0.305, 0.5) == {2: "worsened sex"}


def test_a_kind_of_gap_that_nobody_has_seen_is_told():
    assert accepted().pages(*[[gap(0.2), gap(0.2, name="new_gap")]] * 3) == {1: "worsened sex"}


def test_a_known_gap_does_not_page_again_as_an_intersection():
    nights = accepted([gap(0.14), gap(0.2, "sex × race")])

    assert nights.pages(*[[gap(0.12), gap(0.2, "sex × race")]] * 3) == {}
    assert not any(tracked.is_open for tracked in nights.states.values())
    assert nights.pages([gap(0.12), gap(0.4, "sex × race")]) == {0: "opened sex × race"}
