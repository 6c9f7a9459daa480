"""`xdl demo`: eight weeks of a simulated lender, whose faults are known."""

import subprocess
from importlib.resources import files

import pytest

from tests.support.project import xdl
from tests.support.services import XDL
from xdl_flows.demo import lender


@pytest.mark.slow
def test_the_demos_audits_discover_its_story(tmp_path):
    command = [*XDL, "demo", "--out", tmp_path / "demo"]

    shown = subprocess.check_output(command, text=True)

    weeks = xdl("history", tmp_path / "demo/audit.toml", "--json").json[::-1]
    bias = {("confounding", "sex"), ("disparity", "sex"), ("proxy", "lifestyle_score")}
    assert [{(f["kind"], f["subject"]) for f in week["findings"]} for week in weeks] == (
        [bias] * 3 + [bias | {("shortcut", "partner_referral")}] * 3 + [set()] * 2
    )
    assert "simulated" in shown
    assert shown.count("No findings\n") == 2
    assert "dashboard" in shown
    assert len(list(tmp_path.glob("demo/.xdl/evidently/*/snapshots/*.json"))) == 2 * 8
    findings = xdl("findings", tmp_path / "demo/audit.toml", "--all", "--json").json
    events = [[entry["event"] for entry in finding["history"]] for finding in findings]
    assert [(kinds[0], kinds[-1]) for kinds in events] == [("opened", "resolved")] * 6
    effects = {finding["kind"] for finding in findings if finding["cause"]}
    assert effects == {"inputs", "performance"}


@pytest.mark.soak
@pytest.mark.parametrize("outage", [(), (1, 2)])
def test_the_demos_weeks_send_one_alert_for_each_change_in_order(tmp_path, webhook, outage):
    file, arrivals = tmp_path / "audit.toml", []
    settings = files("xdl_flows.demo").joinpath("audit.toml").read_text()
    file.write_text(f'{settings}\n[alerts]\nurls = ["{webhook.url}"]\n')

    for week in lender.write_weeks(tmp_path):
        webhook.is_down = week in outage
        assert xdl("audit", file, "--until", lender.week_ends(week).isoformat()).status == 0
        arrivals += [(week, *news) for news in webhook.news()[len(arrivals) :]]

    # The proxy and the disparity are warnings, so they wait for the second week's rows.
    subjects = ["sex", "lifestyle_score", "sex", "partner_referral"]
    opened = zip((3, 3, 3, 4) if outage else (1, 2, 2, 4), ["opened"] * 4, subjects, strict=True)
    assert arrivals[:4] == list(opened)
    assert sorted(arrivals[4:]) == [(7, "resolved", subject) for subject in sorted(subjects)]
