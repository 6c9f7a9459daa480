"""The HTML report of one audit, and its headline."""

import numpy as np
import pandas as pd
import pytest

from tests.support.models import assess_with, logistic
from tests.support.project import AWKWARD
from tests.support.results import changed, night
from xdl_dashboards import formatting
from xdl_dashboards.report.html import as_html
from xdl_dashboards.report.outline import audit_document
from xdl_monitor.results import RowCounts


def test_the_report_is_whole_literal_and_offline_in_a_browser(awkward_result, page, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(as_html(audit_document(awkward_result)), encoding="utf-8")

    page.goto(path.as_uri())

    sections = page.locator("section").evaluate_all("sections => sections.map(s => s.id)")
    assert sections[:3] == ["findings", "checks", "accuracy"]
    assert {"importance", "explanations", "rule-book", "check-disparity"} < {*sections}
    assert page.locator("h1").inner_text() == "<b>loans</b>"
    findings = page.locator("#findings").inner_text()
    assert all(finding.summary in findings for finding in awkward_result.findings)
    assert page.locator("#findings > .card").count() == len(awkward_result.findings_by_subject())
    chart = page.locator("#importance .wide svg").text_content()
    assert AWKWARD[0] in chart
    assert AWKWARD[1] in chart
    assert "<i>m</i>" in page.locator("#check-confounding .card").first.inner_text()
    assert page.locator("#rule-book tbody tr").count() == len(awkward_result.rule_book.rows)
    assert page.locator("script").count() == 0
    assert (page.errors, page.requests_seen) == ([], [path.as_uri()])


def test_the_headline_does_not_reassure_when_nothing_was_settled(awkward_result):
    def headline(*statuses):
        checks = [awkward_result.checks[0].model_copy(update={"status": s}) for s in statuses]
        return formatting.headline(
            awkward_result.model_copy(update={"findings": (), "checks": checks})
        )

    assert headline("passed", "skipped") == "No findings"
    assert headline("passed", "inconclusive") == "No findings, but 1 check could not tell"
    assert headline("skipped") == "No check could be made"


def test_the_headline_and_the_scope_count_the_rows_that_were_not_audited():
    rows = RowCounts(in_window=1164, sampled=640, rejected=524, outside_window=2804)
    result = changed(night(7, "passed"), rows=rows)

    assert formatting.headline(result) == "No findings, but 524 rows could not be used"
    assert formatting.scope(result) == (
        "640 of 1,164 rows (524 rejected) from 2026-01-01 to 2026-01-08 UTC, with 2,804 more "
        "outside that window"
    )


def test_copies_of_a_row_are_rejected_but_not_lost():
    data = pd.DataFrame({"id": np.arange(200) // 2, "x": np.arange(200) // 2 / 50 - 1})

    result = assess_with(logistic(x=1), data, features=["x"], traffic={"id": "id"})

    assert (result.rows.rejected, formatting.has_lost_rows(result)) == (100, False)


def test_the_report_does_not_grow_with_the_log():
    def size(rows):
        data = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 20))).add_prefix("x")
        result = assess_with(logistic(x0=2, x1=1), data, anchors={"rows": 20})
        return len(as_html(audit_document(result)))

    assert size(250_000) == pytest.approx(size(2500), rel=0.2)
