"""Logs with marked strings in their cells, and a project that is searched for those strings."""

import json
import logging
from datetime import UTC, datetime

import numpy as np
import onnx
import pandas as pd
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.support.models import FILLERS
from xdl_flows.pipeline import run_to_end
from xdl_flows.scheduling.catch_up import catch_up
from xdl_monitor import load_settings
from xdl_monitor.audit.request import Request
from xdl_monitor.audit.steps import InProcess
from xdl_monitor.config import channels_of
from xdl_monitor.errors import describe_error

# Every planted string holds this, in some case.
CANARY = "zq7x"
ROWS = 700
END = datetime(2026, 3, 8, tzinfo=UTC)
AUDIT_FILE = """\
name = "loans"
[model]
path = "{model}"
threshold = 0.5
[traffic]
source = "{source}"
id = "email"
time = "at"
label = "outcome"
prediction = "served"
group = "household"
version = "release"
{traffic}
[policy]
forbidden = ["income", "lawyer"]
protected = ["sex"]
[explain]
rows = 30
samples = 1000
[anchors]
rows = 10
[checks.confounding]
exemplars = 100
generators = 3
[alerts]
urls = ["{url}"]
{more}
"""


def clean_log():
    """Return a valid log whose ids, groups and notes are marked."""
    rng = np.random.default_rng(0)
    row_numbers = pd.Series(range(ROWS)).astype(str)
    log = pd.DataFrame(
        {
            "email": CANARY + row_numbers + "@example.org",
            "at": pd.date_range("2026-03-01", "2026-03-07 23:59", ROWS).floor("s").astype(str),
            "income": rng.normal(size=ROWS).round(3),
            "city": rng.choice(["Paris", "Lyon"], ROWS),
            "note": [" ".join(rng.choice([*FILLERS[:8], "lawyer"], 4)) for _ in range(ROWS)],
            "household": CANARY + "h" + row_numbers,
            "release": "v1",
            f"{CANARY}_header": CANARY + "x" + row_numbers,
        }
    )
    is_good = 2 * log.income - log.note.str.contains("lawyer") + rng.logistic(size=ROWS) > 0
    return log.assign(
        note=log.note + f" {CANARY}w" + row_numbers,
        sex=np.where(log.income + rng.normal(0, 0.5, ROWS) > 0, "m", "f"),
        outcome=np.where(is_good, "good", "bad"),
        served=np.where(log.income > 0, "good", "bad"),
    )


def planted_log():
    """Return a log in which two rows of each column hold a marked string that is invalid there."""
    log = clean_log().astype(object)
    for index, column in enumerate(log):
        log.loc[[2 * index, 2 * index + 1], column] = [f"{CANARY}{column}{n}" for n in "ab"]
    log.loc[100, "city"] = " PARIS"
    return pd.concat([log, log[200:202]])


def train_model(path):
    """Save a model of a number, a category and a text, which knows no planted word."""
    log = clean_log().assign(note=lambda log: log.note.str.rpartition(" ")[0])
    columns = make_column_transformer(
        ("passthrough", [0]),
        (OneHotEncoder(handle_unknown="ignore"), [1]),
        (CountVectorizer(), 2),
        sparse_threshold=0,
    )
    features = ["income", "city", "note"]
    pipeline = make_pipeline(columns, LogisticRegression()).fit(log[features], log.outcome)
    types = [FloatTensorType, StringTensorType, StringTensorType]
    inputs = [(name, kind([None, 1])) for name, kind in zip(features, types, strict=True)]
    options = {CountVectorizer: {"locale": "C"}}
    onnx.save(to_onnx(pipeline, initial_types=inputs, options=options, target_opset=18), path)
    return path


class CanaryProject:
    """A project whose logs lie outside its folder, so that only audits write files in it."""

    def __init__(self, root, model, webhook, caplog):
        self.logs, self.folder = root / "logs", root / "home"
        self.file, self.model = self.folder / "audit.toml", model
        self.webhook, self.caplog = webhook, caplog
        self.logs.mkdir()
        self.folder.mkdir()
        caplog.set_level(logging.DEBUG, "xdl_monitor")

    def configure(self, source, traffic="", more=""):
        fields = {"model": self.model, "url": self.webhook.url, "traffic": traffic, "more": more}
        self.file.write_text(AUDIT_FILE.format(source=source, **fields))

    def run_on_schedule(self):
        """Run the scheduled audit, and return all that the local terminal could show of it."""
        settings, shown = load_settings(self.file), []
        channels = channels_of(settings)

        def audit(until):
            delivered = run_to_end(settings, Request(until, True), InProcess(), channels)
            shown.append(delivered.result.canonical_json())
            return delivered.is_whole

        try:
            catch_up(settings, END, audit, channels, [END])
        except Exception as error:
            shown.append(describe_error(error))
        return " ".join(shown).lower()

    def leaks(self):
        """Return an excerpt of each file, alert or log that holds a marked string."""
        places = {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}
        places |= {"alerts": json.dumps(self.webhook.posts).encode()}
        places |= {"log": self.caplog.text.encode()}
        return {place: excerpt for place in places if (excerpt := find_canary(places[place]))}


def find_canary(content):
    """Return the text around the first marked string in some bytes, or None."""
    start = content.lower().find(CANARY.encode())
    return (
        content[max(0, start - 200) : start + 50].decode(errors="replace") if start >= 0 else None
    )
