from datetime import UTC, datetime, timedelta

import pytest

from tests.support.results import NEW_YEAR, changed, found, measured, night, night_of
from xdl_monitor import InputError, Settings
from xdl_monitor.config import Channel
from xdl_monitor.results import Acceptance, ModelInfo
from xdl_monitor.store import findings, open_store
from xdl_monitor.store.severity import pressing_first

TEAM = Channel("team", "url:team")
PAGER = Channel("pager", "url:pager", is_for_critical=True)
TOMORROW = datetime.now(UTC) + timedelta(days=1)


@pytest.fixture
def store(store_url):
    with open_store(Settings(name="loans", store={"url": store_url})) as store:
        yield store


def audit(store, *results, channels=(TEAM, PAGER), **options):
    """The alerts that each audit raises, as one word an audit."""
    news = []
    for result in results:
        store.add(result if isinstance(result, list) else [result], [], channels, **options)
        alerts = store.outbox.alerts_for(TEAM)
        for alert in alerts:
            store.outbox.mark_delivered(alert.id, TEAM.target)
        news.append("+".join(alert.event for alert in alerts) or "-")
    return " ".join(news)


def state(store):
    return store.findings.get("f1").state


def accept(store, until=TOMORROW):
    store.findings.accept("f1", Acceptance(by="risk team", why="It is known.", until=until))


def test_a_critical_finding_alerts_at_once_and_then_only_when_its_state_changes(store):
    outcomes = ["critical", "critical", "warning", "critical", "passed", "passed", "critical"]

    news = audit(store, *(night(day, outcome) for day, outcome in enumerate(outcomes)))

    assert news == "opened - - - resolved - opened"
    finding = store.findings.get("f1")
    assert [event.event for event in finding.history] == ["opened", "resolved", "reopened"]
    assert (finding.state, finding.since) == ("reopened", NEW_YEAR + timedelta(days=6))
    assert len(store.outbox.alerts_for(PAGER)) == 3


def test_what_broke_last_comes_first_and_dates_from_the_start_of_its_window(store):
    standing = found("proxy", "age", "warning", decisions=0.3)
    broken = found("forbidden", "hours", "warning", decisions=0.04)

    audit(store, night_of(7, standing), night_of(14, standing, broken))

    listed = sorted(store.findings.all(), key=pressing_first)
    assert [(finding.subject, finding.onset) for finding in listed] == [
        ("hours", NEW_YEAR + timedelta(days=7)),
        ("age", NEW_YEAR),
    ]


def test_a_warning_waits_for_a_window_that_shares_no_row_with_its_first(store):
    news = audit(store, *(night(day, "warning") for day in range(9)), night(9, "critical"))

    assert news == "- - - - - - - opened - worsened"
    assert [alert.event for alert in store.outbox.alerts_for(PAGER)] == ["worsened"]


def test_without_times_a_warning_waits_for_mostly_other_rows(store):
    samples = ["a b c d", "a b c e", "a e f g"]

    assert audit(store, *(night(None, "warning", rows=rows) for rows in samples)) == "- - opened"


@pytest.mark.parametrize("severity", ["info", "warning"])
def test_what_was_never_announced_is_resolved_in_silence(store, severity):
    assert audit(store, night(0, severity), night(1, "passed")) == "- -"
    assert state(store) == "resolved"


@pytest.mark.parametrize("outcome", ["skipped", "inconclusive", "failed", "unsettled"])
def test_only_a_pass_of_its_own_subject_resolves_a_finding(store, outcome):
    audit(store, night(0, "critical"), night(1, outcome))

    assert state(store) == "open"


def test_a_model_without_the_feature_resolves_it(store):
    news = audit(store, night(0, "critical"), night(1, "skipped", model="b", features=("age",)))

    assert news == "opened resolved"
    assert store.findings.get("f1").history[-1].why == "The model no longer takes promo."


def test_an_older_window_moves_nothing_but_a_revision_of_the_newest_does(store):
    older, revised = night(5, "passed"), night(9, "passed")

    assert audit(store, night(9, "critical"), older, revised, night(7, "critical")) == (
        "opened - resolved -"
    )


def test_news_that_was_held_back_comes_with_the_next_audit(store):
    assert audit(store, night(0, "critical"), is_quiet=True) == "-"
    assert audit(store, night(1, "critical"), channels=()) == "-"
    assert audit(store, night(2, "critical")) == "opened"
    assert audit(store, night(3, "passed"), is_quiet=True) == "resolved"


@pytest.mark.parametrize("decide", [accept, lambda store: store.findings.acknowledge("f", "me")])
def test_a_decision_silences_a_finding_until_it_worsens(store, decide):
    audit(store, night(0, "warning"))
    decide(store)

    assert audit(store, night(7, "warning"), night(8, "critical")) == "- opened"
    assert state(store) == "open"


def test_an_acceptance_lapses_when_the_model_file_changes(store):
    audit(store, night(0, "critical"))
    accept(store)

    news = audit(
        store, night(1, "critical"), *(night(day, "critical", model="b") for day in (2, 3))
    )

    assert news == "- opened -"
    finding = store.findings.get("f1")
    assert (finding.state, finding.acceptance) == ("reopened", None)
    assert [(event.event, event.by, event.why, event.until) for event in finding.history[1:]] == [
        ("accepted", "risk team", "It is known.", TOMORROW),
        ("lapsed", None, "The model file changed.", None),
    ]


def acknowledge(store):
    store.findings.acknowledge("f1", "on-call")


