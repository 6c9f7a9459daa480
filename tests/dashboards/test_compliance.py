"""What a report on a period says, from results made by hand."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.models import assess_with, logistic
from tests.support.results import NEW_YEAR, changed, found, measured, night, night_of
from xdl_dashboards.report.build import compile_report
from xdl_dashboards.report.compliance.outline import report_document
from xdl_dashboards.report.content import Extent, Report
from xdl_dashboards.report.fonts import Fonts
from xdl_dashboards.report.html import as_html
from xdl_dashboards.report.pdf import as_pdf
from xdl_dashboards.status import ModelStatus
from xdl_dashboards.wording.formatting import duration
from xdl_monitor import Settings
from xdl_monitor.results import Acceptance, Impact, InputHashes, Measure, RowCounts
from xdl_monitor.results.validation import Performance, Validation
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
        (["info"], "in_order"),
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

    assert verdict.status == "reservations"
    assert verdict.reasons[0] == "Switched off: the checks for leaning on protected traits."


def test_one_versions_pass_does_not_clear_what_a_backfill_found_in_another(store):
    add(store, night(21, "passed"))
    store.add([night(7, "critical", model="b", version="b"), night(7, "passed", version="a")])

    assert store.report_on(until=day(7)).verdict.status == "not_in_order"


def test_a_promoted_version_replaces_the_audit_of_the_same_rows(store):
    # A registry names these versions, so each audit is of all the window's rows.
    audits = night(7, "critical", version="1"), night(7, "passed", model="b", version="2")
    add(store, *(changed(audit, settings={"traffic": {"label": "outcome"}}) for audit in audits))

    report = store.report_on(until=day(7))

    assert [(a.model_version, a.revision) for a in store.history()] == [("2", 2), ("1", 1)]
    assert report.verdict.status == "in_order"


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

    assert [(change.at, change.key, change.before, change.after) for change in changes] == [
        (day(14), "checks.shortcut.threshold", 0.5, 0.1),
        (day(21), "checks.shortcut.threshold", 0.1, 0.5),
    ]


@pytest.mark.parametrize(("written", "listed"), [("name", 0), ("anchors.budget", 1)])
def test_an_amount_of_work_is_a_changed_setting_only_if_a_file_sets_it(store, written, listed):
    def with_budget(days):
        update = {"settings": {"anchors": {"budget": days}}, "origins": {written: "audit.toml"}}
        return night(days, "passed").model_copy(update=update)

    add(store, with_budget(7), with_budget(14))

    assert len(store.report_on(since=day(7)).setting_changes) == listed


def test_a_new_reference_is_listed_as_a_change_of_setting(store):
    def with_reference(days, sha256):
        inputs = InputHashes(traffic="t", labelled=None, reference=sha256, watched=())
        return night(days, "passed").model_copy(update={"inputs": inputs})

    add(store, with_reference(7, None), with_reference(14, "abc"), with_reference(21, "abc"))

    (change,) = store.report_on(since=day(7)).setting_changes
    assert (change.at, change.key, change.after) == (day(14), "reference.source", "rows abc")


def test_a_model_that_drops_a_feature_does_not_change_the_reference(store):
    def with_features(days, *features):
        audit = night(days, "passed")
        inputs = InputHashes(traffic="t", labelled=None, reference="".join(features), watched=())
        model = audit.model.model_copy(update={"features": features})
        return audit.model_copy(update={"inputs": inputs, "model": model})

    add(store, with_features(7, "debt", "promo"), with_features(14, "debt"))

    assert store.report_on(since=day(7)).setting_changes == ()


def test_a_glance_names_what_is_new_and_counts_no_accepted_risk_as_open(store):
    def glance():
        history = store.history()[::-1]
        return ModelStatus.from_store(history[-1].id, history, store)

    add(store, night(7, "passed"), night(14, "critical"))
    assert (glance().verdict, len(glance().open_findings)) == ("Not in order", 1)
    assert "New: misplaced reliance on promo." in glance().changes

    accept(store)

    assert (glance().verdict, glance().open_findings) == ("In order, with reservations", [])


def text_of(report, *, first_page=False):
    html = as_html(report_document(report)).partition("</style>")[2]
    html = html.partition("<section")[0] if first_page else html
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


def test_the_first_page_gives_each_date_its_own_severity_and_figures(store):
    add(store, measured(night(7, "critical"), 0.3), measured(night(14, "warning"), 0.7))

    report = store.report_on()

    assert (
        "warning It is 0.70. When First seen in the audit of 2026-01-01 to 2026-01-08, when it was "
        "critical. Last seen on 2026-01-15, when it was a warning."
    ) in text_of(report, first_page=True)
    assert "2026-01-08 Opened critical It is 0.30." in text_of(report)


@pytest.mark.parametrize(("last", "is_told"), [("inconclusive", True), ("warning", False)])
def test_an_open_finding_says_if_the_latest_audit_did_not_see_it(store, last, is_told):
    add(store, night(7, "warning"), night(14, last))

    assert ("neither found it again nor cleared it" in text_of(store.report_on())) == is_told


def test_a_findings_life_is_dated_by_its_windows_and_no_decision_is_counted_twice(store):
    impact = Impact(decisions=0.1, decisions_in_window=100, decisions_in_window_interval=(80, 120))
    fault = found("shortcut", "promo", impact=impact)
    add(store, *(night_of(number, fault) for number in range(7, 22)))
    add(store, night_of(28, passed=[fault]), night_of(35, passed=[fault]))

    report = store.report_on()

    (finding,) = report.findings
    assert finding.extent == Extent(windows=3, decisions=300, decisions_interval=(240, 360))
    assert finding.resolved_at == finding.windows[finding.history[-1].audit].until
    page = text_of(report, first_page=True)
    assert "Resolved: 1 critical finding." in page
    assert "Last seen on 2026-01-22. Resolved on 2026-01-29." in page
    assert "It was seen in 3 separate windows" in page


def test_an_acceptance_is_shown_with_the_figure_that_was_accepted(store):
    add(store, measured(night(7, "warning"), 0.6))
    accept(store)
    add(store, measured(night(14, "warning"), 0.58))

    page = text_of(store.report_on(), first_page=True)

    assert re.search(
        r"It is 0.58.* accepted by risk on \S+ until \S+, at 0.60 times the most", page
    )

    add(store, measured(night(21, "warning"), 0.48))

    report = store.report_on()
    assert report.verdict.status == "needs_attention"
    assert "rate when it was accepted, and is now at 0.48" in text_of(report, first_page=True)
    assert store.report_on(until=day(14)).findings[0].state == "accepted"


@pytest.mark.parametrize("main", ["warning", "passed"])
def test_the_gravest_version_in_service_decides_the_report_and_the_dashboard(store, main):
    store.add([night(7, "critical", version="1"), night(7, main, model="b", version="2")])
    history = store.history()[::-1]

    assert store.report_on().verdict.status == "not_in_order"
    assert ModelStatus.from_store(history[-1].id, history, store).verdict == "Not in order"


def test_a_changed_threshold_is_a_changed_model(store):
    stricter = changed(night(14, "passed"), settings={"model": {"threshold": 0.2}})
    add(store, night(7, "passed"), stricter)

    assert store.report_on().changes[1].startswith("The model changed")


@pytest.mark.parametrize("position", range(3))
def test_an_audit_of_a_future_window_is_neither_the_latest_nor_a_gap(store, position):
    audits = [night(7, "passed"), night(14, "critical")]
    audits.insert(position, night(36_500, "passed", model="b"))
    add(store, *audits)

    report = store.report_on()

    assert (report.latest.window.until, report.period.until) == (day(14), day(14))
    assert (report.verdict.status, report.not_audited) == ("not_in_order", ())
    assert "Ignored: 1 audit of a future window." in report.verdict.reasons
    assert "The model is the same." in report.changes


def with_auc(number, auc, **model):
    measure = Measure(name="auc", subject="model", value=auc, interval=(auc - 0.1, auc + 0.1))
    recorded = Validation(confidence=0.95, performance=Performance(rows=90, measures=(measure,)))
    return changed(night(number, "passed", **model), validation=recorded)


def test_results_over_time_are_of_one_model_each_and_of_windows_that_do_not_overlap(store):
    add(store, *(with_auc(number, number / 100) for number in range(7, 15)))
    for number in (21, 22):
        store.add([with_auc(number, 0.6, version="1"), with_auc(number, 0.8, version="2")])

    report = store.report_on()

    series = [(w.window.until, w.model, w.measures[0].value) for w in report.performance_over_time]
    assert sorted(series) == [
        (day(7), "file a", 0.07),
        (day(14), "file a", 0.14),
        (day(22), "version 1", 0.6),
        (day(22), "version 2", 0.8),
    ]
    page = text_of(report, first_page=True)
    assert "Of version 1: AUC 0.600 (0.500 to 0.700)." in page
    assert "Of version 2: AUC 0.800 (0.700 to 0.900)." in page


def test_late_outcomes_are_dated_by_their_own_window(store):
    add(store, changed(with_auc(35, 0.7), settings={"labels": {"delay": "28d"}}))

    report = store.report_on()

    assert report.performance_over_time[0].window.until == day(7)
    assert "From 90 outcomes of 2026-01-01 to 2026-01-08." in text_of(report, first_page=True)


@pytest.mark.parametrize(
    ("model", "label", "told"),
    [
        (
            logistic(a=2),
            "y",
            [
                "It answers y = yes when its probability of that is 0.5 or more. That is assumed",
                "Turned out y = no 150 50 200 Turned out y = yes 50 150 200",
                "f 200 rows, 200 outcomes 50.0%",
            ],
        ),
        (logistic(a=-2), "y", ["commonest outcome would be right more often than the model"]),
        (lambda rows: np.where(rows.a > 0, "yes", "no"), "y", ["only labels, so AUC, Gini and"]),
        (logistic(a=2), None, ["It cannot be stated.", "no reference", "Not assessed: accuracy"]),
        (lambda rows: rows.a + 2, "a_again", ["Mean absolute error 2.00 (2.00 to 2.00)"]),
    ],
    ids=["probabilities", "backwards", "labels", "no outcomes", "regression"],
)
def test_each_kind_of_model_gets_its_own_figures_or_is_told_what_it_lacks(
    store, model, label, told
):
    a = np.linspace(-1, 1, 400)
    is_yes = (a > 0) ^ (np.arange(400) % 4 == 0)
    data = pd.DataFrame({"a": a, "a_again": a, "y": np.where(is_yes, "yes", "no")})
    answers = {"output": "value"} if label == "a_again" else {"classes": ["no", "yes"]}
    result = assess_with(
        model,
        data.assign(sex=["f", "m"] * 200),
        features=["a"],
        label=label,
        model_settings=answers,
        policy={"protected": ["sex"]},
        name="loans",
    )
    add(store, result)

    text = text_of(store.report_on())

    assert [sentence for sentence in told if sentence not in text] == []


def with_checks(*statuses, unsettled=0):
    result = night(7, "passed")
    doubts = [Measure(name="support", subject="x", value=0, verdict="inconclusive")] * unsettled
    (check,) = result.checks
    check = check.model_copy(update={"measures": (*check.measures, *doubts)})
    checks = (
        check.model_copy(update={"name": f"c{n}", "status": s}) for n, s in enumerate(statuses)
    )
    return changed(result, checks=tuple(checks))


def with_rejected(day, rejected):
    rows = RowCounts(in_window=1000, sampled=1000 - rejected, rejected=rejected)
    return changed(night(day, "passed"), rows=rows)


def with_caveat(caveat):
    result = night(7, "passed")
    return changed(result, checks=(result.checks[0].model_copy(update={"caveats": (caveat,)}),))


@pytest.mark.parametrize(
    ("audits", "status", "reason"),
    [
        ([with_checks("passed", *["inconclusive"] * 2)], "not_assessed", "c1 findings and c2"),
        ([with_checks(*["passed"] * 3, *["skipped"] * 7)], "not_assessed", "only 3 of the 10"),
        ([changed(night(7, "passed"), switched_off=("a", "b"))], "not_assessed", "Mostly not"),
        ([changed(night(7, "warning"), switched_off=("a", "b"))], "needs_attention", "unexamined"),
        ([with_checks("passed", "inconclusive")], "reservations", "rule out c1"),
        ([with_checks("passed", unsettled=3)], "reservations", "(3 of 4 tests)"),
        ([with_checks("flagged", unsettled=3)], "reservations", "rule out further c0"),
        ([with_rejected(7, 450)], "reservations", "rejected 450 rows"),
        ([with_rejected(7, 1)], "in_order", "rejected 1 row"),
        ([with_rejected(7, 450), with_rejected(14, 0)], "reservations", "1 earlier audit"),
        ([night(7, "failed"), night(14, "passed")], "reservations", "1 earlier audit"),
        ([night(7, "failed"), night(7, "passed"), night(14, "passed")], "in_order", "No finding"),
        ([changed(night(7, "passed"), warnings=("a.xlsx is unread.",))], "reservations", "caveat"),
        ([with_caveat("A group was too small.")], "reservations", "1 caveat"),
    ],
)
def test_what_was_left_out_or_unsettled_is_in_the_verdict(store, audits, status, reason):
    add(store, *audits)

    report = store.report_on()

    assert report.verdict.status == status
    assert reason in text_of(report, first_page=True)


def test_a_backfilled_finding_is_not_resolved_by_a_check_that_left_it_unsettled(store):
    add(store, night(14, "unsettled"), night(7, "critical"))

    assert [finding.state for finding in store.report_on().findings] == ["open"]


def test_the_index_does_not_say_that_regulation_b_forbids_every_use_of_age(store):
    add(store, night(7, "passed"))

    (rule,) = (rule for rule in store.report_on().provisions if "1002.6(b)" in rule.provision)

    assert "scoring system may use age" in rule.asks


def test_the_published_schema_is_the_reports_own():
    assert json.loads(SCHEMA.read_text()) == Report.model_json_schema(mode="serialization")


@pytest.mark.parametrize(
    ("minutes", "words"), [(54, "54 minutes"), (60, "1 hour"), (2160, "1.5 days")]
)
def test_a_short_gap_is_not_given_in_fractions_of_a_day(minutes, words):
    assert duration(timedelta(minutes=minutes)) == words
