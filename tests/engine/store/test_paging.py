"""Over many nights, one fault sends one alert, and a doubtful finding does not flap."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.results import changed, found, night, night_of
from xdl_flows.cli.gate import accepted_ids, has_severe_finding
from xdl_monitor import Settings
from xdl_monitor.config import Channel
from xdl_monitor.results import Acceptance, CheckResult, Measure, ModelInfo
from xdl_monitor.store import open_store

TEAM = Channel("team", "url:team")
COLUMN = found("inputs", "income", decisions=0.2)
DROP = found("performance", "model", loss=0.5)
WARNING = found("shortcut", "promo", "warning")
NOTE = found("shortcut", "promo", "info")
CLEAR = found("shortcut", "promo")
BORDERLINE = found("shortcut", "promo", estimate=0.17, interval=(0.11, 0.23))


@pytest.fixture
def store(tmp_path):
    with open_store(Settings(name="loans", store={"url": f"sqlite:///{tmp_path}/xdl.db"})) as store:
        yield store
        assert store.integrity().problems == ()


def alerts(store, *results):
    sent = []
    for result in results:
        store.add([result], [], [TEAM])
        for alert in store.outbox.alerts_for(TEAM):
            store.outbox.mark_delivered(alert.id, TEAM.target)
            sent.append(alert)
    return sent


def pages(store, *results):
    """Return each alert as its day, its event and the id of its finding or check."""
    start = night(0, "passed").window.until
    return [
        f"{(a.window.until - start).days} {a.event} {a.finding.id if a.finding else a.check}"
        for a in alerts(store, *results)
    ]


def states(store):
    return {finding.id: (finding.state, finding.cause) for finding in store.findings.all()}


def accept(store, finding):
    until = datetime.now(UTC) + timedelta(days=1)
    store.findings.accept(finding.id, Acceptance(by="risk", why="Known.", until=until))


def test_a_cause_pages_for_its_effects_and_they_end_with_it(store):
    nights = [night_of(0, COLUMN), night_of(1, COLUMN, DROP), night_of(8, COLUMN, DROP)]
    assert pages(store, *nights) == ["0 opened inputs:income"]
    assert states(store) == {COLUMN.id: ("open", None), DROP.id: ("open", COLUMN.id)}

    assert pages(store, night_of(9, passed=[COLUMN])) == ["9 resolved inputs:income"]
    assert states(store)[DROP.id][0] == "resolved"


def test_a_cause_that_is_named_after_its_effect_paged_keeps_that_alert_open(store):
    sent = pages(
        store,
        night_of(0, DROP),
        night_of(1, CLEAR, DROP),
        night_of(10, CLEAR, passed=[DROP]),
        night_of(20, CLEAR, passed=[DROP]),
        night_of(21, passed=[CLEAR, DROP]),
    )

    assert sent == ["0 opened performance:model", "21 resolved performance:model"]


@pytest.mark.parametrize(("told", "day"), [(DROP, 1), (found("shortcut", "income"), 60)])
def test_a_critical_break_pages_though_it_could_explain_an_earlier_alert(store, told, day):
    sent = pages(store, night_of(0, told), night_of(day, COLUMN, told))

    assert sent == [f"0 opened {told.id}", f"{day} opened {COLUMN.id}"]


def test_a_critical_cause_pages_if_its_effect_began_over_a_window_before_it(store):
    alerts(store, night_of(0, COLUMN, DROP), night_of(1, DROP, passed=[COLUMN]))

    sent = pages(store, night_of(7, DROP), night_of(8, CLEAR, DROP))

    assert sent == ["7 opened performance:model", "8 opened shortcut:promo"]


def test_another_fault_of_the_same_images_pages_though_the_windows_overlap(store):
    swapped, dark = (
        found("inputs", "image", about="input", measure=name, id=name)
        for name in ("changed_colours", "changed_light")
    )

    sent = alerts(store, night_of(0, swapped), night_of(1, dark, passed=[swapped]))

    assert [(alert.event, alert.finding.id) for alert in sent[1:]] == [
        ("resolved", swapped.id),
        ("opened", dark.id),
    ]
    assert sent[1].reason.startswith("Its signs are gone, but there is another fault")


def broken(symptom, severity="critical"):
    return found("inputs", "income", severity, measure=symptom)


@pytest.mark.parametrize("is_accepted", [False, True])
def test_a_column_that_breaks_in_another_way_starts_afresh_and_pages(store, is_accepted):
    alerts(store, *(night_of(day, broken("missing_values")) for day in (0, 7)))
    if is_accepted:
        accept(store, COLUMN)
    tonight = night_of(8, broken("changed_units"))

    assert pages(store, tonight) == ["8 opened inputs:income"]
    finding = store.findings.get(COLUMN.id)
    assert (finding.state, finding.since) == ("open", tonight.window.until)
    assert finding.opening == finding.history[-1]


def test_a_wavering_diagnosis_pages_once_for_each_symptom(store):
    symptoms = ["broken_ties", *["changed_units", "swapped_values", "refused_rows"] * 2]

    sent = pages(store, *(night_of(day, broken(name)) for day, name in enumerate(symptoms)))

    assert sent == ["0 opened inputs:income", "2 opened inputs:income"]


def test_an_alert_is_closed_though_an_unconfirmed_fault_took_over_its_finding(store):
    mild = broken("changed_units", "warning")
    nights = night_of(0, broken("missing_values")), night_of(7, mild), night_of(8, passed=[mild])

    assert pages(store, *nights) == ["0 opened inputs:income", "8 resolved inputs:income"]


def test_a_cause_pages_if_it_is_worse_than_the_effect_that_paged(store):
    mild = found("performance", "model", "warning", loss=0.1)

    sent = pages(store, night_of(0, mild), night_of(7, mild), night_of(8, COLUMN, mild))

    assert sent == ["7 opened performance:model", "8 opened inputs:income"]


@pytest.mark.parametrize(("kind", "ending"), [("proxy", "mended"), ("leak", "accepted")])
def test_a_pass_on_broken_inputs_clears_nothing(store, kind, ending):
    fault = found(kind, "age")
    nights = [night_of(day, COLUMN, passed=[fault]) for day in (7, 14)]
    assert pages(store, night_of(0, fault), *nights)[1:] == ["7 opened inputs:income"]
    opened, held = store.findings.get(fault.id).history
    assert (opened.event, held.event) == ("opened", "held")
    assert held.why.startswith("Suspect values in income changed the model's answers")

    last = night_of(21, passed=[COLUMN, fault])
    if ending == "accepted":
        accept(store, COLUMN)
        last = night_of(21, COLUMN, passed=[fault])
    assert f"21 resolved {fault.id}" in pages(store, last)


def test_broken_inputs_hold_nothing_that_is_over_whatever_the_model_answers(store):
    other, dropped = found("inputs", "debt"), found("forbidden", "sex")
    alerts(store, night_of(0, other, dropped), night_of(7, COLUMN, passed=[other]))

    assert states(store)[other.id][0] == states(store)[dropped.id][0] == "resolved"


def test_a_broken_column_that_changes_no_answers_holds_nothing(store):
    harmless = found("inputs", "income", "info")

    assert pages(store, night_of(0, CLEAR), night_of(7, harmless, passed=[CLEAR]))[1:] == [
        "7 resolved shortcut:promo"
    ]


def test_an_acceptance_outlasts_broken_inputs(store):
    alerts(store, night_of(0, CLEAR))
    accept(store, CLEAR)

    sent = pages(store, night_of(7, COLUMN, passed=[CLEAR]), night_of(14, CLEAR, passed=[COLUMN]))

    assert sent == ["7 opened inputs:income", "14 resolved inputs:income"]
    assert states(store)[CLEAR.id][0] == "accepted"


def test_time_as_a_note_on_broken_inputs_does_not_count(store):
    alerts(store, night_of(0, CLEAR), night_of(7, COLUMN, NOTE), night_of(28, COLUMN, NOTE))
    assert store.findings.get(CLEAR.id).severity == "critical"

    sent = pages(store, night_of(35, NOTE, passed=[COLUMN]), night_of(49, NOTE))

    assert sent == ["35 resolved inputs:income", "49 resolved shortcut:promo"]


def test_an_old_alert_does_not_silence_a_new_fault(store):
    sent = pages(store, night_of(0, DROP), night_of(60, COLUMN, DROP))

    assert sent == ["0 opened performance:model", "60 opened inputs:income"]


@pytest.mark.parametrize(
    ("cause", "later"),
    [
        (COLUMN, DROP),
        (COLUMN, found("inputs", "debt")),
        (COLUMN, found("inputs", "promo")),
        (found("leak", "promo"), CLEAR),
    ],
)
def test_an_accepted_finding_does_not_hide_a_fault_that_comes_months_later(store, cause, later):
    alerts(store, night_of(0, cause))
    accept(store, cause)
    tonight = night_of(60, cause, later)

    assert len(tonight.findings) == 1
    assert pages(store, tonight, night_of(61, cause, later)) == [f"60 opened {later.id}"]
    assert has_severe_finding([tonight], "critical", accepted_ids(store.findings.all()))


def test_a_shortcut_whose_ties_break_months_later_is_still_one_fault(store):
    loose = found("inputs", "promo", decisions=0.1, measure="broken_ties")

    sent = pages(store, night_of(0, CLEAR), night_of(60, CLEAR, loose), night_of(61, CLEAR, loose))

    assert sent == ["0 opened shortcut:promo"]


def test_accepting_a_cause_accepts_its_effects(store):
    alerts(store, tonight := night_of(0, COLUMN, DROP))
    accept(store, COLUMN)

    assert not has_severe_finding([tonight], "warning", accepted_ids(store.findings.all()))


@pytest.mark.parametrize(("delay", "first_clean_day"), [(None, 17), ("30d", 47)])
def test_an_effect_pages_only_if_it_is_found_in_rows_from_after_its_cause(
    store, delay, first_clean_day
):
    late = {"settings": {"labels": {"delay": delay}}}
    fading = found("inputs", "income", "warning", decisions=0.01)
    alerts(store, night_of(0, COLUMN, DROP, **late), night_of(10, fading, DROP, **late))

    (resolved,) = alerts(store, night_of(11, DROP, passed=[COLUMN], **late))
    assert resolved.finding.id == COLUMN.id
    assert states(store)[DROP.id] == ("open", None)
    days = first_clean_day - 1, first_clean_day
    assert pages(store, *(night_of(day, DROP, **late) for day in days)) == [
        f"{first_clean_day} opened performance:model"
    ]


def test_late_outcomes_do_not_page_for_a_fault_that_was_mended_before_they_came(store):
    late = {"settings": {"labels": {"delay": "30d"}}}

    sent = pages(
        store,
        night_of(0, COLUMN, **late),
        night_of(7, passed=[COLUMN], **late),
        night_of(30, DROP, **late),
        night_of(37, passed=[DROP], **late),
    )

    assert sent == ["0 opened inputs:income", "7 resolved inputs:income"]


def test_a_resolution_names_the_effects_that_are_still_found(store):
    _, resolved = alerts(store, night_of(0, COLUMN, DROP), night_of(1, DROP, passed=[COLUMN]))

    assert "Still found: The performance check found model." in resolved.reason


def comes_and_goes(finding, pattern, step):
    """Return an audit every `step` days: `x` reports the finding, `.` passes it, `?` is unsure."""
    return [
        night_of(n * step, *[finding] * (mark == "x"), passed=[finding] * (mark == "."))
        for n, mark in enumerate(pattern)
    ]


@pytest.mark.parametrize(
    ("finding", "step", "pattern", "expected"),
    [
        (BORDERLINE, 1, "x.x.xx.xxx.x", "0 opened, 1 resolved"),
        (BORDERLINE, 7, "x.x.x.x.", "0 opened, 7 resolved"),
        (BORDERLINE, 7, "x.xx.x.xx...", "0 opened, 7 resolved, 21 opened, 77 resolved"),
        (BORDERLINE, 50, "x.x", "0 opened, 50 resolved, 100 opened"),
        (CLEAR, 7, "x.x.", "0 opened, 7 resolved, 14 opened, 21 resolved"),
        (WARNING, 1, "xxxxxxx??.", ""),  # one bad day is in seven windows
        (WARNING, 7, "x?x", "14 opened"),
        (WARNING, 7, "x????x?x", "49 opened"),
        (WARNING, 30, "xx", "30 opened"),
    ],
)
def test_a_finding_does_not_flap(store, finding, step, pattern, expected):
    sent = pages(store, *comes_and_goes(finding, pattern, step))

    assert ", ".join(page.removesuffix(f" {finding.id}") for page in sent) == expected


def test_a_doubtful_relapse_pages_as_soon_as_it_is_clear(store):
    alerts(store, *comes_and_goes(BORDERLINE, "x.x", 1))

    assert pages(store, night_of(3, CLEAR), night_of(4, passed=[CLEAR])) == [
        "3 opened shortcut:promo",
        "4 resolved shortcut:promo",
    ]


def test_a_note_pages_only_as_a_warning_that_is_itself_confirmed(store):
    weeks = [NOTE, NOTE, WARNING, WARNING, NOTE, WARNING, NOTE, NOTE, NOTE, NOTE]

    sent = pages(store, *(night_of(7 * n, finding) for n, finding in enumerate(weeks)))

    assert sent == ["21 opened shortcut:promo", "56 resolved shortcut:promo"]
    assert store.findings.get(NOTE.id).severity == "info"


def test_a_new_model_that_leaves_only_a_note_resolves_the_alert_at_once(store):
    retrained = night_of(1, NOTE, model=ModelInfo(sha256="b", features=("promo",)))

    assert pages(store, night_of(0, CLEAR), retrained)[1:] == ["1 resolved shortcut:promo"]


def test_a_finding_of_a_retired_measure_lasts_as_long_as_inputs_finds_the_fault(store):
    old, other = found("leak", "income", measure="blanked"), found("leak", "age")

    sent = pages(
        store,
        night_of(0, old),
        night_of(30, COLUMN, passed=[other]),
        night_of(31, passed=[COLUMN, other]),
    )

    assert sent == [f"0 opened {old.id}", f"31 resolved {old.id}"]


def with_checks(day, measures=(), **statuses):
    checks = (
        CheckResult(name=name, question="?", status=status, reason="Why.", measures=measures)
        for name, status in statuses.items()
    )
    return changed(night(day, "passed"), checks=tuple(checks))


def test_checks_that_are_merely_unsure_wake_nobody(store):
    unsure = dict.fromkeys(["inputs", "performance", "drift", "leak", "shortcut"], "inconclusive")
    one_pass = (Measure(name="support", subject="age", value=1, verdict="passed"),)

    assert pages(store, *(with_checks(day, one_pass, **unsure) for day in (0, 7, 14))) == []


def test_an_early_warning_that_cannot_tell_wakes_nobody(store):
    statuses = ["inconclusive", "inconclusive", "skipped", "skipped"]
    audits = (with_checks(7 * week, shortcut=status) for week, status in enumerate(statuses))

    assert pages(store, *(changed(audit, settings={"traffic": {}}) for audit in audits)) == []


def test_too_little_evidence_is_told_once_a_year(store):
    statuses = ["inconclusive", "inconclusive", "passed"] * 8
    audits = (with_checks(20 * n - 500, disparity=status) for n, status in enumerate(statuses))

    assert pages(store, *audits) == ["-480 inconclusive disparity", "-60 inconclusive disparity"]


def test_checks_that_stop_together_send_one_alert(store):
    statuses = {0: "passed", 1: "skipped", 8: "skipped", 9: "skipped"}

    (alert,) = alerts(
        store, *(with_checks(d, shortcut=s, performance=s) for d, s in statuses.items())
    )

    assert (alert.check, "The performance check" in alert.reason) == ("shortcut", True)


def test_a_check_that_waits_for_a_new_models_baseline_has_not_stopped(store):
    waiting = (with_checks(day, performance="skipped") for day in (1, 8, 15))
    retrained = (changed(audit, model=ModelInfo(sha256="b")) for audit in waiting)

    assert pages(store, with_checks(0, performance="passed"), *retrained) == []