@pytest.mark.parametrize("decide", [accept, acknowledge])
def test_a_decision_ends_when_the_measure_is_worse_than_what_was_decided_on(store, decide):
    audit(store, *(measured(night(day, "warning"), 0.6) for day in (0, 7)))
    decide(store)

    # Each step is within the noise of the one before.
    slide = [measured(night(8 + n, "warning"), 0.56 - 0.04 * n) for n in range(3)]
    assert audit(store, *slide) == "- worsened -"

    finding = store.findings.get("f1")
    assert (finding.state, finding.acceptance) == ("open", None)
    assert [event.seen.estimate for event in finding.history] == [0.6, 0.6, 0.6, 0.52]
    assert store.integrity().problems == ()


FLIPS = {"measure": "flip_rate", "threshold": 0.002}


@pytest.mark.parametrize(
    ("then", "now", "reach", "options", "expected"),
    [
        (0.6, 0.48, 0.08, {}, "open"),
        (0.6, 0.72, 0.05, {}, "accepted"),
        (0.6, 0.48, 0.19, {}, "accepted"),  # noise
        (0.6, 0.59, 0.001, {}, "accepted"),  # sure, but slight
        (0.02, 0.04, 0.005, FLIPS, "open"),
        (0.04, 0.02, 0.005, FLIPS, "accepted"),
    ],
)
def test_worse_is_further_past_the_threshold_beyond_noise(
    store, then, now, reach, options, expected
):
    audit(store, measured(night(0, "warning"), then, reach, **options))
    accept(store)

    audit(store, measured(night(7, "warning"), now, reach, **options))

    assert state(store) == expected


def test_an_interval_that_is_unbounded_on_its_far_side_hides_no_worsening(store):
    (finding,) = measured(first := night(0, "warning"), 0.6).findings
    audit(store, changed(first, findings=(finding.model_copy(update={"interval": (None, 0.65)}),)))
    accept(store)

    audit(store, measured(night(7, "warning"), 0.48))

    assert state(store) == "open"


def test_what_was_accepted_as_a_warning_may_not_turn_critical_again(store):
    audit(store, night(0, "critical"), night(1, "warning"))
    accept(store)

    assert audit(store, night(2, "critical")) == "worsened"
    assert (state(store), store.integrity().problems) == ("open", ())


def test_a_version_that_worsens_is_not_hidden_by_a_steady_one(store):
    def both(day, ratio):
        main = night(day, "warning", model="b", version="2")
        return [measured(night(day, "warning", version="1"), ratio), measured(main, 0.6)]

    audit(store, both(0, 0.6))
    accept(store)
    audit(store, both(7, 0.3))

    assert state(store) == "open"


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"settings": {"model": {"threshold": 0.2}}}, "The model's threshold changed."),
        ({"settings": {"model": {"max_tokens": 64}}}, "The model's max_tokens changed."),
        ({"model": ModelInfo(sha256="a", tokenizer_sha256="t")}, "The model's tokenizer changed."),
        ({"settings": {"model": {"threshold": 0.5, "output": "auto"}}}, "It is known."),
        ({"settings": {"explain": {"rows": 9}}}, "It is known."),
    ],
)
def test_an_acceptance_lapses_with_whatever_changes_the_models_decisions(store, fields, why):
    audit(store, night(0, "critical"))
    accept(store)

    audit(store, changed(night(1, "critical"), **fields))

    assert store.findings.get("f1").history[-1].why == why
    assert store.history()[0].is_new_model == (state(store) == "reopened")


def test_an_acceptance_lapses_when_its_time_is_up(store, monkeypatch):
    audit(store, night(0, "critical"))
    with monkeypatch.context() as patch:
        patch.setattr(findings, "datetime", type("Then", (), {"now": lambda zone: NEW_YEAR}))
        accept(store, until=NEW_YEAR + timedelta(days=1))
        assert state(store) == "accepted"

    assert state(store) == "reopened"
    assert audit(store, night(2, "critical"), night(3, "critical")) == "opened -"


def test_decisions_that_make_no_sense_are_refused(store):
    audit(store, night(0, "critical"))
    with pytest.raises(InputError, match="must end in the future"):
        accept(store, until=NEW_YEAR)
    with pytest.raises(InputError, match="no finding 'f2'"):
        store.findings.acknowledge("f2", "me")
    audit(store, night(1, "passed"))
    with pytest.raises(InputError, match="is resolved"):
        accept(store)


def test_a_finding_lasts_as_long_as_any_version_in_service_has_it(store):
    def both(day, retired):
        old = night(day, "critical", version="1", retired=retired)
        return [old, night(day, "passed", model="b", version="2")]

    news = audit(store, night(0, "critical", version="1"), both(1, False), both(2, True))

    assert news == "opened - resolved"
    marks = [(audit.model_version, audit.is_new_model) for audit in store.history()[::-1]]
    assert marks == [("1", False), ("1", False), ("2", True), ("1", False), ("2", False)]


def test_a_failure_alerts_once_until_an_audit_is_complete(store):
    outcomes = ["failed", "failed", "passed", "failed"]

    assert audit(store, *(night(*entry) for entry in enumerate(outcomes))) == "failed - - failed"
    assert store.outbox.alerts_for(PAGER) == []


def test_a_check_alerts_once_when_it_has_been_inconclusive_for_a_week(store):
    outcomes = ["inconclusive", "passed", *["inconclusive"] * 9]

    news = audit(store, *(night(*entry) for entry in enumerate(outcomes)))

    assert news == "- - - - - - - - - inconclusive -"
