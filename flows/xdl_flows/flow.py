"""The audit as a Prefect flow. Its tasks are the engine's stages, and it holds no audit logic."""

import re
from datetime import datetime
from typing import Any, TypeVar, cast

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.utilities.annotations import quote

from xdl_dashboards import phrases
from xdl_flows import watching
from xdl_flows.deliver import Delivered, DeliveryError, deliver
from xdl_monitor import audit
from xdl_monitor.config import load_settings
from xdl_monitor.errors import InputError
from xdl_monitor.results import AuditResult
from xdl_monitor.results.wording import printable

__all__ = ["audit_flow"]

T = TypeVar("T")


def _may_pass(task: object, run: object, state: State[Any]) -> bool:
    """A fault in the user's inputs will not go away by waiting."""
    return not isinstance(state.result(raise_on_failure=False), InputError)


# Caching would hash models and samples, and persisting would copy traffic to Prefect's storage.
_COMPUTE: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}
_IO = _COMPUTE | {"retries": 2, "retry_delay_seconds": [1, 5], "retry_condition_fn": _may_pass}

sample_task = task(audit.sample, **_IO)
explain_task = task(audit.explain, **_COMPUTE)
check_task = task(audit.check, **_COMPUTE)
record_task = task(audit.record, **_IO)
deliver_task = task(deliver, **_IO)


@flow(name="xdl-audit", persist_result=False)
def audit_flow(audit_file: str, until: datetime | None = None) -> Delivered:
    """Audit the window that ends at `until`, record the result, and deliver it."""
    settings, progress = load_settings(audit_file), watching.progress.get()
    case = sample_task(_opaque(settings), until, progress)
    explained = explain_task(_opaque(case), progress)
    assessed = check_task(_opaque(explained), progress)
    result = record_task(_opaque(assessed), _opaque(settings))
    key = re.sub(r"[^a-z0-9]+", "-", f"xdl-{result.name.lower()}").strip("-")
    create_markdown_artifact(_summary(result), key=key, description="The audit's verdict")
    try:
        deliver_task(_opaque(settings), progress)
    except DeliveryError as error:
        return Delivered(result, str(error))
    return Delivered(result)


def _opaque(argument: T) -> T:
    """Stops Prefect from walking through every record of an argument in search of futures."""
    return cast(T, quote(argument))


def _summary(result: AuditResult) -> str:
    lines = [
        f"# {_literal(result.name)}: {phrases.headline(result)}",
        f"Audit {result.id} of {phrases.scope(result)}.",
        *(f"- **{finding.severity}**: {_literal(finding.summary)}" for finding in result.findings),
        "## Checks",
        *(
            f"- {check.name}, **{check.status}**: {_literal(check.reason)}"
            for check in result.checks
        ),
    ]
    return "\n\n".join(lines)


def _literal(text: str) -> str:
    """Markdown that shows exactly this text."""
    return re.sub(r"([\\`*_\[\]<>#|~!&$@:])", r"\\\1", printable(text))
