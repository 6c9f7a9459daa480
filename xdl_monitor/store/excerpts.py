"""Reads only the model and the findings of a stored result, without validating the rest."""

from contextlib import suppress
from typing import Any

from pydantic import JsonValue
from sqlmodel import Session, select

from xdl_monitor.config import Settings
from xdl_monitor.results import AuditResult, Finding, ModelInfo, Record
from xdl_monitor.store.tables import AuditRow

ModelSetup = dict[str, JsonValue]
"""Everything that shapes a model's decisions, keyed like the audit file's `[model]` table."""

# What an unset key stands for. The first release recorded the last two even if they were unset.
_IMPLIED = {"threshold": 0.5, "resize": "stretch", "interpolation": "bilinear"}
_DEFAULTS = Settings().for_the_record()["model"] | _IMPLIED


class ModelExcerpt(Record):
    """The fields of an `AuditResult` that say which model it audited."""

    model: ModelInfo
    settings: dict[str, Any]


class ResultExcerpt(ModelExcerpt):
    """The fields of an `AuditResult` that say which model it audited and what it found."""

    findings: tuple[Finding, ...]


def parse_model_excerpt(result: str) -> ModelExcerpt | None:
    """Parse a result's JSON, or return None if it is damaged. `xdl verify` reports damage."""
    # The keys are sorted, so the bulky checks come before the model, and are cut off. A cut at an
    # inner key of that name leaves invalid JSON, and the whole is then parsed.
    for text in ("{" + result[result.find(',"model":{') + 1 :], result):
        with suppress(ValueError):
            return ModelExcerpt.model_validate_json(text)
    return None


def read_excerpt(session: Session, audit_id: str) -> ResultExcerpt | None:
    """Return None if the audit is not stored, or is damaged."""
    result = session.exec(select(AuditRow.result).where(AuditRow.id == audit_id)).first()
    try:
        return ResultExcerpt.model_validate_json(result or "")
    except ValueError:
        return None


def rows_version(audit: AuditResult | ModelExcerpt) -> str | None:
    """Return the version whose rows were audited, or None if the audit is of all the window's.

    Audits of one window stand side by side only if this differs. A version that a registry or a
    server names is another matter: its audit replaces the earlier one, as a new file's does.
    """
    version: str | None = audit.settings.get("model", {}).get("version")
    return version


def model_setup(audit: AuditResult | ModelExcerpt) -> ModelSetup:
    """Return the audit's `[model]` settings, with file hashes in place of paths.

    Defaults are left out, so that a setting added by an upgrade does not count as a change.
    """
    given = audit.settings.get("model", {}) | {"version": None}
    setup = {key: value for key, value in given.items() if value not in (None, _DEFAULTS.get(key))}
    return setup | {"path": audit.model.sha256, "tokenizer": audit.model.tokenizer_sha256}
