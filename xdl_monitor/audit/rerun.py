"""Repeats a stored audit, and tells whether its inputs and its result are still the same."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.metadata import version
from itertools import islice
from typing import Any

from xdl_monitor.audit.archive import archived_locations
from xdl_monitor.audit.assessment import assess_inputs
from xdl_monitor.audit.history import recorded_history
from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.audit.loading import InputLoader
from xdl_monitor.audit.steps import Executor
from xdl_monitor.checks.registry import check_classes
from xdl_monitor.config import Settings, parse_section
from xdl_monitor.errors import InputError
from xdl_monitor.modalities.registry import modality_class
from xdl_monitor.models.backends.endpoints.meter import DEFAULT_QUERIES
from xdl_monitor.models.backends.mlflow.uris import at_version
from xdl_monitor.results import AuditResult, Rerun, TableVersion
from xdl_monitor.results.history import AuditHistory
from xdl_monitor.results.redaction import split_blobs
from xdl_monitor.store import Store
from xdl_monitor.traffic.sources.tables.opening import pinned_to

TOLERANCE = 1e-4
MODEL_IS_GONE = "The model is not the audited one, and the archive has no whole copy of that."
_MAX_DIFFERENCES = 10
_UNLIMITED = 2**62
_COMPARED = {
    *("status", "accuracy", "importance", "explanations", "picks", "anchors", "rule_book"),
    *("checks", "findings"),
}
# Hashes would show what is within the tolerance, early audits did not record who is affected, and a
# later version may change the wording.
_NOT_COMPARED = {
    *("sha256", "jpeg", "affected"),
    *("summary", "advice", "reason", "caveats", "question", "glossary", "title", "note"),
    *("reasons", "compared_with", "why_no_performance"),
}


def rerun(settings: Settings, store: Store, audit_id: str, executor: Executor) -> Rerun:
    """Repeat a stored audit with its recorded settings, and compare. Nothing is stored.

    Of today's `settings`, only the locations and the hardware are used.
    """
    then = store.get(audit_id)
    if then.inputs is None:
        raise InputError(f"The audit {audit_id} found no traffic, so there is nothing to repeat.")
    load = partial(_load_again, then, settings, recorded_history(store, then), executor)
    inputs = load(then.tables)
    if isinstance(inputs, tuple) and then.tables:
        # A table's recorded version may be gone, and its current one still have the same rows.
        current = load({})
        inputs = inputs if isinstance(current, tuple) else current
    if isinstance(inputs, tuple):
        return Rerun(audit=audit_id, outcome="inputs_changed", differences=inputs)
    now = assess_inputs(inputs, executor)
    if settings.model.url and now.failures and not then.failures:
        reasons = tuple(failure.reason for failure in now.failures)
        return Rerun(audit=audit_id, outcome="inputs_changed", differences=reasons)
    # If the stored rows were erased, only what is left of both results can be compared.
    before, after = (split_blobs(result)[0] if then.withheld else result for result in (then, now))
    # Older audits have neither of these.
    compared = _COMPARED | {name for name in ("attributions", "validation") if getattr(then, name)}
    # A field that was added after the audit was stored is unset, and has nothing to compare with.
    stored = before.model_dump(mode="json", include=compared, exclude_unset=True)
    found = _differences("", stored, after.model_dump(mode="json", include=compared))
    if not (differences := list(islice(found, _MAX_DIFFERENCES))):
        return Rerun(audit=audit_id, outcome="same", differences=())
    if (then.version, then.model.device) != (version("xdl-monitor"), now.model.device):
        differences.append(f"It was made by xdl-monitor {then.version}, on {then.model.device}.")
    return Rerun(audit=audit_id, outcome="result_differs", differences=tuple(differences))


def _load_again(
    then: AuditResult,
    today: Settings,
    history: AuditHistory,
    executor: Executor,
    tables: Mapping[str, TableVersion],
) -> AuditInputs | tuple[str, ...]:
    """Load an audit's inputs from these versions of its `tables`, or say how they have changed."""
    try:
        settings = recorded_settings(then, today)
        with pinned_to(tables, settings):
            loader = InputLoader.open(settings, history)
            inputs = executor.run("sample", partial(loader.load, then.window.until, like=then))
    except InputError as error:
        return (str(error),)
    return tuple(_changed_inputs(then, inputs)) or inputs


