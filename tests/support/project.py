"""A small project on disk, and the `xdl` command run on it."""

import contextlib
import io
import json
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.models import assess_with, linear_model, logistic
from xdl_flows import cli

AUDIT_FILE = """\
name = "loans"

[model]
path = "model.onnx"
classes = ["no", "yes"]

[traffic]
source = "traffic.parquet"
features = ["income", "debt", "promo"]
id = "request_id"
time = "received_at"
label = "outcome"

[explain]
rows = 20
samples = 2000

[dashboard]
enabled = false
"""
# Names that would be markup in HTML, SVG, Rich or a terminal, if one failed to escape them.
AWKWARD = ["</script><b>x</b>", "[red]$x$", "\x1b[2J収入"]
# Names that would also be markup in Typst, a spreadsheet or Slack.
HOSTILE = ["</script><b>", "#panic()", "$x$", "[red]", "=1+1", "@channel"]


@dataclass
class Run:
    """The exit status and the output of one command."""

    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def xdl(*arguments):
    """Run the `xdl` command in this process."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["xdl", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        cli.main()
    return Run(stop.value.code, out.getvalue(), err.getvalue())


class Project:
    """An audit file, a model and two weeks of traffic, from 1 March 2026.

    The model relies on `promo`, which does not affect the outcomes, so an audit finds a shortcut.
    It also asks, in a note, whether the dominant `income` is known in time.
    """

    def __init__(self, folder):
        rng = np.random.default_rng(0)
        self.folder, self.file = folder, folder / "audit.toml"
        self.traffic = pd.DataFrame(
            {
                "request_id": [f"r{number}" for number in range(4032)],
                "received_at": pd.date_range("2026-03-01", periods=4032, freq="5min", tz="UTC"),
                "income": rng.normal(size=4032).round(3),
                "debt": rng.normal(size=4032).round(3),
                "promo": rng.choice([-1, 1], 4032),
            }
        )
        repaid = rng.random(4032) < expit(2 * self.traffic.income - self.traffic.debt)
        self.traffic["outcome"] = np.where(repaid, "yes", "no")
        self.save(self.traffic)
        linear_model(folder / "model.onnx", [[0, 2], [0, -1], [0, 2]])
        self.file.write_text(AUDIT_FILE)

    def save(self, traffic):
        """Replace the traffic log."""
        traffic.to_parquet(self.folder / "traffic.parquet")

    def edit(self, old, new):
        """Replace some text of the audit file."""
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))

    def add(self, text):
        """Append to the audit file."""
        self.file.write_text(f"{self.file.read_text()}\n{text}\n")

    def add_distant_schedule(self):
        """Add a schedule that cannot fire during a test, as the default nightly one could."""
        tick = datetime.now(UTC) + timedelta(days=40)
        self.add(f'[schedule]\ncron = "0 3 1 {tick.month} *"')

    def mend_model(self):
        """Replace the model with one that ignores `promo`."""
        linear_model(self.folder / "model.onnx", [[0, 2], [0, -1], [0, 0]])

    def history(self):
        return xdl("history", self.file, "--json").json

    def findings(self, *options):
        return xdl("findings", self.file, "--json", *options).json

    def audit(self, *options):
        return xdl("audit", self.file, *options)


def awkward_result():
    """Return a result with findings, whose features have the `AWKWARD` names."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(1500, 3)), columns=AWKWARD)
    data["sex"] = np.where(data[AWKWARD[1]] + rng.normal(0, 0.3, 1500) > 0, "<i>m</i>", "<i>f</i>")
    data["y"] = (rng.random(1500) < expit(3 * data[AWKWARD[1]] + data[AWKWARD[2]])).astype(int)
    return assess_with(
        logistic(**dict(zip(AWKWARD, (1.5, 3, 1), strict=True))),
        data,
        label="y",
        name="<b>loans</b>",
        anchors={"rows": 30},
        policy={"forbidden": [AWKWARD[0]], "protected": ["sex"]},
        summaries={"tree_depth": 2},
        checks={"confounding": {"generators": 3}},
    )
