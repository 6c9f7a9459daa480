"""Writes the audit file, tries it, and tells the user what is left to do."""

import json
import os
import shlex
from dataclasses import replace
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from xdl_flows import terminal
from xdl_flows.init.proposal import Proposal, propose
from xdl_monitor import audit
from xdl_monitor.config import ModelSettings, load_settings
from xdl_monitor.errors import InputError
from xdl_monitor.serving.onnx_backend import OnnxBackend
from xdl_monitor.traffic.files import FileLog

_WINDOWS = ("7d", "30d", "90d", "365d")
_ENOUGH_ROWS = 1000


def write_audit_file(model: Path, traffic: str, label: str | None, out: Path) -> None:
    slots = OnnxBackend(model, ModelSettings()).slots
    proposal = propose(slots, FileLog(traffic, Path.cwd()), label)
    model = model.resolve()
    known = {
        "name": model.parent.name if model.stem == "model" and model.parent.name else model.stem,
        "model": _relative(model, out),
        "source": _relative(Path(traffic), out),
        "label": label,
    }
    attempts = [(proposal, window) for window in _WINDOWS if proposal.time]
    attempts.append((replace(proposal, time=None), _WINDOWS[0]))
    problem = None
    # The shortest window that holds enough rows wins, and failing that the whole log.
    for attempt, window in attempts:
        _write(out, attempt, known | {"window": window})
        try:
            if audit.sample(load_settings(out)).sample.rows.in_window >= _ENOUGH_ROWS:
                break
        except InputError as error:
            problem = str(error)
            break
    terminal.say(f"Wrote {out}.")
    for doubt in proposal.doubts:
        terminal.say(doubt, "yellow")
    if problem:
        terminal.say(f"It needs a change before it will run. {problem}", "yellow")
    terminal.say(f"Read it through, then run: xdl audit {shlex.quote(str(out))}")


def _write(out: Path, proposal: Proposal, known: dict[str, str | None]) -> None:
    environment = Environment(
        loader=PackageLoader("xdl_flows.init", "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["toml"] = _toml
    text = environment.get_template("audit.toml.jinja").render(proposal=proposal, **known)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None


def _toml(value: str | list[str]) -> str:
    """JSON's strings and arrays are TOML's too, but for the delete character."""
    text = json.dumps(value, ensure_ascii=False)
    if isinstance(value, list) and len(text) > 80:
        text = json.dumps(value, ensure_ascii=False, indent=4)
    return text.replace("\x7f", "\\u007f")


def _relative(path: Path, out: Path) -> str:
    """From the audit file's folder, unless the user wrote a full path to somewhere else."""
    folder = out.resolve().parent
    full = Path(os.path.abspath(path.expanduser()))  # noqa: PTH100 (a link must stay a link)
    if path.is_absolute() and not full.is_relative_to(folder):
        return full.as_posix()
    return Path(os.path.relpath(full, folder)).as_posix()
