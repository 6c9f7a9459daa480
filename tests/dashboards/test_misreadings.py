"""What the pages must not let a newcomer conclude."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.models import assess_with, check_named, logistic
from tests.support.results import changed, found, night, night_of
from xdl_dashboards.report.build import compile_report
from xdl_dashboards.report.compliance import trends
from xdl_dashboards.report.compliance.outline import report_document
from xdl_dashboards.report.html import as_html
from xdl_dashboards.report.outline import audit_document
from xdl_dashboards.report.sections import checks
from xdl_dashboards.report.verdict import conclude
from xdl_dashboards.status import ModelStatus
from xdl_dashboards.wording import formatting, rule_text
from xdl_flows.cli.gate import unmet_requirements
from xdl_flows.terminal.listings import show_history
from xdl_flows.terminal.verdict import show_verdict
from xdl_monitor import Settings, assess
from xdl_monitor.results import Condition, Measure
from xdl_monitor.results.validation import Performance, Validation
from xdl_monitor.store import open_store


@pytest.fixture
def store(tmp_path):
    settings = Settings(name="loans").located_in(tmp_path)
    with open_store(settings) as store:
        store.report = lambda: compile_report(settings, store)
        yield store


def text_of(document):
    page = as_html(document).partition("</style>")[2]
    return html.unescape(" ".join(re.sub(r"<[^>]*>", " ", page).split()))


def loans(seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"a": rng.normal(size=400), "b": rng.normal(size=400)})
    return rows.assign(y=(rng.random(400) < expit(2 * rows.a)).astype(int))


def test_a_check_that_tested_nothing_is_counted_as_no_pass(capsys):
    policy, only = {"known_in_time": ["*"]}, {"only": ["leak"]}
    alone = assess_with(logistic(a=2, b=0), loans(0), label="y", policy=policy, checks=only)
    leak = check_named(alone, "leak")
    beside = changed(night(7, "passed"), checks=(*night(7, "passed").checks, leak))
    show_verdict(beside)

    assert formatting.verdict(alone) == "No check could be made"
    assert "The latest audit passed 1 of the 1 check made." in conclude((), [beside]).reasons
    assert "No sign of misleading features." in capsys.readouterr().out
    assert "untested Nothing was tested" in text_of(audit_document(beside))
    assert not unmet_requirements([alone], ["leak"], ())


def test_a_model_that_relies_on_no_feature_has_no_shortcut_to_test():
    result = assess_with(
        lambda rows: np.ones(len(rows)),
        loans(0).assign(y=loans(1).a),
        label="y",
        model_settings={"output": "value"},
        checks={"only": ["shortcut"]},
    )

    assert result.shown_status(check_named(result, "shortcut")) == "untested"


def test_a_check_that_passes_with_a_note_is_shown_as_noted():
    result = night(7, "info")

    assert (result.checks[0].status, result.shown_status(result.checks[0])) == ("passed", "noted")


@pytest.mark.parametrize(("outcome", "is_told"), [("unsettled", True), ("passed", False)])
def test_a_pass_says_that_it_leaves_its_inconclusive_tests_open(outcome, is_told):
    assert ("they clear nothing" in text_of(audit_document(night(7, outcome)))) == is_told


def test_the_printed_report_names_a_feature_that_got_no_verdict(store):
    (check,) = (result := night(7, "passed")).checks
    measures = (*check.measures, Measure(name="support", subject="age", value=0.7))
    store.add([changed(result, checks=(check.model_copy(update={"measures": measures}),))])

    assert "given no verdict: 'age'" in text_of(report_document(store.report()))


def test_a_segment_is_shown_by_its_conditions_and_without_a_threshold():
    conditions = (Condition(feature="debt", op=">", value=3),)
    fields = {"id": "f1", "about": "segment", "summary": "It is off.", "threshold": 0}
    segment = found("segments", "high age", conditions=conditions, **fields)
    (check,) = (result := night_of(7, segment)).checks
    measures = (check.measures[0].model_copy(update={"threshold": 0}),)
    checked = (check.model_copy(update={"measures": measures}),)
    text = text_of(audit_document(changed(result, checks=checked)))

    assert "debt > 3" in text
    assert [words for words in ("high age", "Threshold", "alarm limit") if words in text] == []


@pytest.mark.parametrize(("outcome", "is_in_banner"), [("critical", False), ("passed", True)])
def test_a_caveat_is_in_the_banner_only_if_it_decides_the_verdict(store, outcome, is_in_banner):
    (result,) = store.add([changed(night(7, outcome), warnings=("a.xlsx is unread.",))])
    status = ModelStatus.from_store(result.id, store.history(), store)

    for document in report_document(store.report()), audit_document(result, status):
        assert ("1 caveat" in document.opening[0].text) == is_in_banner
        assert "1 caveat" in text_of(document)


def with_accuracy(day, outcome, share):
    def accuracy(value):
        interval = value - 0.01, value + 0.01
        return (Measure(name="accuracy", subject="model", value=value, interval=interval),)

    validation = Validation(
        confidence=0.95,
        performance=Performance(rows=100, measures=accuracy(share)),
        reference=Performance(rows=100, measures=accuracy(0.9)),
    )
    return changed(night(day, outcome), accuracy=accuracy(share), validation=validation)


@pytest.mark.parametrize(("outcome", "is_denied"), [("critical", True), ("passed", False)])
def test_a_rise_in_accuracy_is_no_recovery_while_the_fault_lasts(store, outcome, is_denied):
    store.add([with_accuracy(7, "critical", 0.75)])
    store.add([with_accuracy(14, outcome, 0.78)])

    changes = " ".join(store.report().changes)

    assert "Accuracy is 78%, against 90% on the reference and 75% in the audit of" in changes
    assert ("no recovery" in changes) == is_denied


def test_charts_date_a_fault_as_its_text_does_and_show_the_reference(store, monkeypatch):
    drawn = {}
    monkeypatch.setattr(trends, "draw_over_time", lambda *given, **_: drawn.update(trend=given))
    monkeypatch.setattr(checks.svg, "draw_timeline", lambda audits: drawn.update(timeline=audits))
    store.add([with_accuracy(7, "passed", 0.9)])
    store.add([with_accuracy(14, "critical", 0.7)])

    report_document(report := store.report())

    points, _, reference = drawn["trend"]
    assert points[-1].date == drawn["timeline"][-1][0] == report.findings[0].onset
    assert reference == 0.9


def test_the_report_gives_the_references_dates(store):
    times = pd.date_range("2025-03-01", "2025-05-31", periods=400, tz="UTC")
    now, then = loans(0).assign(at=times + pd.Timedelta(days=100)), loans(1).assign(at=times)
    settings = {
        "name": "loans",
        "traffic": {"features": ["a", "b"], "time": "at"},
        "explain": {"rows": 0},
        "anchors": {"rows": 0},
        "checks": {"only": ["drift"]},
    }
    store.add([assess(logistic(a=2, b=0), now, settings, reference=then)])

    assert "400 sampled rows, from 2025-03-01 to 2025-05-31." in text_of(
        report_document(store.report())
    )


def test_the_terminal_quotes_the_widest_rule_and_not_the_first(awkward_result, capsys):
    _, second, *_ = awkward_result.rule_book_anchors()
    anchors = tuple(
        anchor.model_copy(update={"coverage": 0.9 if anchor is second else 0.1})
        for anchor in awkward_result.anchors
    )

    show_verdict(awkward_result.model_copy(update={"anchors": anchors}))

    said, rule = capsys.readouterr().out, rule_text.row_rule(second)
    assert "".join(f"The widest: {rule}".split()) in "".join(said.split())


def test_a_report_agrees_with_the_store_on_a_finding_that_was_at_times_an_effect(store):
    shortcut, column = found("shortcut", "promo"), found("inputs", "income", decisions=0.2)
    drop, milder = (found("performance", "model", level) for level in ("critical", "warning"))
    nights = [
        night_of(7, shortcut, drop),
        night_of(14, drop, passed=[shortcut]),
        night_of(21, column, milder),
        night_of(28, column),
    ]

    def standing(finding):
        return finding.severity, finding.cause, finding.onset, finding.last_seen, finding.is_open

    for result in nights:
        store.add([result], [], [])
        for finding in store.report().findings:
            assert standing(finding) == standing(store.findings.get(finding.id))
    assert "Open: 1 critical finding." in store.report().verdict.reasons


def test_the_history_names_a_segment_in_a_whole_phrase(store, capsys):
    store.add([night_of(7, found("segments", "no tag", about="segment"))], [], [])
    show_history(store.history())

    assert "errors in rows with no tag" in " ".join(capsys.readouterr().out.split())
