"""What a report on a period says, from results made by hand."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.results import NEW_YEAR, night
from xdl_dashboards.glance import Glance
from xdl_dashboards.report.compiling import compile_report
from xdl_dashboards.report.content import Report
from xdl_dashboards.report.fonts import Fonts
from xdl_dashboards.report.html import as_html
from xdl_dashboards.report.outline import report_document
from xdl_dashboards.report.pdf import as_pdf
from xdl_monitor import Settings
from xdl_monitor.results import Acceptance
from xdl_monitor.store import open_store

SCHEMA = Path(__file__).parents[2] / "docs/report.schema.json"


def day(number):
    return NEW_YEAR + timedelta(days=number)


@pytest.fixture
def store(tmp_path):
    settings = Settings(name="loans").located_in(tmp_path)
    with open_store(settings) as store:
        store.report_on = lambda **period: compile_report(settings, store, **period)
        yield store


def add(store, *results):
    for result in results:
        store.add([result])


def accept(store):
    until = datetime.now(UTC) + timedelta(days=9)
    store.findings.accept("f1", Acceptance(by="risk", why="It is harmless.", until=until))


@pytest.mark.parametrize(
    ("outcomes", "status"),
    [
        (["passed"], "in_order"),
        (["critical", "passed"], "in_order"),
        (["info"], "reservations"),
        (["warning"], "needs_attention"),
        (["passed", "critical"], "not_in_order"),
        (["critical", "inconclusive"], "not_in_order"),
        (["critical", "skipped"], "not_in_order"),
        (["passed", "failed"], "needs_attention"),
        (["inconclusive"], "not_assessed"),
        (["skipped"], "not_assessed"),
    ],
)
def test_the_verdict_is_that_of_the_gravest_reason(store, outcomes, status):
    add(store, *(night(7 * week, outcome) for week, outcome in enumerate(outcomes, 1)))

    assert store.report_on().verdict.status == status


def test_an_accepted_risk_is_a_reservation_with_who_and_why(store):
    add(store, night(7, "critical"))
    accept(store)

    report = store.report_on()

    assert report.verdict.status == "reservations"
    assert (report.findings[0].acceptance.by, report.findings[0].is_open) == ("risk", False)
    assert "It is harmless." in as_html(report_document(report))


def test_a_past_period_is_reported_as_it_stood_then(store):
    add(store, night(7, "passed"), night(14, "critical"), night(21, "passed", model="b"))
    add(store, night(28, "passed", model="b"))

    first, second = store.report_on(until=day(14)), store.report_on(since=day(14), until=day(21))

    assert (first.verdict.status, [f.state for f in first.findings]) == ("not_in_order", ["open"])
    assert (second.verdict.status, [f.state for f in second.findings]) == ("in_order", ["resolved"])
    assert [audit.at for audit in second.audits] == [day(21)]
    assert second.changes[:2] == (
        "Findings: none new, and 1 resolved.",
        "The model changed in the window that ended on 2026-01-22.",
    )
    assert store.report_on(since=day(21), until=day(28)).findings == ()


def test_stretches_that_no_audit_covers_are_listed(store):
    add(store, night(7, "passed"), night(21, "passed"))

    report = store.report_on(since=day(0), until=day(30))

    gaps = [(gap.window.since, gap.window.until) for gap in report.not_audited]
    assert (gaps, report.verdict.status) == (
        [(day(7), day(14)), (day(21), day(30))],
        "reservations",
    )
    assert "No audit covers 16 days of the period." in report.verdict.reasons


def test_a_check_that_is_switched_off_is_a_reservation(store):
    add(store, night(7, "passed").model_copy(update={"switched_off": ("confounding",)}))

    verdict = store.report_on().verdict

    assert (verdict.status, verdict.reasons[0]) == ("reservations", "Switched off: confounding.")


def test_one_versions_pass_does_not_clear_what_a_backfill_found_in_another(store):
    add(store, night(21, "passed"))
    store.add([night(7, "critical", model="b", version="b"), night(7, "passed", version="a")])

    assert store.report_on(until=day(7)).verdict.status == "not_in_order"


def test_versions_that_swap_their_shares_are_no_change_of_model(store):
    weeks = [[night(n, "passed", model=v, version=v) for v in "ab"] for n in (7, 14)]
    store.add(weeks[0])
    store.add(weeks[1][::-1])

    report = store.report_on(since=day(7))

    assert (report.compared_with, report.changes[1]) == (weeks[0][0].id, "The model is the same.")


@pytest.mark.parametrize(
    "period", [{"until": day(-9)}, {"since": day(8), "until": day(12)}, {"since": day(99)}]
)
def test_a_period_without_audits_is_not_assessed_and_can_be_printed(store, period):
    add(store, night(7, "passed"), night(21, "passed"))

    report = store.report_on(**period)

    assert (report.verdict.status, report.audits) == ("not_assessed", ())
    assert as_pdf(report_document(report), Fonts(None), report.made_at).startswith(b"%PDF")


def test_each_change_of_settings_is_listed_with_its_first_audit(store):
    def with_threshold(number, threshold):
        settings = {"checks": {"shortcut": {"threshold": threshold}}}
        return night(number, "passed").model_copy(update={"settings": settings})

    add(store, with_threshold(7, 0.5), with_threshold(14, 0.1), with_threshold(21, 0.5))

    changes = store.report_on(since=day(7)).setting_changes

    assert [(own.at, own.key, own.before, own.after) for own in changes] == [
        (day(14), "checks.shortcut.threshold", 0.5, 0.1),
        (day(21), "checks.shortcut.threshold", 0.1, 0.5),
    ]


def test_a_glance_names_what_is_new_and_counts_no_accepted_risk_as_open(store):
    def glance():
        history = store.history()[::-1]
        return Glance.of_stored(history[-1].id, history, store)

    add(store, night(7, "passed"), night(14, "critical"))
    assert (glance().verdict, len(glance().open_findings)) == ("Not in order", 1)
    assert "New: promo (shortcut)." in glance().changes

    accept(store)

    assert (glance().verdict, glance().open_findings) == ("In order, with reservations", [])


def test_the_published_schema_is_the_reports_own():
    assert json.loads(SCHEMA.read_text()) == Report.model_json_schema(mode="serialization")
