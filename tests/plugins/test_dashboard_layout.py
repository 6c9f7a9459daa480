"""What the dashboards say, and in what order, read from the workspace's files."""

import json
import shlex
from datetime import UTC, datetime, timedelta
from uuid import NAMESPACE_URL, uuid4, uuid5

import pytest

from tests.support.boards import TODAY, Model, date, panels
from tests.support.results import changed, found, night, night_of
from xdl_evidently import fleet, publish
from xdl_evidently.ids import FLEET_ID, project_id
from xdl_evidently.layout import Dashboard, DashboardPanel, Project
from xdl_evidently.workspaces import FolderWorkspace
from xdl_monitor.results import CheckResult

LOANS = project_id("loans")
PROMO = found("shortcut", "promo", measure="support", summary="Promo broke. It is sure.")
DEBT = found("shortcut", "debt", measure="support")


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / "workspace"


@pytest.fixture
def model(tmp_path, workspace):
    return lambda name: Model(tmp_path / name, name, workspace)


def snapshots(workspace, project):
    files = (workspace / str(project)).glob("snapshots/*.json")
    return sorted((json.loads(file.read_text()) for file in files), key=lambda s: s["timestamp"])


def test_a_dashboard_opens_with_what_is_wrong_and_then_tells_its_story(model, workspace):
    loans = model("loans").publish(
        night_of(TODAY - 14, passed=[PROMO, DEBT]), night_of(TODAY - 5, PROMO, passed=[DEBT])
    )

    shown = panels(workspace, LOANS)
    assert list(shown)[:5] == [
        "✖ NOT IN ORDER",
        f"The next audit is due by {date(TODAY + 2)}",
        f"✖ Critical since {date(TODAY - 12)}: Promo broke.",
        "How sure it is",
        "What to do",
    ]
    # No chart is empty, and none is about a feature that was never at fault.
    assert list(shown)[-3:] == [
        "History, still open: Promo broke.",
        "Findings open after each audit",
        "Do outcomes follow promo?",
    ]

    loans.accept(PROMO.id, "It is harmless.")
    loans.publish(night(TODAY, "passed", model="mended", features=("debt",)))

    shown = panels(workspace, LOANS)
    assert list(shown)[:2] == ["✔ In order", f"The next audit is due by {date(TODAY + 7)}"]
    story = shown["History, resolved: Promo broke."]
    week = f"{date(TODAY - 12)} to {date(TODAY - 5)} UTC"
    assert story.startswith(f"Opened by the audit of {week} (critical). Risk accepted on ")
    assert f"It is harmless. Resolved by the audit of {date(TODAY - 7)} to " in story


def test_a_chart_says_that_its_subject_is_a_word(model, workspace):
    word = found("shortcut", "not", measure="support", about="word")
    model("loans").publish(night_of(TODAY, word))

    assert "Do outcomes follow the word “not”?" in panels(workspace, LOANS)


def test_a_broken_input_of_unknown_harm_is_not_charted_as_harmless(model, workspace):
    unknown = found("inputs", "text", "warning", about="input")
    model("loans").publish(
        night_of(TODAY - 14, passed=[unknown]),
        night_of(TODAY - 7, found("inputs", "text", about="input", decisions=0.2)),
        night_of(TODAY, unknown),
    )

    charted = ["BrokenInputs" in json.dumps(one) for one in snapshots(workspace, LOANS)]
    assert charted == [True, True, False]


def test_the_command_to_accept_a_risk_can_be_pasted_into_a_shell(tmp_path, workspace):
    folder = tmp_path / "it's $(mine)"
    Model(folder, "loans", workspace).publish(night_of(TODAY, PROMO))

    command = panels(workspace, LOANS)["What to do"].partition("run: ")[2]
    file = str(folder / "audit.toml")
    assert shlex.split(command) == ["xdl", "accept", file, PROMO.id, "--why", "REASON"]


def test_figures_that_are_older_than_the_latest_audit_say_so(model, workspace):
    loans = model("loans").publish(night_of(TODAY - 7, PROMO))
    title = f"✖ Critical since {date(TODAY - 14)}: Promo broke."
    assert panels(workspace, LOANS)[title] == "It is sure."

    loans.publish(night(TODAY, "inconclusive"))

    assert f"cleared it since {date(TODAY - 7)}, so these" in panels(workspace, LOANS)[title]


