import numpy as np
import pandas as pd
import pytest

from tests.support.models import assess_with, logistic
from tests.support.project import AWKWARD
from xdl_dashboards import phrases
from xdl_dashboards.report.html import as_html
from xdl_dashboards.report.outline import audit_document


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
    chart = page.locator("#importance svg").text_content()
    assert AWKWARD[0] in chart
    assert AWKWARD[1] in chart
    assert "<i>m</i>" in page.locator("#check-confounding .card").first.inner_text()
    assert page.locator("#rule-book tbody tr").count() == len(awkward_result.rule_book.rows)
    assert page.locator("script").count() == 0
    assert (page.errors, page.requests_seen) == ([], [path.as_uri()])


def test_the_headline_does_not_reassure_when_nothing_was_settled(awkward_result):
    def headline(*statuses):
        checks = [awkward_result.checks[0].model_copy(update={"status": s}) for s in statuses]
        return phrases.headline(
            awkward_result.model_copy(update={"findings": (), "checks": checks})
        )

    assert headline("passed", "skipped") == "No findings"
    assert headline("passed", "inconclusive") == "No findings, but 1 check could not tell"
    assert headline("skipped") == "No check could be made"


def test_the_report_does_not_grow_with_the_log():
    def size(rows):
        data = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 20))).add_prefix("x")
        result = assess_with(logistic(x0=2, x1=1), data, anchors={"rows": 20})
        return len(as_html(audit_document(result)))

    assert size(250_000) == pytest.approx(size(2500), rel=0.2)