def recorded_settings(then: AuditResult, today: Settings) -> Settings:
    """Rebuild the settings of a stored audit, with today's locations and the archived model."""
    # An empty value is left out, as setting it could be refused for this kind of input.
    recorded: dict[str, Any] = {
        name: {key: value for key, value in section.items() if value not in (None, [])}
        if isinstance(section, dict)
        else section
        for name, section in then.settings.items()
    }
    recorded["policy"]["intersections"] = then.settings["policy"]["intersections"]
    modality = modality_class(recorded["traffic"]["kind"])
    queries = recorded.pop("budget").get("queries", _UNLIMITED)
    recorded["budget"] = {"queries": queries} if modality.has_query_budget() else {}
    recorded["model"] |= today.model.model_dump(
        include=Settings.UNRECORDED["model"], exclude_none=True
    )
    if today.model.path:  # an alias may have moved on since
        recorded["model"]["path"] = at_version(today.model.path, then.model.version)
    recorded["model"] |= archived_locations(then.model, today)
    if "path" in recorded["model"]:
        recorded["model"].pop("url", None)
    elif today.model.url:
        recorded["budget"] = {"queries": DEFAULT_QUERIES if queries == _UNLIMITED else queries}
    if "exif_rotation" not in recorded["model"]:
        # Version 0.1 ignored EXIF tags and a model's label output, so its audits must too.
        recorded["model"]["exif_rotation"] = False
        if modality.has_outcomes:
            recorded["model"]["output"] = then.model.output
    if then.model.tokenizer_sha256 is None:
        recorded["model"].pop("tokenizer", None)
    recorded["traffic"]["source"] = today.traffic.source
    assert then.inputs is not None
    if then.inputs.reference:
        recorded["reference"]["source"] = today.reference.source
    recorded["labels"]["source"] = today.labels.source
    checks = check_classes()
    recorded["checks"] = {"only": list(then.settings["checks"])} | {
        name: checks[name].from_the_record(options, today.check_table(name, checks[name].Options))
        for name, options in then.settings["checks"].items()
        if name in checks
    }
    return parse_section(Settings, recorded).located_in(today.folder)


def _changed_inputs(then: AuditResult, inputs: AuditInputs) -> Iterator[str]:
    """Yield a sentence for each input that is no longer the audited one."""
    before, now, identity = then.inputs, inputs.hashes(), inputs.traffic.space.model.identity
    assert before is not None
    hashes = identity.sha256, identity.tokenizer_sha256
    if (then.model.sha256, then.model.tokenizer_sha256) != hashes:
        yield MODEL_IS_GONE
    if gone := len({*then.sampled_ids} - {*inputs.traffic.sample.ids}):
        yield f"{gone:,} of the {then.rows.sampled:,} sampled rows are no longer in the log."
    elif before.traffic != now.traffic:
        yield "The sampled rows, or their outcomes, are not the ones that were audited."
    elif before.labelled != now.labelled:
        yield "The rows with outcomes are not the ones that were audited."
    elif then.larger_ids and before.larger != now.larger:
        yield "The further rows that were read from the window are not the ones that were audited."
    outcomes_differ = before.reference_outcomes not in (None, now.reference_outcomes)
    if before.reference != now.reference or outcomes_differ:
        yield "The reference is not the one that was used."
    for name, options in inputs.recorded_settings()["checks"].items():
        if options.get("files") != then.settings["checks"][name].get("files"):
            yield f"A file that was supplied to the {name} check has changed."
    for artefact in then.artefacts():
        if artefact.origin == "reused" and artefact.key not in inputs.history.artefacts:
            yield (
                f"The {artefact.role} that it reused for {artefact.subject} cannot be read any "
                "more."
            )


def _differences(where: str, then: Any, now: Any) -> Iterator[str]:
    """Yield a sentence for each value that differs, named by its path in the result."""
    if isinstance(then, Mapping) and isinstance(now, Mapping):
        for key in (key for key in then if key not in _NOT_COMPARED):
            yield from _differences(f"{where}.{key}".lstrip("."), then[key], now.get(key))
    elif isinstance(then, list) and isinstance(now, list):
        if len(then) != len(now):
            yield f"{where} had {len(then)} entries, and now has {len(now)}."
            return
        for index, (old, new) in enumerate(zip(then, now, strict=True)):
            name = old.get("name", index) if isinstance(old, Mapping) else index
            yield from _differences(f"{where}[{name}]", old, new)
    elif not _is_same(then, now):
        yield f"{where} was {then!r:.80}, and is now {now!r:.80}."


def _is_same(then: object, now: object) -> bool:
    if isinstance(then, float) and isinstance(now, float):
        return math.isclose(then, now, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return then == now
