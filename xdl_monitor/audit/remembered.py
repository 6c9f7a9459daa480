"""Hands a slow model's answers from one audit to the next, in a file in the archive.

The reference, and the rows that two windows share, are perturbed in the same way each night. The
file only saves time, so an audit goes on if it cannot be read or written.
"""

from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version

import pyarrow as pa
import pyarrow.parquet as pq

from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError
from xdl_monitor.locations import AnyPath, open_atomically, remove_drafts
from xdl_monitor.models.memory import AnswerMemory
from xdl_monitor.results import digest

_FILE_ERRORS = (OSError, InputError, pa.ArrowException, KeyError)


def recall_answers(inputs: AuditInputs) -> None:
    """Give the model a memory, with the last audit's answers if that was of the same model."""
    if not (file := _file(inputs.settings)) or not _is_worth_remembering(inputs):
        return
    earlier: dict[bytes, bytes] = {}
    with suppress(*_FILE_ERRORS), file.open("rb") as source:
        of_model = [("model", "==", _model_key(inputs))]
        table = pq.read_table(source, filters=of_model, page_checksum_verification=True)
        earlier = dict(zip(table["row"].to_pylist(), table["scores"].to_pylist(), strict=True))
    inputs.traffic.space.model.memory = AnswerMemory(earlier)


def remember_answers(loaded: Sequence[AuditInputs], settings: Settings) -> None:
    """Replace the file by the answers that these audits used."""
    tables = [
        pa.table({"model": [key] * len(used), "row": [*used], "scores": [*used.values()]})
        for inputs in loaded
        if (memory := inputs.traffic.space.model.memory) and (used := memory.used)
        for key in [_model_key(inputs)]
    ]
    if tables and (file := _file(settings)):
        with suppress(*_FILE_ERRORS), open_atomically(file) as target:
            pq.write_table(pa.concat_tables(tables), target, write_page_checksum=True)


def forget_answers(settings: Settings) -> None:
    """Delete the file. Its hashes would let someone who guesses a text confirm the guess."""
    if file := _file(settings):
        file.unlink(missing_ok=True)
        remove_drafts([file.parent])


def _file(settings: Settings) -> AnyPath | None:
    if settings.store.archive is False:
        return None
    folder = settings.resolve(settings.store.archive) / "answers"
    return folder / f"{digest([settings.name])[:16]}.parquet"


def _is_worth_remembering(inputs: AuditInputs) -> bool:
    """Return whether queries are short, and the model's hash vouches for its answers."""
    settings = inputs.settings
    # A server, or code that a model imports, can change while the hash stays the same.
    may_change = settings.model.url or settings.model.trust_code
    return inputs.plan.queries is not None and not may_change and not settings.store.redact


def _model_key(inputs: AuditInputs) -> str:
    """Hash all that decides a row's scores."""
    space = inputs.traffic.space
    model = space.model.info(tuple(space.inputs)).canonical_json()
    return digest([model, inputs.recorded_settings()["model"], version("xdl-monitor")])
