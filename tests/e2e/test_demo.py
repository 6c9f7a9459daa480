"""`xdl demo`: four weeks of a simulated lender, whose fault is known."""

import re
import subprocess
from importlib.resources import files

import pandas as pd
import pytest

from tests.support.project import xdl
from tests.support.services import XDL
from xdl_flows.demo import lender


@pytest.mark.slow
def test_the_demo_walks_from_the_alert_to_the_resolution(tmp_path):
    file = tmp_path / "demo/audit.toml"

    shown = subprocess.check_output([*XDL, "demo", "--out", file.parent], text=True)

    weeks = xdl("history", file, "--json").json[::-1]
    found = [[(f["kind"], f["subject"]) for f in week["findings"]] for week in weeks]
    assert found == [[], [], [("shortcut", "partner_referral")], []]
    assert "simulated" in shown
    assert xdl("status", file, "--json").json[0]["freshness"] == "fresh"
    assert shown.count("No findings.\n") == 3
    assert len(list(tmp_path.glob("demo/.xdl/evidently/*/snapshots/*.json"))) == 2 * 4

    (cause,) = (f for f in xdl("findings", file, "--all", "--json").json if not f["cause"])
    assert [entry["event"] for entry in cause["history"]] == ["opened", "resolved"]
    ids = pd.read_csv(file.with_name("affected.csv")).id
    assert ids.str.startswith("W3-").all()
    assert ids.nunique() == len(ids) == cause["impact"]["decisions_in_window"]

    shown = " ".join(shown.split())
    (figures,) = re.findall(r"error to fall by (\d+)%. It fell by (\d+)%", shown)
    predicted, came = map(int, figures)
    assert came > 20
    assert predicted == pytest.approx(came, abs=3)
    audited = [int(share) for share in re.findall(r"Week \d: (\d+)% right", shown)]
    *scored, unmended = map(int, re.findall(r"(\d+)% right, loss", shown))
    assert scored == pytest.approx(audited, abs=1)
    *_, sound, broken, mended = audited
    assert mended >= max(broken + 8, unmended + 8, sound - 4)
    assert "The release gate passes." in shown
    assert "The finding is resolved." in shown


@pytest.mark.soak
@pytest.mark.parametrize("outage", [(), (3,)])
def test_the_demos_weeks_send_one_alert_for_each_change_in_order(tmp_path, webhook, outage):
    file, arrivals = tmp_path / "audit.toml", []
    settings = files("xdl_flows.demo").joinpath("audit.toml").read_text()
    file.write_text(f'{settings}\n[alerts]\nurls = ["{webhook.url}"]\n')

    for week in lender.write_weeks(tmp_path):
        webhook.is_down = week in outage
        assert xdl("audit", file, "--until", lender.week_ends(week).isoformat()).status == 0
        arrivals += [(week, *news) for news in webhook.news()[len(arrivals) :]]
        if week == lender.SCREENING_STOPS:
            mended = lender.train(lender.past_loans(), without=["partner_referral"])
            (tmp_path / "model.onnx").write_bytes(mended)

    opened = (4 if outage else 3, "opened", "partner_referral")
    assert arrivals == [opened, (4, "resolved", "partner_referral")]