def test_a_verdict_goes_stale_when_another_model_publishes_or_a_server_is_asked(model, workspace):
    model("loans").publish(night(TODAY, "passed"))
    later = datetime.now(UTC) + timedelta(days=300)
    stale = ["⚠ STALE (was: In order)", f"An audit was due on {date(TODAY + 7)}"]

    def served(project):
        dashboard = json.loads(fleet.dashboard_now(str(workspace), project, later))
        return [panel["title"] for panel in dashboard["panels"]]

    assert served(LOANS)[:2] == stale
    assert served(FLEET_ID)[:2] == ["Models: 1 overdue", "⚠ loans: STALE (was: In order)"]
    assert next(iter(panels(workspace, LOANS))) == "✔ In order"

    fleet.update(FolderWorkspace(workspace), later)

    assert list(panels(workspace, LOANS)) == served(LOANS)


def test_all_models_has_the_worst_first_and_counts_no_skipped_check(model, workspace):
    sound = night(TODAY, "passed")
    skipped = CheckResult(name="replay", question="?", status="skipped", reason="")
    model("a").publish(changed(sound, checks=(*sound.checks, skipped)))
    (snapshot,) = snapshots(workspace, FLEET_ID)
    model("b").publish(night(TODAY, "critical"))

    assert list(panels(workspace, FLEET_ID)) == [
        "Models: 1 not in order, 1 in order",
        "✖ b: NOT IN ORDER",
        "✔ a: In order",
        "Checks of b",
        "Checks of a",
    ]
    shares = [result["values"]["a"]["value"] for result in snapshot["metric_results"].values()]
    assert shares == [1, 0, 0]


def test_a_model_that_publishes_meanwhile_is_not_lost_from_all_models(model, workspace):
    model("a").publish(night(TODAY, "passed"))
    rivals = [model("b")]

    class Overtaken(FolderWorkspace):
        def save_dashboard(self, project, dashboard):
            while rivals:
                rivals.pop().publish(night(TODAY, "critical"))
            super().save_dashboard(project, dashboard)

    (workspace / str(FLEET_ID) / "dashboard.json").unlink()
    fleet.update(Overtaken(workspace), datetime.now(UTC))

    assert "✖ b: NOT IN ORDER" in panels(workspace, FLEET_ID)


def test_the_first_releases_panels_are_replaced_and_those_of_users_stay(model, workspace):
    def write(project, name, titles_by_key):
        old = [
            DashboardPanel(id=uuid5(NAMESPACE_URL, f"xdl-monitor-panel:{key}"), title=title)
            for key, title in titles_by_key.items()
        ]
        folder, mine = FolderWorkspace(workspace), DashboardPanel(id=uuid4(), title="Mine")
        folder.save_project(Project(id=project, name=name))
        folder.save_dashboard(project, Dashboard(tabs=[], panels=[*old, mine]))

    write(LOANS, "loans", {"text:verdict": "In order", "text:changes": "Old", "Support": "Support"})
    write(project_id("a: b"), "a: b", {"text:verdict": "Not in order"})
    write(FLEET_ID, "All models", {"text:a: b": "a: b: Not in order", "Accuracy": "Accuracy"})

    model("loans").publish(night(TODAY, "passed"))

    assert list(panels(workspace, LOANS))[2:] == ["Since the audit before", "Mine"]
    assert list(panels(workspace, FLEET_ID))[1:] == [
        "✖ a: b: NOT IN ORDER",
        "✔ loans: In order",
        "Checks of a: b",
        "Checks of loans",
        "Mine",
    ]


def test_revisions_of_a_window_get_places_of_their_own_in_a_chart(model, workspace):
    model("loans").publish(night(TODAY, "passed"), night(TODAY, "passed", rows="more"))

    assert len({snapshot["timestamp"] for snapshot in snapshots(workspace, LOANS)}) == 2


def test_publishing_an_older_result_leaves_the_newer_verdict(workspace):
    publish(night(TODAY, "passed"), workspace)
    publish(night(TODAY - 70, "critical"), workspace)

    assert next(iter(panels(workspace, LOANS))) == "✔ No findings"
    assert len(snapshots(workspace, LOANS)) == 2
